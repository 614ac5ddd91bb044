//! Notices about sessions that stopped, ended, woke, were forked or could not be saved.

use jiff::Timestamp;
use sandbridge_protocol::guest::{LeftBehind, Survey, Woken};
use sandbridge_protocol::{Failure, FailureKind, Notice, NoticeKind, SandboxId};

use super::{jobs, variables};
use crate::kept::{KeptSession, State};
use crate::settings::{Settings, name};
use crate::text::shortened;

/// What is left of a sandbox's files.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Files {
    #[default]
    Gone,
    Intact,
    /// The files are as they were saved at this time.
    AsOf(u64),
    /// The files are as they were last saved, at an unknown time.
    AsLastSaved,
}

pub(crate) fn sandbox_stopped(files: Files) -> Notice {
    Notice::new(NoticeKind::StateLost, format!("The sandbox stopped unexpectedly. {}", loss(files)))
}

pub(crate) fn session_expired(files: Files, survey: &Survey, settings: &Settings) -> Notice {
    let message = format!(
        "The session ended after {} idle seconds, as set by {}, so this call began a new one. {}{}",
        settings.idle_timeout.as_secs_f64(),
        name("idle_timeout"),
        loss(files),
        jobs::ended_with_session(survey),
    );
    Notice::new(NoticeKind::SessionExpired, message)
}

pub(crate) fn session_evicted(files: Files) -> Notice {
    let message = format!(
        "The session was ended to make room, since no call had used its sessionId. This call began a new one. {}",
        loss(files)
    );
    Notice::new(NoticeKind::SessionExpired, message)
}

pub(crate) fn session_ended(files: Files) -> Notice {
    let loss = loss(files);
    let message = format!("The session was ended on request, so this call began a new one. {loss}");
    Notice::new(NoticeKind::SessionExpired, message)
}

/// The notice for a kept session that was ended or has expired.
pub(crate) fn no_longer_kept(kept: &KeptSession, files: Files) -> Notice {
    if kept.state == State::Ended {
        return session_ended(files);
    }
    let message = format!(
        "The session was deleted at {}, after sleeping for as long as {} allowed, so this call began a new one. {}",
        moment(kept.expires_at()),
        name("keep_for"),
        loss(files),
    );
    Notice::new(NoticeKind::SessionExpired, message)
}

fn loss(files: Files) -> String {
    match files {
        Files::Gone => {
            "Earlier files, packages and variables are gone; make again what you need.".to_owned()
        }
        Files::Intact => {
            "The workspace's files are kept; variables and background jobs are gone.".to_owned()
        }
        Files::AsOf(_) | Files::AsLastSaved => format!(
            "The files are as they were {}. Any later changes, variables and background jobs are gone.",
            last_save(files)
        ),
    }
}

fn last_save(files: Files) -> String {
    match files {
        Files::AsOf(time) => format!("when last saved, at {}", moment(time)),
        Files::Gone | Files::Intact | Files::AsLastSaved => "when last saved".to_owned(),
    }
}

fn moment(time: u64) -> Timestamp {
    Timestamp::from_second((time / 1000).cast_signed()).unwrap_or_default()
}

/// The notice for a session that has woken. `loaded` is the notice about Python's variables, if this call's cell has
/// loaded them.
pub(crate) fn resumed(
    restore_report: &RestoreReport,
    loaded: Option<Notice>,
    settings: &Settings,
) -> Notice {
    let RestoreReport { woken, files, was_interrupted } = restore_report;
    let how = if *was_interrupted {
        "was stopped before it could fall asleep, and has resumed"
    } else {
        "has woken from sleep"
    };
    let files = match files {
        Files::Gone => "None of its files or packages had been saved.".to_owned(),
        Files::Intact => {
            format!("Its files {}are back.", if has_packages(woken) { "and packages " } else { "" })
        }
        saved => format!(
            "Its files and packages are as they were {}; any later changes are gone.",
            last_save(*saved)
        ),
    };
    let python = match (loaded, &woken.variables) {
        (Some(loaded), _) => format!(" {}", loaded.message),
        (None, Some(saved)) => {
            format!(" {}", variables::sentences(saved, "saved for the next cell", settings))
        }
        (None, None) if *was_interrupted => " Python's variables are gone.".to_owned(),
        (None, None) => String::new(),
    };
    let packages = lost_packages(woken);
    let rest = left_behind(woken, "gone");
    let message =
        format!("The session {how}. {files}{packages}{python}{}{rest}", jobs::at_waking(woken));
    Notice::new(NoticeKind::Resumed, message)
}

/// The sentence about what no snapshot holds, or nothing if the session is known to have had none of it.
fn left_behind(woken: &Woken, fate: &str) -> String {
    let Some(LeftBehind { had_javascript, had_tmp_files, survey, .. }) = &woken.left_behind else {
        return format!(
            " Any JavaScript variables, jobs, background processes and files in /tmp are {fate}."
        );
    };
    let javascript = had_javascript.then(|| "JavaScript's variables".to_owned());
    let tmp = had_tmp_files.then(|| "the files in /tmp".to_owned());
    let mut survey = survey.clone();
    survey.jobs.retain(|job| woken.unread_jobs.iter().all(|kept| kept.id != job.id));
    let things: Vec<_> = [javascript, tmp, jobs::listed(&survey)].into_iter().flatten().collect();
    if things.is_empty() {
        String::new()
    } else {
        format!(" These are {fate}: {}.", things.join(", "))
    }
}

