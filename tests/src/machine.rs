//! A user's computer in small: private directories and a clean environment for the binary.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use tempfile::TempDir;

use crate::{Finished, Settings};

const NOBODY: u32 = 65534;
const SHARED: [(&str, &str); 2] = [("cache/packages-v1", "go"), ("data/sandbridge", "etc")];

/// The only variables of ours that the product sees, by how their names start.
const INHERITED: &[&str] = &[
    "PATH",
    "HOME",
    "SSL_CERT_",
    "NODE_EXTRA_CA_CERTS",
    "DOCKER_",
    "CONTAINERS_",
    "XDG_RUNTIME_DIR",
    "DBUS_SESSION_BUS_ADDRESS",
    "PIP_INDEX_URL",
    "NPM_CONFIG_REGISTRY",
    "GOPROXY",
];

/// The `sandbridge` binary under test.
pub fn binary() -> PathBuf {
    std::env::var_os("SANDBRIDGE_TEST_BIN").map_or_else(
        || {
            let test = std::env::current_exe().expect("the test's own path");
            test.ancestors().nth(2).expect("a target directory").join("sandbridge")
        },
        PathBuf::from,
    )
}

/// Everything under `directory`, without following links.
pub fn walk(directory: impl AsRef<Path>) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(directory).min_depth(1).sort_by_file_name();
    entries.into_iter().flatten().map(walkdir::DirEntry::into_path).collect()
}

/// The group that may use the tests' Docker engine, which a plain user of Docker is in.
fn engine_group() -> Option<u32> {
    let host = std::env::var("DOCKER_HOST").ok()?;
    Some(fs::metadata(host.strip_prefix("unix://")?).ok()?.gid())
}

/// The variable for the setting whose flag is `--name`.
pub(crate) fn variable(name: &str) -> String {
    format!("SANDBRIDGE_{}", name.to_uppercase().replace('-', "_"))
}

/// Holds `work` (the working directory), `tmp`, `data`, `cache` and `bin` (first on `PATH`). Clones share
/// the directories.
#[derive(Clone)]
pub struct Machine {
    root: Arc<TempDir>,
    variables: BTreeMap<String, OsString>,
    user: Option<u32>,
    working_directory: String,
}

impl Default for Machine {
    fn default() -> Self {
        Self::owned_by(None)
    }
}

impl Machine {
    /// A machine with `--backend` set.
    pub fn on(backend: &str) -> Self {
        Self::default().set(&[("backend", backend)])
    }

    /// A machine whose user is not root, even if the test's is.
    pub fn of_plain_user() -> Self {
        if !rustix::process::geteuid().is_root() {
            return Self::default();
        }
        let machine = Self::owned_by(Some(NOBODY));
        let home = machine.directory("home");
        machine.env("HOME", home)
    }

    fn owned_by(user: Option<u32>) -> Self {
        let parent = std::env::temp_dir().canonicalize().expect("a temporary directory");
        let root = Arc::new(TempDir::with_prefix_in("sbtest-", parent).expect("a directory"));
        let variables = std::env::vars()
            .filter(|(name, _)| INHERITED.iter().any(|start| name.starts_with(start)))
            .map(|(name, value)| (name, value.into()))
            .collect();
        let machine = Self { root, variables, user, working_directory: "work".into() };
        let [_, cache, tmp, data, bin] =
            ["work", "cache", "tmp", "data", "bin"].map(|name| machine.directory(name));
        let machine = machine.env("TMPDIR", tmp).env("XDG_DATA_HOME", data).first_on_path(&bin);
        let machine = machine.set(&[("cache-dir", &cache)]);
        machine.share_what_is_slow_to_make();
        [("image", "IMAGE"), ("guest-binary", "GUEST")].into_iter().fold(
            machine,
            |machine, (setting, name)| match std::env::var(format!("SANDBRIDGE_TEST_{name}")) {
                Ok(value) => machine.set(&[(setting, &value)]),
                Err(_) => machine,
            },
        )
    }

    /// Links two directories to one place for all tests, or each would compile Go's library and copy `/etc`.
    fn share_what_is_slow_to_make(&self) {
        let Ok(all) = std::env::var("SANDBRIDGE_TEST_SHARED_CACHE") else { return };
        let user = self.user.unwrap_or(rustix::process::geteuid().as_raw());
        for (directory, part) in SHARED {
            let shared = format!("{all}/{user}-{part}");
            fs::create_dir_all(&shared).expect("a shared directory");
            chown(&shared, self.user, self.user).expect("its owner");
            let link = format!("{}/{part}", self.directory(directory));
            std::os::unix::fs::symlink(shared, link).expect("a link");
        }
    }

