//! Performs the calls of one sandbox: in the shim, or in a Durable Object.
//!
//! Each part uses only those below it:
//!
//! | Part | Job |
//! |---|---|
//! | [`actions`], [`layer`] | Performing each kind of call; building a layer of packages |
//! | [`watch`] | Reading a guest's events, within limits |
//! | [`asks`] | Answering the sandbox's own requests |
//! | [`guests`] | Starting, restoring and ending the guest |
//! | [`saves`] | Saving and restoring snapshots, where the sandbox's disk does not last |
//! | [`guest`] | One connection to a guest |
//! | [`pending`], [`usage`] | Notices that wait for the next result; whether the session is idle |
//! | [`services`] | What all the sessions of one process share |

mod actions;
mod asks;
mod guest;
mod guests;
pub mod layer;
mod pending;
mod saves;
mod services;
mod usage;
mod watch;

#[cfg(test)]
mod hostile_tests;

use std::cell::Cell;
use std::rc::Rc;

use http::Response;
use sandbridge_protocol::guest::{Expected, Survey, Visit};
use sandbridge_protocol::{Failure, Notice, Outcome, Run, SandboxId};

use crate::backend::SandboxBackend;
use crate::team::Identity;
use crate::{Body, Caller, ReceivedCall, notices};
use actions::{CellOrder, Context};
pub use actions::{expectation, preview_ended};
use asks::Asks;
pub(crate) use guests::{EndReport, StartFrom};
use guests::{Guests, Start};
use pending::Pending;
pub use saves::Saves;
pub use services::Services;
use usage::Usage;

/// Our side of one sandbox, from its first call to its end.
pub struct Session {
    pub(crate) guests: Guests,
    pub(crate) pending: Rc<Pending>,
    pub(crate) usage: Rc<Usage>,
    /// Whether the session was made up for a call that named none, and no call has named it since.
    pub(crate) is_unclaimed: Cell<bool>,
    asks: Rc<Asks>,
    cell_order: CellOrder,
}

impl Session {
    /// Makes a session. `saves` is given when the sandbox's files must last but its disk does not.
    pub fn new(
        services: Rc<Services>,
        backend: Rc<dyn SandboxBackend>,
        saves: Option<Saves>,
    ) -> Rc<Self> {
        let pending = Rc::<Pending>::default();
        Rc::new(Self {
            usage: Usage::new(Rc::clone(&services.runtime)),
            asks: Rc::new(Asks::new(
                Rc::clone(&services),
                Rc::clone(&backend),
                Rc::clone(&pending),
            )),
            guests: Guests::new(services, backend, Rc::clone(&pending), saves),
            pending,
            is_unclaimed: Cell::new(false),
            cell_order: CellOrder::default(),
        })
    }

    /// Returns the work of performing a call, which must be driven to its end even if nobody listens. The session
    /// counts as busy at once, before that work is first polled.
    pub(crate) fn call(
        self: &Rc<Self>,
        received: ReceivedCall,
        caller: Rc<Caller>,
    ) -> impl Future<Output = Result<Outcome, Failure>> + use<> {
        let session = Rc::clone(self);
        let busy = self.usage.begin();
        self.guests.backend.note_call(&received.call.sandbox);
        self.is_unclaimed.set(received.session_is_made_up);
        async move {
            let _busy = busy;
            let result = session.perform(&received, &caller).await;
            if !caller.is_cancelled() && !received.defers_notices {
                actions::note_ended_jobs(&session.guests).await;
            }
            session.complete(&received, &caller, result)
        }
    }

    /// Whether to keep this session. An idle one is dropped if it was ephemeral or never started a guest.
    pub(crate) fn is_worth_keeping(&self, sandbox: &SandboxId) -> bool {
        self.usage.idle_since().is_none()
            || self.guests.has_ever_started() && !sandbox.is_ephemeral()
    }

    pub fn has_started(&self) -> bool {
        self.guests.has_started()
    }

    pub fn is_alive(&self) -> bool {
        self.guests.are_alive()
    }

    /// Starts the sandbox ahead of any call, prepared for a run that matches `next`.
    pub async fn warm(&self, next: Expected, keeps_running: bool) -> Result<(), Failure> {
        let image = self.guests.backend.image_for(&Run::new(next.mode, next.language, ""));
        let start = Start { image, expect: Some(next), keeps_running };
        self.guests.get(start, &Caller::nobody()).await.map(drop)
    }

    /// Connects to a guest that an earlier session of this sandbox left running, with any jobs.
    pub(crate) async fn rejoin(&self, has_opened_mirror: bool) -> Result<(), Failure> {
        let guest = self.guests.get(Start::FOR_FILES, &Caller::nobody()).await?;
        guest.jobs_begun.set(1);
        guest.has_opened_mirror.set(has_opened_mirror);
        self.asks.keep_answering(&guest);
        Ok(())
    }

    /// Starts this session as a fork, and returns the notices for the call that asked for the fork.
    pub(crate) async fn start_as_copy(&self, name: &SandboxId) -> Result<Vec<Notice>, Failure> {
        let _busy = self.usage.begin();
        self.guests.get(Start::FOR_FILES, &Caller::nobody()).await?;
        let woken = self.pending.restore_report.take().map(|it| it.woken).unwrap_or_default();
        let mut told = vec![notices::forked(name, &woken, &self.guests.services.settings)];
        told.extend(self.pending.take_notices());
        Ok(told)
    }

    /// Passes a browser's request to one of the sandbox's previews.
    pub(crate) async fn visit(&self, visit: &Visit) -> Result<Response<Body>, Failure> {
        let guest =
            self.guests.main().filter(|guest| guest.link.is_alive()).ok_or_else(preview_ended)?;
        // A visit counts as use, but a page that never stops loading must not keep its session busy.
        drop(self.usage.begin());
        actions::visit(&guest, visit).await
    }

    /// Returns what is running in the sandbox, and when it was last at work. `last_used` is when the last call ended.
    pub(crate) async fn survey(&self, last_used: u64) -> (Survey, u64) {
        actions::survey(&self.guests, last_used).await
    }

    async fn perform(
        &self,
        received: &ReceivedCall,
        caller: &Rc<Caller>,
    ) -> Result<Outcome, Failure> {
        let services = &*self.guests.services;
        let identity = Identity { user: received.user.clone(), rotation: received.rotation };
        let context = Context {
            services,
            guests: &self.guests,
            asks: &self.asks,
            cell_order: &self.cell_order,
            caller,
            sandbox: received.key(),
            budget: received.call.budget,
            user_store: services.store.user_store(identity),
        };
        actions::perform(&context, &received.call.action).await
    }

    /// Adds what every result carries: the sandbox's id, its backend, the request counts and any waiting notices.
    fn complete(
        &self,
        received: &ReceivedCall,
        caller: &Caller,
        mut result: Result<Outcome, Failure>,
    ) -> Result<Outcome, Failure> {
        let notices = match &mut result {
            Ok(outcome) => {
                outcome.sandbox_id = Some(received.call.sandbox.to_string());
                outcome.backend = Some(self.guests.backend.backend());
                outcome.requests = self.pending.take_request_counts();
                &mut outcome.notices
            }
            Err(failure) => &mut failure.notices,
        };
        notices.splice(0..0, caller.take_notices());
        if caller.is_cancelled() || received.defers_notices {
            self.pending.repeat_losses(notices);
        } else {
            self.pending.move_into(notices, &self.guests.services.settings);
        }
        result
    }
}
