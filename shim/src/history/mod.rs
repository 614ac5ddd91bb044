//! The history of one directory: the calls that were made there, and what is needed to undo their changes.
//!
//! All but `reports` blocks. Each part uses only those below it:
//!
//! | Part | Job |
//! |---|---|
//! | [`histories`] | All the directories of one running shim, and what its results say of them |
//! | [`undo`], [`patch`], [`notebook`], [`summary`] | Taking changes back; showing them, or a session |
//! | [`directory`] | Bringing a history up to date, and giving each change to its entry |
//! | [`claims`], [`scan`], [`restore`] | Whose a change is; what has changed; putting files back |
//! | [`store`], [`folder`] | One history on disk; all of them |
//! | [`tree`], [`watch`] | Reaching the user's files safely; hearing of changes to them |
//! | [`reports`] | What running sandboxes have written and requested |
//! | [`record`], [`state`] | What is kept of a call, and of a path |

mod claims;
mod directory;
mod folder;
mod histories;
mod moved_in;
pub mod notebook;
pub mod patch;
pub mod record;
pub mod reports;
mod restore;
mod scan;
pub mod state;
mod store;
pub mod summary;
mod tree;
pub mod undo;
mod watch;

pub use directory::{Doing, History, Urgency};
pub use folder::Folder;
pub use histories::{Histories, Report};
pub use store::{Entry, Id};
