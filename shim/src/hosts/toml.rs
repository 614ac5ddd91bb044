//! TOML.

use std::ops::Range;

use anyhow::{Result, anyhow};
use serde_json::{Map, Value};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::NAME;
use super::edit::{Syntax, line_end};

pub struct Toml;

impl Syntax for Toml {
    /// The parser's own report quotes a line, which may hold a token.
    fn read(&self, text: &str) -> Result<Value> {
        let table: toml::Table = text.parse().map_err(|error: toml::de::Error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            anyhow!("it is not TOML: {} on line {}", error.message(), before.split('\n').count())
        })?;
        Ok(serde_json::to_value(table)?)
    }

    fn set(&self, text: &str, section: &str, fields: &Map<String, Value>) -> Result<String> {
        let (mut text, end) = (text.to_owned(), line_end(text));
        if ours(&DeTable::parse(&text)?.into_inner(), section).is_none() {
            let gap = usize::from(!text.is_empty())
                + usize::from(!text.is_empty() && !text.ends_with('\n'));
            text.extend([&end.repeat(gap), "[", section, ".", NAME, "]", end]);
        }
        // Each new field goes first.
        for (name, value) in fields.iter().rev() {
            let root = DeTable::parse_recoverable(&text).0.into_inner();
            let value = toml::Value::try_from(value)?;
            // What has gone wrong is found when the result is read.
            let Some(entry) = ours(&root, section) else { break };
            let header =
                text[..lines(&text, entry.span()).end].trim_end_matches(['\r', '\n']).len();
            let (place, written) = match entry.get_ref().get(name.as_str()) {
                Some(old) => (old.span(), value.to_string()),
                None => (header..header, format!("{end}{name} = {value}")),
            };
            text.replace_range(place, &written);
        }
        Ok(text)
    }

    fn remove(&self, text: &str, section: &str) -> Result<String> {
        let root = DeTable::parse(text)?.into_inner();
        let mut places = Vec::new();
        ours(&root, section).inspect(|entry| find_lines(text, entry, &mut places));
        places.sort_by_key(|place| place.start);
        let mut rest = String::new();
        let mut from = 0;
        for place in places {
            rest.push_str(&text[from..place.start.max(from)]);
            from = place.end.max(from);
        }
        Ok(rest + &text[from..])
    }
}

fn ours<'a, 'text>(root: &'a DeTable<'text>, section: &str) -> Option<&'a Spanned<DeValue<'text>>> {
    root.get(section)?.get_ref().get(NAME)
}

/// Those that make up `value`, with the blank one above a header. Comments between them stay.
fn find_lines(text: &str, value: &Spanned<DeValue>, places: &mut Vec<Range<usize>>) {
    let mut place = lines(text, value.span());
    let written = &text[value.span()];
    let table = value.get_ref().as_table().filter(|_| !written.starts_with('{'));
    if table.is_some() && text[..place.start].ends_with(&line_end(text).repeat(2)) {
        place.start -= line_end(text).len();
    }
    if table.is_none() || written.starts_with('[') {
        places.push(place);
    }
    table.into_iter().flat_map(DeTable::values).for_each(|value| find_lines(text, value, places));
}

/// The whole lines that `span` is on.
fn lines(text: &str, span: Range<usize>) -> Range<usize> {
    let start = text[..span.start].rfind('\n').map_or(0, |end| end + 1);
    start..text[span.end..].find('\n').map_or(text.len(), |end| span.end + end + 1)
}
