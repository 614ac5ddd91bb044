//! Where a checkout keeps its history.

use std::path::{Path, PathBuf};

use rustix::fs::CWD;

use super::read_planted;

#[derive(Clone, Debug)]
pub struct Checkout {
    pub root: PathBuf,
    pub shape: Shape,
}

/// Where a checkout's Git directory is.
/// Code can point `.git` anywhere, so a directory elsewhere counts only if it points back.
#[derive(Clone, Debug)]
pub enum Shape {
    Plain,
    /// A linked worktree. `own` is its Git directory, inside `shared`, which is that of the main repository.
    Worktree {
        own: PathBuf,
        shared: PathBuf,
    },
    Submodule(PathBuf),
    /// `.git` leads to a place that does not name this checkout.
    Unconfirmed,
}

impl Checkout {
    /// The checkout that holds `directory`, which must have its links resolved.
    pub fn around(directory: &Path) -> Option<Self> {
        directory.ancestors().find_map(Self::at)
    }

    pub fn at(root: &Path) -> Option<Self> {
        let is_plain = root.join(".git").symlink_metadata().ok()?.is_dir();
        let shape = if is_plain { Some(Shape::Plain) } else { confirmed(root) };
        Some(Self { root: root.to_owned(), shape: shape.unwrap_or(Shape::Unconfirmed) })
    }

    /// The Git directory that holds this checkout's index.
    pub fn own_directory(&self) -> Option<PathBuf> {
        match &self.shape {
            Shape::Worktree { own, .. } => Some(own.clone()),
            _ => self.shared_directory(),
        }
    }

    /// The Git directory that holds this checkout's objects, its configuration and `info/exclude`.
    pub fn shared_directory(&self) -> Option<PathBuf> {
        match &self.shape {
            Shape::Plain => Some(self.root.join(".git")),
            Shape::Worktree { shared, .. } | Shape::Submodule(shared) => Some(shared.clone()),
            Shape::Unconfirmed => None,
        }
    }
}

fn confirmed(root: &Path) -> Option<Shape> {
    let text = |path: PathBuf| String::from_utf8(read_planted(CWD, &path, 64 << 10)?).ok();
    let own =
        root.join(text(root.join(".git"))?.strip_prefix("gitdir:")?.trim()).canonicalize().ok()?;
    let leads_to = |path: &str, place: &Path| {
        own.join(path.trim()).canonicalize().is_ok_and(|real| real == place)
    };
    let is_repository = |path: &Path| path.join("objects").is_dir() && path.join("HEAD").is_file();
    if let Some(back) = text(own.join("gitdir")) {
        // The shared directory is found by position, not from `commondir`, which code with access here can rewrite.
        let shared = own.parent().filter(|list| list.ends_with("worktrees"))?.parent()?.to_owned();
        let is_confirmed = leads_to(&back, &root.join(".git")) && is_repository(&shared);
        return is_confirmed.then_some(Shape::Worktree { own, shared });
    }
    let config = text(own.join("config"))?;
    let back = config.lines().find_map(|line| line.trim().strip_prefix("worktree = "))?;
    (leads_to(back.trim_matches('"'), root) && is_repository(&own)).then_some(Shape::Submodule(own))
}
