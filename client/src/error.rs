use std::time::Duration;

use sandbridge_protocol::{Errno, Failure, describe_error};

/// What went wrong with a connection. It is usually a [`reqwest::Error`].
pub type Cause = Box<dyn std::error::Error + Send + Sync>;

/// Why a call gave no [`Outcome`](crate::Outcome).
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The address, the token or an argument is unusable. Nothing was sent.
    #[error("{0}")]
    Setup(String),
    #[error("the bridge's address is plain HTTP, which would expose the token")]
    PlainHttp,
    /// No connection could be made. Nothing was sent.
    #[error("the bridge cannot be reached: {}", describe_error(.0.as_ref()))]
    Unreachable(#[source] Cause),
    #[error("Unauthorized: the bridge did not accept the token")]
    Unauthorized,
    /// The bridge has no room. Nothing ran.
    #[error("{message}")]
    Busy { message: String, retry_after: Option<Duration> },
    /// The route does not exist: this is a ClawQL bridge, or no bridge at all.
    #[error(
        "the bridge has no route for this (HTTP 404). A ClawQL bridge offers only sandbox_exec; otherwise check its address"
    )]
    Unsupported,
    /// The bridge could not run the call, and says why.
    #[error(transparent)]
    Failed(Failure),
    /// Any other error status with a JSON body.
    #[error("{message}")]
    Status { status: u16, message: String },
    /// The reply is not a bridge's; `excerpt` is its start.
    #[error("Bridge returned non-JSON (HTTP {status})")]
    NotJson { status: u16, excerpt: String },
    #[error("the bridge's reply is longer than {0} bytes")]
    ReplyTooLarge(usize),
    /// The code ran, but its output passed a limit, so a part is missing.
    #[error("{0}")]
    OutputNotWhole(String),
    /// The client's own deadline passed.
    #[error("Timed out after {}ms", .0.as_millis())]
    Deadline(Duration),
    /// The connection broke or the reply was garbled, after the request had left.
    #[error("the bridge's reply was cut short, so the call may or may not have run: {}", describe_error(.0.as_ref()))]
    Interrupted(#[source] Cause),
}

impl Error {
    /// The sandbox's own error, if a file could not be used or a program could not be started.
    pub fn errno(&self) -> Option<Errno> {
        let Self::Failed(failure) = self else { return None };
        failure.system_error.as_ref().map(|error| error.errno)
    }

    /// Whether the call provably did not run, and so may be sent again.
    pub fn never_started(&self) -> bool {
        match self {
            Self::Setup(_)
            | Self::PlainHttp
            | Self::Unreachable(_)
            | Self::Unauthorized
            | Self::Busy { .. }
            | Self::Unsupported => true,
            Self::Failed(failure) => failure.kind.never_started(),
            Self::Status { .. }
            | Self::NotJson { .. }
            | Self::ReplyTooLarge(_)
            | Self::OutputNotWhole(_)
            | Self::Deadline(_)
            | Self::Interrupted(_) => false,
        }
    }
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        let unsent = error.is_connect() || error.is_builder();
        // The URL is removed from the error, since the address of a download is itself a secret.
        let cause = error.without_url().into();
        if unsent { Self::Unreachable(cause) } else { Self::Interrupted(cause) }
    }
}
