//! Reads the user's Git settings. A sandbox gets those that shape a commit, hold no secret and name no program.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::machine::Machine;
use crate::settings::{config_directory, expanded};

/// How long `git config` may take. A checkout's configuration can make Git wait for ever.
const GIT_TIMEOUT: Duration = Duration::from_secs(2);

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

/// The prefixes of the keys whose values are commands that Git runs by itself, as during `git status`.
const COMMANDS: [&str; 3] = ["core.fsmonitor", "filter.", "diff."];

pub struct GitSettings {
    /// The entries from the user's own files, as keys and values. Later entries win.
    own: Vec<(String, String)>,
}

impl GitSettings {
    /// Reads the user's settings. `git_directory` decides which conditional includes apply.
    pub async fn read(machine: &Machine, git_directory: Option<&Path>) -> Self {
        let mut listing = None;
        for directory in git_directory.into_iter().chain([Path::new("/dev/null")]) {
            if listing.is_none() {
                listing = list(machine, directory).await;
            }
        }
        let listing = listing.unwrap_or_default();
        let fields: Vec<_> = listing.split('\0').collect();
        // Stop at the first file that code can write to, since it may have included all the entries that follow.
        let own = fields.as_chunks().0.iter().take_while(|[scope, origin, _]| {
            let file = origin.strip_prefix("file:").map(Path::new);
            !["local", "worktree"].contains(scope)
                && file.is_some_and(|file| machine.is_users_own(file))
        });
        let entries = own.map(|[_, _, entry]| entry.split_once('\n').unwrap_or((entry, "true")));
        Self { own: entries.map(|(key, value)| (key.to_owned(), value.to_owned())).collect() }
    }

    /// The settings that a sandbox may have, as the text of a Git configuration file.
    pub fn harmless(&self) -> String {
        // The LFS filter is passed on too, or Git would commit large files in place of their pointers.
        let is_lfs = |key: &str, value: &str| {
            key.starts_with("filter.lfs.") && value.starts_with("git-lfs ")
        };
        let mut text = String::new();
        for (key, value) in
            self.own.iter().filter(|(key, value)| HARMLESS.contains(&&**key) || is_lfs(key, value))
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

    /// The file of ignore rules that apply to all the user's repositories.
    pub fn ignore_file(&self) -> Option<PathBuf> {
        self.file("core.excludesfile", "git/ignore")
    }

    pub fn attributes_file(&self) -> Option<PathBuf> {
        self.file("core.attributesfile", "git/attributes")
    }

    fn file(&self, key: &str, usual: &str) -> Option<PathBuf> {
        let Some(named) = self.get(key) else { return Some(config_directory()?.join(usual)) };
        Some(expanded(named)).filter(|path| path.is_absolute())
    }

    fn get(&self, wanted: &str) -> Option<&str> {
        self.own.iter().rfind(|(key, _)| key == wanted).map(|(_, value)| value.as_str())
    }
}

/// The paths from which Git reads settings, takes hooks or runs commands.
/// Some may not exist, and a relative one starts from the checkout. Returns `None` if Git cannot list its settings.
pub async fn sources(machine: &Machine, git_directory: &Path) -> Option<Vec<PathBuf>> {
    if machine.find("git").is_none() {
        return Some(Vec::new());
    }
    let listing = list(machine, git_directory).await?;
    let fields: Vec<_> = listing.split('\0').collect();
    Some(
        fields
            .as_chunks()
            .0
            .iter()
            .flat_map(|[_, origin, entry]| sources_in(origin, entry))
            .collect(),
    )
}

/// The file that holds one entry of a listing, and the paths that the entry names.
fn sources_in(origin: &str, entry: &str) -> Vec<PathBuf> {
    let file = origin.strip_prefix("file:").map(Path::new);
    let (key, value) = entry.split_once('\n').unwrap_or((entry, ""));
    let mut sources = Vec::from_iter(file.map(Path::to_owned));
    if key == "core.hookspath" {
        sources.push(expanded(value));
    } else if key.starts_with("include") && key.rsplit('.').next() == Some("path") {
        sources
            .extend(file.and_then(Path::parent).map(|directory| directory.join(expanded(value))));
    } else if COMMANDS.iter().any(|start| key.starts_with(start)) {
        let words = value.split(|mark: char| mark.is_whitespace() || "'\"".contains(mark));
        // Only words that look like paths count.
        // A bare word such as `clean` names no script, even if such a file exists.
        sources.extend(words.filter(|word| word.contains(['/', '.'])).map(expanded));
    }
    sources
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
    let output = tokio::time::timeout(GIT_TIMEOUT, command.output()).await.ok()?.ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
}
