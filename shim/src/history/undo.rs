//! Takes entries back. The user's own changes stay, and whatever is replaced has been stored first.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::claims::Plan;
use super::directory::{History, Urgency};
use super::record::{BACKGROUND, CHECKPOINT, UNCERTAIN, UNDO};
use super::restore::{OWNERS_RIGHTS, Remarks, Undoing, set_mode};
use super::state::{Change, State, joined};
use super::store::{Entry, Id, Known, Recorded, Store, bytes};
use super::tree::Tree;

/// How many milliseconds a file's time may lag behind the clock.
const CLOCK_SLACK: i64 = 2000;

/// Which changes to take back.
pub struct Selection {
    /// The first entry. All later ones are taken back too.
    pub first: Id,
    /// If given, only this session's entries are.
    pub session: Option<String>,
    /// Whether the user's own changes since then are taken back too.
    pub includes_users: bool,
}

/// The last call that changed files and has not been taken back.
pub fn last_change(store: &Store) -> Result<Option<Entry>> {
    let mut up_to = Id::MAX;
    while let Some(entry) = store.entry_up_to(up_to)? {
        up_to = entry.undoes.unwrap_or(entry.id) - 1;
        let is_codes = ![UNDO, UNCERTAIN].contains(&&*entry.record.tool);
        if is_codes && !joined(store.changes_of(entry.id)?).is_empty() {
            return Ok(Some(entry));
        }
    }
    Ok(None)
}

pub fn last_checkpoint(store: &Store, session: &str) -> Result<Option<Id>> {
    let mut up_to = Id::MAX;
    while let Some(Entry { id, record, .. }) = store.entry_up_to(up_to)? {
        if record.session == session
            && record.tool == "manage_session"
            && record.code == CHECKPOINT
            && record.has_succeeded()
        {
            return Ok(Some(id));
        }
        up_to = id - 1;
    }
    Ok(None)
}

/// Takes back `selection`. What that changes belongs to `entry`.
pub fn take_back(history: &mut History, selection: &Selection, entry: Id) -> Result<Remarks> {
    // Two undos at once would share their draft files.
    let only_one = File::open(history.folder.place_of(&history.root))?;
    only_one.lock()?;
    history.update(Urgency::BeforeUndo)?;
    let tree = Tree::open(&history.root)?;
    let mut opened = HashSet::new();
    let (targets, mut remarks) = loop {
        let (targets, remarks) = targets(&history.store, selection)?;
        // What code has made unreadable has not been stored, so it is opened and stored first.
        let mut closed = Vec::new();
        for path in targets.keys() {
            let mode = history.store.known(path)?.as_ref().and_then(opened_mode);
            closed.extend(
                mode.filter(|_| opened.insert(path.clone())).map(|mode| (path.clone(), mode)),
            );
        }
        if closed.is_empty() {
            break (targets, remarks);
        }
        let plan = Plan {
            opened: closed.iter().map(|(path, _)| bytes(path).to_vec()).collect(),
            ..Plan::default()
        };
        history.carry_out(&plan, entry, |_| {
            // One that stays closed is remarked on when it cannot be put back.
            for (path, mode) in &closed {
                let _ = set_mode(&tree, path, *mode);
            }
        })?;
    };
    let plan = Plan {
        targets: targets.iter().map(|(path, it)| (bytes(path).to_vec(), it.clone())).collect(),
        ..Plan::default()
    };
    history.carry_out(&plan, entry, |history| {
        Undoing { store: &history.store, tree: &tree, remarks: &mut remarks }.apply(&targets);
    })?;
    Ok(remarks)
}

