//! Sends each call to a backend: the first in the chain that starts it, or the one its session began on.

mod home;
mod recorder;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use anyhow::{Context, Result};
use sandbridge_protocol::{
    Abilities, Action, Backend, Call, Conditions, Failure, FailureKind, ManageSession, Notice,
    NoticeKind, Outcome, SandboxId, SandboxKey, Signal, Uuid,
};
use sandbridge_service::{
    Body, Emitter, Events, ReceivedCall, Services, Store, events_from, with_input,
};
use tokio::task::spawn_local;
use tokio_util::task::AbortOnDropHandle;

use crate::blobs::DiskBlobs;
use crate::cache::Downloads;
use crate::internet::{Registries, Web};
use crate::local::{self, Pool};
use crate::machine::Machine;
use crate::platform::{Tokio, raise_descriptor_limit};
use crate::private_dir::PrivateDir;
use crate::recent::Recent;
use crate::remote::Remote;
use crate::settings::{Chain, Config};
use home::Home;
use recorder::Recorder;

/// Sends each call to a backend. Clones of a router share its sandboxes.
#[derive(Clone)]
pub struct Router {
    pub machine: Rc<Machine>,
    pub store: Store,
    pub pool: Rc<Pool>,
    pub remote: Rc<Remote>,
    recorder: Rc<Recorder>,
    choice: Rc<BackendChoice>,
}

/// The backends to try, and what earlier calls have shown about which to use.
struct BackendChoice {
    chain: Chain,
    /// Where `auto` last succeeded, so that it does not try the broken ones again.
    favourite: Cell<Option<Backend>>,
    homes: RefCell<Recent<SandboxKey, Rc<Home>>>,
}

impl Router {
    /// Makes a router and does `work` with it. It then closes its local sandboxes and removes its temporary files.
    pub async fn run<T>(
        config: Config,
        chain: Chain,
        work: impl AsyncFnOnce(&Self) -> Result<T>,
    ) -> Result<T> {
        raise_descriptor_limit();
        let for_containers =
            chain.backends.first().is_some_and(|first| first.abilities().uses_image);
        let private = PrivateDir::create(for_containers, local::sweep);
        let private = private.with_context(|| {
            format!("no directory can be made in {}", std::env::temp_dir().display())
        })?;
        let blobs = Rc::new(DiskBlobs::new(private.directory("blobs")?));
        let store = Store {
            blobs: blobs.clone(),
            runtime: Rc::new(Tokio),
            settings: Rc::clone(&config.shared),
        };
        let remote = Rc::new(Remote::new(config.clone(), blobs));
        let machine = Rc::new(Machine::new(config, &private)?);
        let downloads = machine.cache.clone().map(|cache| Rc::new(Downloads(cache)) as _);
        let services = Services::new(
            store.clone(),
            Rc::new(Web::default()),
            Rc::new(Registries::default()),
            downloads,
            Uuid::random(),
        );
        let pool = Pool::new(services, Rc::clone(&machine));
        let recorder = Recorder::new(Rc::clone(&machine));
        let router =
            Self { machine, store, pool, remote, recorder, choice: BackendChoice::new(chain) };
        let sweeping = AbortOnDropHandle::new(spawn_local(Rc::clone(&router.pool).keep_sweeping()));
        let result = work(&router).await;
        drop(sweeping);
        router.pool.close().await;
        router.recorder.close().await;
        result
    }

    #[must_use]
    pub fn only(&self, backend: Backend) -> Self {
        Self {
            choice: BackendChoice::new(Chain { backends: vec![backend], is_auto: false }),
            ..self.clone()
        }
    }

    /// Starts a spare sandbox for the first session, unless the first backend uses containers, which start slowly.
    pub fn expect_session(&self) {
        let first =
            self.choice.chain.backends.first().filter(|backend| !backend.abilities().uses_image);
        if let Some(backend) = first {
            self.pool.expect_session(*backend);
        }
    }

    /// What is true of every sandbox that a call might land in.
    pub fn abilities(&self) -> Abilities {
        let each = self.choice.chain.backends.iter().map(|backend| backend.abilities());
        each.reduce(Abilities::shared_with).unwrap_or(Backend::Host.abilities())
    }

