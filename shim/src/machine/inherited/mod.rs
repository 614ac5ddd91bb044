//! What a sandbox takes from the user's machine. Each setting is named here; nothing is copied whole.

mod advice;
mod network;
mod packages;

use std::collections::BTreeMap;

use rustix::fs::Mode;
use sandbridge_protocol::guest::{GivenFile, Setup};
use sandbridge_protocol::{Backend, Notice};

use super::Machine;
use super::registries::{go_variables, version_limits};
use crate::git;
use crate::machine::git_settings::GitSettings;
use crate::settings::variable;
use network::Network;
use packages::Packages;

/// Variables that shape what tools write, for code that is given a directory of the user's.
#[rustfmt::skip]
const HARMLESS: &[&str] = &[
    "TZ", "SOURCE_DATE_EPOCH", "EMAIL",
    "GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE",
    "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL", "GIT_COMMITTER_DATE",
];
/// More such variables, passed only to native backends, which have the programs and locales of the user's machine.
#[rustfmt::skip]
const NATIVE: &[&str] = &[
    "CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "CGO_ENABLED", "PYTHONDONTWRITEBYTECODE",
];
const LOCALE: &[&str] = &["LANG", "LC_ALL", "LC_COLLATE", "LC_MONETARY", "LC_NUMERIC", "LC_TIME"];

/// Git settings that a sandbox needs. Other worktrees are invisible there, and must not be pruned as deleted.
/// A container engine may also show files under another owner, which Git would refuse.
const GIT_IN_SANDBOX: &str = "[gc]\n\tworktreePruneExpire = never\n[safe]\n\tdirectory = *\n";

/// The variables, files and settings that sandboxes take from the user's machine.
#[derive(Default)]
pub struct Inherited {
    env: BTreeMap<String, String>,
    files: Vec<GivenFile>,
    umask: Option<u32>,
    network: Network,
    packages: Packages,
    pub version_limits: BTreeMap<String, String>,
    /// What a session is told at its start.
    notices: Vec<Notice>,
}

impl Inherited {
    pub async fn read(machine: &Machine) -> Self {
        let grants = &machine.grants;
        let mut inherited = Self::default();
        inherited.env.extend(go_variables(machine));
        inherited.version_limits = version_limits(machine);
        inherited.packages = Packages::read(machine);
        if grants.network {
            inherited.network = Network::read(machine);
        }
        if grants.directories().next().is_some() {
            inherited.env.extend(passed(HARMLESS));
            inherited.umask = Some(umask());
            let checkout = grants.workspace.as_deref().and_then(git::Checkout::around);
            let git_directory = checkout.as_ref().and_then(git::Checkout::own_directory);
            let git = GitSettings::read(machine, git_directory.as_deref()).await;
            inherited.add_git(machine, &git);
            inherited.notices.extend(advice::on_checkout(machine, checkout.as_ref(), &git));
        }
        inherited.notices.extend(advice::on_workspace(machine));
        inherited
    }

    /// Adds the inherited settings to `setup`. Returns what the session should be told.
    pub fn apply_to(&self, setup: &mut Setup, backend: Backend) -> Vec<Notice> {
        let is_native = !backend.abilities().uses_image;
        if self.umask.is_some() {
            setup.files.clone_from(&self.files);
            setup.umask = self.umask;
            if is_native {
                // Only a UTF-8 locale is passed on, since output is read as UTF-8.
                let is_utf8 = |(_, value): &(_, String)| {
                    value.to_lowercase().replace('-', "").ends_with("utf8")
                };
                setup.env.extend(passed(NATIVE).chain(passed(LOCALE).filter(is_utf8)));
            } else {
                setup
                    .env
                    .extend(variable("TZ").or_else(time_zone).map(|zone| ("TZ".to_owned(), zone)));
            }
        }
        // Variables that are in `setup` already come from our own settings, so they win.
        setup.env = self.env.clone().into_iter().chain(std::mem::take(&mut setup.env)).collect();
        let obstacle = self.network.apply_to(setup, is_native);
        self.packages.apply_to(setup);
        self.notices.iter().chain(&self.packages.notices).cloned().chain(obstacle).collect()
    }

    fn add_git(&mut self, machine: &Machine, git: &GitSettings) {
        self.files.push(GivenFile::new(GivenFile::GIT_CONFIG, git.harmless() + GIT_IN_SANDBOX));
        for (path, file) in [
            ("config/git/ignore", git.ignore_file()),
            ("config/git/attributes", git.attributes_file()),
        ] {
            self.files.extend(
                file.and_then(|file| machine.read_own(&file))
                    .map(|text| GivenFile::new(path, text)),
            );
        }
    }
}

fn passed(names: &[&str]) -> impl Iterator<Item = (String, String)> {
    names.iter().filter_map(|name| Some(((*name).to_owned(), variable(name)?)))
}

/// The name of the machine's time zone, for a container, which cannot see the machine's `/etc/localtime`.
fn time_zone() -> Option<String> {
    let link = std::fs::read_link("/etc/localtime").ok()?;
    Some(link.to_str()?.split_once("zoneinfo/")?.1.to_owned())
}

/// This process's umask. It can be read only by setting it, so it is set and then restored.
fn umask() -> u32 {
    let mask = rustix::process::umask(Mode::from_raw_mode(0o022));
    rustix::process::umask(mask);
    #[allow(clippy::useless_conversion, reason = "its width differs by platform")]
    mask.as_raw_mode().into()
}
