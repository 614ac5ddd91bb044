//! A typed async client for a Sandbridge bridge, or for an original ClawQL one.
//!
//! ```no_run
//! use futures::TryStreamExt;
//! use sandbridge_client::{Client, JobEvent};
//!
//! # async fn example(url: &str, token: &str) -> Result<(), sandbridge_client::Error> {
//! let client = Client::builder(url, token).build()?;
//! let demo = client.session("demo")?;
//!
//! let cell = demo.python("6 * 7").await?;
//! assert_eq!(cell.value.as_deref(), Some("42"));
//!
//! let mut job = demo.command("make").spawn().await?;
//! while let Some(event) = job.try_next().await? {
//!     match event {
//!         JobEvent::Stdout(text) | JobEvent::Stderr(text) => print!("{text}"),
//!         JobEvent::Notice(notice) => eprintln!("{}", notice.message),
//!         JobEvent::Exit(exit) => println!("{exit:?}"),
//!     }
//! }
//! # Ok(())
//! # }
//! ```
//!
//! Start with [`Session`]. Code that ran and failed is a result whose [`Exit`] says so, and an [`Error`]
//! means that a call could not be made. Nothing is ever retried: [`Error::never_started`] says when that
//! would be safe.
//!
//! For anything that a session does not cover, use the bridge's API directly: [`Client::call`] performs any [`Call`],
//! and [`Client::stream`] gives its events as they happen.

mod builder;
mod error;
mod ids;
mod job;
mod process;
mod reply;
mod results;
mod runs;
mod session;
mod stream;
mod team;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use reqwest::{Method, RequestBuilder};
use sandbridge_protocol::guest::Visit;
pub use sandbridge_protocol::{
    Abilities, Action, Activity, Allowance, AnswerJob, Backend, BridgeInfo, Budget, Call, Changes,
    Conditions, EditFile, Errno, Event, Exception, Export, Failure, FailureKind, Image, InlineFile,
    Job, Language, LiveSandbox, ManageJob, ManageSession, Mode, NamedSession, Notice, NoticeKind,
    Outcome, Preview, ReadBytes, ReadFile, Rules, Run, SandboxId, SandboxState, SessionId, Signal,
    Sleep, Stream, SystemError, TokenHolder, Upload, Usage, User, Uuid, WriteBytes,
};
use sandbridge_protocol::{PROTOCOL, PROTOCOL_HEADER, protocol_mismatch, sse};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};
use url::Url;

pub use builder::{Builder, http_client};
pub use error::{Cause, Error};
use ids::IdsInUse;
pub use job::{JobEvent, RunningJob};
pub use process::Process;
pub use results::{CellResult, CommandResult, Exit, ProcessResult};
pub use runs::{Cell, Command};
pub use sandbridge_protocol::Program;
pub use session::Session;
pub use stream::CallStream;

/// The time allowed for a request that runs nothing.
const QUERY: Duration = Duration::from_secs(30);
/// The time allowed for moving a file, or for installing libraries.
const TRANSFER: Duration = Duration::from_mins(10);

/// A connection to one bridge. Clones are cheap and share it.
#[derive(Clone, Debug)]
pub struct Client {
    http: reqwest::Client,
    /// The bridge's address, ending in a slash.
    base: Url,
    token: SecretString,
    account_id: Option<HeaderValue>,
    grace: Duration,
    max_reply: usize,
    /// Set once the bridge is known not to speak another version of the protocol.
    protocol_checked: Arc<AtomicBool>,
    ids_in_use: IdsInUse,
}

impl Client {
    /// Starts building a client for the bridge at `url`, which may have a path before the routes. `token` is a personal
    /// token, or the bridge's `BRIDGE_SECRET`.
    pub fn builder(url: &str, token: impl Into<String>) -> Builder {
        Builder::new(url, token.into().into())
    }

