//! The guest's routes.

pub mod server;

use std::cell::OnceCell;
use std::future::ready;
use std::rc::Rc;

use bytes::Bytes;
use futures::stream::{self, StreamExt};
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode};
use hyper::body::Incoming;
use percent_encoding::percent_decode_str;
use sandbridge_protocol::guest::{Cause, GuestEvent, Hello, Refusal, Setup, VERSION};
use sandbridge_protocol::{Failure, sse};
use subtle::ConstantTimeEq;
use tokio::sync::mpsc;
use tokio::task::spawn_local;

use crate::files::archive;
use crate::process::Processes;
use crate::runs::Events;
use crate::sandbox::Sandbox;
use crate::web::{Body, chunks, json, read_json, reply, streamed};
use crate::{fatal, files, jobs, layout};

pub struct Api {
    processes: Rc<Processes>,
    /// Its port and its bearer, if it listens.
    listening: Option<(u16, String)>,
    sandbox: OnceCell<Rc<Sandbox>>,
}

impl Api {
    pub fn new(processes: Rc<Processes>, listening: Option<(u16, String)>) -> Self {
        Self { processes, listening, sandbox: OnceCell::new() }
    }

    pub async fn handle(&self, request: Request<Incoming>) -> Response<Body> {
        if !self.admits(request.headers()) {
            return reply(StatusCode::UNAUTHORIZED, Bytes::new());
        }
        self.route(request).await.unwrap_or_else(|mut refusal| {
            if let Some(refused) = self.sandbox.get().and_then(|it| it.take_own_refusal()) {
                refusal.cause = Some(Box::new(Cause::Protected(refused)));
            }
            let mut response = json(&refusal);
            *response.status_mut() = StatusCode::UNPROCESSABLE_ENTITY;
            response
        })
    }

    fn admits(&self, headers: &HeaderMap) -> bool {
        let offered = headers.get(AUTHORIZATION).map_or(&[][..], HeaderValue::as_bytes);
        self.listening.as_ref().is_none_or(|(_, token)| token.as_bytes().ct_eq(offered).into())
    }

    async fn route(&self, request: Request<Incoming>) -> Result<Response<Body>, Refusal> {
        let method = request.method().clone();
        let path = request.uri().path().to_owned();
        let path = path.trim_start_matches('/');
        let (resource, name) = path.split_once('/').unwrap_or((path, ""));
        let name = percent_decode_str(name).decode_utf8_lossy();
        if (&method, resource) == (&Method::PUT, "setup") {
            return Ok(json(&self.set_up(read_json(request.into_body()).await?)?));
        }
        let sandbox = self.sandbox.get().cloned();
        let sandbox = sandbox.ok_or_else(|| Failure::unavailable("the guest is not set up"))?;
        let workspace = &sandbox.workspace;
        Ok(match (method, resource) {
            (Method::POST, "runs") => {
                let request = read_json(request.into_body()).await?;
                sandbox.jobs.check_room_for(&request)?;
                let run = sandbox.executor.start(name.parse()?, request)?;
                events(|events| {
                    run.report_to(&events);
                    sandbox.asks.send_runs_to(&run, run.request.packages, &events);
                    jobs::follow(run, Rc::clone(&sandbox.jobs), events)
                })
            }
            (Method::DELETE, "runs") => {
                sandbox.runs.cancel(name.parse()?);
                json(&())
            }
            (Method::GET, "jobs") => json(&sandbox.survey()),
            (Method::POST, "jobs") => {
                let job = sandbox.jobs.find(name.parse()?)?;
                let steering = read_json(request.into_body()).await?;
                job.steer(&steering).await?;
                events(|events| {
                    if steering.carries_asks {
                        sandbox.asks.send_runs_to(&job.run, false, &events);
                    }
                    job.wait(steering, events)
                })
            }
            (Method::POST, "pages") => {
                let job = sandbox.jobs.find(name.parse()?)?;
                job.seek(read_json(request.into_body()).await?)?;
                // At once, or another reader could come between.
                events(|events| {
                    job.send_page(&events);
                    ready(())
                })
            }
            (Method::DELETE, "pages") => {
                sandbox.jobs.find(name.parse()?)?.take_back_page();
                json(&())
            }
            (Method::POST, "endings") => json(&sandbox.jobs.take_endings()),
            (Method::GET, "asks") => events(|events| Rc::clone(&sandbox.loopback).carry(events)),
            (Method::POST, "answers") => {
                let id = name.parse().map_err(|_| Failure::invalid("no such ask"))?;
                sandbox.asks.answer(id, request).await;
                json(&())
            }
            (Method::GET, "bodies") => {
                let body = name.parse().ok().and_then(|id| sandbox.asks.take_body(id));
                streamed(chunks(body.ok_or_else(|| Failure::not_found("no such ask"))?))
            }
            (Method::PUT, "previews") => json(
                &sandbox
                    .previews
                    .open(name.parse()?, read_json(request.into_body()).await?)
                    .await?,
            ),
            (Method::POST, "visits") => {
                sandbox.previews.visit(&read_json(request.into_body()).await?).await?
            }
            (Method::PUT, "files") => json(&files::receive(workspace, &name, request).await?),
            (Method::PUT, "directories") => {
                json(&files::receive_directory(workspace, &name, request).await?)
            }
            (Method::GET, "files") => files::send(workspace, &name, &[]).await?,
            (Method::POST, "files") => {
                let exclude: Vec<_> = read_json(request.into_body()).await?;
                files::send(workspace, &name, &exclude).await?
            }
            (Method::POST, "reads") => {
                json(&files::read(workspace, &read_json(request.into_body()).await?)?)
            }
            (Method::POST, "edits") => {
                json(&files::edit(workspace, &read_json(request.into_body()).await?)?)
            }
            _ => keep(&sandbox, resource, &name, request).await?,
        })
    }

