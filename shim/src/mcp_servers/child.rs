//! An MCP server as a child process, with its replies checked on the way in.

use std::io;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncWriteExt, BufReader, DuplexStream};
use tokio::process::{ChildStdin, ChildStdout, Command};
use tokio::time::timeout;

use super::unreadable::{error_reply, fault_in};
use crate::platform::stdio::{Line, id_in, read_line};

const MAX_REPLY: u64 = 16 << 20;
/// How long a server has to exit once its stdin has closed, and again after SIGTERM.
const EXIT_GRACE: Duration = Duration::from_secs(2);

/// A server's process.
/// Dropping it kills the whole process group, since a launcher such as npx is not the server itself.
pub struct Child {
    process: tokio::process::Child,
    group: Pid,
}

impl Child {
    /// Starts the server. Returns it with its checked output and its stdin.
    pub fn start(mut command: Command) -> Result<(Self, (DuplexStream, ChildStdin))> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::inherit());
        let mut process = command.process_group(0).spawn()?;
        let group = process.id().and_then(|id| Pid::from_raw(id.cast_signed()));
        let parts = process.stdin.take().zip(process.stdout.take()).zip(group);
        let ((stdin, stdout), group) = parts.context("it has no pipes")?;
        let (checked, messages) = tokio::io::duplex(64 << 10);
        tokio::spawn(check(stdout, checked));
        Ok((Self { process, group }, (messages, stdin)))
    }

    pub async fn let_leave(mut self) {
        if timeout(EXIT_GRACE, self.process.wait()).await.is_err() {
            let _ = kill_process_group(self.group, Signal::TERM);
            let _ = timeout(EXIT_GRACE, self.process.wait()).await;
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let _ = kill_process_group(self.group, Signal::KILL);
    }
}

async fn check(stdout: ChildStdout, mut checked: DuplexStream) -> io::Result<()> {
    let mut stdout = BufReader::new(stdout);
    loop {
        let (fault, line) = match read_line(&mut stdout, MAX_REPLY).await? {
            Line::Whole(line) => (fault_in(&line), line),
            Line::TooLong(start) => {
                (Some(format!("its reply is longer than {MAX_REPLY} bytes")), start)
            }
            Line::End => return Ok(()),
        };
        match fault.map(|fault| (id_in(&line), fault)) {
            None => checked.write_all(&line).await?,
            // With no id we cannot tell which request this answers, so we disconnect, which fails them all.
            Some((id, _)) if id.is_null() => return Ok(()),
            Some((id, fault)) => {
                checked.write_all((error_reply(&id, fault) + "\n").as_bytes()).await?;
            }
        }
    }
}
