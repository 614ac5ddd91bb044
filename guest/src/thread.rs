//! Blocking work, off the thread that serves requests and enforces limits.

use std::io;
use std::num::NonZero;
use std::sync::{LazyLock, Mutex};
use std::thread::{self, Builder};

use tokio::sync::oneshot;

/// How many threads may share one piece of work. They count toward the limit on processes.
static THREADS: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get).min(4));
/// The fewest items that are worth a thread of their own.
const LEAST_SHARE: usize = 32;

/// Like tokio's `spawn_blocking`, but at the limit on processes it gives an error rather than a panic.
pub async fn in_thread<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    let (sender, result) = oneshot::channel();
    Builder::new().spawn(move || sender.send(work()).is_ok())?;
    result.await.map_err(io::Error::other)?
}

/// Does `work` on each of `items`, in several threads that each take a run of neighbours. At the limit on processes
/// it makes do with the threads that it gets, which a library's pool would not.
pub fn in_parallel<T: Send>(
    items: &mut [T],
    work: impl Fn(&mut T) -> io::Result<()> + Sync,
) -> io::Result<()> {
    let shares = items.chunks_mut(items.len().div_ceil(*THREADS).max(LEAST_SHARE));
    let count = shares.len();
    let shares = Mutex::new(shares);
    let take_shares =
        || std::iter::from_fn(|| shares.lock().ok()?.next()).flatten().try_for_each(&work);
    thread::scope(|scope| {
        let helpers: Vec<_> =
            (1..count).flat_map(|_| Builder::new().spawn_scoped(scope, take_shares)).collect();
        take_shares()?;
        helpers.into_iter().try_for_each(|it| it.join().unwrap_or(Err(io::ErrorKind::Other.into())))
    })
}