    /// What this machine's settings mean for code in a local sandbox.
    pub fn conditions(&self) -> Conditions {
        let Machine { config, grants, .. } = &*self.machine;
        let mut shared = config.shared.conditions();
        let later = self.machine.permissions().into_iter().flat_map(|it| it.hosts);
        shared.allowed_hosts.extend(later.map(|host| host.pattern.to_string()));
        Conditions {
            users_workspace: grants.workspace.is_some(),
            changes_users_files: grants.writable().next().is_some(),
            ..shared
        }
    }

    /// Whether calls go to a bridge, unless it fails.
    pub fn prefers_bridge(&self) -> bool {
        self.choice.chain.backends.first() == Some(&Backend::Bridge)
    }

    pub fn call(&self, call: impl Into<ReceivedCall>) -> Events {
        let received = call.into();
        let router = self.clone();
        events_from(|emitter| async move { router.route(received, &emitter).await })
    }

    /// Like `call`, for a call that will ask for `input`.
    pub fn call_with(&self, call: Call, input: Body) -> Events {
        let (router, sandbox, id) = (self.clone(), call.sandbox.clone(), call.id);
        with_input(&Tokio, self.call(call), input, async move |signal| {
            router.signal(&sandbox, id, signal).await
        })
    }

    /// Sends `signal` to one of the user's own calls that is under way, here or on the bridge.
    pub async fn signal(
        &self,
        sandbox: &SandboxId,
        call: Uuid,
        signal: Signal,
    ) -> Result<(), Failure> {
        let key = SandboxKey::of_operator(sandbox);
        let is_local = self.pool.has(&key);
        self.pool.signal(Some(&key), call, &signal).await;
        if is_local { Ok(()) } else { self.remote.signal(sandbox, call, signal).await }
    }

    async fn route(&self, received: ReceivedCall, emitter: &Emitter) -> Result<Outcome, Failure> {
        let choice = &*self.choice;
        if let [only] = choice.chain.backends[..] {
            return self.attempt(only, received, emitter).await;
        }
        if !received.call.action.begins_session() {
            return self.manage(received, emitter).await;
        }
        let home = choice.home(&received.key());
        let mut untried = choice.order();
        let mut refusals = Vec::new();
        if let Some(kept_on) =
            home.current().is_none().then(|| self.kept_on(&received.key())).flatten()
        {
            // Any local backend can wake a kept session, but a bridge would begin a second session of the same name.
            untried.retain(|backend| backend.abilities().local);
            untried.insert(0, kept_on);
        }
        let attempt = async |backend| self.attempt(backend, received.clone(), emitter).await;
        while let Some((backend, mut result)) = home.attempt(&untried, attempt).await {
            let notices = match &mut result {
                Ok(outcome) => &mut outcome.notices,
                // A backend that is at capacity does work, so `auto` has no reason to try the next one.
                Err(failure) if choice.chain.is_auto && failure.kind == FailureKind::Busy => {
                    return result;
                }
                Err(failure) if failure.kind.never_started() => {
                    untried.retain(|other| *other != backend);
                    refusals.push((backend, failure.clone()));
                    continue;
                }
                Err(failure) => &mut failure.notices,
            };
            notices.splice(0..0, choice.conclude(backend, refusals));
            return result;
        }
        Err(match <[_; 1]>::try_from(refusals) {
            Ok([(_, at_home)]) => at_home,
            Err(refusals) => nothing_works(&received.call, refusals),
        })
    }

