//! Gives paths in a user's directory the states that they had. Each file changes in one step.

use std::collections::{BTreeMap, HashSet};
use std::ffi::{CString, OsStr};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, bail};
use rustix::fs::{self, AtFlags, FileType, Gid, Mode, OFlags, Uid};

use super::state::State;
use super::store::{Known, Store, now};
use super::tree::{CACHES, DRAFT, Found, Tree};

/// The mode bits that let a directory's owner list, change and enter it.
pub const OWNERS_RIGHTS: u32 = 0o700;

/// The paths that an undo could not simply put back, each with the reason.
pub type Remarks = BTreeMap<PathBuf, String>;

pub struct Undoing<'a> {
    pub store: &'a Store,
    pub tree: &'a Tree,
    pub remarks: &'a mut Remarks,
}

impl Undoing<'_> {
    pub fn apply(&mut self, targets: &BTreeMap<PathBuf, Option<State>>) {
        for path in targets.keys() {
            if let Ok(Some(Known { state: State::Directory { mode }, .. })) = self.store.known(path)
                && mode & OWNERS_RIGHTS != OWNERS_RIGHTS
            {
                // If this fails, so do the steps within it, and they say why.
                let _ = set_mode(self.tree, path, mode | OWNERS_RIGHTS);
            }
        }
        // A directory is emptied before it is removed, and made before it is filled.
        let mut failed = HashSet::new();
        for (path, target) in targets.iter().rev() {
            let cleared = self.clear(path, target.as_ref());
            failed.extend(self.remark(path, cleared));
        }
        for (path, target) in targets.iter().filter(|(path, _)| !failed.contains(path.as_path())) {
            let made = target.as_ref().map_or(Ok(()), |target| self.make(path, target));
            self.remark(path, made);
        }
        for (path, target) in targets.iter().rev() {
            let mode = match (target, self.store.known(path)) {
                // A directory that had to stay gets back the mode that it had.
                (_, Ok(Some(Known { state: State::Directory { mode }, .. })))
                    if failed.contains(path.as_path()) =>
                {
                    mode
                }
                (Some(State::Directory { mode }), _) if !failed.contains(path.as_path()) => *mode,
                _ => continue,
            };
            let set = set_mode(self.tree, path, mode);
            self.remark(path, set.map_err(Into::into));
        }
    }

    /// Notes why a step failed, if it did, and then returns its path.
    fn remark<'p>(&mut self, path: &'p Path, step: Result<()>) -> Option<&'p Path> {
        let error = step.err()?;
        self.remarks.entry(path.to_owned()).or_insert(format!("{error:#}"));
        Some(path)
    }

    /// Removes what is at `path`, unless `target` can take its place in one step.
    fn clear(&mut self, path: &Path, target: Option<&State>) -> Result<()> {
        let Some(present) = self.store.known(path)?.map(|known| known.state) else { return Ok(()) };
        let is_wanted_directory = target.is_some_and(State::is_directory);
        if present.is_stored() && target.is_some() && present.is_directory() == is_wanted_directory
        {
            return Ok(());
        }
        let (directory, name) = self.tree.place(path)?;
        let removed = match present {
            State::Directory { .. } => {
                let inner = cap_std::fs::Dir::from(self.tree.directory(path)?);
                for cache in CACHES {
                    // Most are not there.
                    let _ = inner.remove_dir_all(cache);
                }
                fs::unlinkat(&directory, name, AtFlags::REMOVEDIR).is_ok()
            }
            State::Unstored { .. } | State::LeftOut => false,
            State::File { .. } | State::Link { .. } => {
                self.check_unchanged(&directory, name, path)?;
                fs::unlinkat(&directory, name, AtFlags::empty()).map(|()| true)?
            }
        };
        match (removed, target) {
            (true, _) => Ok(()),
            (false, None) => bail!("it is not empty, so it is left"),
            (false, Some(_)) => {
                let aside = format!("before-undo-{}-{}", now(), self.remarks.len());
                fs::renameat(&directory, name, &directory, &aside)?;
                self.remarks.insert(
                    path.to_owned(),
                    format!("what was in its place is not in history, and is now {aside}"),
                );
                Ok(())
            }
        }
    }

    fn make(&self, path: &Path, target: &State) -> Result<()> {
        let (directory, name) = self.tree.place(path).context("its directory is gone")?;
        if target.is_directory() {
            match Found::at(&directory, name)?.map(|found| found.kind) {
                Some(FileType::Directory) => return Ok(()),
                Some(FileType::Fifo | FileType::Socket) => {
                    fs::unlinkat(&directory, name, AtFlags::empty())?;
                }
                _ => {}
            }
            fs::mkdirat(&directory, name, Mode::RWXU)?;
            return Ok(give_to_owner_of(&directory, name)?);
        }
        let place = cap_std::fs::Dir::from(directory.try_clone()?);
        let _ = place.remove_file(DRAFT).or_else(|_| place.remove_dir_all(DRAFT));
        let drafted = match target {
            State::File { mode, content } => {
                let replaced = Found::at(&directory, name)?;
                write_draft(&directory, &self.store.content(content)?, *mode, replaced)
            }
            State::Link { target } => {
                Ok(fs::symlinkat(OsStr::from_bytes(target), &directory, DRAFT)?)
            }
            _ => bail!("history has no copy of it"),
        };
        let placed =
            drafted.and_then(|()| give_to_owner_of(&directory, DRAFT.as_ref())).map_err(Into::into);
        let placed = placed.and_then(|()| self.check_unchanged(&directory, name, path));
        let placed = placed.and_then(|()| Ok(fs::renameat(&directory, DRAFT, &directory, name)?));
        placed.inspect_err(|_| drop(place.remove_file(DRAFT)))
    }

    /// Fails if a file has been written since it was stored, a moment ago.
    fn check_unchanged(&self, directory: &OwnedFd, name: &OsStr, path: &Path) -> Result<()> {
        let Some(found) = Found::at(directory, name)?.filter(|it| it.kind == FileType::RegularFile)
        else {
            return Ok(());
        };
        // The time of the last change to the inode is not compared, since removing a hard link moves it.
        let is_same = |known: Known| {
            known
                .stamp
                .is_none_or(|it| (it.size, it.modified) == (found.stamp.size, found.stamp.modified))
        };
        if self.store.known(path)?.is_some_and(is_same) {
            Ok(())
        } else {
            bail!("it is being written, so it is left")
        }
    }
}

