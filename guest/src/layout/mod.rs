//! The sandbox's private directory, which keeps packages, caches and our files out of the workspace.
//!
//! | Path | Holds |
//! |---|---|
//! | `bin/`, `real/` | Wrappers for the package managers, links to what they wrap, and the proxy's files |
//! | `python/`, `node_modules/`, `go/`, `cargo/` | The session's packages |
//! | `home/` | `$HOME`, where the workspace is the user's |
//! | `runtimes/` | The launchers and kernels |
//! | `runs/` | Each run's source and `$TMPDIR` |
//! | `left-behind.json` | From sleep until waking, what the session had that no snapshot holds |
//! | `note.json` | From sleep until waking: the unread jobs, and what could not be kept. |
//! | `variables/` | Python's, from when they are saved until its next cell. They are written in `drafts/`. |

mod languages;
pub mod python;
mod scratch;

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use include_dir::{Dir, DirEntry, include_dir};
use sandbridge_protocol::guest::{PNPM_STORE, Registries, Setup};
use sandbridge_protocol::{Failure, Language};

use crate::dir_tree;
pub use languages::{Gate, Packages, Recipe};
pub use scratch::Scratch;

static RUNTIMES: Dir = include_dir!("$CARGO_MANIFEST_DIR/runtimes");

/// The directories that snapshots leave out. Each is made again by every guest, or is a cache, or is lent by the host.
pub const REMADE: &[&str] = &["cache", "drafts", "python-layers", "real", "runs", "runtimes"];

const IMAGE_GO_CACHE: &str = "/opt/sandbridge/go-cache";
const IMAGE_REGISTRIES: &str = "/opt/sandbridge/registries.json";
const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// The paths of the sandbox's directories, and of the programs and packages in them.
pub struct Layout {
    pub workspace: PathBuf,
    pub state: PathBuf,
    pub runs: PathBuf,
    pub home: PathBuf,
    /// `PATH` for the code.
    pub path: String,
    /// Where Node is installed, if its headers are there.
    pub node_prefix: Option<PathBuf>,
    site_packages: Option<PathBuf>,
    /// The package directories of the environments whose packages the session's can import too.
    other_sites: Vec<PathBuf>,
}

impl Layout {
    /// Sets up the private directory, taking over from any earlier guest.
    /// If the files that one left are in the way, they are moved aside, and their new place is returned too.
    pub fn take_over(setup: &Setup) -> io::Result<(Self, Option<PathBuf>)> {
        let state = Path::new(&setup.state);
        // These hold an earlier guest's temporary files, and its runtimes, which may be from another release.
        for stale in ["drafts", "real", "runs", "runtimes"] {
            let _ = dir_tree::remove(&state.join(stale));
        }
        Self::mend(setup)
    }

    /// Like [`Self::take_over`], but removes nothing first. It is also used after a snapshot has been restored.
    pub fn mend(setup: &Setup) -> io::Result<(Self, Option<PathBuf>)> {
        if let Ok(layout) = Self::create(setup) {
            return Ok((layout, None));
        }
        let state = Path::new(&setup.state);
        fs::set_permissions(state, fs::Permissions::from_mode(0o755))?;
        let entries: Vec<_> = state.read_dir()?.flatten().collect();
        let aside = tempfile::Builder::new().prefix("set-aside-").tempdir_in(state)?.keep();
        for entry in entries {
            // The error is ignored, since a mount point cannot be moved and simply stays.
            let _ = fs::rename(entry.path(), aside.join(entry.file_name()));
        }
        Ok((Self::create(setup)?, Some(aside)))
    }

    fn create(setup: &Setup) -> io::Result<Self> {
        let inherited = setup.path.clone().or_else(|| std::env::var("PATH").ok());
        let mut layout = Self {
            workspace: setup.workspace.clone().into(),
            state: setup.state.clone().into(),
            runs: setup
                .runs
                .as_ref()
                .map_or_else(|| Path::new(&setup.state).join("runs"), PathBuf::from),
            home: setup.workspace.clone().into(),
            path: inherited.unwrap_or_else(|| DEFAULT_PATH.to_owned()),
            node_prefix: None,
            site_packages: None,
            other_sites: Vec::new(),
        };
        for directory in ["bin", "real", "node_modules"] {
            fs::create_dir_all(layout.state.join(directory))?;
        }
        if setup.workspace_is_users {
            layout.home = layout.state.join("home");
            fs::create_dir_all(&layout.home)?;
            for store in ["pnpm", "cargo/registry", "cargo/git"] {
                fs::create_dir_all(layout.state.join(store))?;
            }
        }
        for file in &setup.files {
            // This fails if an earlier guest wrote the file, which keeps any changes that code has made to it.
            let _ = layout.add_file(&file.path, &file.text, 0o644);
        }
        let python = setup.python.clone().map(PathBuf::from).or_else(|| layout.find("python3"));
        if let Some(python) = python.filter(|python| python.exists()) {
            layout.add_python(&python, &setup.environments)?;
        }
        if let Some(npm) = layout.find("npm") {
            layout.link("real/npm", &npm)?;
            let node = layout.find("node").and_then(|node| node.canonicalize().ok());
            let prefix = node.as_deref().and_then(|node| node.ancestors().nth(2));
            layout.node_prefix =
                prefix.filter(|it| it.join("include/node/node.h").exists()).map(Path::to_owned);
            // Before version 11, pnpm reads only npm's variables, and npm warns of any that it does not know.
            let store =
                setup.env.get(PNPM_STORE).cloned().unwrap_or(format!("{}/pnpm", setup.state));
            layout.add_file(
                layout.vacate("config/pnpm/rc"),
                &format!("store-dir={store}\n"),
                0o644,
            )?;
            layout.add_tool("npm", include_str!("../../tools/npm"))?;
        }
        if let Some(go) = layout.find("go") {
            layout.link("real/go", &go)?;
            let cache = setup.go_cache.as_deref().unwrap_or(IMAGE_GO_CACHE);
            layout.link("real/go-cache", Path::new(cache))?;
            layout.add_tool("go", include_str!("../../tools/go"))?;
            layout.add_tool("go-snippet", include_str!("../../tools/go-snippet"))?;
        }
        let state = &setup.state;
        let inherited = &layout.path;
        layout.path =
            format!("{state}/bin:{state}/python/bin:{state}/node_modules/.bin:{inherited}");
        Ok(layout)
    }

