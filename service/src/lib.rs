//! What Sandbridge does, written once for the shim and the Worker.
//!
//! This crate is internal. It has no async runtime and does no I/O of its own: it works through
//! the traits in [`platform`]. Nothing here is `Send`, because a Worker has one thread.
//!
//! A front end ([`mcp`], [`routes`]) turns a request into a call, [`check`]s it and gives it to
//! [`Calls`]. Wherever the sandbox is, a [`Session`] beside it performs the call.

mod body;
mod calls;
mod check;
pub mod mcp;
mod mirror;
pub mod notices;
pub mod platform;
pub mod routes;
mod session;
pub mod settings;
mod store;

pub use body::Body;
pub use calls::{Calls, Claim, Emitter, Events, Fleet, detached, events_from, final_result};
pub use check::check;
pub use session::{Caller, Finished, Services, Session};
pub use settings::Settings;
pub use store::Store;
