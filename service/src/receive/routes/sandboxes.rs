//! What the routes need from wherever a bridge keeps its sandboxes.

use async_trait::async_trait;
use http::Response;
use sandbridge_protocol::guest::Visit;
use sandbridge_protocol::{
    Abilities, Activity, Conditions, Failure, LiveSandbox, SandboxId, SandboxKey, Signal, User,
    Uuid,
};
use serde::{Deserialize, Serialize};

use crate::team::{Member, RosterCommand};
use crate::{Body, Events, ReceivedCall, Settings};

/// All users' sandboxes and idempotency keys, as a bridge reaches them. A handler gets only one user's `View` of them.
#[async_trait(?Send)]
pub trait Sandboxes {
    /// The abilities of every sandbox that a call might run in.
    fn abilities(&self) -> Abilities;

    /// What `settings` mean for code in these sandboxes.
    fn conditions(&self, settings: &Settings) -> Conditions {
        settings.conditions()
    }

    fn call(&self, received: ReceivedCall) -> Events;

    /// Sends `signal` to a call under way. If `sandbox` is `None`, each of the user's live sandboxes is tried.
    async fn signal(&self, user: &User, sandbox: Option<&SandboxId>, call: Uuid, signal: Signal);

    async fn list(&self) -> Result<Vec<LiveSandbox>, Failure>;

    async fn activity(&self, sandbox: &SandboxKey) -> Option<Activity>;

    /// Ends the sandbox, and returns whether it existed, live or asleep.
    async fn end(&self, sandbox: &SandboxKey) -> Result<bool, Failure>;

    /// Asks the sandbox's lifecycle to [suspend](crate::lifecycle::Lifecycle::suspend) it.
    async fn suspend(&self, sandbox: &SandboxKey) -> Result<(), Failure>;

    /// Asks the sandbox's lifecycle to [evict](crate::lifecycle::Lifecycle::evict) it.
    async fn evict(&self, sandbox: &SandboxKey) -> bool;

    /// Passes on a browser's request to one of the sandbox's previews.
    async fn visit(&self, sandbox: &SandboxKey, visit: Visit) -> Result<Response<Body>, Failure>;

    /// Runs [`RosterCommand::decide`] where the roster is stored, one command at a time.
    async fn ask_roster(&self, command: RosterCommand) -> Result<Vec<Member>, Failure>;

    /// Records an idempotency key as running, unless it is already known. Returns the state that it had.
    async fn claim(&self, key: Uuid) -> Result<KeyState, Failure>;

    /// Whether a key has been claimed, without claiming it.
    async fn knows(&self, key: Uuid) -> Result<bool, Failure>;

    /// Marks a key as finished or, if its call never started, forgets it.
    async fn settle(&self, key: Uuid, ran: bool);
}

/// The state of an idempotency key's call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum KeyState {
    New,
    Running,
    Finished,
}

impl KeyState {
    /// How long a key is remembered.
    pub const LIFE: std::time::Duration = std::time::Duration::from_hours(24);
}