    pub fn find(&self, program: &str) -> Option<PathBuf> {
        let is_program = |path: &PathBuf| {
            path.metadata()
                .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
        };
        self.path.split(':').map(|directory| Path::new(directory).join(program)).find(is_program)
    }

    /// The program that runs `language`, or why there is none.
    pub fn runtime(&self, language: Language) -> Result<PathBuf, Failure> {
        let recipe = Recipe::of(language);
        let has_environment =
            recipe.packages != Packages::VirtualEnvironment || self.site_packages.is_some();
        let program = self.find(recipe.runner).filter(|_| has_environment);
        program.ok_or_else(|| missing(recipe.needs, language))
    }

    /// The path of one of our launchers, gates or kernels. It is written on first use, with the rest of its directory.
    pub fn runtime_file(&self, language: Language, name: &str) -> io::Result<PathBuf> {
        let root = self.state.join("runtimes");
        let file = Path::new(language.name()).join(name);
        let sources = file.parent().and_then(|directory| RUNTIMES.get_dir(directory));
        let path = root.join(file);
        if let Some(sources) = sources.filter(|_| !path.exists()) {
            extract(sources, &root)?;
        }
        Ok(path)
    }

    /// The modification time of the place that holds `language`'s packages.
    /// It changes when one is installed or removed.
    pub fn packages_stamp(&self, language: Language) -> Option<SystemTime> {
        let path = match Recipe::of(language).packages {
            Packages::None => return None,
            Packages::VirtualEnvironment => self.site_packages.clone()?,
            Packages::Directories(path) | Packages::Manifest(path) => self.state.join(path),
        };
        path.metadata().and_then(|packages| packages.modified()).ok()
    }

    /// Whether `library` is plainly installed already, so that its installer need not ask a registry.
    pub fn has_package(&self, language: Language, library: &str) -> bool {
        let Packages::Directories(root) = Recipe::of(language).packages else { return false };
        self.state.join(root).join(library).join("package.json").exists()
    }

    fn link(&self, name: &str, target: &Path) -> io::Result<()> {
        symlink(target, self.vacate(name))
    }

    fn add_tool(&self, name: &str, script: &str) -> io::Result<()> {
        self.add_file(self.vacate(&format!("bin/{name}")), script, 0o755)
    }

    fn add_file(&self, name: impl AsRef<Path>, text: &str, mode: u32) -> io::Result<()> {
        let path = self.state.join(name);
        fs::create_dir_all(path.parent().unwrap_or(&path))?;
        File::options()
            .write(true)
            .create_new(true)
            .mode(mode)
            .open(path)?
            .write_all(text.as_bytes())
    }

    /// Removes any file at `name`, and returns its full path. A guest that replaces a dead one finds that one's files.
    fn vacate(&self, name: &str) -> PathBuf {
        let path = self.state.join(name);
        let _ = fs::remove_file(&path);
        path
    }
}

fn missing(program: &str, language: Language) -> Failure {
    Failure::refused(format!(
        "{language} is not available in this sandbox: `{program}` was not found. Install it where \
         the sandbox gets its interpreters, or choose another backend"
    ))
}

fn extract(sources: &Dir, root: &Path) -> io::Result<()> {
    fs::create_dir_all(root.join(sources.path()))?;
    sources.entries().iter().try_for_each(|entry| match entry {
        DirEntry::Dir(inner) if inner.path().ends_with("__pycache__") => Ok(()),
        // A gate is written by itself, and an interpreter may be reading it now.
        DirEntry::Dir(inner) if inner.path().ends_with("gate") => Ok(()),
        DirEntry::Dir(inner) => extract(inner, root),
        DirEntry::File(file) => fs::write(root.join(file.path()), file.contents()),
    })
}

pub fn image_registries() -> Registries {
    let recorded = fs::read(IMAGE_REGISTRIES).unwrap_or_default();
    serde_json::from_slice(&recorded).unwrap_or_default()
}
