//! Starts a sandbox with a bubblewrap of its own.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, OwnedFd};

use anyhow::Result;
use futures::FutureExt;
use rustix::io::{FdFlags, fcntl_setfd};
use tokio::process::Command;

use super::policy::{GUEST, Policy};
use super::{adjustments, mounts, seccomp};
use crate::local::Started;

/// Gives `bwrap` its arguments and starts it. It joins a control group through `member_lists`.
pub fn start(mut bwrap: Command, policy: &Policy, member_lists: Vec<File>) -> Result<Started> {
    let (filter, mut writer) = io::pipe()?;
    writer.write_all(&seccomp::encoded(&seccomp::filter()?))?;
    drop(writer);
    let mut arguments = policy.namespaces();
    arguments.add("--unshare-cgroup-try").set("--seccomp", filter.as_raw_fd().to_string());
    let mut kept = vec![filter.into()];
    let adjustments = adjustments::Pending::new(&mut arguments, &mut kept)?;
    if policy.is_roots {
        arguments.set("--cap-add", "CAP_SETUID").set("--cap-add", "CAP_SETGID");
    }
    arguments.set("--proc", "/proc").set("--ro-bind", "/proc/sys").add("/proc/sys");
    mounts::add_to(&mut arguments, &policy.mounts);
    bwrap.args(arguments.0).args(["--", GUEST]).args(policy.guests_arguments());
    inherit(&mut bwrap, kept, member_lists);
    // A setuid bubblewrap makes namespaces that are not ours to enter, and its sandbox runs as it is.
    let prepare = Some(adjustments.make(!policy.has_network).map(drop).boxed_local());
    Ok(Started { prepare, ..Started::by(bwrap)? })
}

/// Has the command keep `descriptors` open, and join a control group through `member_lists`.
#[expect(unsafe_code, reason = "both must happen between fork and exec")]
fn inherit(command: &mut Command, descriptors: Vec<OwnedFd>, member_lists: Vec<File>) {
    let prepare = move || {
        descriptors.iter().try_for_each(|it| fcntl_setfd(it, FdFlags::empty()))?;
        member_lists.iter().try_for_each(|mut members| members.write_all(b"0"))
    };
    // SAFETY: the closure makes only system calls.
    unsafe { command.pre_exec(prepare) };
}
