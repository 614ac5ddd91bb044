//! Managing sessions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{SandboxId, SandboxKey, User};

/// What `manage_session` does.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ManageSession {
    /// Gives the sessions that callers have named, as [`Outcome::sessions`](crate::Outcome::sessions).
    List,
    /// Starts new interpreters. Files and packages stay.
    Restart,
    /// Deletes the session, awake or asleep.
    End,
    /// Begins the session `to`, which must not exist yet, as a copy of this one.
    Fork { to: SandboxId },
    /// Marks the session's files, packages and Python variables.
    Checkpoint,
    /// Goes back to the latest mark. Every process ends.
    Restore,
}

/// A session in a list.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct NamedSession {
    pub session_id: String,
    pub asleep: bool,
    /// Whether calls that name no session use this one.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_default: bool,
    /// How much longer the session will be kept. It is given only while the session is asleep.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_in_seconds: Option<u64>,
    /// The storage that the session takes. It is given only while the session is asleep.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size_bytes: Option<u64>,
}

/// A sandbox that a bridge is keeping.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LiveSandbox {
    pub sandbox_id: SandboxId,
    /// When the sandbox started, in milliseconds since the Unix epoch.
    pub started_at: u64,
    #[serde(default, skip_serializing_if = "User::is_operator")]
    pub owner: User,
    #[serde(flatten)]
    pub activity: Activity,
    /// When the sandbox expires, and the storage that it takes. It is given only while the sandbox is asleep.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub asleep: Option<Sleep>,
}

impl LiveSandbox {
    pub fn new(sandbox_id: SandboxId, started_at: u64) -> Self {
        Self {
            sandbox_id,
            started_at,
            owner: User::OPERATOR,
            activity: Activity::default(),
            asleep: None,
        }
    }

    #[doc(hidden)]
    pub fn of(key: &SandboxKey, started_at: u64) -> Self {
        Self { owner: key.user.clone(), ..Self::new(key.id.clone(), started_at) }
    }

    #[doc(hidden)]
    pub fn key(&self) -> SandboxKey {
        SandboxKey::new(&self.owner, &self.sandbox_id)
    }
}

/// What a sandbox is doing, according to its latest report.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Activity {
    pub state: SandboxState,
    /// When the sandbox was last used, in milliseconds since the Unix epoch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_used_at: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub running_jobs: Option<usize>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum SandboxState {
    /// A call or a job is running.
    Busy,
    Idle,
    Asleep,
    /// The sandbox is awake, but has not reported whether it is busy or idle.
    #[default]
    #[serde(other)]
    Live,
}

impl std::fmt::Display for SandboxState {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

/// How a sleeping session is kept.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Sleep {
    /// When the session will be deleted, in milliseconds since the Unix epoch.
    pub expires_at: u64,
    pub size_bytes: u64,
}
