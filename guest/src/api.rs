//! The guest's routes.

use std::cell::OnceCell;
use std::io;
use std::rc::Rc;

use bytes::Bytes;
use futures::stream::{self, LocalBoxStream, Stream, StreamExt, TryStreamExt};
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Frame, Incoming};
use percent_encoding::percent_decode_str;
use sandbridge_protocol::guest::{GuestEvent, Hello, Setup, VERSION};
use sandbridge_protocol::{Failure, sse};
use serde::Serialize;
use serde::de::DeserializeOwned;
use subtle::ConstantTimeEq;
use tokio::sync::mpsc;

use crate::process::Processes;
use crate::sandbox::Sandbox;
use crate::{fatal, files, layout};

pub type Body = StreamBody<LocalBoxStream<'static, io::Result<Frame<Bytes>>>>;

pub struct Api {
    processes: Rc<Processes>,
    token: Option<String>,
    sandbox: OnceCell<Rc<Sandbox>>,
}

impl Api {
    pub fn new(processes: Rc<Processes>, token: Option<String>) -> Self {
        Self { processes, token, sandbox: OnceCell::new() }
    }

    pub async fn handle(&self, request: Request<Incoming>) -> Response<Body> {
        if !self.admits(request.headers()) {
            return reply(StatusCode::UNAUTHORIZED, Bytes::new());
        }
        self.route(request).await.unwrap_or_else(|failure| {
            let mut response = json(&failure);
            *response.status_mut() = StatusCode::UNPROCESSABLE_ENTITY;
            response
        })
    }

    fn admits(&self, headers: &HeaderMap) -> bool {
        let offered = headers.get(AUTHORIZATION).map_or(&[][..], HeaderValue::as_bytes);
        self.token.as_ref().is_none_or(|token| token.as_bytes().ct_eq(offered).into())
    }

    async fn route(&self, request: Request<Incoming>) -> Result<Response<Body>, Failure> {
        let (method, path) = (request.method().clone(), request.uri().path().to_owned());
        let path = path.trim_start_matches('/');
        let (resource, name) = path.split_once('/').unwrap_or((path, ""));
        let name = percent_decode_str(name).decode_utf8_lossy();
        if (&method, resource) == (&Method::PUT, "setup") {
            return self.set_up(read_json(request.into_body()).await?).map(|hello| json(&hello));
        }
        let sandbox = self.sandbox.get();
        let sandbox = sandbox.ok_or_else(|| Failure::unavailable("the guest is not set up"))?;
        match (method, resource) {
            (Method::POST, "runs") => {
                let events = sandbox.start(name.parse()?, read_json(request.into_body()).await?);
                let batches = until_fatal(events).ready_chunks(16).map(|batch| {
                    Ok(batch.iter().map(sse::encode).collect::<Vec<_>>().concat().into())
                });
                let mut response = streamed(batches);
                let content_type = HeaderValue::from_static(sse::CONTENT_TYPE);
                response.headers_mut().insert(CONTENT_TYPE, content_type);
                Ok(response)
            }
            (Method::DELETE, "runs") => {
                sandbox.runs.cancel(name.parse()?);
                Ok(json(&()))
            }
            (Method::POST, "answers") => {
                let id = name.parse().map_err(|_| Failure::invalid("no such ask"))?;
                sandbox.runs.answer(id, request).await;
                Ok(json(&()))
            }
            (Method::PUT, "files") => files::receive(sandbox, &name, request).await,
            (Method::GET, "files") => files::send(sandbox, &name).await,
            (Method::GET, "workspace") => files::save(sandbox, request.headers()).await,
            (Method::PUT, "workspace") => files::restore(sandbox, request).await,
            _ => Err(Failure::not_found("the guest has no such route")),
        }
    }

    fn set_up(&self, setup: Setup) -> Result<Hello, Failure> {
        let mut hello = Hello { version: VERSION, restored: false, registries: None };
        if let Some(sandbox) = self.sandbox.get() {
            hello.restored = sandbox.restored.get();
        } else if setup.version == VERSION {
            hello.registries = Some(layout::image_registries());
            let sandbox = Sandbox::new(setup, Rc::clone(&self.processes)).map_err(|error| {
                Failure::unavailable(format!("the sandbox could not be set up: {error}"))
            })?;
            self.sandbox.get_or_init(|| sandbox);
        }
        Ok(hello)
    }
}

/// A run's events. If the sandbox must end first, the last says why.
fn until_fatal(events: mpsc::UnboundedReceiver<GuestEvent>) -> impl Stream<Item = GuestEvent> {
    stream::unfold(Some(events), async |events| {
        let mut events = events?;
        tokio::select! {
            biased;
            cause = fatal::cause() => Some((GuestEvent::Ending { cause: cause.to_owned() }, None)),
            event = events.recv() => Some((event?, Some(events))),
        }
    })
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
