//! The user's own Git settings: those that shape a commit, and that hold no secret and name no program.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::local::Machine;
use crate::settings::{config_directory, home};

/// A checkout's configuration can make Git wait for ever.
const PATIENCE: Duration = Duration::from_secs(2);

#[rustfmt::skip]
const HARMLESS: &[&str] = &[
    "user.name", "user.email", "user.useconfigonly",
    "author.name", "author.email", "committer.name", "committer.email",
    "init.defaultbranch", "init.defaultobjectformat",
    "core.autocrlf", "core.eol", "core.safecrlf", "core.whitespace", "core.quotepath", "core.abbrev",
    "core.commentchar", "core.precomposeunicode", "core.ignorecase", "core.filemode",
    "commit.cleanup", "i18n.commitencoding", "apply.whitespace", "status.showuntrackedfiles",
    "diff.algorithm", "diff.renames", "diff.noprefix", "diff.mnemonicprefix", "log.date",
    "merge.ff", "merge.conflictstyle", "pull.ff", "pull.rebase", "rerere.enabled",
    "rebase.autosquash", "rebase.autostash", "rebase.updaterefs",
    "fetch.prune", "push.default", "push.autosetupremote", "submodule.recurse",
    "filter.lfs.required",
];

/// Later entries win.
pub struct Settings(Vec<(String, String)>);

impl Settings {
    /// `git_directory` decides which conditional includes apply.
    pub async fn read(machine: &Machine, git_directory: Option<&Path>) -> Self {
        let mut listing = None;
        for directory in git_directory.into_iter().chain([Path::new("/dev/null")]) {
            if listing.is_none() {
                listing = list(machine, directory).await;
            }
        }
        let listing = listing.unwrap_or_default();
        let fields: Vec<_> = listing.split('\0').collect();
        // All that follows a file which code can write may have been included by it.
        let own = fields.as_chunks().0.iter().take_while(|[scope, origin, _]| {
            let file = origin.strip_prefix("file:").map(Path::new);
            !["local", "worktree"].contains(scope)
                && file.is_some_and(|file| machine.is_users_own(file))
        });
        let entries = own.map(|[_, _, entry]| entry.split_once('\n').unwrap_or((entry, "true")));
        Self(entries.map(|(key, value)| (key.to_owned(), value.to_owned())).collect())
    }

    /// As a configuration file.
    pub fn harmless(&self) -> String {
        // Without its filter, Git would commit large files in place of their pointers.
        let is_lfs = |key: &str, value: &str| {
            key.starts_with("filter.lfs.") && value.starts_with("git-lfs ")
        };
        let mut text = String::new();
        for (key, value) in
            self.0.iter().filter(|(key, value)| HARMLESS.contains(&&**key) || is_lfs(key, value))
        {
            let (section, name) = key.rsplit_once('.').unwrap_or_default();
            let value = value.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n");
            let _ = writeln!(text, "[{section}]\n\t{name} = \"{value}\"");
        }
        text
    }

    pub fn signs_commits(&self) -> bool {
        self.get("commit.gpgsign")
            .is_some_and(|value| ["true", "yes", "on", "1"].contains(&&*value.to_lowercase()))
    }

    /// The rules for all the user's repositories.
    pub fn ignore_file(&self) -> Option<PathBuf> {
        self.file("core.excludesfile", "git/ignore")
    }

    pub fn attributes_file(&self) -> Option<PathBuf> {
        self.file("core.attributesfile", "git/attributes")
    }

    fn file(&self, key: &str, usual: &str) -> Option<PathBuf> {
        let Some(named) = self.get(key) else { return Some(config_directory()?.join(usual)) };
        match named.strip_prefix("~/") {
            Some(rest) => Some(home()?.join(rest)),
            None => Some(PathBuf::from(named)).filter(|path| path.is_absolute()),
        }
    }

    fn get(&self, wanted: &str) -> Option<&str> {
        self.0.iter().rfind(|(key, _)| key == wanted).map(|(_, value)| value.as_str())
    }
}

async fn list(machine: &Machine, git_directory: &Path) -> Option<String> {
    let mut command = machine.command(&machine.find("git")?);
    command.env("GIT_DIR", git_directory).args([
        "config",
        "--list",
        "-z",
        "--show-scope",
        "--show-origin",
    ]);
    let output = tokio::time::timeout(PATIENCE, command.output()).await.ok()?.ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
}
