//! Converts the service's requests, responses and errors to and from JavaScript's.

use std::io;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, UPGRADE};
use http::{HeaderMap, HeaderName, HeaderValue, Request, Response, StatusCode};
use sandbridge_service::Body;
use wasm_bindgen::{JsCast, JsValue};
use worker::js_sys::{self, Promise, Uint8Array};
use worker::wasm_bindgen_futures::JsFuture;
use worker::web_sys::{
    self, AbortSignal, Headers, ReadableStream, RequestInit, RequestRedirect, ResponseInit,
};
use worker::worker_sys::FixedLengthStream;
use worker::worker_sys::ext::ResponseExt;

use crate::websocket;

/// Converts a thrown JavaScript value to an error with the same message.
pub fn error(thrown: impl Into<JsValue>) -> io::Error {
    let thrown = thrown.into();
    let message = thrown.dyn_ref::<js_sys::Error>().map(|error| error.message().into());
    io::Error::other(
        message.or_else(|| thrown.as_string()).unwrap_or_else(|| format!("{thrown:?}")),
    )
}

/// Sends `request` with one of the runtime's several `fetch` functions.
pub async fn fetch(
    mut request: Request<Body>,
    send: impl FnOnce(&web_sys::Request) -> Result<Promise, JsValue>,
) -> io::Result<Response<Body>> {
    let to_send = request
        .headers()
        .contains_key(UPGRADE)
        .then(|| std::mem::replace(request.body_mut(), Body::empty()));
    let reply = to_request(request).and_then(|request| send(&request)).map_err(error)?;
    let received: web_sys::Response = JsFuture::from(reply).await.map_err(error)?.unchecked_into();
    let mut response = Response::new(match to_send.zip(received.websocket()) {
        Some((to_send, socket)) => websocket::relay(socket.into(), to_send),
        None => from_stream(received.body()),
    });
    *response.status_mut() = StatusCode::from_u16(received.status()).map_err(io::Error::other)?;
    *response.headers_mut() = from_headers(&received.headers());
    // The runtime decodes these two, after which the headers no longer describe the body.
    if response
        .headers()
        .get(CONTENT_ENCODING)
        .is_some_and(|coding| coding == "gzip" || coding == "br")
    {
        response.headers_mut().remove(CONTENT_ENCODING);
        response.headers_mut().remove(CONTENT_LENGTH);
    }
    Ok(response)
}

pub fn from_request(received: &web_sys::Request) -> http::Result<Request<Body>> {
    let request = Request::builder().method(received.method().as_str()).uri(received.url());
    let mut request = request.body(from_stream(received.body()))?;
    *request.headers_mut() = from_headers(&received.headers());
    Ok(request)
}

pub fn to_response(response: Response<Body>) -> Result<web_sys::Response, JsValue> {
    let (head, body) = response.into_parts();
    let init = ResponseInit::new();
    init.set_status(head.status.as_u16());
    init.set_headers(&to_headers(&head.headers)?.into());
    match body {
        Body::Whole(bytes) => {
            let bytes = (!bytes.is_empty()).then(|| Uint8Array::from(&bytes[..]).into());
            web_sys::Response::new_with_opt_buffer_source_and_init(bytes.as_ref(), &init)
        }
        body @ Body::Streamed(_) => web_sys::Response::new_with_opt_readable_stream_and_init(
            Some(&measured(body, &head.headers)?),
            &init,
        ),
    }
}

/// Converts `body` to a stream, of fixed length if `headers` give one. The runtime ignores `Content-Length`, and takes
/// a length only from a `FixedLengthStream`.
fn measured(body: Body, headers: &HeaderMap) -> Result<ReadableStream, JsValue> {
    let length =
        headers.get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse::<u64>().ok());
    let Some(length) = length else { return Ok(to_stream(body)) };
    let fixed = FixedLengthStream::new_big_int(length.into())?;
    let piping =
        JsFuture::from(Promise::from(JsValue::from(to_stream(body).pipe_to(&fixed.writable()))));
    // A failure of the pipe reaches the reader anyway. Awaiting it here only keeps it out of the log.
    worker::wasm_bindgen_futures::spawn_local(async { _ = piping.await });
    Ok(fixed.readable())
}

pub fn from_stream(stream: Option<ReadableStream>) -> Body {
    let Some(stream) = stream else { return Body::empty() };
    let chunks = wasm_streams::ReadableStream::from_raw(stream.unchecked_into()).into_stream();
    Body::streamed(
        chunks
            .map_ok(|chunk| Bytes::from(chunk.unchecked_into::<Uint8Array>().to_vec()))
            .map_err(error),
    )
}

pub fn aborted(signal: &AbortSignal) -> impl Future<Output = ()> + use<> {
    let event = Promise::new(&mut |resolve, _| {
        _ = signal.add_event_listener_with_callback("abort", &resolve);
    });
    async { _ = JsFuture::from(event).await }
}

fn to_request(request: Request<Body>) -> Result<web_sys::Request, JsValue> {
    let (head, body) = request.into_parts();
    let init = RequestInit::new();
    init.set_method(head.method.as_str());
    init.set_headers(&to_headers(&head.headers)?.into());
    init.set_redirect(RequestRedirect::Manual);
    match body {
        Body::Whole(bytes) if bytes.is_empty() => {}
        Body::Whole(bytes) => init.set_body(&Uint8Array::from(&bytes[..])),
        body @ Body::Streamed(_) => init.set_body(&measured(body, &head.headers)?.into()),
    }
    web_sys::Request::new_with_str_and_init(&head.uri.to_string(), &init)
}

fn to_stream(body: Body) -> ReadableStream {
    let chunks = body.map(|chunk| match chunk {
        Ok(bytes) => Ok(Uint8Array::from(&bytes[..]).into()),
        Err(error) => Err(js_sys::Error::new(&error.to_string()).into()),
    });
    wasm_streams::ReadableStream::from_stream(chunks).into_raw().unchecked_into()
}

fn from_headers(headers: &Headers) -> HeaderMap {
    let headers = worker::Headers(headers.clone());
    let valid = |(name, value): (String, String)| {
        Some((HeaderName::try_from(name).ok()?, HeaderValue::try_from(value).ok()?))
    };
    headers.entries().filter_map(valid).collect()
}

fn to_headers(map: &HeaderMap) -> Result<Headers, JsValue> {
    let headers = Headers::new()?;
    for (name, value) in map {
        headers.append(name.as_str(), &String::from_utf8_lossy(value.as_bytes()))?;
    }
    Ok(headers)
}
