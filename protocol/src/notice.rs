//! What a caller is told beside a result.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Something observed beside the code's own output: what happened, and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Notice {
    pub kind: NoticeKind,
    pub message: String,
}

impl Notice {
    pub fn new(kind: NoticeKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum NoticeKind {
    Timeout,
    Cancelled,
    Truncated,
    OutOfMemory,
    Limit,
    Blocked,
    StateLost,
    SessionExpired,
    NewSession,
    Fallback,
    NotSaved,
    Hint,
    JobEnded,
    Resumed,
    /// A kind that this client does not know.
    #[serde(other)]
    Other,
}
