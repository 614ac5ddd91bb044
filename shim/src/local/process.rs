//! The process that holds a guest, and its three pipes.

use std::io;
use std::os::fd::OwnedFd;

use anyhow::{Context, Result};
use async_trait::async_trait;
use futures::future::LocalBoxFuture;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::net::unix::pipe;
use tokio::process::{Child, Command};

#[async_trait(?Send)]
pub trait Process {
    /// Waits until the process has ended. Safe to cancel.
    async fn ended(&mut self);
    fn kill(&self);
}

/// Our ends of a process's standard streams.
pub struct Pipes {
    pub stdin: pipe::Sender,
    pub stdout: pipe::Receiver,
    pub stderr: pipe::Receiver,
}

impl Pipes {
    /// Also returns the process's own ends, in the order of their descriptors.
    pub fn new() -> io::Result<(Self, [OwnedFd; 3])> {
        let (input, stdin) = io::pipe()?;
        let (stdout, output) = io::pipe()?;
        let (stderr, errors) = io::pipe()?;
        let ours = Self {
            stdin: pipe::Sender::from_owned_fd(stdin.into())?,
            stdout: pipe::Receiver::from_owned_fd(stdout.into())?,
            stderr: pipe::Receiver::from_owned_fd(stderr.into())?,
        };
        Ok((ours, [input.into(), output.into(), errors.into()]))
    }
}

/// A guest that has been started, and that speaks on its stdin and stdout.
pub struct Started {
    pub process: Box<dyn Process>,
    pub pipes: Pipes,
    /// Work to do before the guest is set up.
    pub prepare: Option<LocalBoxFuture<'static, ()>>,
}

impl Started {
    pub fn by(mut command: Command) -> Result<Self> {
        let (pipes, [stdin, stdout, stderr]) = Pipes::new()?;
        command.stdin(stdin).stdout(stdout).stderr(stderr);
        Ok(Self { process: Box::new(spawn(command)?), pipes, prepare: None })
    }
}

/// Starts `command` in a new Unix session, so that it has no terminal to type into and can be killed as a group.
/// It ignores SIGTERM, which some MCP hosts send to every descendant, so that it lasts until its session has been saved.
#[expect(unsafe_code, reason = "there is no safe way to start a session")]
pub fn spawn(mut command: Command) -> Result<Child> {
    // SAFETY: the closure makes only system calls.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGTERM, libc::SIG_IGN);
            Ok(rustix::process::setsid().map(drop)?)
        })
    };
    command.spawn().with_context(|| {
        format!("{} could not be started", command.as_std().get_program().display())
    })
}

#[async_trait(?Send)]
impl Process for Child {
    async fn ended(&mut self) {
        let _ = self.wait().await;
    }

    fn kill(&self) {
        if let Some(group) = self.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}
