//! A call and its stream of events, as front ends see them.

use bytes::Bytes;
use futures::channel::mpsc;
use futures::stream::{self, LocalBoxStream, Stream, StreamExt};
use futures::{FutureExt, SinkExt, TryStreamExt, future};
use sandbridge_protocol::{Action, Call, Event, Failure, Outcome, SandboxKey, Signal, User, Uuid};
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::Body;
use crate::platform::Runtime;

/// A call, with what the front end that received it knows about it. The sender cannot set those extra fields.
#[derive(Clone, Serialize, Deserialize)]
pub struct ReceivedCall {
    pub call: Call,
    pub user: User,
    /// Which of the user's tokens admitted the call, as the number of times that their token had been replaced.
    pub rotation: u32,
    /// Whether the session's pending notices wait for a later call, because nobody will read this one's.
    pub defers_notices: bool,
    /// Whether the call named no session, so that one was made up for it.
    pub session_is_made_up: bool,
    /// The idempotency key claimed for the call, in the form that is unique across users.
    pub idempotency_key: Option<Uuid>,
    /// The paths on the user's machine that an upload names. The shim turns them into stored files.
    #[serde(skip)]
    pub local_paths: Vec<String>,
}

impl ReceivedCall {
    pub fn key(&self) -> SandboxKey {
        SandboxKey::new(&self.user, &self.call.sandbox)
    }
}

/// A call belongs to the operator until a route sets its user.
impl From<Call> for ReceivedCall {
    fn from(call: Call) -> Self {
        let defers_notices = matches!(
            call.action,
            Action::AnswerJob(_) | Action::ReadBytes(_) | Action::WriteBytes(_)
        );
        Self {
            call,
            user: User::OPERATOR,
            rotation: 0,
            defers_notices,
            session_is_made_up: false,
            idempotency_key: None,
            local_paths: Vec::new(),
        }
    }
}

/// The events of one call. Dropping them before the last cancels the call.
pub type Events = LocalBoxStream<'static, Event>;

/// How many events may be unread before bytes have to wait.
const UNREAD: usize = 4;

/// The sending end of a call's events.
#[derive(Clone)]
pub struct Emitter(mpsc::Sender<Event>);

impl Emitter {
    pub fn channel() -> (Self, mpsc::Receiver<Event>) {
        let (sender, receiver) = mpsc::channel(UNREAD);
        (Self(sender), receiver)
    }

    /// Queues `event` at once, however many are unread.
    pub fn emit(&self, event: Event) {
        // A new sender always has room for one. A send fails if nobody is listening, which must not stop the call.
        let _ = self.0.clone().try_send(event);
    }

    /// Like `emit`, but bytes then wait for the reader to catch up, since there can be more than memory holds.
    pub async fn send(&self, event: Event) {
        match event {
            Event::Bytes { .. } => drop(self.0.clone().send(event).await),
            _ => self.emit(event),
        }
    }

    pub fn progress(&self, message: impl Into<String>) {
        self.emit(Event::Progress { message: message.into() });
    }

    /// Passes on all of `events` but the last, which it returns.
    pub async fn relay(&self, mut events: Events) -> Result<Outcome, Failure> {
        while let Some(event) = events.next().await {
            match event {
                Event::Done(outcome) => return Ok(*outcome),
                Event::Failed(failure) => return Err(failure),
                other => self.send(other).await,
            }
        }
        Err(cut_short())
    }
}

/// Streams the events that `work` emits, and then its result. `work` runs only while the stream is being read.
pub fn events_from<F>(work: impl FnOnce(Emitter) -> F) -> Events
where
    F: Future<Output = Result<Outcome, Failure>> + 'static,
{
    let (emitter, events) = Emitter::channel();
    let working = work(emitter.clone()).map(move |result| emitter.emit(result.into()));
    let silent = working.into_stream().filter_map(|()| future::ready(None));
    stream::select(events, silent).boxed_local()
}

/// Relays `events` from a background task, so that dropping the returned stream does not cancel the call.
pub fn detached(runtime: &(dyn Runtime + 'static), mut events: Events) -> Events {
    let (emitter, relayed) = Emitter::channel();
    runtime.spawn(async move {
        while let Some(event) = events.next().await {
            emitter.send(event).await;
        }
    });
    relayed.boxed_local()
}

/// Gives a call its `input`, a piece at a time through `signal`, once its `events` ask for that.
///
/// A task of its own does so, since a caller may not read any output until it has written all its input.
pub fn with_input(
    runtime: &(dyn Runtime + 'static),
    events: Events,
    mut input: Body,
    signal: impl AsyncFn(Signal) -> Result<(), Failure> + 'static,
) -> Events {
    let is_wanted = CancellationToken::new();
    let wanted = is_wanted.clone().cancelled_owned();
    let (mut report, fed) = oneshot::channel();
    let unreadable = |error| Failure::invalid(format!("the input could not be read: {error}"));
    runtime.spawn(async move {
        let feeding = async {
            wanted.await;
            let mut offset = 0;
            while let Some(data) = input.try_next().await.map_err(unreadable)? {
                let size = data.len() as u64;
                if size > 0 {
                    signal(Signal::Input { offset, data }).await?;
                }
                offset += size;
            }
            signal(Signal::Input { offset, data: Bytes::new() }).await
        };
        tokio::select! {
            result = feeding => drop(report.send(result)),
            () = report.closed() => {}
        }
    });
    let events = events.filter(move |event| {
        let wants_input = *event == Event::WantsInput;
        if wants_input {
            is_wanted.cancel();
        }
        future::ready(!wants_input)
    });
    events_from(|emitter| async move {
        tokio::select! {
            result = emitter.relay(events.boxed_local()) => result,
            Ok(Err(failure)) = fed => Err(failure),
        }
    })
}

/// Waits for the end of a call, ignoring what comes before it.
pub async fn final_result(events: impl Stream<Item = Event> + Unpin) -> Result<Outcome, Failure> {
    let mut results = events.filter_map(|event| future::ready(event.into_result()));
    results.next().await.unwrap_or_else(|| Err(cut_short()))
}

pub(crate) fn cut_short() -> Failure {
    Failure::unknown("the call ended without a result; it may or may not have run")
}
