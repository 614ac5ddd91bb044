//! What Sandbridge does, written once for the shim and the Worker.
//!
//! This crate is internal. It has no async runtime and does no I/O of its own: it works through
//! the traits in [`platform`]. Nothing here is `Send`, because a Worker has one thread.
//!
//! A front end turns a request into a call, checks it, and gives it to a [`routes::Sandboxes`] or to the
//! shim's router. Wherever the sandbox is, its [`lifecycle`] has a [`Session`] perform the call.
//!
//! Each folder is a layer, and each part uses only those below it:
//!
//! | Folder | Part | Job |
//! |---|---|---|
//! | `receive` | [`routes`] | A bridge's HTTP API |
//! | | [`mcp`] | The tools, and MCP's messages |
//! | | [`json`] | Reading a caller's JSON within limits |
//! | `perform` | [`lifecycle`] | When a sandbox begins, sleeps and ends |
//! | | `session` | Performing each kind of call on a guest |
//! | | `callers` | The calls that are under way in one sandbox |
//! | `outside` | [`mirror`] | Package downloads, for a sandbox that has no network |
//! | | [`egress`] | Requests to allowed hosts, and their keys |
//! | | [`backend`] | What starts a confined guest |
//! | | [`registries`] | Where packages come from |
//! | | `store` | Stored files and links |
//! | | [`team`] | Users and their tokens |
//! | `common` | `check`, [`notices`] | Refusing a call that is past a limit; the words of each notice |
//! | | `caller`, `calls` | The two ends of a call's events |
//! | | [`settings`], [`kept`] | The shared settings; the record of a kept session |
//! | | [`reply`], [`platform`] | HTTP responses; the clock, storage and HTTP client that we are given |
//! | | `body`, [`addresses`], `text` | Streams of bytes; private addresses; quoting others' text |

mod common;
#[cfg(test)]
mod fake;
mod outside;
mod perform;
mod receive;

pub use common::body::Body;
pub use common::caller::Caller;
pub use common::calls::{Emitter, Events, ReceivedCall, detached, events_from, final_result};
pub use common::check::check;
pub use common::settings::Settings;
pub use common::{addresses, kept, notices, platform, reply, settings};
use common::{calls, check, text};
use outside::store;
pub use outside::store::Store;
pub use outside::{backend, egress, mirror, registries, team};
pub use perform::callers::Callers;
pub use perform::lifecycle;
use perform::session;
pub use perform::session::{Saves, Services, Session, expectation, layer, preview_ended};
pub use receive::{json, mcp, routes};
