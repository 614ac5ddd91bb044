//! One connection to a bridge's routes, and how long its peer may keep it waiting.

use std::cell::Cell;
use std::convert::Infallible;
use std::io;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures::{StreamExt, stream};
use http::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use sandbridge_service::Body;
use sandbridge_service::routes::Bridge;
use tokio::io::{AsyncWrite, join};
use tokio::net::TcpStream;
use tokio::net::tcp::OwnedWriteHalf;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use crate::body::{Outgoing, incoming};

/// For a request's headers, and so also for the silence between requests.
const HEAD_TIMEOUT: Duration = Duration::from_secs(15);
/// How far a body may fall behind the least rate.
const BODY_TIMEOUT: Duration = Duration::from_secs(20);
const BYTES_EACH_SECOND: u32 = 1000;
/// Once it is closing, how long its peer may send nothing, and how long it may read nothing.
const SILENCE: Duration = Duration::from_secs(1);
const DEAFNESS: Duration = Duration::from_secs(10);

pub struct Connection {
    /// Has it end with its reply, or as soon as it is expendable.
    pub closing: CancellationToken,
    /// When it will be expendable, while it has no request.
    idle: Cell<Option<Instant>>,
    /// The same, while a body waits for its peer.
    stalled: Cell<Option<Instant>>,
}

impl Connection {
    pub fn new(closing: CancellationToken) -> Rc<Self> {
        Rc::new(Self {
            closing,
            idle: Some(Instant::now() + SILENCE).into(),
            stalled: Cell::new(None),
        })
    }

    /// `None` while it is the peer that waits.
    pub fn expendable_at(&self) -> Option<Instant> {
        self.stalled.get().or(self.idle.get())
    }

    pub async fn serve(self: Rc<Self>, socket: TcpStream, bridge: Rc<Bridge>) {
        let service = service_fn(|request: Request<Incoming>| {
            self.idle.set(None);
            let busy = Busy(Rc::clone(&self));
            let response =
                Rc::clone(&bridge).handle(request.map(|body| self.impatient(incoming(body))));
            async move {
                Ok::<_, Infallible>(response.await.map(|body| Outgoing(busy.until_end_of(body))))
            }
        });
        let (reader, writer) = socket.into_split();
        let socket = TokioIo::new(join(reader, Watched(writer, Rc::clone(&self))));
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT);
        let mut serving = pin!(builder.serve_connection(socket, service));
        if self.closing.run_until_cancelled(&mut serving).await.is_some() {
            return;
        }
        serving.as_mut().graceful_shutdown();
        while timeout(SILENCE / 4, &mut serving).await.is_err()
            && self.expendable_at().is_none_or(|time| Instant::now() < time)
        {}
    }

    fn impatient(self: &Rc<Self>, body: Body) -> Body {
        let next = async |(mut body, connection, patience): (Body, Rc<Self>, Duration)| {
            let began = Instant::now();
            connection.stalled.set(Some(began + SILENCE));
            let chunk = timeout(patience, body.next()).await;
            connection.stalled.set(None);
            let chunk = chunk
                .map_err(|_| io::Error::new(io::ErrorKind::TimedOut, "its sender has stalled"))?;
            Ok(chunk.transpose()?.map(|chunk| {
                let earned = Duration::from_secs(chunk.len() as u64) / BYTES_EACH_SECOND;
                let patience =
                    (patience + earned).saturating_sub(began.elapsed()).min(BODY_TIMEOUT);
                (chunk, (body, connection, patience))
            }))
        };
        Body::streamed(stream::try_unfold((body, Rc::clone(self), BODY_TIMEOUT), next))
    }
}

/// Keeps its connection from counting as idle.
struct Busy(Rc<Connection>);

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
        self.0.idle.set(Some(Instant::now() + SILENCE));
    }
}

/// Notes when the peer is not reading.
struct Watched(OwnedWriteHalf, Rc<Connection>);

impl AsyncWrite for Watched {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.0).poll_write(context, bytes);
        let since_when =
            |stalled: Option<Instant>| stalled.unwrap_or_else(|| Instant::now() + DEAFNESS);
        self.1.stalled.update(|stalled| written.is_pending().then(|| since_when(stalled)));
        written
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}
