//! Decides when one sandbox begins, sleeps and ends.
//!
//! | State | Its record | What ends that state |
//! |---|---|---|
//! | Ended | Not live; may say why it ended | A call, which takes a lease |
//! | Starting, busy | Live | The end of its last call or job, or a request to end |
//! | Idle | Live | A call, the idle timeout, the exit of the process, or a request to end |
//! | Asleep | Not live; the session is in [`KeptSessions`] | A call, its expiry, or a request to end |
//!
//! The shim's pool and the Worker's Durable Object implement [`LifecyclePlatform`] for it, and decide nothing.

mod manage;
mod sleep;
#[cfg(test)]
mod tests;

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use async_trait::async_trait;
use futures::FutureExt;
use futures::future::LocalBoxFuture;
use sandbridge_protocol::guest::Survey;
use sandbridge_protocol::{
    Action, Call, Failure, ManageSession, Notice, Outcome, SandboxId, SandboxKey, User, millis,
};
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use crate::kept::{KeptSession, KeptSessions, REASON_LIFE, State};
use crate::notices::{self, Files};
use crate::session::{EndReport, StartFrom};
use crate::{Caller, Events, ReceivedCall, Services, Session, Settings, expectation};

/// How often a live sandbox renews its lease.
pub const HEARTBEAT: Duration = Duration::from_mins(1);
/// How long to put off writing the time of last use, since a write can hold up every reply until it is durable.
const WRITE_DELAY: Duration = Duration::from_secs(2);
/// A brief pause that lets a reply be sent before the work that follows it occupies the thread.
pub const AFTER_REPLY: Duration = Duration::from_millis(1);

/// The lifecycle's state that must survive a restart, on platforms where a sandbox can outlive its process.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LifecycleRecord {
    /// The sandbox's key while it is live, which is while it holds a lease.
    pub live: Option<SandboxKey>,
    /// When the last call ended.
    pub last_used: u64,
    /// Whether any run has been allowed packages. If none has, the mirror is not served.
    pub has_opened_mirror: bool,
    /// Why the session ended, for its next call.
    #[serde(rename = "farewell")]
    pub why_ended: Vec<Notice>,
    /// The session's `KeptSession` record, while it is live and is to sleep rather than end.
    pub kept: Option<KeptSession>,
}

/// The state of the guest that an earlier process started for this sandbox.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EarlierGuest {
    NeverStarted,
    Running,
    Stopped,
}

/// What one sandbox's lifecycle needs from its platform: storage, an alarm, a lease and new sessions.
#[async_trait(?Send)]
pub trait LifecyclePlatform: KeptSessions {
    fn record(&self) -> LifecycleRecord;
    fn save(&self, record: LifecycleRecord);
    /// Schedules [`Lifecycle::alarm`] to be called after `delay`, replacing any earlier alarm.
    async fn set_alarm(&self, delay: Duration);
    /// Drops the record and the alarm.
    async fn forget(&self);

    /// Takes a lease on one of the limited places for live sandboxes. Fails if [`room_for`] finds none left.
    async fn lease(&self, sandbox: &SandboxKey) -> Result<(), Failure>;
    async fn renew(&self, _sandbox: &SandboxKey) {}
    async fn release(&self, sandbox: &SandboxKey);

    /// Makes a session for `sandbox`. `first` is the call that it is being made for, if any.
    fn new_session(
        &self,
        sandbox: &SandboxKey,
        first: Option<&Call>,
        kept: Option<&KeptSession>,
    ) -> Result<Rc<Session>, Failure>;

    fn earlier_guest(&self) -> EarlierGuest {
        EarlierGuest::NeverStarted
    }

    fn has_users_workspace(&self) -> bool {
        false
    }

    /// Destroys whatever an ended session has left.
    async fn clean_up(&self) {}
}

/// Fails if `user` may not have one more live sandbox. `owners` gives the owner of each existing one.
pub fn room_for<'a>(
    user: &User,
    owners: impl Iterator<Item = &'a User>,
    settings: &Settings,
) -> Result<(), Failure> {
    let (all, own) =
        owners.fold((0, 0), |(all, own), owner| (all + 1, own + u32::from(owner == user)));
    if !user.is_operator() && own >= settings.max_user_sandboxes {
        return Err(notices::too_many_of_ones_own(settings.max_user_sandboxes));
    }
    let reached = settings.max_sandboxes.filter(|limit| all >= *limit);
    reached.map(notices::too_many_sandboxes).map_or(Ok(()), Err)
}

