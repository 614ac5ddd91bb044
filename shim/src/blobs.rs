//! Stored files, kept on disk for as long as the shim lives.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use async_trait::async_trait;
use futures::TryStreamExt;
use sandbridge_protocol::User;
use sandbridge_service::Body;
use sandbridge_service::platform::{Blob, Blobs, Label, Runtime};
use tempfile::{NamedTempFile, TempPath};
use tokio::fs::File;
use tokio::io::AsyncWriteExt;
use tokio::task::spawn_local;
use tokio_util::task::AbortOnDropHandle;

use crate::body::streamed_file;
use crate::platform::Tokio;

pub struct DiskBlobs {
    directory: PathBuf,
    entries: Rc<RefCell<HashMap<String, Entry>>>,
    charges: RefCell<HashMap<User, Charges>>,
}

/// What counts toward one user's storage: for each file's key, its size and the time until which it counts.
type Charges = HashMap<String, (u64, u64)>;

/// One stored file. Dropping the entry deletes the file.
struct Entry {
    label: Label,
    path: TempPath,
    _expiry: Option<AbortOnDropHandle<()>>,
}

impl DiskBlobs {
    pub fn new(directory: PathBuf) -> Self {
        Self { directory, entries: Rc::default(), charges: RefCell::default() }
    }

    pub fn open(&self, key: &str) -> io::Result<Option<(Label, File)>> {
        let open =
            |entry: &Entry| Ok((entry.label.clone(), std::fs::File::open(&entry.path)?.into()));
        self.entries.borrow().get(key).map(open).transpose()
    }

    fn expire(&self, key: &str, at: u64) -> AbortOnDropHandle<()> {
        let entries = Rc::clone(&self.entries);
        let key = key.to_owned();
        AbortOnDropHandle::new(spawn_local(async move {
            tokio::time::sleep(Duration::from_millis(at.saturating_sub(Tokio.now()))).await;
            entries.borrow_mut().remove(&key);
        }))
    }
}

#[async_trait(?Send)]
impl Blobs for DiskBlobs {
    async fn put(&self, key: &str, label: &Label, body: Body) -> io::Result<()> {
        let path = write_file(&self.directory, body).await?;
        let expiry = label.expires_at.map(|at| self.expire(key, at));
        self.entries
            .borrow_mut()
            .insert(key.to_owned(), Entry { label: label.clone(), path, _expiry: expiry });
        Ok(())
    }

    async fn get(&self, key: &str) -> io::Result<Option<Blob>> {
        let Some((label, file)) = self.open(key)? else { return Ok(None) };
        Ok(Some(Blob { label, size: file.metadata().await?.len(), body: streamed_file(file) }))
    }

    async fn delete(&self, key: &str) -> io::Result<()> {
        self.entries.borrow_mut().remove(key);
        Ok(())
    }

    async fn list(&self, prefix: &str) -> io::Result<Vec<(String, u64)>> {
        let entries = self.entries.borrow();
        let wanted = entries.iter().filter(|(key, _)| key.starts_with(prefix));
        wanted.map(|(key, entry)| Ok((key.clone(), entry.path.metadata()?.len()))).collect()
    }

    async fn charge(&self, user: &User, key: &str, size: u64, until: u64) -> io::Result<u64> {
        let mut charges = self.charges.borrow_mut();
        let now = Tokio.now();
        let own = charges.entry(user.clone()).or_default();
        own.insert(key.to_owned(), (size, until));
        own.retain(|_, (_, until)| now < *until);
        Ok(own.values().map(|(size, _)| size).sum())
    }
}

/// Writes all of `body` to a new file in `directory`, or leaves nothing.
pub async fn write_file(directory: &Path, mut body: Body) -> io::Result<TempPath> {
    let (file, path) = NamedTempFile::new_in(directory)?.into_parts();
    let mut file = File::from(file);
    while let Some(chunk) = body.try_next().await? {
        file.write_all(&chunk).await?;
    }
    file.flush().await?;
    Ok(path)
}
