//! One user's part of the store: their uploads, exports and links.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use futures::TryStreamExt;
use sandbridge_protocol::{Failure, SandboxId, SandboxKey, Token, User};

use super::{DOWNLOADS, FILES, PREVIEWS, Store, UPLOADS, encoded};
use crate::check::{check_file_name, shortened};
use crate::platform::Blob;
use crate::{Body, notices};

/// Even an empty file takes room.
const LEAST_CHARGE: u64 = 4096;

pub struct Locker {
    pub(super) store: Store,
    pub(super) user: User,
}

impl Locker {
    /// Stores a file for a later upload into a sandbox, and returns its id.
    pub(crate) async fn put_file(&self, name: &str, body: Body) -> Result<Token, Failure> {
        check_file_name(name)?;
        let id = Token::random();
        self.put(&self.file_key(id), name, self.store.settings.upload_ttl, body).await?;
        Ok(id)
    }

    /// The same for a file that is held only during one call, and so counts towards no limit.
    pub async fn stage_file(&self, name: &str, body: Body) -> Result<Token, Failure> {
        check_file_name(name)?;
        let (id, store) = (Token::random(), &self.store);
        let expiry = Some(store.runtime.after(store.settings.upload_ttl));
        store.put(&self.user, &self.file_key(id), name, expiry, body).await?;
        Ok(id)
    }

    pub(crate) async fn file(&self, id: &str) -> Result<Blob, Failure> {
        self.store.get_unexpired(&self.user.place(FILES), id).await?.ok_or_else(|| {
            Failure::not_found(format!(
                "no stored file has the id {:?}. Ids come from a bridge's POST /files or from \
                 `sandbridge upload`, and they expire",
                shortened(id)
            ))
        })
    }

    pub async fn delete_file(&self, id: Token) {
        self.delete(&self.file_key(id)).await;
    }

    fn file_key(&self, id: Token) -> String {
        self.user.place(&Store::file_key(id))
    }

    /// Stores an export, and returns the path of its link.
    pub(crate) async fn put_download(&self, name: &str, body: Body) -> Result<String, Failure> {
        let key = format!("{DOWNLOADS}/{}", Token::random());
        self.put(&key, name, self.store.settings.link_ttl, body).await?;
        Ok(format!("/{key}/{}", encoded(name)))
    }

    /// Returns the path of a link that takes files for `sandbox`.
    pub(crate) async fn open_uploads(&self, sandbox: &SandboxId) -> Result<String, Failure> {
        self.open_link(format!("{UPLOADS}/{}", Token::random()), sandbox).await
    }

    /// Returns the path of a link to the preview `id`.
    pub(crate) async fn open_preview(
        &self,
        id: Token,
        sandbox: &SandboxId,
    ) -> Result<String, Failure> {
        self.open_link(format!("{PREVIEWS}/{id}"), sandbox).await
    }

    async fn open_link(&self, key: String, sandbox: &SandboxId) -> Result<String, Failure> {
        let target = SandboxKey::new(&self.user, sandbox).to_string();
        self.put(&key, &target, self.store.settings.link_ttl, Body::empty()).await?;
        Ok(format!("/{key}/"))
    }

    /// A file's size is known only once it has been stored, so one too many is deleted again.
    async fn put(&self, key: &str, name: &str, life: Duration, body: Body) -> Result<(), Failure> {
        let (store, size) = (&self.store, Rc::new(Cell::new(0)));
        let (expiry, counter) = (store.runtime.after(life), Rc::clone(&size));
        let body = body.inspect_ok(move |chunk| counter.update(|size| size + chunk.len() as u64));
        store.put(&self.user, key, name, Some(expiry), Body::streamed(body)).await?;
        let limit = store.settings.stored_size();
        // The least charge must not stand in the way of a very low limit.
        let size = size.get().max(LEAST_CHARGE.min(limit.0 / 1000));
        let refusal = match store.blobs.charge(&self.user, key, size, expiry).await {
            Ok(total) if total <= limit.0 => return Ok(()),
            Ok(_) => notices::too_much_stored(limit),
            Err(error) => Failure::unknown(error.to_string()),
        };
        self.delete(key).await;
        Err(refusal.about(format!("{name:?} was not stored")))
    }

    /// It expires anyway, so a failure is of no account.
    async fn delete(&self, key: &str) {
        if self.store.blobs.delete(key).await.is_ok() {
            let _ = self.store.blobs.charge(&self.user, key, 0, 0).await;
        }
    }
}
