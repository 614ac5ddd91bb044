//! Sends each call to a backend: the first in the chain that starts it, or the one its session began on.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use sandbridge_protocol::{
    Abilities, Backend, Call, Failure, FailureKind, Notice, NoticeKind, Outcome, SandboxId, Signal,
    Token,
};
use sandbridge_service::{Calls, Emitter, Events, Host, Store, events_from};

use crate::local::{self, Machine, Pool};
use crate::platform::{DiskBlobs, Internet, Tokio, raise_descriptor_limit};
use crate::private_dir::PrivateDir;
use crate::recent::Recent;
use crate::remote::Remote;
use crate::settings::{Chain, Config};

/// Clones share their sandboxes.
#[derive(Clone)]
pub struct Router {
    pub machine: Rc<Machine>,
    pub store: Store,
    pub pool: Rc<Pool>,
    pub remote: Rc<Remote>,
    routes: Rc<Routes>,
}

struct Routes {
    chain: Chain,
    /// Where in the chain `auto` last succeeded, so that it does not try the broken ones again.
    favourite: Cell<usize>,
    homes: RefCell<Recent<SandboxId, Home>>,
}

#[derive(Clone, Copy)]
struct Home {
    backend: Backend,
    /// Until a call has run there, the session may still move on.
    is_settled: bool,
}

impl Router {
    /// Does `work` with a router, and then leaves nothing behind.
    pub async fn scope<T>(
        config: Config,
        chain: Chain,
        work: impl AsyncFnOnce(&Self) -> Result<T>,
    ) -> Result<T> {
        raise_descriptor_limit();
        let private = PrivateDir::create(local::sweep);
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
        let pool =
            Pool::new(Host::new(store.clone(), Rc::new(Internet::default())), Rc::clone(&machine));
        let router = Self { machine, store, pool, remote, routes: Routes::new(chain) };
        let result = work(&router).await;
        router.pool.close().await;
        result
    }

    #[must_use]
    pub fn only(&self, backend: Backend) -> Self {
        Self {
            routes: Routes::new(Chain { backends: vec![backend], is_auto: false }),
            ..self.clone()
        }
    }

    /// Gets ready for a first session, where that costs only a moment.
    pub fn expect_session(&self) {
        let first =
            self.routes.chain.backends.first().filter(|backend| !backend.abilities().uses_image);
        first.inspect(|backend| self.pool.expect_session(**backend));
    }

    async fn route(&self, call: Call, emitter: &Emitter) -> Result<Outcome, Failure> {
        let routes = &*self.routes;
        if let [only] = routes.chain.backends[..] {
            return self.attempt(only, call, emitter).await;
        }
        let mut refusals: Vec<(Backend, Failure)> = Vec::new();
        while let Some(home) = routes.next(&call.sandbox, &refusals) {
            routes.move_to(&call.sandbox, home);
            let mut result = self.attempt(home.backend, call.clone(), emitter).await;
            match result {
                // A full backend works, so `auto` has no reason to look further.
                Err(failure) if routes.chain.is_auto && failure.kind == FailureKind::Busy => {
                    return Err(failure);
                }
                Err(failure) if failure.kind.never_started() && home.is_settled => {
                    return Err(failure);
                }
                Err(failure) if failure.kind.never_started() => {
                    refusals.push((home.backend, failure));
                }
                _ => {
                    let notices = match &mut result {
                        Ok(outcome) => &mut outcome.notices,
                        Err(failure) => &mut failure.notices,
                    };
                    notices.splice(0..0, routes.settle(&call.sandbox, home.backend, refusals));
                    return result;
                }
            }
        }
        routes.forget_unsettled(&call.sandbox);
        Err(nothing_works(&call, refusals))
    }

