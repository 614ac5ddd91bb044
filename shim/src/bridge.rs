//! This machine's sandboxes as a bridge's routes see them.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::rc::Rc;
use std::time::Instant;

use async_trait::async_trait;
use http::Response;
use sandbridge_protocol::guest::Visit;
use sandbridge_protocol::{
    Abilities, Activity, Conditions, Failure, LiveSandbox, SandboxId, SandboxKey, Signal, User,
    Uuid,
};
use sandbridge_service::platform::Runtime;
use sandbridge_service::routes::{Bridge, KeyState, Sandboxes, Secrets};
use sandbridge_service::settings::name;
use sandbridge_service::team::{Member, RosterCommand};
use sandbridge_service::{Body, Events, ReceivedCall, Settings};
use tokio::task::spawn_local;

use crate::internet::Web;
use crate::platform::Tokio;
use crate::roster::DiskRoster;
use crate::router::Router;

struct LocalSandboxes {
    router: Router,
    /// The state of each idempotency key that a call has claimed.
    claims: RefCell<HashMap<Uuid, KeyState>>,
    /// The keys whose calls have finished, each with when it did, oldest first.
    finished: RefCell<VecDeque<(Instant, Uuid)>>,
}

/// Makes a bridge that serves the sandboxes of `router`. With no `secrets`, only its links can be reached.
pub fn over(router: &Router, secrets: Secrets) -> Rc<Bridge> {
    Rc::new(Bridge {
        sandboxes: Rc::new(LocalSandboxes {
            router: router.clone(),
            claims: RefCell::default(),
            finished: RefCell::default(),
        }),
        store: router.store.clone(),
        audits: secrets.has_current(),
        secrets,
        roster_cache: Rc::default(),
        web: Rc::new(Web::default()),
    })
}

#[async_trait(?Send)]
impl Sandboxes for LocalSandboxes {
    fn abilities(&self) -> Abilities {
        self.router.abilities()
    }

    fn conditions(&self, _: &Settings) -> Conditions {
        self.router.conditions()
    }

    fn call(&self, received: ReceivedCall) -> Events {
        self.router.call(received)
    }

    async fn signal(&self, user: &User, sandbox: Option<&SandboxId>, call: Uuid, signal: Signal) {
        self.router
            .pool
            .signal(sandbox.map(|id| SandboxKey::new(user, id)).as_ref(), call, &signal)
            .await;
    }

    async fn list(&self) -> Result<Vec<LiveSandbox>, Failure> {
        Ok(self.router.pool.list().await)
    }

    async fn activity(&self, sandbox: &SandboxKey) -> Option<Activity> {
        Some(self.router.pool.find(sandbox)?.activity().await)
    }

    async fn end(&self, sandbox: &SandboxKey) -> Result<bool, Failure> {
        self.router.pool.end(sandbox).await
    }

    async fn suspend(&self, sandbox: &SandboxKey) -> Result<(), Failure> {
        let Some(lifecycle) = self.router.pool.find(sandbox) else { return Ok(()) };
        // This runs as its own task, because the caller may hang up and a sandbox must not be left half asleep.
        spawn_local(async move { lifecycle.suspend().await }).await.unwrap_or(Ok(()))
    }

    async fn evict(&self, sandbox: &SandboxKey) -> bool {
        let Some(lifecycle) = self.router.pool.find(sandbox) else { return false };
        // This too must finish if the caller hangs up.
        spawn_local(async move { lifecycle.evict().await }).await.unwrap_or(false)
    }

    async fn visit(&self, sandbox: &SandboxKey, visit: Visit) -> Result<Response<Body>, Failure> {
        self.router.pool.visit(sandbox, &visit).await
    }

    async fn ask_roster(&self, command: RosterCommand) -> Result<Vec<Member>, Failure> {
        if self.router.machine.grants.workspace.is_some()
            && !matches!(command, RosterCommand::Revoke(_))
        {
            let setting = name("workspace");
            return Err(Failure::refused(format!(
                "personal tokens are off, since {setting} gives everybody the same files"
            )));
        }
        command.decide(&DiskRoster(&self.router.machine), Tokio.now())
    }

    async fn claim(&self, key: Uuid) -> Result<KeyState, Failure> {
        let mut claims = self.claims.borrow_mut();
        let mut finished = self.finished.borrow_mut();
        while let Some((_, expired)) =
            finished.pop_front_if(|(at, _)| at.elapsed() > KeyState::LIFE)
        {
            claims.remove(&expired);
        }
        let known = claims.get(&key).copied();
        claims.entry(key).or_insert(KeyState::Running);
        Ok(known.unwrap_or(KeyState::New))
    }

    async fn knows(&self, key: Uuid) -> Result<bool, Failure> {
        Ok(self.claims.borrow().contains_key(&key))
    }

    async fn settle(&self, key: Uuid, ran: bool) {
        if ran {
            self.claims.borrow_mut().insert(key, KeyState::Finished);
            self.finished.borrow_mut().push_back((Instant::now(), key));
        } else {
            self.claims.borrow_mut().remove(&key);
        }
    }
}
