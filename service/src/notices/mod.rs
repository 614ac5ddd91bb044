//! The wording of notices. Each says what happened and what to do.

mod files;
mod jobs;
mod runs;

use sandbridge_protocol::guest::Survey;
use sandbridge_protocol::{Failure, FailureKind, Feature, Notice, NoticeKind, SandboxId};

use crate::settings::{Settings, name};
pub(crate) use files::*;
pub(crate) use jobs::*;
pub(crate) use runs::*;

pub(crate) fn sandbox_stopped(files_kept: bool) -> Notice {
    let loss = loss(files_kept);
    Notice::new(NoticeKind::StateLost, format!("The sandbox stopped unexpectedly. {loss}"))
}

/// What a sandbox that stopped between calls gave as its reason.
pub(crate) fn last_words(words: &str) -> Notice {
    Notice::new(NoticeKind::Hint, format!("As it stopped, it said: {words}."))
}

pub(crate) fn session_expired(sandbox: &SandboxId, survey: &Survey, settings: &Settings) -> Notice {
    let message = format!(
        "The session ended after {} idle seconds, as set by {}, so this call began a new one. {}{}",
        settings.idle_timeout.as_secs_f64(),
        name("idle_timeout"),
        loss(*sandbox == SandboxId::Persistent),
        jobs::ended_with_session(survey),
    );
    Notice::new(NoticeKind::SessionExpired, message)
}

pub(crate) fn session_ended(sandbox: &SandboxId) -> Notice {
    let loss = loss(*sandbox == SandboxId::Persistent);
    let message = format!("The session was ended on request, so this call began a new one. {loss}");
    Notice::new(NoticeKind::SessionExpired, message)
}

fn loss(files_kept: bool) -> &'static str {
    if files_kept {
        "The workspace's files are kept; variables and background jobs are gone."
    } else {
        "Earlier files, packages and variables are gone; make again what you need."
    }
}

pub(crate) fn guest_lacks(feature: Feature) -> Failure {
    Failure::refused(format!(
        "this sandbox's image has an older Sandbridge guest, without {feature}, so nothing was done. \
         Use a new session if the bridge has just been upgraded, or rebuild the image"
    ))
}

pub(crate) fn no_real_workspace() -> Notice {
    let message = "This backend has no /workspace directory. Use relative paths, or the environment \
                   variable $WORKSPACE.";
    Notice::new(NoticeKind::Hint, message)
}

pub fn too_many_sandboxes(limit: u32) -> Failure {
    let message = format!(
        "all {limit} sandboxes are in use, so nothing was run. Try again shortly, reuse or end a \
         session, or raise {}",
        name("max_sandboxes"),
    );
    Failure::new(FailureKind::Busy, message)
}

pub fn file_too_large(settings: &Settings) -> Failure {
    let (limit, setting) = (settings.max_file_size, name("max_file_size"));
    Failure::too_large(format!("it is larger than {limit}, the limit set by {setting}"))
}
