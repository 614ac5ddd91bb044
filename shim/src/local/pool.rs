//! The live local sandboxes: how many there may be, and when each ends.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::{Rc, Weak};
use std::time::Duration;

use anyhow::Result;
use sandbridge_protocol::{
    Action, Backend, Call, Failure, Language, LiveSandbox, Mode, Notice, Run, SandboxId, Signal,
    Token,
};
use sandbridge_service::platform::{Runtime, millis};
use sandbridge_service::{Events, Services, Session, notices};
use tokio::task::spawn_local;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use super::sandbox::{LocalSandbox, unavailable};
use super::spares::{Purpose, Spares};
use super::{Directories, Launcher, Machine, launcher};
use crate::platform::Tokio;
use crate::recent::Recent;

/// Lets a reply leave before the work that follows it takes the thread.
const AFTER_REPLY: Duration = Duration::from_millis(1);

pub struct Pool {
    services: Rc<Services>,
    machine: Rc<Machine>,
    launchers: RefCell<HashMap<&'static str, Rc<dyn Launcher>>>,
    live: RefCell<HashMap<SandboxId, Rc<Tenant>>>,
    spares: Rc<Spares>,
    /// Why a session ended, for its next call.
    farewells: RefCell<Recent<SandboxId, Notice>>,
}

struct Tenant {
    session: Rc<Session>,
    started_at: u64,
    _expiry: Option<AbortOnDropHandle<()>>,
}

impl Pool {
    pub fn new(services: Rc<Services>, machine: Rc<Machine>) -> Rc<Self> {
        Rc::new(Self {
            services,
            machine,
            launchers: RefCell::default(),
            live: RefCell::default(),
            spares: Rc::default(),
            farewells: RefCell::default(),
        })
    }

    pub fn call(self: &Rc<Self>, backend: Backend, call: Call) -> Result<Events, Failure> {
        let purpose = match (&call.sandbox, &call.action) {
            (SandboxId::Session(_), _) => Some(Purpose::Session),
            (SandboxId::Ephemeral(_), Action::Run(run)) => {
                Some(Purpose::Ephemeral(Session::expectation(&self.services.settings, run)))
            }
            _ => None,
        };
        let (pool, id) = (Rc::clone(self), call.sandbox.clone());
        let known = self.live.borrow().get(&id).cloned();
        let tenant = known.map_or_else(|| self.admit(backend, &id, purpose), Ok)?;
        let (events, work) = tenant.session.call(call);
        spawn_local(self.machine.closing.clone().run_until_cancelled_owned(async move {
            let finished = work.await;
            let is_over = !tenant.session.is_worth_keeping(&id);
            let ran = finished.result.is_ok();
            if is_over {
                pool.live.borrow_mut().retain(|_, other| !Rc::ptr_eq(other, &tenant));
            }
            finished.reply();
            if is_over {
                sleep(AFTER_REPLY).await;
                if let (true, Some(purpose)) = (ran, purpose) {
                    pool.restock(backend, purpose);
                }
                tenant.session.end().await;
            }
        }));
        Ok(events)
    }

    /// Starts a sandbox and its Python for the first session to come.
    pub fn expect_session(&self, backend: Backend) {
        if self.spare_limit() > 0
            && let Ok(session) = self.new_session(backend, false)
        {
            let cell = Run::new(Mode::Cell { reset: false }, Language::Python, "");
            self.spares.add(
                backend,
                Purpose::Session,
                session,
                Session::expectation(&self.services.settings, &cell),
            );
        }
    }

    /// Waits until no call is under way.
    pub async fn drain(&self) {
        while self.live.borrow().values().any(|tenant| tenant.session.idle_since().is_none()) {
            sleep(Duration::from_millis(50)).await;
        }
    }

    pub fn has(&self, sandbox: &SandboxId) -> bool {
        self.live.borrow().contains_key(sandbox)
    }

    pub fn signal(&self, sandbox: Option<&SandboxId>, call: Token, signal: &Signal) {
        let live = self.live.borrow();
        let addressed = live.iter().filter(|(id, _)| sandbox.is_none_or(|sandbox| sandbox == *id));
        addressed.for_each(|(_, tenant)| tenant.session.signal(call, signal.clone()));
    }

