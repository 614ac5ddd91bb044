//! What the service needs from the place where it runs.

use std::io;
use std::ops::Range;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use async_trait::async_trait;
use futures::future::{FutureExt, LocalBoxFuture};
use http::{Request, Response};
use sandbridge_protocol::guest::{Order, Registries, Registry, Setup};
use sandbridge_protocol::{
    Backend, Failure, Language, Notice, Run, SandboxKey, Token, User, millis,
};
use serde::{Deserialize, Serialize};

use crate::mirror::{NameBudget, Receipt, Sources};
use crate::{Body, Caller};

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

    /// `None` if `work` is not done in time.
    pub async fn timeout<T>(&self, limit: Duration, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            result = work => Some(result),
            () = async { self.sleep(limit).await } => None,
        }
    }

    /// For giving up on another party. If we were paused, as by Ctrl-Z or a closed lid, its answer
    /// may be waiting unread when the time is up, so this allows a moment more from then.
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

/// Sends one HTTP request, and follows no redirect.
#[async_trait(?Send)]
pub trait Fetch {
    /// [`io::ErrorKind::NotConnected`] promises that the request was not delivered.
    async fn fetch(&self, request: Request<Body>) -> io::Result<Response<Body>>;
}

/// The connection to one guest. Requests to it have a path and no host.
#[async_trait(?Send)]
pub trait Link: Fetch {
    fn is_alive(&self) -> bool;

    /// Ends the guest and all that it runs. Returns what its launcher had to say, if anything.
    async fn destroy(&self) -> String;
}

/// A backend's part in one sandbox: it starts confined guests, and nothing more.
#[async_trait(?Send)]
pub trait SandboxBackend {
    fn backend(&self) -> Backend;

    /// Where languages have images of their own over one workspace, the one that serves `run`.
    fn image_for(&self, _run: &Run) -> Option<Language> {
        None
    }

    /// Starts a guest, and fills in what only the backend knows of `setup`.
    async fn start(
        &self,
        image: Option<Language>,
        setup: &mut Setup,
        caller: &Caller,
    ) -> Result<Rc<dyn Link>, Failure>;

    /// Slow preparation for `language`, which must not use up a run's timeout.
    async fn prepare(&self, _language: Language, _caller: &Caller) {}

    /// What the session should know of the guest that has just been started.
    fn take_notices(&self) -> Vec<Notice> {
        Vec::new()
    }

    /// What to say when a shell cannot find a program.
    fn advice_on_missing_program(&self) -> Option<Notice> {
        None
    }

    /// What to say when a run that has failed speaks of an operation that is not permitted.
    fn advice_on_denial(&self) -> Option<Notice> {
        None
    }

    /// Told what a new guest's image recorded, before any code has run in it.
    async fn record_registries(&self, registries: Registries);

    /// Where the packages of `registry` come from. `chosen` is the address that a setting gives.
    async fn sources(&self, registry: Registry, chosen: Option<String>) -> Rc<Sources>;

    /// Shows the sandbox a layer, and returns its name. `None` leaves the work to the sandbox.
    async fn lend(
        &self,
        _order: &Order,
        _caller: &Caller,
        _budget: Rc<NameBudget>,
    ) -> Option<String> {
        None
    }

    /// Whether the workspace is a directory of the user's.
    fn has_users_workspace(&self) -> bool {
        false
    }

    /// Has the lifecycle of `to` [adopt](crate::lifecycle::Lifecycle::adopt) `snapshot`, on this backend.
    async fn fork(&self, to: &SandboxKey, snapshot: Token) -> Result<Vec<Notice>, Failure>;
}

/// Keeps the mirror's downloads for later. It may forget any, and never gives back a damaged one.
#[async_trait(?Send)]
pub trait DownloadCache {
    async fn open(&self, key: &str) -> Option<Kept>;

    /// Passes `body` on, and keeps it if all of it is read.
    fn keep(&self, key: &str, receipt: &Receipt, body: Body) -> Body;
}

pub struct Kept {
    pub receipt: Receipt,
    pub size: u64,
    pub read: Box<dyn FnOnce(Range<u64>) -> Body>,
}

/// Storage for uploads, exports and snapshots. It deletes what has expired.
#[async_trait(?Send)]
pub trait Blobs {
    /// Stores all of `body` or, on an error, leaves what was there.
    async fn put(&self, key: &str, label: &Label, body: Body) -> io::Result<()>;
    /// One whose label cannot be read is [`io::ErrorKind::InvalidData`].
    async fn get(&self, key: &str) -> io::Result<Option<Blob>>;
    async fn delete(&self, key: &str) -> io::Result<()>;
    /// The keys that start with `prefix`, each with its size.
    async fn list(&self, prefix: &str) -> io::Result<Vec<(String, u64)>>;
    /// Counts `key` as `size` bytes of `user`'s until the time `until`. Returns what all theirs come to.
    async fn charge(&self, user: &User, key: &str, size: u64, until: u64) -> io::Result<u64>;
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Label {
    /// The version of the stored format.
    pub format: u32,
    pub name: String,
    pub expires_at: Option<u64>,
    #[serde(default, skip_serializing_if = "User::is_operator")]
    pub owner: User,
    /// Which of the owner's tokens stored it. A link ends with that token.
    #[serde(default)]
    pub rotation: u32,
}

pub struct Blob {
    pub label: Label,
    pub size: u64,
    pub body: Body,
}
