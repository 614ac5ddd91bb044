//! What is stored of each member, and the rules for changing it.

use std::io;
use std::time::Duration;

use sandbridge_protocol::{Failure, TokenHolder, User, millis};
use serde::{Deserialize, Serialize};

use super::Digest;

const CODE_LIFE: Duration = Duration::from_mins(2);
pub const ACCESS_LIFE: Duration = Duration::from_hours(1);
/// How long a refresh token lasts. Each use gives a new one, so a client that is in use stays signed in.
const REFRESH_LIFE: Duration = Duration::from_hours(30 * 24);
/// How long the reuse of a spent pass counts as a client's retry. Later it counts as theft, and ends the grant.
const RETRY_TIME: Duration = Duration::from_mins(1);
const MAX_GRANTS: usize = 20;
/// How many passes a grant keeps: those from its last three exchanges.
const MAX_PASSES: usize = 6;

/// Durable storage for the members, with one record for each name.
pub trait Roster {
    fn members(&self) -> io::Result<Vec<Member>>;
    fn put(&self, member: &Member) -> io::Result<()>;
    fn remove(&self, name: &User) -> io::Result<()>;
}

/// The holder of a personal token, as stored in format 2 of the roster. A record of format 1 is valid in format 2.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Member {
    #[serde(rename = "name")]
    pub user: User,
    pub(super) token: Digest,
    /// How often their token has been replaced.
    #[serde(default)]
    pub(super) rotation: u32,
    added_at: u64,
    /// When their token was last replaced.
    #[serde(default)]
    rotated_at: Option<u64>,
    /// The member's OAuth sign-ins, least recently used first.
    pub(super) grants: Vec<Grant>,
}

/// One sign-in of one client.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Grant {
    client_id: Digest,
    client_name: String,
    pub resource: String,
    /// The grant's codes and tokens, oldest first.
    pub passes: Vec<Pass>,
}

/// An OAuth code, access token or refresh token, known only by its digest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Pass {
    pub digest: Digest,
    pub expires_at: u64,
    /// The proof that must be presented with a code. Tokens have none.
    proof: Option<Proof>,
    spent_at: Option<u64>,
}

/// What shows that a code is presented by the client that asked for it: the PKCE challenge and the redirect address.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Proof {
    pub challenge: Digest,
    /// The digest of the redirect address. A client may leave it out when it presents the code.
    pub redirect_uri: Option<Digest>,
}

#[derive(Serialize, Deserialize)]
pub enum RosterCommand {
    List,
    Add {
        name: User,
        token: Digest,
    },
    /// Gives the member of that name a new token, and signs out their clients.
    Rotate {
        name: User,
        token: Digest,
    },
    Revoke(User),
    SignIn {
        token: Digest,
        client_id: Digest,
        client_name: String,
        resource: String,
        code: Digest,
        proof: Proof,
    },
    Exchange(Exchange),
}

/// A request to exchange a code or a refresh token for new tokens.
#[derive(Serialize, Deserialize)]
pub struct Exchange {
    pub pass: Digest,
    pub client_id: Digest,
    pub proof: Option<Proof>,
    pub access: Digest,
    pub refresh: Digest,
}

