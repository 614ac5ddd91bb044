//! The directories of one sandbox.

use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, lchown, symlink};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, bail, ensure};
use sandbridge_guest::tree;
use sandbridge_protocol::guest::{STATE, Setup, WORKSPACE};
use sandbridge_service::settings::name;
use tokio::runtime::Handle;
use tokio_util::task::TaskTracker;

use super::Machine;
use super::machine::User;
use crate::private_dir::DATA_MARKER;
use crate::settings::{Grants, user_directory};

/// The version of the data directory's layout.
const FORMAT: &str = "1";

/// Dropping it deletes `root`, and so the workspace unless that is elsewhere.
pub struct Directories {
    /// Code can write inside the directories here, but cannot replace them.
    pub root: PathBuf,
    pub workspace: PathBuf,
    /// What else of the user's the sandbox is given.
    pub grants: Grants,
    /// Where layers are put for it. Code can read there, and never write.
    pub layers: Option<PathBuf>,
    tasks: TaskTracker,
}

impl Directories {
    pub fn create(machine: &Machine, is_persistent: bool) -> Result<Self> {
        let kept = match &machine.grants.workspace {
            None if is_persistent => Some(persistent_workspace(machine)?),
            users => users.clone(),
        };
        let mut directories = Self::new(machine, kept, machine.grants.clone())?;
        if machine.cache.is_some() && !machine.config.shared.no_packages {
            let layers = directories.directory("layers", User::current())?;
            fs::set_permissions(&layers, Permissions::from_mode(0o755))?;
            directories.layers = Some(layers);
        }
        Ok(directories)
    }

    /// For a sandbox that is given nothing that code could have touched.
    pub fn clean(machine: &Machine) -> Result<Self> {
        Self::new(machine, None, Grants::default())
    }

    fn new(machine: &Machine, workspace: Option<PathBuf>, grants: Grants) -> Result<Self> {
        let root = machine.root.join(short_name());
        let workspace = workspace.unwrap_or_else(|| root.join("workspace"));
        fs::create_dir(&root).with_context(|| root.display().to_string())?;
        fs::create_dir_all(&workspace).with_context(|| workspace.display().to_string())?;
        Ok(Self { root, workspace, grants, layers: None, tasks: machine.tasks.clone() })
    }

    /// A directory for `user`, which keeps what an earlier guest put there.
    pub fn directory(&self, name: &str, user: User) -> io::Result<PathBuf> {
        let path = self.root.join(name);
        fs::create_dir_all(&path)?;
        hand_over(&path, user)?;
        Ok(path)
    }

    /// An empty one. Mount points are made only in these, where no link can have been left.
    pub fn fresh_directory(&self, name: &str, user: User) -> io::Result<PathBuf> {
        tree::remove(&self.root.join(name))?;
        self.directory(name, user)
    }

    pub fn workspace_for(&self, user: User) -> io::Result<&Path> {
        if self.grants.workspace.is_none() {
            hand_over(&self.workspace, user)?;
        }
        Ok(&self.workspace)
    }

    /// Has code work on a user's workspace at the path that they know, since tools write it into their files.
    pub fn use_own_path(&self, setup: &mut Setup) {
        if self.grants.workspace.is_some() && !is_reserved(&self.workspace) {
            setup.workspace = self.workspace.display().to_string();
        }
    }

    /// For a backend with no filesystem of its own: the guest uses these directories where they are.
    pub fn use_in_place(&self, setup: &mut Setup) -> io::Result<()> {
        setup.workspace = self.workspace.display().to_string();
        setup.state = self.directory("state", User::current())?.display().to_string();
        setup.layers = self.layers.as_ref().map(|layers| layers.display().to_string());
        // ES imports ignore NODE_PATH, but do find a node_modules above the workspace.
        let modules = self.root.join("node_modules");
        if modules.is_symlink() { Ok(()) } else { symlink("state/node_modules", modules) }
    }
}

impl Drop for Directories {
    fn drop(&mut self) {
        // A shim that is exiting removes everything itself.
        if let (false, Ok(runtime)) = (self.tasks.is_closed(), Handle::try_current()) {
            let root = std::mem::take(&mut self.root);
            self.tasks.spawn_blocking_on(move || tree::remove(&root), &runtime);
        }
    }
}

/// Unique in this shim. Short, because sockets are made beneath it and their paths have little room.
pub fn short_name() -> String {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Ordering::Relaxed).to_string()
}

/// Whether a sandbox with a filesystem of its own needs `path` for itself.
pub fn is_reserved(path: &Path) -> bool {
    let ours = [WORKSPACE, STATE, "/sandbridge", "/node_modules", "/proc", "/dev"];
    path == "/tmp" || ours.iter().any(|ours| path.starts_with(ours))
}

pub fn check_mount_points(grants: &Grants) -> Result<()> {
    match grants.mounts.iter().find(|mount| is_reserved(&mount.path)) {
        Some(mount) => bail!(
            "{}: the sandbox needs the path {} for itself",
            name("mount"),
            mount.path.display()
        ),
        None => Ok(()),
    }
}

fn hand_over(path: &Path, user: User) -> io::Result<()> {
    if user == User::current() { Ok(()) } else { lchown(path, Some(user.uid), Some(user.gid)) }
}

fn persistent_workspace(machine: &Machine) -> Result<PathBuf> {
    let usual = || user_directory("XDG_DATA_HOME", ".local/share", "Library/Application Support");
    let data = machine.config.shim.data_dir.clone().or_else(usual);
    let data =
        data.with_context(|| format!("there is no home directory; set {}", name("data_dir")))?;
    let directory = std::path::absolute(data)?.join("persistent");
    let (shown, version) = (directory.display(), directory.join(DATA_MARKER));
    ensure!(
        !machine.grants.is_in_writable(&directory),
        "{shown} is in a writable mount; move it with {}",
        name("data_dir")
    );
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&directory)
        .with_context(|| shown.to_string())?;
    match fs::read_to_string(&version).unwrap_or_default().trim() {
        "" => fs::write(version, FORMAT).with_context(|| shown.to_string())?,
        format => ensure!(
            format == FORMAT,
            "{shown} has format {format:?}, from a newer Sandbridge. Upgrade to open it"
        ),
    }
    Ok(directory.canonicalize()?.join("workspace"))
}
