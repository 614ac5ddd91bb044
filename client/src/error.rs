use std::cell::Cell;
use std::time::Duration;

use sandbridge_protocol::{Failure, describe_error};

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
    #[error("the bridge cannot be reached: {0}")]
    Unreachable(String),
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
    /// The client's own deadline passed.
    #[error("Timed out after {}ms", .0.as_millis())]
    Deadline(Duration),
    /// The connection broke or the reply was garbled, after the request had left.
    #[error("the bridge's reply was cut short, so the call may or may not have run: {0}")]
    Interrupted(String),
}

impl Error {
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
            | Self::Deadline(_)
            | Self::Interrupted(_) => false,
        }
    }
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        let unsent = error.is_connect() || error.is_builder();
        // The address of a download is itself a secret.
        let error = error.without_url();
        let cause = describe_error(&error);
        remember(error);
        if unsent { Self::Unreachable(cause) } else { Self::Interrupted(cause) }
    }
}

tokio::task_local! {
    static LAST: Cell<Option<reqwest::Error>>;
}

/// An [`Error`] whose [`source`](std::error::Error::source) is the HTTP client's error, if it came of one.
#[derive(Debug, thiserror::Error)]
#[error("{error}")]
#[non_exhaustive]
pub struct Sourced {
    pub error: Error,
    pub source: Option<reqwest::Error>,
}

/// Does `work`, and gives its error a source.
///
/// ```
/// use std::error::Error;
/// use std::io;
///
/// use sandbridge_client::{Client, with_source};
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn Error>> {
/// # let closed = format!("http://{}", std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?);
/// let client = Client::builder(&closed, "token").build()?;
/// let failed = with_source(client.info()).await.unwrap_err();
/// let mut causes = std::iter::successors(failed.source(), |&cause| cause.source());
/// let cause = causes.find_map(|cause| cause.downcast_ref::<io::Error>());
/// assert_eq!(cause.map(io::Error::kind), Some(io::ErrorKind::ConnectionRefused));
/// # Ok(())
/// # }
/// ```
pub async fn with_source<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Sourced> {
    let working = async {
        work.await.map_err(|error| {
            let has_one = matches!(error, Error::Unreachable(_) | Error::Interrupted(_));
            Sourced { error, source: LAST.with(Cell::take).filter(|_| has_one) }
        })
    };
    LAST.scope(Cell::new(None), working).await
}

/// For [`with_source`], if that is waiting.
fn remember(source: reqwest::Error) {
    let _ = LAST.try_with(|last| last.set(Some(source)));
}
