//! Answers what a guest asks: downloads through the package mirror, layers, requests to allowed hosts, and a cell's `mcp.call`.
//!
//! During a call, asks come with its events. Between calls they come on a request of their own.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use futures::TryStreamExt;
use http::Request;
use http::request::Builder;
use http::uri::Authority;
use sandbridge_protocol::guest::{Ask, GuestEvent, PackageRequest, RESPONSE_HEAD};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::guest::{Fault, Guest};
use super::{Services, Session};
use crate::mirror::Asker;
use crate::{Body, Caller, notices};

const MAX_OPEN_ASKS: usize = 512;
const RETRY: Duration = Duration::from_secs(1);

/// What the events of one request may ask for.
#[derive(Clone, Copy)]
pub struct Rights {
    pub packages: bool,
    pub mcp: bool,
}

/// Serves the asks among one request's events. Dropping it abandons those that wait for the caller.
pub struct Answerer {
    session: Rc<Session>,
    guest: Rc<Guest>,
    caller: Rc<Caller>,
    rights: Rights,
    /// Bytes of requests that await answers.
    asked: Rc<Cell<usize>>,
    over: DropGuard,
}

impl Answerer {
    pub fn new(
        session: &Rc<Session>,
        guest: &Rc<Guest>,
        caller: &Rc<Caller>,
        rights: Rights,
    ) -> Self {
        let session = Rc::clone(session);
        let guest = Rc::clone(guest);
        let caller = Rc::clone(caller);
        Self {
            session,
            guest,
            caller,
            rights,
            asked: Rc::default(),
            over: CancellationToken::new().drop_guard(),
        }
    }

    /// The run goes on as a job, and still needs the answers that it is waiting for.
    pub fn outlive_call(&mut self) {
        std::mem::replace(&mut self.over, CancellationToken::new().drop_guard()).disarm();
    }

    pub fn take(&self, id: u64, ask: Ask) -> Result<(), Fault> {
        let is_allowed = match ask {
            Ask::Package(_) | Ask::Layer(_) => {
                self.rights.packages && self.guest.has_opened_mirror.get()
            }
            Ask::Mcp(_) => self.rights.mcp,
            Ask::Http(..) => true,
            Ask::Abandoned(id) => {
                self.guest.wanted.borrow_mut().remove(&id);
                return Ok(());
            }
            // At once, so that it is in the result of the run that it made fail.
            Ask::Blocked(ref place) => {
                let place = place.parse::<Authority>().ok();
                let notice =
                    place.and_then(|it| Some(notices::host_not_allowed(it.host(), it.port_u16()?)));
                self.session.report(&self.caller, notice);
                return Ok(());
            }
            Ask::Protected(ref refused) => {
                self.session.report(&self.caller, [notices::write_refused(refused)]);
                return Ok(());
            }
        };
        let size = serde_json::to_vec(&ask).map_or(0, |ask| ask.len());
        self.asked.update(|asked| asked + size);
        // Each open ask holds a clone of the count.
        if !is_allowed
            || Rc::strong_count(&self.asked) > MAX_OPEN_ASKS
            || self.asked.get() > 4 * Ask::MAX_BYTES
        {
            return Err(Fault::broken("it asked for more than it may"));
        }
        let session = Rc::clone(&self.session);
        let guest = Rc::clone(&self.guest);
        let caller = Rc::clone(&self.caller);
        let asked = Rc::clone(&self.asked);
        let over = self.over.token().clone();
        let abandoned = CancellationToken::new();
        if let Ask::Http(..) = ask {
            guest.wanted.borrow_mut().insert(id, abandoned.clone().drop_guard());
        }
        self.session.services.runtime.spawn(async move {
            let answer = Request::post(format!("/answers/{id}"));
            match ask {
                Ask::Package(request) => {
                    download(&session, &guest, &caller, &request, answer).await;
                }
                Ask::Layer(order) => {
                    let budget = Rc::clone(&session.name_budget.borrow());
                    let name = session.sandbox.lend(&order, &caller, budget).await;
                    let _ = guest.request_json::<()>(answer, Body::json(&name)).await;
                }
                Ask::Http(head, has_body) => {
                    let Services { runtime, settings, .. } = &*session.services;
                    let sending = session.send_request(&guest, &caller, id, &head, has_body);
                    let longest_run = settings.job_time().max(settings.max_timeout);
                    abandoned.run_until_cancelled(runtime.timeout(longest_run, sending)).await;
                    guest.wanted.borrow_mut().remove(&id);
                }
                Ask::Blocked(_) | Ask::Protected(_) | Ask::Abandoned(_) => {}
                Ask::Mcp(request) => {
                    let services = &session.services;
                    let asking = services
                        .runtime
                        .timeout(services.settings.job_time(), caller.ask(id, request));
                    if let Some(Some(result)) = over.run_until_cancelled(asking).await {
                        let _ = guest.request_json::<()>(answer, Body::json(&result)).await;
                    }
                }
            }
            asked.update(|asked| asked - size);
        });
        Ok(())
    }
}

