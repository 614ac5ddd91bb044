//! The local sandboxes: how many there may be, and the ones started ahead of their calls.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::{Rc, Weak};
use std::time::Duration;

use anyhow::Result;
use futures::StreamExt;
use sandbridge_protocol::{
    Backend, Call, Event, Failure, Language, LiveSandbox, Mode, Run, SandboxId, Signal, Token,
};
use sandbridge_service::lifecycle::{AFTER_REPLY, Lifecycle, Record};
use sandbridge_service::platform::Runtime;
use sandbridge_service::{Events, Services, Session, notices};
use tokio::task::spawn_local;
use tokio::time::sleep;

use super::sandbox::LocalSandbox;
use super::spares::{Purpose, Spares};
use super::support::LocalSupport;
use super::{Directories, Launcher, Machine, launcher};
use crate::platform::Tokio;
use crate::recent::Recent;

pub type LocalLifecycle = Lifecycle<LocalSupport>;

pub struct Pool {
    services: Rc<Services>,
    machine: Rc<Machine>,
    launchers: RefCell<HashMap<&'static str, Rc<dyn Launcher>>>,
    spares: Rc<Spares>,
    /// Those that hold a lease, each with the time when it began.
    live: RefCell<HashMap<SandboxId, (Rc<LocalLifecycle>, u64)>>,
    /// Also those that are beginning or ending.
    known: RefCell<HashMap<SandboxId, Weak<LocalLifecycle>>>,
    ended: RefCell<Recent<SandboxId, Record>>,
}

impl Pool {
    pub fn new(services: Rc<Services>, machine: Rc<Machine>) -> Rc<Self> {
        let (launchers, spares, live, known, ended) = Default::default();
        Rc::new(Self { services, machine, launchers, spares, live, known, ended })
    }

    pub async fn call(self: &Rc<Self>, backend: Backend, call: Call) -> Result<Events, Failure> {
        let (pool, purpose) = (Rc::clone(self), Purpose::of(&call, &self.services.settings));
        let lifecycle =
            self.find(&call.sandbox).unwrap_or_else(|| self.introduce(&call.sandbox, backend));
        lifecycle.support.backend.set(backend);
        let (events, work) = lifecycle.call(call).await?;
        spawn_local(self.machine.closing.clone().run_until_cancelled_owned(work));
        let restock = move |event: &Event| {
            if let (Event::Done(_), Some(purpose @ Purpose::Ephemeral(_))) = (event, purpose) {
                spawn_local(Rc::clone(&pool).restock(backend, purpose));
            }
        };
        Ok(events.inspect(restock).boxed_local())
    }

    /// Starts a sandbox and its Python for the first session to come.
    pub fn expect_session(&self, backend: Backend) {
        if self.spare_limit() > 0
            && let Ok(session) = self.new_session(backend, false)
        {
            let cell = Run::new(Mode::Cell { reset: false }, Language::Python, "");
            let next = Session::expectation(&self.services.settings, &cell);
            self.spares.add(backend, Purpose::Session, session, next);
        }
    }

    /// Waits until no call is under way.
    pub async fn drain(&self) {
        while self.live.borrow().values().any(|(lifecycle, _)| lifecycle.is_busy()) {
            sleep(Duration::from_millis(50)).await;
        }
    }

    pub fn has(&self, sandbox: &SandboxId) -> bool {
        self.live.borrow().contains_key(sandbox)
    }

    pub fn signal(&self, sandbox: Option<&SandboxId>, call: Token, signal: &Signal) {
        self.services.callers.signal(sandbox, call, signal);
    }

    pub fn list(&self) -> Vec<LiveSandbox> {
        let live = self.live.borrow();
        let mut list: Vec<_> =
            live.iter().map(|(id, (_, began))| LiveSandbox::new(id.clone(), *began)).collect();
        list.sort_by_key(|sandbox| sandbox.started_at);
        list
    }

