//! The one call path, as front ends see it.

use async_trait::async_trait;
use futures::channel::mpsc;
use futures::stream::{self, LocalBoxStream, Stream, StreamExt};
use futures::{FutureExt, future};
use http::Response;
use sandbridge_protocol::guest::Visit;
use sandbridge_protocol::{
    Abilities, Activity, Call, Event, Failure, LiveSandbox, Outcome, SandboxId, SandboxKey, Signal,
    Token, User,
};
use serde::{Deserialize, Serialize};

use crate::Body;
use crate::platform::Runtime;
use crate::team::{Member, Petition};

/// The events of one call. Dropping them before the last cancels the call.
pub type Events = LocalBoxStream<'static, Event>;

/// Everybody's sandboxes and keys, as a bridge reaches them. A handler has only a user's view of it.
#[async_trait(?Send)]
pub trait Fleet {
    /// What is true of every sandbox that a call might land in.
    fn abilities(&self) -> Abilities;

    fn call(&self, call: Call) -> Events;

    /// Reaches a call under way. Without `sandbox`, each of the user's live ones is tried.
    async fn signal(&self, user: &User, sandbox: Option<&SandboxId>, call: Token, signal: Signal);

    async fn list(&self) -> Result<Vec<LiveSandbox>, Failure>;

    async fn activity(&self, sandbox: &SandboxKey) -> Option<Activity>;

    /// Returns whether the sandbox was live or asleep.
    async fn end(&self, sandbox: &SandboxKey) -> Result<bool, Failure>;

    /// Has its lifecycle [suspend](crate::lifecycle::Lifecycle::suspend) it.
    async fn suspend(&self, sandbox: &SandboxKey) -> Result<(), Failure>;

    /// Passes on a browser's request to one of the sandbox's previews.
    async fn visit(&self, sandbox: &SandboxKey, visit: Visit) -> Result<Response<Body>, Failure>;

    /// Has [`Petition::decide`] called where the roster is, for one petition at a time.
    async fn petition(&self, petition: Petition) -> Result<Vec<Member>, Failure>;

    /// Records an idempotency key as running, unless it is known.
    async fn claim(&self, key: Token) -> Result<Claim, Failure>;

    /// Whether a key has been claimed, without claiming it.
    async fn knows(&self, key: Token) -> Result<bool, Failure>;

    /// Marks a key as finished or, if its call never started, forgets it.
    async fn settle(&self, key: Token, ran: bool);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Claim {
    New,
    Running,
    Finished,
}

impl Claim {
    /// How long a key is remembered.
    pub const LIFE: std::time::Duration = std::time::Duration::from_hours(24);
}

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
