//! The guests of one sandbox. Each is started on first use, and again if it dies.
//!
//! There is usually one. ClawQL's variables can give each language an image of its own, and so a guest of its own.

mod closing;
mod transfer;
mod waking;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use sandbridge_protocol::guest::{self as wire, Expected, GivenFile, Registry, Setup};
use sandbridge_protocol::{Failure, Language};
use tokio::sync::Mutex;

use super::guest::Guest;
use super::pending::Pending;
use super::saves::Saves;
use super::services::Services;
use crate::backend::SandboxBackend;
use crate::egress::Policy;
use crate::registries::{cargo_replacement, host_of, public_address};
use crate::{Caller, notices, settings};
pub use closing::EndReport;
pub use waking::{StartFrom, fork_key};

/// A default Git identity and branch, so that code can commit in its own workspace.
const NOBODYS_GIT_CONFIG: &str =
    "[user]\n\tname = Sandbox\n\temail = sandbox@localhost\n[init]\n\tdefaultBranch = master\n";

pub struct Guests {
    pub(super) services: Rc<Services>,
    pub(super) backend: Rc<dyn SandboxBackend>,
    pub(super) pending: Rc<Pending>,
    /// The guests that have started, by the language of their image. The main guest's key is `None`.
    running: RefCell<HashMap<Option<Language>, Rc<Guest>>>,
    starting: Mutex<()>,
    saves: Option<Saves>,
    start_from: RefCell<Option<StartFrom>>,
    has_ever_started: Cell<bool>,
    has_ended: Cell<bool>,
}

/// Which guest a call needs, and what to tell it if it has to be started.
#[derive(Clone, Copy)]
pub struct Start {
    pub image: Option<Language>,
    pub expect: Option<Expected>,
    /// Whether more runs may follow the first.
    pub keeps_running: bool,
}

impl Start {
    pub const FOR_FILES: Self = Self { image: None, expect: None, keeps_running: true };
}

impl Guests {
    pub fn new(
        services: Rc<Services>,
        backend: Rc<dyn SandboxBackend>,
        pending: Rc<Pending>,
        saves: Option<Saves>,
    ) -> Self {
        Self {
            services,
            backend,
            pending,
            running: RefCell::default(),
            starting: Mutex::default(),
            saves,
            start_from: RefCell::default(),
            has_ever_started: Cell::new(false),
            has_ended: Cell::new(false),
        }
    }

    pub fn has_started(&self) -> bool {
        !self.running.borrow().is_empty()
    }

    pub fn has_ever_started(&self) -> bool {
        self.has_ever_started.get()
    }

    pub fn is_starting(&self) -> bool {
        self.starting.try_lock().is_err()
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended.get()
    }

    pub fn are_alive(&self) -> bool {
        self.has_started() && self.running.borrow().values().all(|guest| guest.link.is_alive())
    }

    /// The main guest, if it has started. It serves every call that does not use one of ClawQL's per-language images.
    pub fn main(&self) -> Option<Rc<Guest>> {
        self.running.borrow().get(&None).cloned()
    }

    /// The guest that `start` names, which is started if need be.
    pub async fn get(&self, start: Start, caller: &Caller) -> Result<Rc<Guest>, Failure> {
        let _starting = self.starting.lock().await;
        if let Some(guest) = self.living(start.image).await {
            return Ok(guest);
        }
        let too_late = || Failure::refused("the session was ended on request before this call ran");
        if self.has_ended() {
            return Err(too_late());
        }
        let guest = Rc::new(self.start(start, caller).await?);
        if self.has_ended() {
            guest.destroy().await;
            return Err(too_late());
        }
        self.has_ever_started.set(true);
        self.start_from.take();
        self.pending.tell(self.backend.take_notices());
        self.running.borrow_mut().insert(start.image, Rc::clone(&guest));
        Ok(guest)
    }

    /// The main guest, if the session is running or can be woken. A new sandbox is not started, as it would be empty.
    pub async fn existing(&self, caller: &Caller) -> Result<Option<Rc<Guest>>, Failure> {
        match self.start_from() {
            Some(StartFrom::Sleeping(_)) => self.get(Start::FOR_FILES, caller).await.map(Some),
            _ => Ok(self.living(None).await),
        }
    }

