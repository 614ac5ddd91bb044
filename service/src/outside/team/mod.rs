//! The holders of personal tokens, and the clients that they have signed in.
//!
//! Every change is a [`RosterCommand`], decided where the [`Roster`] is stored. Requests are checked against a
//! [`RosterCache`]. No token is stored, only its [`Digest`].

mod credential;
mod roster;
mod roster_cache;
#[cfg(test)]
mod tests;

pub use credential::Digest;
pub(crate) use credential::{Credential, Kind};
pub(crate) use roster::{ACCESS_LIFE, Exchange, Proof};
pub use roster::{Member, Roster, RosterCommand};
pub(crate) use roster_cache::Team;
pub use roster_cache::{Identity, RosterCache};
