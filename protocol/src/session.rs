//! Managing sessions.

use serde::{Deserialize, Serialize};

use crate::SandboxId;

/// What `manage_session` does.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum ManageSession {
    /// Gives the sessions that callers have named, as [`Outcome::sessions`](crate::Outcome::sessions).
    List,
    /// Starts new interpreters. Files and packages stay.
    Restart,
    /// Deletes the session, awake or asleep.
    End,
    /// Begins the session `to` as a copy of this one. It must not exist yet.
    Fork { to: SandboxId },
}

/// A session in a list.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct NamedSession {
    pub session_id: String,
    pub asleep: bool,
    /// While it sleeps, how long it will be kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_in_seconds: Option<u64>,
    /// While it sleeps, the storage that it takes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size_bytes: Option<u64>,
}
