//! Follows one run in a guest, holding it to the limits and the deadline that it was given.

use std::cell::Cell;
use std::future::pending;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures::TryStreamExt;
use http::Request;
use sandbridge_protocol::guest::{
    Ask, Exit, GuestEvent, PACKAGE_HEAD, PackageRequest, RunRequest, Task,
};
use sandbridge_protocol::{Event, Image, Mode, Outcome, Stream, Token};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::guest::{Fault, Guest};
use super::{Caller, Session};
use crate::Body;
use crate::check::shortened;
use crate::store::encoded;

/// How long past a deadline or a cancellation a guest may take to stop a run and say so.
const MARGIN: Duration = Duration::from_secs(15);
/// Room beyond a limit for the line that says how much was left out.
const MARKER: usize = 100;
const MAX_OPEN_ASKS: usize = 512;
const MAX_OBSERVATIONS: usize = 16;

pub struct Transcript {
    /// Holds the output, and nothing else yet.
    pub outcome: Outcome,
    pub exit: Exit,
}

pub struct Watch<'a> {
    session: &'a Rc<Session>,
    guest: &'a Rc<Guest>,
    request: &'a RunRequest,
    caller: &'a Rc<Caller>,
    outcome: Outcome,
    /// Pieces of output still allowed. An honest guest batches them.
    pieces: u64,
    images: usize,
    /// Bytes of requests that await answers.
    asked: Rc<Cell<usize>>,
    over: CancellationToken,
    _over_when_dropped: DropGuard,
}

impl<'a> Watch<'a> {
    pub fn new(
        session: &'a Rc<Session>,
        guest: &'a Rc<Guest>,
        request: &'a RunRequest,
        caller: &'a Rc<Caller>,
    ) -> Self {
        let over = CancellationToken::new();
        Self {
            session,
            guest,
            request,
            caller,
            outcome: Outcome::default(),
            pieces: request.timeout_ms / 5 + 1000,
            images: 0,
            asked: Rc::default(),
            _over_when_dropped: over.clone().drop_guard(),
            over,
        }
    }

    pub fn into_transcript(self, exit: Exit) -> Transcript {
        Transcript { outcome: self.outcome, exit }
    }

    pub fn into_partial_outcome(self) -> Outcome {
        self.outcome
    }

    pub async fn follow(&mut self) -> Result<Exit, Fault> {
        let (runtime, guest, caller) = (&self.session.services.runtime, self.guest, self.caller);
        let (path, is_install) = (format!("/runs/{}", Token::random()), self.is_install());
        let cancelling = async {
            if is_install {
                pending::<()>().await;
            }
            caller.cancellation.cancelled().await;
            let asking = async {
                let _ = guest.request(Request::delete(&path), Body::empty()).await;
                pending::<()>().await;
            };
            runtime.timeout(MARGIN, asking).await
        };
        let deadline = Duration::from_millis(self.request.timeout_ms).saturating_add(MARGIN);
        let mut reading = pin!(runtime.timeout(deadline, self.read(&path)));
        let result = tokio::select! {
            biased;
            result = &mut reading => result,
            _ = cancelling => None,
        };
        result.unwrap_or_else(|| Err(broken("it did not stop the run in time")))
    }

    fn is_install(&self) -> bool {
        matches!(self.request.task, Task::Install { .. })
    }

    async fn read(&mut self, path: &str) -> Result<Exit, Fault> {
        let request = self.request;
        let response = self.guest.request(Request::post(path), Body::json(request)).await?;
        // JSON can take six bytes for one.
        let longest_text = request.output_limit.max(request.value_limit).saturating_mul(6);
        let mut events =
            response.into_body().events(longest_text.max(Ask::MAX_BYTES).saturating_add(4096));
        while let Some(event) = events.try_next().await? {
            match event {
                GuestEvent::Output { stream, text } => self.take_output(stream, text)?,
                GuestEvent::Draft { text } => self.take_draft(text)?,
                GuestEvent::Image(image) => self.take_image(image)?,
                GuestEvent::Ask { id, ask } => self.take_ask(id, ask)?,
                GuestEvent::Failed(failure) => return Err(Fault::refusal(&failure)),
                GuestEvent::Ending { cause } => return Err(broken(shortened(&cause))),
                GuestEvent::Exit(exit) => {
                    // A connection is used again only if its reply has been read to the end.
                    let runtime = Rc::clone(&self.session.services.runtime);
                    self.session
                        .services
                        .runtime
                        .spawn(async move { _ = runtime.timeout(MARGIN, events.try_next()).await });
                    let value = exit.value.as_ref().map_or(0, String::len);
                    let fits = value <= request.value_limit.saturating_add(MARKER);
                    let is_sane = fits && exit.observed.len() <= MAX_OBSERVATIONS;
                    return if is_sane {
                        Ok(exit)
                    } else {
                        Err(broken("its result is past the limits"))
                    };
                }
            }
        }
        Err(broken("its connection closed"))
    }

