//! The wording of notices. Each says what happened and what to do.

mod advice;
mod files;
mod jobs;
mod network;
mod protection;
mod runs;
mod sessions;
mod variables;

use sandbridge_protocol::{Failure, FailureKind, Notice, NoticeKind};

use crate::settings::{Settings, name};
pub(crate) use advice::Attempt;
pub(crate) use files::*;
pub(crate) use jobs::*;
pub(crate) use network::*;
pub use protection::write_may_be_protected;
pub(crate) use protection::write_refused;
pub(crate) use runs::*;
pub(crate) use sessions::*;
pub(crate) use variables::loaded;

/// Quotes the reason that a sandbox gave when it stopped between calls.
pub(crate) fn last_words(words: &str) -> Notice {
    Notice::new(NoticeKind::Hint, format!("As it stopped, it said: {words}."))
}

pub(crate) fn too_many_sandboxes(limit: u32) -> Failure {
    let message = format!(
        "all {limit} sandboxes are in use, so nothing was run. Try again shortly, reuse or end a \
         session, or raise {}",
        name("max_sandboxes"),
    );
    Failure::new(FailureKind::Busy, message)
}

pub(crate) fn too_many_of_ones_own(limit: u32) -> Failure {
    let message = format!(
        "you have {limit} live sandboxes, the most that {} gives one user, so nothing was run. Reuse a \
         sessionId, or end a session with manage_session",
        name("max_user_sandboxes"),
    );
    Failure::new(FailureKind::Busy, message)
}

pub(crate) fn too_much_stored(file: &str, settings: &Settings) -> Failure {
    Failure::too_large(format!(
        "{file:?} was not stored: your stored files and exports would pass {}, the limit set by {}. Wait for \
         earlier ones to expire, or delete some with DELETE /v1/files/ID",
        settings.stored_size(),
        name("max_stored_size"),
    ))
}

pub(crate) fn token_rotated() -> Notice {
    let message = "Your token was replaced, so this session's jobs and background processes were ended, and \
                   JavaScript's variables are gone. Its files are as they were.";
    Notice::new(NoticeKind::StateLost, message)
}

pub fn revoked() -> Failure {
    Failure::unavailable("your token has been revoked or replaced, so nothing was run")
}

pub fn file_too_large(settings: &Settings) -> Failure {
    let limit = settings.max_file_size;
    let setting = name("max_file_size");
    Failure::too_large(format!("it is larger than {limit}, the limit set by {setting}"))
}
