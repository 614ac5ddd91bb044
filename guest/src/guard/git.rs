//! Which changes would touch a Git directory, or make one.
//!
//! Git recognises its directory by a file `HEAD`, beside either `commondir` or both `objects` and `refs`.
//! No change may complete that set or break it up, so the Git directories that we see are always the user's own.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, FileType, statat};
use rustix::io::{Errno, Result};
use sandbridge_protocol::guest::Protected;
use sandbridge_protocol::guest::protection::{GIT_ALTERNATES, GIT_HISTORY};

use super::caller::Entry;
use super::change::Change;
use super::names::{folded, is_in_packages};

/// The subdirectories of a Git directory that hold other Git directories.
const NESTS: [&str; 2] = ["modules", "worktrees"];
const BESIDE_HEAD: [&str; 3] = ["commondir", "objects", "refs"];

/// Which of Git's protections, if any, covers `change` to `entry`. `within` is its path in the user's directory.
pub fn protection(entry: &Entry, within: &Path, change: Change) -> Result<Option<Protected>> {
    let ancestors = Ancestors { entry, names: within.iter().collect() };
    let Some(depth) = ancestors.innermost_git_directory()? else {
        return Ok(ancestors.is_completed_by(change)?.then_some(Protected::NewRepository));
    };
    if depth == ancestors.names.len() && entry.kind().is_none() {
        return Ok(Some(Protected::NewRepository));
    }
    let in_git: PathBuf = ancestors.names[depth..].iter().collect();
    let is_history = is_history(&in_git.to_string_lossy(), change);
    Ok(Some(if is_history { Protected::GitHistory } else { Protected::GitSettings }))
}

fn is_history(path: &str, change: Change) -> bool {
    let is_plain = match change {
        // A link is not allowed, since Git would write through it.
        Change::Add(kind) => matches!(kind, FileType::RegularFile | FileType::Directory),
        Change::Remove => path != "HEAD",
        Change::Edit => true,
        Change::MoveDirectory | Change::CloseDirectory => false,
    };
    is_plain
        && GIT_HISTORY.iter().any(|start| path.starts_with(start))
        && !GIT_ALTERNATES.contains(&&*folded(path.as_ref()))
}

/// The directories from the user's, which has depth 0, down to an entry.
struct Ancestors<'a> {
    entry: &'a Entry,
    names: Vec<&'a OsStr>,
}

impl Ancestors<'_> {
    fn innermost_git_directory(&self) -> Result<Option<usize>> {
        let mut found = None;
        for depth in 0..=self.names.len() {
            let is_in_nest = |outer: usize| NESTS.iter().any(|nest| self.names[outer] == *nest);
            if !found.is_none_or(is_in_nest) {
                break;
            }
            if self.is_git_directory(depth)? {
                found = Some(depth);
            }
        }
        Ok(found)
    }

    fn is_git_directory(&self, depth: usize) -> Result<bool> {
        if self.names[..depth].last().is_some_and(|name| folded(name) == ".git") {
            return Ok(true);
        }
        let has = |name| Ok(self.kind_of(depth, name)?.is_some());
        let has_all = || -> Result<bool> {
            Ok(self.has_head(depth)? && (has("commondir")? || has("objects")? && has("refs")?))
        };
        if depth < self.names.len() {
            return has_all();
        }
        // The entry itself is not a Git directory if it cannot be searched: code cannot take away access to a real one,
        // and must be able to restore access to its own.
        Ok(self.entry.kind() == Some(FileType::Directory) && has_all().unwrap_or(false))
    }

    /// Whether `change` would bring the entry's parent nearer to being a Git directory.
    fn is_completed_by(&self, change: Change) -> Result<bool> {
        let Some((name, above)) = self.names.split_last() else { return Ok(false) };
        let is_new = matches!(change, Change::Add(_) | Change::MoveDirectory);
        if is_new && BESIDE_HEAD.contains(&&*folded(name)) {
            return self.has_head(above.len());
        }
        // Some filesystems treat `head` as `HEAD`, so any case counts, except in packages, which do ship such files.
        let is_head = *name == "HEAD"
            || name.eq_ignore_ascii_case("HEAD") && !is_in_packages(above.iter().copied());
        Ok(is_head && matches!(change, Change::Add(kind) if kind != FileType::Directory))
    }

    fn has_head(&self, depth: usize) -> Result<bool> {
        Ok(matches!(self.kind_of(depth, "HEAD")?, Some(FileType::RegularFile | FileType::Symlink)))
    }

    /// The type of `name` in the ancestor at `depth`. That ancestor is reached by `..` from the entry, since a path
    /// down to it could be unsearchable, or be moved by another sandbox meanwhile.
    fn kind_of(&self, depth: usize, name: &str) -> Result<Option<FileType>> {
        let directory: PathBuf = match (self.names.len() - depth).checked_sub(1) {
            Some(steps_up) => std::iter::repeat_n("..", steps_up).collect(),
            None => self.entry.name.clone().into(),
        };
        match statat(&self.entry.directory, directory.join(name), AtFlags::SYMLINK_NOFOLLOW) {
            Ok(found) => Ok(Some(FileType::from_raw_mode(found.st_mode))),
            Err(Errno::NOENT) => Ok(None),
            Err(errno) => Err(errno),
        }
    }
}
