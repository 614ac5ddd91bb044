//! A guest as a child process, with HTTP/2 on its stdin and stdout.

use std::io;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use async_trait::async_trait;
use futures::future::OptionFuture;
use http::{Request, Response};
use hyper::client::conn::http2;
use hyper::rt::Executor;
use hyper_util::rt::TokioIo;
use sandbridge_protocol::describe_error;
use sandbridge_service::Body;
use sandbridge_service::backend::Link;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::process::Command;
use tokio::sync::{SetOnce, oneshot};
use tokio::task::spawn_local;
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::process::{Pipes, Process, Started};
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
        let Launch { start, advice, force, cleanup } = launch;
        let stop = machine.closing.child_token();
        let last_words = Rc::new(SetOnce::new());
        let (give_pipes, pipes) = oneshot::channel();
        let stopped = stop.clone();
        let words = Rc::clone(&last_words);
        // One task both starts the guest and clears up after it, so nothing is left if our caller goes away.
        machine.tasks.spawn_local(async move {
            let said = match stopped.run_until_cancelled(start).await {
                Some(Ok(Started { process, pipes: Pipes { stdin, stdout, stderr }, prepare })) => {
                    stopped.run_until_cancelled(OptionFuture::from(prepare)).await;
                    let _ = give_pipes.send(tokio::io::join(stdout, stdin));
                    see_out(process, stderr, force, &stopped).await
                }
                Some(Err(error)) => format!("{error:#}"),
                None => "Sandbridge is exiting".to_owned(),
            };
            stopped.cancel();
            OptionFuture::from(cleanup).await;
            let _ = words
                .set(advice(&said).map_or_else(|| said.clone(), |fix| format!("{said}. {fix}")));
            drop(directories);
        });

        let executor = Until(stop.clone());
        let stop = stop.drop_guard();
        let Ok(pipes) = pipes.await else { bail!("{}", last_words.wait().await) };
        let handshake = http2::Builder::new(executor.clone())
            // One stalled download must not use up the window that every request shares.
            .initial_stream_window_size(512 << 10)
            .initial_connection_window_size(64 << 20)
            // This limit is high because one header can carry all the headers of a proxied response.
            .max_header_list_size(256 << 10)
            .handshake(TokioIo::new(pipes));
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

/// Waits until the guest has ended or `stop` is cancelled, and makes sure that it ends. Returns what it wrote to stderr.
async fn see_out(
    mut process: Box<dyn Process>,
    stderr: pipe::Receiver,
    force: Option<Command>,
    stop: &CancellationToken,
) -> String {
    let complaints = spawn_local(read_complaints(stderr));
    stop.run_until_cancelled(process.ended()).await;
    if timeout(EXIT_GRACE, process.ended()).await.is_err() {
        if let Some(mut force) = force {
            let _ = timeout(EXIT_GRACE, force.output()).await;
        }
        process.kill();
        let _ = timeout(EXIT_GRACE, process.ended()).await;
    }
    // The wait is short, since a process that the guest left running may hold the pipe open.
    let said = timeout(Duration::from_millis(200), complaints).await;
    said.ok().and_then(Result::ok).unwrap_or_default()
}

async fn read_complaints(mut stderr: pipe::Receiver) -> String {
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
