//! The user's other tools, which a project's commands need.

use std::collections::HashSet;
use std::path::Path;

use super::{Machine, Python, Toolchain, is_wrapper, python};
use crate::mac;
use crate::settings::{base_directory, variable};

use sandbridge_protocol::guest::PNPM_STORE;

/// The tools to look for. They are often installed under the user's home, and need nothing else from it.
#[rustfmt::skip]
const TOOLS: &[&str] = &[
    "pnpm", "pnpx", "yarn", "corepack", "bun", "deno", "poetry", "pdm", "hatch", "tox", "uvx", "ruff", "just", "rg", "fd",
];
const SYSTEM: &[&str] = &["/usr", "/nix/store", "/home/linuxbrew/.linuxbrew"];
/// The same on a Mac. It lacks `/usr/sbin`, where matplotlib would find `system_profiler` and wait seconds for it.
const SYSTEM_ON_A_MAC: &[&str] = &["/opt/homebrew", "/usr/local", "/usr/bin"];

impl Toolchain {
    pub(super) async fn add_project_tools(&mut self, machine: &Machine) {
        for name in TOOLS {
            if let Some(real) = machine.find(name).and_then(|found| found.canonicalize().ok())
                && self.show_tool(machine, name, &real).await
            {
                self.link(name, &real);
            }
        }
        let system = if mac::is_this_machine() { SYSTEM_ON_A_MAC } else { SYSTEM };
        let is_shown = |entry: &Path| {
            system.iter().any(|system| entry.starts_with(system))
                || machine.grants.directories().any(|mount| entry.starts_with(mount.path))
        };
        let path = std::env::var_os("PATH").unwrap_or_default();
        let mut seen = HashSet::new();
        self.path = std::env::split_paths(&path)
            .filter_map(|entry| entry.canonicalize().ok())
            .filter(|entry| is_shown(entry) && seen.insert(entry.clone()))
            .collect();

        let usual =
            || Some(base_directory("XDG_DATA_HOME", ".local/share", "Library")?.join("pnpm"));
        let home =
            variable("PNPM_HOME").map(Into::into).or_else(usual).filter(|home| home.is_absolute());
        if let Some(home) = home.filter(|_| machine.grants.workspace.is_some()) {
            self.stores.push((home.join("store"), "pnpm".to_owned()));
            self.store_variables.push((PNPM_STORE, home.join("store")));
        }
    }

    /// Makes the files of the tool at `real` readable. Returns `false` if we cannot tell which files it needs.
    async fn show_tool(&mut self, machine: &Machine, name: &str, real: &Path) -> bool {
        let is_package =
            |path: &&Path| path.parent().is_some_and(|parent| parent.ends_with("node_modules"));
        if let Some(package) = real.ancestors().find(is_package) {
            self.readable.push(package.to_owned());
        } else if python::environment_of(real).is_some() {
            // The tool has a virtual environment of its own, as pipx and `uv tool` install it.
            let Some(python) = Python::at(machine, &real.with_file_name("python")).await else {
                return false;
            };
            self.show_python(&python);
        } else if is_wrapper(real, name) {
            return false;
        } else {
            self.readable.push(real.to_owned());
        }
        true
    }
}
