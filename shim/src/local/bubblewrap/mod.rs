//! bubblewrap: new namespaces around an empty root, a system-call filter and a control group.

mod cgroup;
mod etc;
mod low_ports;
mod policy;
mod seccomp;
mod system;

use std::fs;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use futures::FutureExt;
use rustix::io::{FdFlags, fcntl_setfd};
use sandbridge_protocol::Language;
use sandbridge_protocol::guest::{Setup, WORKSPACE};
use sandbridge_service::Emitter;
use tokio::process::Command;

use super::directories::{check_mount_points, is_reserved, short_name};
use super::{Directories, Launch, Launcher};
use crate::machine::{Machine, User};
use cgroup::Cgroup;
pub use cgroup::sweep;
use policy::{Policy, TOOLS};
use system::System;

const NO_NAMESPACES: &str = "This system forbids new namespaces, as ordinary containers and WSL 1 do, so bubblewrap \
    cannot work here. Run Sandbridge outside, or give it a bridge with --bridge-url. If the container holds nothing that \
    code must not have, --backend host runs code in it with no further isolation";

pub struct Bubblewrap {
    machine: Rc<Machine>,
    program: PathBuf,
    system: System,
    filter: Vec<u8>,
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
        Ok(Self { machine, program, system, filter: seccomp::filter()? })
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
        let (filter, mut writer) = io::pipe()?;
        writer.write_all(&self.filter)?;
        let (report, reporter) = io::pipe()?;
        let mut policy = Policy {
            system: &self.system,
            etc,
            toolchain,
            grants: &directories.grants,
            layers: directories.layers.as_deref(),
            guest: machine.guest()?,
            workspace: directories.workspace_for(user)?,
            state: directories.state(None, user)?,
            shm: directories.fresh_directory("shm", user)?,
            tmp: directories.fresh_directory("tmp", user)?,
            cgroup: Vec::new(),
            filter: filter.as_raw_fd(),
            report: reporter.as_raw_fd(),
            drop_to: User::current().is_root().then_some(user),
            max_processes: None,
        };
        let mut cgroup =
            Cgroup::create(&format!("{}-{}", machine.owner, short_name()), &setup.limits);
        setup.in_cgroup = cgroup.is_some();
        match &cgroup {
            Some(cgroup) => policy.cgroup = cgroup.views(),
            // With no cgroup the guest polls the process count. This limit stops a fork bomb between two polls.
            None => {
                policy.max_processes =
                    counts_by_namespace().then(|| setup.limits.hard_processes() * 4);
            }
        }
        let mut command = machine.command(&self.program);
        command.env_clear().args(policy.arguments().0);
        inherit(
            &mut command,
            [filter.into()]
                .into_iter()
                .chain((!directories.grants.network).then(|| reporter.into()))
                .collect(),
            cgroup.as_mut().map(Cgroup::take_member_lists).unwrap_or_default(),
        );
        let cleanup = cgroup.map(|cgroup| cgroup.remove().boxed_local());
        let prepare =
            (!directories.grants.network).then(|| low_ports::open(report).map(drop).boxed_local());
        Ok(Launch { advice, prepare, cleanup, ..command.into() })
    }
}

/// Has the command keep `descriptors` open, and join a control group through `member_lists`.
#[expect(unsafe_code, reason = "both must happen between fork and exec")]
fn inherit(command: &mut Command, descriptors: Vec<OwnedFd>, member_lists: Vec<fs::File>) {
    let prepare = move || {
        descriptors.iter().try_for_each(|it| fcntl_setfd(it, FdFlags::empty()))?;
        member_lists.iter().try_for_each(|mut members| members.write_all(b"0"))
    };
    // SAFETY: the closure makes only system calls.
    unsafe { command.pre_exec(prepare) };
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
