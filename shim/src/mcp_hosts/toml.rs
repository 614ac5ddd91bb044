//! Edits settings in TOML.

use anyhow::{Context, Result, anyhow};
use serde_json::{Map, Value};
use toml_edit::{DocumentMut, Item, Table};

use super::NAME;
use super::edit::Syntax;

pub struct Toml;

impl Syntax for Toml {
    fn read(&self, text: &str) -> Result<Value> {
        // We write our own error, since the parser's quotes a line, which may hold a token.
        let table: toml::Table = text.parse().map_err(|error: toml::de::Error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            anyhow!("it is not TOML: {} on line {}", error.message(), before.split('\n').count())
        })?;
        Ok(serde_json::to_value(table)?)
    }

    fn set(&self, text: &str, section: &str, fields: &Map<String, Value>) -> Result<String> {
        let mut document: DocumentMut = text.parse()?;
        let mut headerless = Table::new();
        headerless.set_implicit(true);
        let servers = document.entry(section).or_insert(Item::Table(headerless));
        let servers = servers.as_table_like_mut().context("its servers are not a table")?;
        if !servers.contains_key(NAME) {
            servers.insert(NAME, toml_edit::table());
        }
        let entry = servers
            .get_mut(NAME)
            .and_then(Item::as_table_like_mut)
            .context("its entry is not a table")?;
        for (name, value) in fields {
            let mut new: toml_edit::Value = toml::Value::try_from(value)?.to_string().parse()?;
            match entry.get_mut(name).and_then(Item::as_value_mut) {
                Some(old) => {
                    // This keeps a comment that follows the value.
                    *new.decor_mut() = old.decor().clone();
                    *old = new;
                }
                None => drop(entry.insert(name, Item::Value(new))),
            }
        }
        Ok(written(&document, text))
    }

    fn remove(&self, text: &str, section: &str) -> Result<String> {
        let mut document: DocumentMut = text.parse()?;
        if let Some(servers) = document.get_mut(section).and_then(Item::as_table_like_mut) {
            servers.remove(NAME);
        }
        Ok(written(&document, text))
    }
}

/// The text of `document`, with the line ends of `original`. The editor writes only LF.
fn written(document: &DocumentMut, original: &str) -> String {
    let text = document.to_string();
    if original.contains("\r\n") { text.replace("\r\n", "\n").replace('\n', "\r\n") } else { text }
}
