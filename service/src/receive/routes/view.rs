//! One user's view of the bridge. A handler has nothing else, so it cannot reach another user's data by mistake.

use std::rc::Rc;
use std::time::Duration;

use futures::future::join_all;
use http::Response;
use sandbridge_protocol::guest::Visit;
use sandbridge_protocol::{
    Abilities, Conditions, Failure, LiveSandbox, SandboxId, SandboxKey, SessionId, Signal, User,
    Uuid,
};
use sha2::{Digest, Sha256};

use super::{KeyState, Sandboxes};
use crate::store::UserStore;
use crate::team::{Identity, RosterCommand, Team};
use crate::{Body, Events, ReceivedCall, Settings, Store, notices};

/// How long a listing waits for a sandbox to say what it is doing.
const BRIEFLY: Duration = Duration::from_secs(2);

pub struct View {
    identity: Identity,
    sandboxes: Rc<dyn Sandboxes>,
    team: Team,
    pub user_store: UserStore,
}

/// Access to every user's sandboxes and to the roster. Only the operator's view gives it.
pub struct Oversight<'a> {
    pub sandboxes: &'a dyn Sandboxes,
    pub team: &'a Team,
}

/// Hashes any text to a `Uuid`, which has a fixed size and alphabet.
pub fn uuid_for(text: &[u8]) -> Uuid {
    let digest = Sha256::digest(text);
    Uuid::from_bytes(std::array::from_fn(|index| digest[index]))
}

impl View {
    pub fn new(
        identity: Identity,
        sandboxes: Rc<dyn Sandboxes>,
        store: &Store,
        team: Team,
    ) -> Self {
        Self { user_store: store.user_store(identity.clone()), identity, sandboxes, team }
    }

    pub fn user(&self) -> &User {
        &self.identity.user
    }

    /// Fails if the request's token has been revoked or replaced, which can happen while a slow body is arriving.
    pub async fn check_token(&self) -> Result<(), Failure> {
        self.team.is_current(&self.identity).await?.then_some(()).ok_or_else(notices::revoked)
    }

    pub fn oversight(&self) -> Option<Oversight<'_>> {
        self.user()
            .is_operator()
            .then_some(Oversight { sandboxes: &*self.sandboxes, team: &self.team })
    }

    pub fn abilities(&self) -> Abilities {
        self.sandboxes.abilities()
    }

    pub fn conditions(&self, settings: &Settings) -> Conditions {
        self.sandboxes.conditions(settings)
    }

    /// Evicts the oldest sandbox that the user has forgotten. Returns whether there was one.
    pub async fn make_room(&self) -> bool {
        let mut list = self.sandboxes.list().await.unwrap_or_default();
        list.retain(|listed| {
            let is_made_up = listed.sandbox_id.session_id().is_some_and(SessionId::is_made_up);
            is_made_up && listed.asleep.is_none() && listed.owner == *self.user()
        });
        list.sort_by_key(|listed| listed.started_at);
        for listed in list {
            if self.sandboxes.evict(&listed.key()).await {
                return true;
            }
        }
        false
    }

    pub async fn call(&self, mut received: ReceivedCall) -> Result<Events, Failure> {
        self.check_token().await?;
        received.call.id = self.own(received.call.id);
        received.idempotency_key = received.idempotency_key.map(|key| self.own(key));
        received.user = self.user().clone();
        received.rotation = self.identity.rotation;
        Ok(self.sandboxes.call(received))
    }

    pub async fn signal(&self, sandbox: Option<&SandboxId>, call: Uuid, signal: Signal) {
        if self.check_token().await.is_ok() {
            self.sandboxes.signal(self.user(), sandbox, self.own(call), signal).await;
        }
    }

    /// Lists the user's sandboxes or, for the operator, everybody's.
    pub async fn list(&self) -> Result<Vec<LiveSandbox>, Failure> {
        let mut list = self.sandboxes.list().await?;
        list.retain(|listed| self.user().is_operator() || listed.owner == *self.user());
        if list.iter().any(|listed| listed.asleep.is_some() && listed.owner != *self.user()) {
            // A revoked user's sleeping sessions are hidden: nobody can wake them, and the name may have been reused.
            let members = self.team.ask_roster(RosterCommand::List).await.unwrap_or_default();
            let is_known =
                |user: &User| user.is_operator() || members.iter().any(|it| it.user == *user);
            list.retain(|listed| listed.asleep.is_none() || is_known(&listed.owner));
        }
        let awake = list.iter_mut().filter(|listed| listed.asleep.is_none());
        join_all(awake.map(|listed| self.describe(listed))).await;
        for listed in &mut list {
            listed.owner = listed.owner.without_id();
        }
        Ok(list)
    }

    async fn describe(&self, listed: &mut LiveSandbox) {
        let activity =
            self.team.runtime.timeout(BRIEFLY, self.sandboxes.activity(&listed.key())).await;
        listed.activity = activity.flatten().unwrap_or(listed.activity);
    }

    pub async fn end(&self, sandbox: &SandboxId) -> Result<bool, Failure> {
        self.check_token().await?;
        self.sandboxes.end(&SandboxKey::new(self.user(), sandbox)).await
    }

    pub async fn visit(
        &self,
        sandbox: &SandboxId,
        visit: Visit,
    ) -> Result<Response<Body>, Failure> {
        self.check_token().await?;
        self.sandboxes.visit(&SandboxKey::new(self.user(), sandbox), visit).await
    }

    pub async fn claim(&self, key: Uuid) -> Result<KeyState, Failure> {
        self.sandboxes.claim(self.own(key)).await
    }

    pub async fn knows(&self, key: Uuid) -> Result<bool, Failure> {
        self.sandboxes.knows(self.own(key)).await
    }

    pub async fn settle(&self, key: Uuid, ran: bool) {
        self.sandboxes.settle(self.own(key), ran).await;
    }

    /// Makes this user's call id or idempotency key unique across users. The hashed text starts with a line break, as
    /// no caller's text does, so no caller's text can hash to the same value.
    fn own(&self, uuid: Uuid) -> Uuid {
        self.user().id().map_or(uuid, |id| uuid_for(format!("\n{id}\n{uuid}").as_bytes()))
    }
}