fn write_draft(
    directory: &OwnedFd,
    content: &[u8],
    mode: u32,
    replaced: Option<Found>,
) -> io::Result<()> {
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let mut file = File::from(fs::openat(directory, DRAFT, flags, Mode::RUSR | Mode::WUSR)?);
    file.write_all(content)?;
    // Python's bytecode knows its source only by size and by the second of its last change.
    let second = now() / 1000;
    if replaced
        .is_some_and(|it| it.stamp.modified.0 == second && it.stamp.size == content.len() as u64)
    {
        file.set_modified(UNIX_EPOCH + Duration::from_secs(second.cast_unsigned() + 1))?;
    }
    // A program is never made to run as its owner, since code may have written it.
    file.set_permissions(PermissionsExt::from_mode(mode & !0o6000))
}

/// Gives what root has made to the owner of its directory, who could otherwise not change it.
fn give_to_owner_of(directory: &OwnedFd, name: &OsStr) -> io::Result<()> {
    if rustix::process::geteuid().is_root() {
        let stat = fs::fstat(directory)?;
        let (user, group) = (Uid::from_raw(stat.st_uid), Gid::from_raw(stat.st_gid));
        fs::chownat(directory, name, Some(user), Some(group), AtFlags::SYMLINK_NOFOLLOW)?;
    }
    Ok(())
}

#[expect(unsafe_code, reason = "on Linux only the C library can do this without following a link")]
#[allow(
    clippy::useless_conversion,
    clippy::unnecessary_fallible_conversions,
    reason = "its width differs by platform"
)]
pub fn set_mode(tree: &Tree, path: &Path, mode: u32) -> io::Result<()> {
    let (directory, name) = tree.place(path)?;
    let (name, mode) = (CString::new(name.as_bytes())?, mode.try_into().map_err(io::Error::other)?);
    // SAFETY: the descriptor is open, and the name is a C string.
    let status = unsafe {
        libc::fchmodat(directory.as_raw_fd(), name.as_ptr(), mode, libc::AT_SYMLINK_NOFOLLOW)
    };
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
