//! Performs calls beside one sandbox: in the shim, or in a Durable Object.

mod archive;
mod asks;
mod chain;
mod closing;
mod code;
mod export;
mod forks;
mod guest;
mod jobs;
mod layer;
mod saves;
mod text;
mod transfer;
mod upload;
mod waking;
mod watch;
mod web;

#[cfg(test)]
mod hostile_tests;

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use sandbridge_protocol::closed::{Lang, Work};
use sandbridge_protocol::guest::{self as wire, Expected, GivenFile, Setup};
use sandbridge_protocol::{
    Call, Failure, Language, Notice, NoticeKind, Outcome, Run, SandboxId, SandboxKey, Token,
};
use tokio::sync::Mutex;

use crate::backend::SandboxBackend;
use crate::egress::Redactor;
use crate::mirror::{Consultations, DownloadCache, Mirror};
use crate::notices::RestoreReport;
use crate::platform::{Fetch, Runtime};
use crate::registries::NameBudget;
use crate::team::Identity;
use crate::{Caller, Callers, Settings, Store, notices, settings};
pub(crate) use closing::EndReport;
use guest::Guest;
pub use saves::Saves;
pub(crate) use waking::StartFrom;
pub use web::preview_ended;

/// A sandbox can cause them without end.
const MAX_PENDING_NOTICES: usize = 128;

/// Lets code commit in a workspace of its own.
const NOBODYS_GIT_CONFIG: &str =
    "[user]\n\tname = Sandbox\n\temail = sandbox@localhost\n[init]\n\tdefaultBranch = master\n";

/// What all the sessions of one process share.
pub struct Services {
    pub runtime: Rc<dyn Runtime>,
    pub settings: Rc<Settings>,
    pub store: Store,
    pub callers: Callers,
    mirror: Mirror,
    internet: Rc<dyn Fetch>,
    /// Present if there are secrets.
    redactor: Option<Rc<Redactor>>,
}

impl Services {
    /// `internet` is the only way in which a sandbox's requests reach a network. The mirror's
    /// links work for as long as `link_secret` stays the same.
    pub fn new(
        store: Store,
        internet: Rc<dyn Fetch>,
        cache: Option<Rc<dyn DownloadCache>>,
        link_secret: Token,
    ) -> Rc<Self> {
        let runtime = Rc::clone(&store.runtime);
        let settings = Rc::clone(&store.settings);
        let callers = Callers::new(Rc::clone(&runtime));
        let mirror = Mirror::new(
            Rc::clone(&internet),
            cache,
            Rc::clone(&runtime),
            Rc::clone(&settings),
            link_secret,
        );
        let redactor =
            (!settings.secret.is_empty()).then(|| Rc::new(Redactor::new(&settings.secret)));
        Rc::new(Self { runtime, settings, store, callers, mirror, internet, redactor })
    }
}

pub struct Session {
    services: Rc<Services>,
    sandbox: Rc<dyn SandboxBackend>,
    /// By image. Started on first use, and again if one dies.
    guests: RefCell<HashMap<Option<Language>, Rc<Guest>>>,
    starting: Mutex<()>,
    /// Cells reach their guest one at a time, in the order of their calls.
    handovers: HashMap<Language, Mutex<()>>,
    saves: Option<Saves>,
    start_from: RefCell<Option<StartFrom>>,
    restore_report: RefCell<Option<RestoreReport>>,
    /// Notices for the next result.
    pending_notices: RefCell<Vec<Notice>>,
    /// Present if it builds a layer.
    consultations: OnceCell<Rc<Consultations>>,
    /// One that builds a layer spends that of the session that ordered it.
    name_budget: RefCell<Rc<NameBudget>>,
    /// By host, since the last result.
    requests: RefCell<BTreeMap<String, u64>>,
    work: Cell<usize>,
    last_used: Cell<u64>,
    has_ever_started: Cell<bool>,
    ended: Cell<bool>,
}

impl Session {
    /// `saves` is for a sandbox that must last, on a disk that does not.
    pub fn new(
        services: Rc<Services>,
        sandbox: Rc<dyn SandboxBackend>,
        saves: Option<Saves>,
    ) -> Rc<Self> {
        Rc::new(Self {
            last_used: Cell::new(services.runtime.now()),
            services,
            sandbox,
            guests: RefCell::default(),
            starting: Mutex::default(),
            handovers: Language::ALL.map(|language| (language, Mutex::default())).into(),
            saves,
            start_from: RefCell::default(),
            restore_report: RefCell::default(),
            pending_notices: RefCell::default(),
            consultations: OnceCell::new(),
            name_budget: RefCell::default(),
            requests: RefCell::default(),
            work: Cell::new(0),
            has_ever_started: Cell::new(false),
            ended: Cell::new(false),
        })
    }

