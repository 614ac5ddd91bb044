//! Builds responses.

use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use futures::stream::{self, Stream, StreamExt};
use http::header::{self, IntoHeaderName};
use http::{Response, StatusCode};
use sandbridge_protocol::{Event, Failure, FailureKind, sse};
use serde::Serialize;
use serde_json::Value;

use crate::Body;
use crate::platform::Runtime;

/// The Content-Security-Policy for a reply that is not a web page: it can run nothing and load nothing.
pub const INERT_POLICY: &str = "sandbox; default-src 'none'";
/// A header that blocks what a page's Content-Security-Policy cannot: links and WebRTC. Chromium supports it from
/// version 152. It allows redirects, since it would otherwise refuse a server's redirects to itself too, so those are
/// checked elsewhere.
pub const ONLY_OWN_CONNECTIONS: (&str, &str) =
    ("connection-allowlist", "(response-origin);redirects=allow");
const QUICK: Duration = Duration::from_millis(25);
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

pub fn with_headers<'a>(
    response: Response<Body>,
    headers: impl IntoIterator<Item = (&'static str, &'a str)>,
) -> Response<Body> {
    headers.into_iter().fold(response, |response, (name, value)| with_header(response, name, value))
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

/// Builds a response with the status and headers for a failure of `kind`, and a `body` in the route's own format.
pub fn failure_as(kind: FailureKind, body: &impl Serialize) -> Response<Body> {
    let response = json(kind.http_status().try_into().unwrap_or(StatusCode::BAD_GATEWAY), body);
    if kind.never_started() {
        with_header(response, header::RETRY_AFTER, RETRY_AFTER_SECONDS)
    } else {
        response
    }
}

/// Responds with a call's events.
pub async fn events(
    runtime: Rc<dyn Runtime>,
    events: impl Stream<Item = Event> + 'static,
) -> Response<Body> {
    let needs_answer = |event: &Event| matches!(event, Event::WantsInput | Event::Ask { .. });
    server_sent(runtime, events, needs_answer).await
}

/// Responds with MCP's messages.
pub async fn messages(
    runtime: Rc<dyn Runtime>,
    messages: impl Stream<Item = Value> + 'static,
) -> Response<Body> {
    server_sent(runtime, messages, |_| false).await
}

/// If the events end quickly they are sent in one piece, which costs a Worker far less than a stream. Otherwise, or as
/// soon as one needs the caller's answer, streaming starts, with a keep-alive comment during each silence.
async fn server_sent<T: Serialize + 'static>(
    runtime: Rc<dyn Runtime>,
    events: impl Stream<Item = T> + 'static,
    needs_answer: fn(&T) -> bool,
) -> Response<Body> {
    let mut events = events.boxed_local();
    let mut start = Vec::new();
    let has_ended = async {
        while let Some(event) = events.next().await {
            start.extend(sse::encode(&event));
            if needs_answer(&event) {
                return false;
            }
        }
        true
    };
    let body = if runtime.timeout(QUICK, has_ended).await == Some(true) {
        Body::Whole(start.into())
    } else {
        start.extend(sse::KEEP_ALIVE);
        let frames = events.map(|event| sse::encode(&event));
        let rest =
            stream::unfold((frames.ready_chunks(16), runtime), async |(mut batches, runtime)| {
                let frame = match runtime.timeout(KEEP_ALIVE, batches.next()).await {
                    Some(batch) => batch?.concat().into(),
                    None => Bytes::from_static(sse::KEEP_ALIVE),
                };
                Some((frame, (batches, runtime)))
            });
        Body::streamed(stream::iter([start.into()]).chain(rest).map(Ok))
    };
    let response = typed(StatusCode::OK, sse::CONTENT_TYPE, body);
    with_header(response, header::CACHE_CONTROL, "no-store, no-transform")
}

#[test]
fn an_event_that_needs_an_answer_is_not_held_back() {
    use crate::fake::{Fake, saying, simulate};
    simulate(async {
        let runtime: Rc<dyn Runtime> = Fake::new(saying(Vec::new()));
        for (event, delay) in [(Event::WantsInput, Duration::ZERO), (Event::Accepted, QUICK)] {
            let began = runtime.now();
            events(Rc::clone(&runtime), stream::iter([event]).chain(stream::pending())).await;
            assert_eq!(Duration::from_millis(runtime.now() - began), delay);
        }
    });
}
