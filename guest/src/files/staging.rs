//! Where files are written until they are complete: a temporary directory or, for bytes that are all at hand, a file.
//!
//! It is in the workspace, since a rename cannot cross filesystems.
//! It is locked while in use, so that a later guest can tell an abandoned one from one that another sandbox is using.

use std::fs::TryLockError;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, OpenOptions};
use sandbridge_protocol::Uuid;

use super::Workspace;
use crate::dir_tree;
use crate::locked::LockedDir;

const PREFIX: &str = ".sandbridge-partial-";

/// One staging directory. Dropping it removes whatever is still in it.
pub struct Staging {
    pub directory: Dir,
    workspace: Dir,
    locked: LockedDir,
}

impl Staging {
    /// The name, inside `directory`, to give the new file or directory.
    pub const NEW: &str = "new";

    pub fn new(ours: &Workspace) -> io::Result<Self> {
        let workspace = ours.open()?;
        let locked = LockedDir::create_in(ours.root(), new_name)?;
        let directory = workspace.open_dir(locked.path().file_name().unwrap_or_default())?;
        let staging = Self { directory, workspace, locked };
        staging.directory.write(".gitignore", "*")?;
        Ok(staging)
    }

    /// Moves what was written to `path`. Renaming replaces a link or a pipe instead of writing through it.
    pub fn commit(self, path: &Path) -> io::Result<()> {
        make_parents(&self.workspace, path)?;
        let mut moves = Vec::new();
        self.plan(Self::NEW.into(), path.to_owned(), &mut moves)?;
        moves.iter().try_for_each(|(from, to)| self.directory.rename(from, &self.workspace, to))
    }

    /// Lists the renames that move `from` to `to`, merging a directory into one that exists.
    /// Planning first finds any clash before anything has moved.
    fn plan(
        &self,
        from: PathBuf,
        to: PathBuf,
        moves: &mut Vec<(PathBuf, PathBuf)>,
    ) -> io::Result<()> {
        let is_directory = self.directory.symlink_metadata(&from)?.is_dir();
        match self.workspace.symlink_metadata(&to).map(|there| there.is_dir()) {
            Ok(true) if is_directory => self.directory.read_dir(&from)?.try_for_each(|entry| {
                let name = entry?.file_name();
                self.plan(from.join(&name), to.join(&name), moves)
            }),
            Ok(is_there) if is_there != is_directory => {
                Err(in_the_way(if is_there { "a directory" } else { "a file" }, &to))
            }
            _ => {
                moves.push((from, to));
                Ok(())
            }
        }
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        let _ = dir_tree::remove(self.locked.path());
    }
}

/// Replaces whatever file or link is at `path` with a new file that holds `bytes`.
/// This is over too soon for Git to need a `.gitignore`, and so it saves making and removing a directory.
pub fn put(ours: &Workspace, path: &Path, bytes: &[u8]) -> io::Result<()> {
    let workspace = ours.open()?;
    let (name, mut file) = loop {
        let name = new_name();
        let file = workspace.open_with(&name, OpenOptions::new().write(true).create_new(true))?;
        let file = file.into_std();
        // Until we have the lock, a sweep may take the file. Nothing is swept on a filesystem that has no locks.
        if !matches!(file.try_lock(), Err(TryLockError::WouldBlock)) && workspace.exists(&name) {
            break (name, file);
        }
    };
    let mut write = || {
        file.write_all(bytes)?;
        make_parents(&workspace, path)?;
        workspace.rename(&name, &workspace, path).map_err(|error| match error.kind() {
            io::ErrorKind::IsADirectory => in_the_way("a directory", path),
            _ => error,
        })
    };
    write().inspect_err(|_| drop(workspace.remove_file(&name)))
}

fn make_parents(workspace: &Dir, path: &Path) -> io::Result<()> {
    workspace.create_dir_all(path.parent().unwrap_or(path)).map_err(|error| {
        let file = path.ancestors().skip(1).find(|it| workspace.is_file(it));
        file.map_or(error, |file| in_the_way("a file", file))
    })
}

fn new_name() -> String {
    format!("{PREFIX}{}", Uuid::random())
}

fn in_the_way(what: &str, path: &Path) -> io::Error {
    io::Error::other(format!("{what} is in the way, at {}", path.display()))
}

/// Whether `path`, which is relative to the workspace, is that of a staging directory or file.
pub fn is_ours(path: &Path) -> bool {
    path.to_str()
        .and_then(|name| name.strip_prefix(PREFIX))
        .is_some_and(|rest| rest.parse::<Uuid>().is_ok())
}

/// Removes the staging directories and files that killed guests have left in `workspace`.
pub fn sweep(workspace: &Path) {
    let is_staging = |path: &Path| path.strip_prefix(workspace).is_ok_and(is_ours);
    for abandoned in LockedDir::abandoned_in(workspace, is_staging) {
        let _ = dir_tree::remove(abandoned.path());
    }
}
