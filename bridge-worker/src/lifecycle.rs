//! Gives a sandbox's lifecycle what it needs on Workers: its object's storage and alarm, and the `Fleet` object.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use async_trait::async_trait;
use sandbridge_protocol::{Call, Failure, LiveSandbox, SandboxKey, Uuid};
use sandbridge_service::kept::{KeptSession, KeptSessions};
use sandbridge_service::lifecycle::{self, EarlierGuest, LifecyclePlatform};
use sandbridge_service::{Saves, Services, Session};
use wasm_bindgen::JsCast;
use worker::{Env, State, Storage, console_error};

use crate::container::Container;
use crate::fleet_request::FleetRequest;
use crate::platform::{self, Internet, Workers, variable};
use crate::record::{ObjectRecord, StoredRecord};

/// The default instance type, which is the smallest that can run pandas.
const USUAL_SIZE: &str = "standard-1";

pub struct ObjectPlatform {
    pub env: Env,
    pub services: Rc<Services>,
    pub container: Container,
    pub stored: Rc<StoredRecord>,
    storage: Storage,
    link_secret: Uuid,
}

impl ObjectPlatform {
    pub fn new(state: State, env: Env) -> Result<Self, Failure> {
        let binding = state
            .container()
            .ok_or_else(|| Failure::unavailable("the bridge was deployed without its container"))?;
        let storage = state.storage();
        let store = platform::store(&env, Workers::new(move |task| state.wait_until(task)))?;
        let stored = Rc::new(StoredRecord::load(&storage));
        let link_secret = stored.get().link_secret.unwrap_or_else(Uuid::random);
        let container = Container {
            binding: binding.unchecked_into(),
            env: env.clone(),
            record: Rc::clone(&stored),
            store: store.clone(),
            size: variable(&env, "SANDBRIDGE_INSTANCE").unwrap_or_else(|| USUAL_SIZE.to_owned()),
            may_rejoin: Rc::new(Cell::new(stored.get().life.live.is_some())),
            is_new: Cell::new(false),
            is_stuck: Rc::default(),
        };
        if container.binding.running() {
            let container = container.clone();
            store.runtime.spawn(async move { container.outlive_eviction().await });
        }
        let internet = Internet::new();
        let services = Services::new(store, internet.clone(), internet, None, link_secret);
        Ok(Self { env, services, container, stored, storage, link_secret })
    }
}

/// Only one object at a time serves a sandbox, so `take` needs no lock.
#[async_trait(?Send)]
impl KeptSessions for ObjectPlatform {
    async fn take(&self, sandbox: &SandboxKey) -> Result<Option<KeptSession>, Failure> {
        FleetRequest::FindKept(sandbox.clone()).send(&self.env).await
    }

    async fn put(&self, kept: &KeptSession) -> Result<(), Failure> {
        FleetRequest::Keep(kept.clone()).send(&self.env).await
    }

    async fn remove(&self, sandbox: &SandboxKey) {
        // A failure is ignored, since the record expires anyway.
        let _ = FleetRequest::ForgetKept(sandbox.clone()).send::<()>(&self.env).await;
    }

    async fn size_without(&self, sandbox: &SandboxKey) -> Result<u64, Failure> {
        FleetRequest::KeptWithout(sandbox.clone()).send(&self.env).await
    }

    async fn list(&self) -> Result<Vec<LiveSandbox>, Failure> {
        FleetRequest::List.send(&self.env).await
    }
}

#[async_trait(?Send)]
impl LifecyclePlatform for ObjectPlatform {
    fn record(&self) -> lifecycle::LifecycleRecord {
        self.stored.get().life
    }

    fn save(&self, life: lifecycle::LifecycleRecord) {
        let record = match life.live {
            Some(_) => {
                ObjectRecord { life, link_secret: Some(self.link_secret), ..self.stored.get() }
            }
            None => ObjectRecord { life, ..ObjectRecord::default() },
        };
        self.stored.update(|old| *old = record);
    }

    async fn set_alarm(&self, delay: Duration) {
        if let Err(error) = self.storage.set_alarm(delay).await {
            console_error!("a sandbox's alarm could not be set: {error}");
        }
    }

    /// Deletes all that the object stores, so that it ceases to exist.
    async fn forget(&self) {
        self.stored.update(|record| *record = ObjectRecord::default());
        if let Err(error) = self.storage.delete_alarm().await.and(self.storage.delete_all().await) {
            console_error!("a sandbox's record could not be deleted: {error}");
        }
    }

    async fn lease(&self, sandbox: &SandboxKey) -> Result<(), Failure> {
        FleetRequest::Lease(sandbox.clone()).send(&self.env).await
    }

    async fn renew(&self, sandbox: &SandboxKey) {
        // A failure is ignored, since the lease outlasts several heartbeats.
        let _ = FleetRequest::Renew(sandbox.clone()).send::<()>(&self.env).await;
    }

    async fn release(&self, sandbox: &SandboxKey) {
        // A failure is ignored, since the lease expires anyway.
        let _ = FleetRequest::Release(sandbox.clone()).send::<()>(&self.env).await;
    }

    fn new_session(
        &self,
        sandbox: &SandboxKey,
        _: Option<&Call>,
        kept: Option<&KeptSession>,
    ) -> Result<Rc<Session>, Failure> {
        let services = Rc::clone(&self.services);
        let container = Rc::new(self.container.clone());
        Ok(Session::new(services, container, Saves::of(sandbox, kept)))
    }

    fn earlier_guest(&self) -> EarlierGuest {
        match self.stored.get().guest_token {
            None => EarlierGuest::NeverStarted,
            Some(_) if self.container.binding.running() => EarlierGuest::Running,
            Some(_) => EarlierGuest::Stopped,
        }
    }

    async fn clean_up(&self) {
        self.container.destroy().await;
        self.container.may_rejoin.set(false);
    }
}
