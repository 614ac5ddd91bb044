//! The files that the user's Git acts on, in a directory that code can write to.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use futures::future::join_all;
use sandbridge_protocol::guest::protection::PACKAGE_DIRECTORIES;

use crate::git::{Checkout, Shape};
use crate::machine::{Machine, git_settings};

/// Other checkouts are looked for this far down, in at most this many directories at each depth.
const MAX_DEPTH: usize = 3;
const MAX_DIRECTORIES: usize = 500;
/// The most inner checkouts that are examined, since Git is run once for each.
const MAX_CHECKOUTS: usize = 50;

/// The files that Git acts on, for the checkout that `directory` is in, and for those that are in it.
pub async fn git_sources(machine: &Machine, directory: &Path) -> Result<Vec<PathBuf>> {
    let mut sources = match Checkout::around(directory) {
        Some(checkout) => sources_of(machine, &checkout).await.with_context(|| {
            format!(
                "what Git runs in {} cannot be protected, because `git config --list` fails there",
                checkout.root.display()
            )
        })?,
        None => Vec::new(),
    };
    // A failure in an inner checkout is ignored, since one that Git cannot read may well be test data.
    let inner = checkouts_below(directory);
    let inner = join_all(inner.iter().map(|checkout| sources_of(machine, checkout))).await;
    sources.extend(inner.into_iter().flatten().flatten());
    Ok(sources)
}

async fn sources_of(machine: &Machine, checkout: &Checkout) -> Option<Vec<PathBuf>> {
    let named = match git_settings::sources(machine, &checkout.root.join(".git")).await {
        Some(named) => named,
        // A `.git` that is a file can lead to no repository, and then Git runs nothing.
        None => match checkout.own_directory() {
            Some(own) => git_settings::sources(machine, &own).await?,
            None => Vec::new(),
        },
    };
    let mut sources: Vec<_> = named.iter().map(|path| checkout.root.join(path)).collect();
    sources.extend(checkout.shared_directory().map(|git| git.join("hooks")));
    // Code in a worktree must not change what the main checkout has staged.
    if let Shape::Worktree { shared, .. } = &checkout.shape {
        sources.push(shared.join("index"));
    }
    Some(sources)
}

fn checkouts_below(top: &Path) -> Vec<Checkout> {
    let may_hold_one = |entry: &std::fs::DirEntry| {
        let name = entry.file_name();
        entry.file_type().is_ok_and(|kind| kind.is_dir())
            && !name.as_encoded_bytes().starts_with(b".")
            && !PACKAGE_DIRECTORIES.iter().any(|packages| name == *packages)
    };
    let mut level = vec![top.to_owned()];
    let mut checkouts = Vec::new();
    for _ in 0..MAX_DEPTH {
        let entries = level.iter().flat_map(|directory| directory.read_dir()).flatten().flatten();
        level = entries.filter(may_hold_one).take(MAX_DIRECTORIES).map(|it| it.path()).collect();
        checkouts.extend(level.iter().filter_map(|directory| Checkout::at(directory)));
    }
    checkouts.truncate(MAX_CHECKOUTS);
    checkouts
}
