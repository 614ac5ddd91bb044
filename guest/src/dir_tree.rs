//! Removes, measures and checks directory trees that hostile code may have tampered with.
//!
//! No link is followed, and neither depth nor permissions are an obstacle.

use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Component, Path};

use rustix::fs::{
    AtFlags, CWD, Dir, FileType, Mode, OFlags, StatVfsMountFlags as MountFlags, fstatvfs,
};
use rustix::io::Errno;
use sandbridge_protocol::Uuid;

/// How deep a removal recurses. Deeper directories are first moved to the top, so descriptors and stack never run out.
const MAX_DEPTH: usize = 64;

/// Whether a link at `path` in a tree stays inside that tree wherever it is unpacked, given that the tree's other links
/// do. `..` is allowed only at the start of `target`: after a name, which may be a link, it could lead out.
pub fn link_stays_inside(path: &Path, target: &Path) -> bool {
    let mut steps = target.components().filter(|step| *step != Component::CurDir).peekable();
    let climbs = std::iter::from_fn(|| steps.next_if_eq(&Component::ParentDir)).count();
    climbs < path.components().count() && steps.all(|step| matches!(step, Component::Normal(_)))
}

/// Removes `path` and all below it, apart from mount points and what they hold.
pub fn remove(path: &Path) -> io::Result<()> {
    let name = CString::new(path.as_os_str().as_encoded_bytes())?;
    while let Some(top) = unlink_or_open(CWD, &name)? {
        if !empty(top.as_fd(), top.as_fd(), 0)? {
            return Ok(rustix::fs::unlinkat(CWD, &name, AtFlags::REMOVEDIR)?);
        }
    }
    Ok(())
}

/// Removes the contents of `directory`. Returns whether something too deep was moved to `top` for another pass.
fn empty(directory: BorrowedFd, top: BorrowedFd, depth: usize) -> io::Result<bool> {
    let mut moved = false;
    for name in names(directory)? {
        let Ok(Some(inner)) = unlink_or_open(directory, &name) else { continue };
        if depth < MAX_DEPTH {
            moved |= empty(inner.as_fd(), top, depth + 1)?;
            let _ = rustix::fs::unlinkat(directory, &name, AtFlags::REMOVEDIR);
        } else {
            moved |=
                rustix::fs::renameat(directory, &name, top, Uuid::random().to_string()).is_ok();
        }
    }
    Ok(moved)
}

/// Removes `name`, or opens it if it is a directory that must be emptied first.
fn unlink_or_open(parent: BorrowedFd, name: &CStr) -> io::Result<Option<OwnedFd>> {
    if let Ok(()) | Err(Errno::NOENT) = rustix::fs::unlinkat(parent, name, AtFlags::empty()) {
        return Ok(None);
    }
    // A mount point fails with `EBUSY` here, whatever it holds, so it is never entered.
    match rustix::fs::unlinkat(parent, name, AtFlags::REMOVEDIR) {
        Ok(()) => Ok(None),
        Err(Errno::NOTEMPTY | Errno::EXIST) => {
            let directory = open(parent, name).or_else(|error| {
                if error != Errno::ACCESS {
                    return Err(error);
                }
                unlock(parent, name)?;
                open(parent, name)
            })?;
            let _ = rustix::fs::fchmod(&directory, Mode::RWXU);
            Ok(Some(directory))
        }
        Err(error) => Err(error.into()),
    }
}

/// Makes an unreadable directory readable, even if it is being swapped for a link.
#[cfg(target_os = "linux")]
fn unlock(parent: BorrowedFd, name: &CStr) -> Result<(), Errno> {
    use std::os::fd::AsRawFd;
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let handle = rustix::fs::openat(parent, name, flags, Mode::empty())?;
    rustix::fs::chmod(format!("/proc/self/fd/{}", handle.as_raw_fd()), Mode::RWXU)
}

#[cfg(not(target_os = "linux"))]
fn unlock(parent: BorrowedFd, name: &CStr) -> Result<(), Errno> {
    rustix::fs::chmodat(parent, name, Mode::RWXU, AtFlags::SYMLINK_NOFOLLOW)
}

/// The bytes of disk that `path` and all below it take.
/// Files that are deleted during the walk are not counted, and neither are the contents of a read-only mount.
pub fn size(path: &Path) -> io::Result<u64> {
    Ok(size_at(CWD, &CString::new(path.as_os_str().as_encoded_bytes())?, 0)?)
}

fn size_at(parent: BorrowedFd, name: &CStr, depth: usize) -> Result<u64, Errno> {
    let Ok(status) = rustix::fs::statat(parent, name, AtFlags::SYMLINK_NOFOLLOW) else {
        return Ok(0);
    };
    let own = u64::try_from(status.st_blocks).unwrap_or(0) * 512;
    if FileType::from_raw_mode(status.st_mode) != FileType::Directory {
        // A hard-linked file's size is divided among its names, so that it counts once in all.
        #[allow(clippy::useless_conversion, reason = "its width differs by platform")]
        return Ok(own / u64::from(status.st_nlink).max(1));
    }
    // An unreadable directory is unlocked while it is measured, or code could hide its files there.
    let mode = Mode::from_raw_mode(status.st_mode);
    let was_closed = !mode.contains(Mode::RUSR | Mode::XUSR) && unlock(parent, name).is_ok();
    let below = open(parent, name).and_then(|directory| {
        let is_lent = fstatvfs(&directory).is_ok_and(|it| it.f_flag.contains(MountFlags::RDONLY));
        let counts = depth < 4 * MAX_DEPTH && !is_lent;
        let names = if counts { names(directory.as_fd())? } else { Vec::new() };
        let below = names.iter().map(|name| size_at(directory.as_fd(), name, depth + 1)).sum();
        if was_closed {
            let _ = rustix::fs::fchmod(&directory, mode);
        }
        below
    });
    match below {
        Err(lack @ (Errno::MFILE | Errno::NFILE | Errno::NOMEM)) => Err(lack),
        below => Ok(own + below.unwrap_or(0)),
    }
}

fn open(parent: BorrowedFd, name: &CStr) -> Result<OwnedFd, Errno> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    rustix::fs::openat(parent, name, flags, Mode::empty())
}

fn names(directory: BorrowedFd) -> Result<Vec<CString>, Errno> {
    let entries = Dir::read_from(directory)?.map_while(Result::ok);
    let names = entries.map(|entry| entry.file_name().to_owned());
    Ok(names.filter(|name| ![c".", c".."].contains(&name.as_c_str())).collect())
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn removes_deep_and_locked_trees_but_not_what_links_point_to() {
        let root = tempfile::tempdir().unwrap();
        let doomed = root.path().join("doomed");
        let kept = root.path().join("kept");
        fs::create_dir_all(doomed.join("d/".repeat(5 * MAX_DEPTH))).unwrap();
        fs::create_dir(&kept).unwrap();
        fs::write(kept.join("file"), "mine").unwrap();
        symlink(&kept, doomed.join("link")).unwrap();
        fs::set_permissions(doomed.join("d"), fs::Permissions::from_mode(0o000)).unwrap();

        remove(&doomed).unwrap();

        assert!(!doomed.exists());
        assert_eq!(fs::read_to_string(kept.join("file")).unwrap(), "mine");
    }
}
