//! Sandbridge's wire types: calls, events, results, ids and errors. No I/O.
//!
//! This crate is internal. The types that `sandbridge-client` re-exports are stable through it.

mod backend;
mod call;
pub mod closed;
mod failure;
mod feature;
mod file;
pub mod guest;
mod ids;
mod image;
mod job;
mod language;
mod mode;
mod notice;
mod outcome;
mod preview;
mod session;
pub mod sse;
mod user;

pub use backend::{Abilities, Backend};
pub use call::{Action, Call, Event, Run, Signal, Stream};
pub use failure::{Failure, FailureKind, describe_error};
pub use feature::Feature;
pub use file::{EditFile, InlineFile, ReadFile, Upload};
pub use ids::{SandboxId, SessionId, Token, random_bytes};
pub use image::Image;
pub use job::{Job, ManageJob};
pub use language::Language;
pub use mode::Mode;
pub use notice::{Notice, NoticeKind};
pub use outcome::{Allowance, BridgeInfo, Outcome};
pub use preview::Preview;
pub use session::{Activity, LiveSandbox, ManageSession, NamedSession, SandboxState, Sleep};
pub use user::{SandboxKey, TokenHolder, User};

/// A duration as the wire types hold it.
pub fn millis(duration: std::time::Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}
