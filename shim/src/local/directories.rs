//! The directories of one sandbox.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, lchown, symlink};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, bail};
use sandbridge_guest::dir_tree;
use sandbridge_protocol::Language;
use sandbridge_protocol::guest::{STATE, Setup, WORKSPACE};
use sandbridge_service::settings::name;
use tokio::runtime::Handle;
use tokio_util::task::TaskTracker;

use crate::data_dir::PERSISTENT;
use crate::machine::{Machine, User};
use crate::settings::Grants;

/// Which of a sandbox's files outlast it.
#[derive(Clone, Copy)]
pub enum Life<'a> {
    Brief,
    /// The workspace lasts, as this user's persistent one.
    Persistent(&'a sandbridge_protocol::User),
    /// The workspace and the packages last, in this kept session's directory.
    Kept(&'a Path),
}

/// The directories of one sandbox. Dropping this deletes `root`, but not what is stored elsewhere.
pub struct Directories {
    /// The sandbox's temporary directory. Code can write inside the directories in it, but cannot replace them.
    pub root: PathBuf,
    /// Like `root`, but for the files that a kept session keeps. For any other sandbox it is `root` itself.
    pub own: PathBuf,
    pub workspace: PathBuf,
    /// What else the sandbox is given from the user's machine.
    pub grants: Grants,
    /// Where the sandbox's layers are put. Code can read there, but never write.
    pub layers: Option<PathBuf>,
    /// Whether the sandbox is like most: it has the shim's grants, and all else of its own is in `root`.
    pub is_usual: bool,
    tasks: TaskTracker,
}

impl Directories {
    pub fn create(machine: &Machine, life: Life) -> Result<Self> {
        let workspace = match (&machine.grants.workspace, life) {
            (None, Life::Persistent(owner)) => Some(
                PERSISTENT.open(&machine.config, &machine.grants)?.join(owner.place("workspace")),
            ),
            (users, _) => users.clone(),
        };
        let mut directories = Self::new(machine, life, workspace, machine.grants.clone())?;
        directories.is_usual = matches!(life, Life::Brief);
        // Layers that a session already has must stay visible, even if it would be lent no new ones.
        let layers = directories.own.join("layers");
        if machine.cache.is_some() && !machine.config.shared.no_packages || layers.exists() {
            fs::create_dir_all(&layers)?;
            fs::set_permissions(&layers, Permissions::from_mode(0o755))?;
            directories.layers = Some(layers);
        }
        Ok(directories)
    }

    /// Makes directories for a clean sandbox, which is given nothing that code could have touched.
    pub fn clean(machine: &Machine) -> Result<Self> {
        Self::new(machine, Life::Brief, None, Grants::default())
    }

    fn new(
        machine: &Machine,
        life: Life,
        workspace: Option<PathBuf>,
        grants: Grants,
    ) -> Result<Self> {
        let root = machine.root.join(short_name());
        let own = match life {
            Life::Kept(directory) => directory.to_owned(),
            Life::Brief | Life::Persistent(_) => root.clone(),
        };
        let workspace = workspace.unwrap_or_else(|| own.join("workspace"));
        fs::create_dir(&root).with_context(|| root.display().to_string())?;
        fs::create_dir_all(&workspace).with_context(|| workspace.display().to_string())?;
        Ok(Self {
            root,
            own,
            workspace,
            grants,
            layers: None,
            is_usual: false,
            tasks: machine.tasks.clone(),
        })
    }

    /// The private directory of the guest for `image`, with what an earlier guest put there.
    pub fn state(&self, image: Option<Language>, user: User) -> io::Result<PathBuf> {
        let name = image.map_or_else(|| "state".to_owned(), |image| format!("state-{image}"));
        make_for(self.own.join(name), user)
    }

    /// Makes an empty directory in `root`. Mount points are made only in these, where code cannot have left a link.
    pub fn fresh_directory(&self, name: &str, user: User) -> io::Result<PathBuf> {
        dir_tree::remove(&self.root.join(name))?;
        make_for(self.root.join(name), user)
    }

    pub fn workspace_for(&self, user: User) -> io::Result<&Path> {
        if self.grants.workspace.is_none() {
            hand_over(&self.workspace, user)?;
            // Earlier code may have removed the workspace's permissions, and then no guest could start in it.
            let mode = self.workspace.metadata()?.permissions().mode();
            if mode & 0o500 != 0o500 {
                fs::set_permissions(&self.workspace, Permissions::from_mode(mode | 0o700))?;
            }
        }
        Ok(&self.workspace)
    }

    /// Makes the guest use a user's workspace at its real path, since tools write that path into their files.
    pub fn use_own_path(&self, setup: &mut Setup) {
        if self.grants.workspace.is_some() && !is_reserved(&self.workspace) {
            setup.workspace = self.workspace.display().to_string();
        }
    }

    /// For a backend with no filesystem of its own: the guest uses these directories where they are.
    pub fn use_in_place(&self, setup: &mut Setup) -> io::Result<()> {
        setup.workspace = self.workspace.display().to_string();
        setup.state = self.state(None, User::current())?.display().to_string();
        if self.own != self.root {
            setup.runs = Some(self.fresh_directory("runs", User::current())?.display().to_string());
        }
        setup.layers = self.layers.as_ref().map(|layers| layers.display().to_string());
        // ES imports ignore NODE_PATH, but do find a node_modules above the workspace.
        let modules = [&self.own, &self.root].map(|above| above.join("node_modules"));
        let mut missing = modules.iter().filter(|link| !link.is_symlink());
        missing.try_for_each(|link| symlink(self.own.join("state/node_modules"), link))
    }
}

impl Drop for Directories {
    fn drop(&mut self) {
        // A shim that is exiting removes everything itself.
        if let (false, Ok(runtime)) = (self.tasks.is_closed(), Handle::try_current()) {
            let root = std::mem::take(&mut self.root);
            self.tasks.spawn_blocking_on(move || dir_tree::remove(&root), &runtime);
        }
    }
}

/// A name that is unique in this shim. It is short because it goes into socket paths, whose length is limited.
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

fn make_for(path: PathBuf, user: User) -> io::Result<PathBuf> {
    fs::create_dir_all(&path).and_then(|()| hand_over(&path, user)).map(|()| path)
}

fn hand_over(path: &Path, user: User) -> io::Result<()> {
    if user == User::current() { Ok(()) } else { lchown(path, Some(user.uid), Some(user.gid)) }
}
