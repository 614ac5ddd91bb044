//! What a bubblewrap sandbox can see, as bubblewrap's arguments.

use std::collections::HashSet;
use std::os::fd::RawFd;
use std::path::{Path, PathBuf};

use sandbridge_protocol::guest::{LAYERS, STATE, WORKSPACE};

use super::system::System;
use crate::local::Arguments;
use crate::local::directories::is_reserved;
use crate::machine::User;
use crate::machine::toolchain::Toolchain;
use crate::settings::Grants;

pub const TOOLS: &str = "/sandbridge/bin";
const GUEST: &str = "/sandbridge/guest";

/// All that decides bubblewrap's arguments for one sandbox.
pub struct Policy<'a> {
    pub system: &'a System,
    /// The copy of the public part of `/etc`.
    pub etc: PathBuf,
    pub toolchain: &'a Toolchain,
    pub grants: &'a Grants,
    pub guest: PathBuf,
    pub workspace: &'a Path,
    pub state: PathBuf,
    pub layers: Option<&'a Path>,
    pub tmp: PathBuf,
    pub shm: PathBuf,
    /// The control groups to mount, each as its source and its path in the sandbox.
    pub cgroup: Vec<(PathBuf, PathBuf)>,
    pub filter: RawFd,
    /// Where bubblewrap is to describe a sandbox that has a network of its own.
    pub report: RawFd,
    /// The user that the guest switches to, if root starts it.
    pub drop_to: Option<User>,
    pub max_processes: Option<u64>,
}

impl Policy<'_> {
    pub fn arguments(&self) -> Arguments {
        let mut arguments = Arguments::default();
        self.isolate(&mut arguments);
        self.mount(&mut arguments);
        arguments.set("--chdir", "/").add("--").add(GUEST).add("--stdio");
        if let Some(user) = self.drop_to {
            arguments.set("--user", user.to_string());
        }
        if let Some(limit) = self.max_processes {
            arguments.set("--max-processes", limit.to_string());
        }
        arguments
    }

    fn isolate(&self, arguments: &mut Arguments) {
        // The guest is process 1, so every process ends with it, and no helper process holds its pipes open.
        arguments.extend(["--unshare-pid", "--as-pid-1", "--die-with-parent"]);
        arguments
            .extend(["--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"])
            .set("--hostname", "sandbox");
        if !self.grants.network {
            arguments.add("--unshare-net").set("--info-fd", self.report.to_string());
        }
        // Root gets no user namespace, since the code would still be root to the machine's files.
        // The guest switches user instead.
        match self.drop_to {
            Some(_) => arguments
                .set("--cap-drop", "ALL")
                .set("--cap-add", "CAP_SETUID")
                .set("--cap-add", "CAP_SETGID"),
            None => arguments.add("--unshare-user"),
        };
        arguments.set("--seccomp", self.filter.to_string());
    }

    fn mount(&self, arguments: &mut Arguments) {
        arguments
            .set("--proc", "/proc")
            .set("--ro-bind", "/proc/sys")
            .add("/proc/sys")
            .set("--dev", "/dev");
        let mut parents = HashSet::from([PathBuf::from("/")]);
        let mut put = |flag, source: &Path, path: &Path| {
            // We make each parent ourselves. One that bubblewrap made would be closed to all but whoever started it.
            if let Some(parent) = path.parent().filter(|parent| parents.insert(parent.into())) {
                arguments.set("--dir", parent);
            }
            arguments.set(flag, source).extend([path]);
        };
        put("--ro-bind", &self.guest, GUEST.as_ref());
        put("--ro-bind", &self.toolchain.tools, TOOLS.as_ref());
        put("--bind", self.workspace, WORKSPACE.as_ref());
        put("--bind", &self.state, STATE.as_ref());
        self.layers.inspect(|layers| put("--ro-bind", layers, LAYERS.as_ref()));
        // These two are on disk, where the disk limit counts them. A tmpfs would use memory that nothing counts.
        put("--bind", &self.tmp, "/tmp".as_ref());
        put("--bind", &self.shm, "/dev/shm".as_ref());
        // ES imports ignore NODE_PATH, but do find a node_modules above the workspace.
        put("--symlink", &Path::new(STATE).join("node_modules"), "/node_modules".as_ref());
        put("--ro-bind", &self.etc, "/etc".as_ref());
        for (source, path) in self.system.readable.iter().chain(&self.cgroup) {
            put("--ro-bind", source, path);
        }
        for (target, link) in &self.system.links {
            put("--symlink", target, link);
        }

        // The user's workspace is also mounted at its own path, because its virtual environment names that path.
        let given: Vec<_> =
            self.grants.directories().filter(|mount| !is_reserved(&mount.path)).collect();
        let system = self.system.readable.iter().chain(&self.system.links).map(|(_, path)| path);
        let etc = PathBuf::from("/etc");
        let mut shown: Vec<_> =
            system.chain([&etc]).chain(given.iter().map(|mount| &mount.path)).collect();
        let tools = self.toolchain.readable.iter().map(|path| ("--ro-bind", path, path));
        let aliases = self.toolchain.aliases.iter().map(|(link, real)| ("--symlink", real, link));
        let stores = self.toolchain.stores.iter();
        let stores: Vec<_> = stores.map(|(link, own)| (link, Path::new(STATE).join(own))).collect();
        let stores = stores.iter().map(|(link, own)| ("--symlink", own, *link));
        for (flag, source, path) in tools.chain(aliases).chain(stores) {
            if !is_reserved(path) && !shown.iter().any(|outer| path.starts_with(outer)) {
                put(flag, source, path);
                shown.push(path);
            }
        }
        let (writable, read_only): (Vec<_>, Vec<_>) =
            given.iter().partition(|mount| mount.writable);
        for mount in read_only.into_iter().chain(writable) {
            put(if mount.writable { "--bind" } else { "--ro-bind" }, &mount.path, &mount.path);
        }
        arguments.set("--remount-ro", "/dev").set("--remount-ro", "/");
    }
}
