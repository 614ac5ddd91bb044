//! bubblewrap: new namespaces around an empty root, a system-call filter and a control group.

mod adjustments;
mod cgroup;
mod direct;
mod etc;
mod mounts;
mod policy;
mod seccomp;
mod system;
pub mod template;

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::{fs, io};

use anyhow::{Context, Result};
use async_trait::async_trait;
use futures::FutureExt;
use sandbridge_protocol::Language;
use sandbridge_protocol::guest::{Setup, WORKSPACE};
use sandbridge_service::Emitter;

use super::directories::{check_mount_points, is_reserved, short_name};
use super::{Directories, Launch, Launcher};
use crate::machine::{Machine, User};
use cgroup::Cgroup;
pub use cgroup::sweep;
use policy::{Files, Policy, TOOLS};
use system::System;
use template::Templates;

const NO_NAMESPACES: &str = "This system forbids new namespaces, as ordinary containers and WSL 1 do, so bubblewrap \
    cannot work here. Run Sandbridge outside, or give it a bridge with --bridge-url. If the container holds nothing that \
    code must not have, --backend host runs code in it with no further isolation";

pub struct Bubblewrap {
    machine: Rc<Machine>,
    program: PathBuf,
    system: System,
    templates: Rc<Templates>,
}

impl Bubblewrap {
    pub fn new(machine: Rc<Machine>) -> Result<Self> {
        let program = machine.find("bwrap").with_context(|| {
            let fix =
                if allows_namespaces() { "Install the bubblewrap package" } else { NO_NAMESPACES };
            format!("bwrap not found. {fix}")
        })?;
        check_mount_points(&machine.grants)?;
        let system = System::survey(&machine);
        let templates = Rc::new(Templates::new(Rc::clone(&machine), program.clone()));
        Ok(Self { machine, program, system, templates })
    }
}

#[async_trait(?Send)]
impl Launcher for Bubblewrap {
    async fn launch(
        &self,
        directories: &Directories,
        _: Option<Language>,
        setup: &mut Setup,
        _: &Emitter,
    ) -> Result<Launch> {
        let machine = &self.machine;
        let user = self.machine.user;
        let (toolchain, etc) =
            tokio::try_join!(machine.toolchain(), etc::public_copy(machine, &self.system))?;
        toolchain.apply_to(setup, Path::new(TOOLS), "/usr/local/bin:/usr/bin:/bin");
        directories.use_own_path(setup);
        if is_reserved(&directories.workspace) {
            for path in setup.python.iter_mut().chain(&mut setup.environments) {
                if let Ok(within) = Path::new(path).strip_prefix(&directories.workspace) {
                    *path = Path::new(WORKSPACE).join(within).display().to_string();
                }
            }
        }
        for (name, path) in &toolchain.store_variables {
            setup.env.entry((*name).to_owned()).or_insert(path.display().to_string());
        }
        let mut cgroup =
            Cgroup::create(&format!("{}-{}", machine.owner, short_name()), &setup.limits);
        setup.in_cgroup = cgroup.is_some();
        let files = Files {
            system: &self.system,
            etc: &etc,
            toolchain,
            guest: &machine.guest()?,
            directories,
            cgroup: cgroup.as_ref().map(Cgroup::views).unwrap_or_default(),
        };
        let policy = Policy {
            mounts: files.mounts(user)?,
            has_network: directories.grants.network,
            user,
            is_roots: User::current().is_root(),
            // With no cgroup the guest polls the process count. This limit stops a fork bomb between two polls.
            max_processes: (cgroup.is_none() && counts_by_namespace())
                .then(|| setup.limits.hard_processes() * 4),
        };
        let member_lists = cgroup.as_mut().map(Cgroup::take_member_lists).unwrap_or_default();
        let has_template = directories.is_usual && machine.config.shared.spares > Some(0);
        let templates = has_template.then(|| Rc::clone(&self.templates));
        let mut bwrap = machine.command(&self.program);
        bwrap.env_clear();
        let start = async move {
            if let Some(templates) = templates
                && let Some(started) = templates.start_guest(&policy, &member_lists).await
            {
                return Ok(started);
            }
            direct::start(bwrap, &policy, member_lists)
        };
        let cleanup = cgroup.map(|cgroup| cgroup.remove().boxed_local());
        Ok(Launch { start: start.boxed_local(), advice, force: None, cleanup })
    }
}

/// Whether a process limit would count only the sandbox's processes.
/// Before Linux 5.14, and for root, it counts all of the user's.
fn counts_by_namespace() -> bool {
    let release = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    let version: Vec<u32> =
        release.split('.').map_while(|number| number.parse().ok()).take(2).collect();
    version[..] >= [5, 14][..] && !User::current().is_root()
}

/// Whether a process of ours may make the namespaces that bubblewrap would.
#[expect(unsafe_code, reason = "it must be tried between fork and exec, where there is one thread")]
fn allows_namespaces() -> bool {
    let user = if User::current().is_root() { 0 } else { libc::CLONE_NEWUSER };
    let mut shell = std::process::Command::new("/bin/sh");
    // SAFETY: the closure makes one system call, which takes only a number.
    unsafe {
        shell.pre_exec(move || match libc::unshare(user | libc::CLONE_NEWNS) {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        });
    }
    shell.args(["-c", ":"]).status().is_ok()
}

fn advice(complaint: &str) -> Option<&'static str> {
    let has = |words: &[&str]| words.iter().any(|word| complaint.contains(word));
    if has(&["uid map", "RTM_NEWADDR"]) {
        Some(
            "AppArmor restricts user namespaces here, as on Ubuntu 24.04. As root, install apparmor-profiles and \
             run `apparmor_parser -r /usr/share/apparmor/extra-profiles/bwrap-userns-restrict`",
        )
    } else if has(&["namespace", "mount proc"]) {
        Some(NO_NAMESPACES)
    } else {
        None
    }
}
