//! `sandbridge log`: each call, with what it changed and requested.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use sandbridge_protocol::{Changes, Outcome};
use serde_json::{Value, json};

use super::terminal::{BOLD, CYAN, FAINT, GREEN, PLAIN, RED, YELLOW, styled};
use super::{MAX_LISTED, find, print_changes};
use crate::atomic;
use crate::commands::print;
use crate::history::notebook::{is_cell, notebook};
use crate::history::record::{BACKGROUND, Record, UNCERTAIN, UNDO};
use crate::history::state::joined;
use crate::history::summary::summary;
use crate::history::{Entry, History};
use crate::platform::say;
use crate::settings::Config;

const MAX_CODE_LINES: usize = 12;
const MAX_WIDTH: usize = 200;

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    /// Only this session's calls
    #[arg(long, value_name = "NAME")]
    session: Option<String>,
    /// Print every entry whole, as JSON
    #[arg(long)]
    json: bool,
    /// Write a session's Python cells to this .ipynb file. The default session is the latest that has one
    #[arg(long, value_name = "FILE", conflicts_with = "json")]
    notebook: Option<PathBuf>,
}

pub fn log(Arguments { session, json, notebook }: Arguments, config: &Config) -> Result<()> {
    let history = find(config)?;
    let mut entries = history.as_ref().map_or(Ok(Vec::new()), |it| it.store.entries_from(0))?;
    let with_cell = || Some(entries.iter().rfind(|it| is_cell(&it.record))?.record.session.clone());
    if let Some(session) = session.or_else(|| notebook.as_ref().and_then(|_| with_cell())) {
        let is_its = |it: &Entry| {
            it.record.session == session
                || Some(&*it.record.session) == session.strip_prefix("session-")
        };
        entries.retain(is_its);
        ensure!(!entries.is_empty(), "the history here has no session {session:?}");
    }
    if let Some(file) = notebook {
        return write_notebook(&entries, &file);
    }
    if json {
        let all =
            history.iter().flat_map(|history| entries.iter().map(|entry| as_json(history, entry)));
        return Ok(print(serde_json::to_string_pretty(&all.collect::<Result<Vec<_>>>()?)?)?);
    }
    if entries.is_empty() {
        say(format_args!("No call has been recorded in {}.", config.directory.display()));
    }
    let Some(history) = history else { return Ok(()) };
    let mut shown = "";
    for entry in &entries {
        let session = &*entry.record.session;
        if !session.is_empty() && std::mem::replace(&mut shown, session) != session {
            print(styled(FAINT, format_args!("Session {session}")))?;
        }
        show(&history, entry)?;
    }
    Ok(())
}

fn write_notebook(entries: &[Entry], file: &Path) -> Result<()> {
    let count = entries.iter().filter(|it| is_cell(&it.record)).count();
    ensure!(count > 0, "no Python cell has been recorded there");
    let text = serde_json::to_vec_pretty(&notebook(entries))?;
    atomic::replace(file, &text).with_context(|| file.display().to_string())?;
    Ok(print(format_args!(
        "Wrote {count} cell{} to {}",
        if count == 1 { "" } else { "s" },
        file.display()
    ))?)
}

fn changes(history: &History, entry: &Entry, limit: usize) -> Result<Changes> {
    Ok(summary(&joined(history.store.changes_of(entry.id)?), "".as_ref(), limit))
}

fn as_json(history: &History, entry: &Entry) -> Result<Value> {
    let mut object =
        json!({"id": entry.id, "time": Timestamp::from_millisecond(entry.time)?.to_string()});
    if let (Value::Object(object), Value::Object(record)) = (&mut object, json!(entry.record)) {
        object.extend(record.into_iter().filter(|(name, _)| name != "images"));
        object.insert("changes".to_owned(), json!(changes(history, entry, usize::MAX)?));
    }
    Ok(object)
}

fn show(history: &History, entry: &Entry) -> Result<()> {
    let Record { tool, code, libraries, outcome, requests, .. } = &entry.record;
    let time = Timestamp::from_millisecond(entry.time)?.to_zoned_datetime(TimeZone::system());
    let ending = match outcome {
        None if history.is_running(entry.id)? => styled(YELLOW, "running"),
        None => styled(YELLOW, "unfinished"),
        Some(_) if [BACKGROUND, UNCERTAIN, UNDO].contains(&&**tool) => String::new(),
        Some(outcome) => ending(outcome),
    };
    let head = [
        styled(YELLOW, entry.id),
        styled(FAINT, time.strftime("%a %-d %b %H:%M:%S")),
        styled(BOLD, tool),
        ending,
    ];
    print(head.join("  ").trim_end())?;
    if !libraries.is_empty() {
        print(format_args!(
            "    {}",
            styled(FAINT, format_args!("with {}", libraries.join(", ")))
        ))?;
    }
    let lines: Vec<_> = code.trim_end().lines().collect();
    for line in lines.iter().take(MAX_CODE_LINES) {
        print(format_args!("    {} {}", styled(FAINT, '│'), styled(PLAIN, shortened(line))))?;
    }
    if let Some(rest @ 1..) = lines.len().checked_sub(MAX_CODE_LINES) {
        print(format_args!(
            "    {}",
            styled(FAINT, format_args!("│ ... and {rest} more lines, which --json has"))
        ))?;
    }
    print_changes(&changes(history, entry, MAX_LISTED)?, &entry.record)?;
    for request in requests {
        print(format_args!(
            "    {}",
            styled(CYAN, format_args!("{:8}  {}{}", request.method, request.host, request.path))
        ))?;
    }
    Ok(print("")?)
}

fn ending(outcome: &Outcome) -> String {
    match (outcome, &outcome.job_id) {
        (Outcome { running: Some(true), .. }, Some(job)) => {
            styled(YELLOW, format_args!("goes on as {job}"))
        }
        (Outcome { success: true, .. }, _) => styled(GREEN, "ok"),
        (Outcome { error: Some(error), .. }, _) => {
            styled(RED, shortened(error.lines().next().unwrap_or_default()))
        }
        _ => styled(RED, format_args!("exit {}", outcome.exit_code)),
    }
}

fn shortened(line: &str) -> String {
    let end = line.floor_char_boundary(MAX_WIDTH);
    format!("{}{}", &line[..end], if end < line.len() { " ..." } else { "" })
}
