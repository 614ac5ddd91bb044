//! The template: one bubblewrap sandbox that runs no code, and from which the usual sandboxes are forked.
//!
//! Most of bubblewrap's time goes on mounts that are the same for every sandbox. The template has those already. A
//! fork of it takes new namespaces, adds the few mounts that are its own, gives up its privileges and becomes a guest.
//!
//! | Part | Job |
//! |---|---|
//! | This file | In the shim: starting a template, and asking it for a guest |
//! | [`plan`] | Dividing a sandbox's mounts between the template and its fork |
//! | [`program`] | The template's own program |
//! | [`confine`] | What a fork does to become a sandbox |
//! | [`descriptors`] | Passing descriptors between them |

mod confine;
mod descriptors;
mod plan;
mod program;

use std::cell::RefCell;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;
use std::process::Stdio;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use async_trait::async_trait;
use rustix::process::{Signal, pidfd_send_signal};
use tokio::io::unix::AsyncFd;
use tokio::io::{AsyncWriteExt, Interest};
use tokio::net::UnixStream;
use tokio::time::timeout;

use super::policy::{GUEST, Policy};
use crate::local::process::{Pipes, Process, Started, spawn};
use crate::machine::Machine;
use plan::Shared;
pub use program::{FLAG, main};

/// How long sandboxes do without a template once one has failed. The cause may have been a passing shortage.
const RETRY_AFTER: Duration = Duration::from_mins(5);

/// The current template. It is replaced when a sandbox needs other mounts, or when a mount's source has been replaced.
pub struct Templates {
    machine: Rc<Machine>,
    bwrap: PathBuf,
    current: RefCell<Option<Template>>,
}

struct Template {
    shared: Shared,
    /// The socket on which it is asked for forks, or the time when it failed.
    /// When the socket closes, the template waits for its last sandbox and ends.
    socket: Result<Rc<UnixStream>, Instant>,
}

impl Templates {
    pub fn new(machine: Rc<Machine>, bwrap: PathBuf) -> Self {
        Self { machine, bwrap, current: RefCell::default() }
    }

    /// Starts a guest from the template. Gives `None` if templates do not work here, as where AppArmor lets no program
    /// but bubblewrap itself make namespaces.
    pub async fn start_guest(&self, policy: &Policy, member_lists: &[File]) -> Option<Started> {
        let (shared, own) = plan::divide(policy, &self.machine.root);
        let socket = self.socket_for(shared, policy)?;
        let forking = fork(&socket, &own, member_lists);
        let started = timeout(self.machine.config.shared.start_timeout, forking).await;
        let started = started.ok().and_then(Result::ok);
        if started.is_none()
            && let Some(template) = &mut *self.current.borrow_mut()
            && template.socket.as_ref().is_ok_and(|current| Rc::ptr_eq(current, &socket))
        {
            template.socket = Err(Instant::now());
        }
        started
    }

    fn socket_for(&self, shared: Shared, policy: &Policy) -> Option<Rc<UnixStream>> {
        let mut current = self.current.borrow_mut();
        current.take_if(|template| {
            let may_retry = template.socket.as_ref().is_err_and(|it| it.elapsed() > RETRY_AFTER);
            may_retry || template.shared != shared
        });
        let template = current.get_or_insert_with(|| {
            let socket = self.start_template(&shared, policy).map_err(|_| Instant::now());
            Template { shared, socket }
        });
        template.socket.clone().ok()
    }

    fn start_template(&self, shared: &Shared, policy: &Policy) -> Result<Rc<UnixStream>> {
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        let mut command = self.machine.command(&self.bwrap);
        command.env_clear().args(shared.arguments(policy).0).args(["--", GUEST, FLAG]);
        command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null());
        let mut template = spawn(command)?;
        ours.set_nonblocking(true)?;
        let socket = Rc::new(UnixStream::from_std(ours)?);

        let (closing, open) = (self.machine.closing.clone(), Rc::downgrade(&socket));
        let patience = self.machine.config.shared.start_timeout;
        self.machine.tasks.spawn_local(async move {
            closing.run_until_cancelled(template.wait()).await;
            open.upgrade()
                .map(|socket| rustix::net::shutdown(&socket, rustix::net::Shutdown::Both));
            let _ = timeout(patience, template.wait()).await;
        });
        Ok(socket)
    }
}

/// Has the template at `socket` fork a guest, and waits until that is confined.
///
/// The template only passes descriptors on. The fork reads its policy on a socket of its own, and answers there.
async fn fork(socket: &UnixStream, policy: &Policy, member_lists: &[File]) -> Result<Started> {
    let (pipes, streams) = Pipes::new()?;
    let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
    let given = [theirs.as_fd()].into_iter().chain(streams.iter().map(AsFd::as_fd));
    let given: Vec<_> = given.chain(member_lists.iter().map(AsFd::as_fd)).collect();
    socket.async_io(Interest::WRITABLE, || descriptors::send(socket, &given)).await?;
    drop((theirs, streams));

    ours.set_nonblocking(true)?;
    let mut ours = UnixStream::from_std(ours)?;
    ours.write_all(&serde_json::to_vec(policy)?).await?;
    ours.shutdown().await?;
    let answer = ours.async_io(Interest::READABLE, || descriptors::receive(&ours)).await?;
    let process = answer.and_then(|mut it| it.pop()).context("the fork has failed")?;
    Ok(Started { process: Box::new(Fork::new(process)?), pipes, prepare: None })
}

/// A guest that is the template's child, known to us by its process descriptor.
struct Fork(AsyncFd<OwnedFd>);

impl Fork {
    #[expect(unsafe_code, reason = "Tokio has no safe way to wait on a process descriptor")]
    fn new(process: OwnedFd) -> io::Result<Self> {
        // SAFETY: an `OwnedFd` stays open, and the same, until it is dropped.
        Ok(Self(unsafe { AsyncFd::register_with_interest(process, Interest::READABLE) }?))
    }
}

#[async_trait(?Send)]
impl Process for Fork {
    async fn ended(&mut self) {
        let _ = self.0.readable().await;
    }

    fn kill(&self) {
        let _ = pidfd_send_signal(&self.0, Signal::KILL);
    }
}
