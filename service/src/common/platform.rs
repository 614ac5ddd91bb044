//! What the service needs from the place where it runs.

use std::io;
use std::pin::pin;
use std::time::Duration;

use async_trait::async_trait;
use futures::future::{FutureExt, LocalBoxFuture};
use sandbridge_protocol::{User, millis};
use serde::{Deserialize, Serialize};

use crate::Body;

/// The clock, timers, background tasks and log that the platform provides.
pub trait Runtime {
    /// Milliseconds since the Unix epoch.
    fn now(&self) -> u64;
    fn sleep(&self, duration: Duration) -> LocalBoxFuture<'static, ()>;
    fn spawn_boxed(&self, task: LocalBoxFuture<'static, ()>);
    fn log(&self, line: &str);
}

impl dyn Runtime {
    pub fn spawn(&self, task: impl Future<Output = ()> + 'static) {
        self.spawn_boxed(task.boxed_local());
    }

    /// Awaits `work`, or returns `None` if it is not done within `limit`.
    pub async fn timeout<T>(&self, limit: Duration, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            result = work => Some(result),
            () = async { self.sleep(limit).await } => None,
        }
    }

    /// Like `timeout`, but with a short extra wait, for giving up on another party. If this process was paused, as by
    /// Ctrl-Z or a closed lid, the answer may be waiting unread when the time is up.
    pub async fn deadline<T>(&self, limit: Duration, work: impl Future<Output = T>) -> Option<T> {
        const LAST_LOOK: Duration = Duration::from_secs(2);
        let mut work = pin!(work);
        match self.timeout(limit, &mut work).await {
            None => self.timeout(LAST_LOOK, work).await,
            done => done,
        }
    }

    /// The time, as [`Runtime::now`] gives it, when `duration` will have passed.
    pub fn after(&self, duration: Duration) -> u64 {
        self.now().saturating_add(millis(duration))
    }
}

/// Storage for uploads, exports and snapshots. It deletes what has expired.
#[async_trait(?Send)]
pub trait Blobs {
    /// Stores all of `body` or, on an error, leaves what was there.
    async fn put(&self, key: &str, label: &Label, body: Body) -> io::Result<()>;
    /// Opens the blob at `key`, if any. Fails with [`io::ErrorKind::InvalidData`] if its label cannot be read.
    async fn get(&self, key: &str) -> io::Result<Option<Blob>>;
    async fn delete(&self, key: &str) -> io::Result<()>;
    /// The keys that start with `prefix`, each with its size.
    async fn list(&self, prefix: &str) -> io::Result<Vec<(String, u64)>>;
    /// Counts `key` as `size` bytes of `user`'s storage until the time `until`. Returns the user's new total.
    async fn charge(&self, user: &User, key: &str, size: u64, until: u64) -> io::Result<u64>;
}

/// The metadata that is stored with a blob.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Label {
    /// The version of the stored format.
    pub format: u32,
    pub name: String,
    pub expires_at: Option<u64>,
    #[serde(default, skip_serializing_if = "User::is_operator")]
    pub owner: User,
    /// Which of the owner's tokens stored the blob. A link stops working when that token is replaced.
    #[serde(default)]
    pub rotation: u32,
}

pub struct Blob {
    pub label: Label,
    pub size: u64,
    pub body: Body,
}
