//! What a bubblewrap sandbox can see.

use std::io;
use std::path::{Path, PathBuf};

use sandbridge_protocol::guest::{LAYERS, STATE, WORKSPACE};
use serde::{Deserialize, Serialize};

use super::mounts::Kind::{Link, ReadOnly, Writable};
use super::mounts::Mount;
use super::system::System;
use crate::local::directories::is_reserved;
use crate::local::{Arguments, Directories};
use crate::machine::User;
use crate::machine::toolchain::Toolchain;

pub const TOOLS: &str = "/sandbridge/bin";
pub const GUEST: &str = "/sandbridge/guest";

/// All that decides one sandbox's confinement, whether bubblewrap makes it or a template does.
#[derive(Clone, Serialize, Deserialize)]
pub struct Policy {
    pub mounts: Vec<Mount>,
    /// Whether it shares the machine's network.
    pub has_network: bool,
    /// The user that the code runs as.
    pub user: User,
    /// Whether root starts it. Root gets no user namespace, since the code would still be root to the machine's
    /// files. The guest switches user instead.
    pub is_roots: bool,
    pub max_processes: Option<u64>,
}

impl Policy {
    /// Bubblewrap's arguments for the namespaces that both a sandbox and a template have.
    pub(super) fn namespaces(&self) -> Arguments {
        let mut arguments = Arguments::default();
        // The program is process 1, so every process ends with it, and no helper process holds its pipes open.
        arguments.extend(["--unshare-pid", "--as-pid-1", "--die-with-parent"]);
        arguments.extend(["--unshare-ipc", "--unshare-uts"]).set("--hostname", "sandbox");
        arguments.extend((!self.has_network).then_some("--unshare-net"));
        arguments.extend((!self.is_roots).then_some("--unshare-user"));
        arguments.set("--cap-drop", "ALL").set("--dev", "/dev").set("--chdir", "/");
        arguments
    }

    pub fn guests_arguments(&self) -> Vec<String> {
        let user = self.is_roots.then(|| ["--user".to_owned(), self.user.to_string()]);
        let limit = self.max_processes.map(|it| ["--max-processes".to_owned(), it.to_string()]);
        ["--stdio".to_owned()].into_iter().chain(user.into_iter().chain(limit).flatten()).collect()
    }
}

/// What a sandbox's files are made from.
pub struct Files<'a> {
    pub system: &'a System,
    /// The copy of the public part of `/etc`.
    pub etc: &'a Path,
    pub toolchain: &'a Toolchain,
    pub guest: &'a Path,
    pub directories: &'a Directories,
    /// The control groups, each as its source and its path in the sandbox.
    pub cgroup: Vec<(PathBuf, PathBuf)>,
}

impl Files<'_> {
    /// Makes the sandbox's own directories for `user`, and lists all that it is shown.
    pub fn mounts(&self, user: User) -> io::Result<Vec<Mount>> {
        let Self { system, toolchain, directories, .. } = self;
        let mut mounts = vec![
            Mount::new(ReadOnly, self.guest, GUEST),
            Mount::new(ReadOnly, &toolchain.tools, TOOLS),
            Mount::own(Writable, directories.workspace_for(user)?, WORKSPACE),
            Mount::own(Writable, directories.state(None, user)?, STATE),
            // These two are on disk, where the disk limit counts them. A tmpfs would use memory that nothing counts.
            Mount::own(Writable, directories.fresh_directory("tmp", user)?, "/tmp"),
            Mount::own(Writable, directories.fresh_directory("shm", user)?, "/dev/shm"),
            // ES imports ignore NODE_PATH, but do find a node_modules above the workspace.
            Mount::new(Link, Path::new(STATE).join("node_modules"), "/node_modules"),
            Mount::new(ReadOnly, self.etc, "/etc"),
        ];
        mounts.extend(directories.layers.iter().map(|it| Mount::own(ReadOnly, it, LAYERS)));
        mounts.extend(self.cgroup.iter().map(|(group, path)| Mount::own(ReadOnly, group, path)));
        let readable = system.readable.iter();
        mounts.extend(readable.map(|(source, path)| Mount::new(ReadOnly, source, path)));
        mounts.extend(system.links.iter().map(|(target, link)| Mount::new(Link, target, link)));

        // The user's workspace is also mounted at its own path, because its virtual environment names that path.
        let mut given: Vec<_> =
            directories.grants.directories().filter(|it| !is_reserved(&it.path)).collect();
        let of_system = system.readable.iter().chain(&system.links).map(|(_, path)| path.clone());
        let mut shown: Vec<_> = of_system.chain(["/etc".into()]).collect();
        shown.extend(given.iter().map(|it| it.path.clone()));
        let tools = toolchain.readable.iter().map(|path| Mount::new(ReadOnly, path, path));
        let aliases = toolchain.aliases.iter().map(|(link, real)| Mount::new(Link, real, link));
        let stores = toolchain.stores.iter();
        let stores = stores.map(|(link, own)| Mount::new(Link, Path::new(STATE).join(own), link));
        for mount in tools.chain(aliases).chain(stores) {
            if !is_reserved(&mount.path) && !shown.iter().any(|it| mount.path.starts_with(it)) {
                shown.push(mount.path.clone());
                mounts.push(mount);
            }
        }
        given.sort_by_key(|it| it.writable);
        let kind = |is_writable| if is_writable { Writable } else { ReadOnly };
        mounts.extend(given.iter().map(|it| Mount::new(kind(it.writable), &it.path, &it.path)));
        Ok(mounts)
    }
}
