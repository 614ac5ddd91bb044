//! HTTP's bodies and replies, for the guest's API and for its package mirror.

use std::convert::Infallible;
use std::io;
use std::time::Duration;

use bytes::Bytes;
use futures::stream::{self, LocalBoxStream, Stream, StreamExt, TryStreamExt};
use http::{Request, Response, StatusCode};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use sandbridge_protocol::Failure;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::net::TcpListener;
use tokio::task::spawn_local;

pub type Body = StreamBody<LocalBoxStream<'static, io::Result<Frame<Bytes>>>>;

pub async fn serve_http1<H, R>(listener: TcpListener, handle: H)
where
    H: Fn(Request<Incoming>) -> R + Clone + 'static,
    R: Future<Output = Response<Body>> + 'static,
{
    loop {
        let Ok((socket, _)) = listener.accept().await else {
            // Out of descriptors, most likely, which passes.
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        let _ = socket.set_nodelay(true);
        let handle = handle.clone();
        let service = service_fn(move |request| {
            let response = handle(request);
            async move { Ok::<_, Infallible>(response.await) }
        });
        spawn_local(http1::Builder::new().serve_connection(TokioIo::new(socket), service));
    }
}

pub async fn read_json<T: DeserializeOwned>(body: Incoming) -> Result<T, Failure> {
    let bytes = body.collect().await.map_err(|error| Failure::unknown(error.to_string()))?;
    serde_json::from_slice(&bytes.to_bytes()).map_err(|error| Failure::invalid(error.to_string()))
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
    Response::new(StreamBody::new(chunks.map_ok(Frame::data).boxed_local()))
}
