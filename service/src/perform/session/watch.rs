//! Reads the events of one request to a guest, and enforces that request's limits and deadline.

use std::cell::RefCell;
use std::future::pending;
use std::rc::Rc;
use std::time::Duration;

use futures::TryStreamExt;
use futures::stream::LocalBoxStream;
use sandbridge_protocol::guest::{
    Ask, Endpoint, Exit, GuestEvent, Input, Obstacle, Page, RunRequest,
};
use sandbridge_protocol::{Event, Failure, Image, Outcome, Stream, Uuid, millis};
use serde::Serialize;

use super::asks::{AllowedAsks, Answerer, Asks};
use super::guest::{Fault, Guest, MARGIN};
use super::services::TRANSFER_TIMEOUT;
use crate::{Body, Caller, notices};

/// How often a waiting call reports progress, so that a client does not mistake the wait for a hang.
pub const STILL_WAITING: Duration = Duration::from_secs(20);
/// Extra bytes allowed beyond a limit, for the line that says how much was left out.
const MARKER: usize = 100;
const MAX_OBSERVATIONS: usize = 16;
/// A guest may send this many output and progress events, and one more for every so many milliseconds that it works or waits.
const FIRST_PIECES: u64 = 1000;
const WORKING_MS_PER_PIECE: u64 = 5;
const WAITING_MS_PER_PIECE: u64 = 50;

type GuestEvents = LocalBoxStream<'static, std::io::Result<GuestEvent>>;

/// The limits that a guest must keep to in answering one request.
pub struct WatchLimits {
    pub output_limit: usize,
    /// The most of each stream that may come as bytes.
    pub byte_limit: u64,
    pub value_limit: usize,
    pub allowed_asks: AllowedAsks,
    /// How long the work may take.
    pub time: Duration,
    /// How long a wait before the work may take, once the guest has announced it.
    pub waiting_time: Duration,
    /// The packages that may be installed during that wait, to be named in progress messages.
    pub libraries: Vec<String>,
    /// Whether the output is sent to the caller as progress messages rather than as the call's own output.
    pub is_preparation: bool,
}

impl WatchLimits {
    pub fn of(request: &RunRequest) -> Self {
        let wait_ms = request.wait_ms.filter(|_| !request.may_keep_waiting);
        let within_wait = |ms: u64| Duration::from_millis(ms.min(wait_ms.unwrap_or(ms)));
        Self {
            output_limit: request.output_limit,
            byte_limit: request.whole_limit.unwrap_or(0),
            value_limit: request.value_limit,
            allowed_asks: AllowedAsks { packages: request.packages, mcp: request.rules().is_cell },
            time: within_wait(request.timeout_ms),
            // The run may queue twice: once for its turn, and once more for its install.
            waiting_time: within_wait(2 * request.queue_timeout_ms + request.install_timeout_ms),
            libraries: request.libraries.clone(),
            is_preparation: false,
        }
    }
}

/// The event that ended a request.
pub enum End {
    Exit(Exit),
    Page(Box<Page>),
    Ready { is_running: bool },
}

/// How far a request has got. Each phase has a deadline of its own.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    Sent,
    Waiting,
    Started,
}

/// Reads the events of one request.
pub struct Watch<'a> {
    guest: &'a Guest,
    caller: &'a Caller,
    limits: WatchLimits,
    answerer: Answerer,
    /// The result so far. It holds only the output; the other fields are filled in later.
    outcome: Outcome,
    phase: Phase,
    /// How many more output and progress events the guest may send. An honest guest batches them.
    pieces: u64,
    images: usize,
    /// How much of each stream has come as bytes.
    bytes: [u64; 2],
}

/// Where the reading of events pauses.
enum Step {
    End(End),
    NextPhase,
    /// These bytes must be passed on, which takes as long as the caller does.
    Bytes(Event),
}

impl<'a> Watch<'a> {
    pub fn new(
        asks: &Rc<Asks>,
        guest: &'a Rc<Guest>,
        caller: &'a Rc<Caller>,
        limits: WatchLimits,
    ) -> Self {
        Self {
            guest,
            caller,
            answerer: Answerer::new(asks, guest, caller, limits.allowed_asks),
            outcome: Outcome::default(),
            phase: Phase::Sent,
            pieces: millis(limits.time) / WORKING_MS_PER_PIECE + FIRST_PIECES,
            images: 0,
            bytes: [0; 2],
            limits,
        }
    }

    /// The output that has been read, as the start of a result.
    pub fn into_outcome(self) -> Outcome {
        self.outcome
    }

