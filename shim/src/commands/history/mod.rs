//! `sandbridge log`, `diff` and `undo`, which act on the current directory's history.

pub mod log;
mod terminal;

use std::collections::HashSet;
use std::io::{self, Write};

use anyhow::{Context, Result, ensure};
use sandbridge_protocol::{Changes, Outcome};

use super::print;
use crate::history::patch::patch;
use crate::history::record::{Record, UNCERTAIN, UNDO};
use crate::history::state::{Change, State, joined};
use crate::history::summary::summary;
use crate::history::undo::{Selection, last_change, take_back};
use crate::history::{Doing, Entry, Folder, History, Id, Urgency};
use crate::platform::say;
use crate::settings::{Config, Grants};
use terminal::{BOLD, CYAN, GREEN, PLAIN, RED, YELLOW, is_terminal, styled};

const MAX_LISTED: usize = 10;

fn find(config: &Config) -> Result<Option<History>> {
    let history = History::find(Folder::open(config, &Grants::default())?, &config.directory)?;
    if let Some(History { root, .. }) = history.as_ref().filter(|it| it.root != config.directory) {
        say(format_args!("This is the history of {}.", root.display()));
    }
    Ok(history)
}

fn entry(history: Option<&History>, id: Id) -> Result<Entry> {
    let found = history.map(|it| it.store.entry_up_to(id)).transpose()?.flatten();
    found
        .filter(|it| it.id == id)
        .with_context(|| format!("the history here has no entry {id}. `sandbridge log` lists them"))
}

pub fn diff(id: Option<Id>, config: &Config) -> Result<()> {
    let history = find(config)?;
    let chosen = id.map(|id| entry(history.as_ref(), id)).transpose()?;
    let Some(History { store, .. }) = &history else { return Ok(()) };
    let mut entries = chosen.map_or_else(|| store.entries_from(0), |entry| Ok(vec![entry]))?;
    entries.retain(|it| id.is_some() || it.record.tool != UNCERTAIN);
    let entries: HashSet<_> = entries.iter().map(|it| it.id).collect();
    let recorded = store
        .changes_after(0)?
        .into_iter()
        .filter(|it| it.entry.is_some_and(|it| entries.contains(&it)));
    for change in joined(recorded.map(|it| it.change)) {
        let path = styled(PLAIN, change.path.display());
        if !change.states().all(State::is_stored) {
            say(format_args!("{path} has changed too, but history has no copy of it."));
        }
        let text = patch(store, &change).with_context(|| path)?;
        if is_terminal() { show_patch(&text) } else { io::stdout().write_all(&text) }?;
    }
    Ok(())
}

/// Prints one file's patch for a person to read.
fn show_patch(text: &[u8]) -> io::Result<()> {
    let mut is_in_hunks = false;
    for line in String::from_utf8_lossy(text).split_terminator('\n') {
        is_in_hunks = line.starts_with("@@") || is_in_hunks && !line.starts_with("diff");
        let style = match line.as_bytes().first() {
            _ if line == "GIT binary patch" => return print("(binary)"),
            _ if !is_in_hunks => BOLD,
            Some(b'@') => CYAN,
            Some(b'+') => GREEN,
            Some(b'-') => RED,
            _ => PLAIN,
        };
        print(styled(style, line.strip_suffix('\r').unwrap_or(line)))?;
    }
    Ok(())
}

pub fn undo(id: Option<Id>, includes_users: bool, config: &Config) -> Result<()> {
    let history = find(config)?;
    let chosen = id.map(|id| entry(history.as_ref(), id)).transpose()?;
    let nothing = "there is nothing to undo: no call has changed files here";
    let mut history = history.context(nothing)?;
    ensure!(history.has_files()?, nothing);
    let first = chosen.map_or_else(|| last_change(&history.store), |entry| Ok(Some(entry)))?;
    let first = first.context(
        "there is nothing to undo. To take an undo back, give its id, which `sandbridge log` shows",
    )?;

    history.store.wait_for_disk()?;
    history.update(Urgency::BeforeUndo)?;
    let mut record = Record {
        tool: UNDO.to_owned(),
        code: format!("back to before {}", first.id),
        ..Record::default()
    };
    let own = history.store.add_entry(&record, history.store.latest_change()?)?;
    let remarks = take_back(
        &mut history,
        &Selection { first: first.id, session: None, includes_users },
        own,
    )?;
    record.end(&Outcome::succeeded());
    history.store.end_entry(own, &record, Some(first.id))?;
    history.announce(&Doing::default(), None)?;

    let changes: Vec<Change> = joined(std::mem::take(&mut history.claimed));
    let what = styled(
        PLAIN,
        first
            .record
            .code
            .lines()
            .next()
            .unwrap_or(&first.record.tool)
            .chars()
            .take(60)
            .collect::<String>(),
    );
    let verb = if changes.is_empty() { "Nothing was changed in going" } else { "Went" };
    print(format_args!("{verb} back to before {} ({what}).", first.id))?;
    print_changes(&summary(&changes, "".as_ref(), MAX_LISTED), &record)?;
    for (path, remark) in &remarks {
        print(format_args!(
            "    {}  {}",
            styled(YELLOW, "note    "),
            styled(PLAIN, format_args!("{}: {remark}", path.display()))
        ))?;
    }
    for skipped in
        history.store.entries_from(first.id + 1)?.iter().filter(|it| it.record.tool == UNCERTAIN)
    {
        print(format_args!(
            "The changes of {0} were left, as they may be yours. `sandbridge diff {0}` shows them.",
            skipped.id
        ))?;
    }
    if !changes.is_empty() {
        print(format_args!("`sandbridge undo {own}` takes this back."))?;
    }
    Ok(())
}

fn print_changes(
    Changes { added, modified, deleted }: &Changes,
    record: &Record,
) -> io::Result<()> {
    let is_undo = record.tool == UNDO;
    let words = if is_undo {
        ["restored", "reverted", "removed "]
    } else {
        ["added   ", "modified", "deleted "]
    };
    for (word, (style, paths)) in
        words.into_iter().zip([(GREEN, added), (YELLOW, modified), (RED, deleted)])
    {
        paths.iter().try_for_each(|path| {
            print(format_args!("    {}  {}", styled(style, word), styled(PLAIN, path)))
        })?;
    }
    Ok(())
}
