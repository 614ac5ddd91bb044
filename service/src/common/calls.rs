//! The one call path, as front ends see it.

use futures::channel::mpsc;
use futures::stream::{self, LocalBoxStream, Stream, StreamExt};
use futures::{FutureExt, future};
use sandbridge_protocol::{Action, Call, Event, Failure, Outcome, SandboxKey, User, Uuid};
use serde::{Deserialize, Serialize};

use crate::platform::Runtime;

/// A call, with what only its receiver knows of it. None of that is read from a request.
#[derive(Clone, Serialize, Deserialize)]
pub struct ReceivedCall {
    pub call: Call,
    pub user: User,
    /// Which of the user's tokens let it in: how often theirs had been replaced by then.
    pub rotation: u32,
    /// Whether the session's pending notices wait for a later call, because no model will read this one's result.
    pub defers_notices: bool,
    /// The idempotency key that has been claimed for it, among everybody's.
    pub idempotency_key: Option<Uuid>,
    /// For an upload, paths on the user's machine. The shim turns them into stored files.
    #[serde(skip)]
    pub local_paths: Vec<String>,
}

impl ReceivedCall {
    pub fn key(&self) -> SandboxKey {
        SandboxKey::new(&self.user, &self.call.sandbox)
    }
}

/// A call is the operator's until a route says otherwise.
impl From<Call> for ReceivedCall {
    fn from(call: Call) -> Self {
        let defers_notices = matches!(call.action, Action::AnswerJob(_));
        Self {
            call,
            user: User::OPERATOR,
            rotation: 0,
            defers_notices,
            idempotency_key: None,
            local_paths: Vec::new(),
        }
    }
}

/// The events of one call. Dropping them before the last cancels the call.
pub type Events = LocalBoxStream<'static, Event>;

#[derive(Clone)]
pub struct Emitter(mpsc::UnboundedSender<Event>);

impl Emitter {
    pub fn channel() -> (Self, mpsc::UnboundedReceiver<Event>) {
        let (sender, receiver) = mpsc::unbounded();
        (Self(sender), receiver)
    }

    pub fn emit(&self, event: Event) {
        // Nobody may be listening any more, and the call winds down all the same.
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

/// The events that `work` emits, and then its result. It runs only while they are being read.
pub fn events_from<F>(work: impl FnOnce(Emitter) -> F) -> Events
where
    F: Future<Output = Result<Outcome, Failure>> + 'static,
{
    let (emitter, events) = Emitter::channel();
    let working = work(emitter.clone()).map(move |result| emitter.emit(result.into()));
    let silent = working.into_stream().filter_map(|()| future::ready(None));
    stream::select(events, silent).boxed_local()
}

/// The same events, but dropping them no longer cancels the call.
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
