//! One user's part of the store: their uploads, exports and links.

use std::cell::Cell;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use futures::TryStreamExt;
use sandbridge_protocol::{Failure, SandboxId, SandboxKey, Uuid};

use super::{DOWNLOADS, FILES, PREVIEWS, Store, UPLOADS, encoded};
use crate::check::check_file_name;
use crate::platform::Blob;
use crate::team::Identity;
use crate::text::shortened;
use crate::{Body, notices};

/// The fewest bytes that a file counts for, since even an empty one takes room.
const LEAST_CHARGE: u64 = 4096;

/// While a file is arriving, it is charged each time that it grows by this much. Such a charge lasts for `UNDER_WAY`.
const STEP: u64 = 5 << 20;
const UNDER_WAY: Duration = Duration::from_mins(2);

/// One user's stored files and links.
#[derive(Clone)]
pub struct UserStore {
    pub(super) store: Store,
    pub(super) owner: Identity,
}

impl UserStore {
    /// Stores a file for a later upload into a sandbox, and returns its id.
    pub(crate) async fn put_file(&self, name: &str, body: Body) -> Result<Uuid, Failure> {
        check_file_name(name)?;
        let id = Uuid::random();
        self.put(&self.file_key(id), name, self.store.settings.upload_ttl, body).await?;
        Ok(id)
    }

    /// Like `put_file`, but for a file that is held only during one call, and so is not charged to the user's storage.
    pub async fn stage_file(&self, name: &str, body: Body) -> Result<Uuid, Failure> {
        check_file_name(name)?;
        let id = Uuid::random();
        let store = &self.store;
        let expiry = Some(store.runtime.after(store.settings.upload_ttl));
        store.put(&self.owner, &self.file_key(id), name, expiry, body).await?;
        Ok(id)
    }

    pub(crate) async fn file(&self, id: &str) -> Result<Blob, Failure> {
        self.store.get_unexpired(&self.owner.user.place(FILES), id).await?.ok_or_else(|| {
            Failure::not_found(format!(
                "no stored file has the id {:?}. Ids come from a bridge's POST /files or from \
                 `sandbridge upload`, and they expire",
                shortened(id)
            ))
        })
    }

    pub async fn delete_file(&self, id: Uuid) {
        self.delete(&self.file_key(id)).await;
    }

    fn file_key(&self, id: Uuid) -> String {
        self.owner.user.place(&Store::file_key(id))
    }

    /// Stores an export, and returns the path of its link.
    pub(crate) async fn put_download(&self, name: &str, body: Body) -> Result<String, Failure> {
        let key = format!("{DOWNLOADS}/{}", Uuid::random());
        self.put(&key, name, self.store.settings.link_ttl, body).await?;
        Ok(format!("/{key}/{}", encoded(name)))
    }

    /// Returns the path of a link that takes files for `sandbox`.
    pub(crate) async fn open_uploads(&self, sandbox: &SandboxId) -> Result<String, Failure> {
        self.open_link(format!("{UPLOADS}/{}", Uuid::random()), sandbox).await
    }

    /// Returns the path of a link to the preview `id`.
    pub(crate) async fn open_preview(
        &self,
        id: Uuid,
        sandbox: &SandboxId,
    ) -> Result<String, Failure> {
        self.open_link(format!("{PREVIEWS}/{id}"), sandbox).await
    }

    async fn open_link(&self, key: String, sandbox: &SandboxId) -> Result<String, Failure> {
        let target = SandboxKey::new(&self.owner.user, sandbox).to_string();
        self.put(&key, &target, self.store.settings.link_ttl, Body::empty()).await?;
        Ok(format!("/{key}/"))
    }

    /// Stores a file and charges it to the user. Its size may be unknown until its end, so it is counted as it arrives.
    async fn put(&self, key: &str, name: &str, life: Duration, body: Body) -> Result<(), Failure> {
        let meter = Rc::new(Meter {
            user_store: self.clone(),
            key: key.to_owned(),
            size: 0.into(),
            is_over: false.into(),
        });
        let counter = Rc::clone(&meter);
        let expiry = self.store.runtime.after(life);
        let body = Body::streamed(body.and_then(move |chunk| Rc::clone(&counter).count(chunk)));
        let storing = async {
            self.store.put(&self.owner, key, name, Some(expiry), body).await?;
            meter.charge(expiry).await
        };
        let Err(failure) = storing.await else { return Ok(()) };
        self.delete(key).await;
        Err(if meter.is_over.get() {
            notices::too_much_stored(name, &self.store.settings)
        } else {
            failure
        })
    }

    /// Deletes a file and its charge. A failure is ignored, since both expire anyway.
    async fn delete(&self, key: &str) {
        if self.store.blobs.delete(key).await.is_ok() {
            let _ = self.store.blobs.charge(&self.owner.user, key, 0, 0).await;
        }
    }
}

/// Counts one file towards its user's limit.
struct Meter {
    user_store: UserStore,
    key: String,
    size: Cell<u64>,
    is_over: Cell<bool>,
}

impl Meter {
    async fn count(self: Rc<Self>, chunk: Bytes) -> io::Result<Bytes> {
        let before = self.size.replace(self.size.get() + chunk.len() as u64);
        if before / STEP < self.size.get() / STEP {
            self.charge(self.user_store.store.runtime.after(UNDER_WAY))
                .await
                .map_err(io::Error::other)?;
        }
        Ok(chunk)
    }

    async fn charge(&self, until: u64) -> Result<(), Failure> {
        let UserStore { store, owner } = &self.user_store;
        let limit = store.settings.stored_size().0;
        // The minimum charge shrinks with a very low limit, so that it does not use that limit up.
        let size = self.size.get().max(LEAST_CHARGE.min(limit / 1000));
        let total = store.blobs.charge(&owner.user, &self.key, size, until).await;
        self.is_over.set(total.map_err(|error| Failure::unknown(error.to_string()))? > limit);
        if self.is_over.get() { Err(Failure::too_large("there is no room")) } else { Ok(()) }
    }
}
