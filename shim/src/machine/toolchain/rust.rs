//! The user's Rust. Its toolchains are shown, and nothing of cargo's home, which holds tokens and private crates.

use std::path::{Path, PathBuf};
use std::{fs, io};

use toml::{Table, Value};

use super::{Machine, Toolchain, is_wrapper};
use crate::machine::registries::cargo_home;
use crate::settings::{home, variable};

const PROGRAMS: [&str; 8] = [
    "cargo",
    "rustc",
    "rustdoc",
    "rustfmt",
    "cargo-fmt",
    "cargo-clippy",
    "clippy-driver",
    "rustup",
];
/// The directory, among the links to programs, that is rustup's home in a sandbox.
pub const RUSTUP_HOME: &str = "rustup-home";
/// What cargo reads and writes in its home.
const IN_CARGO_HOME: [&str; 6] =
    ["config.toml", "registry", "git", ".package-cache", ".package-cache-mutate", ".global-cache"];

impl Toolchain {
    pub(super) fn add_rust(&mut self, machine: &Machine) -> io::Result<()> {
        let Some(cargo) = machine.find("cargo") else { return Ok(()) };
        let rustup = machine.find("rustup").filter(|it| it.parent() == cargo.parent());
        if let Some(rustup) = rustup {
            self.add_rustup(machine, &rustup.canonicalize()?)?;
        } else if let Some(real) = cargo.canonicalize().ok().filter(|it| !is_wrapper(it, "cargo")) {
            self.show_installation(&real);
            let installed = PROGRAMS.map(|name| (name, real.with_file_name(name)));
            for (name, program) in installed.iter().filter(|(_, program)| program.exists()) {
                self.link(name, program);
            }
        }
        // cargo builds a dependency again if the path of its source has changed, and the user shares `target`.
        if let Some(home) = cargo_home().filter(|it| !machine.grants.exposes(it))
            && machine.grants.workspace.is_some()
        {
            self.stores
                .extend(IN_CARGO_HOME.map(|name| (home.join(name), format!("cargo/{name}"))));
            self.store_variables.push(("CARGO_HOME", home));
        }
        Ok(())
    }

    /// Gives rustup a home with the user's toolchains, so that a project's `rust-toolchain.toml` selects among them.
    fn add_rustup(&mut self, machine: &Machine, rustup: &Path) -> io::Result<()> {
        let usual = || Some(home()?.join(".rustup"));
        let Some(users) = variable("RUSTUP_HOME").map(PathBuf::from).or_else(usual) else {
            return Ok(());
        };
        let toolchains = users.join("toolchains");
        let is_safe = |_: &PathBuf| machine.is_users_own(&toolchains);
        let Some(toolchains) = toolchains.canonicalize().ok().filter(is_safe) else {
            return Ok(());
        };
        let settings = machine.read_own(&users.join("settings.toml")).unwrap_or_default();
        let own = self.tools.join(RUSTUP_HOME);
        fs::create_dir_all(&own)?;
        fs::write(own.join("settings.toml"), choice_of_toolchain(machine, &settings).to_string())?;
        self.link(&format!("{RUSTUP_HOME}/toolchains"), &toolchains);
        for name in PROGRAMS {
            self.link(name, rustup);
        }
        self.readable.extend([rustup.to_owned(), toolchains]);
        self.has_rustup = true;
        Ok(())
    }
}

/// The part of rustup's `settings` that chooses a toolchain. The rest names the user's other projects.
fn choice_of_toolchain(machine: &Machine, settings: &str) -> Table {
    let mut settings: Table = settings.parse().unwrap_or_default();
    let wanted = ["version", "default_toolchain", "default_host_triple", "overrides"];
    settings.retain(|key, _| wanted.contains(&key));
    if let Some(overrides) = settings.get_mut("overrides").and_then(Value::as_table_mut) {
        overrides.retain(|directory, _| {
            let mut shown = machine.grants.directories();
            shown.any(|it| {
                it.path.starts_with(directory) || Path::new(directory).starts_with(it.path)
            })
        });
    }
    settings
}
