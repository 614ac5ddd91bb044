//! A guest as a child process, with HTTP/2 on its stdin and stdout.

use std::io;
use std::process::Stdio;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use async_trait::async_trait;
use http::{Request, Response};
use hyper::client::conn::http2;
use hyper::rt::Executor;
use hyper_util::rt::TokioIo;
use rustix::process::{Pid, Signal, kill_process_group};
use sandbridge_protocol::describe_error;
use sandbridge_service::Body;
use sandbridge_service::backend::Link;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, Command};
use tokio::sync::SetOnce;
use tokio::task::spawn_local;
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{Directories, Launch};
use crate::body::{Outgoing, incoming};
use crate::machine::Machine;

/// How long a guest has to leave by itself once its stdin has closed.
const EXIT_GRACE: Duration = Duration::from_secs(5);
const MAX_LAST_WORDS: u64 = 2000;

/// The connection to a guest that is a child process. Dropping it ends the guest too.
pub struct ChildLink {
    sender: http2::SendRequest<Outgoing>,
    stop: DropGuard,
    /// What the guest wrote to stderr, with any advice. It is set once the guest is gone.
    last_words: Rc<SetOnce<String>>,
}

impl ChildLink {
    pub async fn start(
        machine: &Machine,
        directories: Rc<Directories>,
        launch: Launch,
    ) -> Result<Self> {
        let Launch { command, advice, prepare, force, cleanup } = launch;
        let mut child = match spawn(command) {
            Ok(child) => child,
            Err(error) => {
                futures::future::OptionFuture::from(cleanup).await;
                return Err(error);
            }
        };
        let pipes = child.stdout.take().zip(child.stdin.take()).zip(child.stderr.take());
        let ((stdout, stdin), stderr) = pipes.context("the launcher has no pipes")?;

        let stop = machine.closing.child_token();
        let last_words = Rc::new(SetOnce::new());
        let stopped = stop.clone();
        let words = Rc::clone(&last_words);
        machine.tasks.spawn_local(async move {
            let complaints = spawn_local(read_complaints(stderr));
            stopped.run_until_cancelled(child.wait()).await;
            end(&mut child, force).await;
            // The wait is short, since a process that the guest left running may hold the pipe open.
            let said = timeout(Duration::from_millis(200), complaints).await;
            let said = said.ok().and_then(Result::ok).unwrap_or_default();
            stopped.cancel();
            futures::future::OptionFuture::from(cleanup).await;
            let _ = words
                .set(advice(&said).map_or_else(|| said.clone(), |fix| format!("{said}. {fix}")));
            drop(directories);
        });

        let executor = Until(stop.clone());
        let stop = stop.drop_guard();
        futures::future::OptionFuture::from(prepare).await;
        let handshake = http2::Builder::new(executor.clone())
            // One stalled download must not use up the window that every request shares.
            .initial_stream_window_size(512 << 10)
            .initial_connection_window_size(64 << 20)
            // This limit is high because one header can carry all the headers of a proxied response.
            .max_header_list_size(256 << 10)
            .handshake(TokioIo::new(tokio::io::join(stdout, stdin)));
        let Ok((sender, connection)) = handshake.await else {
            drop(stop);
            return Err(anyhow!(
                "the sandbox did not start: its launcher ended. {}",
                last_words.wait().await
            ));
        };
        executor.execute(connection);
        Ok(Self { sender, stop, last_words })
    }
}

#[async_trait(?Send)]
impl Link for ChildLink {
    async fn fetch(&self, mut request: Request<Body>) -> io::Result<Response<Body>> {
        *request.uri_mut() =
            format!("http://guest{}", request.uri()).parse().map_err(io::Error::other)?;
        match self.sender.clone().try_send_request(request.map(Outgoing)).await {
            Ok(response) => Ok(response.map(incoming)),
            Err(mut error) => {
                let is_unsent = error.take_message().is_some();
                let kind =
                    if is_unsent { io::ErrorKind::NotConnected } else { io::ErrorKind::Other };
                Err(io::Error::new(kind, describe_error(&error.into_error())))
            }
        }
    }

    fn is_alive(&self) -> bool {
        !self.sender.is_closed() && !self.stop.token().is_cancelled()
    }

    async fn destroy(&self) -> String {
        self.stop.token().cancel();
        self.last_words.wait().await.clone()
    }
}

/// Starts `command` in a new Unix session, so that it has no terminal to type into and can be killed as a group.
/// It ignores SIGTERM, which some MCP hosts send to every descendant, so that it lasts until its session has been saved.
#[expect(unsafe_code, reason = "there is no safe way to start a session")]
fn spawn(mut command: Command) -> Result<Child> {
    // SAFETY: the closure makes only system calls.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGTERM, libc::SIG_IGN);
            Ok(rustix::process::setsid().map(drop)?)
        })
    };
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    child.with_context(|| {
        format!("{} could not be started", command.as_std().get_program().display())
    })
}

async fn end(child: &mut Child, force: Option<Command>) {
    if timeout(EXIT_GRACE, child.wait()).await.is_ok() {
        return;
    }
    if let Some(mut force) = force {
        let _ = timeout(EXIT_GRACE, force.output()).await;
    }
    if let Some(group) = child.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
        let _ = kill_process_group(group, Signal::KILL);
    }
    let _ = timeout(EXIT_GRACE, child.wait()).await;
}

async fn read_complaints(mut stderr: ChildStderr) -> String {
    let mut start = Vec::new();
    let _ = (&mut stderr).take(MAX_LAST_WORDS).read_to_end(&mut start).await;
    let _ = tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await;
    String::from_utf8_lossy(&start).trim().trim_end_matches('.').to_owned()
}

/// Runs a connection's tasks until it is told to stop, which closes the pipes that they own.
#[derive(Clone)]
struct Until(CancellationToken);

impl<F: Future + 'static> Executor<F> for Until {
    fn execute(&self, task: F) {
        spawn_local(self.0.clone().run_until_cancelled_owned(task));
    }
}