    fn set_up(&self, setup: Setup) -> Result<Hello, Failure> {
        let mut hello = Hello { version: VERSION, restored: false, registries: None };
        if let Some(sandbox) = self.sandbox.get() {
            hello.restored = sandbox.workspace.is_restored.get();
            sandbox.asks.forget_host();
        } else if setup.version == VERSION {
            hello.registries = Some(layout::image_registries());
            let sandbox = Sandbox::new(
                setup,
                Rc::clone(&self.processes),
                self.listening.as_ref().map(|(port, _)| *port),
            )
            .map_err(|error| {
                Failure::unavailable(format!("the sandbox could not be set up: {error}"))
            })?;
            self.sandbox.get_or_init(|| Rc::new(sandbox));
        }
        Ok(hello)
    }
}

/// The routes that save and restore.
async fn keep(
    sandbox: &Rc<Sandbox>,
    resource: &str,
    name: &str,
    request: Request<Incoming>,
) -> Result<Response<Body>, Refusal> {
    let Sandbox { workspace, keeper, .. } = &**sandbox;
    Ok(match (request.method().clone(), resource) {
        (Method::POST, "snapshots") => {
            keeper.snapshots.take(workspace, read_json(request.into_body()).await?).await?
        }
        (Method::PUT, "snapshots") => {
            let id = name.parse().map_err(|_| Failure::not_found("no such snapshot"))?;
            json(&keeper.snapshots.restore(workspace, id, request).await?)
        }
        (Method::POST, "wake") => {
            json(&keeper.wake(workspace, read_json(request.into_body()).await?).await?)
        }
        (Method::POST, "sleep") => json(&keeper.sleep().await?),
        (Method::POST, "forks") => {
            // If the host hangs up, no cell may begin while Python is still saving.
            let sandbox = Rc::clone(sandbox);
            let forking = spawn_local(async move { sandbox.keeper.fork(&sandbox.workspace).await });
            forking.await.map_err(|error| Failure::unknown(error.to_string()))??
        }
        (Method::DELETE, "interpreters") => json(&keeper.restart().await),
        (Method::PUT, "workspace") => json(&archive::restore(workspace, request).await?),
        _ => return Err(Failure::not_found("the guest has no such route").into()),
    })
}

/// The events that `work` sends. If the sandbox must end first, the last says why.
fn events<F: Future<Output = ()> + 'static>(work: impl FnOnce(Events) -> F) -> Response<Body> {
    let (sender, receiver) = mpsc::unbounded_channel();
    spawn_local(work(Events::from(sender)));
    let events = stream::unfold(Some(receiver), async |events| {
        let mut events = events?;
        tokio::select! {
            biased;
            cause = fatal::cause() => Some((GuestEvent::Ending { cause: cause.to_owned() }, None)),
            event = events.recv() => Some((event?, Some(events))),
        }
    });
    let batches = events.ready_chunks(16);
    let mut response = streamed(
        batches.map(|batch| Ok(batch.iter().map(sse::encode).collect::<Vec<_>>().concat().into())),
    );
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(sse::CONTENT_TYPE));
    response
}