fn has_packages(woken: &Woken) -> bool {
    woken.lost_packages.is_empty() && woken.set_aside.is_none()
}

fn lost_packages(woken: &Woken) -> String {
    match (&woken.set_aside, &woken.lost_packages[..]) {
        (Some(place), _) => format!(
            " Its packages and variables kept it from starting, and have been moved to {}.",
            shortened(place)
        ),
        (None, []) => String::new(),
        (None, names) => format!(
            " These Python packages were for another interpreter, and must be installed again: {}.",
            shortened(&names.join(", "))
        ),
    }
}

pub(crate) fn forked(to: &SandboxId, woken: &Woken, settings: &Settings) -> Notice {
    let python = woken
        .variables
        .as_ref()
        .map(|it| format!(" {}", variables::sentences(it, "copied", settings)));
    let message = format!(
        "The session {:?} now has a copy of this one's files and packages.{}{} \
         Pass its name as sessionId to use it, and end it when you are done.",
        name_of(to),
        python.unwrap_or_default(),
        left_behind(woken, "not copied"),
    );
    Notice::new(NoticeKind::NewSession, message)
}

pub(crate) fn restored(woken: &Woken, settings: &Settings) -> Notice {
    let python = woken
        .variables
        .as_ref()
        .map(|it| format!(" {}", variables::sentences(it, "restored", settings)));
    let message = format!(
        "The session's files and packages are as they were at its checkpoint, which stays.{} \
         Every job and background process has ended, and JavaScript's variables are gone.",
        python.unwrap_or_default(),
    );
    Notice::new(NoticeKind::Resumed, message)
}

pub(crate) fn no_room_for_checkpoint() -> Failure {
    Failure::too_large(format!(
        "a copy of the session's files does not fit beside them in {}",
        name("max_disk")
    ))
}

fn name_of(sandbox: &SandboxId) -> String {
    match sandbox {
        SandboxId::Session(name) => name.as_str().to_owned(),
        other => other.to_string(),
    }
}

pub(crate) fn session_exists(sandbox: &SandboxId) -> Failure {
    let name = name_of(sandbox);
    Failure::refused(format!(
        "the session {name:?} exists already. Choose another name, or end it first"
    ))
}

pub(crate) fn no_such_session() -> Failure {
    Failure::not_found("no session of that name is awake or asleep")
}

pub(crate) fn fork_of_users_workspace() -> Failure {
    Failure::refused(
        "nothing was forked: the workspace is the user's own directory, so a fork would change the \
         same files. Use a Git branch, or copy what you need",
    )
}

pub(crate) fn not_saved(is_persistent: bool, cause: &Failure, files: Files) -> Notice {
    let what = if is_persistent { "persistent workspace" } else { "session" };
    let risk = match files {
        Files::Gone => "Its files end with the sandbox".to_owned(),
        saved => format!(
            "The copy from {} is kept, and changes since then end with the sandbox",
            last_save(saved)
        ),
    };
    let message = format!("The {what} was not saved: {cause}. {risk} unless a later save works.");
    Notice::new(NoticeKind::NotSaved, message)
}

pub(crate) fn not_saved_at_end(cause: &Failure) -> Notice {
    Notice::new(NoticeKind::NotSaved, format!("Its last save failed: {cause}."))
}

pub(crate) fn variables_not_saved(cause: &Failure) -> Notice {
    Notice::new(NoticeKind::NotSaved, format!("Python's variables were not saved: {cause}."))
}

pub(crate) fn no_room_to_keep(settings: &Settings) -> Failure {
    Failure::refused(format!(
        "the sessions that are kept fill the {} of {}. End some with manage_session or `sandbridge \
         sessions end`, or raise the limit",
        settings.max_kept_size,
        name("max_kept_size"),
    ))
}

pub(crate) fn not_kept(cause: &Failure) -> Notice {
    let message = format!("This session will be deleted rather than sleep, because {cause}.");
    Notice::new(NoticeKind::NotSaved, message)
}

/// The notice for a snapshot that could not be restored. `restored` is the time of any earlier one used instead.
pub(crate) fn set_aside(key: &str, cause: &str, restored: Option<u64>) -> Notice {
    let instead = restored.map_or_else(
        || "The sandbox began without its files".to_owned(),
        |time| format!("The files are as they were at {}", moment(time)),
    );
    let message = format!(
        "The last saved copy could not be restored ({cause}). It has been set aside, and is still at {key} \
         in the bucket. {instead}."
    );
    Notice::new(NoticeKind::StateLost, message)
}

/// What was restored when a session woke or was forked. It is kept until a result has reported it.
pub(crate) struct RestoreReport {
    pub woken: Woken,
    pub files: Files,
    pub was_interrupted: bool,
}

/// The failure of a call whose session had to exist. `why` says how it ended, if that is known.
pub(crate) fn session_gone(why: Vec<Notice>) -> Failure {
    Failure {
        notices: why,
        ..Failure::new(FailureKind::Gone, "nothing was run: the session has ended, or never began")
    }
}
