//! This machine's sandboxes as a bridge's routes see them.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::time::Instant;

use async_trait::async_trait;
use http::Response;
use sandbridge_protocol::guest::Visit;
use sandbridge_protocol::{Abilities, Call, Failure, LiveSandbox, SandboxId, Signal, Token};
use sandbridge_service::{Body, Calls, Claim, Events, Fleet};

use crate::router::Router;

pub struct LocalFleet {
    router: Router,
    /// Idempotency keys.
    claims: RefCell<HashMap<Token, Claim>>,
    /// The finished ones, oldest first.
    finished: RefCell<VecDeque<(Instant, Token)>>,
}

impl LocalFleet {
    pub fn new(router: Router) -> Self {
        Self { router, claims: RefCell::default(), finished: RefCell::default() }
    }
}

#[async_trait(?Send)]
impl Calls for LocalFleet {
    fn abilities(&self) -> Abilities {
        self.router.abilities()
    }

    fn call(&self, call: Call) -> Events {
        self.router.call(call)
    }

    async fn signal(&self, sandbox: Option<&SandboxId>, call: Token, signal: Signal) {
        self.router.signal(sandbox, call, signal).await;
    }
}

#[async_trait(?Send)]
impl Fleet for LocalFleet {
    async fn list(&self) -> Result<Vec<LiveSandbox>, Failure> {
        Ok(self.router.pool.list().await)
    }

    async fn end(&self, sandbox: &SandboxId) -> Result<bool, Failure> {
        self.router.pool.end(sandbox).await
    }

    async fn visit(&self, sandbox: &SandboxId, visit: Visit) -> Result<Response<Body>, Failure> {
        self.router.pool.visit(sandbox, &visit).await
    }

    async fn claim(&self, key: Token) -> Result<Claim, Failure> {
        let (mut claims, mut finished) = (self.claims.borrow_mut(), self.finished.borrow_mut());
        while let Some((_, expired)) = finished.pop_front_if(|(at, _)| at.elapsed() > Claim::LIFE) {
            claims.remove(&expired);
        }
        let known = claims.get(&key).copied();
        claims.entry(key).or_insert(Claim::Running);
        Ok(known.unwrap_or(Claim::New))
    }

    async fn knows(&self, key: Token) -> Result<bool, Failure> {
        Ok(self.claims.borrow().contains_key(&key))
    }

    async fn settle(&self, key: Token, ran: bool) {
        if ran {
            self.claims.borrow_mut().insert(key, Claim::Finished);
            self.finished.borrow_mut().push_back((Instant::now(), key));
        } else {
            self.claims.borrow_mut().remove(&key);
        }
    }
}