    /// Sends a request, and returns its events once the guest has taken it.
    pub async fn post(
        &self,
        endpoint: Endpoint,
        body: &impl Serialize,
    ) -> Result<GuestEvents, Fault> {
        let posting = self.guest.request(endpoint, Body::json(body));
        let response = self
            .guest
            .services
            .runtime
            .deadline(self.limits.time.saturating_add(MARGIN), posting)
            .await;
        // An exception has three texts, and JSON escapes can turn one byte into six.
        let longest_text = self
            .limits
            .output_limit
            .max(self.limits.value_limit.saturating_mul(3))
            .saturating_mul(6);
        let longest_event = longest_text.max(Ask::MAX_BYTES).saturating_add(4096);
        Ok(response.ok_or_else(too_slow)??.into_body().events(longest_event))
    }

    /// Starts a run, and follows it to its end. `on_queued` is called once the guest has queued the run.
    pub async fn follow(
        &mut self,
        request: &RunRequest,
        on_queued: impl FnOnce(),
    ) -> Result<End, Fault> {
        let Self { guest, caller, .. } = *self;
        guest.has_opened_mirror.update(|has_opened| has_opened || request.packages);
        let id = Uuid::random();
        let events = self.post(Endpoint::Run(id), request).await?;
        on_queued();
        // A cancellation is sent only after the run has been accepted, so that it cannot arrive first.
        let margin = self.margin();
        let cancelling = async {
            caller.cancellation.cancelled().await;
            let asking = async {
                let _ = guest.request(Endpoint::CancelRun(id), Body::empty()).await;
                pending::<()>().await;
            };
            guest.services.runtime.deadline(margin, asking).await
        };
        let feeding = async {
            if request.input == Input::Pipe
                && let Err(failure) = feed(guest, id, caller.input()).await
            {
                caller.notice(notices::input_lost(&failure));
                caller.cancellation.cancel();
            }
            pending().await
        };
        tokio::select! {
            biased;
            end = self.read(events) => end,
            never = feeding => never,
            _ = cancelling => Err(too_slow()),
        }
    }

    pub async fn read(&mut self, mut events: GuestEvents) -> Result<End, Fault> {
        let runtime = &self.guest.services.runtime;
        let caller = self.caller;
        let status = RefCell::new(None::<String>);
        let mut give_up = runtime.after(self.allowance());
        let end = loop {
            let is_waiting = self.phase == Phase::Waiting;
            let left = Duration::from_millis(give_up.saturating_sub(runtime.now()));
            let reminding = async {
                loop {
                    runtime.sleep(STILL_WAITING).await;
                    if let Some(status) = &*status.borrow() {
                        caller.events.progress(status);
                    }
                }
            };
            let step = tokio::select! {
                biased;
                step = runtime.deadline(left, self.read_step(&mut events, &status)) => step.ok_or_else(too_slow)??,
                never = reminding, if is_waiting => never,
            };
            match step {
                Step::End(end) => break end,
                Step::NextPhase => give_up = runtime.after(self.allowance()),
                Step::Bytes(event) => {
                    // The time that the caller takes is not held against the guest.
                    let began = runtime.now();
                    caller.unless_cancelled(caller.events.send(event)).await;
                    give_up = give_up.saturating_add(runtime.now().saturating_sub(began));
                }
            }
        };
        // The reply is read to its end in the background, since only then can its connection be reused.
        let timer = Rc::clone(runtime);
        runtime.spawn(async move { _ = timer.timeout(MARGIN, events.try_next()).await });
        self.accept(end)
    }

    /// How long the guest has for the phase that is beginning.
    fn allowance(&self) -> Duration {
        let time =
            if self.phase == Phase::Waiting { self.limits.waiting_time } else { self.limits.time };
        time.saturating_add(self.margin())
    }

    /// How long the guest may take once its work should have ended. It may have much output left to send.
    fn margin(&self) -> Duration {
        if self.limits.byte_limit > 0 { TRANSFER_TIMEOUT } else { MARGIN }
    }