    async fn attempt(
        &self,
        backend: Backend,
        call: Call,
        emitter: &Emitter,
    ) -> Result<Outcome, Failure> {
        let result = match backend {
            Backend::Bridge => self.remote.call(call, emitter).await,
            _ => async { emitter.relay(self.pool.call(backend, call)?).await }.await,
        };
        result.map_err(|failure| failure.on(backend))
    }
}

impl Routes {
    fn new(chain: Chain) -> Rc<Self> {
        Rc::new(Self { chain, favourite: Cell::new(0), homes: RefCell::default() })
    }

    /// Calls that arrive together follow each other, so that their session begins in one place.
    fn next(&self, sandbox: &SandboxId, refusals: &[(Backend, Failure)]) -> Option<Home> {
        let is_untried = |home: &Home| refusals.iter().all(|(refused, _)| *refused != home.backend);
        let known = self.homes.borrow().get(sandbox).copied();
        let backends =
            self.chain.backends.get(self.favourite.get()).into_iter().chain(&self.chain.backends);
        let mut candidates = backends.map(|&backend| Home { backend, is_settled: false });
        known
            .filter(|home| home.is_settled || is_untried(home))
            .or_else(|| candidates.find(is_untried))
    }

    fn move_to(&self, sandbox: &SandboxId, home: Home) {
        if !sandbox.is_ephemeral() {
            self.homes.borrow_mut().insert(sandbox.clone(), home);
        }
    }

    /// Returns what the caller should be told of the backends that were passed over.
    fn settle(
        &self,
        sandbox: &SandboxId,
        backend: Backend,
        refusals: Vec<(Backend, Failure)>,
    ) -> Vec<Notice> {
        self.move_to(sandbox, Home { backend, is_settled: true });
        // Code leaves the machine only for as long as nothing here works.
        if self.chain.is_auto && backend != Backend::Bridge {
            self.favourite
                .set(self.chain.backends.iter().position(|other| *other == backend).unwrap_or(0));
        }
        let notices = refusals.into_iter().flat_map(|(refused, failure)| {
            let message = format!("The {refused} backend could not take this call, so it went to {backend}, where its session stays: {failure}");
            let fallback = (!self.chain.is_auto).then(|| Notice::new(NoticeKind::Fallback, message));
            failure.notices.into_iter().chain(fallback)
        });
        notices.collect()
    }

    fn forget_unsettled(&self, sandbox: &SandboxId) {
        let mut homes = self.homes.borrow_mut();
        if homes.get(sandbox).is_some_and(|home| !home.is_settled) {
            homes.remove(sandbox);
        }
    }
}

fn nothing_works(call: &Call, refusals: Vec<(Backend, Failure)>) -> Failure {
    let is_busy = refusals.iter().any(|(_, failure)| failure.kind == FailureKind::Busy);
    let reasons: Vec<_> =
        refusals.iter().map(|(backend, failure)| format!("- {backend}: {failure}")).collect();
    let message = format!(
        "No {} backend available, so nothing was run.\n{}",
        call.action.tool(),
        reasons.join("\n")
    );
    let mut failure =
        Failure::new(if is_busy { FailureKind::Busy } else { FailureKind::Unavailable }, message);
    failure.notices = refusals.into_iter().flat_map(|(_, failure)| failure.notices).collect();
    failure
}

#[async_trait(?Send)]
impl Calls for Router {
    fn abilities(&self) -> Abilities {
        let each = self.routes.chain.backends.iter().map(|backend| backend.abilities());
        each.reduce(Abilities::shared_with).unwrap_or(Backend::Host.abilities())
    }

    fn call(&self, call: Call) -> Events {
        let router = self.clone();
        events_from(|emitter| async move { router.route(call, &emitter).await })
    }

    async fn signal(&self, sandbox: Option<&SandboxId>, call: Token, signal: Signal) {
        match sandbox {
            Some(sandbox) if !self.pool.has(sandbox) => {
                self.remote.signal(sandbox, call, signal).await;
            }
            _ => self.pool.signal(sandbox, call, &signal),
        }
    }
}
