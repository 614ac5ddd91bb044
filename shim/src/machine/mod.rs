//! The user's machine: what they have granted, their programs that can be trusted, and their tools' settings.

pub mod git_settings;
pub mod inherited;
mod own_binary;
pub mod registries;
pub mod toolchain;

use std::ffi::OsString;
use std::fmt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use sandbridge_service::settings::Permissions;
use tokio::process::Command;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::cache::{Cache, OpenCache};
use crate::history::reports::Reports;
use crate::kept::KeptOnDisk;
use crate::private_dir::PrivateDir;
use crate::settings::planted::{active_environment, is_dependencies_bin, passes_through, steps};
use crate::settings::{Audience, Config, Grants};
use crate::shell::quoted;
use crate::{allowed, mac};
use inherited::Inherited;
use own_binary::OwnBinary;
use registries::{PackageSettings, UserRegistries};
use toolchain::Toolchain;

/// How long a program on the user's machine may take to answer. A container engine may have a virtual machine to wake.
const ANSWER_TIMEOUT: Duration = Duration::from_mins(1);

pub struct Machine {
    pub config: Config,
    pub grants: Grants,
    /// The shim's private directory.
    pub root: PathBuf,
    /// This shim's name, which marks its containers and control groups.
    pub owner: String,
    /// `PATH`, without the directories that code may have written to.
    pub path: OsString,
    /// The user that confined code runs as.
    pub user: User,
    pub registries: UserRegistries,
    /// What sandboxes have written and requested. It is `None` if no history is kept.
    pub reports: Option<Rc<Reports>>,
    /// The package cache. It is `None` if caching is off, or if code could see the cache's directory.
    pub cache: Option<Rc<OpenCache>>,
    /// A token that is cancelled when the shim begins to exit. The shim then waits for `tasks`.
    pub closing: CancellationToken,
    pub tasks: TaskTracker,
    empty: PathBuf,
    binary: OwnBinary,
    toolchain: OnceCell<Toolchain>,
    inherited: OnceCell<Inherited>,
    package_settings: std::cell::OnceCell<PackageSettings>,
}

/// A Unix user and group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct User {
    pub uid: u32,
    pub gid: u32,
}

impl Machine {
    pub fn new(config: Config, private: &PrivateDir) -> Result<Self> {
        let grants = Grants::resolve(&config, private.path())?;
        let path = std::env::var_os("PATH").unwrap_or_default();
        let trusted = std::env::split_paths(&path)
            .filter(|entry| entry.is_absolute() && !is_dependencies_bin(entry))
            .filter(|entry| !grants.may_be_planted(entry));
        let tasks = TaskTracker::new();
        let closing = CancellationToken::new();
        let is_safe = |cache: &Cache| {
            !grants.exposes(&cache.root) && grants.overlapping(&cache.root).next().is_none()
        };
        let cache = Cache::of(&config).filter(|cache| !config.shim.no_cache && is_safe(cache));
        let is_recorded = match config.audience {
            Audience::User | Audience::Model => true,
            // A program may make millions of calls, so they are recorded only where there is something to undo.
            Audience::Parent => grants.writable().next().is_some(),
            // A bridge's callers are other people, so it keeps none of their code.
            Audience::Team => false,
        };
        Ok(Self {
            path: std::env::join_paths(trusted)?,
            cache: cache.map(|cache| OpenCache::new(cache, tasks.clone(), closing.clone())),
            user: User::for_code(&grants),
            reports: (is_recorded && !config.shim.no_history).then(Rc::default),
            config,
            grants,
            root: private.path().to_owned(),
            owner: private.name().to_owned(),
            registries: UserRegistries::default(),
            closing,
            tasks,
            empty: private.directory("empty")?,
            binary: OwnBinary::open(private.path()).context("this program's own file")?,
            toolchain: OnceCell::new(),
            inherited: OnceCell::new(),
            package_settings: std::cell::OnceCell::new(),
        })
    }

    /// Looks `program` up as a shell would, passing over any that code could have planted.
    pub fn find(&self, program: impl AsRef<Path>) -> Option<PathBuf> {
        let is_program = |path: &Path| {
            path.metadata()
                .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
        };
        let mut candidates =
            std::env::split_paths(&self.path).map(|directory| directory.join(&program));
        candidates.find(|path| {
            is_program(path) && !self.grants.may_be_planted(path) && !mac::is_empty_stub(path)
        })
    }

