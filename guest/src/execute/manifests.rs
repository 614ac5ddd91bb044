//! Notices when an install in a shell names a registry of its own, which the mirror's address takes the place of.

use std::cell::Cell;
use std::fs;
use std::path::{Path, PathBuf};

use sandbridge_protocol::guest::{Exit, Hint};

use crate::runs::Run;

const INSTALLERS: [&str; 7] = ["pip", "pip3", "uv", "poetry", "npm", "pnpm", "yarn"];
const VERBS: [&str; 7] = ["install", "i", "add", "ci", "sync", "lock", "download"];
const SETTINGS: [&str; 4] = ["requirements.txt", "pyproject.toml", "uv.toml", ".npmrc"];
#[rustfmt::skip]
const OF_REGISTRY: &[&str] = &[
    "index-url", "-i http", "--index ", "--index=", "--registry", "registry=", "registry =",
    "[[index]]", "[[tool.uv.index]]", "[[tool.poetry.source]]",
];
const MAX_FILE: u64 = 256 << 10;

/// Looks in install commands and projects' manifests for private registries, to give hints.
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
            files.filter_map(|file| text_of(&file)).chain([command.to_owned()]).collect();
        let has_failed = exit.code != Some(0);
        if has_sign(&texts, OF_REGISTRY)
            && (!self.has_mentioned_registry.replace(true) || has_failed)
        {
            run.hint(Hint::OwnRegistry);
        }
    }
}

fn text_of(file: &Path) -> Option<String> {
    file.metadata().ok().filter(|found| found.is_file() && found.len() <= MAX_FILE)?;
    fs::read_to_string(file).ok()
}

fn has_sign(texts: &[String], signs: &[&str]) -> bool {
    let mut lines = texts.iter().flat_map(|text| text.lines());
    lines.any(|line| {
        !line.trim_start().starts_with(['#', ';']) && signs.iter().any(|sign| line.contains(sign))
    })
}