impl RosterCommand {
    /// Applies the command to `roster`, and returns all the members as they are afterwards.
    pub fn decide(self, roster: &impl Roster, now: u64) -> Result<Vec<Member>, Failure> {
        let broken =
            |error| Failure::unavailable(format!("the personal tokens cannot be reached: {error}"));
        let mut members = roster.members().map_err(broken)?;
        for member in &mut members {
            member.forget_expired(now);
        }
        match self {
            Self::List => {}
            Self::Add { name, .. } if members.iter().any(|member| member.is_named(&name)) => {
                return Err(Failure::refused(format!(
                    "{name} has a token already. `sandbridge tokens rotate` replaces it"
                )));
            }
            Self::Add { name, token } => {
                let user = name.with_new_id();
                let member = Member {
                    user,
                    token,
                    rotation: 0,
                    added_at: now,
                    rotated_at: None,
                    grants: Vec::new(),
                };
                roster.put(&member).map_err(broken)?;
                members.push(member);
            }
            Self::Rotate { name, token } => {
                let member = members.iter_mut().find(|member| member.is_named(&name));
                let member =
                    member.ok_or_else(|| Failure::not_found(format!("{name} has no token")))?;
                member.token = token;
                member.rotation += 1;
                member.rotated_at = Some(now);
                member.grants.clear();
                roster.put(member).map_err(broken)?;
            }
            Self::Revoke(name) => {
                roster.remove(&name).map_err(broken)?;
                members.retain(|member| !member.is_named(&name));
            }
            Self::SignIn { token, client_id, client_name, resource, code, proof } => {
                let member = members.iter_mut().find(|member| member.token == token);
                let member = member.ok_or_else(|| Failure::refused("it has been revoked"))?;
                let passes = vec![Pass { proof: Some(proof), ..Pass::new(code, now, CODE_LIFE) }];
                member.grants.push(Grant { client_id, client_name, resource, passes });
                keep_last(&mut member.grants, MAX_GRANTS);
                roster.put(member).map_err(broken)?;
            }
            Self::Exchange(exchange) => {
                let found = members.iter_mut().find_map(|member| {
                    let grant = member.grants.iter().position(|grant| grant.has(&exchange.pass))?;
                    Some((member.grants.remove(grant), member))
                });
                let (mut grant, member) =
                    found.ok_or_else(|| Failure::refused("it has expired or been revoked"))?;
                let verdict = grant.exchange(exchange, now);
                member.grants.extend((!grant.passes.is_empty()).then_some(grant));
                // The member is stored even after a refusal, since that can spend a code or end a grant.
                roster.put(member).map_err(broken)?;
                verdict.map_err(Failure::refused)?;
            }
        }
        Ok(members)
    }
}

impl Member {
    pub fn is_named(&self, name: &User) -> bool {
        self.user.name() == name.name()
    }

    pub(crate) fn listed(&self) -> TokenHolder {
        let signed_in =
            self.grants.iter().filter(|it| it.passes.iter().any(|pass| pass.proof.is_none()));
        TokenHolder {
            name: self.user.without_id(),
            added_at: self.added_at,
            rotated_at: self.rotated_at,
            clients: signed_in.map(|grant| grant.client_name.clone()).collect(),
        }
    }

    fn forget_expired(&mut self, now: u64) {
        self.grants.retain_mut(|grant| {
            grant.passes.retain(|pass| now < pass.expires_at);
            !grant.passes.is_empty()
        });
    }
}

impl Grant {
    fn has(&self, digest: &Digest) -> bool {
        self.passes.iter().any(|pass| pass.digest == *digest)
    }

    fn exchange(&mut self, offer: Exchange, now: u64) -> Result<(), &'static str> {
        let pass =
            self.passes.iter_mut().find(|pass| pass.digest == offer.pass).ok_or("it is unknown")?;
        if let Some(spent_at) = pass.spent_at {
            if now > spent_at + millis(RETRY_TIME) {
                self.passes.clear();
            }
            return Err("it has been used");
        }
        if let Some(due) = &pass.proof {
            // A code is spent before it is checked, so that its holder gets only one try.
            pass.spent_at = Some(now);
            let given = offer.proof.filter(|given| given.challenge == due.challenge);
            let given = given.ok_or("the code_verifier does not match the code_challenge")?;
            if given.redirect_uri.is_some() && given.redirect_uri != due.redirect_uri {
                return Err("it was issued for another redirect_uri");
            }
        }
        if offer.client_id != self.client_id {
            return Err("it was issued to another client");
        }
        pass.spent_at = Some(now);
        self.passes.push(Pass::new(offer.access, now, ACCESS_LIFE));
        self.passes.push(Pass::new(offer.refresh, now, REFRESH_LIFE));
        keep_last(&mut self.passes, MAX_PASSES);
        Ok(())
    }
}

impl Pass {
    fn new(digest: Digest, now: u64, life: Duration) -> Self {
        Self { digest, expires_at: now + millis(life), proof: None, spent_at: None }
    }
}

fn keep_last<T>(list: &mut Vec<T>, count: usize) {
    list.drain(..list.len().saturating_sub(count));
}
