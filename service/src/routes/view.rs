//! One user's view of the bridge. It is all that a handler has, so it cannot reach another's by mistake.

use std::rc::Rc;
use std::time::Duration;

use futures::future::join_all;
use http::Response;
use sandbridge_protocol::guest::Visit;
use sandbridge_protocol::{
    Abilities, Call, Failure, LiveSandbox, SandboxId, SandboxKey, Signal, Token, User,
};
use sha2::{Digest, Sha256};

use crate::store::Locker;
use crate::team::Team;
use crate::{Body, Claim, Events, Fleet, Store, notices};

/// How long a listing waits for a sandbox to say what it is doing.
const BRIEFLY: Duration = Duration::from_secs(2);

pub struct View {
    user: User,
    fleet: Rc<dyn Fleet>,
    team: Team,
    pub locker: Locker,
}

/// What only the operator's view leads to.
pub struct Oversight<'a> {
    pub fleet: &'a dyn Fleet,
    pub team: &'a Team,
}

/// A name of fixed size and alphabet for any text.
pub fn token_for(text: &[u8]) -> Token {
    let digest = Sha256::digest(text);
    Token::from_bytes(std::array::from_fn(|index| digest[index]))
}

impl View {
    pub fn new(user: User, fleet: Rc<dyn Fleet>, store: &Store, team: Team) -> Self {
        Self { locker: store.locker(&user), user, fleet, team }
    }

    pub fn user(&self) -> &User {
        &self.user
    }

    pub fn oversight(&self) -> Option<Oversight<'_>> {
        self.user.is_operator().then_some(Oversight { fleet: &*self.fleet, team: &self.team })
    }

    pub fn abilities(&self) -> Abilities {
        self.fleet.abilities()
    }

    pub async fn call(&self, mut call: Call) -> Result<Events, Failure> {
        // Its body may have been on the way for a long time.
        if !self.team.has(&self.user).await? {
            return Err(notices::revoked());
        }
        (call.id, call.user) = (self.own(call.id), self.user.clone());
        Ok(self.fleet.call(call))
    }

    pub async fn signal(&self, sandbox: Option<&SandboxId>, call: Token, signal: Signal) {
        self.fleet.signal(&self.user, sandbox, self.own(call), signal).await;
    }

    /// The operator sees everybody's.
    pub async fn list(&self) -> Result<Vec<LiveSandbox>, Failure> {
        let mut list = self.fleet.list().await?;
        list.retain(|listed| self.user.is_operator() || listed.owner == self.user);
        let awake = list.iter_mut().filter(|listed| listed.asleep.is_none());
        join_all(awake.map(|listed| self.describe(listed))).await;
        Ok(list)
    }

    async fn describe(&self, listed: &mut LiveSandbox) {
        let activity = self.team.runtime.timeout(BRIEFLY, self.fleet.activity(&listed.key())).await;
        listed.activity = activity.flatten().unwrap_or(listed.activity);
    }

    pub async fn end(&self, sandbox: &SandboxId) -> Result<bool, Failure> {
        self.fleet.end(&SandboxKey::new(&self.user, sandbox)).await
    }

    pub async fn visit(
        &self,
        sandbox: &SandboxId,
        visit: Visit,
    ) -> Result<Response<Body>, Failure> {
        self.fleet.visit(&SandboxKey::new(&self.user, sandbox), visit).await
    }

    pub async fn claim(&self, key: Token) -> Result<Claim, Failure> {
        self.fleet.claim(self.own(key)).await
    }

    pub async fn knows(&self, key: Token) -> Result<bool, Failure> {
        self.fleet.knows(self.own(key)).await
    }

    pub async fn settle(&self, key: Token, ran: bool) {
        self.fleet.settle(self.own(key), ran).await;
    }

    /// What this user's id or key is called among everybody's. No caller's text starts with a line break.
    fn own(&self, token: Token) -> Token {
        self.user.name().map_or(token, |name| token_for(format!("\n{name}\n{token}").as_bytes()))
    }
}
