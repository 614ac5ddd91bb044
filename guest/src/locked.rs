//! Directories that are locked while they are in use, so that another process can tell when one has been abandoned.

use std::fs::{DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};

/// A directory whose lock this process holds. Dropping it frees the lock, and removes nothing.
pub struct LockedDir {
    path: PathBuf,
    _lock: File,
}

impl LockedDir {
    /// Locks the directory at `path`, first creating it for this user alone if need be.
    /// Gives `None` if another process holds the lock.
    pub fn try_lock(path: &Path) -> io::Result<Option<Self>> {
        loop {
            match DirBuilder::new().mode(0o700).create(path) {
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
                _ => {}
            }
            // Until we have the lock, its last holder or a sweep may remove the directory. We then start again.
            let directory = match open(path, OFlags::DIRECTORY) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                opened => opened?,
            };
            // Any other error means that the filesystem has no locks.
            // That is safe: no directory there ever looks abandoned.
            if let Err(TryLockError::WouldBlock) = directory.try_lock() {
                return Ok(None);
            }
            if is_still_at(&directory, path) {
                return Ok(Some(Self { path: path.to_owned(), _lock: directory }));
            }
        }
    }

    /// Makes and locks a directory in `parent`. `new_name` must give a different name each time.
    pub fn create_in(parent: &Path, new_name: impl Fn() -> String) -> io::Result<Self> {
        loop {
            let path = parent.join(new_name());
            if !path.exists()
                && let Some(locked) = Self::try_lock(&path)?
            {
                return Ok(locked);
            }
        }
    }

    /// Locks and gives, one at a time, the entries of `parent` that nobody holds and whose paths are `wanted`.
    pub fn abandoned_in(
        parent: &Path,
        wanted: impl Fn(&Path) -> bool,
    ) -> impl Iterator<Item = Self> {
        let entries = parent.read_dir().into_iter().flatten().flatten();
        entries.map(|entry| entry.path()).filter(move |path| wanted(path)).filter_map(|path| {
            let directory = open(&path, OFlags::NONBLOCK).ok()?;
            let is_ours = directory.try_lock().is_ok() && is_still_at(&directory, &path);
            is_ours.then_some(Self { path, _lock: directory })
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

fn open(path: &Path, kind: OFlags) -> io::Result<File> {
    let flags = kind | OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(rustix::fs::open(path, flags, Mode::empty())?.into())
}

fn is_still_at(directory: &File, path: &Path) -> bool {
    matches!((directory.metadata(), path.symlink_metadata()), (Ok(ours), Ok(there)) if ours.ino() == there.ino())
}

#[test]
fn a_sweep_never_takes_a_directory_that_is_being_made() {
    use std::sync::atomic::{AtomicBool, Ordering};

    let parent = tempfile::tempdir().unwrap();
    let is_done = AtomicBool::new(false);
    let writes = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                for abandoned in LockedDir::abandoned_in(parent.path(), |_| true) {
                    let _ = crate::dir_tree::remove(abandoned.path());
                }
            }
        });
        let write = |_| {
            let name = || sandbridge_protocol::Uuid::random().to_string();
            let made = LockedDir::create_in(parent.path(), name)?;
            std::fs::write(made.path().join("file"), "text")?;
            std::fs::read(made.path().join("file")).map(drop)
        };
        let writes = (0..2000).try_for_each(write);
        is_done.store(true, Ordering::Relaxed);
        writes
    });
    writes.unwrap();
}