    /// Destroys a guest that has died or broken the protocol, and returns any final message from its launcher.
    pub async fn lose(&self, guest: &Rc<Guest>) -> String {
        let was_ours =
            self.running.borrow_mut().extract_if(|_, ours| Rc::ptr_eq(ours, guest)).count() > 0;
        if !was_ours {
            return String::new();
        }
        let last_words = guest.destroy().await;
        self.tell_of_stop().await;
        last_words
    }

    /// Queues a notice that the sandbox has stopped, which says what is left of its files.
    pub async fn tell_of_stop(&self) {
        self.pending.tell([notices::sandbox_stopped(self.surviving_files().await)]);
    }

    /// The guest for `image`, unless it was never started or has died.
    async fn living(&self, image: Option<Language>) -> Option<Rc<Guest>> {
        let guest = self.running.borrow().get(&image).cloned()?;
        if guest.link.is_alive() {
            return Some(guest);
        }
        let last_words = self.lose(&guest).await;
        if !last_words.is_empty() {
            self.pending.tell([notices::last_words(&last_words)]);
        }
        None
    }

    async fn start(&self, start: Start, caller: &Caller) -> Result<Guest, Failure> {
        let mut setup = self.setup(start);
        let link = self.backend.start(start.image, &mut setup, caller).await?;
        let guest = Guest::new(link, Rc::clone(&self.services), &setup);
        let Err(failure) = self.greet(&guest, &setup).await else { return Ok(guest) };
        let last_words = guest.destroy().await;
        let cause = if last_words.is_empty() { failure.message } else { last_words };
        Err(Failure::unavailable(format!("the sandbox did not start: {cause}")))
    }

    /// The part of a guest's setup that is the same on every backend.
    fn setup(&self, start: Start) -> Setup {
        let settings = &self.services.settings;
        let abilities = self.backend.backend().abilities();
        let policy = Policy::of(settings, &*self.backend);
        let chosen = settings.registries();
        let cargo = chosen.cargo.as_deref().and_then(public_address);
        let has_network = settings.allow_network || !abilities.confined;
        let mut setup = Setup {
            version: wire::VERSION,
            workspace: wire::WORKSPACE.to_owned(),
            state: wire::STATE.to_owned(),
            own_tmp: abilities.own_filesystem,
            keeps_tmp: !settings.fresh_tmp,
            limits: settings.sandbox_limits(),
            spares: start.keeps_running && settings.spares.is_some_and(|spares| spares > 0),
            expect: start.expect,
            files: vec![GivenFile::new(GivenFile::GIT_CONFIG, NOBODYS_GIT_CONFIG)],
            proxy: Some(wire::Proxy {
                hosts: policy.hosts().map(|host| host.pattern.clone()).collect(),
                registries: cargo.iter().filter_map(host_of).collect(),
                has_network,
                may_gain_hosts: policy.permissions.is_some() && !has_network,
            }),
            env: settings.secret.iter().map(|it| (it.variable.clone(), it.placeholder())).collect(),
            at_mirrors_address: [Registry::Uv, Registry::Npm]
                .into_iter()
                .filter(|it| chosen.get(*it).is_some())
                .collect(),
            ..Setup::default()
        };
        setup.files.extend(
            cargo.map(|index| GivenFile::new(GivenFile::CARGO_CONFIG, cargo_replacement(&index))),
        );
        if settings.go_sumdb.as_deref() == Some("off") {
            setup.env.insert("GOSUMDB".to_owned(), "off".to_owned());
        }
        setup
    }

    /// Sends a new guest its setup, and restores the session's earlier state to it.
    async fn greet(&self, guest: &Guest, setup: &Setup) -> Result<(), Failure> {
        let Services { runtime, settings, .. } = &*self.services;
        let Some(hello) = runtime.deadline(settings.start_timeout, guest.set_up(setup)).await
        else {
            let setting = settings::name("start_timeout");
            return Err(Failure::unavailable(format!("it did not answer within {setting}")));
        };
        let hello = hello?;
        if let Some(registries) = hello.registries {
            self.backend.record_registries(registries).await;
        }
        if hello.restored { Ok(()) } else { self.restore(guest).await }
    }
}
