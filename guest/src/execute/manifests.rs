//! Notices when an install in a shell wants something that the package mirror does not serve.

use std::cell::Cell;
use std::fs;
use std::path::{Path, PathBuf};

use sandbridge_protocol::guest::{Exit, Hint};
use serde_json::Value;

use crate::runs::Run;

const INSTALLERS: [&str; 7] = ["pip", "pip3", "uv", "poetry", "npm", "pnpm", "yarn"];
const VERBS: [&str; 7] = ["install", "i", "add", "ci", "sync", "lock", "download"];
const SETTINGS: [&str; 5] =
    ["requirements.txt", "pyproject.toml", "uv.toml", ".npmrc", "package.json"];
#[rustfmt::skip]
const OF_REGISTRY: &[&str] = &[
    "index-url", "-i http", "--index ", "--index=", "--registry", "registry=", "registry =",
    "[[index]]", "[[tool.uv.index]]", "[[tool.poetry.source]]",
];
const OF_GIT: &[&str] = &["git+", "git://", "git = ", "github:", "gitlab:", "bitbucket:"];
const MAX_FILE: u64 = 256 << 10;

/// Looks in install commands and projects' manifests for private registries and Git dependencies, to give hints.
#[derive(Default)]
pub struct Manifests {
    has_mentioned_registry: Cell<bool>,
}

impl Manifests {
    pub fn advise(&self, run: &Run, command: &str, exit: &Exit, workspace: &Path) {
        let words = || command.split(|it: char| it.is_whitespace() || ";&|()'\"".contains(it));
        if !(words().any(|word| INSTALLERS.contains(&word))
            && words().any(|word| VERBS.contains(&word)))
        {
            return;
        }
        // Any word of the command may name a directory or a file that it used, as after `cd` or `-r`.
        let named =
            words().filter(|word| !word.is_empty()).take(100).map(|word| workspace.join(word));
        let places: Vec<PathBuf> = named.chain([workspace.to_owned()]).collect();
        let files = places.iter().flat_map(|place| {
            let list = place.extension().is_some_and(|kind| kind == "txt").then(|| place.clone());
            SETTINGS.iter().map(|name| place.join(name)).chain(list)
        });
        let texts: Vec<_> =
            files.filter_map(|file| dependencies_in(&file)).chain([command.to_owned()]).collect();
        let has_failed = exit.code != Some(0);
        if has_sign(&texts, OF_REGISTRY)
            && (!self.has_mentioned_registry.replace(true) || has_failed)
        {
            run.hint(Hint::OwnRegistry);
        }
        if has_failed && has_sign(&texts, OF_GIT) {
            run.hint(Hint::GitDependency);
        }
    }
}

fn dependencies_in(file: &Path) -> Option<String> {
    file.metadata().ok().filter(|found| found.is_file() && found.len() <= MAX_FILE)?;
    let text = fs::read_to_string(file).ok()?;
    if !file.ends_with("package.json") {
        return Some(text);
    }
    // Only the dependencies are searched, since the rest of `package.json` may name the project's own Git repository.
    let manifest: Value = serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()?;
    Some(["dependencies", "devDependencies"].map(|key| manifest[key].to_string()).concat())
}

fn has_sign(texts: &[String], signs: &[&str]) -> bool {
    let mut lines = texts.iter().flat_map(|text| text.lines());
    lines.any(|line| {
        !line.trim_start().starts_with(['#', ';']) && signs.iter().any(|sign| line.contains(sign))
    })
}
