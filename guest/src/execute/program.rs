//! Starts a process from an argument list.

use std::io;

use rustix::fs::{Access, access};
use sandbridge_protocol::Program;
use sandbridge_protocol::guest::{Exit, Observation, Refusal};

use super::launcher::{Launcher, cannot_start};
use super::script::attend;
use crate::runs::Run;
use crate::system_error::system_error;

pub async fn run(launcher: &Launcher, run: &Run, program: &Program) -> Result<Exit, Refusal> {
    let name = program.argv.first().map_or("", String::as_str);
    let mut launch = launcher.prepare(name, run.request.packages, &mut run.input.borrow_mut())?;
    if let Some(cwd) = &program.cwd {
        let directory = launcher.layout.workspace.join(cwd);
        // It is tried first, since the error of a failed start would not say which path it is about.
        access(directory.join("."), Access::EXEC_OK)
            .map_err(|error| system_error(&error.into(), cwd))?;
        launch.command.current_dir(&directory).env("PWD", &directory);
    }
    launch.command.args(program.argv.iter().skip(1)).envs(&program.env);
    release_freed_memory();
    let child = launcher.try_spawn(launch).map_err(|error| match error.kind() {
        io::ErrorKind::WouldBlock => cannot_start(error),
        _ => system_error(&error, name).into(),
    })?;

    let tree = child.tree.clone();
    let mut exit = attend(run, child).await?;
    if run.is_stopped() {
        tree.await_last_report().await;
    }
    let report = tree.report.get();
    exit.usage = Some(report.usage());
    // The peak is checked too, so that the verdict does not depend on when the watchdog happened to look.
    if let Some(limit) = program.max_memory
        && (report.has_exceeded(limit) || run.has_observed(Observation::OverOwnMemory { limit }))
    {
        run.observe(Observation::OverOwnMemory { limit });
        (exit.code, exit.signal) = (None, Some(libc::SIGKILL));
    }
    Ok(exit)
}

/// The kernel counts the guest's memory at the fork toward a program's peak, and glibc holds on to what has been freed.
#[cfg_attr(target_env = "gnu", expect(unsafe_code, reason = "there is no safe way to ask for it"))]
fn release_freed_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: the call takes only a number, and touches no memory that is in use.
    unsafe {
        libc::malloc_trim(0);
    }
}