    /// Returns whether the sandbox was live.
    pub async fn end(&self, sandbox: &SandboxId) -> bool {
        let Some(lifecycle) = self.find(sandbox) else { return false };
        // Whoever asked may hang up, and a sandbox must not be left half ended.
        spawn_local(async move { lifecycle.end_on_request().await }).await.unwrap_or(false)
    }

    /// Ends every guest, and waits until they are gone.
    pub async fn close(&self) {
        self.machine.closing.cancel();
        self.machine.tasks.close();
        self.live.take();
        self.machine.tasks.wait().await;
    }

    pub(super) fn find(&self, sandbox: &SandboxId) -> Option<Rc<LocalLifecycle>> {
        self.known.borrow().get(sandbox)?.upgrade()
    }

    fn introduce(self: &Rc<Self>, sandbox: &SandboxId, backend: Backend) -> Rc<LocalLifecycle> {
        let record = self.ended.borrow_mut().remove(sandbox).unwrap_or_default();
        let support = LocalSupport::new(Rc::clone(self), sandbox.clone(), backend, record);
        let lifecycle = Lifecycle::new(Rc::clone(&self.services), support);
        self.known.borrow_mut().insert(sandbox.clone(), Rc::downgrade(&lifecycle));
        lifecycle
    }

    /// Keeps no more of a sandbox that has gone than its next call must be told.
    pub(super) fn retire(&self, sandbox: &SandboxId, record: Record) {
        self.known.borrow_mut().remove(sandbox);
        if !record.why_ended.is_empty() {
            self.ended.borrow_mut().insert(sandbox.clone(), record);
        }
    }

    pub(super) fn lease(&self, sandbox: &SandboxId) -> Result<(), Failure> {
        let mut live = self.live.borrow_mut();
        match self.services.settings.max_sandboxes {
            Some(limit) if live.len() >= limit as usize => Err(notices::too_many_sandboxes(limit)),
            _ => {
                live.extend(
                    self.find(sandbox).map(|found| (sandbox.clone(), (found, Tokio.now()))),
                );
                Ok(())
            }
        }
    }

    pub(super) fn release(&self, sandbox: &SandboxId) {
        self.live.borrow_mut().remove(sandbox);
    }

    /// A spare, if one suits `first`.
    pub(super) fn session_for(
        &self,
        backend: Backend,
        sandbox: &SandboxId,
        first: Option<&Call>,
    ) -> Result<Rc<Session>> {
        let purpose = first.and_then(|call| Purpose::of(call, &self.services.settings));
        let spare = purpose.and_then(|purpose| self.spares.take(backend, purpose));
        spare.map_or_else(|| self.new_session(backend, *sandbox == SandboxId::Persistent), Ok)
    }

    fn new_session(&self, backend: Backend, is_persistent: bool) -> Result<Rc<Session>> {
        let known = self.launchers.borrow().get(backend.name()).cloned();
        let launcher = known.map_or_else(|| launcher(backend, &self.machine), Ok)?;
        self.launchers.borrow_mut().insert(backend.name(), Rc::clone(&launcher));
        let directories = Directories::create(&self.machine, is_persistent)?;
        let sandbox = LocalSandbox::new(
            backend,
            launcher,
            Rc::clone(&self.machine),
            Rc::clone(&self.services),
            directories,
        );
        Ok(Session::new(Rc::clone(&self.services), Rc::new(sandbox), false))
    }

    async fn restock(self: Rc<Self>, backend: Backend, purpose: Purpose) {
        let Purpose::Ephemeral(next) = purpose else { return };
        sleep(AFTER_REPLY).await;
        while !self.machine.closing.is_cancelled()
            && self.spares.make_room(backend, purpose, self.spare_limit())
            && let Ok(session) = self.new_session(backend, false)
        {
            self.spares.add(backend, purpose, session, next);
        }
    }

    fn spare_limit(&self) -> usize {
        self.services.settings.spares.unwrap_or(0) as usize
    }
}