    /// Returns a client that shares this connection but uses another token, such as after a rotation.
    #[must_use]
    pub fn with_token(&self, token: impl Into<String>) -> Self {
        Self { token: token.into().into(), ..self.clone() }
    }

    /// Returns the session called `name`. Nothing is sent until its first call, which begins it or finds it again.
    pub fn session(&self, name: &str) -> Result<Session, Error> {
        Session::named(self.clone(), name)
    }

    /// Performs `call` and waits for its end. Code that ran and failed is still `Ok`.
    pub async fn call(&self, call: Call) -> Result<Outcome, Error> {
        self.stream(call).await?.outcome().await
    }

    /// Starts `call`. Dropping the stream before its end cancels it.
    ///
    /// A clone of a call that is still under way is a new call, and gets [an id of its own](CallStream::id).
    ///
    /// A ClawQL bridge can perform only runs that [suit it](Run::suits_clawql), and gives their output at the end.
    pub async fn stream(&self, mut call: Call) -> Result<CallStream, Error> {
        self.check_protocol().await?;
        let claim = self.ids_in_use.claim(&mut call.id);
        let mut stream = CallStream::new(self.clone(), &call, claim, self.allowance(&call));
        match stream.in_time(self.open(&call)).await {
            Ok(Opened::Events(response)) => stream.follow(response),
            Ok(Opened::Finished(outcome)) => stream.replay(*outcome),
            Err(error @ Error::Deadline(_)) => return Err(error),
            Err(error) => return Err(stream.abandon(error)),
        }
        Ok(stream)
    }

    /// Sends `signal` to the call with the id `call`. One that has ended ignores it.
    pub async fn signal(
        &self,
        sandbox: &SandboxId,
        call: Uuid,
        signal: Signal,
    ) -> Result<(), Error> {
        // Input waits for as long as the run leaves it unread.
        let limit = if matches!(signal, Signal::Input { .. }) { Duration::MAX } else { QUERY };
        let body = json!({"sandbox": sandbox, "signal": signal});
        self.query::<Value>(self.post(&format!("v1/calls/{call}/signal"), &body)?, limit)
            .await
            .map(drop)
    }

    /// Stores a file on the bridge, and returns its id for [`Upload::of_ids`].
    pub async fn store_file(
        &self,
        name: &str,
        content: impl Into<reqwest::Body>,
    ) -> Result<String, Error> {
        #[derive(Deserialize)]
        struct Stored {
            id: String,
        }
        let query =
            url::form_urlencoded::Serializer::new(String::new()).append_pair("name", name).finish();
        let request = self.request(Method::POST, &format!("files?{query}"))?.body(content);
        Ok(self.query::<Stored>(request, TRANSFER).await?.id)
    }

    /// Deletes a stored file before it expires.
    pub async fn delete_file(&self, id: &str) -> Result<(), Error> {
        let id: Uuid =
            id.parse().map_err(|_| Error::Setup(format!("{id:?} is not a file's id")))?;
        self.query::<Value>(self.request(Method::DELETE, &format!("v1/files/{id}"))?, QUERY)
            .await
            .map(drop)
    }

    /// Opens the [`Outcome::url`] of an export, at this client's address for the bridge.
    pub async fn download(&self, url: &str) -> Result<reqwest::Response, Error> {
        let path = url.rfind("/downloads/").map(|start| &url[start + 1..]);
        let path = path.ok_or_else(|| Error::Setup("that is not a download link".to_owned()))?;
        reply::successful(self.request(Method::GET, path)?.timeout(TRANSFER).send().await?).await
    }

    /// Checks the address and the token without starting a sandbox.
    pub async fn info(&self) -> Result<BridgeInfo, Error> {
        self.query(self.request(Method::GET, "v1/info")?, QUERY).await
    }

    /// The caller's sandboxes or, with the bridge's secret, everybody's.
    pub async fn sessions(&self) -> Result<Vec<LiveSandbox>, Error> {
        self.query(self.request(Method::GET, "v1/sessions")?, QUERY).await
    }

