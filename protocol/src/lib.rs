//! Sandbridge's wire types: calls, events, results, ids and errors. No I/O.
//!
//! This crate is internal. The types that `sandbridge-client` re-exports are stable through it.
//!
//! Each part uses only those below it:
//!
//! | Part | Job |
//! |---|---|
//! | [`guest`] | The API of the agent inside a sandbox |
//! | `call` | A [`Call`], its [`Action`] and its [`Event`]s. A new tool begins here. |
//! | `outcome`, `info` | A call's result; what a bridge says of itself |
//! | `run`, `program`, `file`, `job`, `session`, `preview` | The arguments and results of each kind of action |
//! | `budget`, `mode`, `language`, `image` | The size of a result; the ways to run code; its languages; the pictures that it draws |
//! | `user`, `ids` | The names of users, sessions and sandboxes |
//! | `failure`, `notice`, `backend` | Why a call was not run; what else its caller is told; where code runs |
//! | [`sse`], `base64_text`, `loopback` | The framing of events; bytes in JSON; the names of this machine |

mod backend;
#[doc(hidden)]
pub mod base64_text;
mod budget;
mod call;
mod failure;
mod file;
pub mod guest;
mod ids;
mod image;
mod info;
mod job;
mod language;
mod loopback;
mod mode;
mod notice;
mod outcome;
mod preview;
mod program;
mod run;
mod session;
pub mod sse;
mod user;

pub use backend::{Abilities, Backend};
pub use budget::{Budget, json_width};
pub use call::*;
pub use failure::{Errno, Failure, FailureKind, SystemError, describe_error};
pub use file::{EditFile, Export, InlineFile, ReadBytes, ReadFile, Upload, WriteBytes};
pub use ids::{SandboxId, SessionId, Uuid, random_bytes};
pub use image::Image;
pub use info::{Allowance, BridgeInfo, Conditions, PROTOCOL, PROTOCOL_HEADER, protocol_mismatch};
pub use job::{AnswerJob, Job, ManageJob};
pub use language::Language;
pub use loopback::is_loopback;
pub use mode::{Mode, Rules};
pub use notice::{Notice, NoticeKind};
pub use outcome::{Changes, Outcome};
pub use preview::Preview;
pub use program::{Exception, Program, Usage};
pub use run::Run;
pub use session::{Activity, LiveSandbox, ManageSession, NamedSession, SandboxState, Sleep};
pub use user::{SandboxKey, TokenHolder, User};

/// Converts a duration to whole milliseconds, as the wire types hold it.
pub fn millis(duration: std::time::Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}
