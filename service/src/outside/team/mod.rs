//! The holders of personal tokens, and the clients that they have signed in.
//!
//! Every change is a [`Petition`], decided where the [`Roster`] is stored. Requests are checked
//! against a [`Recollection`] of it. Nothing here holds a token: only its [`Digest`].

mod credential;
mod recollection;
mod roster;
#[cfg(test)]
mod tests;

pub use credential::Digest;
pub(crate) use credential::{Credential, Kind};
pub(crate) use recollection::Team;
pub use recollection::{Identity, Recollection};
pub(crate) use roster::{ACCESS_LIFE, Exchange, Proof};
pub use roster::{Member, Petition, Roster};
