//! What reaches a sandbox other than as a call to its session: listing, ending, adopting and visiting.

use std::rc::Rc;

use http::Response;
use sandbridge_protocol::guest::Visit;
use sandbridge_protocol::{Failure, LiveSandbox, NamedSession, Notice, Outcome, SandboxId, Token};

use super::{Lifecycle, Record, State, Support};
use crate::session::Arrival;
use crate::{Body, notices, preview_ended};

impl<S: Support + 'static> Lifecycle<S> {
    /// Returns whether there was such a sandbox, live or asleep.
    pub async fn end_on_request(&self, sandbox: &SandboxId) -> Result<bool, Failure> {
        let _gate = self.gate.lock().await;
        let Record { live, kept, .. } = self.support.record();
        let kept = if live.is_some() { kept } else { self.find_kept(sandbox).await? };
        let kept = kept.filter(|kept| live.is_some() || !kept.has_expired(self.now()));
        if live.is_some() {
            self.support.release(sandbox).await;
            // The shelf tells a kept session's next call, wherever that is made.
            self.end(sandbox, |files| kept.is_none().then(|| notices::session_ended(files))).await;
        }
        let Some(kept) = kept else { return Ok(live.is_some()) };
        self.support.put(&self.noted(kept, State::Ended)).await.map(|()| true)
    }

    /// Begins `sandbox` from a fork's `snapshot`. Returns what whoever asked for it should know.
    pub async fn adopt(
        self: &Rc<Self>,
        sandbox: &SandboxId,
        snapshot: Token,
    ) -> Result<Vec<Notice>, Failure> {
        let _gate = self.gate.lock().await;
        let is_live = self.support.record().live.is_some();
        let found = if is_live { None } else { self.find_kept(sandbox).await? };
        if is_live || found.as_ref().is_some_and(|kept| !kept.has_expired(self.now())) {
            return Err(notices::session_exists(sandbox));
        }
        let session = self.open(sandbox, None, Arrival::Copy(snapshot), found.is_some()).await?;
        let started = session.start_as_copy(sandbox).await;
        match started {
            Ok(_) => self.services.runtime.spawn(Rc::clone(self).note_use()),
            Err(_) => self.let_go(sandbox, |_| None).await,
        }
        started
    }

    /// It begins no session, and wakes none.
    pub async fn visit(&self, visit: &Visit) -> Result<Response<Body>, Failure> {
        let gate = self.gate.lock().await;
        let session = self.resume(&self.support.record().live.ok_or_else(preview_ended)?).await?;
        drop(gate);
        session.visit(visit).await
    }

    pub(super) async fn end_session(&self, sandbox: &SandboxId) -> Result<Outcome, Failure> {
        let mut outcome = Outcome::succeeded();
        outcome.sandbox_id = Some(sandbox.to_string());
        self.end_on_request(sandbox).await?.then_some(outcome).ok_or_else(notices::no_such_session)
    }

    pub(super) async fn list_sessions(&self) -> Result<Outcome, Failure> {
        let named = |listed: LiveSandbox| {
            let SandboxId::Session(name) = listed.sandbox_id else { return None };
            let mut session = NamedSession::default();
            (session.session_id, session.asleep) =
                (name.as_str().to_owned(), listed.asleep.is_some());
            session.expires_in_seconds =
                listed.asleep.map(|sleep| sleep.expires_at.saturating_sub(self.now()) / 1000);
            session.size_bytes = listed.asleep.map(|sleep| sleep.size_bytes);
            (!name.is_made_up()).then_some(session)
        };
        let mut outcome = Outcome::succeeded();
        outcome.sessions = Some(self.support.list().await?.into_iter().filter_map(named).collect());
        Ok(outcome)
    }
}
