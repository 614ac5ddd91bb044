//! Finds the paths to protect in a directory of the user's, beyond the names that are always protected:
//! what their Git and their MCP hosts are set to run, and where links among the protected files lead.
//!
//! The search is repeated for each sandbox. Code can neither change nor hide the settings that are read here.

mod checkouts;
mod commands;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use sandbridge_protocol::guest::protection::{SETTINGS, SETTINGS_AT_TOP};
use sandbridge_protocol::guest::{ProtectedDirectory, Protection, WORKSPACE};

use super::directories::is_reserved;
use crate::machine::Machine;
use crate::settings::Grants;
use crate::settings::planted::steps;

/// How far below a protected directory links are looked for. It is small, as `.claude/worktrees` holds whole checkouts.
const MAX_DEPTH: usize = 2;
const MAX_ENTRIES: usize = 2000;

/// Finds what to protect in each writable directory of `grants`.
/// `has_alias` is whether the sandbox also sees the workspace at `/workspace`.
pub async fn protection(machine: &Machine, grants: &Grants, has_alias: bool) -> Result<Protection> {
    let mut protected = Vec::new();
    for directory in grants.writable() {
        protected.extend(checkouts::git_sources(machine, &directory).await?);
        protected.extend(commands::run_by_agents(&directory));
        protected.extend(SETTINGS_AT_TOP.iter().map(|path| directory.join(path)));
        protected.extend(
            SETTINGS
                .iter()
                .map(|name| directory.join(name))
                .filter(|path| path.symlink_metadata().is_ok()),
        );
    }
    let links: Vec<_> = protected.iter().flat_map(|path| links_below(path)).collect();
    let protected: BTreeSet<_> =
        protected.iter().chain(&links).flat_map(|path| links_and_end(path)).collect();

    let mut directories = Vec::new();
    for directory in grants.writable() {
        let within =
            protected.iter().filter_map(|path| path.strip_prefix(&directory).ok()?.to_str());
        let settings: Vec<_> = within.filter(|path| !path.is_empty()).map(str::to_owned).collect();
        if !has_alias || !is_reserved(&directory) {
            directories.push(ProtectedDirectory {
                path: directory.display().to_string(),
                settings: settings.clone(),
            });
        }
        if has_alias && grants.workspace.as_ref() == Some(&directory) {
            directories.push(ProtectedDirectory { path: WORKSPACE.to_owned(), settings });
        }
    }
    Ok(Protection { directories, allows_git: machine.config.shim.allow_git })
}

/// The links on the way to `path`, and its final target. All must stay unchanged for it to give the same contents.
fn links_and_end(path: &Path) -> Vec<PathBuf> {
    let mut steps = steps(path);
    let end = steps.pop();
    steps.retain(|step| step.is_symlink());
    steps.extend(end);
    steps
}

fn links_below(top: &Path) -> Vec<PathBuf> {
    let mut links = Vec::new();
    let mut level = vec![top.to_owned()];
    for _ in 0..MAX_DEPTH {
        let entries = level.iter().flat_map(|directory| directory.read_dir()).flatten().flatten();
        level = entries.take(MAX_ENTRIES).map(|entry| entry.path()).collect();
        links.extend(level.extract_if(.., |path| path.is_symlink()));
    }
    links
}
