//! Lists changes by path, for a result or the log.

use std::collections::HashSet;
use std::path::Path;

use sandbridge_protocol::Changes;

use super::state::{Change, State};

/// Lists `changes`, which are [joined](super::state::joined). `prefix` goes before each path.
/// If a list would have more than `limit` paths, a directory stands for all in it, and then the rest are counted.
pub fn summary(changes: &[Change], prefix: &Path, limit: usize) -> Changes {
    let list = |is_listed: fn(&Change) -> bool, has_whole_directories: bool| {
        let mut listed: Vec<_> = changes.iter().filter(|it| is_listed(it)).collect();
        listed.dedup_by_key(|it| &it.path);
        let paths: HashSet<_> = listed.iter().map(|it| it.path.as_path()).collect();
        let parents: HashSet<_> = paths.iter().filter_map(|path| path.parent()).collect();
        if has_whole_directories && paths.difference(&parents).count() > limit {
            listed.retain(|it| it.path.parent().is_none_or(|parent| !paths.contains(parent)));
        } else if has_whole_directories {
            listed.retain(|it| !parents.contains(it.path.as_path()));
        }
        let mut names: Vec<_> = listed.iter().take(limit).map(|it| name(it, prefix)).collect();
        names.extend(
            listed
                .len()
                .checked_sub(limit)
                .filter(|rest| *rest > 0)
                .map(|rest| format!("... and {rest} more")),
        );
        names
    };
    Changes {
        added: list(|it| it.before.is_none(), true),
        modified: list(|it| it.before.is_some() && it.after.is_some(), false),
        deleted: list(|it| it.after.is_none(), true),
    }
}

fn name(change: &Change, prefix: &Path) -> String {
    let is_directory =
        matches!(change.states().last(), Some(State::Directory { .. } | State::LeftOut));
    let path = prefix.join(&change.path);
    let path = path.to_string_lossy();
    format!(
        "{}{}",
        if path.is_empty() { "." } else { path.trim_end_matches('/') },
        if is_directory { "/" } else { "" }
    )
}