    async fn read_step(
        &mut self,
        events: &mut GuestEvents,
        status: &RefCell<Option<String>>,
    ) -> Result<Step, Fault> {
        let phase = self.phase;
        while self.phase == phase {
            match events.try_next().await?.ok_or_else(|| Fault::broken("its connection closed"))? {
                GuestEvent::Waiting(obstacle) => {
                    *status.borrow_mut() = Some(self.take_wait(obstacle)?);
                }
                GuestEvent::Started => {
                    self.count_piece(true)?;
                    self.phase = Phase::Started;
                }
                GuestEvent::Output { stream, text } => self.take_output(stream, text)?,
                GuestEvent::Bytes { stream, data } => {
                    self.count_bytes(stream, data.len())?;
                    return Ok(Step::Bytes(Event::Bytes { stream, data }));
                }
                GuestEvent::Draft { text } => {
                    self.count_piece(text.len() <= GuestEvent::MAX_DRAFT)?;
                    self.caller.events.progress(text);
                }
                GuestEvent::Image(image) => self.take_image(image)?,
                GuestEvent::Ask { id, ask } => self.answerer.take(id, ask)?,
                GuestEvent::Failed(refusal) => {
                    return Err(self.guest.refusal(self.caller.with_real_cause(refusal)));
                }
                GuestEvent::Ending { cause } => return Err(Fault::broken(&cause)),
                GuestEvent::Exit(exit) => return Ok(Step::End(End::Exit(exit))),
                GuestEvent::Page(page) => return Ok(Step::End(End::Page(page))),
                GuestEvent::Ready { is_running } => {
                    return Ok(Step::End(End::Ready { is_running }));
                }
            }
        }
        Ok(Step::NextPhase)
    }

    fn accept(&mut self, end: End) -> Result<End, Fault> {
        let (exit, is_running) = match &end {
            End::Exit(exit) => (Some(exit), false),
            End::Page(page) => {
                (page.end.as_ref().and_then(|end| end.as_ref().ok()), page.job.is_running)
            }
            End::Ready { is_running } => (None, *is_running),
        };
        let is_past_limits = |exit: &Exit| {
            let of_exception =
                exit.exception.iter().flat_map(|it| [&it.name, &it.message, &it.traceback]);
            exit.value
                .iter()
                .chain(of_exception)
                .any(|text| text.len() > self.limits.value_limit.saturating_add(MARKER))
                || exit.observed.len() > MAX_OBSERVATIONS
        };
        if exit.is_some_and(is_past_limits) {
            return Err(Fault::broken("its result is past the limits"));
        }
        if is_running {
            self.answerer.outlive_call();
        }
        Ok(end)
    }

    fn count_piece(&mut self, fits: bool) -> Result<(), Fault> {
        let left = self.pieces.checked_sub(1).filter(|_| fits);
        self.pieces = left.ok_or_else(|| Fault::broken("it sent more output than the limit"))?;
        Ok(())
    }

    fn count_bytes(&mut self, stream: Stream, count: usize) -> Result<(), Fault> {
        self.bytes[stream as usize] += count as u64;
        // Full pieces are bounded by the limit alone.
        self.pieces += u64::from(count >= GuestEvent::MAX_BYTES);
        self.count_piece(self.bytes[stream as usize] <= self.limits.byte_limit)
    }

    fn take_wait(&mut self, obstacle: Obstacle) -> Result<String, Fault> {
        self.count_piece(true)?;
        if self.phase == Phase::Sent {
            self.phase = Phase::Waiting;
            self.pieces += millis(self.limits.waiting_time) / WAITING_MS_PER_PIECE;
        }
        let status = notices::waiting(obstacle, &self.limits.libraries);
        self.caller.events.progress(&status);
        Ok(status)
    }

    fn take_output(&mut self, stream: Stream, text: String) -> Result<(), Fault> {
        let length = self.kept(stream).len() + text.len();
        self.count_piece(length <= self.limits.output_limit.saturating_add(MARKER))?;
        self.kept(stream).push_str(&text);
        if self.limits.is_preparation {
            self.caller.events.progress(text.trim_end());
        } else {
            self.caller.events.emit(Event::Output { stream, text });
        }
        Ok(())
    }

    fn kept(&mut self, stream: Stream) -> &mut String {
        match stream {
            Stream::Stdout => &mut self.outcome.stdout,
            Stream::Stderr => &mut self.outcome.stderr,
        }
    }

    fn take_image(&mut self, image: Image) -> Result<(), Fault> {
        self.images += 1;
        if self.images > Image::MAX_PER_CALL || image.data.len() > Image::MAX_DATA {
            return Err(Fault::broken("it sent more pictures than the limit"));
        }
        if image.is_genuine() {
            self.caller.events.emit(Event::Image(image));
        }
        Ok(())
    }
}

/// Passes `input` to the pipe of the run `id`, and then closes that.
async fn feed(guest: &Guest, id: Uuid, mut input: Body) -> Result<(), Failure> {
    loop {
        let piece = input.try_next().await.map_err(|error| Failure::unknown(error.to_string()))?;
        let is_last = piece.is_none();
        guest.call::<()>(Endpoint::Input(id), Body::Whole(piece.unwrap_or_default())).await?;
        if is_last {
            return Ok(());
        }
    }
}

fn too_slow() -> Fault {
    Fault::broken("it did not stop the run in time")
}

pub fn out_of_turn() -> Fault {
    Fault::broken("it answered another question")
}
