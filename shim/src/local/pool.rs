//! The local sandboxes: how many there may be, and the ones started ahead of their calls.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::{Rc, Weak};
use std::time::Duration;

use anyhow::Result;
use futures::StreamExt;
use futures::future::join_all;
use http::Response;
use sandbridge_protocol::guest::Visit;
use sandbridge_protocol::{
    Backend, Call, Event, Failure, Language, LiveSandbox, Mode, Run, SandboxKey, Signal, Uuid,
};
use sandbridge_service::lifecycle::{AFTER_REPLY, HEARTBEAT, Lifecycle, LifecycleRecord, room_for};
use sandbridge_service::platform::Runtime;
use sandbridge_service::{
    Body, Events, ReceivedCall, Services, Session, expectation, notices, preview_ended,
};
use tokio::task::spawn_local;
use tokio::time::sleep;

use super::directories::Life;
use super::lifecycle::LocalPlatform;
use super::sandbox::LocalSandbox;
use super::spares::{Purpose, Spares};
use super::{Directories, Launcher, launcher};
use crate::machine::Machine;
use crate::platform::Tokio;
use crate::recent::Recent;
use crate::roster::DiskRoster;

pub type LocalLifecycle = Lifecycle<LocalPlatform>;

pub struct Pool {
    services: Rc<Services>,
    pub(super) machine: Rc<Machine>,
    launchers: RefCell<HashMap<&'static str, Rc<dyn Launcher>>>,
    spares: Rc<Spares>,
    /// The sandboxes that hold a lease, each with the time when it began.
    live: RefCell<HashMap<SandboxKey, (Rc<LocalLifecycle>, u64)>>,
    /// Every sandbox that has a lifecycle: the live ones, and those that are beginning or ending.
    known: RefCell<HashMap<SandboxKey, Weak<LocalLifecycle>>>,
    ended: RefCell<Recent<SandboxKey, LifecycleRecord>>,
}

impl Pool {
    pub fn new(services: Rc<Services>, machine: Rc<Machine>) -> Rc<Self> {
        Rc::new(Self {
            services,
            machine,
            launchers: RefCell::default(),
            spares: Rc::default(),
            live: RefCell::default(),
            known: RefCell::default(),
            ended: RefCell::default(),
        })
    }

    pub async fn call(
        self: &Rc<Self>,
        backend: Backend,
        received: ReceivedCall,
    ) -> Result<Events, Failure> {
        let pool = Rc::clone(self);
        let purpose = Purpose::of(&received.call, &self.services.settings);
        let (events, work) = self.lifecycle(&received.key(), backend).call(received).await?;
        spawn_local(self.machine.closing.clone().run_until_cancelled_owned(work));
        let restock = move |event: &Event| {
            if let (Event::Done(_), Some(purpose @ Purpose::Ephemeral(_))) = (event, purpose) {
                spawn_local(Rc::clone(&pool).restock(backend, purpose));
            }
        };
        Ok(events.inspect(restock).boxed_local())
    }

    /// Starts a sandbox and its Python for the first session to come.
    pub fn expect_session(self: &Rc<Self>, backend: Backend) {
        // No spare is started if sessions are kept, since a kept session must run in its own directory.
        if self.spare_limit() > 0
            && self.services.settings.keep_for.is_zero()
            && let Ok(session) = self.new_session(backend, Life::Brief, None)
        {
            let cell = Run::new(Mode::Cell { reset: false }, Language::Python, "");
            let next = expectation(&self.services.settings, &cell);
            self.spares.add(backend, Purpose::Session, session, next);
        }
    }

    /// Waits until no call is under way.
    pub async fn drain(&self) {
        while self.live.borrow().values().any(|(lifecycle, _)| lifecycle.is_busy()) {
            sleep(Duration::from_millis(50)).await;
        }
    }

    pub fn has(&self, sandbox: &SandboxKey) -> bool {
        self.live.borrow().contains_key(sandbox)
    }

    /// The backend that `sandbox` last ran on, if it is a kept session that has not expired.
    pub fn kept_on(&self, sandbox: &SandboxKey) -> Option<Backend> {
        let record = self.machine.kept_sessions().ok()??.record(sandbox)?;
        let backend = Backend::ALL.iter().copied().find(|backend| backend.name() == record.backend);
        backend.filter(|_| !record.kept.has_expired(Tokio.now()))
    }

    /// Deletes sleeping sessions as they expire.
    pub async fn keep_sweeping(self: Rc<Self>) {
        let life = Some(self.services.settings.keep_for).filter(|life| !life.is_zero());
        while let Ok(Some(disk)) = self.machine.kept_sessions() {
            disk.sweep().await;
            sleep(life.unwrap_or(HEARTBEAT).clamp(Duration::from_secs(1), HEARTBEAT)).await;
        }
    }

    pub async fn visit(
        &self,
        sandbox: &SandboxKey,
        visit: &Visit,
    ) -> Result<Response<Body>, Failure> {
        self.find(sandbox).ok_or_else(preview_ended)?.visit(visit).await
    }

    pub async fn signal(&self, sandbox: Option<&SandboxKey>, call: Uuid, signal: &Signal) {
        self.services.callers.signal(sandbox, call, signal).await;
    }

