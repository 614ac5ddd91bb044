//! Divides a sandbox's mounts into those that a template can have, and those that its fork must add.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::super::cgroup;
use super::super::mounts::{self, Kind, Mount};
use super::super::policy::Policy;
use crate::local::Arguments;

/// Where the template has the sources of its forks' mounts. Each fork unmounts this.
pub const SOURCES: &str = "/sandbridge/sources";

/// What root's template may do. Anyone else's has capabilities only within its own user namespace.
const CAPABILITIES: [&str; 7] = [
    "CAP_SYS_ADMIN",
    "CAP_NET_ADMIN",
    "CAP_DAC_OVERRIDE",
    "CAP_SETPCAP",
    "CAP_SETFCAP",
    "CAP_SETUID",
    "CAP_SETGID",
];

/// The files of a template. Sandboxes for which this is equal can be forked from the same one.
#[derive(PartialEq, Eq)]
pub struct Shared {
    mounts: Vec<Mount>,
    /// The directories that each fork mounts over.
    mount_points: Vec<PathBuf>,
    /// The device and inode of each mount's source. A mount stays on a file that an upgrade or the user has replaced.
    identities: Vec<Option<(u64, u64)>>,
}

/// Returns the template's part of `policy`, and the fork's. `private` holds every sandbox's own directories.
pub fn divide(policy: &Policy, private: &Path) -> (Shared, Policy) {
    let mut shared = Vec::<Mount>::new();
    let mut mount_points = Vec::<PathBuf>::new();
    let mut own = Vec::new();
    for mount in &policy.mounts {
        let mut parents =
            [private].into_iter().chain(cgroup::directories().map(|it| -> &Path { it }));
        let parent = parents.find(|parent| mount.source.starts_with(parent));
        let is_covered = mount_points.iter().any(|point| mount.path.starts_with(point));
        if !is_covered && !mount.is_own {
            shared.push(mount.clone());
            continue;
        }
        if !is_covered {
            mount_points.push(mount.path.clone());
        }
        let mut mount = mount.clone();
        if mount.kind != Kind::Link {
            mount.source = show(&mut shared, &mount, parent.unwrap_or(&mount.source));
        }
        own.push(mount);
    }
    let identity = |mount: &Mount| {
        let source = (mount.kind != Kind::Link).then(|| mount.source.metadata().ok())??;
        Some((source.dev(), source.ino()))
    };
    let identities = shared.iter().map(identity).collect();
    (Shared { mounts: shared, mount_points, identities }, Policy { mounts: own, ..policy.clone() })
}

/// Shows the template `parent`, which holds the source of `mount`, and returns the path of that source there.
/// A mount takes its flags from its source, so a read-only one gets a source that is read-only already.
fn show(shared: &mut Vec<Mount>, mount: &Mount, parent: &Path) -> PathBuf {
    let is_it =
        |it: &Mount| it.path.starts_with(SOURCES) && (it.kind, &*it.source) == (mount.kind, parent);
    let index = shared.iter().position(is_it).unwrap_or(shared.len());
    let place = Path::new(SOURCES).join(index.to_string());
    if index == shared.len() {
        shared.push(Mount::new(mount.kind, parent, &place));
    }
    place.components().chain(mount.source.components().skip(parent.components().count())).collect()
}

impl Shared {
    /// Bubblewrap's arguments for the template, apart from its command.
    pub fn arguments(&self, policy: &Policy) -> Arguments {
        let mut arguments = policy.namespaces();
        for capability in CAPABILITIES {
            arguments.set("--cap-add", capability);
        }
        if !policy.is_roots {
            // For any other id bubblewrap adds a second user namespace, in which its mounts cannot be undone.
            arguments.set("--uid", "0").set("--gid", "0");
        }
        // The kernel lets a fork mount a `/proc` of its own only while it can see one.
        arguments.set("--dir", "/proc").set("--dir", SOURCES).set("--tmpfs", SOURCES);
        arguments.set("--proc", Path::new(SOURCES).join("proc"));
        for point in &self.mount_points {
            arguments.set("--dir", point);
        }
        mounts::add_to(&mut arguments, &self.mounts);
        arguments
    }
}
