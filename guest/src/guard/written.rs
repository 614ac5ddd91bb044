//! The paths that the sandbox has written in the user's directories, kept until the host asks for them.

use std::collections::HashMap;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustix::fs::{self, FileType, Mode, OFlags};
use sandbridge_protocol::guest::Writes;

/// How a path was written. Of two ways, the later in this list is kept.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Way {
    /// Its name was made or removed, or its mode was set.
    Name,
    /// It was opened for writing.
    Opened,
    /// It was given another name, through which it can be written from now on.
    Linked,
    /// It was renamed, or it is a directory that was closed or opened, which bears on all below it.
    Tree,
}

/// The guard's thread locks this for the whole of each call, so a change that the host can see is always in it.
#[derive(Clone, Default)]
pub struct Written(Arc<Mutex<Paths>>);

#[derive(Default)]
pub struct Paths {
    ways: HashMap<PathBuf, Way>,
    has_overflowed: bool,
}

impl Extend<(PathBuf, Way)> for Paths {
    fn extend<T: IntoIterator<Item = (PathBuf, Way)>>(&mut self, written: T) {
        for (path, way) in written {
            if self.ways.len() < Writes::MAX_PATHS {
                let known = self.ways.entry(path).or_insert(way);
                *known = way.max(*known);
            } else {
                self.has_overflowed = true;
            }
        }
    }
}

impl Written {
    pub fn lock(&self) -> MutexGuard<'_, Paths> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes the paths. Those that can be written again without the guard's knowing stay for the next time.
    pub fn take(&self) -> Writes {
        let Paths { ways, has_overflowed } = std::mem::take(&mut *self.lock());
        let mut writes = Writes { has_others: has_overflowed, ..Writes::default() };
        for (path, way) in ways {
            let list = if way == Way::Tree { &mut writes.trees } else { &mut writes.paths };
            list.push(path.to_string_lossy().into_owned());
            if way != Way::Name && can_still_be_written(&path, way) {
                self.lock().extend([(path, way)]);
            }
        }
        writes
    }
}

/// Whether `path` is a file that is open for writing, or was linked to and has another name still.
#[expect(unsafe_code, reason = "rustix has no leases")]
fn can_still_be_written(path: &Path, way: Way) -> bool {
    const F_SETSIG: i32 = 10;
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let is_file = |stat: &fs::Stat| FileType::from_raw_mode(stat.st_mode) == FileType::RegularFile;
    let Some(stat) = fs::lstat(path).ok().filter(is_file) else { return false };
    let Ok(file) = fs::open(path, flags, Mode::empty()) else { return true };
    // The kernel refuses a lease while any descriptor or mapping can write the file. If it is granted, it ends as
    // `file` closes, and a writer who comes in that moment causes a signal that is ignored.
    // SAFETY: both requests take an integer.
    let is_leased = unsafe {
        libc::fcntl(file.as_raw_fd(), F_SETSIG, libc::SIGURG);
        libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, libc::F_RDLCK) == 0
    };
    let is_open =
        !is_leased && std::io::Error::last_os_error().raw_os_error() == Some(libc::EAGAIN);
    is_open || way == Way::Linked && stat.st_nlink > 1
}