    /// The session is busy from now. The work must be driven to its end whoever listens.
    pub(crate) fn call(
        self: &Rc<Self>,
        mut call: Call,
        caller: Rc<Caller>,
    ) -> impl Future<Output = Result<Outcome, Failure>> + use<> {
        let busy = Busy::new(self);
        async move {
            let result = busy.0.perform(&mut call, &caller).await;
            if !caller.is_cancelled() && !call.leaves_news {
                busy.0.note_endings().await;
            }
            busy.0.complete(&call, &caller, result)
        }
    }

    /// Has the next result carry `notice`.
    pub(crate) fn tell(&self, notice: Notice) {
        let mut pending_notices = self.pending_notices.borrow_mut();
        if pending_notices.len() < MAX_PENDING_NOTICES && !pending_notices.contains(&notice) {
            pending_notices.push(notice);
        }
    }

    pub(crate) fn tell_all(&self, notices: impl IntoIterator<Item = Notice>) {
        notices.into_iter().for_each(|notice| self.tell(notice));
    }

    /// When the last call ended; `None` during one.
    pub(crate) fn idle_since(&self) -> Option<u64> {
        (self.work.get() == 0).then(|| self.last_used.get())
    }

    pub(crate) fn set_last_used(&self, time: u64) {
        self.last_used.set(time);
    }

    /// Not once it is idle, if it was ephemeral or no guest ever started.
    pub(crate) fn is_worth_keeping(&self, sandbox: &SandboxId) -> bool {
        self.idle_since().is_none() || self.has_ever_started.get() && !sandbox.is_ephemeral()
    }

    pub fn has_started(&self) -> bool {
        !self.guests.borrow().is_empty()
    }

    pub fn is_alive(&self) -> bool {
        self.has_started() && self.guests.borrow().values().all(|guest| guest.link.is_alive())
    }

    /// Starts the sandbox before any call, ready for one like `next`.
    pub async fn warm(&self, next: Expected, keeps_running: bool) -> Result<(), Failure> {
        let language =
            Language::ALL.into_iter().find(|language| Lang::of(*language) == next.language);
        let image = language
            .and_then(|language| self.sandbox.image_for(&Run::new(next.mode, language, "")));
        let start = Start { image, expect: Some(next), keeps_running };
        self.guest(start, &Caller::nobody()).await.map(drop)
    }

    /// Connects to a guest that an earlier session of this sandbox left running, with any jobs.
    pub(crate) async fn rejoin(self: &Rc<Self>, has_opened_mirror: bool) -> Result<(), Failure> {
        let guest = self.guest(Start::FOR_FILES, &Caller::nobody()).await?;
        guest.jobs_begun.set(1);
        guest.has_opened_mirror.set(has_opened_mirror);
        self.keep_answering(&guest);
        Ok(())
    }

    async fn perform(
        self: &Rc<Self>,
        call: &mut Call,
        caller: &Rc<Caller>,
    ) -> Result<Outcome, Failure> {
        let user_store = self
            .services
            .store
            .user_store(Identity { user: call.user.clone(), rotation: call.rotation });
        let result = match Work::of(&mut call.action) {
            Work::Run(run) => self.run(run, !call.sandbox.is_ephemeral(), caller).await,
            Work::Upload(upload) => self.upload(upload, &call.sandbox, &user_store, caller).await,
            Work::ManageJob(request) => self.manage_job(request, caller).await,
            Work::EditFile(request) => self.edit_file(request, caller).await,
            Work::ReadFile(request) => return self.read_file(request, caller).await,
            Work::Export { path, exclude } => {
                return self.export(path, exclude, &user_store, caller).await;
            }
            Work::Preview(preview) => {
                return self.preview(preview, &call.sandbox, &user_store, caller).await;
            }
            Work::Restart => self.restart(caller).await,
            Work::Fork { to } => self.fork(&SandboxKey::new(&call.user, to), caller).await,
            Work::ListSessions | Work::End => {
                Err(Failure::invalid("that is not a session's to do"))
            }
        };
        if call.sandbox == SandboxId::Persistent
            && let Some(notice) = self.save(u64::MAX).await
        {
            caller.notice(notice);
        }
        result
    }

    /// Adds what every result says.
    fn complete(
        &self,
        call: &Call,
        caller: &Caller,
        mut result: Result<Outcome, Failure>,
    ) -> Result<Outcome, Failure> {
        let notices = match &mut result {
            Ok(outcome) => {
                outcome.sandbox_id = Some(call.sandbox.to_string());
                outcome.backend = Some(self.sandbox.backend());
                outcome.requests = self.requests.take();
                &mut outcome.notices
            }
            Err(failure) => &mut failure.notices,
        };
        notices.splice(0..0, caller.take_notices());
        // The model does not read this result, so what it must know waits for the next.
        if caller.is_cancelled() || call.leaves_news {
            let losses = notices.iter().filter(|notice| {
                matches!(
                    notice.kind,
                    NoticeKind::StateLost | NoticeKind::NotSaved | NoticeKind::Resumed
                )
            });
            for Notice { kind, message, .. } in losses {
                self.tell(Notice::new(*kind, format!("From an earlier call: {message}")));
            }
        } else {
            notices.splice(0..0, self.pending_notices.take());
            self.announce_restore(notices);
        }
        result
    }

