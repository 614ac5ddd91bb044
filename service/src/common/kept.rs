//! The record of a session that is kept, and where such records are.

use std::time::Duration;

use async_trait::async_trait;
use sandbridge_protocol::{
    Failure, LiveSandbox, Notice, SandboxKey, SandboxState, Sleep, Uuid, millis,
};
use serde::{Deserialize, Serialize};

/// How long an ended session can still tell its next call why.
pub(crate) const REASON_LIFE: Duration = Duration::from_hours(7 * 24);
/// Several heartbeats, so that one may be late.
const AWAKE_GRACE: Duration = Duration::from_mins(5);

/// It is stored, as part of format 2.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct KeptSession {
    pub sandbox: SandboxKey,
    /// Tells its snapshots from those of an earlier session of the same name.
    pub place: Uuid,
    pub state: State,
    pub began: u64,
    /// When this was last written.
    pub noted: u64,
    pub last_used: Option<u64>,
    /// How long it may sleep.
    pub life_ms: u64,
    pub size: u64,
    /// Why its last save failed.
    pub unsaved: Option<Notice>,
}

/// If whoever had it has gone, one that is `Awake` or `Closing` is as good as `Interrupted`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum State {
    Awake,
    /// Falling asleep, and so worth waiting for.
    Closing,
    Asleep,
    /// Asleep, without all that it had.
    Interrupted,
    Ended,
}

impl KeptSession {
    pub fn is_in_use(&self) -> bool {
        matches!(self.state, State::Awake | State::Closing)
    }

    /// Whether it is another of the same user's.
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

    /// Until then, the record stays to tell the session's next call why it has gone.
    pub fn forgotten_at(&self) -> u64 {
        self.expires_at().saturating_add(millis(REASON_LIFE))
    }

    /// What the keys of its snapshots start with.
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
    /// From now no other process can, until it is removed or put back out of use, or the sandbox is not live.
    async fn take(&self, sandbox: &SandboxKey) -> Result<Option<KeptSession>, Failure>;
    async fn put(&self, kept: &KeptSession) -> Result<(), Failure>;
    async fn remove(&self, sandbox: &SandboxKey);
    /// What all the others of its user take.
    async fn size_without(&self, sandbox: &SandboxKey) -> Result<u64, Failure>;
    /// Everybody's sandboxes that are live or asleep.
    async fn list(&self) -> Result<Vec<LiveSandbox>, Failure>;
}