    /// Lists the live sandboxes, and the kept sessions that are asleep or awake in another shim.
    pub async fn list(&self) -> Vec<LiveSandbox> {
        let mut list = match self.machine.kept_sessions() {
            Ok(Some(disk)) => disk.list().await,
            _ => Vec::new(),
        };
        let live = self.live.borrow();
        list.retain(|kept| !live.contains_key(&kept.key()));
        list.extend(live.iter().map(|(id, (_, began))| LiveSandbox::of(id, *began)));
        list.sort_by_key(|sandbox| sandbox.started_at);
        list
    }

    /// Ends `sandbox`. Returns whether there was one, live or asleep.
    pub async fn end(self: &Rc<Self>, sandbox: &SandboxKey) -> Result<bool, Failure> {
        let Some(lifecycle) =
            self.find(sandbox).or_else(|| Some(self.lifecycle(sandbox, self.kept_on(sandbox)?)))
        else {
            return Ok(false);
        };
        // This runs as its own task, because the caller may hang up and a sandbox must not be left half ended.
        let sandbox = sandbox.clone();
        spawn_local(async move { lifecycle.end_on_request(&sandbox).await })
            .await
            .unwrap_or(Ok(false))
    }

    /// Puts kept sessions to sleep, ends every guest, and waits until they are gone.
    pub async fn close(&self) {
        let known: Vec<_> = self.known.borrow().values().filter_map(Weak::upgrade).collect();
        join_all(known.iter().map(|lifecycle| lifecycle.sleep_if_kept())).await;
        drop(known);
        if let Some(reports) = &self.machine.reports {
            reports.close().await;
        }
        self.machine.closing.cancel();
        self.machine.tasks.close();
        self.live.take();
        self.machine.tasks.wait().await;
    }

    pub fn find(&self, sandbox: &SandboxKey) -> Option<Rc<LocalLifecycle>> {
        self.known.borrow().get(sandbox)?.upgrade()
    }

    /// Finds or makes the lifecycle of `sandbox`. `backend` is where its next session would begin.
    pub(super) fn lifecycle(
        self: &Rc<Self>,
        sandbox: &SandboxKey,
        backend: Backend,
    ) -> Rc<LocalLifecycle> {
        let lifecycle = self.find(sandbox).unwrap_or_else(|| self.introduce(sandbox, backend));
        if !self.has(sandbox) {
            lifecycle.platform.backend.set(backend);
        }
        lifecycle
    }

    fn introduce(self: &Rc<Self>, sandbox: &SandboxKey, backend: Backend) -> Rc<LocalLifecycle> {
        let record = self.ended.borrow_mut().remove(sandbox).unwrap_or_default();
        let platform = LocalPlatform::new(Rc::clone(self), sandbox.clone(), backend, record);
        let lifecycle = Lifecycle::new(Rc::clone(&self.services), platform);
        self.known.borrow_mut().insert(sandbox.clone(), Rc::downgrade(&lifecycle));
        lifecycle
    }

    /// Forgets a sandbox that has gone. Its record is kept only if its next call must be told why it ended.
    pub(super) fn retire(&self, sandbox: &SandboxKey, record: LifecycleRecord) {
        self.known.borrow_mut().remove(sandbox);
        if !record.why_ended.is_empty() {
            self.ended.borrow_mut().insert(sandbox.clone(), record);
        }
    }

    pub(super) fn lease(&self, sandbox: &SandboxKey) -> Result<(), Failure> {
        if !DiskRoster(&self.machine).has(&sandbox.user) {
            return Err(notices::revoked());
        }
        let mut live = self.live.borrow_mut();
        room_for(&sandbox.user, live.keys().map(|key| &key.user), &self.services.settings)?;
        live.extend(self.find(sandbox).map(|found| (sandbox.clone(), (found, Tokio.now()))));
        Ok(())
    }

    pub(super) fn release(&self, sandbox: &SandboxKey) {
        self.live.borrow_mut().remove(sandbox);
    }

    pub(super) fn spare_for(&self, backend: Backend, call: &Call) -> Option<Rc<Session>> {
        self.spares.take(backend, Purpose::of(call, &self.services.settings)?)
    }

    /// Makes a session in a new sandbox on `backend`. For a fork, `original_layers` holds its original's layers.
    pub(super) fn new_session(
        self: &Rc<Self>,
        backend: Backend,
        life: Life,
        original_layers: Option<PathBuf>,
    ) -> Result<Rc<Session>> {
        let known = self.launchers.borrow().get(backend.name()).cloned();
        let launcher = known.map_or_else(|| launcher(backend, &self.machine), Ok)?;
        self.launchers.borrow_mut().insert(backend.name(), Rc::clone(&launcher));
        let directories = Directories::create(&self.machine, life)?;
        let mut sandbox = LocalSandbox::new(
            backend,
            launcher,
            Rc::clone(&self.machine),
            Rc::clone(&self.services),
            directories,
        );
        sandbox.pool = Rc::downgrade(self);
        sandbox.original_layers = original_layers.into();
        Ok(Session::new(Rc::clone(&self.services), Rc::new(sandbox), None))
    }

    async fn restock(self: Rc<Self>, backend: Backend, purpose: Purpose) {
        let Purpose::Ephemeral(next) = purpose else { return };
        sleep(AFTER_REPLY).await;
        while !self.machine.closing.is_cancelled()
            && self.spares.make_room(backend, purpose, self.spare_limit())
            && let Ok(session) = self.new_session(backend, Life::Brief, None)
        {
            self.spares.add(backend, purpose, session, next);
        }
    }

    fn spare_limit(&self) -> usize {
        self.services.settings.spares.unwrap_or(0) as usize
    }
}
