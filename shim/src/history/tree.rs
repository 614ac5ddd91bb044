//! Reaches the files of a user's directory without following any link, since code may plant or swap one at any moment.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{AtFlags, FileType, Mode, OFlags, Stat, open, openat, statat};
use rustix::io::Errno;

use super::state::Stamp;

/// The name under which a file is written before it takes its place.
pub const DRAFT: &str = ".sandbridge-undo";
/// Caches that come and go with every test run. They are neither recorded nor reported.
pub const CACHES: [&str; 5] = ["__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", DRAFT];

const FOR_READING: OFlags =
    OFlags::RDONLY.union(OFlags::NOFOLLOW).union(OFlags::NONBLOCK).union(OFlags::CLOEXEC);

pub fn is_ignored(name: &OsStr) -> bool {
    name.eq_ignore_ascii_case(".git") || CACHES.iter().any(|cache| name == *cache)
}

/// A user's directory. Paths are relative to it, and its own is empty.
pub struct Tree(OwnedFd);

impl Tree {
    pub fn open(root: &Path) -> io::Result<Self> {
        if root.canonicalize()? != root {
            return Err(io::Error::other("it has been replaced by a link"));
        }
        Ok(Self(open(root, FOR_READING | OFlags::DIRECTORY, Mode::empty())?))
    }

    pub fn directory(&self, path: &Path) -> io::Result<OwnedFd> {
        let step = |parent: &OwnedFd, name: &OsStr| {
            openat(parent, name, FOR_READING | OFlags::DIRECTORY, Mode::empty())
        };
        let mut names = path.iter();
        let first = step(&self.0, names.next().unwrap_or(".".as_ref()))?;
        Ok(names.try_fold(first, |parent, name| step(&parent, name))?)
    }

    /// The directory that holds `path`, and its name there.
    pub fn place<'a>(&self, path: &'a Path) -> io::Result<(OwnedFd, &'a OsStr)> {
        Ok((
            self.directory(path.parent().unwrap_or(path))?,
            path.file_name().unwrap_or(".".as_ref()),
        ))
    }

    pub fn find(&self, path: &Path) -> Option<Found> {
        let (directory, name) = self.place(path).ok()?;
        Found::at(&directory, name).ok()?
    }
}

pub fn open_file(directory: &OwnedFd, name: &OsStr) -> io::Result<File> {
    Ok(openat(directory, name, FOR_READING | OFlags::NOCTTY, Mode::empty())?.into())
}

/// What the system says of a path.
#[derive(Clone, Copy)]
pub struct Found {
    pub kind: FileType,
    pub mode: u32,
    pub stamp: Stamp,
}

impl Found {
    pub fn at(directory: &OwnedFd, name: &OsStr) -> io::Result<Option<Self>> {
        match statat(directory, name, AtFlags::SYMLINK_NOFOLLOW) {
            Err(Errno::NOENT | Errno::ACCESS) => Ok(None),
            stat => Ok(Some(Self::of(&stat?))),
        }
    }

    #[allow(
        clippy::useless_conversion,
        clippy::unnecessary_fallible_conversions,
        reason = "widths differ by platform"
    )]
    pub fn of(stat: &Stat) -> Self {
        let time = |seconds, nanoseconds| (seconds, i64::try_from(nanoseconds).unwrap_or(0));
        let stamp = Stamp {
            inode: stat.st_ino,
            size: stat.st_size.cast_unsigned(),
            modified: time(stat.st_mtime, stat.st_mtime_nsec),
            changed: time(stat.st_ctime, stat.st_ctime_nsec),
        };
        Self {
            kind: FileType::from_raw_mode(stat.st_mode),
            mode: u32::from(stat.st_mode) & 0o7777,
            stamp,
        }
    }
}
