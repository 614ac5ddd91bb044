//! The error behind an [`Error`], whose variants hold only text and must stay as they are.

use std::cell::Cell;

use crate::Error;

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
pub fn remember(source: reqwest::Error) {
    let _ = LAST.try_with(|last| last.set(Some(source)));
}