    /// The text of a file of the user's, unless code could have chosen which file that is.
    pub fn read_own(&self, path: &Path) -> Option<String> {
        if !path.is_file() || !self.is_users_own(path) {
            return None;
        }
        let bytes = std::fs::read(path).ok()?;
        Some(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
    }

    /// Whether the contents of `path` can be trusted as written by the user. A file in a project, as among their
    /// dotfiles, is trusted unless this shim's code can write to it, since their own tools obey it too.
    pub fn is_users_own(&self, path: &Path) -> bool {
        let is_in_environment =
            active_environment().is_some_and(|root| passes_through(&steps(path), &root));
        !is_in_environment && !self.grants.exposes(path) && self.grants.planted_link(path).is_none()
    }

    /// Prepares a command to run outside any sandbox. It starts in an empty directory, where no project can affect it.
    pub fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.empty).env("PATH", &self.path).env("GOTOOLCHAIN", "local");
        command.stdin(Stdio::null()).kill_on_drop(true);
        command
    }

    pub async fn ask(&self, program: &Path, arguments: &[&str]) -> Result<String> {
        let mut command = self.command(program);
        command.args(arguments);
        answer_of(command).await
    }

    /// Opens the directory of kept sessions. It is looked for each time, since another shim may create it.
    pub fn kept_sessions(&self) -> Result<Option<KeptOnDisk>> {
        KeptOnDisk::open(&self.config, &self.grants)
    }

    /// What the user has allowed for this shim's directory. A bridge's callers get none of it, and nor does a program.
    pub fn permissions(&self) -> Option<Permissions> {
        let Self { config, grants, .. } = self;
        let data_dir = config.shim.data_dir.as_ref().and_then(|it| std::path::absolute(it).ok());
        matches!(config.audience, Audience::User | Audience::Model).then(|| Permissions {
            hosts: allowed::hosts(config, grants),
            directory: config.directory.display().to_string(),
            flags: data_dir
                .map(|it| format!(" --data-dir {}", quoted(it.display())))
                .unwrap_or_default(),
        })
    }

    /// The program for a native sandbox to start.
    pub fn guest(&self) -> Result<PathBuf> {
        Ok(self.binary.path(&self.grants)?)
    }

    pub fn package_settings(&self) -> &PackageSettings {
        self.package_settings.get_or_init(|| PackageSettings::read(self))
    }

    pub async fn inherited(&self) -> &Inherited {
        self.inherited.get_or_init(|| Inherited::read(self)).await
    }

    pub async fn toolchain(&self) -> Result<&Toolchain> {
        self.toolchain.get_or_try_init(|| Toolchain::find(self)).await
    }
}

/// Runs `command` on the user's machine and returns its stdout. If it fails, the error holds its stderr.
pub async fn answer_of(mut command: Command) -> Result<String> {
    let output = tokio::time::timeout(ANSWER_TIMEOUT, command.output()).await;
    let program = command.as_std().get_program().display();
    let output = output.with_context(|| format!("{program} did not answer"))??;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

impl User {
    const NOBODY: Self = Self { uid: 65534, gid: 65534 };

    pub fn current() -> Self {
        Self { uid: rustix::process::geteuid().as_raw(), gid: rustix::process::getegid().as_raw() }
    }

    pub fn is_root(self) -> bool {
        self.uid == 0
    }

    /// The user that code runs as: the current one, unless that is root.
    /// Root uses the least privileged user that can use the granted directories.
    fn for_code(grants: &Grants) -> Self {
        let current = Self::current();
        if !current.is_root() {
            return current;
        }
        let needed_owner = grants.directories().find_map(|mount| {
            let directory = mount.path.metadata().ok()?;
            let is_public = directory.mode() & 0o005 == 0o005;
            (mount.writable || !is_public)
                .then(|| Self { uid: directory.uid(), gid: directory.gid() })
        });
        needed_owner.unwrap_or(Self::NOBODY)
    }
}

impl fmt::Display for User {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.uid, self.gid)
    }
}
