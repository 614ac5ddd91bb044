//! One process's cached copy of the roster, so that a burst of requests reads the roster only once.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use futures::future::LocalBoxFuture;
use sandbridge_protocol::{Failure, User, millis};

use super::{Digest, Kind, Member, RosterCommand};
use crate::platform::Runtime;

/// How long the copy is trusted. Revoking a token waits this long, so that no process still accepts it.
const LIFE: Duration = Duration::from_secs(3);
/// The age from which the copy is refreshed in the background when a request uses it.
const RIPE: Duration = Duration::from_secs(1);
/// The least time between two reads of the roster, however many wrong tokens arrive.
const PAUSE: Duration = Duration::from_millis(250);
const ROSTER_TIMEOUT: Duration = Duration::from_secs(10);

/// The copy of the roster that all requests share. A Worker's requests may not await each other's futures, so they poll
/// this instead.
#[derive(Default)]
pub struct RosterCache {
    known: RefCell<Known>,
    /// How many commands have been sent.
    sent: Cell<u64>,
    last_asked: Cell<Option<u64>>,
}

/// The roster as one command's answer gave it, indexed for lookups.
#[derive(Default)]
struct Known {
    /// The sequence number of the command that this answered.
    number: u64,
    /// When that command was sent.
    time: u64,
    rotations: HashMap<User, u32>,
    holders: HashMap<Digest, Holder>,
}

/// A user, and which of their successive tokens authorises an action.
#[derive(Clone, Default)]
pub struct Identity {
    pub user: User,
    /// How often their token had been replaced.
    pub rotation: u32,
}

/// The owner of a token, with what the token is for and when it expires.
#[derive(Clone)]
pub struct Holder {
    pub identity: Identity,
    /// The resource that an OAuth token is bound to. `None` for a personal token.
    pub resource: Option<String>,
    expires_at: u64,
}

/// Sends a command to wherever the roster is stored, and returns the members.
pub type Courier =
    Rc<dyn Fn(RosterCommand) -> LocalBoxFuture<'static, Result<Vec<Member>, Failure>>>;

/// One request's access to the roster, through the process's cache.
#[derive(Clone)]
pub struct Team {
    pub roster_cache: Rc<RosterCache>,
    pub courier: Courier,
    pub runtime: Rc<dyn Runtime>,
}

impl Team {
    pub async fn ask_roster(&self, command: RosterCommand) -> Result<Vec<Member>, Failure> {
        let RosterCache { known, sent, .. } = &*self.roster_cache;
        sent.update(|sent| sent + 1);
        let number = sent.get();
        let time = self.runtime.now();
        let members = (self.courier)(command).await?;
        if known.borrow().number < number {
            known.replace(Known { number, time, ..Known::of(&members) });
        }
        Ok(members)
    }

    /// The holder of `token`, if it is a known token of `kind` that has not expired.
    pub async fn holder(&self, kind: Kind, token: &str) -> Result<Option<Holder>, Failure> {
        if !kind.matches(token) {
            return Ok(None);
        }
        let digest = Digest::of(token);
        let holder = self.recall(|known| known.holders.get(&digest).cloned()).await?;
        Ok(holder.filter(|holder| self.runtime.now() < holder.expires_at))
    }

    /// Whether the identity's token has been neither revoked nor replaced.
    pub async fn is_current(
        &self,
        Identity { user, rotation }: &Identity,
    ) -> Result<bool, Failure> {
        let look = |known: &Known| (known.rotations.get(user) == Some(rotation)).then_some(());
        Ok(user.is_operator() || self.recall(look).await?.is_some())
    }

    /// Waits until every process's cached copy from before a change has expired.
    pub async fn wait_until_known(&self) {
        self.runtime.sleep(LIFE).await;
    }

    /// Looks something up in the cached roster, and refreshes that if need be. Something that is missing may be new, so
    /// `None` is returned only after a read that began after this call.
    async fn recall<T>(&self, look: impl Fn(&Known) -> Option<T>) -> Result<Option<T>, Failure> {
        let RosterCache { known, sent, .. } = &*self.roster_cache;
        let sent_before = sent.get();
        let recalling = async {
            loop {
                let (found, is_news, age) = {
                    let known = known.borrow();
                    // The difference is absolute, so that a clock that was set back cannot prolong the copy's life.
                    let age = Duration::from_millis(self.runtime.now().abs_diff(known.time));
                    (look(&known), known.number > sent_before, age)
                };
                if is_news || found.is_some() && age < LIFE {
                    if age >= RIPE && self.may_ask(RIPE) {
                        let team = self.clone();
                        self.runtime
                            .spawn(async move { _ = team.ask_roster(RosterCommand::List).await });
                    }
                    return Ok(found);
                }
                if self.may_ask(PAUSE) {
                    self.ask_roster(RosterCommand::List).await?;
                } else {
                    self.runtime.sleep(PAUSE / 5).await;
                }
            }
        };
        let late = || Err(Failure::unavailable("the personal tokens could not be read in time"));
        self.runtime.timeout(ROSTER_TIMEOUT, recalling).await.unwrap_or_else(late)
    }

    /// Whether the roster may be read, because nobody has asked within `pause`. If so, this counts as asking.
    fn may_ask(&self, pause: Duration) -> bool {
        let last_asked = &self.roster_cache.last_asked;
        let now = self.runtime.now();
        let may_ask = last_asked.get().is_none_or(|last| now.abs_diff(last) >= millis(pause));
        last_asked.update(|last| if may_ask { Some(now) } else { last });
        may_ask
    }
}

impl Known {
    fn of(members: &[Member]) -> Self {
        let mut known = Self::default();
        for Member { user, token, rotation, grants, .. } in members {
            let identity = Identity { user: user.clone(), rotation: *rotation };
            let holder =
                |resource, expires_at| Holder { identity: identity.clone(), resource, expires_at };
            known.rotations.insert(user.clone(), *rotation);
            known.holders.insert(token.clone(), holder(None, u64::MAX));
            for grant in grants {
                known.holders.extend(grant.passes.iter().map(|pass| {
                    (pass.digest.clone(), holder(Some(grant.resource.clone()), pass.expires_at))
                }));
            }
        }
        known
    }
}
