//! Chooses the Python for a native sandbox. Nothing that a virtual environment leads to is run outside a sandbox.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};
use rustix::fs::CWD;
use sandbridge_protocol::{Notice, NoticeKind};
use sandbridge_service::settings::name;

use super::installations::{self, WHERE_ARE_YOU, is_installed_python};
use super::{Machine, Toolchain, is_wrapper, prefix};
use crate::git::read_planted;

const MAX_LINKS: usize = 16;
const MAX_CONFIG_SIZE: u64 = 64 << 10;
const UNKNOWN: &str = "does not lead to a Python that is installed on this machine: on PATH, in the system, or \
    by a version manager. Putting that Python's directory on PATH makes it one";

pub struct Python {
    /// What the sandbox starts, which may be a virtual environment's.
    pub program: PathBuf,
    /// The installation's own program, with its links resolved.
    pub base: PathBuf,
}

impl Python {
    /// Resolves `program`, if it leads to a known installation or to one that the sandbox is shown anyway.
    /// The user has chosen its directory, but code may have written what is in it.
    pub async fn at(machine: &Machine, program: &Path) -> Option<Self> {
        let real = program.canonicalize().ok()?;
        let is_within = prefix(program).is_some_and(|root| real.starts_with(root));
        let (program, base) = match environment_of(program) {
            Some(root) if is_within => (program.to_owned(), copied_from(root)?),
            Some(_) => (program.to_owned(), real),
            None if is_within && is_installed_python(&real) => {
                return Some(Self { program: real.clone(), base: real });
            }
            None => (real.clone(), real),
        };
        let is_shown_anyway = is_installed_python(&base)
            && machine.grants.directories().any(|mount| base.starts_with(mount.path));
        (is_shown_anyway || installations::has(machine, &base).await)
            .then_some(Self { program, base })
    }
}

impl Toolchain {
    /// Takes the Python of `--python`, or else the project's, or else the first on `PATH`.
    pub(super) async fn add_python(&mut self, machine: &Machine) -> Result<()> {
        let python =
            match &machine.grants.python {
                Some(program) => Some(named(machine, program).await.with_context(|| {
                    format!("{}: {} {UNKNOWN}", name("python"), program.display())
                })?),
                None => match self.of_project(machine).await {
                    Some(python) => Some(python),
                    None => self.of_path(machine).await,
                },
            };
        if let Some(python) = &python {
            self.show_python(python);
        }
        self.python = python;
        Ok(())
    }

    async fn of_project(&mut self, machine: &Machine) -> Option<Python> {
        let has_python = |root: &PathBuf| root.join("bin/python").exists();
        let root = environments(machine).into_iter().find(has_python)?;
        let real = root.canonicalize().ok()?;
        if !machine.grants.directories().any(|mount| real.starts_with(mount.path)) {
            let why = format!(
                "is a link that leads out of the project. The user can name the environment itself, with {}",
                name("python")
            );
            self.pass_over(&root, &why);
            return None;
        }
        self.select(machine, &real.join("bin/python")).await
    }

    /// The first Python on `PATH`. An active virtual environment counts, though none of its programs runs outside.
    async fn of_path(&mut self, machine: &Machine) -> Option<Python> {
        let trusted = machine.find("python3");
        let path = std::env::var_os("PATH").unwrap_or_default();
        let first = std::env::split_paths(&path)
            .filter(|bin| bin.is_absolute() && !machine.grants.exposes(bin))
            .find(|bin| bin.join("python3").is_file())
            .filter(|bin| Some(bin.join("python3")) != trusted)
            .filter(|bin| machine.grants.planted_link(bin).is_none())
            .and_then(|bin| bin.canonicalize().ok());
        if let Some(bin) = first
            && let Some(python) = self.select(machine, &bin.join("python3")).await
        {
            return Some(python);
        }
        let real = installations::on_path(machine).await?;
        Some(Python { program: real.clone(), base: real })
    }

    async fn select(&mut self, machine: &Machine, program: &Path) -> Option<Python> {
        let python = Python::at(machine, program).await;
        if python.is_none() {
            self.pass_over(program, UNKNOWN);
        }
        python
    }

    fn pass_over(&mut self, path: &Path, why: &str) {
        let message = format!("{} is not used, because it {why}.", path.display());
        self.notices.push(Notice::new(NoticeKind::Hint, message));
    }

    pub(super) fn show_python(&mut self, Python { program, base }: &Python) {
        if let Some(environment) = environment_of(program) {
            self.show_installation(program);
            self.readable.push(environment.join("pyvenv.cfg"));
        }
        self.show_installation(base);
        let links = std::iter::successors(Some(program.clone()), |link| target(link));
        let links = links.take(MAX_LINKS).filter(|link| link != base && is_plain(link));
        self.aliases.extend(links.map(|link| (link, base.clone())));
    }
}

/// Resolves the Python of `--python`. A wrapper is run to learn where it leads only if its directory is trusted.
async fn named(machine: &Machine, program: &Path) -> Option<Python> {
    let bin = program.parent()?;
    let is_trusted = (bin.ends_with("shims") && !machine.grants.may_be_planted(program))
        || std::env::split_paths(&machine.path)
            .any(|it| it.canonicalize().is_ok_and(|it| it == bin));
    if !is_trusted {
        return Python::at(machine, program).await;
    }
    let mut real = program.canonicalize().ok()?;
    if is_wrapper(&real, "python") {
        real = Path::new(&machine.ask(program, WHERE_ARE_YOU).await.ok()?).canonicalize().ok()?;
    }
    Some(Python { program: real.clone(), base: real })
}

/// The virtual environments that commands are to act on.
pub fn environments(machine: &Machine) -> Vec<PathBuf> {
    let grants = &machine.grants;
    match (&grants.python, &grants.workspace) {
        (Some(python), _) => environment_of(python)
            .filter(|root| grants.is_in_writable(root))
            .map(Path::to_owned)
            .into_iter()
            .collect(),
        (None, Some(project)) if machine.config.shim.project => {
            [".venv", "venv"].map(|name| project.join(name)).into()
        }
        (None, _) => Vec::new(),
    }
}

pub fn environment_of(python: &Path) -> Option<&Path> {
    prefix(python).filter(|root| root.join("pyvenv.cfg").is_file())
}

/// The original Python of an environment that was made with `--copies`, according to its `pyvenv.cfg`.
fn copied_from(environment: &Path) -> Option<PathBuf> {
    let config = read_planted(CWD, &environment.join("pyvenv.cfg"), MAX_CONFIG_SIZE)?;
    let config = String::from_utf8_lossy(&config);
    let value = |wanted: &str| {
        let mut entries = config.lines().filter_map(|line| line.split_once('='));
        entries.find(|(key, _)| key.trim() == wanted).map(|(_, value)| Path::new(value.trim()))
    };
    let home = value("home")?;
    let name = value("executable").and_then(Path::file_name).unwrap_or("python3".as_ref());
    home.join(name).canonicalize().or_else(|_| home.join("python3").canonicalize()).ok()
}

fn target(link: &Path) -> Option<PathBuf> {
    Some(link.parent()?.join(link.read_link().ok()?))
}

fn is_plain(path: &Path) -> bool {
    path.components().all(|component| component != Component::ParentDir)
}
