//! Answers a guest's asks: package downloads, layers, requests to allowed hosts, and a cell's `mcp.call`.
//!
//! During a call, asks come with its events. Between calls they come on a request of their own.

mod requests;

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use futures::TryStreamExt;
use http::uri::Authority;
use sandbridge_protocol::guest::{Ask, Endpoint, GuestEvent, PackageRequest};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::guest::{AskChannel, Fault, Guest};
use super::pending::Pending;
use super::services::Services;
use crate::backend::SandboxBackend;
use crate::egress::Policy;
use crate::mirror::{Asker, Consultations};
use crate::registries::NameBudget;
use crate::{Body, Caller, notices};

const MAX_OPEN_ASKS: usize = 512;
const RETRY: Duration = Duration::from_secs(1);

/// Answers the asks of one session's guests.
pub struct Asks {
    services: Rc<Services>,
    backend: Rc<dyn SandboxBackend>,
    pending: Rc<Pending>,
    /// How many more names that no registry has the session may ask for.
    pub name_budget: Rc<NameBudget>,
    /// Records the index pages that are read, if the session is building a layer.
    pub consultations: Option<Rc<Consultations>>,
}

impl Asks {
    pub fn new(
        services: Rc<Services>,
        backend: Rc<dyn SandboxBackend>,
        pending: Rc<Pending>,
    ) -> Self {
        Self { services, backend, pending, name_budget: Rc::default(), consultations: None }
    }

    /// Answers asks between calls, until the guest says that no process is left to make one.
    pub fn keep_answering(self: &Rc<Self>, guest: &Rc<Guest>) {
        let may_ask = guest.has_opened_mirror.get() || guest.may_have_hosts;
        if !may_ask || guest.ask_channel.replace(AskChannel::Wanted) != AskChannel::Closed {
            return;
        }
        let answerer = Answerer::new(
            self,
            guest,
            &Caller::nobody(),
            AllowedAsks { packages: true, mcp: false },
        );
        self.services.runtime.spawn(async move {
            let guest = &answerer.guest;
            while guest.ask_channel.replace(AskChannel::Open) == AskChannel::Wanted
                && guest.link.is_alive()
            {
                if answerer.answer_until_idle().await.is_err() && guest.link.is_alive() {
                    guest.ask_channel.set(AskChannel::Wanted);
                    guest.services.runtime.sleep(RETRY).await;
                }
            }
            guest.ask_channel.set(AskChannel::Closed);
        });
    }

    fn asker<'a>(&'a self, caller: &'a Caller) -> Asker<'a> {
        Asker {
            sandbox: &*self.backend,
            caller,
            budget: &self.name_budget,
            consultations: self.consultations.as_ref(),
        }
    }

    fn policy(&self) -> Policy<'_> {
        Policy::of(&self.services.settings, &*self.backend)
    }

    /// Answers the ask `id` with a download, which may outlast the request that carried the ask.
    async fn download(&self, guest: &Guest, caller: &Caller, id: u64, request: &PackageRequest) {
        let Services { runtime, settings, mirror, .. } = &*self.services;
        let downloading = async {
            let _room = guest.downloads.acquire().await;
            let (head, body) = mirror.respond(request, self.asker(caller)).await;
            self.pending.take_late_notices(caller);
            guest.answer_with_response(id, &head, body).await;
        };
        let longest_run = settings.install_timeout.max(settings.max_timeout);
        runtime.timeout(longest_run, downloading).await;
    }
}

/// Which kinds of ask may arrive among one request's events. Requests to allowed hosts always may.
#[derive(Clone, Copy)]
pub struct AllowedAsks {
    pub packages: bool,
    pub mcp: bool,
}

/// Answers the asks among one request's events. Dropping it abandons any `mcp.call` that still awaits the caller.
pub struct Answerer {
    asks: Rc<Asks>,
    guest: Rc<Guest>,
    caller: Rc<Caller>,
    allowed: AllowedAsks,
    /// The total size of the unanswered asks. Each holds a clone of this `Rc`, so its strong count counts them too.
    open_bytes: Rc<Cell<usize>>,
    call_ended: DropGuard,
}

impl Answerer {
    pub fn new(
        asks: &Rc<Asks>,
        guest: &Rc<Guest>,
        caller: &Rc<Caller>,
        allowed: AllowedAsks,
    ) -> Self {
        Self {
            asks: Rc::clone(asks),
            guest: Rc::clone(guest),
            caller: Rc::clone(caller),
            allowed,
            open_bytes: Rc::default(),
            call_ended: CancellationToken::new().drop_guard(),
        }
    }

