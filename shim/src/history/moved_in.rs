//! Finds the files and directories that look new to history, but come from a place that it leaves out.
//!
//! A renamed `node_modules` is one. An undo could not put it back, so it must not delete it.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use anyhow::Result;
use cap_std::fs::{Dir, MetadataExt};

use super::record::{BACKGROUND, UNCERTAIN};
use super::state::{Hash, State, milliseconds};
use super::store::{Id, Recorded, Store};
use super::tree::Tree;

/// How many milliseconds a file's time may lag behind the clock.
const CLOCK_SLACK: i64 = 2000;

/// Finds each file that `changes` added, but that is older than the entry `first` and did not come from a recorded path.
/// Gives the outermost directory around it that they made, or else the file itself.
pub fn moved_in(
    store: &Store,
    tree: &Tree,
    changes: &[Recorded],
    first: Id,
) -> Result<BTreeSet<PathBuf>> {
    let began = last_call_time(store, first)? - CLOCK_SLACK;
    // `mv` may copy and then delete. Such a copy keeps only its modification time, but so does a file from an archive.
    let may_be_copies = changes.iter().any(|it| it.change.before == Some(State::LeftOut));
    let modified = |path: &Path| Some(milliseconds(tree.find(path)?.stamp.modified));
    let is_older = |it: &Recorded| {
        it.made_at < began
            || may_be_copies && modified(&it.change.path).is_some_and(|time| time < began)
    };

    // Renaming a file renews its time of change, but not of its birth. One with a second name is safe to delete.
    let was_renamed = |path: &Path| {
        // macOS also backdates the birth of a file from an archive.
        cfg!(target_os = "linux").then_some(())?;
        let (directory, name) = tree.place(path).ok()?;
        let file = Dir::from(directory).symlink_metadata(name).ok()?;
        let latest = file.created().ok()?.max(file.modified().ok()?).into_std();
        let latest = i64::try_from(latest.duration_since(UNIX_EPOCH).ok()?.as_millis()).ok()?;
        Some(latest < began && file.nlink() == 1)
    };
    let replaced: HashSet<_> =
        changes.iter().filter_map(|it| content(it.change.before.as_ref())).collect();
    let added = || changes.iter().filter(|it| it.change.before.is_none());
    let new_directories: HashSet<_> = added()
        .filter(|it| it.change.after.as_ref().is_some_and(State::is_directory))
        .map(|it| &*it.change.path)
        .collect();
    Ok(added()
        .filter(|it| content(it.change.after.as_ref()).is_some_and(|it| !replaced.contains(it)))
        .filter_map(|it| {
            let path = &*it.change.path;
            let around = path.ancestors().filter(|it| new_directories.contains(it)).last();
            if was_renamed(path) == Some(true) {
                return around.or(Some(path));
            }
            around.filter(|_| is_older(it))
        })
        .map(Path::to_owned)
        .collect())
}

/// When the latest call up to the entry `up_to` began. Every file had been looked at just before.
fn last_call_time(store: &Store, mut up_to: Id) -> Result<i64> {
    while let Some(entry) = store.entry_up_to(up_to)? {
        if ![BACKGROUND, UNCERTAIN].contains(&&*entry.record.tool) {
            return Ok(entry.time);
        }
        up_to = entry.id - 1;
    }
    Ok(0)
}

fn content(state: Option<&State>) -> Option<&Hash> {
    if let Some(State::File { content, .. }) = state { Some(content) } else { None }
}
