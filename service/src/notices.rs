//! The wording of notices. Each says what happened and what to do.

use std::time::Duration;

use sandbridge_protocol::guest::{Hint, Observation, Versions};
use sandbridge_protocol::{
    Failure, FailureKind, Image, Language, Mode, Notice, NoticeKind, SandboxId, Stream,
};

use crate::settings::{Settings, name};

pub(crate) fn observed(
    observation: Observation,
    mode: Mode,
    timeout: Duration,
    settings: &Settings,
) -> Notice {
    let (kind, message) = match observation {
        Observation::TimedOut => (
            NoticeKind::Timeout,
            format!(
                "The run was stopped at its timeout of {} s; its output so far is kept. Ask for a \
                 longer timeout (at most {} s), or split the work.",
                timeout.as_secs_f64(),
                settings.max_timeout.as_secs_f64(),
            ),
        ),
        Observation::Cancelled => return cancelled(),
        Observation::OutputCut { stream, bytes } => (
            NoticeKind::Truncated,
            format!(
                "{bytes} bytes were left out of the middle of {}. Print less, write to a file, or raise {}.",
                if stream == Stream::Stdout { "stdout" } else { "stderr" },
                name(settings.output_limit(mode).1),
            ),
        ),
        Observation::ValueCut { bytes } => (
            NoticeKind::Truncated,
            format!(
                "{bytes} bytes were left out of the middle of the value. Look at a part of it, or raise {}.",
                name("max_value"),
            ),
        ),
        Observation::ImagesDropped => (
            NoticeKind::Truncated,
            format!(
                "Some pictures were left out: a call returns at most {}, of about {} KB each. Save \
                 them to files and export those.",
                Image::MAX_PER_CALL,
                Image::MAX_DATA * 3 / 4000,
            ),
        ),
        Observation::OutOfMemory => (
            NoticeKind::OutOfMemory,
            format!(
                "A process was killed because the sandbox reached its {} of memory. Work in smaller \
                 pieces, or raise {}.",
                settings.max_memory,
                name("max_memory"),
            ),
        ),
        Observation::TooManyProcesses => (
            NoticeKind::Limit,
            format!(
                "The sandbox reached its limit of {} processes and threads. Start fewer at once, or raise {}.",
                settings.max_processes,
                name("max_processes"),
            ),
        ),
        Observation::DiskFull => (
            NoticeKind::Limit,
            format!(
                "The sandbox reached its {} of disk. Delete some files, or raise {}.",
                settings.max_disk,
                name("max_disk"),
            ),
        ),
        Observation::InterpreterDied => (NoticeKind::StateLost, state_lost("during this cell")),
        Observation::InterpreterReplaced => (NoticeKind::StateLost, state_lost("before this cell")),
    };
    Notice::new(kind, message)
}

pub(crate) fn hint(hint: Hint, language: Language) -> Option<Notice> {
    let message = match hint {
        Hint::NeedsBrowser => {
            "A chart or page was not shown, because it needs a browser. For a picture, \
            draw it with matplotlib. For the user, save it as HTML and call export_file."
                .to_owned()
        }
        Hint::SavedShownFigure => {
            "A figure is closed once it has been shown, so savefig saved the last \
            one shown rather than a blank one. To change it further, keep it in a variable."
                .to_owned()
        }
        Hint::NewerInterpreter => format!(
            "Cells are supported on {}, and this sandbox has a newer one. If they misbehave, use \
             execute_code, or upgrade Sandbridge.",
            Versions::of(language),
        ),
        Hint::Other => return None,
    };
    Some(Notice::new(NoticeKind::Hint, message))
}

fn state_lost(when: &str) -> String {
    format!(
        "The interpreter ended {when}, and its variables and imports are gone; files and packages \
         remain. Define again what you need."
    )
}

pub(crate) fn cancelled() -> Notice {
    Notice::new(NoticeKind::Cancelled, "The call was cancelled.")
}

pub(crate) fn sandbox_stopped(files_kept: bool) -> Notice {
    let loss = loss(files_kept);
    Notice::new(NoticeKind::StateLost, format!("The sandbox stopped unexpectedly. {loss}"))
}

/// What a sandbox that stopped between calls gave as its reason.
pub(crate) fn last_words(words: &str) -> Notice {
    Notice::new(NoticeKind::Hint, format!("As it stopped, it said: {words}."))
}

pub(crate) fn session_expired(sandbox: &SandboxId, settings: &Settings) -> Notice {
    let message = format!(
        "The session ended after {} idle seconds, as set by {}, so this call began a new one. {}",
        settings.idle_timeout.as_secs_f64(),
        name("idle_timeout"),
        loss(*sandbox == SandboxId::Persistent),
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