/// A download may outlast the request that carried its ask.
async fn download(
    session: &Session,
    guest: &Guest,
    caller: &Caller,
    request: &PackageRequest,
    answer: Builder,
) {
    let services = &session.services;
    let downloading = async {
        let _permit = guest.downloads.acquire().await;
        let budget = Rc::clone(&session.name_budget.borrow());
        let consultations = session.consultations.get();
        let asker = Asker { sandbox: &*session.sandbox, caller, budget: &budget, consultations };
        let (head, body) = services.mirror.respond(request, asker).await;
        session.report(caller, []);
        let head = head.encoded();
        // If it fails, the package manager sees that and says so.
        let _ = guest.request_json::<()>(answer.header(RESPONSE_HEAD, head), body).await;
    };
    let longest_run = services.settings.install_timeout.max(services.settings.max_timeout);
    services.runtime.timeout(longest_run, downloading).await;
}

/// The request that carries asks between calls.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum AskChannel {
    #[default]
    Closed,
    Open,
    /// A run has ended since it was opened. If the guest was closing it just then, it must be opened again.
    Wanted,
}

impl Session {
    /// Answers asks between calls, until the guest says that no process is left to make one.
    pub(super) fn keep_answering(self: &Rc<Self>, guest: &Rc<Guest>) {
        let may_ask = guest.has_opened_mirror.get() || self.services.settings.has_allowed_hosts();
        if !may_ask || guest.asks.replace(AskChannel::Wanted) != AskChannel::Closed {
            return;
        }
        let session = Rc::clone(self);
        let guest = Rc::clone(guest);
        self.services.runtime.spawn(async move {
            let answerer = Answerer::new(
                &session,
                &guest,
                &Caller::nobody(),
                Rights { packages: true, mcp: false },
            );
            while guest.asks.replace(AskChannel::Open) == AskChannel::Wanted
                && guest.link.is_alive()
            {
                if answer_until_idle(&answerer).await.is_err() && guest.link.is_alive() {
                    guest.asks.set(AskChannel::Wanted);
                    session.services.runtime.sleep(RETRY).await;
                }
            }
            guest.asks.set(AskChannel::Closed);
        });
    }
}

async fn answer_until_idle(answerer: &Answerer) -> Result<(), Fault> {
    let response = answerer.guest.request(Request::get("/asks"), Body::empty()).await?;
    let mut events = response.into_body().events(Ask::MAX_BYTES);
    loop {
        match events.try_next().await? {
            Some(GuestEvent::Ask { id, ask }) => answerer.take(id, ask)?,
            Some(GuestEvent::Ready { .. }) => return Ok(()),
            _ => return Err(Fault::broken("it sent something other than an ask")),
        }
    }
}
