//! An MCP host's settings on disk, and their backups.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value};

use super::McpHost;
use crate::atomic;

pub struct SettingsFile {
    host: McpHost,
    pub path: PathBuf,
    /// The file's contents, or `None` if there is no file.
    pub text: Option<String>,
}

impl SettingsFile {
    pub fn read(host: McpHost) -> Result<Self> {
        let path = host.file()?;
        let text = match path.metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound && !path.is_symlink() => None,
            found => {
                ensure!(found?.is_file(), "it is not a regular file");
                Some(fs::read_to_string(&path)?)
            }
        };
        Ok(Self { host, path, text })
    }

    pub fn has_server(&self) -> Result<bool> {
        Ok(self.host.entry_in(self.text.as_deref().unwrap_or_default())?.is_some())
    }

    /// The words of our entry's command line.
    pub fn arguments(&self) -> Vec<String> {
        let entry = self.host.entry_in(self.text.as_deref().unwrap_or_default()).ok().flatten();
        let words =
            entry.iter().filter_map(|entry| entry.get("args").or(entry.get("command"))?.as_array());
        words.flatten().filter_map(|word| Some(word.as_str()?.to_owned())).collect()
    }

    pub fn with(&self, entry: &Map<String, Value>) -> Result<String> {
        self.host.with(self.text.as_deref().unwrap_or_default(), entry)
    }

    /// The file's text without our entry, or `None` for no file.
    /// If nothing else has changed since the entry was added, this is exactly what there was before.
    pub fn without(&self) -> Result<Option<String>> {
        let Some(text) = &self.text else { return Ok(None) };
        let Some(found) = self.host.entry_in(text)? else { return Ok(self.text.clone()) };
        let names = self.host.entry("", &[]).into_iter().map(|(name, _)| name);
        let entry =
            names.filter_map(|name| Some((name.clone(), found.get(&name)?.clone()))).collect();
        let led_here = |earlier: &Option<String>| {
            let earlier = earlier.as_deref().unwrap_or_default();
            matches!(self.host.entry_in(earlier), Ok(None))
                && self.host.with(earlier, &entry).is_ok_and(|it| it == *text)
        };
        let backups: Vec<_> =
            self.backups().map_while(|path| fs::read_to_string(path).ok()).collect();
        match backups
            .into_iter()
            .rev()
            .map(Some)
            .chain((!self.path.is_symlink()).then_some(None))
            .find(led_here)
        {
            Some(earlier) => Ok(earlier),
            None => self.host.without(text).map(Some),
        }
    }

    /// Replaces the file with `text`, or deletes it for `None`. Returns the path of the backup, if one was needed.
    pub fn write(&self, text: Option<&str>) -> Result<Option<PathBuf>> {
        let Some(old) = &self.text else {
            fs::create_dir_all(self.path.parent().context("it has no directory")?)?;
            atomic::create(&self.path, text.unwrap_or_default().as_bytes())?;
            return Ok(None);
        };
        // The real file is written, since the path may be a link into the user's dotfiles.
        let real = self.path.canonicalize()?;
        let like =
            File::options().append(true).open(&real).context("it cannot be written")?.metadata()?;
        let is_usable =
            |path: &PathBuf| !path.exists() || fs::read_to_string(path).is_ok_and(|it| it == *old);
        let Some(backup) = self.backups().find(is_usable) else { bail!("it has too many backups") };
        atomic::replace(&backup, old.as_bytes())?;
        match text {
            None => fs::remove_file(real)?,
            Some(text) => atomic::replace_with(&real, text.as_bytes(), |file| {
                // Keep the file's owner. A failure is ignored: only root can do this, and only root needs to.
                let _ = fchown(file, Some(like.uid()), Some(like.gid()));
                file.set_permissions(like.permissions())
            })?,
        }
        Ok(Some(backup))
    }

    /// The paths for backups, oldest first. A backup is never overwritten with different contents.
    fn backups(&self) -> impl Iterator<Item = PathBuf> {
        let numbers =
            [String::new()].into_iter().chain((2..1000).map(|number| format!("-{number}")));
        numbers.map(|number| self.path.with_added_extension(format!("sandbridge-backup{number}")))
    }
}
