//! Changes our entry in the text of an MCP host's settings, and keeps the rest with its comments and layout.

use anyhow::{Result, bail, ensure};
use serde_json::{Map, Value};

use super::{McpHost, NAME};

/// A format of settings files.
pub trait Syntax {
    fn read(&self, text: &str) -> Result<Value>;
    /// Sets these fields of our entry in `section`, and makes whatever is missing on the way.
    fn set(&self, text: &str, section: &str, fields: &Map<String, Value>) -> Result<String>;
    fn remove(&self, text: &str, section: &str) -> Result<String>;
}

impl McpHost {
    pub(super) fn entry_in(self, text: &str) -> Result<Option<Map<String, Value>>> {
        Ok(self.take_apart(text)?.1)
    }

    /// Returns `text` with `fields` set in our entry. The entry's other fields, such as `env`, are kept.
    pub(super) fn with(self, text: &str, fields: &Map<String, Value>) -> Result<String> {
        let mut entry = self.entry_in(text)?.unwrap_or_default();
        let is_remote = ["url", "httpUrl"].iter().any(|key| entry.contains_key(*key));
        ensure!(
            !is_remote,
            "its server {NAME:?} is one at a URL. Rename that, or use --remove first"
        );
        entry.extend(fields.clone());
        self.change(text, Some(&entry), |text| self.syntax().set(text, self.section(), fields))
    }

    pub(super) fn without(self, text: &str) -> Result<String> {
        self.change(text, None, |text| self.syntax().remove(text, self.section()))
    }

    /// Applies `edit` to `text`.
    /// It parses the result again, and fails unless our entry is `entry` and all else is unchanged.
    fn change(
        self,
        text: &str,
        entry: Option<&Map<String, Value>>,
        edit: impl FnOnce(&str) -> Result<String>,
    ) -> Result<String> {
        let rest = self.take_apart(text)?.0;
        let content = text.trim_start_matches('\u{feff}');
        let changed = text[..text.len() - content.len()].to_owned() + &edit(content)?;
        ensure!(
            self.take_apart(&changed).is_ok_and(|now| now.0 == rest && now.1.as_ref() == entry),
            "the way that its {} is written allows no safe change. Make it by hand",
            self.section()
        );
        Ok(changed)
    }

    /// Parses `text` into the settings without our entry, and our entry if there is one.
    fn take_apart(self, text: &str) -> Result<(Value, Option<Map<String, Value>>)> {
        let mut settings = self.syntax().read(text.trim_start_matches('\u{feff}'))?;
        let section = self.section();
        let Value::Object(sections) = &mut settings else { bail!("it does not hold an object") };
        let Value::Object(servers) = sections.entry(section).or_insert(Map::new().into()) else {
            bail!("its {section} is not an object of servers")
        };
        match servers.remove(NAME) {
            None => Ok((settings, None)),
            Some(Value::Object(entry)) => Ok((settings, Some(entry))),
            Some(_) => bail!("its server {NAME:?} is not an object"),
        }
    }
}
