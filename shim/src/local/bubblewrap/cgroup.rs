//! A control group for one sandbox, where the user may make one.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use sandbridge_protocol::guest::Limits;

const ROOT: &str = "/sys/fs/cgroup";

/// A directory in which groups can be made.
struct Parent {
    /// The controller's name, `memory` or `pids`. It is empty in cgroup version 2, where one group has both.
    controller: &'static str,
    path: PathBuf,
}

static PARENTS: LazyLock<Vec<Parent>> = LazyLock::new(|| parents().unwrap_or_default());

fn parents() -> Option<Vec<Parent>> {
    let memberships = fs::read_to_string("/proc/self/cgroup").ok()?;
    let own = |controller: &'static str| {
        let mut lines =
            memberships.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
        let (_, group) =
            lines.find(|(names, _)| names.split(',').any(|name| name == controller))?;
        Some(Parent {
            controller,
            path: Path::new(ROOT).join(controller).join(group.trim_start_matches('/')),
        })
    };
    if let (Some(memory), Some(pids)) = (own("memory"), own("pids")) {
        return Some(vec![memory, pids]);
    }
    let own = own("")?.path;
    Some(vec![Parent { controller: "", path: beside(&own).or_else(|| within(own))? }])
}

/// The parent of the shim's own group, if sandboxes' groups may go there. In version 2 a group with
/// processes cannot limit its children, so ours go beside it. That must not take them out of a system
/// service, or out from under a limit that someone has put on the shim.
fn beside(own: &Path) -> Option<PathBuf> {
    let parent = own.parent()?;
    let is_service = own.extension().is_some_and(|kind| kind == "service");
    let is_system_service = is_service && !parent.ancestors().any(is_delegated);
    let is_limited = ["memory.max", "cpu.max"].iter().any(|file| {
        fs::read_to_string(own.join(file)).is_ok_and(|limit| !limit.starts_with("max"))
    });
    File::options().write(true).open(parent.join("cgroup.procs")).ok()?;
    (!is_system_service && !is_limited).then(|| parent.to_owned())
}

/// Prepares the shim's own group to hold sandboxes' groups.
/// A service with `Delegate=yes` may do that, once it has moved itself into a subgroup.
fn within(own: PathBuf) -> Option<PathBuf> {
    let members = fs::read_to_string(own.join("cgroup.procs")).ok()?;
    if !is_delegated(&own) || members.trim() != std::process::id().to_string() {
        return None;
    }
    let ours = own.join("shim");
    fs::create_dir_all(&ours).and_then(|()| fs::write(ours.join("cgroup.procs"), "0")).ok()?;
    fs::write(own.join("cgroup.subtree_control"), "+memory +pids").ok().map(|()| own)
}

/// Whether systemd has delegated `group`. It marks such a group, and gives it to the unit's user.
fn is_delegated(group: &Path) -> bool {
    let is_marked = |mark| rustix::fs::getxattr(group, mark, &mut [0; 1]).is_ok();
    group.metadata().is_ok_and(|group| group.uid() != 0)
        || ["trusted.delegate", "user.delegate"].into_iter().any(is_marked)
}

#[derive(Default)]
pub struct Cgroup {
    groups: Vec<(&'static str, PathBuf)>,
    /// Each group's open list of members. A process joins the groups by writing 0 to each.
    member_lists: Vec<File>,
}

impl Cgroup {
    pub fn create(name: &str, limits: &Limits) -> Option<Self> {
        let mut cgroup = Self::default();
        PARENTS.iter().try_for_each(|parent| cgroup.add(parent, name, limits)).ok()?;
        (!cgroup.groups.is_empty()).then_some(cgroup)
    }

    fn add(&mut self, parent: &Parent, name: &str, limits: &Limits) -> io::Result<()> {
        let group = parent.path.join(name);
        fs::create_dir(&group)?;
        self.groups.push((parent.controller, group.clone()));
        let set = |file, limit: u64| fs::write(group.join(file), limit.to_string());
        // Failing to limit swap is ignored, since a kernel that does not account for swap has no file for it.
        match parent.controller {
            "memory" => set("memory.limit_in_bytes", limits.memory)
                .map(|()| _ = set("memory.memsw.limit_in_bytes", limits.memory))?,
            "" => set("memory.max", limits.memory).map(|()| _ = set("memory.swap.max", 0))?,
            _ => {}
        }
        if parent.controller != "memory" {
            set("pids.max", limits.hard_processes())?;
        }
        // Version 1's `tasks` moves one thread, which is far quicker than moving a process. A new process has only one.
        let members = if parent.controller.is_empty() { "cgroup.procs" } else { "tasks" };
        self.member_lists.push(File::options().write(true).open(group.join(members))?);
        Ok(())
    }

    /// Each group, and where the guest expects to read it.
    pub fn views(&self) -> Vec<(PathBuf, PathBuf)> {
        self.groups
            .iter()
            .map(|(controller, group)| (group.clone(), Path::new(ROOT).join(controller)))
            .collect()
    }

    pub fn take_member_lists(&mut self) -> Vec<File> {
        std::mem::take(&mut self.member_lists)
    }

    /// Removes the groups. It retries, since a group stays busy until the kernel has finished with its last process.
    pub async fn remove(mut self) {
        for _ in 0..200 {
            self.groups.retain(|(_, group)| fs::remove_dir(group).is_err());
            if self.groups.is_empty() {
                return;
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        for (_, group) in &self.groups {
            let _ = fs::remove_dir(group);
        }
    }
}

/// The directories in which sandboxes' groups are made.
pub fn directories() -> impl Iterator<Item = &'static Path> {
    PARENTS.iter().map(|parent| parent.path.as_path())
}

/// Removes the groups of the killed shim called `owner`.
pub fn sweep(owner: &str) {
    let groups = directories().flat_map(fs::read_dir).flatten().flatten();
    for group in
        groups.filter(|group| group.file_name().to_string_lossy().starts_with(&format!("{owner}-")))
    {
        let _ = fs::remove_dir(group.path());
    }
}
