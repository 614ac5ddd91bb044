//! Why a call could not be run.

use std::error::Error;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Backend, Notice};

/// A call that could not be run. Code that ran and failed is an [`Outcome`](crate::Outcome).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    /// Names the cause and, where there is one, the fix.
    #[serde(rename = "error")]
    pub message: String,
    pub kind: FailureKind,
    /// What else the caller should know, such as that the session had expired.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notices: Vec<Notice>,
    /// Whether the call began a new session, even though it failed.
    #[serde(default, rename = "newSession", skip_serializing_if = "std::ops::Not::not")]
    pub new_session: bool,
    /// The sandbox's own error, if a file could not be used or a program could not be started.
    #[serde(default, rename = "systemError", skip_serializing_if = "Option::is_none")]
    pub system_error: Option<Box<SystemError>>,
    /// The backend that the call was sent to, if the caller chose among several.
    #[serde(skip)]
    pub backend: Option<Backend>,
}

/// An error of the sandbox's operating system, and the path that it is about.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SystemError {
    pub errno: Errno,
    pub path: String,
}

/// An error's name in C. The names are the same on every system, and the numbers are not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum Errno {
    E2BIG,
    EACCES,
    EEXIST,
    EFBIG,
    EINVAL,
    EISDIR,
    ELOOP,
    ENAMETOOLONG,
    ENOENT,
    ENOEXEC,
    ENOSPC,
    ENOTDIR,
    EPERM,
    EROFS,
    ETXTBSY,
    /// Any other error. The message has its words.
    #[serde(other)]
    EIO,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FailureKind {
    /// The request is malformed.
    Invalid,
    /// The request is past a size limit.
    TooLarge,
    /// A file, link or sandbox does not exist.
    NotFound,
    /// The call was for a session that [must exist](crate::Call::must_exist), and that has ended. Nothing ran.
    Gone,
    /// The request is valid but the sandbox cannot carry it out, as when a runtime is missing or an install fails.
    Refused,
    /// Too many sandboxes are live. Nothing ran; try again later.
    Busy,
    /// No sandbox could be started. Nothing ran.
    Unavailable,
    /// Something broke on the way, and the call may or may not have run.
    #[serde(other)]
    Unknown,
}

impl FailureKind {
    /// Whether it is certain that nothing ran, so that the call may safely go to another backend.
    pub fn never_started(self) -> bool {
        matches!(self, Self::Busy | Self::Unavailable)
    }

    pub fn http_status(self) -> u16 {
        match self {
            Self::Invalid => 400,
            Self::NotFound => 404,
            Self::Gone => 410,
            Self::TooLarge => 413,
            Self::Refused => 422,
            Self::Busy => 429,
            Self::Unknown => 502,
            Self::Unavailable => 503,
        }
    }
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            kind,
            notices: Vec::new(),
            new_session: false,
            system_error: None,
            backend: None,
        }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Invalid, message)
    }

    pub fn too_large(message: impl Into<String>) -> Self {
        Self::new(FailureKind::TooLarge, message)
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(FailureKind::NotFound, message)
    }

    pub fn refused(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Refused, message)
    }

    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Unavailable, message)
    }

    pub fn unknown(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Unknown, message)
    }

    #[must_use]
    pub fn on(self, backend: Backend) -> Self {
        Self { backend: Some(backend), ..self }
    }

    /// Puts `context` before the message.
    #[must_use]
    pub fn about(mut self, context: impl std::fmt::Display) -> Self {
        self.message = format!("{context}: {}", self.message);
        self
    }
}

/// Formats an error and all its causes on one line, since the last cause often has the useful message.
pub fn describe_error(error: &(dyn Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |&error| error.source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
