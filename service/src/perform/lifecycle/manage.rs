//! Operations on a sandbox that are not calls to its session: listing, ending, suspending, adopting and visiting.

use std::rc::Rc;

use http::Response;
use sandbridge_protocol::guest::Visit;
use sandbridge_protocol::{
    Activity, Failure, LiveSandbox, NamedSession, Notice, Outcome, SandboxKey, SandboxState, User,
    Uuid,
};

use super::{Lifecycle, LifecyclePlatform, LifecycleRecord};
use crate::kept::State;
use crate::session::StartFrom;
use crate::{Body, Session, notices, preview_ended};

impl<S: LifecyclePlatform + 'static> Lifecycle<S> {
    /// Ends the sandbox, and returns whether it existed, live or asleep.
    pub async fn end_on_request(&self, sandbox: &SandboxKey) -> Result<bool, Failure> {
        let _gate = self.gate.lock().await;
        let LifecycleRecord { live, kept, .. } = self.platform.record();
        let kept = if live.is_some() { kept } else { self.find_kept(sandbox).await? };
        let kept = kept.filter(|kept| live.is_some() || !kept.has_expired(self.now()));
        if live.is_some() {
            self.platform.release(sandbox).await;
            // A kept session needs no notice here: its record in `KeptSessions` tells its next call, in any process.
            self.end(sandbox, |files| kept.is_none().then(|| notices::session_ended(files))).await;
        }
        let Some(kept) = kept else { return Ok(live.is_some()) };
        self.platform.put(&self.noted(kept, State::Ended)).await.map(|()| true)
    }

    /// Ends every call and process in the sandbox, and keeps its files. A session that is kept falls asleep.
    pub async fn suspend(&self) -> Result<(), Failure> {
        let _gate = self.gate.lock().await;
        let LifecycleRecord { live: Some(sandbox), kept, .. } = self.platform.record() else {
            return Ok(());
        };
        self.services.callers.cancel_all(&sandbox);
        if kept.is_none() && sandbox.id.session_id().is_some() {
            // A session that is not kept would lose its files if it ended, so only its processes are ended.
            self.resume(&sandbox).await?.guests.end_processes().await;
        } else {
            self.let_go(&sandbox, |_| None).await;
        }
        Ok(())
    }

    /// Begins `sandbox` from a fork's `snapshot`. Returns the notices for the call that asked for the fork.
    pub async fn adopt(
        self: &Rc<Self>,
        sandbox: &SandboxKey,
        snapshot: Uuid,
    ) -> Result<Vec<Notice>, Failure> {
        let _gate = self.gate.lock().await;
        let is_live = self.platform.record().live.is_some();
        let found = if is_live { None } else { self.find_kept(sandbox).await? };
        if is_live || found.as_ref().is_some_and(|kept| !kept.has_expired(self.now())) {
            return Err(notices::session_exists(&sandbox.id));
        }
        let session = self.open(sandbox, None, StartFrom::Copy(snapshot), found.is_some()).await?;
        let started = session.start_as_copy(&sandbox.id).await;
        match started {
            Ok(_) => {
                self.note_awake(|kept| kept.is_half_copied = false).await;
                self.services.runtime.spawn(Rc::clone(self).note_use());
            }
            Err(_) => self.let_go(sandbox, |_| None).await,
        }
        started
    }

    /// Passes a browser's request to a preview in the live session. It never begins or wakes a session.
    pub async fn visit(&self, visit: &Visit) -> Result<Response<Body>, Failure> {
        let gate = self.gate.lock().await;
        let session = self.resume(&self.platform.record().live.ok_or_else(preview_ended)?).await?;
        drop(gate);
        session.visit(visit).await
    }

    /// Reports what the sandbox is doing. Asking does not count as use, and does not wait for any call.
    pub async fn activity(&self) -> Activity {
        let mut activity = Activity { last_used_at: self.last_use(), ..Activity::default() };
        if let (Some(session), Some(last_used)) = (self.current(), activity.last_used_at) {
            let (survey, _) = session.survey(last_used).await;
            let running = survey.jobs.iter().filter(|job| job.is_running).count();
            let is_busy = running > 0 || self.is_busy();
            activity.state = if is_busy { SandboxState::Busy } else { SandboxState::Idle };
            activity.running_jobs = Some(running);
        }
        activity
    }

    /// Gives up the sandbox's place if it is idle and its caller seems to have forgotten it. Returns whether it did.
    pub async fn evict(&self) -> bool {
        let _gate = self.gate.lock().await;
        let LifecycleRecord { live: Some(sandbox), last_used, .. } = self.platform.record() else {
            return false;
        };
        let Some(session) = self.current().filter(|session| session.is_unclaimed.get()) else {
            return false;
        };
        let (survey, _) = session.survey(last_used).await;
        let has_work = survey.jobs.iter().any(|job| job.is_running || job.has_unread);
        if has_work || !survey.leftovers.is_empty() || self.is_busy() {
            return false;
        }
        self.let_go(&sandbox, |files| Some(notices::session_evicted(files))).await;
        true
    }

    /// When the sandbox was last used, or `None` if it is not live.
    pub(super) fn last_use(&self) -> Option<u64> {
        let LifecycleRecord { live, last_used, .. } = self.platform.record();
        let of_session =
            |session: Rc<Session>| session.usage.idle_since().unwrap_or_else(|| self.now());
        live.map(|_| self.current().map_or(last_used, of_session))
    }

    pub(super) async fn end_session(
        &self,
        sandbox: &SandboxKey,
        must_exist: bool,
    ) -> Result<Outcome, Failure> {
        let mut outcome = Outcome::succeeded();
        outcome.sandbox_id = Some(sandbox.id.to_string());
        let missing = || {
            if must_exist { notices::session_gone(Vec::new()) } else { notices::no_such_session() }
        };
        self.end_on_request(sandbox).await?.then_some(outcome).ok_or_else(missing)
    }

    pub(super) async fn list_sessions(&self, user: &User) -> Result<Outcome, Failure> {
        let named = |listed: LiveSandbox| {
            let name = listed.sandbox_id.session_id().filter(|_| listed.owner == *user)?;
            let session = NamedSession {
                session_id: name.as_str().to_owned(),
                asleep: listed.asleep.is_some(),
                is_default: false,
                expires_in_seconds: listed
                    .asleep
                    .map(|sleep| sleep.expires_at.saturating_sub(self.now()) / 1000),
                size_bytes: listed.asleep.map(|sleep| sleep.size_bytes),
            };
            // Made-up names are hidden from the operator. All who hold the bridge's secret are that one user, and such
            // a name is their only privacy from each other.
            (!name.is_made_up() || !user.is_operator()).then_some(session)
        };
        let mut outcome = Outcome::succeeded();
        outcome.sessions =
            Some(self.platform.list().await?.into_iter().filter_map(named).collect());
        Ok(outcome)
    }
}
