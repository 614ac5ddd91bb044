//! Serves a bridge's routes on a socket. No peer can hold a connection for long by saying nothing.

use std::cell::Cell;
use std::convert::Infallible;
use std::io;
use std::pin::pin;
use std::rc::{Rc, Weak};
use std::time::Duration;

use futures::{StreamExt, stream};
use http::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use rustix::process::{Resource, getrlimit};
use sandbridge_service::Body;
use sandbridge_service::routes::Bridge;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::{Outgoing, incoming};

const MAX_CONNECTIONS: u64 = 1024;
/// For a request's headers, and so also for the silence between requests.
const HEAD_PATIENCE: Duration = Duration::from_secs(15);
/// How far a body may fall behind the least rate.
const BODY_PATIENCE: Duration = Duration::from_secs(20);
const BYTES_EACH_SECOND: u32 = 1000;
/// What is left of either patience once the server is stopping.
const LAST_CHANCE: Duration = Duration::from_secs(1);

struct Connection {
    /// `None` while a request is being answered.
    idle_since: Cell<Option<Instant>>,
    evicted: CancellationToken,
}

/// Keeps its connection from counting as idle.
struct Busy(Rc<Connection>);

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.idle_since.set(Some(Instant::now()));
    }
}

/// Accepts connections until `stop`. Requests under way go on, and the result can wait for them.
pub async fn serve(listener: TcpListener, bridge: Rc<Bridge>, stop: impl Future) -> TaskTracker {
    let (tasks, stopping, mut open) = (TaskTracker::new(), CancellationToken::new(), Vec::new());
    // Sandboxes need descriptors too.
    let most = getrlimit(Resource::Nofile)
        .current
        .map_or(MAX_CONNECTIONS, |it| MAX_CONNECTIONS.min(it / 2));
    let accepting = async {
        loop {
            let socket = accept(&listener).await;
            make_room(&mut open, most).await;
            let idle_since = Some(Instant::now()).into();
            let connection = Rc::new(Connection { idle_since, evicted: CancellationToken::new() });
            open.push(Rc::downgrade(&connection));
            tasks.spawn_local(connection.serve(socket, Rc::clone(&bridge), stopping.clone()));
        }
    };
    tokio::select! {
        () = accepting => {}
        _ = stop => {}
    }
    stopping.cancel();
    tasks.close();
    tasks
}

/// Closes the connection that has been idle for longest, or else waits for one to be.
async fn make_room(open: &mut Vec<Weak<Connection>>, most: u64) {
    loop {
        open.retain(|it| it.upgrade().is_some_and(|it| !it.evicted.is_cancelled()));
        if (open.len() as u64) < most {
            return;
        }
        let idle = open.iter().filter_map(Weak::upgrade).filter(|it| it.idle_since.get().is_some());
        idle.min_by_key(|it| it.idle_since.get()).inspect(|oldest| oldest.evicted.cancel());
        sleep(Duration::from_millis(1)).await;
    }
}

impl Connection {
    async fn serve(
        self: Rc<Self>,
        socket: TcpStream,
        bridge: Rc<Bridge>,
        stopping: CancellationToken,
    ) {
        let service = service_fn(|request: Request<Incoming>| {
            self.idle_since.set(None);
            let busy = Busy(Rc::clone(&self));
            let request = request.map(|body| impatient(incoming(body), stopping.clone()));
            let response = Rc::clone(&bridge).handle(request);
            async move {
                Ok::<_, Infallible>(response.await.map(|body| Outgoing(busy.until_end_of(body))))
            }
        });
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(HEAD_PATIENCE);
        let mut serving = pin!(builder.serve_connection(TokioIo::new(socket), service));
        tokio::select! {
            _ = &mut serving => return,
            () = self.evicted.cancelled() => {}
            () = stopping.cancelled() => {}
        }
        // That ends it once a reply has been sent, but would wait for a request that has only begun.
        serving.as_mut().graceful_shutdown();
        let silence = async {
            while self.idle_since.get().is_none_or(|since| since.elapsed() < LAST_CHANCE) {
                sleep(LAST_CHANCE / 4).await;
            }
        };
        tokio::select! {
            biased;
            _ = serving => {}
            () = silence => {}
        }
    }
}

impl Busy {
    fn until_end_of(self, body: Body) -> Body {
        match body {
            Body::Whole(_) => body,
            Body::Streamed(chunks) => Body::streamed(chunks.inspect(move |_| _ = &self)),
        }
    }
}

fn impatient(body: Body, stopping: CancellationToken) -> Body {
    Body::streamed(stream::try_unfold(
        (body, stopping, BODY_PATIENCE),
        async |(mut body, stopping, patience)| {
            let (began, stalled) = (Instant::now(), || {
                io::Error::new(io::ErrorKind::TimedOut, "its sender has stalled")
            });
            let chunk = tokio::select! {
                biased;
                chunk = body.next() => chunk.transpose()?,
                () = sleep(patience) => return Err(stalled()),
                () = async { stopping.cancelled().await; sleep(LAST_CHANCE).await } => return Err(stalled()),
            };
            Ok(chunk.map(|chunk| {
                let earned = Duration::from_secs(chunk.len() as u64) / BYTES_EACH_SECOND;
                let patience =
                    (patience + earned).saturating_sub(began.elapsed()).min(BODY_PATIENCE);
                (chunk, (body, stopping, patience))
            }))
        },
    ))
}

pub async fn accept(listener: &TcpListener) -> TcpStream {
    loop {
        if let Ok((socket, _)) = listener.accept().await {
            let _ = socket.set_nodelay(true);
            return socket;
        }
        // Out of descriptors, most likely, which passes.
        sleep(Duration::from_millis(50)).await;
    }
}
