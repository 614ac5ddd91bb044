//! Lets a shim put its sessions to sleep however it is stopped.
//!
//! MCP hosts kill a server moments after asking it to exit, or without asking. So the process that they start is only a
//! stand-in, which starts the real shim. The shim takes the stand-in's end as a request to stop.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::process::ExitCode;

use anyhow::{Context, Result};
use futures::future::OptionFuture;
use tempfile::NamedTempFile;
use tokio::process::Command;
use tokio::task::spawn_blocking;

use crate::COULD_NOT_RUN;
use crate::platform::stop_signal;
use crate::settings::{Config, variable};

/// The variable that names the lifeline: a file that the stand-in keeps locked for as long as the shim is to run.
const LIFELINE: &str = "SANDBRIDGE_LIFELINE";

/// Whether this process should be a stand-in, as it should if sessions are kept and it is not the real shim.
/// A terminal rules that out: the shim gets its own process group, and only the foreground group can read there.
pub fn is_needed(config: &Config) -> bool {
    !config.shared.keep_for.is_zero() && variable(LIFELINE).is_none() && !io::stdin().is_terminal()
}

pub async fn stand_in() -> Result<ExitCode> {
    let stop = stop_signal()?;
    let lifeline = NamedTempFile::new()?;
    lifeline.as_file().lock()?;
    let mut command = Command::new(std::env::current_exe()?);
    command.args(std::env::args_os().skip(1)).env(LIFELINE, lifeline.path()).process_group(0);
    let mut shim = command.spawn().context("Sandbridge could not start itself")?;
    tokio::select! {
        _ = shim.wait() => {}
        _ = stop => drop(lifeline),
    }
    let code = shim.wait().await?.code().and_then(|code| u8::try_from(code).ok());
    Ok(code.unwrap_or(COULD_NOT_RUN).into())
}

/// Waits until this shim's stand-in has exited or been told to stop. With no stand-in, it waits for ever.
pub async fn released() {
    let wait = |path: String| {
        spawn_blocking(move || {
            let lifeline = File::open(&path)?;
            std::fs::remove_file(path).and_then(|()| lifeline.lock())
        })
    };
    if OptionFuture::from(variable(LIFELINE).map(wait)).await.is_none() {
        std::future::pending::<()>().await;
    }
}