    /// Destroys a sandbox, and returns whether it existed, live or asleep. Persistent files are kept.
    pub async fn end_session(&self, sandbox: &SandboxId) -> Result<bool, Error> {
        let request = self.post("v1/sessions/end", &json!({"sandbox": sandbox}))?;
        Ok(self.query::<Value>(request, QUERY).await?["ended"] == true)
    }

    /// Forwards a browser's request to a preview. This is for the shim, which serves previews itself.
    #[doc(hidden)]
    pub async fn visit(
        &self,
        sandbox: &SandboxId,
        visit: &Visit,
    ) -> Result<reqwest::Response, Error> {
        let request = self.post("v1/visits", &json!({"sandbox": sandbox, "visit": visit}))?;
        reply::successful(request.send().await?).await
    }

    /// Refuses a bridge of another version, which might ignore a part of a call and so perform it wrongly.
    /// Once is enough: a bridge that is upgraded later refuses the version that each request names.
    async fn check_protocol(&self) -> Result<(), Error> {
        if self.protocol_checked.load(Ordering::Relaxed) {
            return Ok(());
        }
        match self.info().await {
            Ok(info) if info.protocol != PROTOCOL => {
                return Err(Error::Failed(protocol_mismatch(PROTOCOL, info.protocol)));
            }
            // A ClawQL bridge has no such route.
            Ok(_) | Err(Error::Unsupported) => self.protocol_checked.store(true, Ordering::Relaxed),
            Err(error @ Error::Unreachable(_)) => return Err(error),
            // The call meets the same fault, and reports it in its own terms.
            Err(_) => {}
        }
        Ok(())
    }

    async fn open(&self, call: &Call) -> Result<Opened, Error> {
        // `/v1/calls` is tried on every call, since one 404 may come from a proxy or from a deployment in progress.
        match reply::successful(self.post("v1/calls", &json!(call))?.send().await?).await {
            Ok(response) => {
                return reply::of_type(response, sse::CONTENT_TYPE).await.map(Opened::Events);
            }
            Err(Error::Unsupported) => {}
            Err(error) => return Err(error),
        }
        let run = match &call.action {
            Action::Run(run) if run.suits_clawql() => run,
            _ => return Err(Error::Unsupported),
        };
        let mut body =
            json!({"code": run.code, "language": run.language, "persistenceMode": "session"});
        match &call.sandbox {
            SandboxId::Session(session) => body["sessionId"] = session.as_str().into(),
            SandboxId::Persistent => body["persistenceMode"] = "persistent".into(),
            SandboxId::Ephemeral(_) => body["persistenceMode"] = "ephemeral".into(),
        }
        body["timeoutMs"] = json!(u64::try_from(run.requested_timeout().as_millis()).ok());
        // A ClawQL bridge enforces no timeout, so the client enforces it.
        let mut outcome: Outcome =
            self.query(self.post("exec", &body)?, run.requested_timeout()).await?;
        if run.stdin_follows {
            outcome.notices.push(Notice::new(
                NoticeKind::Hint,
                "A ClawQL bridge takes no input, so the code was given none.",
            ));
        }
        Ok(Opened::Finished(Box::new(outcome)))
    }

    fn allowance(&self, call: &Call) -> Duration {
        let work = match &call.action {
            // Only the bridge knows the longest that a run may take.
            Action::Run(
                Run { may_keep_waiting: true, timeout_ms: None, .. }
                | Run { whole_output: true, wait_ms: None, timeout_ms: None, .. },
            ) => Duration::MAX,
            Action::Run(Run { wait_ms: Some(wait), may_keep_waiting: false, .. })
            | Action::AnswerJob(AnswerJob { wait_ms: wait, .. })
            | Action::ManageJob(ManageJob { wait_ms: Some(wait), .. }) => {
                Duration::from_millis(*wait).saturating_add(QUERY)
            }
            Action::Run(run) if run.libraries.is_empty() => run.requested_timeout(),
            Action::Run(run) => run.requested_timeout().saturating_add(TRANSFER),
            _ => TRANSFER,
        };
        work.saturating_add(self.grace)
    }

