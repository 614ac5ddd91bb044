//! One connection to a server of ours, and how long its peer may keep it waiting.

use std::convert::Infallible;
use std::io;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll};
use std::time::Duration;

use futures::{StreamExt, stream};
use http::header::CONNECTION;
use http::{Request, Response, StatusCode};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use sandbridge_service::{Body, reply};
use tokio::io::{AsyncWrite, join};
use tokio::net::TcpStream;
use tokio::net::tcp::OwnedWriteHalf;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use crate::body::{Outgoing, incoming};

/// How long a request's headers may take, and so also the silence between requests.
const HEAD_TIMEOUT: Duration = Duration::from_secs(15);
/// How far a request's body may fall behind the minimum rate, `BYTES_EACH_SECOND`.
const BODY_TIMEOUT: Duration = Duration::from_secs(20);
const BYTES_EACH_SECOND: u32 = 1000;
/// How long the peer of a connection that is closing may send nothing.
const SILENCE: Duration = Duration::from_secs(1);
/// How long the peer of a connection that is closing may read nothing.
const UNREAD_TIMEOUT: Duration = Duration::from_secs(10);

/// What answers a server's requests.
pub trait Handler: 'static {
    /// Whether every reply must be the handler's. hyper answers by itself a request that it cannot parse.
    /// To prevent that, a connection takes one request, and nothing is written until that has reached the handler.
    const WRITES_EVERY_REPLY: bool;

    fn handle(self: Rc<Self>, request: Request<Body>) -> impl Future<Output = Response<Body>>;
}

/// One client's connection. It is expendable, and so may be closed, once its peer has kept it waiting too long.
pub struct Connection {
    /// Cancelling this has the connection end with its reply, or as soon as it is expendable.
    pub closing: CancellationToken,
    /// The state is behind a `Mutex` only because hyper upgrades only sockets that are `Send`.
    state: Mutex<State>,
}

struct State {
    has_had_request: bool,
    /// When the connection becomes expendable. It is set only while no request is under way.
    idle: Option<Instant>,
    /// When the connection becomes expendable. It is set only while a body is waiting for the peer.
    stalled: Option<Instant>,
}

impl Connection {
    pub fn new(closing: CancellationToken) -> Arc<Self> {
        let state =
            State { has_had_request: false, idle: Some(Instant::now() + SILENCE), stalled: None };
        Arc::new(Self { closing, state: Mutex::new(state) })
    }

    /// When the connection may be closed to make room. It is `None` while the peer waits for us.
    pub fn expendable_at(&self) -> Option<Instant> {
        let state = self.state();
        state.stalled.or(state.idle)
    }

    pub async fn serve<H: Handler>(self: Arc<Self>, socket: TcpStream, handler: Rc<H>) {
        let service = service_fn(|request: Request<Incoming>| {
            let busy = self.begin_request();
            let response =
                Rc::clone(&handler).handle(request.map(|body| self.timed(incoming(body))));
            async move {
                let mut response = response.await;
                if H::WRITES_EVERY_REPLY && response.status() != StatusCode::SWITCHING_PROTOCOLS {
                    response = reply::with_header(response, CONNECTION, "close");
                }
                Ok::<_, Infallible>(response.map(|body| Outgoing(busy.until_end_of(body))))
            }
        });
        let (reader, writer) = socket.into_split();
        let writer =
            Watched { writer, connection: Arc::clone(&self), needs_request: H::WRITES_EVERY_REPLY };
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT);
        let mut serving = pin!(
            builder.serve_connection(TokioIo::new(join(reader, writer)), service).with_upgrades()
        );
        if self.closing.run_until_cancelled(&mut serving).await.is_some() {
            return;
        }
        serving.as_mut().graceful_shutdown();
        while timeout(SILENCE / 4, &mut serving).await.is_err()
            && self.expendable_at().is_none_or(|time| Instant::now() < time)
        {}
    }

    fn begin_request(self: &Arc<Self>) -> Busy {
        let mut state = self.state();
        state.has_had_request = true;
        state.idle = None;
        Busy(Arc::clone(self))
    }

    /// Wraps a request's body so that it fails if its sender falls too far behind the minimum rate.
    fn timed(self: &Arc<Self>, body: Body) -> Body {
        let next = async |(mut body, connection, time_left): (Body, Arc<Self>, Duration)| {
            let began = Instant::now();
            connection.state().stalled = Some(began + SILENCE);
            let chunk = timeout(time_left, body.next()).await;
            connection.state().stalled = None;
            let chunk = chunk
                .map_err(|_| io::Error::new(io::ErrorKind::TimedOut, "its sender has stalled"))?;
            Ok(chunk.transpose()?.map(|chunk| {
                let earned = Duration::from_secs(chunk.len() as u64) / BYTES_EACH_SECOND;
                let time_left =
                    (time_left + earned).saturating_sub(began.elapsed()).min(BODY_TIMEOUT);
                (chunk, (body, connection, time_left))
            }))
        };
        Body::streamed(stream::try_unfold((body, Arc::clone(self), BODY_TIMEOUT), next))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A guard that keeps its connection from counting as idle while a request is under way.
struct Busy(Arc<Connection>);

impl Busy {
    fn until_end_of(self, body: Body) -> Body {
        match body {
            Body::Whole(_) => body,
            Body::Streamed(chunks) => Body::streamed(chunks.inspect(move |_| _ = &self)),
        }
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.state().idle = Some(Instant::now() + SILENCE);
    }
}

/// A connection's output. It notes when the peer is not reading.
struct Watched {
    writer: OwnedWriteHalf,
    connection: Arc<Connection>,
    /// Whether to refuse writes until a request has reached the handler.
    needs_request: bool,
}

impl AsyncWrite for Watched {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        if self.needs_request && !self.connection.state().has_had_request {
            return Poll::Ready(Err(io::ErrorKind::InvalidData.into()));
        }
        let written = Pin::new(&mut self.writer).poll_write(context, bytes);
        let stalled = &mut self.connection.state().stalled;
        if written.is_pending() {
            stalled.get_or_insert_with(|| Instant::now() + UNREAD_TIMEOUT);
        } else {
            *stalled = None;
        }
        written
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.writer).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.writer).poll_shutdown(context)
    }
}
