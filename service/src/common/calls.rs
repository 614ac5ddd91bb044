//! A call and its stream of events, as front ends see them.

use futures::channel::mpsc;
use futures::stream::{self, LocalBoxStream, Stream, StreamExt};
use futures::{FutureExt, future};
use sandbridge_protocol::{Action, Call, Event, Failure, Outcome, SandboxKey, User, Uuid};
use serde::{Deserialize, Serialize};

use crate::platform::Runtime;

/// A call, with what the front end that received it knows about it. The sender cannot set those extra fields.
#[derive(Clone, Serialize, Deserialize)]
pub struct ReceivedCall {
    pub call: Call,
    pub user: User,
    /// Which of the user's tokens admitted the call, as the number of times that their token had been replaced.
    pub rotation: u32,
    /// Whether the session's pending notices wait for a later call, because no model will read this one's result.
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
        let defers_notices = matches!(call.action, Action::AnswerJob(_));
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

/// The sending end of a call's events.
#[derive(Clone)]
pub struct Emitter(mpsc::UnboundedSender<Event>);

impl Emitter {
    pub fn channel() -> (Self, mpsc::UnboundedReceiver<Event>) {
        let (sender, receiver) = mpsc::unbounded();
        (Self(sender), receiver)
    }

    pub fn emit(&self, event: Event) {
        // A send fails if nobody is listening any more, which must not keep the call from finishing.
        let _ = self.0.unbounded_send(event);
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
                other => self.emit(other),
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
pub fn detached(runtime: &(dyn Runtime + 'static), events: Events) -> Events {
    let (emitter, relayed) = Emitter::channel();
    runtime.spawn(events.map(move |event| emitter.emit(event)).collect());
    relayed.boxed_local()
}

/// Waits for the end of a call, ignoring what comes before it.
pub async fn final_result(events: impl Stream<Item = Event> + Unpin) -> Result<Outcome, Failure> {
    let mut results = events.filter_map(|event| future::ready(event.into_result()));
    results.next().await.unwrap_or_else(|| Err(cut_short()))
}

pub(crate) fn cut_short() -> Failure {
    Failure::unknown("the call ended without a result; it may or may not have run")
}
