//! Takes entries back. The user's own changes stay, and whatever is replaced has been stored first.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::File;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::claims::Plan;
use super::directory::{History, Urgency};
use super::moved_in::moved_in;
use super::record::{CHECKPOINT, UNCERTAIN, UNDO};
use super::restore::{OWNERS_RIGHTS, Remarks, Undoing, set_mode};
use super::state::{Change, State, joined};
use super::store::{Entry, Id, Known, Recorded, Store, bytes};
use super::tree::Tree;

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
        let (targets, remarks) = targets(&history.store, &tree, selection)?;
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
    tree: &Tree,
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
    let moved_in = moved_in(store, tree, &selected, selection.first)?;
    let mut by_path = BTreeMap::<PathBuf, Vec<Change>>::new();
    for Recorded { change, .. } in selected {
        by_path.entry(change.path.clone()).or_default().push(change);
    }
    // What was in such a directory's place before is still put back.
    by_path.retain(|path, changes| {
        changes.first().is_some_and(|first| first.before.is_some())
            || !path.ancestors().any(|directory| moved_in.contains(directory))
    });

    let why =
        "it seems to have been moved from a place that history leaves out, so it is not deleted";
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

/// The mode that would let `known` be read, if its own does not.
fn opened_mode(known: &Known) -> Option<u32> {
    match known.state {
        State::Directory { mode } if mode & 0o500 != 0o500 => Some(mode | OWNERS_RIGHTS),
        State::Unstored { mode, .. } if mode & 0o400 == 0 => Some(mode | 0o400),
        _ => None,
    }
}
