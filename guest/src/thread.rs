//! Blocking work, off the thread that serves requests and enforces limits.

use std::io;

use tokio::sync::oneshot;

/// Like tokio's `spawn_blocking`, but at the limit on processes it gives an error rather than a panic.
pub async fn in_thread<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    let (sender, result) = oneshot::channel();
    std::thread::Builder::new().spawn(move || sender.send(work()).is_ok())?;
    result.await.map_err(io::Error::other)?
}