    /// Routes a call that begins no session. Such a call shows nothing about which backends work.
    async fn manage(&self, received: ReceivedCall, emitter: &Emitter) -> Result<Outcome, Failure> {
        let backends = self.choice.order();
        let local = backends.iter().copied().find(|backend| backend.abilities().local);
        let bridge = Some(Backend::Bridge)
            .filter(|bridge| backends.contains(bridge) && self.remote.connection.client().is_ok());
        if let (Action::ManageSession(ManageSession::List), Some(local)) =
            (&received.call.action, local)
        {
            let mut outcome = self.attempt(local, received.clone(), emitter).await?;
            if let Some(bridge) = bridge {
                match self.attempt(bridge, received, emitter).await {
                    Ok(theirs) => outcome
                        .sessions
                        .get_or_insert_default()
                        .extend(theirs.sessions.into_iter().flatten()),
                    Err(failure) => {
                        let message = format!("The bridge's sessions are left out: {failure}");
                        outcome.notices.push(Notice::new(NoticeKind::Fallback, message));
                    }
                }
            }
            return Ok(outcome);
        }
        let home = |sandbox: &SandboxKey| {
            self.choice.home(sandbox).current().or_else(|| self.kept_on(sandbox))
        };
        let backend = home(&received.key()).or(bridge).or(local).unwrap_or(Backend::Bridge);
        let fork = match &received.call.action {
            Action::ManageSession(ManageSession::Fork { to }) => {
                Some(SandboxKey::new(&received.user, to))
            }
            _ => None,
        };
        if let Some(other) = fork.as_ref().and_then(home)
            && other.abilities().local != backend.abilities().local
        {
            let message =
                format!("nothing was forked: that name is in use on {other}. Choose another");
            return Err(Failure::refused(message));
        }
        let outcome = self.attempt(backend, received, emitter).await?;
        if let Some(fork) = fork {
            self.choice.home(&fork).settle(backend);
        }
        Ok(outcome)
    }

    fn kept_on(&self, sandbox: &SandboxKey) -> Option<Backend> {
        let backend = (!sandbox.id.is_ephemeral()).then(|| self.pool.kept_on(sandbox))?;
        backend.filter(|backend| self.choice.chain.backends.contains(backend))
    }

    async fn attempt(
        &self,
        backend: Backend,
        received: ReceivedCall,
        emitter: &Emitter,
    ) -> Result<Outcome, Failure> {
        let result = if backend == Backend::Bridge {
            self.remote.call(received.call, emitter).await
        } else {
            self.recorder
                .call(received, emitter, async |received| self.pool.call(backend, received).await)
                .await
        };
        result.map_err(|failure| failure.on(backend))
    }
}

impl BackendChoice {
    fn new(chain: Chain) -> Rc<Self> {
        Rc::new(Self { chain, favourite: Cell::new(None), homes: RefCell::default() })
    }

    fn order(&self) -> Vec<Backend> {
        self.favourite.get().into_iter().chain(self.chain.backends.iter().copied()).collect()
    }

    fn home(&self, sandbox: &SandboxKey) -> Rc<Home> {
        let mut homes = self.homes.borrow_mut();
        let home = homes.get(sandbox).cloned().unwrap_or_default();
        if !sandbox.id.is_ephemeral() {
            homes.insert(sandbox.clone(), Rc::clone(&home));
        }
        home
    }

    /// Notes that `backend` worked. Returns what the caller should be told of the backends that were passed over.
    fn conclude(&self, backend: Backend, refusals: Vec<(Backend, Failure)>) -> Vec<Notice> {
        // The bridge is never the favourite, so that code leaves the machine only while no local backend works.
        if self.chain.is_auto && backend != Backend::Bridge {
            self.favourite.set(Some(backend));
        }
        let notices = refusals.into_iter().flat_map(|(refused, failure)| {
            let message = format!(
                "The {refused} backend could not take this call, so it went to {backend}, where \
                 its session stays: {failure}"
            );
            let fallback = Notice::new(NoticeKind::Fallback, message);
            failure.notices.into_iter().chain((!self.chain.is_auto).then_some(fallback))
        });
        notices.collect()
    }
}

fn nothing_works(call: &Call, refusals: Vec<(Backend, Failure)>) -> Failure {
    let is_busy = refusals.iter().any(|(_, failure)| failure.kind == FailureKind::Busy);
    let reasons: Vec<_> =
        refusals.iter().map(|(backend, failure)| format!("- {backend}: {failure}")).collect();
    // ClawQL's callers know this failure by its first words.
    let which = if matches!(&call.action, Action::Run(run) if run.suits_clawql()) {
        "sandbox_exec"
    } else {
        "sandbox"
    };
    let message =
        format!("No {which} backend available, so nothing was run.\n{}", reasons.join("\n"));
    let mut failure =
        Failure::new(if is_busy { FailureKind::Busy } else { FailureKind::Unavailable }, message);
    failure.notices = refusals.into_iter().flat_map(|(_, failure)| failure.notices).collect();
    failure
}
