//! What Sandbridge does, written once for the shim and the Worker.
//!
//! This crate is internal. It has no async runtime and does no I/O of its own: it works through
//! the traits in [`platform`]. Nothing here is `Send`, because a Worker has one thread.
//!
//! A front end ([`mcp`], [`routes`]) turns a request into a call, [`check`]s it and gives it to
//! a [`routes::Fleet`] or the shim's router. Wherever the sandbox is, its [`lifecycle`] has a [`Session`]
//! perform the call.

pub mod addresses;
pub mod backend;
mod body;
mod caller;
mod callers;
mod calls;
mod check;
pub mod egress;
#[cfg(test)]
mod fake;
pub mod json;
pub mod lifecycle;
pub mod mcp;
pub mod mirror;
pub mod notices;
pub mod platform;
pub mod registries;
pub mod reply;
pub mod routes;
mod session;
pub mod settings;
pub mod shelf;
mod store;
pub mod team;
mod text;

pub use body::Body;
pub use caller::Caller;
pub use callers::Callers;
pub use calls::{Emitter, Events, detached, events_from, final_result};
pub use check::check;
pub use session::{Saves, Services, Session, preview_ended};
pub use settings::Settings;
pub use store::Store;