    fn request(&self, method: Method, path: &str) -> Result<RequestBuilder, Error> {
        let url = self.base.join(path).map_err(|error| Error::Setup(error.to_string()))?;
        let mut bearer =
            HeaderValue::try_from(format!("Bearer {}", self.token.expose_secret().trim()))
                .map_err(|_| {
                    Error::Setup("the token holds a line break or a control character".to_owned())
                })?;
        bearer.set_sensitive(true);
        let request = self
            .http
            .request(method, url)
            .header(AUTHORIZATION, bearer)
            .header(PROTOCOL_HEADER, PROTOCOL);
        Ok(self.account_id.iter().fold(request, |request, id| request.header("CF-Account-ID", id)))
    }

    fn post(&self, path: &str, body: &Value) -> Result<RequestBuilder, Error> {
        Ok(self
            .request(Method::POST, path)?
            .header(CONTENT_TYPE, "application/json")
            .body(body.to_string()))
    }

    async fn query<T: DeserializeOwned>(
        &self,
        request: RequestBuilder,
        limit: Duration,
    ) -> Result<T, Error> {
        let exchange = async {
            reply::json(reply::successful(request.send().await?).await?, self.max_reply).await
        };
        before(deadline_after(limit), exchange).await.unwrap_or(Err(Error::Deadline(limit)))
    }
}

/// The client and the sandbox id that a [`Session`] sends its calls to.
#[derive(Clone, Debug)]
struct Sandbox {
    client: Client,
    id: SandboxId,
}

impl Sandbox {
    async fn call(&self, action: impl Into<Action>) -> Result<Outcome, Error> {
        self.stream(action).await?.outcome().await
    }

    async fn stream(&self, action: impl Into<Action>) -> Result<CallStream, Error> {
        self.client.stream(Call::new(self.id.clone(), action)).await
    }

    /// Performs a call whose output comes as bytes, and passes each piece to `take`. Fails unless the output is whole.
    async fn gather(
        &self,
        action: impl Into<Action>,
        input: Bytes,
        mut take: impl FnMut(Stream, &[u8]),
    ) -> Result<(Outcome, Vec<Image>), Error> {
        let mut events = self.stream(action).await?.with_input(input);
        let mut images = Vec::new();
        while let Some(event) = events.next().await? {
            match event {
                Event::Bytes { stream, data } => take(stream, &data),
                Event::Image(image) => images.push(image),
                Event::Done(outcome) => {
                    return results::check_whole(&outcome).map(|()| (*outcome, images));
                }
                Event::Failed(failure) => return Err(Error::Failed(failure)),
                _ => {}
            }
        }
        Err(Error::Interrupted("it ended before its result".into()))
    }
}

/// A bridge's reply to a call: a stream of events or, from a ClawQL bridge, the finished outcome.
enum Opened {
    Events(reqwest::Response),
    Finished(Box<Outcome>),
}

fn deadline_after(limit: Duration) -> Instant {
    const NEVER: Duration = Duration::from_hours(24 * 365);
    Instant::now() + limit.min(NEVER)
}

/// Awaits `work`, or returns `None` if it is not done by `deadline`.
async fn before<T>(deadline: Instant, work: impl Future<Output = T>) -> Option<T> {
    const OVERSLEPT: Duration = Duration::from_millis(100);
    const LAST_LOOK: Duration = Duration::from_secs(2);
    let mut work = std::pin::pin!(work);
    match timeout_at(deadline, &mut work).await {
        // The timer fired late, so this process was paused, and the answer may be waiting unread.
        Err(_) if deadline.elapsed() > OVERSLEPT => {
            timeout_at(deadline_after(LAST_LOOK), work).await.ok()
        }
        result => result.ok(),
    }
}