    /// The same machine, with a cache that shares nothing with other tests.
    pub fn with_own_cache(self) -> Self {
        for (directory, part) in SHARED {
            let _ = fs::remove_file(self.path(&format!("{directory}/{part}")));
        }
        self
    }

    /// Sets a variable.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables.insert(name.into(), value.as_ref().into());
        self
    }

    /// Sets the product's settings, through their variables.
    pub fn set(self, settings: &Settings) -> Self {
        settings.iter().fold(self, |machine, (name, value)| machine.env(&variable(name), value))
    }

    /// Returns a setting to its default.
    pub fn unset(self, name: &str) -> Self {
        self.without(&variable(name))
    }

    /// Removes a variable.
    pub fn without(mut self, name: &str) -> Self {
        self.variables.remove(name);
        self
    }

    /// Has its programs start in the directory `name`, which is made if need be.
    pub fn in_directory(self, name: &str) -> Self {
        self.directory(name);
        Self { working_directory: name.into(), ..self }
    }

    /// Puts `directory` at the front of `PATH`.
    pub fn first_on_path(self, directory: &str) -> Self {
        let path = format!("{directory}:{}", self.variables["PATH"].display());
        self.env("PATH", path)
    }

    /// The absolute path of `name`.
    pub fn path(&self, name: &str) -> String {
        self.root.path().join(name).display().to_string()
    }

    /// Makes a directory and returns its path.
    pub fn directory(&self, name: &str) -> String {
        let path = self.path(name);
        fs::create_dir_all(&path).expect("a new directory");
        self.hand_over(&path);
        path
    }

    /// Makes a file and returns its path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        self.directory(name.rsplit_once('/').map_or("", |(parent, _)| parent));
        let path = self.path(name);
        fs::write(&path, content).expect("a new file");
        self.hand_over(&path);
        path
    }

    /// Makes a shell script that can be run and returns its path.
    pub fn script(&self, name: &str, body: &str) -> String {
        let path = self.write(name, format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).expect("a new mode");
        path
    }

    /// The text of a file, if it exists.
    pub fn read(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.path(name)).ok()
    }

    /// The names of the private directories that shims have here.
    pub fn shim_directories(&self) -> Vec<String> {
        let entries = fs::read_dir(self.path("tmp")).expect("a temporary directory").flatten();
        let names = entries.map(|entry| entry.file_name().display().to_string());
        names.filter(|name| name.starts_with("sandbridge-")).collect()
    }

    fn hand_over(&self, path: &str) {
        let ours = Path::new(path).ancestors().take_while(|up| up.starts_with(self.root.path()));
        for path in ours {
            chown(path, self.user, self.user).expect("a change of owner");
        }
    }

    /// Any program, as this machine's user would start it.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.variables).current_dir(self.path(&self.working_directory));
        if let Some(user) = self.user {
            command.uid(user).gid(engine_group().unwrap_or(user));
        }
        command
    }

    /// `sandbridge ARGS`, not yet started.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(binary());
        command.args(args);
        command
    }

    /// Runs `sandbridge ARGS` to its end.
    pub fn sandbridge(&self, args: &[&str]) -> Finished {
        Finished::run(&mut self.command(args), "")
    }

    /// Runs `script` outside any sandbox, and stops at its first failure.
    pub fn outside(&self, script: &str) -> Finished {
        Finished::run(self.program("bash").args(["-ec", script]), "")
    }

    /// Makes an `authority` in the working directory, and from it a `server` and a `client` for 127.0.0.1.
    /// Each has a `.key` and a `.crt`, and the last two have both in a `.pem`.
    pub fn make_certificates(&self) {
        self.outside(
        "new() { openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=$1 -keyout $1.key -out $1.crt \"${@:2}\"; }
        new authority
        for name in server client; do
            new $name -CA authority.crt -CAkey authority.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1
            cat $name.crt $name.key > $name.pem
        done",
    ).ok();
    }

    /// Runs a shell snippet with `sandbridge run`.
    pub fn sh(&self, flags: &[&str], code: &str) -> Finished {
        self.sandbridge(&[&["run", "-l", "shell", "-c", code], flags].concat())
    }
}
