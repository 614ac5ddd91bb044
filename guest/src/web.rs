//! Helpers for HTTP bodies, replies and connections.

use std::convert::Infallible;
use std::io;
use std::time::Duration;

use bytes::Bytes;
use futures::FutureExt;
use futures::stream::{self, LocalBoxStream, Stream, StreamExt, TryStreamExt};
use http::header::UPGRADE;
use http::{HeaderMap, Request, Response, StatusCode};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use sandbridge_protocol::Failure;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::spawn_local;

pub type Body = StreamBody<LocalBoxStream<'static, io::Result<Frame<Bytes>>>>;

pub async fn serve_http1<H, R>(listener: TcpListener, handle: H)
where
    H: Fn(Request<Incoming>) -> R + Clone + 'static,
    R: Future<Output = Response<Body>> + 'static,
{
    accept_each(listener, |socket| serve_connection(socket, handle.clone())).await;
}

/// Gives each connection to `serve`, in a task of its own.
pub async fn accept_each<S: Future + 'static>(
    listener: TcpListener,
    serve: impl Fn(TcpStream) -> S,
) {
    loop {
        let Ok((socket, _)) = listener.accept().await else {
            // Accepting most likely failed for lack of descriptors, which is temporary.
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        let _ = socket.set_nodelay(true);
        spawn_local(serve(socket));
    }
}

pub async fn serve_connection<R: Future<Output = Response<Body>> + 'static>(
    socket: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    handle: impl Fn(Request<Incoming>) -> R,
) {
    let service = service_fn(move |request| handle(request).map(Ok::<_, Infallible>));
    // The result is ignored: however the connection ends, there is nobody to tell.
    let _ =
        http1::Builder::new().serve_connection(TokioIo::new(socket), service).with_upgrades().await;
}

/// Makes one request, on a connection of its own.
pub async fn send(socket: TcpStream, request: Request<Body>) -> io::Result<Response<Incoming>> {
    socket.set_nodelay(true)?;
    let sending = async {
        let (mut sender, connection) =
            hyper::client::conn::http1::handshake(TokioIo::new(socket)).await?;
        spawn_local(connection.with_upgrades());
        sender.send_request(request).await
    };
    sending.await.map_err(io::Error::other)
}

pub fn chunks(body: Incoming) -> impl Stream<Item = io::Result<Bytes>> {
    body.into_data_stream().map_err(io::Error::other)
}

pub fn wants_websocket(headers: &HeaderMap) -> bool {
    headers.get(UPGRADE).is_some_and(|kind| kind.as_bytes().eq_ignore_ascii_case(b"websocket"))
}

pub async fn read_bytes(body: Incoming) -> Result<Bytes, Failure> {
    Ok(body.collect().await.map_err(|error| Failure::unknown(error.to_string()))?.to_bytes())
}

pub async fn read_json<T: DeserializeOwned>(body: Incoming) -> Result<T, Failure> {
    serde_json::from_slice(&read_bytes(body).await?)
        .map_err(|error| Failure::invalid(error.to_string()))
}

pub fn json(value: &impl Serialize) -> Response<Body> {
    reply(StatusCode::OK, serde_json::to_vec(value).unwrap_or_default())
}

pub fn reply(status: StatusCode, bytes: impl Into<Bytes>) -> Response<Body> {
    let mut response = streamed(stream::iter([Ok(bytes.into())]));
    *response.status_mut() = status;
    response
}

pub fn streamed(chunks: impl Stream<Item = io::Result<Bytes>> + 'static) -> Response<Body> {
    Response::new(body(chunks))
}

pub fn body(chunks: impl Stream<Item = io::Result<Bytes>> + 'static) -> Body {
    StreamBody::new(chunks.map_ok(Frame::data).boxed_local())
}