pub struct Lifecycle<S> {
    pub platform: S,
    services: Rc<Services>,
    /// The session, from the sandbox's first call until its end. After a restart it is made again.
    session: RefCell<Option<Rc<Session>>>,
    /// A lock that is held while the sandbox begins or ends. Calls acquire it in the order in which they arrived.
    gate: Mutex<()>,
    checkpointing: Mutex<()>,
    write_is_due: Cell<bool>,
}

impl<S: LifecyclePlatform + 'static> Lifecycle<S> {
    pub fn new(services: Rc<Services>, platform: S) -> Rc<Self> {
        Rc::new(Self {
            platform,
            services,
            session: RefCell::default(),
            gate: Mutex::default(),
            checkpointing: Mutex::default(),
            write_is_due: Cell::new(false),
        })
    }

    /// Accepts a call, and returns its events and its work. The work must be driven to its end even if nobody listens.
    pub async fn call(
        self: &Rc<Self>,
        received: ReceivedCall,
    ) -> Result<(Events, LocalBoxFuture<'static, ()>), Failure> {
        let (caller, events) = self.services.callers.admit(&received)?;
        let this = Rc::clone(self);
        let sandbox = received.key();
        let work = match received.call.action {
            Action::ManageSession(ManageSession::List) => {
                async move { caller.finish(this.list_sessions(&sandbox.user).await) }.boxed_local()
            }
            Action::ManageSession(ManageSession::End) => async move {
                caller.finish(this.end_session(&sandbox, received.call.must_exist).await);
            }
            .boxed_local(),
            _ => this.give_to_session(received, caller).await?,
        };
        Ok((events, work))
    }

    /// Begins the session if need be, and returns the work of performing the call in it.
    async fn give_to_session(
        self: Rc<Self>,
        received: ReceivedCall,
        caller: Rc<Caller>,
    ) -> Result<LocalBoxFuture<'static, ()>, Failure> {
        let gate = self.gate.lock().await;
        let sandbox = received.key();
        let was_live = self.platform.record().live.is_some();
        let session = self.begin(&sandbox, &received.call).await?;
        let is_new = !was_live
            && sandbox.id.session_id().is_some()
            && matches!(session.guests.start_from(), Some(StartFrom::New));
        self.note_mirror(&received.call);
        let performing = session.call(received, Rc::clone(&caller));
        drop(gate);
        Ok(Box::pin(async move {
            let mut result = performing.await;
            match &mut result {
                Ok(outcome) => outcome.new_session = is_new,
                Err(failure) => failure.new_session = is_new && !failure.kind.never_started(),
            }
            self.conclude(&session, &sandbox, &caller, result).await;
        }))
    }

    pub fn is_busy(&self) -> bool {
        self.current().is_some_and(|session| session.usage.idle_since().is_none())
    }

    /// Ends the sandbox or puts it to sleep, and leaves no notice here for a later call.
    pub async fn abandon(&self) {
        let _gate = self.gate.lock().await;
        if let Some(sandbox) = self.platform.record().live {
            self.let_go(&sandbox, |_| None).await;
        }
    }

    pub async fn alarm(self: &Rc<Self>) {
        let _gate = self.gate.lock().await;
        let LifecycleRecord { live, last_used, .. } = self.platform.record();
        let Some(sandbox) = live else {
            // This alarm may be a heartbeat that waited for the lock while the session ended, so the time is checked.
            return match self.time_left(last_used, REASON_LIFE) {
                Duration::ZERO => self.platform.forget().await,
                left => self.platform.set_alarm(left).await,
            };
        };
        // An ephemeral sandbox that has no session lost its only call when an earlier process stopped.
        if sandbox.id.is_ephemeral() && self.current().is_none() {
            return self.let_go(&sandbox, |_| None).await;
        }
        let last_used = self.last_use().unwrap_or(last_used);
        // The session is resumed even without a call, since after a restart a job may be waiting for a package.
        let session = self.resume(&sandbox).await;
        let (survey, worked_until) = match session {
            Ok(session) if self.next_alarm(last_used).is_zero() => session.survey(last_used).await,
            _ => (Survey::default(), last_used),
        };
        match self.next_alarm(worked_until) {
            Duration::ZERO => {
                let settings = &self.services.settings;
                self.let_go(&sandbox, |files| {
                    Some(notices::session_expired(files, &survey, settings))
                })
                .await;
            }
            delay => {
                self.platform.save(LifecycleRecord { last_used, ..self.platform.record() });
                self.platform.set_alarm(delay).await;
                self.platform.renew(&sandbox).await;
                self.note_awake(|_| ()).await;
                self.services.runtime.spawn(Rc::clone(self).checkpoint());
            }
        }
    }

    async fn begin(&self, sandbox: &SandboxKey, call: &Call) -> Result<Rc<Session>, Failure> {
        let LifecycleRecord { live, kept, .. } = self.platform.record();
        if live.is_some() {
            let session = self.resume(sandbox).await?;
            session.pending.tell(kept.and_then(|kept| kept.unsaved));
            return Ok(session);
        }
        let found = self.find_kept(sandbox).await?;
        let (news, start_from) = match found.clone() {
            Some(gone) if gone.has_expired(self.now()) => {
                let files =
                    if self.platform.has_users_workspace() { Files::Intact } else { Files::Gone };
                (vec![notices::no_longer_kept(&gone, files)], StartFrom::New)
            }
            Some(kept) => (Vec::from_iter(kept.unsaved.clone()), StartFrom::Sleeping(kept)),
            None => (self.platform.record().why_ended, StartFrom::New),
        };
        if call.must_exist && matches!(start_from, StartFrom::New) {
            return Err(notices::session_gone(news));
        }
        let session = self.open(sandbox, Some(call), start_from, found.is_some()).await?;
        session.pending.tell(news);
        Ok(session)
    }

    /// Makes the sandbox live. `has_record` is whether `KeptSessions` has a record under its name.
    async fn open(
        &self,
        sandbox: &SandboxKey,
        first: Option<&Call>,
        start_from: StartFrom,
        has_record: bool,
    ) -> Result<Rc<Session>, Failure> {
        self.platform.lease(sandbox).await?;
        let keeping = match &start_from {
            StartFrom::Sleeping(kept) => {
                Some(Ok(KeptSession { unsaved: None, ..self.noted(kept.clone(), State::Awake) }))
            }
            StartFrom::New => self.keep_new(sandbox).await,
            StartFrom::Copy(_) => {
                let keeping = self.keep_new(sandbox).await;
                keeping.map(|kept| Ok(KeptSession { is_half_copied: true, ..kept? }))
            }
        };
        let kept = keeping.clone().and_then(Result::ok);
        let was_taken = keeping.is_some() || has_record;
        let opening = async {
            let session = self.platform.new_session(sandbox, first, kept.as_ref())?;
            if let Some(kept) = &kept {
                self.platform.put(kept).await?;
            }
            Ok(session)
        };
        let session = match opening.await {
            Ok(session) => session,
            Err(failure) => {
                if kept.is_some() && !matches!(start_from, StartFrom::Sleeping(_)) {
                    self.platform.remove(sandbox).await;
                }
                self.platform.release(sandbox).await;
                return Err(failure);
            }
        };
        if kept.is_none() && was_taken {
            self.platform.remove(sandbox).await;
        }
        session.guests.set_start_from(start_from);
        session.pending.tell(keeping.and_then(Result::err).as_ref().map(notices::not_kept));
        self.session.replace(Some(Rc::clone(&session)));
        let live = Some(sandbox.clone());
        let last_used = self.now();
        self.platform.save(LifecycleRecord { live, last_used, kept, ..LifecycleRecord::default() });
        self.platform.set_alarm(self.next_alarm(last_used)).await;
        Ok(session)
    }

    /// Returns the session of a live sandbox. After a restart, this makes it again and reconnects to its guest.
    async fn resume(&self, sandbox: &SandboxKey) -> Result<Rc<Session>, Failure> {
        if let Some(session) = self.current() {
            return Ok(session);
        }
        let session =
            self.platform.new_session(sandbox, None, self.platform.record().kept.as_ref())?;
        session.usage.set_last_used(self.platform.record().last_used);
        let is_lost = match self.platform.earlier_guest() {
            EarlierGuest::NeverStarted => false,
            EarlierGuest::Running => {
                session.rejoin(self.platform.record().has_opened_mirror).await.is_err()
            }
            EarlierGuest::Stopped => true,
        };
        if is_lost {
            session.guests.tell_of_stop().await;
        }
        self.session.replace(Some(Rc::clone(&session)));
        Ok(session)
    }

    async fn conclude(
        self: Rc<Self>,
        session: &Rc<Session>,
        sandbox: &SandboxKey,
        caller: &Caller,
        result: Result<Outcome, Failure>,
    ) {
        if session.is_worth_keeping(&sandbox.id) {
            caller.finish(result);
            return self.note_use().await;
        }
        let _gate = self.gate.lock().await;
        if !self.is_current(session) || session.is_worth_keeping(&sandbox.id) {
            return caller.finish(result);
        }
        if let Some(kept) = self.platform.record().kept {
            self.sleep(kept).await;
            return caller.finish(result);
        }
        // The lease is released first, so that its place is free by the time that the caller gets the result.
        self.platform.release(sandbox).await;
        caller.finish(result);
        self.services.runtime.sleep(AFTER_REPLY).await;
        self.end(sandbox, |_| None).await;
    }

    fn note_mirror(&self, call: &Call) {
        let record = self.platform.record();
        if let Action::Run(run) = &call.action
            && expectation(&self.services.settings, run).packages
            && !record.has_opened_mirror
        {
            self.platform.save(LifecycleRecord { has_opened_mirror: true, ..record });
        }
    }

    async fn note_use(self: Rc<Self>) {
        if self.write_is_due.replace(true) {
            return;
        }
        self.services.runtime.sleep(WRITE_DELAY).await;
        self.write_is_due.set(false);
        let Some(session) = self.current() else { return };
        let last_used = session.usage.idle_since().unwrap_or_else(|| self.now());
        let record = self.platform.record();
        let is_due = record.kept.is_some();
        self.platform.save(LifecycleRecord { last_used, ..record });
        if is_due {
            self.checkpoint().await;
        }
    }

    /// Puts the session to sleep if it is kept, and otherwise ends it.
    async fn let_go(&self, sandbox: &SandboxKey, why: impl FnOnce(Files) -> Option<Notice>) {
        if let Some(kept) = self.platform.record().kept {
            return self.sleep(kept).await;
        }
        self.platform.release(sandbox).await;
        self.end(sandbox, why).await;
    }

    async fn end(&self, sandbox: &SandboxKey, why: impl FnOnce(Files) -> Option<Notice>) {
        // The persistent workspace needs a session for a final save, since its processes may have written more.
        if sandbox.id == SandboxId::Persistent {
            let _ = self.resume(sandbox).await;
        }
        let EndReport { files, unsaved, .. } = match self.session.take() {
            Some(session) => session.guests.end(&sandbox.id).await,
            None => EndReport::default(),
        };
        let why_ended: Vec<_> = why(files).into_iter().chain(unsaved).collect();
        self.platform.clean_up().await;
        if why_ended.is_empty() {
            return self.platform.forget().await;
        }
        self.platform.save(LifecycleRecord {
            why_ended,
            last_used: self.now(),
            ..LifecycleRecord::default()
        });
        self.platform.set_alarm(REASON_LIFE).await;
    }

    /// The delay until the next alarm. It is zero once the session has been idle for too long.
    fn next_alarm(&self, last_used: u64) -> Duration {
        let limit = self.services.settings.idle_limit();
        limit.map_or(HEARTBEAT, |limit| self.time_left(last_used, limit).min(HEARTBEAT))
    }

    fn time_left(&self, since: u64, life: Duration) -> Duration {
        Duration::from_millis((since + millis(life)).saturating_sub(self.now()))
    }

    fn current(&self) -> Option<Rc<Session>> {
        self.session.borrow().clone()
    }

    fn is_current(&self, session: &Rc<Session>) -> bool {
        self.current().is_some_and(|current| Rc::ptr_eq(&current, session))
    }

    fn now(&self) -> u64 {
        self.services.runtime.now()
    }
}