    /// The one that serves all but ClawQL's own images.
    fn main_guest(&self) -> Option<Rc<Guest>> {
        self.guests.borrow().get(&None).cloned()
    }

    /// The guest for `image`, unless it was never started or has died.
    async fn living_guest(&self, image: Option<Language>) -> Option<Rc<Guest>> {
        let guest = self.guests.borrow().get(&image).cloned()?;
        if guest.link.is_alive() {
            return Some(guest);
        }
        let last_words = self.lose(&guest).await;
        if !last_words.is_empty() {
            self.tell(notices::last_words(&last_words));
        }
        None
    }

    async fn guest(&self, start: Start, caller: &Caller) -> Result<Rc<Guest>, Failure> {
        let _starting = self.starting.lock().await;
        if let Some(guest) = self.living_guest(start.image).await {
            return Ok(guest);
        }
        let too_late = || Failure::refused("the session was ended on request before this call ran");
        if self.ended.get() {
            return Err(too_late());
        }
        let guest = Rc::new(self.start(start, caller).await?);
        if self.ended.get() {
            guest.destroy().await;
            return Err(too_late());
        }
        self.has_ever_started.set(true);
        self.start_from.take();
        self.tell_all(self.sandbox.take_notices());
        self.guests.borrow_mut().insert(start.image, Rc::clone(&guest));
        Ok(guest)
    }

    async fn start(&self, start: Start, caller: &Caller) -> Result<Guest, Failure> {
        let settings = &self.services.settings;
        let mut setup = Setup {
            version: wire::VERSION,
            workspace: wire::WORKSPACE.to_owned(),
            state: wire::STATE.to_owned(),
            own_tmp: self.sandbox.backend().abilities().own_filesystem,
            keeps_tmp: !settings.fresh_tmp,
            limits: settings.sandbox_limits(),
            spares: start.keeps_running && settings.spares.is_some_and(|spares| spares > 0),
            expect: start.expect,
            files: vec![GivenFile::new(GivenFile::GIT_CONFIG, NOBODYS_GIT_CONFIG)],
            proxy: Some(wire::Proxy {
                hosts: settings.allowed_hosts().map(|host| host.pattern.clone()).collect(),
                has_network: settings.allow_network || !self.sandbox.backend().abilities().confined,
            }),
            env: settings.secret.iter().map(|it| (it.variable.clone(), it.placeholder())).collect(),
            ..Setup::default()
        };
        if settings.go_sumdb.as_deref() == Some("off") {
            setup.env.insert("GOSUMDB".to_owned(), "off".to_owned());
        }
        let link = self.sandbox.start(start.image, &mut setup, caller).await?;
        let guest = Guest::new(link, Rc::clone(settings));
        let greeting = async {
            let hello =
                self.services.runtime.deadline(settings.start_timeout, guest.set_up(&setup)).await;
            let late = || format!("it did not answer within {}", settings::name("start_timeout"));
            let hello = hello.ok_or_else(|| Failure::unavailable(late()))??;
            if let Some(registries) = hello.registries {
                self.sandbox.record_registries(registries).await;
            }
            if hello.restored { Ok(()) } else { self.bring_back(&guest).await }
        };
        let Err(failure) = greeting.await else { return Ok(guest) };
        let last_words = guest.destroy().await;
        let cause = if last_words.is_empty() { failure.message } else { last_words };
        Err(Failure::unavailable(format!("the sandbox did not start: {cause}")))
    }

    /// Gives up on a guest that has died or broken the rules, and returns its launcher's last words.
    async fn lose(&self, guest: &Rc<Guest>) -> String {
        let was_ours =
            self.guests.borrow_mut().extract_if(|_, ours| Rc::ptr_eq(ours, guest)).count() > 0;
        if !was_ours {
            return String::new();
        }
        let last_words = guest.destroy().await;
        self.tell_of_stop().await;
        last_words
    }

    pub(crate) async fn tell_of_stop(&self) {
        self.tell(notices::sandbox_stopped(self.surviving_files().await));
    }
}

/// Which guest a call needs, and what to tell it if it has to be started.
#[derive(Clone, Copy)]
struct Start {
    image: Option<Language>,
    expect: Option<Expected>,
    /// Whether more runs may follow the first.
    keeps_running: bool,
}

impl Start {
    const FOR_FILES: Self = Self { image: None, expect: None, keeps_running: true };
}

/// Keeps a session from counting as idle.
struct Busy(Rc<Session>);

impl Busy {
    fn new(session: &Rc<Session>) -> Self {
        session.work.update(|work| work + 1);
        Self(Rc::clone(session))
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.work.update(|work| work - 1);
        self.0.last_used.set(self.0.services.runtime.now());
    }
}
