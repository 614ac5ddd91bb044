//! The folder of all histories: where each is, how much room is left, and when one is deleted.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use crate::data_dir::{HISTORY, name_for};
use crate::settings::{Config, Grants};

/// How long history lasts.
pub const LIFE: Duration = Duration::from_hours(7 * 24);
/// The space that is left free on the disk. It is twice that at which runs are stopped, or a fifth of a small disk.
const RESERVE: u64 = 2 << 30;
/// SQLite's limit on one value is near this.
const LARGEST_FILE: u64 = 512 << 20;

#[derive(Clone)]
pub struct Folder {
    path: PathBuf,
    max_size: u64,
    pub max_file: u64,
}

impl Folder {
    pub fn open(config: &Config, grants: &Grants) -> Result<Self> {
        let settings = &config.shared;
        let max_file = settings.max_file_size.0.min(LARGEST_FILE);
        Ok(Self {
            path: HISTORY.open(config, grants)?,
            max_size: settings.max_kept_size.0,
            max_file,
        })
    }

    /// The folder of the history of `directory`.
    pub fn place_of(&self, directory: &Path) -> PathBuf {
        self.path.join(name_for(directory))
    }

    /// How many more bytes may be stored.
    pub fn room(&self) -> Result<u64> {
        let disk = rustix::fs::statvfs(&self.path)?;
        let reserve = RESERVE.min(disk.f_blocks * disk.f_frsize / 5);
        Ok(self.room_within_limit().min((disk.f_bavail * disk.f_frsize).saturating_sub(reserve)))
    }

    pub fn room_within_limit(&self) -> u64 {
        let used = self.histories().flat_map(|history| files_in(&history)).map(|file| file.len());
        self.max_size.saturating_sub(used.sum())
    }

    /// Deletes each history that no process has open, and in which everything has expired.
    pub fn sweep(&self) {
        let has_expired = |file: fs::Metadata| {
            file.modified().is_ok_and(|time| time.elapsed().is_ok_and(|age| age > LIFE))
        };
        for history in
            self.histories().filter(|it| files_in(it).count() > 0 && files_in(it).all(has_expired))
        {
            if let Ok(lock) = fs::File::open(history.join(IN_USE))
                && lock.try_lock().is_ok()
            {
                // What cannot be deleted now is tried again by the next sweep.
                let _ = fs::remove_dir_all(&history);
            }
        }
    }

    fn histories(&self) -> impl Iterator<Item = PathBuf> {
        self.path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
    }
}

/// The file that each process with a history open has locked. It holds the path of the history's directory.
pub const IN_USE: &str = "directory";

fn files_in(history: &Path) -> impl Iterator<Item = fs::Metadata> + use<> {
    history.read_dir().into_iter().flatten().flatten().flat_map(|entry| entry.metadata())
}
