//! The Pythons that are installed on this machine.
//!
//! A virtual environment's links and `pyvenv.cfg` may be planted, so they only select among these.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Machine, locate, prefix};
use crate::settings::{base_directory, home, variable};

pub const WHERE_ARE_YOU: &[&str] = &["-BISc", "import sys; print(sys.executable)"];

/// Installations, and directories of them, that belong to no version manager.
#[rustfmt::skip]
const SYSTEM: &[&str] = &[
    "/usr", "/usr/local", "/opt", "/opt/homebrew", "/opt/homebrew/opt", "/opt/conda/envs", "/opt/pyenv/versions",
    "/usr/local/opt", "/home/linuxbrew/.linuxbrew/opt", "/Library/Frameworks/Python.framework/Versions",
    "/Library/Developer/CommandLineTools/usr", "/Applications/Xcode.app/Contents/Developer/usr",
];
/// Installations, and directories of them, relative to the user's home.
#[rustfmt::skip]
const IN_HOME: &[&str] = &[
    ".pyenv/versions", ".asdf/installs/python", ".rye/py", ".conda/envs", "micromamba/envs",
    "miniconda3", "miniconda3/envs", "anaconda3", "anaconda3/envs", "miniforge3", "miniforge3/envs",
];
/// Directories of installations, relative to the user's data directory.
const IN_DATA: &[&str] = &["uv/python", "mise/installs/python", "pdm/python", "pypoetry/python"];
/// Variables that move a version manager's directory, each with where its Pythons are below that.
const MOVED: [(&str, &str); 5] = [
    ("UV_PYTHON_INSTALL_DIR", ""),
    ("PYENV_ROOT", "versions"),
    ("ASDF_DATA_DIR", "installs/python"),
    ("MISE_DATA_DIR", "installs/python"),
    ("MAMBA_ROOT_PREFIX", "envs"),
];

/// The `python3` on the user's `PATH`, which is safe to run outside a sandbox.
pub async fn on_path(machine: &Machine) -> Option<PathBuf> {
    locate(machine, "python3", WHERE_ARE_YOU, "").await
}

/// Whether the Python at `real`, a path with its links resolved, is one that the shim finds by itself.
pub async fn has(machine: &Machine, real: &Path) -> bool {
    let Some(name) = real.file_name().filter(|_| is_installed_python(real)) else { return false };
    let holds_it = |bin: PathBuf| {
        let is_it = |name: &Path| bin.join(name).canonicalize().is_ok_and(|found| found == real);
        (is_it(name.as_ref()) || is_it("python3".as_ref())) && !machine.grants.may_be_planted(&bin)
    };
    let mut bins =
        std::env::split_paths(&machine.path).chain(prefixes().map(|prefix| prefix.join("bin")));
    bins.any(holds_it) || on_path(machine).await.is_some_and(|found| found == real)
}

/// Whether `real` is a `bin/python*`, beside a standard library.
pub fn is_installed_python(real: &Path) -> bool {
    let is_python = |path: &Path| {
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"py"))
    };
    let has_library = |prefix: &Path| {
        let mut libraries = entries(&prefix.join("lib")).chain(entries(&prefix.join("lib64")));
        libraries.any(|library| is_python(&library) && library.join("os.py").is_file())
    };
    real.is_file()
        && is_python(real)
        && real.parent().is_some_and(|bin| bin.ends_with("bin"))
        && prefix(real).is_some_and(has_library)
}

fn prefixes() -> impl Iterator<Item = PathBuf> {
    let below = |base: Option<PathBuf>, paths: &'static [&str]| {
        paths.iter().filter_map(move |path| Some(base.as_ref()?.join(path)))
    };
    let data = base_directory("XDG_DATA_HOME", ".local/share", ".local/share");
    let moved =
        MOVED.into_iter().filter_map(|(name, rest)| Some(Path::new(&variable(name)?).join(rest)));
    let places = moved.chain(below(data, IN_DATA)).chain(below(home(), IN_HOME));
    let places = places.chain(SYSTEM.iter().map(PathBuf::from));
    places.flat_map(|place| entries(&place).chain([place]))
}

fn entries(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path())
}
