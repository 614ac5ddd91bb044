//! Starts the guest and serves its API: HTTP/2 on stdio, or HTTP/1.1 on a port.

use std::convert::Infallible;
use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::io;
use std::net::SocketAddr;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::rc::Rc;
use std::time::Duration;

use hyper::server::conn::http2;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Resource, Rlimit, setrlimit};
use sandbridge_protocol::guest::TOKEN_VARIABLE;
use tokio::net::TcpListener;
use tokio::net::unix::pipe;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::{LocalSet, spawn_local};

use super::Api;
use crate::fatal;
use crate::process::{self, Processes};
use crate::web::serve_http1;

const USAGE: &str =
    "usage: sandbridge-guest (--stdio | --listen ADDRESS) [--user UID:GID] [--max-processes COUNT]";

#[derive(Default)]
pub struct Options {
    listen: Option<SocketAddr>,
    /// The user and group ids to switch to, when the guest is started as root.
    user: Option<(u32, u32)>,
    /// The limit on processes. The guest sets it from inside the sandbox, where the kernel counts only the sandbox's.
    max_processes: Option<u64>,
}

impl Options {
    pub fn parse(arguments: impl Iterator<Item = OsString>) -> io::Result<Self> {
        Self::try_parse(arguments).ok_or_else(|| io::Error::other(USAGE))
    }

    fn try_parse(arguments: impl Iterator<Item = OsString>) -> Option<Self> {
        let mut arguments = arguments.map(|argument| argument.to_string_lossy().into_owned());
        let mut options = Self::default();
        let mut stdio = false;
        while let Some(flag) = arguments.next() {
            match flag.as_str() {
                "--stdio" => stdio = true,
                "--listen" => options.listen = Some(arguments.next()?.parse().ok()?),
                "--user" => {
                    let user = arguments.next()?;
                    let (uid, gid) = user.split_once(':')?;
                    options.user = Some((uid.parse().ok()?, gid.parse().ok()?));
                }
                "--max-processes" => options.max_processes = Some(arguments.next()?.parse().ok()?),
                _ => return None,
            }
        }
        (stdio != options.listen.is_some()).then_some(options)
    }
}

pub fn run(options: &Options) -> io::Result<()> {
    fatal::end_on_panic();
    provide_shared_memory();
    let processes = Rc::new(Processes::take_charge()?);
    if let Some((uid, gid)) = options.user {
        process::become_user(uid, gid)?;
    }
    if let limit @ Some(_) = options.max_processes {
        // The error is ignored: this fails only if the limit is already lower.
        let _ = setrlimit(Resource::Nproc, Rlimit { current: limit, maximum: limit });
    }
    if options.listen.is_none() {
        std::thread::Builder::new().stack_size(64 << 10).spawn(leave_after_host)?;
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    LocalSet::new().block_on(&runtime, async {
        spawn_local(Rc::clone(&processes).reap(signal(SignalKind::child())?));
        let mut terminate = signal(SignalKind::terminate())?;
        let serving = async {
            match options.listen {
                Some(address) => serve_port(address, Rc::clone(&processes)).await,
                None => serve_stdio(Rc::clone(&processes)).await,
            }
        };
        let failed = async {
            let cause = fatal::cause().await;
            // This pause gives open replies time to send the cause to the host.
            tokio::time::sleep(Duration::from_millis(200)).await;
            cause
        };
        let result = tokio::select! {
            result = serving => result,
            // On stdio the host says when to end, since a shutdown signals every process before the session has been saved.
            _ = terminate.recv(), if options.listen.is_some() => Ok(()),
            cause = failed => Err(io::Error::other(cause)),
        };
        processes.kill_all().await;
        result
    })
}

/// Creates `/dev/shm` if it is missing, as in Cloudflare's containers. Python cannot make a process pool without it.
fn provide_shared_memory() {
    if rustix::process::getpid().is_init() && fs::create_dir("/dev/shm").is_ok() {
        let _ = fs::set_permissions("/dev/shm", Permissions::from_mode(0o1777));
    }
}

async fn serve_stdio(processes: Rc<Processes>) -> io::Result<()> {
    // Container engines give us either pipes or sockets. Both are read and written alike, so the type is not checked.
    let input = pipe::Receiver::from_owned_fd_unchecked(nonblocking(io::stdin())?)?;
    let output = pipe::Sender::from_owned_fd_unchecked(nonblocking(io::stdout())?)?;
    let api = Rc::new(Api::new(processes, None));
    let service = service_fn(move |request| {
        let api = Rc::clone(&api);
        async move { Ok::<_, Infallible>(api.handle(request).await) }
    });
    let link = TokioIo::new(tokio::io::join(input, output));
    // However the link ends, the host is gone and there is nobody to tell.
    let _ = http2::Builder::new(LocalExecutor)
        .max_concurrent_streams(None)
        // This limit is large because a single header can hold all the headers of a relayed response.
        .max_header_list_size(256 << 10)
        // One stalled download must not use up the window that every request shares.
        .initial_stream_window_size(256 << 10)
        .initial_connection_window_size(64 << 20)
        .serve_connection(link, service)
        .await;
    Ok(())
}

/// Exits the process a few seconds after the host closes stdin.
/// This is a fallback: the main thread normally shuts down cleanly first, unless the code has found a way to stall it.
fn leave_after_host() {
    let stdin = io::stdin();
    let mut stdin = [PollFd::new(&stdin, PollFlags::HUP)];
    // This polls repeatedly instead of blocking once, because on macOS the first data to arrive would use up the wait.
    while poll(&mut stdin, Some(&Timespec::default())).is_err()
        || !stdin[0].revents().contains(PollFlags::HUP)
    {
        std::thread::sleep(Duration::from_secs(1));
    }
    std::thread::sleep(Duration::from_secs(3));
    #[expect(clippy::exit, reason = "the thread that would return is stuck")]
    std::process::exit(1);
}

fn nonblocking(stream: impl AsFd) -> io::Result<OwnedFd> {
    rustix::io::ioctl_fionbio(&stream, true)?;
    stream.as_fd().try_clone_to_owned()
}

async fn serve_port(address: SocketAddr, processes: Rc<Processes>) -> io::Result<()> {
    let token = std::env::var(TOKEN_VARIABLE).ok().filter(|token| !token.is_empty());
    let token =
        token.ok_or_else(|| io::Error::other(format!("--listen needs {TOKEN_VARIABLE}")))?;
    let api = Rc::new(Api::new(processes, Some((address.port(), token))));
    let listener = TcpListener::bind(address).await?;
    serve_http1(listener, move |request| {
        let api = Rc::clone(&api);
        async move { api.handle(request).await }
    })
    .await;
    Ok(())
}

/// Lets hyper spawn its tasks on this thread, so that they need not be `Send`.
#[derive(Clone, Copy)]
struct LocalExecutor;

impl<F: Future + 'static> hyper::rt::Executor<F> for LocalExecutor {
    fn execute(&self, future: F) {
        spawn_local(future);
    }
}
