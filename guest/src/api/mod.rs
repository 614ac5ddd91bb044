//! The guest's API: checks each request's token, and passes it to the handler of its `Endpoint`.

pub mod server;

use std::cell::OnceCell;
use std::future::ready;
use std::rc::Rc;

use bytes::Bytes;
use futures::stream::{self, StreamExt};
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Request, Response, StatusCode};
use hyper::body::Incoming;
use sandbridge_protocol::guest::{
    Cause, Endpoint, GuestEvent, Hello, JobId, PageRequest, Refusal, RunRequest, SETUP_PATH, Setup,
    Steering, VERSION,
};
use sandbridge_protocol::{Export, Failure, Uuid, sse};
use subtle::ConstantTimeEq;
use tokio::sync::mpsc;
use tokio::task::spawn_local;

use crate::files::archive;
use crate::process::Processes;
use crate::runs::Events;
use crate::sandbox::Sandbox;
use crate::web::{Body, json, read_bytes, read_json, reply, streamed};
use crate::{fatal, files, jobs, layout};

pub struct Api {
    processes: Rc<Processes>,
    /// The guest's port and the bearer token that it demands, if it listens on a port rather than on stdio.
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
        let path = request.uri().path();
        if path == SETUP_PATH {
            return Ok(json(&self.set_up(read_json(request.into_body()).await?)?));
        }
        let endpoint =
            Endpoint::at(path).ok_or_else(|| Failure::not_found("the guest has no such route"))?;
        let sandbox =
            self.sandbox.get().ok_or_else(|| Failure::unavailable("the guest is not set up"))?;
        perform(sandbox, endpoint, request).await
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

async fn perform(
    sandbox: &Rc<Sandbox>,
    endpoint: Endpoint,
    request: Request<Incoming>,
) -> Result<Response<Body>, Refusal> {
    let Sandbox { workspace, keeper, jobs, asks, previews, .. } = &**sandbox;
    Ok(match endpoint {
        Endpoint::Run(id) => start_run(sandbox, id, read_json(request.into_body()).await?)?,
        Endpoint::CancelRun(id) => json(&sandbox.runs.cancel(id)),
        Endpoint::Input(id) => {
            json(&sandbox.runs.feed(id, &read_bytes(request.into_body()).await?).await)
        }

        Endpoint::Survey => json(&sandbox.survey()),
        Endpoint::SteerJob(id) => {
            steer_job(sandbox, id, read_json(request.into_body()).await?).await?
        }
        Endpoint::ReadPage(id) => {
            let job = jobs.find(id)?;
            let wanted: PageRequest = read_json(request.into_body()).await?;
            job.check_page(wanted)?;
            // The page is sent before any await, so that another reader cannot move the position after the seek.
            events(|events| {
                job.send_page(wanted, &events);
                ready(())
            })
        }
        Endpoint::UnreadPage(id) => json(&jobs.find(id)?.take_back_page()),
        Endpoint::TakeEndings => json(&jobs.take_endings()),

        Endpoint::Asks => events(|events| Rc::clone(&sandbox.loopback).carry(events)),
        Endpoint::Answer(id) => json(&asks.answer(id, request).await),
        Endpoint::AskBody(id) => {
            Response::new(asks.take_body(id).ok_or_else(|| Failure::not_found("no such ask"))?)
        }

        Endpoint::OpenPreview(id) => {
            json(&previews.open(id, read_json(request.into_body()).await?).await?)
        }
        Endpoint::Visit => previews.visit(&read_json(request.into_body()).await?).await?,

        Endpoint::UploadFile(name) => json(&files::receive(workspace, &name, request).await?),
        Endpoint::UploadDirectory(name) => {
            json(&files::receive_directory(workspace, &name, request).await?)
        }
        Endpoint::Export => {
            let Export { path, exclude } = read_json(request.into_body()).await?;
            files::send(workspace, &path, &exclude).await?
        }
        Endpoint::ReadFile => {
            json(&files::read(workspace, &read_json(request.into_body()).await?).await?)
        }
        Endpoint::EditFile => {
            json(&files::edit(workspace, &read_json(request.into_body()).await?).await?)
        }
        Endpoint::ReadBytes => {
            files::read_bytes(workspace, &read_json(request.into_body()).await?)?
        }
        Endpoint::WriteBytes(path) => json(&files::write_bytes(workspace, &path, request).await?),

        Endpoint::TakeWrites => {
            if read_json(request.into_body()).await? {
                keeper.kill_all().await;
            }
            json(&sandbox.take_writes())
        }

        Endpoint::TakeSnapshot => {
            keeper.snapshots.take(workspace, read_json(request.into_body()).await?).await?
        }
        Endpoint::RestoreSnapshot(id) => {
            json(&keeper.snapshots.restore(workspace, id, request).await?)
        }
        Endpoint::RestoreArchive => json(&archive::restore(workspace, request).await?),
        Endpoint::Wake => {
            json(&keeper.wake(workspace, read_json(request.into_body()).await?).await?)
        }
        Endpoint::Sleep => json(&keeper.sleep(sandbox.left_behind()).await?),
        Endpoint::Fork => {
            to_the_end(sandbox, async |it| it.keeper.fork(&it.workspace, it.left_behind()).await)
                .await?
        }
        Endpoint::Checkpoint => json(
            &to_the_end(sandbox, async |it| {
                it.keeper.checkpoint(&it.workspace, it.left_behind()).await
            })
            .await?,
        ),
        Endpoint::RestoreCheckpoint => {
            json(&to_the_end(sandbox, async |it| it.keeper.restore(&it.workspace).await).await?)
        }
        Endpoint::EndInterpreters => json(&keeper.restart().await),
    })
}

/// Does `work` in its own task, so that it finishes even if the host hangs up.
/// Otherwise a cell could begin while Python was still saving, or the files were half restored.
async fn to_the_end<T: 'static>(
    sandbox: &Rc<Sandbox>,
    work: impl AsyncFnOnce(&Sandbox) -> Result<T, Failure> + 'static,
) -> Result<T, Failure> {
    let sandbox = Rc::clone(sandbox);
    let working = spawn_local(async move { work(&sandbox).await });
    working.await.map_err(|error| Failure::unknown(error.to_string()))?
}

fn start_run(sandbox: &Sandbox, id: Uuid, request: RunRequest) -> Result<Response<Body>, Refusal> {
    sandbox.jobs.check_room_for(&request)?;
    let run = sandbox.executor.start(id, request)?;
    Ok(events(|events| {
        run.report_to(&events);
        sandbox.asks.send_asks_of_run_to(&run, run.request.packages, &events);
        jobs::follow(run, Rc::clone(&sandbox.jobs), events)
    }))
}

async fn steer_job(
    sandbox: &Sandbox,
    id: JobId,
    steering: Steering,
) -> Result<Response<Body>, Refusal> {
    let job = sandbox.jobs.find(id)?;
    job.steer(&steering).await?;
    Ok(events(|events| {
        if steering.carries_asks {
            sandbox.asks.send_asks_of_run_to(&job.run, false, &events);
        }
        job.wait(steering, events)
    }))
}

/// Starts `work`, and streams the events that it sends as a response.
/// If the sandbox has to end first, the last event says why.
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
