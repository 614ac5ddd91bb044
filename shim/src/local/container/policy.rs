//! What a container may do, as the arguments of `run`.

use std::path::Path;

use sandbridge_protocol::guest::{LAYERS, Limits, STATE, WORKSPACE};

use super::dialect::Dialect;
use super::engine::IMAGE_GUEST;
use super::lent_guest::{LentGuest, MOUNT_POINT};
use crate::local::Arguments;
use crate::local::directories::is_reserved;
use crate::machine::User;
use crate::settings::{Clawql, Grants};

/// All that decides the engine's arguments for one container.
pub struct Policy<'a> {
    pub name: &'a str,
    pub owner: &'a str,
    pub image: &'a str,
    /// The guest to mount, for an image that has none of its own.
    pub guest: Option<&'a LentGuest>,
    pub dialect: Dialect,
    pub user: User,
    pub grants: &'a Grants,
    pub clawql: Option<&'a Clawql>,
    pub limits: Limits,
    pub cpus: Option<f64>,
    pub workspace: &'a Path,
    pub state: &'a Path,
    pub tmp: &'a Path,
    pub layers: Option<&'a Path>,
    /// For a container with no network, the file that makes its guest the name server.
    pub resolv_conf: Option<&'a Path>,
}

impl Policy<'_> {
    pub fn arguments(&self) -> Arguments {
        let mut arguments = Arguments::default();
        // The guest leaves when its stdin closes, so the container goes even if the shim is killed.
        arguments.extend(["run", "--interactive", "--rm"]).set("--name", self.name);
        arguments
            .set("--label", format!("sandbridge.owner={}", self.owner))
            .set("--log-driver", "none");
        self.confine(&mut arguments);
        self.limit(&mut arguments);
        self.mount(&mut arguments);
        arguments.extend(self.clawql.into_iter().flat_map(Clawql::run_flags));
        let (program, rest) = self.guest.and_then(|guest| guest.command.split_first()).unzip();
        arguments.set("--entrypoint", program.map_or(IMAGE_GUEST, String::as_str));
        arguments.set("--", self.image).extend(rest.unwrap_or_default()).add("--stdio");
        arguments
    }

    fn confine(&self, arguments: &mut Arguments) {
        let network = self
            .clawql
            .and_then(Clawql::network)
            .filter(|name| !self.grants.network || *name != "none");
        if let Some(network) = network.or((!self.grants.network).then_some("none")) {
            arguments.set("--network", network);
        }
        if let Some(file) = self.resolv_conf {
            arguments.set("--mount", bind(file, "/etc/resolv.conf".as_ref(), false));
            arguments.set("--sysctl", "net.ipv4.ip_unprivileged_port_start=0");
        }
        arguments
            .add("--read-only")
            .set("--cap-drop", "ALL")
            .set("--security-opt", "no-new-privileges");
        // SELinux labelling is turned off, since the alternative is to relabel the user's own directories.
        arguments.set("--security-opt", "label=disable");
        let Dialect { is_podman, is_rootless, .. } = self.dialect;
        match (is_podman, is_rootless) {
            (true, true) => {
                arguments.set("--userns", "keep-id").set("--user", self.user.to_string())
            }
            // In rootless Docker, root in the container is the user on their own machine.
            (false, true) => arguments.set("--user", "0:0"),
            (_, false) => arguments.set("--user", self.user.to_string()),
        };
        if is_podman {
            arguments.extend(["--read-only-tmpfs=false", "--http-proxy=false"]);
        }
    }

    /// Adds the limits that the engine can set. The guest polls for a memory or process limit that the engine cannot.
    fn limit(&self, arguments: &mut Arguments) {
        if self.dialect.limits_memory {
            let memory = self.limits.memory.to_string();
            arguments.set("--memory", &memory).set("--memory-swap", &memory);
        }
        if let Some(cpus) = self.cpus {
            arguments.set("--cpus", cpus.to_string());
        }
        // 0 means no limit. It must be given, or Podman would try to set its default limit.
        let processes =
            if self.dialect.limits_processes { self.limits.hard_processes() } else { 0 };
        arguments.set("--pids-limit", processes.to_string());
    }

    fn mount(&self, arguments: &mut Arguments) {
        let ours = [(self.workspace, WORKSPACE), (self.state, STATE), (self.tmp, "/tmp")];
        let ours = ours.map(|(source, target)| bind(source, target.as_ref(), true));
        let guest = self.guest.map(|guest| bind(&guest.directory, MOUNT_POINT.as_ref(), false));
        let layers = self.layers.map(|layers| bind(layers, LAYERS.as_ref(), false));
        let mut given: Vec<_> =
            self.grants.directories().filter(|mount| !is_reserved(&mount.path)).collect();
        given.sort_by(|one, other| one.path.cmp(&other.path));
        let given = given.iter().map(|mount| bind(&mount.path, &mount.path, mount.writable));
        for mount in ours.into_iter().chain(guest).chain(layers).chain(given) {
            arguments.set("--mount", mount);
        }
    }
}

/// The value of `--mount` for one bind mount, which is a line of CSV.
/// Podman before 4.1 does not understand quotes, so only a field that needs them is quoted.
fn bind(source: &Path, target: &Path, writable: bool) -> String {
    let field = |key, path: &Path| match format!("{key}={}", path.display()) {
        field if field.contains([',', '"', '\n', '\r']) => {
            format!("\"{}\"", field.replace('"', "\"\""))
        }
        field => field,
    };
    let mode = if writable { "" } else { ",readonly" };
    format!("type=bind,{},{}{mode}", field("source", source), field("target", target))
}

#[test]
fn rootless_podman_keeps_the_users_identity_and_paths_stay_paths() {
    let mount = crate::settings::Mount { path: "/data/a\",source=/".into(), writable: false };
    let policy = Policy {
        name: "sandbridge-1-2",
        owner: "sandbridge-1",
        image: "--privileged",
        guest: Some(&LentGuest {
            directory: "/private/lent".into(),
            command: vec!["/sandbridge/guest".into()],
        }),
        dialect: Dialect::parse(true, "2 [cpu memory pids] rootless"),
        user: User { uid: 1000, gid: 100 },
        grants: &Grants { mounts: vec![mount], ..Grants::default() },
        clawql: None,
        limits: Limits { memory: 1 << 30, processes: 256, ..Limits::default() },
        cpus: Some(1.5),
        workspace: "/private/2/workspace".as_ref(),
        state: "/private/2/state".as_ref(),
        tmp: "/private/2/tmp".as_ref(),
        layers: Some("/private/2/layers".as_ref()),
        resolv_conf: Some("/private/2/resolv.conf".as_ref()),
    };
    insta::assert_snapshot!(policy.arguments().listing());
}
