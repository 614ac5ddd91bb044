//! What the sandbox asks of its host: packages, requests to allowed hosts, and a cell's `mcp.call`.
//!
//! The guest cannot open a connection to its host.
//! An ask waits here until the host has a request open whose reply can deliver it.

mod authority;
mod direct;
mod loopback;
mod mirror;
mod names;
mod proxy;
mod trust;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::Duration;

use futures::StreamExt;
use http::{Request, Response, StatusCode};
use hyper::body::Incoming;
use sandbridge_protocol::Uuid;
use sandbridge_protocol::guest::{Ask, GuestEvent, ResponseHead};
use serde_json::Value;
use tokio::sync::oneshot;
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::runs::{Events, Listener, Run};
use crate::web::{self, Body};
pub use loopback::Loopback;
pub use mirror::Mirror;

/// How long a job's `mcp.call` waits for a shim to connect and collect it.
const SHIM_TIMEOUT: Duration = Duration::from_secs(10);
/// The most notifications, which are asks that need no answer, that can be waiting to be sent.
const MAX_UNTOLD: usize = 16;
const MAX_WANTED_HOSTS: usize = 1000;
/// How long a lookup waits for the host. Resolvers ask again after five seconds.
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(2);

/// The queue of asks, and the open replies through which they can reach the host.
#[derive(Default)]
pub struct Asks {
    open: RefCell<Vec<Open>>,
    untold: RefCell<Vec<Ask>>,
    /// The replies that can deliver asks, oldest first.
    carriers: RefCell<Vec<Carrier>>,
    last_id: Cell<u64>,
    may_have_hosts: Cell<bool>,
    /// The hosts that programs have looked up or connected to, each with its port until a request for it has come.
    wanted: RefCell<BTreeMap<String, Option<u16>>>,
}

/// An ask that has not been answered yet.
struct Open {
    id: u64,
    ask: Ask,
    /// For an `mcp.call`, the run whose caller must answer it. Other asks are not tied to a run.
    run: Option<Uuid>,
    /// The body of an HTTP request, held until the host fetches it.
    body: Option<Body>,
    is_sent: bool,
    asker: oneshot::Sender<Answer>,
}

/// An open reply to the host, on which asks can be sent as events.
struct Carrier {
    listener: Listener,
    /// The run that the reply is about, if any.
    run: Option<Uuid>,
    takes_packages: bool,
}

/// The host's answer. Its request stays open until this is dropped, so its body can be streamed.
struct Answer {
    request: Request<Incoming>,
    unfinished: DropGuard,
}

/// A drop guard that tells the host if a client hangs up before its answer has come.
struct Waiting<'a>(Option<(&'a Asks, u64)>);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.inspect(|(asks, id)| asks.tell(Ask::Abandoned(*id)));
    }
}

impl Asks {
    /// Uses `events` to deliver the `mcp.call`s of `run` and any HTTP requests, and downloads too if `takes_packages`.
    pub fn send_asks_of_run_to(&self, run: &Run, takes_packages: bool, events: &Events) {
        self.add(Carrier { listener: events.listener(), run: Some(run.id), takes_packages });
    }

    pub async fn call_mcp(&self, run: &Run, request: String) -> Result<Value, String> {
        let ask = Ask::Mcp(request);
        if serde_json::to_vec(&ask).is_ok_and(|sent| sent.len() > Ask::MAX_BYTES) {
            return Err(format!("a request may be at most {} bytes", Ask::MAX_BYTES));
        }
        let (id, mut answer) = self.ask(Some(run.id), ask, None);
        let is_unsent = || self.open.borrow().iter().any(|open| open.id == id && !open.is_sent);
        let answer = match timeout(SHIM_TIMEOUT, &mut answer).await {
            Ok(answer) => answer,
            Err(_) if is_unsent() => {
                return Err("no shim is attached to this job; the call was not made".into());
            }
            Err(_) => answer.await,
        };
        let Answer { request, unfinished: _until_read } =
            answer.map_err(|_| "the host's answer was lost; the call may have run")?;
        let answer = web::read_json(request.into_body()).await;
        answer.map_err(|failure| format!("the host's answer could not be read: {failure}"))?
    }

    /// Has the host make a request, and streams its response.
    async fn fetch(&self, ask: Ask, body: Option<Body>) -> Response<Body> {
        let is_request = matches!(ask, Ask::Http(..));
        let (id, answer) = self.ask(None, ask, body);
        let mut waiting = Waiting(is_request.then_some((self, id)));
        let answer = answer.await;
        waiting.0 = None;
        let Ok(Answer { request, unfinished }) = answer else { return no_answer() };
        let head = ResponseHead::carried_by(request.headers());
        let chunks = web::chunks(request.into_body()).inspect(move |_| _ = &unfinished);
        head.and_then(|head| head.with(web::body(chunks))).unwrap_or_else(no_answer)
    }

