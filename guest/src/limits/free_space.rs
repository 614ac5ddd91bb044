//! The floor: the free space that must be left on each disk that code can write to.
//! A directory of the user's has no other size limit.

use std::cell::Cell;
use std::path::PathBuf;

use rustix::fs::{StatVfs, statvfs};

/// The floor on most disks. On a small disk it is a tenth of the disk's size instead.
const HIGHEST_FLOOR: u64 = 1 << 30;
/// What a run may still write once the floor is reached, so that it can start and delete something.
const SLACK: u64 = 1 << 20;

/// How much can be written before the floor is reached.
#[cfg(target_os = "linux")]
pub fn above_floor(disk: &StatVfs) -> u64 {
    available(disk).saturating_sub(floor(disk))
}

fn available(disk: &StatVfs) -> u64 {
    disk.f_bavail.saturating_mul(disk.f_frsize)
}

fn floor(disk: &StatVfs) -> u64 {
    HIGHEST_FLOOR.min(disk.f_blocks.saturating_mul(disk.f_frsize) / 10)
}

/// Watches the free space on the disk that holds one directory.
pub struct UsersDisk {
    directory: PathBuf,
    /// The least free space allowed: the floor or, once the disk is under that, a little less than it has.
    least: Cell<u64>,
}

impl UsersDisk {
    pub fn new(directory: PathBuf) -> Self {
        let disk = Self { directory, least: Cell::new(0) };
        disk.accept_level();
        disk
    }

    /// How much more may be written. A disk that cannot be measured, or is full already, sets no limit.
    pub fn room(&self) -> u64 {
        statvfs(&self.directory)
            .ok()
            .filter(|_| self.least.get() > 0)
            .map_or(u64::MAX, |disk| available(&disk).saturating_sub(self.least.get()))
    }

    /// Whether the free space has fallen too low since the previous call.
    pub fn has_overflowed(&self) -> bool {
        let room = self.room();
        // More room than the slack means that something has been deleted, so the level is reset then too.
        if room == 0 || room > SLACK {
            self.accept_level();
        }
        room == 0
    }

    /// Takes the present free space as the new starting point.
    pub fn accept_level(&self) {
        if let Ok(disk) = statvfs(&self.directory) {
            let floor = floor(&disk);
            let available = available(&disk);
            self.least.set(if available > floor { floor } else { available.saturating_sub(SLACK) });
        }
    }
}
