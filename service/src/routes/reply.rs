//! Builds responses.

use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use futures::stream::{self, Stream, StreamExt};
use http::header::{self, IntoHeaderName};
use http::{Response, StatusCode};
use sandbridge_protocol::{Failure, FailureKind, sse};
use serde::Serialize;

use crate::Body;
use crate::platform::Runtime;

const KEEP_ALIVE: Duration = Duration::from_secs(5);
const RETRY_AFTER_SECONDS: &str = "5";

pub fn with_header(
    mut response: Response<Body>,
    name: impl IntoHeaderName,
    value: &str,
) -> Response<Body> {
    if let Ok(value) = value.try_into() {
        response.headers_mut().insert(name, value);
    }
    response
}

pub fn empty(status: StatusCode) -> Response<Body> {
    let mut response = Response::new(Body::empty());
    *response.status_mut() = status;
    response
}

pub fn typed(status: StatusCode, content_type: &str, body: Body) -> Response<Body> {
    with_header(empty(status).map(|_| body), header::CONTENT_TYPE, content_type)
}

pub fn text(status: StatusCode, text: &'static str) -> Response<Body> {
    typed(status, "text/plain;charset=UTF-8", Body::Whole(text.into()))
}

pub fn json(status: StatusCode, value: &impl Serialize) -> Response<Body> {
    typed(status, "application/json", Body::json(value))
}

pub fn ok(value: &impl Serialize) -> Response<Body> {
    json(StatusCode::OK, value)
}

pub fn failure(failure: &Failure) -> Response<Body> {
    failure_as(failure.kind, failure)
}

/// The status and headers of a failure of `kind`, with a body of the route's own form.
pub fn failure_as(kind: FailureKind, body: &impl Serialize) -> Response<Body> {
    let response = json(kind.http_status().try_into().unwrap_or(StatusCode::BAD_GATEWAY), body);
    if kind.never_started() {
        with_header(response, header::RETRY_AFTER, RETRY_AFTER_SECONDS)
    } else {
        response
    }
}

/// Server-sent events. They start at once, and a comment fills every silence.
pub fn events<T: Serialize + 'static>(
    runtime: Rc<dyn Runtime>,
    events: impl Stream<Item = T> + 'static,
) -> Response<Body> {
    let batches = events.ready_chunks(16).boxed_local();
    let frames = stream::unfold((batches, Duration::ZERO), move |(mut batches, patience)| {
        let runtime = Rc::clone(&runtime);
        async move {
            let frame = match runtime.timeout(patience, batches.next()).await {
                Some(batch) => batch?.iter().map(sse::encode).collect::<Vec<_>>().concat().into(),
                None => Bytes::from_static(sse::KEEP_ALIVE),
            };
            Some((Ok(frame), (batches, KEEP_ALIVE)))
        }
    });
    let response = typed(StatusCode::OK, sse::CONTENT_TYPE, Body::streamed(frames));
    with_header(response, header::CACHE_CONTROL, "no-store, no-transform")
}