    pub fn list(&self) -> Vec<LiveSandbox> {
        let live = self.live.borrow();
        let mut list: Vec<_> = live
            .iter()
            .map(|(id, tenant)| LiveSandbox::new(id.clone(), tenant.started_at))
            .collect();
        list.sort_by_key(|sandbox| sandbox.started_at);
        list
    }

    /// Returns whether the sandbox was live.
    pub async fn end(&self, sandbox: &SandboxId, farewell: Notice) -> bool {
        let Some(tenant) = self.live.borrow_mut().remove(sandbox) else { return false };
        self.farewells.borrow_mut().insert(sandbox.clone(), farewell);
        tenant.session.end().await;
        true
    }

    /// Ends every guest, and waits until they are gone.
    pub async fn close(&self) {
        self.machine.closing.cancel();
        self.machine.tasks.close();
        self.machine.tasks.wait().await;
    }

    fn admit(
        self: &Rc<Self>,
        backend: Backend,
        id: &SandboxId,
        purpose: Option<Purpose>,
    ) -> Result<Rc<Tenant>, Failure> {
        let settings = &self.services.settings;
        if let Some(limit) =
            settings.max_sandboxes.filter(|limit| self.live.borrow().len() >= *limit as usize)
        {
            return Err(notices::too_many_sandboxes(limit));
        }
        let session = match purpose.and_then(|purpose| self.spares.take(backend, purpose)) {
            Some(spare) => spare,
            None => self
                .new_session(backend, *id == SandboxId::Persistent)
                .map_err(|error| unavailable(&error))?,
        };
        if let Some(farewell) = self.farewells.borrow_mut().remove(id) {
            session.tell(farewell);
        }
        let expiry = settings.idle_limit().filter(|_| !id.is_ephemeral()).map(|limit| {
            AbortOnDropHandle::new(spawn_local(expire(
                Rc::downgrade(self),
                id.clone(),
                Rc::clone(&session),
                limit,
            )))
        });
        let tenant = Rc::new(Tenant { session, started_at: Tokio.now(), _expiry: expiry });
        self.live.borrow_mut().insert(id.clone(), Rc::clone(&tenant));
        Ok(tenant)
    }

    fn new_session(&self, backend: Backend, is_persistent: bool) -> Result<Rc<Session>> {
        let known = self.launchers.borrow().get(backend.name()).cloned();
        let launcher = known.map_or_else(|| launcher(backend, &self.machine), Ok)?;
        self.launchers.borrow_mut().insert(backend.name(), Rc::clone(&launcher));
        let (machine, directories) =
            (Rc::clone(&self.machine), Rc::new(Directories::create(&self.machine, is_persistent)?));
        let sandbox = LocalSandbox {
            backend,
            launcher,
            machine,
            directories,
            image_registries: RefCell::default(),
        };
        Ok(Session::new(Rc::clone(&self.services), Rc::new(sandbox), false))
    }

    fn restock(&self, backend: Backend, purpose: Purpose) {
        let Purpose::Ephemeral(next) = purpose else { return };
        while self.spares.make_room(backend, purpose, self.spare_limit())
            && let Ok(session) = self.new_session(backend, false)
        {
            self.spares.add(backend, purpose, session, next);
        }
    }

    fn spare_limit(&self) -> usize {
        self.services.settings.spares.unwrap_or(0) as usize
    }
}

async fn expire(pool: Weak<Pool>, id: SandboxId, session: Rc<Session>, limit: Duration) {
    let mut remaining = limit;
    while !remaining.is_zero() {
        sleep(remaining).await;
        let deadline = session.idle_since().unwrap_or_else(|| Tokio.now()) + millis(limit);
        remaining = Duration::from_millis(deadline.saturating_sub(Tokio.now()));
    }
    if let Some(pool) = pool.upgrade() {
        pool.end(&id, notices::session_expired(&id, &pool.services.settings)).await;
    }
}
