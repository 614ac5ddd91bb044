//! The record of a kept session (one that sleeps rather than ends), and the trait that stores such records.

use std::time::Duration;

use async_trait::async_trait;
use sandbridge_protocol::{
    Failure, LiveSandbox, Notice, SandboxKey, SandboxState, Sleep, Uuid, millis,
};
use serde::{Deserialize, Serialize};

/// How long the reason for a session's end is remembered, so that its next call can be told.
pub(crate) const REASON_LIFE: Duration = Duration::from_hours(7 * 24);
/// Extra time before an awake session's record expires. It spans several heartbeats, so that one may be late.
const AWAKE_GRACE: Duration = Duration::from_mins(5);

/// The record of a session that sleeps rather than ends. Its fields are part of stored format 2.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct KeptSession {
    pub sandbox: SandboxKey,
    /// A random id that separates its snapshots from those of an earlier session of the same name.
    pub place: Uuid,
    pub state: State,
    pub began: u64,
    /// When this record was last written.
    pub noted: u64,
    pub last_used: Option<u64>,
    /// How long the session may sleep before it is deleted.
    pub life_ms: u64,
    pub size: u64,
    /// Why its last save failed.
    pub unsaved: Option<Notice>,
    /// Whether it is a fork whose files are still being copied. If its process has gone, it is deleted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_half_copied: bool,
}

/// A kept session's state. `Awake` and `Closing` count as `Interrupted` if the process that ran it has gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum State {
    Awake,
    /// The session is falling asleep, so another process that wants it should wait.
    Closing,
    Asleep,
    /// The session is asleep, but was stopped before everything could be saved.
    Interrupted,
    Ended,
}

impl KeptSession {
    pub fn is_in_use(&self) -> bool {
        matches!(self.state, State::Awake | State::Closing)
    }

    /// Whether this is a different session of `sandbox`'s user, and so counts toward the same storage limit.
    pub fn shares_room_with(&self, sandbox: &SandboxKey) -> bool {
        self.sandbox.user == sandbox.user && self.sandbox != *sandbox
    }

    /// When its files are deleted.
    pub fn expires_at(&self) -> u64 {
        self.noted.saturating_add(match self.state {
            State::Awake | State::Closing => self.life_ms.saturating_add(millis(AWAKE_GRACE)),
            State::Asleep | State::Interrupted => self.life_ms,
            State::Ended => 0,
        })
    }

    pub fn has_expired(&self, now: u64) -> bool {
        self.state == State::Ended || self.expires_at() <= now
    }

    /// When the record itself is deleted. It outlasts the files, to tell the session's next call why they are gone.
    pub fn forgotten_at(&self) -> u64 {
        self.expires_at().saturating_add(millis(REASON_LIFE))
    }

    /// The prefix of its snapshots' keys in the store.
    pub fn prefix(&self) -> String {
        format!("sessions/{}/", self.place)
    }

    pub fn listed(&self, is_asleep: bool) -> LiveSandbox {
        let mut listed = LiveSandbox::of(&self.sandbox, self.began);
        if is_asleep {
            listed.asleep = Some(Sleep { expires_at: self.expires_at(), size_bytes: self.size });
            listed.activity.state = SandboxState::Asleep;
            listed.activity.running_jobs = Some(0);
        }
        listed.activity.last_used_at = self.last_used;
        listed
    }
}

/// Holds the records of kept sessions, and deletes the files of those that have expired.
#[async_trait(?Send)]
pub trait KeptSessions {
    /// Reads the record of `sandbox`, and locks other processes out of it. The lock lasts until the record is removed
    /// or put back as not in use, or the sandbox is no longer live.
    async fn take(&self, sandbox: &SandboxKey) -> Result<Option<KeptSession>, Failure>;
    async fn put(&self, kept: &KeptSession) -> Result<(), Failure>;
    async fn remove(&self, sandbox: &SandboxKey);
    /// The total size of the kept sessions of `sandbox`'s user, not counting `sandbox` itself.
    async fn size_without(&self, sandbox: &SandboxKey) -> Result<u64, Failure>;
    /// Lists every user's live and sleeping sandboxes.
    async fn list(&self) -> Result<Vec<LiveSandbox>, Failure>;
}
