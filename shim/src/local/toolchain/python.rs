//! Which Python a native sandbox gets. A virtual environment is read, and never run.

use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};

use super::{Machine, Toolchain, is_proxy, locate, prefix};

const WHERE_ARE_YOU: &[&str] = &["-BISc", "import sys; print(sys.executable)"];
const MAX_LINKS: usize = 16;

pub async fn choose(machine: &Machine) -> Option<PathBuf> {
    let grants = &machine.grants;
    let projects = environments(machine).into_iter().find_map(|root| {
        Some(root.canonicalize().ok()?.join("bin/python")).filter(|python| python.exists())
    });
    let python = grants.python.clone().or(projects).or_else(|| machine.find("python3"))?;
    let real = python.canonicalize().ok()?;
    if environment_of(&python).is_some() || grants.exposes(&python) {
        Some(python)
    } else if is_proxy(&real, "python") {
        Path::new(&machine.ask(&python, WHERE_ARE_YOU).await.ok()?).canonicalize().ok()
    } else {
        Some(real)
    }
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

/// A Python that may be run on the host.
pub async fn trusted(machine: &Machine) -> Option<PathBuf> {
    locate(machine, "python3", WHERE_ARE_YOU, "").await
}

impl Toolchain {
    pub(super) fn add_python(&mut self, python: PathBuf) -> Result<()> {
        self.show_python(&python)?;
        self.python = Some(python);
        Ok(())
    }

    pub(super) fn show_python(&mut self, python: &Path) -> Result<()> {
        let real = python.canonicalize()?;
        let mut base = real.clone();
        if let Some(environment) = environment_of(python) {
            self.show_installation(python);
            self.readable.push(environment.join("pyvenv.cfg"));
            if real.starts_with(environment) {
                base = copied_from(environment).unwrap_or(base);
            }
        }
        // Code may have pointed the environment anywhere, and only a Python may be shown for it.
        prefix(&base).filter(|prefix| is_installation(prefix)).with_context(|| {
            format!(
                "{} leads to {}, which is not in a Python installation",
                python.display(),
                base.display()
            )
        })?;
        self.show_installation(&base);
        let links = std::iter::successors(Some(python.to_owned()), |link| target(link));
        let links = links.take(MAX_LINKS).filter(|link| *link != real && is_plain(link));
        self.aliases.extend(links.map(|link| (link, real.clone())));
        Ok(())
    }
}

pub fn environment_of(python: &Path) -> Option<&Path> {
    prefix(python).filter(|root| root.join("pyvenv.cfg").is_file())
}

/// The original of an environment that was made with `--copies`.
fn copied_from(environment: &Path) -> Option<PathBuf> {
    let config = fs::read_to_string(environment.join("pyvenv.cfg")).ok()?;
    let mut entries = config.lines().filter_map(|line| line.split_once('='));
    let (_, home) = entries.find(|(key, _)| key.trim() == "home")?;
    Path::new(home.trim()).join("python3").canonicalize().ok()
}

fn is_installation(prefix: &Path) -> bool {
    let mut libraries = ["lib", "lib64"]
        .into_iter()
        .flat_map(|lib| fs::read_dir(prefix.join(lib)))
        .flatten()
        .flatten();
    libraries.any(|library| {
        library.file_name().as_encoded_bytes().starts_with(b"py")
            && library.path().join("os.py").is_file()
    })
}

fn target(link: &Path) -> Option<PathBuf> {
    Some(link.parent()?.join(link.read_link().ok()?))
}

fn is_plain(path: &Path) -> bool {
    path.components().all(|component| component != Component::ParentDir)
}