/// The state that each path is to be given. That includes each read-only directory which holds one, with its own.
fn targets(
    store: &Store,
    selection: &Selection,
) -> Result<(BTreeMap<PathBuf, Option<State>>, Remarks)> {
    let mut entries = store.entries_from(selection.first)?;
    let since = entries.iter().map(|entry| entry.since).min().context("that entry has expired")?;
    entries.retain(|it| {
        selection.session.as_ref().is_none_or(|session| it.record.session == *session)
    });
    entries.retain(|it| it.record.tool != UNCERTAIN || it.id == selection.first);
    let entries: HashSet<_> = entries.iter().map(|entry| entry.id).collect();
    let mut selected = store.changes_after(since)?;
    selected
        .retain(|it| selection.includes_users || it.entry.is_some_and(|it| entries.contains(&it)));
    let moved_in = moved_in(&selected, last_call_time(store, selection.first)?);
    let mut by_path = BTreeMap::<PathBuf, Vec<Change>>::new();
    for Recorded { change, .. } in selected {
        if !change.path.ancestors().any(|directory| moved_in.contains(directory)) {
            by_path.entry(change.path.clone()).or_default().push(change);
        }
    }

    let why = "it holds older files that were moved from a place which history leaves out, so it is not deleted";
    let mut remarks: Remarks = moved_in.into_iter().map(|path| (path, why.to_owned())).collect();
    let mut targets = BTreeMap::new();
    for (path, changes) in by_path {
        let present = store.known(&path)?.map(|known| known.state);
        let changes = joined(changes);
        let mut target = &present;
        for change in changes.iter().rev() {
            if change.after == *target {
                target = &change.before;
            } else if change.before != *target {
                let how = if *target == present {
                    "left as it is"
                } else {
                    "taken back only as far as that"
                };
                remarks.insert(path.clone(), format!("you have changed it since, so it is {how}"));
                break;
            }
        }
        let obstacle = match (&present, target) {
            _ if present == *target => continue,
            (_, Some(State::LeftOut)) => "history leaves it out, so make it again",
            (_, Some(State::Unstored { .. })) => "history has no copy of it",
            (Some(present), None) if !present.is_stored() => {
                "history has no copy of it, so it is not deleted"
            }
            _ => {
                targets.insert(path, target.clone());
                continue;
            }
        };
        remarks.insert(path, obstacle.to_owned());
    }
    let parents: BTreeSet<_> =
        targets.keys().filter_map(|path| Some(path.parent()?.to_owned())).collect();
    for parent in parents {
        if let Some(Known { state: state @ State::Directory { mode }, .. }) =
            store.known(&parent)?
            && mode & OWNERS_RIGHTS != OWNERS_RIGHTS
        {
            targets.entry(parent).or_insert(Some(state));
        }
    }
    Ok((targets, remarks))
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

/// The directories that `changes` seem to have made, but that hold a file from before the time `began`, which they did
/// not take from a recorded path. A renamed `node_modules` is one. An undo could not put it back, so it must not delete it.
fn moved_in(changes: &[Recorded], began: i64) -> BTreeSet<PathBuf> {
    let content = |state: &Option<State>| match state {
        Some(State::File { content, .. }) => Some(*content),
        _ => None,
    };
    let replaced: HashSet<_> = changes.iter().filter_map(|it| content(&it.change.before)).collect();
    let added = || changes.iter().filter(|it| it.change.before.is_none());
    let new_directories: HashSet<_> = added()
        .filter(|it| it.change.after.as_ref().is_some_and(State::is_directory))
        .map(|it| &*it.change.path)
        .collect();
    added()
        .filter(|it| it.made_at < began - CLOCK_SLACK)
        .filter(|it| content(&it.change.after).is_some_and(|content| !replaced.contains(&content)))
        .filter_map(|it| {
            it.change.path.ancestors().filter(|it| new_directories.contains(it)).last()
        })
        .map(Path::to_owned)
        .collect()
}

/// The mode that would let `known` be read, if its own does not.
fn opened_mode(known: &Known) -> Option<u32> {
    match known.state {
        State::Directory { mode } if mode & 0o500 != 0o500 => Some(mode | OWNERS_RIGHTS),
        State::Unstored { mode, .. } if mode & 0o400 == 0 => Some(mode | 0o400),
        _ => None,
    }
}