    fn take_output(&mut self, stream: Stream, text: String) -> Result<(), Fault> {
        let is_install = self.is_install();
        let kept = match stream {
            Stream::Stdout => &mut self.outcome.stdout,
            Stream::Stderr => &mut self.outcome.stderr,
        };
        if self.pieces == 0
            || kept.len() + text.len() > self.request.output_limit.saturating_add(MARKER)
        {
            return Err(broken("it sent more output than the limit"));
        }
        self.pieces -= 1;
        kept.push_str(&text);
        if is_install {
            self.caller.events.progress(text.trim_end());
        } else {
            self.caller.events.emit(Event::Output { stream, text });
        }
        Ok(())
    }

    fn take_draft(&mut self, text: String) -> Result<(), Fault> {
        if self.pieces == 0 || text.len() > GuestEvent::MAX_DRAFT {
            return Err(broken("it sent more output than the limit"));
        }
        self.pieces -= 1;
        self.caller.events.progress(text);
        Ok(())
    }

    fn take_image(&mut self, image: Image) -> Result<(), Fault> {
        self.images += 1;
        if self.images > Image::MAX_PER_CALL || image.data.len() > Image::MAX_DATA {
            return Err(broken("it sent more pictures than the limit"));
        }
        // A host rejects the whole conversation over one image that is not what it claims to be.
        let signature: &[u8] = match image.mime_type.as_str() {
            "image/png" => b"\x89PNG\r\n\x1a\n",
            "image/jpeg" => b"\xff\xd8\xff",
            _ => return Ok(()),
        };
        if STANDARD.decode(&image.data).is_ok_and(|bytes| bytes.starts_with(signature)) {
            self.caller.events.emit(Event::Image(image));
        }
        Ok(())
    }

    fn take_ask(&mut self, id: u64, ask: Ask) -> Result<(), Fault> {
        let is_allowed = match ask {
            Ask::Package(_) => self.request.packages,
            Ask::Mcp(_) => matches!(self.request.task, Task::Code { mode: Mode::Cell { .. }, .. }),
        };
        let size = serde_json::to_vec(&ask).map_or(0, |ask| ask.len());
        self.asked.update(|asked| asked + size);
        // Each open ask holds a clone of the count.
        if !is_allowed
            || Rc::strong_count(&self.asked) > MAX_OPEN_ASKS
            || self.asked.get() > 4 * Ask::MAX_BYTES
        {
            return Err(broken("it asked for more than it may"));
        }
        let (session, guest, caller) =
            (Rc::clone(self.session), Rc::clone(self.guest), Rc::clone(self.caller));
        let (asked, over) = (Rc::clone(&self.asked), self.over.clone());
        let answering = async move {
            let answer = Request::post(format!("/answers/{id}"));
            match ask {
                Ask::Package(request) => {
                    download(&session, &guest, &caller, &request, answer).await;
                }
                Ask::Mcp(request) => {
                    if let Some(result) = over.run_until_cancelled(caller.ask(id, request)).await {
                        let _ = guest.request_json::<()>(answer, Body::json(&result)).await;
                    }
                }
            }
            asked.update(|asked| asked - size);
        };
        self.session.services.runtime.spawn(answering);
        Ok(())
    }
}

/// A download may outlast the run that carried its request, if it is for another.
async fn download(
    session: &Session,
    guest: &Guest,
    caller: &Caller,
    request: &PackageRequest,
    answer: http::request::Builder,
) {
    let services = &session.services;
    let downloading = async {
        let _permit = guest.downloads.acquire().await;
        let (head, body) =
            services.mirror.respond(request, &services.settings, &*session.sandbox, caller).await;
        let head = encoded(&serde_json::to_string(&head).unwrap_or_default());
        // If it fails, the package manager sees that and says so.
        let _ = guest.request_json::<()>(answer.header(PACKAGE_HEAD, head), body).await;
    };
    let longest_run = services.settings.install_timeout.max(services.settings.max_timeout);
    services.runtime.timeout(longest_run, downloading).await;
}

fn broken(cause: &str) -> Fault {
    Fault::Broken(cause.to_owned())
}
