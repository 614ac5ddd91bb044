//! What Sandbridge does, written once for the shim and the Worker.
//!
//! This crate is internal. It has no async runtime and does no I/O of its own: it works through
//! the traits in [`platform`]. Nothing here is `Send`, because a Worker has one thread.
//!
//! A front end turns a request into a call, checks it, and passes it to [`routes::Sandboxes`] or to the shim's router.
//! Wherever the sandbox is, its [`lifecycle`] gives the call to a [`Session`], which performs it.
//!
//! Each folder is a layer, and each part uses only those below it:
//!
//! | Folder | Part | Job |
//! |---|---|---|
//! | `receive` | [`routes`] | A bridge's HTTP API |
//! | | [`mcp`] | The tools, and the handling of MCP's messages |
//! | | [`json`] | Parsing a caller's JSON in bounded memory |
//! | `perform` | [`lifecycle`] | Deciding when a sandbox begins, sleeps and ends |
//! | | `session` | Performing each kind of call on a guest |
//! | | `callers` | Tracking the calls under way in one process, so that signals reach them |
//! | `outside` | [`mirror`] | Package downloads, for a sandbox that has no network |
//! | | [`egress`] | The code's requests to allowed hosts, and the API keys that are added to them |
//! | | [`backend`] | The traits through which a session starts and reaches a confined guest |
//! | | [`registries`] | Where packages come from, and which names a sandbox may ask for |
//! | | `store` | Stored files, links and snapshots |
//! | | [`team`] | Users and their tokens |
//! | `common` | `check`, [`notices`] | Refusing a call that is malformed or past a limit; the wording of notices |
//! | | `caller`, `calls` | A call as its session sees it; a call and its events as a front end sees them |
//! | | [`settings`], [`kept`] | The shared settings; the record of a kept session |
//! | | [`reply`], [`platform`] | Building HTTP responses; the traits for the clock, tasks and storage |
//! | | `body`, [`addresses`], `text` | HTTP bodies; recognising private addresses; shortening untrusted text |

mod common;
#[cfg(test)]
mod fake;
mod outside;
mod perform;
mod receive;

pub use common::body::Body;
pub use common::caller::Caller;
pub use common::calls::{
    Emitter, Events, ReceivedCall, detached, events_from, final_result, with_input,
};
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
