//! The paths that the sandbox has written in the user's directories, kept until the host asks for them.

use std::collections::BTreeMap;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustix::fs::{self, FileType, Mode, OFlags};
use sandbridge_protocol::guest::Writes;

/// What one system call has written.
pub enum Write {
    /// A name was made or removed, or its mode was set.
    Name(PathBuf),
    /// A directory was closed or opened, which bears on all below it.
    Tree(PathBuf),
    Opened(PathBuf),
    /// The file with this inode, which has several names, was opened for writing.
    OpenedShared(u64),
    /// The file with this inode was given another name.
    Linked(PathBuf, u64),
    Moved {
        from: PathBuf,
        to: PathBuf,
    },
}

/// The guard's thread locks this for the whole of each call, so a change that the host can see is always in it.
#[derive(Clone, Default)]
pub struct Written(Arc<Mutex<Paths>>);

#[derive(Default)]
pub struct Paths {
    /// Each with whether it stands for all below it.
    changed: BTreeMap<PathBuf, bool>,
    /// The files that may still be open, and so be written without the guard's knowing.
    #[expect(clippy::zero_sized_map_values, reason = "it is moved as `linked` is")]
    opened: BTreeMap<PathBuf, ()>,
    /// The files that can be written under another name, each with its inode.
    linked: BTreeMap<PathBuf, u64>,
    has_overflowed: bool,
}

impl Paths {
    pub fn add(&mut self, write: Write) {
        if self.changed.len() + self.opened.len() + self.linked.len() >= Writes::MAX_PATHS {
            self.has_overflowed = true;
            return;
        }
        match write {
            Write::Name(path) => _ = self.changed.entry(path).or_default(),
            Write::Tree(path) => _ = self.changed.insert(path, true),
            Write::Opened(path) => _ = self.opened.insert(path, ()),
            Write::OpenedShared(inode) => {
                self.opened.extend(
                    self.linked
                        .iter()
                        .filter(|(_, it)| **it == inode)
                        .map(|(path, _)| (path.clone(), ())),
                );
            }
            Write::Linked(path, inode) => _ = self.linked.insert(path, inode),
            Write::Moved { from, to } => {
                follow_move(&mut self.opened, &from, &to);
                follow_move(&mut self.linked, &from, &to);
                self.changed.extend([(from, true), (to, true)]);
            }
        }
    }
}

fn follow_move<T>(paths: &mut BTreeMap<PathBuf, T>, from: &Path, to: &Path) {
    let below: Vec<_> = paths
        .range(from.to_owned()..)
        .map(|(path, _)| path)
        .take_while(|it| it.starts_with(from))
        .cloned()
        .collect();
    for path in below {
        let moved = to.iter().chain(path.iter().skip(from.iter().count())).collect();
        let value = paths.remove(&path);
        paths.extend(value.map(|value| (moved, value)));
    }
}

impl Written {
    pub fn lock(&self) -> MutexGuard<'_, Paths> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes the paths. If the sandbox `has_processes`, a file that is still open stays for the next time.
    pub fn take(&self, has_processes: bool) -> Writes {
        let mut paths = self.lock();
        let mut writes =
            Writes { has_others: std::mem::take(&mut paths.has_overflowed), ..Writes::default() };
        let text = |path: &PathBuf| path.to_string_lossy().into_owned();
        writes.paths.extend(paths.opened.keys().map(text));
        for (path, is_tree) in std::mem::take(&mut paths.changed) {
            if is_tree { &mut writes.trees } else { &mut writes.paths }.push(text(&path));
        }
        // Opening a file only to read it does not pass through the guard, so this can be done under the lock.
        paths.opened.retain(|path, ()| has_processes && is_open_for_writing(path));
        writes
    }
}

#[expect(unsafe_code, reason = "rustix has no leases")]
fn is_open_for_writing(path: &Path) -> bool {
    const F_SETSIG: i32 = 10;
    if !fs::lstat(path).is_ok_and(|it| FileType::from_raw_mode(it.st_mode) == FileType::RegularFile)
    {
        return false;
    }
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let Ok(file) = fs::open(path, flags, Mode::empty()) else { return true };
    // The kernel refuses a lease while any descriptor or mapping can write the file. If it is granted, it ends as
    // `file` closes, and a writer who comes in that moment causes a signal that is ignored.
    // SAFETY: both requests take an integer.
    let is_leased = unsafe {
        libc::fcntl(file.as_raw_fd(), F_SETSIG, libc::SIGURG);
        libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, libc::F_RDLCK) == 0
    };
    !is_leased && std::io::Error::last_os_error().raw_os_error() == Some(libc::EAGAIN)
}
