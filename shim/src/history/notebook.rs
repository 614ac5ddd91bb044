//! Makes a Jupyter notebook of a session's Python cells.

use std::collections::HashSet;

use sandbridge_protocol::Outcome;
use serde_json::{Value, json};

use super::record::Record;
use super::store::Entry;
use crate::shell::quoted;

pub fn is_cell(record: &Record) -> bool {
    record.tool == "execute_python"
}

/// `entries` are those of one session, oldest first.
pub fn notebook(entries: &[Entry]) -> Value {
    let mut cells = Vec::new();
    let mut installed = HashSet::new();
    for (index, Entry { id, record, .. }) in entries.iter().enumerate() {
        let libraries = record.libraries.iter().filter(|_| is_cell(record));
        let new: Vec<_> = libraries
            .filter(|it| installed.insert(*it))
            .map(|it| quoted(it.replace(['\n', '\r'], " ")))
            .collect();
        if !new.is_empty() {
            cells.push(cell(
                &format!("install-{id}"),
                &format!("%pip install --quiet {}", new.join(" ")),
            ));
        }
        if is_cell(record) {
            cells.push(cell_with_output(*id, &pages(record, &entries[index + 1..])));
        }
    }
    json!({
        "nbformat": 4,
        "nbformat_minor": 5,
        "metadata": {
            "kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"},
            "language_info": {"name": "python"},
        },
        "cells": cells,
    })
}

/// The call of a cell and, if it became a job, each call that read a new page of its output.
fn pages<'a>(first: &'a Record, later: &'a [Entry]) -> Vec<&'a Record> {
    let job = |record: &'a Record| record.outcome.as_ref()?.job_id.as_ref();
    let goes_on = first.outcome.as_ref().is_some_and(Outcome::is_partial);
    let readings =
        later.iter().map(|entry| &entry.record).filter(|it| goes_on && job(it) == job(first));
    let has_text = |it: &Outcome| !it.stdout.is_empty() || !it.stderr.is_empty();
    let mut read = HashSet::new();
    let is_new = |it: &&'a Record| {
        it.outcome.as_ref().filter(|it| has_text(it)).is_none_or(|it| read.insert(&it.cursor))
    };
    std::iter::once(first).chain(readings).filter(is_new).collect()
}

fn cell(id: &str, source: &str) -> Value {
    json!({"id": id, "cell_type": "code", "metadata": {}, "source": source, "execution_count": null, "outputs": []})
}

fn cell_with_output(id: i64, pages: &[&Record]) -> Value {
    let mut outputs = Vec::new();
    for Record { outcome, images, .. } in pages {
        let Some(Outcome { stdout, stderr, error, value, .. }) = outcome else { continue };
        let streams = [("stdout", stdout), ("stderr", stderr)]
            .into_iter()
            .chain(error.iter().map(|it| ("stderr", it)));
        let streams = streams.filter(|(_, text)| !text.is_empty());
        outputs.extend(
            streams
                .map(|(name, text)| json!({"output_type": "stream", "name": name, "text": text})),
        );
        outputs.extend(images.iter().map(|it| json!({"output_type": "display_data", "metadata": {}, "data": {&it.mime_type: it.data}})));
        outputs.extend(value.iter().map(|value| {
            json!({"output_type": "execute_result", "execution_count": id, "metadata": {}, "data": {"text/plain": value}})
        }));
    }
    let mut cell = cell(&format!("call-{id}"), pages.first().map_or("", |it| &it.code));
    cell["execution_count"] = id.into();
    cell["outputs"] = outputs.into();
    // With this tag, running the whole notebook goes on past a cell that failed, as the session did.
    if !pages.last().is_some_and(|it| it.has_succeeded()) {
        cell["metadata"]["tags"] = json!(["raises-exception"]);
    }
    cell
}
