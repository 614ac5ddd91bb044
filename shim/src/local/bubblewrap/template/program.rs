//! The template's program: it forks once for each set of descriptors that comes on its stdin.
//!
//! It has one thread, reads nothing of any sandbox's, and never runs anyone's code.
#![expect(unsafe_code, reason = "there is no safe fork")]

use std::io;
use std::process::ExitCode;

use anyhow::Result;

use super::super::{adjustments, seccomp};
use super::{confine, descriptors};
use crate::platform::say;

/// The argument that makes this program a template.
pub const FLAG: &str = "--template";

pub fn main() -> ExitCode {
    let Err(error) = serve() else { return ExitCode::SUCCESS };
    say(format_args!("the guest could not be started: {error}"));
    ExitCode::FAILURE
}

/// Returns in the template once its last fork has ended, and in a fork only if that fails.
fn serve() -> Result<()> {
    adjustments::shut_out_later_mounts()?;
    let filter = seccomp::filter()?;
    // The kernel then clears away each fork that ends.
    // SAFETY: ignoring a signal runs no code of ours.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_IGN) };
    while let Some(descriptors) = descriptors::receive(io::stdin())? {
        if is_new_fork() {
            // SAFETY: the default action runs no code of ours.
            unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
            let Err(error) = confine::become_guest(descriptors, &filter);
            return Err(error);
        }
    }
    // The forks would be killed if the first process of their parent namespace ended.
    let _ = rustix::process::wait(rustix::process::WaitOptions::empty());
    Ok(())
}

/// Forks this process as the first of a new namespace of process ids, and returns `true` in the fork.
/// If that fails, the shim sees the descriptors close.
fn is_new_fork() -> bool {
    let flags = libc::c_long::from(libc::CLONE_NEWPID | libc::SIGCHLD);
    // SAFETY: with no stack given, this is `fork`. The process has one thread, so no lock is held.
    unsafe { libc::syscall(libc::SYS_clone, flags, 0_usize, 0_usize, 0_usize, 0_usize) == 0 }
}
