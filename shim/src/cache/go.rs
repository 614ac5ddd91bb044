//! Go's compiled standard library: one directory of Go's own cache format for each installation of Go.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use sandbridge_guest::dir_tree;

use super::{Cache, GO, mark_used};

/// The file that is written last, and holds the size of the rest.
const COMPLETE: &str = "complete";
/// The smallest cache limit at which Go's library is kept. A smaller cache would evict it as soon as it was compiled.
const LEAST_LIMIT: u64 = 500_000_000;

/// The compiled standard library of one installation of Go.
pub struct GoBuilds {
    /// Go's cache directory. It is made at the start and never removed, so that running sandboxes see it fill.
    pub directory: PathBuf,
}

impl Cache {
    /// Opens the directory for the Go installation that `key` names. Returns `None` if this cache is too small.
    pub fn go_builds(&self, key: &str) -> Option<GoBuilds> {
        if self.limit < LEAST_LIMIT {
            return None;
        }
        self.directory(GO).ok()?;
        let directory = self.path_of(GO, key);
        fs::create_dir_all(&directory).ok()?;
        Some(GoBuilds { directory: directory.canonicalize().ok()? })
    }
}

impl GoBuilds {
    /// Whether the library is all there. Asking counts as using it.
    pub fn is_complete(&self) -> bool {
        File::open(&self.directory).is_ok_and(|directory| {
            mark_used(&directory);
            self.directory.join(COMPLETE).exists()
        })
    }

    pub fn mark_complete(&self) -> io::Result<()> {
        fs::write(self.directory.join(COMPLETE), dir_tree::size(&self.directory)?.to_string())
    }
}

pub fn size_of(directory: &Path) -> u64 {
    let noted =
        fs::read_to_string(directory.join(COMPLETE)).ok().and_then(|size| size.parse().ok());
    let is_empty = || directory.read_dir().is_ok_and(|mut entries| entries.next().is_none());
    noted.unwrap_or_else(|| if is_empty() { 0 } else { dir_tree::size(directory).unwrap_or(0) })
}

/// Removes all that is in `directory`. A sandbox that is using it compiles what it then lacks.
pub fn empty(directory: &Path) -> io::Result<()> {
    dir_tree::remove(&directory.join(COMPLETE))?;
    directory.read_dir()?.try_for_each(|entry| dir_tree::remove(&entry?.path()))
}
