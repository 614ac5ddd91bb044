//! Divides a sandbox's mounts into those that a template can have, and those that its fork must add.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::super::cgroup;
use super::super::mounts::{self, Kind, Mount};
use super::super::policy::Policy;
use crate::local::Arguments;

/// Where the template has the sources of its forks' mounts. Each fork unmounts this.
pub const SOURCES: &str = "/sandbridge/sources";

/// What a template may do. Unless root starts it, these hold only within its own user namespace.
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
    sources: Sources,
}

/// What the mounts' sources are at one moment. A template keeps those that it started with.
#[derive(PartialEq, Eq)]
struct Sources {
    /// The device, inode and birth of each. A mount stays on a file that an upgrade or the user has replaced.
    identities: Vec<(u64, u64, Option<SystemTime>)>,
    /// The machine's own mounts within them. One that is added later does not reach a template.
    inner_mounts: Vec<String>,
}

impl Sources {
    fn of(mounts: &[Mount]) -> Self {
        let sources = || mounts.iter().filter(|it| it.kind != Kind::Link).map(|it| &it.source);
        let identity = |file: Metadata| (file.dev(), file.ino(), file.created().ok());
        // The table writes these four characters in octal.
        let as_in_table = |source: &PathBuf| {
            let escape =
                |text: String, it: char| text.replace(it, &format!("\\{:03o}", u32::from(it)));
            ['\\', ' ', '\t', '\n'].into_iter().fold(source.display().to_string(), escape)
        };
        let places: Vec<_> = sources().map(as_in_table).collect();
        let is_within = |line: &&str| {
            let point = Path::new(line.split(' ').nth(4).unwrap_or_default());
            places.iter().any(|place| point.starts_with(place))
        };
        let table = fs::read("/proc/self/mountinfo").unwrap_or_default();
        let table = String::from_utf8_lossy(&table);
        Self {
            identities: sources().flat_map(fs::metadata).map(identity).collect(),
            inner_mounts: table.lines().filter(is_within).map(str::to_owned).collect(),
        }
    }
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
    let sources = Sources::of(&shared);
    (Shared { mounts: shared, mount_points, sources }, Policy { mounts: own, ..policy.clone() })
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
