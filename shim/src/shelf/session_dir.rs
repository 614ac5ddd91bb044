//! The directory of one kept session. Whoever runs or changes it holds its lock.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use sandbridge_guest::tree;
use sandbridge_service::platform::Runtime;
use sandbridge_service::shelf::{Kept, State};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::Rights;
use crate::platform::Tokio;

const RECORD: &str = "session.json";

#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    #[serde(flatten)]
    pub kept: Kept,
    pub backend: String,
    /// The user's directory that it worked on, if any.
    pub workspace: Option<PathBuf>,
    /// The directory or the `--scope` that it belongs to. Without one, it goes to the first that wakes it.
    pub scope: Option<String>,
    /// What its code was allowed when it was last awake. Without them, it may wake with any.
    pub rights: Option<Rights>,
}

impl Record {
    pub fn read(directory: &Path) -> io::Result<Option<Self>> {
        match fs::read(directory.join(RECORD)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            bytes => Ok(serde_json::from_slice(&bytes?)?),
        }
    }
}

/// A kept session's directory, locked against other shims. Dropping it removes the directory, if that is empty.
pub struct SessionDir {
    pub directory: PathBuf,
    _lock: File,
}

impl SessionDir {
    /// Makes the directory if need be. `None` if someone else has it.
    pub fn lock(directory: &Path) -> io::Result<Option<Self>> {
        loop {
            let opened = fs::create_dir_all(directory).and_then(|()| File::open(directory));
            let lock = match opened {
                Err(error)
                    if error.kind() == io::ErrorKind::NotFound
                        && directory.parent().is_some_and(Path::exists) =>
                {
                    continue;
                }
                lock => lock?,
            };
            match lock.try_lock() {
                Err(TryLockError::WouldBlock) => return Ok(None),
                locked => locked?,
            }
            // Its last holder may have removed it meanwhile.
            let inode = lock.metadata()?.ino();
            if directory.metadata().is_ok_and(|found| found.ino() == inode) {
                return Ok(Some(Self { directory: directory.to_owned(), _lock: lock }));
            }
        }
    }

    /// Also measures a session that is out of use, or deletes its files if it has expired.
    pub fn write(&self, mut record: Record) -> io::Result<()> {
        if matches!(record.kept.state, State::Asleep | State::Interrupted) {
            record.kept.size = tree::size(&self.directory)?;
        }
        let mut file = NamedTempFile::new_in(&self.directory)?;
        file.write_all(&serde_json::to_vec(&record)?)?;
        file.persist(self.directory.join(RECORD))?;
        if record.kept.has_expired(Tokio.now()) { self.delete_files() } else { Ok(()) }
    }

    pub fn delete_files(&self) -> io::Result<()> {
        let entries = self.directory.read_dir()?.flatten();
        entries.filter(|it| it.file_name() != RECORD).try_for_each(|it| tree::remove(&it.path()))
    }

    pub fn remove(&self) -> io::Result<()> {
        self.delete_files().and_then(|()| tree::remove(&self.directory.join(RECORD)))
    }
}

impl Drop for SessionDir {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.directory);
    }
}

#[test]
fn a_record_of_format_2_is_read() {
    let stored = r#"{"sandbox": "session-a", "place": "9b2f6a70-3c1e-4d55-8a10-5f0e7c2b4d61", "state": "asleep",
        "began": 1, "noted": 2, "lifeMs": 3, "size": 4, "unsaved": null, "backend": "docker", "workspace": null}"#;
    let Record { kept, backend, .. } = serde_json::from_str(stored).unwrap();
    assert_eq!((kept.state, kept.expires_at(), &*backend), (State::Asleep, 5, "docker"));
}