    /// Keeps answering after the call has ended, for a run that goes on as a job.
    pub fn outlive_call(&mut self) {
        std::mem::replace(&mut self.call_ended, CancellationToken::new().drop_guard()).disarm();
    }

    /// Begins to answer the ask `id`. Returns a fault if the guest asks for something that it may not.
    pub fn take(&self, id: u64, ask: Ask) -> Result<(), Fault> {
        let size = serde_json::to_vec(&ask).map_or(0, |ask| ask.len());
        let may_download = self.allowed.packages && self.guest.has_opened_mirror.get();
        let asks = Rc::clone(&self.asks);
        let guest = Rc::clone(&self.guest);
        let caller = Rc::clone(&self.caller);
        match ask {
            Ask::Package(request) => self.begin(may_download, size, async move {
                asks.download(&guest, &caller, id, &request).await;
            }),
            Ask::Layer(spec) => self.begin(may_download, size, async move {
                let name = asks.backend.lend(&spec, &caller, Rc::clone(&asks.name_budget)).await;
                let _ = guest.call::<()>(Endpoint::Answer(id), Body::json(&name)).await;
            }),
            Ask::Ports(name) => self.begin(true, size, async move {
                let ports = Body::json(&asks.policy().ports_of(&name));
                let _ = guest.call::<()>(Endpoint::Answer(id), ports).await;
            }),
            Ask::Http(mut request) => {
                // A layer is built only through the mirror's own address, where what it reads is recorded.
                request.may_download &= may_download && asks.consultations.is_none();
                let abandoned = CancellationToken::new();
                let wanted = abandoned.clone().drop_guard();
                self.begin(true, size, async move {
                    let Services { runtime, settings, .. } = &*asks.services;
                    let sending = Box::pin(asks.answer_request(&guest, &caller, id, &request));
                    let longest_run = settings.job_time().max(settings.max_timeout);
                    abandoned.run_until_cancelled(runtime.timeout(longest_run, sending)).await;
                    guest.wanted.borrow_mut().remove(&id);
                })?;
                self.guest.wanted.borrow_mut().insert(id, wanted);
                Ok(())
            }
            Ask::Mcp(request) => {
                let call_ended = self.call_ended.token().clone();
                self.begin(self.allowed.mcp, size, async move {
                    let Services { runtime, settings, .. } = &*asks.services;
                    let asking = runtime.timeout(settings.job_time(), caller.ask(id, request));
                    if let Some(Some(result)) = call_ended.run_until_cancelled(asking).await {
                        let _ = guest.call::<()>(Endpoint::Answer(id), Body::json(&result)).await;
                    }
                })
            }
            Ask::Abandoned(id) => {
                guest.wanted.borrow_mut().remove(&id);
                Ok(())
            }
            // A refusal is reported at once, so that it appears in the result of the run that it caused to fail.
            Ask::Blocked(place) => {
                let place = place.parse::<Authority>().ok();
                let policy = asks.policy();
                let place = place.as_ref().and_then(|it| Some((it.host(), it.port_u16()?)));
                let refused = place.filter(|(host, port)| policy.rule_for(host, *port).is_none());
                let notice = refused.map(|(host, port)| policy.not_allowed(host, port));
                asks.pending.report(&caller, notice);
                Ok(())
            }
            Ask::Protected(refused) => {
                asks.pending.report(&caller, [notices::write_refused(&refused)]);
                Ok(())
            }
        }
    }

    /// Starts `answering` an ask of `size` bytes, unless it is not allowed or too many are open.
    fn begin(
        &self,
        is_allowed: bool,
        size: usize,
        answering: impl Future<Output = ()> + 'static,
    ) -> Result<(), Fault> {
        self.open_bytes.update(|bytes| bytes + size);
        let is_flood = Rc::strong_count(&self.open_bytes) > MAX_OPEN_ASKS
            || self.open_bytes.get() > 4 * Ask::MAX_BYTES;
        if !is_allowed || is_flood {
            return Err(Fault::broken("it asked for more than it may"));
        }
        let open_bytes = Rc::clone(&self.open_bytes);
        self.asks.services.runtime.spawn(async move {
            answering.await;
            open_bytes.update(|bytes| bytes - size);
        });
        Ok(())
    }

    async fn answer_until_idle(&self) -> Result<(), Fault> {
        let response = self.guest.request(Endpoint::Asks, Body::empty()).await?;
        let mut events = response.into_body().events(Ask::MAX_BYTES);
        loop {
            match events.try_next().await? {
                Some(GuestEvent::Ask { id, ask }) => self.take(id, ask)?,
                Some(GuestEvent::Ready { .. }) => return Ok(()),
                _ => return Err(Fault::broken("it sent something other than an ask")),
            }
        }
    }
}
