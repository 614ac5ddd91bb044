//! The directory of one kept session. Whoever runs or changes it holds its lock.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use sandbridge_guest::dir_tree;
use sandbridge_guest::locked::LockedDir;
use sandbridge_protocol::Uuid;
use sandbridge_service::kept::{KeptSession, State};
use sandbridge_service::platform::Runtime;
use serde::{Deserialize, Serialize};

use super::{Rights, outside_home};
use crate::atomic;
use crate::platform::Tokio;

const RECORD: &str = "session.json";
/// The link to the session's files, where those are [outside the user's home](outside_home).
const FILES: &str = "files";

/// The contents of a kept session's `session.json`.
#[derive(Clone, Serialize, Deserialize)]
pub struct SessionFile {
    #[serde(flatten)]
    pub kept: KeptSession,
    pub backend: String,
    /// The user's directory that was the session's workspace, if any.
    pub workspace: Option<PathBuf>,
    /// The directory or `--scope` that the session belongs to. With none, it goes to the first scope that wakes it.
    pub scope: Option<String>,
    /// What the session's code was allowed when it was last awake. With `None`, it may wake with any rights.
    pub rights: Option<Rights>,
}

impl SessionFile {
    pub fn read(directory: &Path) -> io::Result<Option<Self>> {
        match fs::read(directory.join(RECORD)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            bytes => Ok(serde_json::from_slice(&bytes?)?),
        }
    }
}

/// A kept session's directory, locked against other shims. Dropping it removes the directory, if that is empty.
pub struct SessionDir(LockedDir);

impl SessionDir {
    /// Locks `directory`, making it if need be. Returns `None` if the lock is held already.
    pub fn lock(directory: &Path) -> io::Result<Option<Self>> {
        Ok(LockedDir::try_lock(directory)?.map(Self))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// The directory of the session's workspace and packages. A session that has none yet gets one in `outside`.
    /// No other is moved, since its files may hold their own paths.
    pub fn files(&self, outside: Option<&Path>) -> io::Result<PathBuf> {
        let is_new = [FILES, "state", "workspace"]
            .iter()
            .all(|name| self.path().join(name).symlink_metadata().is_err());
        if let Some(outside) = outside.filter(|_| is_new) {
            symlink(outside.join(Uuid::random().to_string()), self.path().join(FILES))?;
        }
        let Some(files) = self.files_outside()? else { return Ok(self.path().to_owned()) };
        fs::create_dir_all(&files).map(|()| files)
    }

    fn files_outside(&self) -> io::Result<Option<PathBuf>> {
        let Ok(files) = self.path().join(FILES).read_link() else { return Ok(None) };
        files.parent().map(outside_home::claim).transpose()?;
        Ok(Some(files))
    }

    /// Stores `record`, with a fresh size if the session is asleep or interrupted.
    /// It then deletes the session's files if it has expired.
    pub fn write(&self, mut record: SessionFile) -> io::Result<()> {
        if matches!(record.kept.state, State::Asleep | State::Interrupted) {
            record.kept.size = dir_tree::size(self.path())?;
            if let Some(files) = self.files_outside()?.filter(|files| files.exists()) {
                record.kept.size += dir_tree::size(&files)?;
            }
        }
        let bytes = serde_json::to_vec(&record)?;
        let write = || atomic::replace(&self.path().join(RECORD), &bytes);
        if !record.kept.has_expired(Tokio.now()) {
            return write();
        }
        // The record goes first, so that a crash cannot leave one that promises deleted files. On a full disk it cannot.
        let written = write();
        self.delete_files()?;
        written.or_else(|_| write())
    }

    pub fn delete_files(&self) -> io::Result<()> {
        if let Ok(Some(files)) = self.files_outside() {
            dir_tree::remove(&files)?;
        }
        let entries = self.path().read_dir()?.flatten();
        entries
            .filter(|it| it.file_name() != RECORD)
            .try_for_each(|it| dir_tree::remove(&it.path()))
    }

    pub fn remove(&self) -> io::Result<()> {
        self.delete_files().and_then(|()| dir_tree::remove(&self.path().join(RECORD)))
    }
}

impl Drop for SessionDir {
    fn drop(&mut self) {
        let _ = fs::remove_dir(self.path());
    }
}

#[test]
fn a_record_of_format_2_is_read() {
    let stored = r#"{"sandbox": "session-a", "place": "9b2f6a70-3c1e-4d55-8a10-5f0e7c2b4d61", "state": "asleep",
        "began": 1, "noted": 2, "lifeMs": 3, "size": 4, "unsaved": null, "backend": "docker", "workspace": null}"#;
    let SessionFile { kept, backend, .. } = serde_json::from_str(stored).unwrap();
    assert_eq!((kept.state, kept.expires_at(), &*backend), (State::Asleep, 5, "docker"));
}