    /// Sends the host an ask that needs no answer. It is dropped if the same one, or too many, are already waiting.
    pub fn tell(&self, news: Ask) {
        let is_new = |untold: &Vec<Ask>| untold.len() < MAX_UNTOLD && !untold.contains(&news);
        if is_new(&self.untold.borrow()) {
            self.untold.borrow_mut().push(news);
            self.send();
        }
    }

    /// The ports on which the host allows `name`.
    async fn ports_of(&self, name: &str) -> Vec<u16> {
        let asking = async {
            self.may_have_hosts.get().then_some(())?;
            let Answer { request, unfinished: _until_read } =
                self.ask(None, Ask::Ports(name.to_owned()), None).1.await.ok()?;
            web::read_json(request.into_body()).await.ok()
        };
        timeout(LOOKUP_TIMEOUT, asking).await.ok().flatten().unwrap_or_default()
    }

    fn expect_request(&self, host: &str, port: u16) {
        let mut wanted = self.wanted.borrow_mut();
        if wanted.len() < MAX_WANTED_HOSTS {
            wanted.entry(host.to_owned()).or_insert(Some(port));
        }
    }

    fn note_request(&self, host: &str) {
        self.wanted.borrow_mut().get_mut(host).map(Option::take);
    }

    /// Tells the host of each name that a program wanted for something other than HTTP, as ssh and databases do.
    pub fn tell_of_unserved(&self) {
        let unserved: Vec<_> =
            self.wanted.borrow_mut().extract_if(.., |_, port| port.is_some()).collect();
        for (host, port) in unserved {
            self.tell(Ask::Blocked(format!("{host}:{}", port.unwrap_or_default())));
        }
    }

    /// Takes the body of the HTTP request in the ask `id`. A second call gives `None`.
    pub fn take_body(&self, id: u64) -> Option<Body> {
        self.open.borrow_mut().iter_mut().find(|open| open.id == id)?.body.take()
    }

    /// Hands an answer to whoever asked, and returns when they have read it.
    pub async fn answer(&self, id: u64, request: Request<Incoming>) {
        let finished = CancellationToken::new();
        let answer = Answer { request, unfinished: finished.clone().drop_guard() };
        let open = self.open.borrow_mut().extract_if(.., |open| open.id == id).next();
        if open.is_some_and(|open| open.asker.send(answer).is_ok()) {
            finished.cancelled().await;
        }
    }

    /// Handles a restart of the host, which will not answer the asks that it was already sent.
    /// Downloads and layers are safe to repeat, so they will be sent again. The others fail.
    pub fn forget_host(&self) {
        self.carriers.take();
        self.open.borrow_mut().retain_mut(|open| {
            !std::mem::take(&mut open.is_sent)
                || matches!(open.ask, Ask::Package(_) | Ask::Layer(_))
        });
    }

    fn ask(
        &self,
        run: Option<Uuid>,
        ask: Ask,
        body: Option<Body>,
    ) -> (u64, oneshot::Receiver<Answer>) {
        let id = self.last_id.get() + 1;
        let (asker, answer) = oneshot::channel();
        self.last_id.set(id);
        self.open.borrow_mut().push(Open { id, ask, run, body, is_sent: false, asker });
        self.send();
        (id, answer)
    }

    fn add(&self, carrier: Carrier) {
        self.carriers.borrow_mut().push(carrier);
        self.send();
    }

    fn send(&self) {
        let mut asks = self.open.borrow_mut();
        let mut carriers = self.carriers.borrow_mut();
        asks.retain(|open| !open.asker.is_closed());
        carriers.retain(|carrier| carrier.listener.events().is_some());
        let carrier_for = |ask: &Ask, run: Option<Uuid>| {
            let suits = |carrier: &&Carrier| match ask {
                Ask::Package(_) | Ask::Layer(_) => carrier.takes_packages,
                Ask::Http(request) => carrier.takes_packages || !request.may_download,
                Ask::Mcp(_) => carrier.run == run,
                Ask::Ports(_) | Ask::Blocked(_) | Ask::Protected(_) | Ask::Abandoned(_) => true,
            };
            // Prefer the newest call's reply, so that a refusal by the host becomes a notice on that call's result.
            carriers
                .iter()
                .filter(suits)
                .max_by_key(|carrier| carrier.run.is_some())?
                .listener
                .events()
        };
        for open in asks.iter_mut().filter(|open| !open.is_sent) {
            if let Some(events) = carrier_for(&open.ask, open.run) {
                events.send(GuestEvent::Ask { id: open.id, ask: open.ask.clone() });
                open.is_sent = true;
            }
        }
        self.untold.borrow_mut().retain(|ask| {
            carrier_for(ask, None)
                .map(|events| events.send(GuestEvent::Ask { id: 0, ask: ask.clone() }))
                .is_none()
        });
    }
}

fn no_answer() -> Response<Body> {
    web::reply(StatusCode::GATEWAY_TIMEOUT, "The host did not answer this request.")
}

/// A random secret for use in URLs.
/// It has no hyphens, because npm masks anything shaped like a UUID, even in the URLs that it records.
fn secret() -> String {
    Uuid::random().to_string().replace('-', "")
}
