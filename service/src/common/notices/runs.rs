//! Notices and failures for what a guest observed during a run, or refused to do.

use std::time::Duration;

use sandbridge_protocol::guest::{Cause, Hint, Observation, Obstacle, Refusal, Versions};
use sandbridge_protocol::{
    Failure, FailureKind, Image, Language, Mode, Notice, NoticeKind, Stream,
};

use super::jobs;
use super::protection::why_protected;
use crate::settings::{Settings, Size, name};
use crate::text::shortened;

pub(super) const USERS_DISK_FULL: &str = "the machine's disk is nearly full, and the last of its free \
    space is kept for the user. Delete some files, or ask them to make room";

/// The details of a run that its notices need.
#[derive(Clone, Copy)]
pub(crate) struct RunFacts {
    pub mode: Mode,
    pub language: Language,
    pub timeout: Duration,
    pub may_be_job: bool,
}

pub(crate) fn observed(
    observation: Observation,
    RunFacts { mode, language, timeout, may_be_job }: RunFacts,
    settings: &Settings,
) -> Notice {
    let (kind, message) = match observation {
        Observation::TimedOut => (
            NoticeKind::Timeout,
            format!(
                "The run was stopped at its timeout of {} s; its output so far is kept. Ask for a \
                 longer timeout (at most {} s), or split the work.{}",
                timeout.as_secs_f64(),
                if may_be_job { settings.job_time() } else { settings.max_timeout }.as_secs_f64(),
                if may_be_job { "" } else { pointer_to_wait(mode) },
            ),
        ),
        Observation::Cancelled => return cancelled(),
        Observation::Stopped => {
            (NoticeKind::Cancelled, "The job was stopped on request.".to_owned())
        }
        Observation::TooManyJobs => (
            NoticeKind::Limit,
            format!(
                "The run outlasted its wait and was stopped, because {}.",
                jobs::too_many(settings)
            ),
        ),
        Observation::OutputCut { stream, bytes } => (
            NoticeKind::Truncated,
            format!(
                "{bytes} bytes were left out of the middle of {}. Print less, write to a file, or raise {}.",
                if stream == Stream::Stdout { "stdout" } else { "stderr" },
                name(settings.output_limit(mode).1),
            ),
        ),
        Observation::ExceptionCut { bytes } => {
            (NoticeKind::Truncated, cut(bytes, "the exception's message", "`stderr` has all of it"))
        }
        Observation::ValueCut { bytes } => {
            let place = if language == Language::Python { " (it is in `_`)" } else { "" };
            let [output, value] = ["max_output", "max_value"].map(name);
            let advice = format!("Look at a part of it{place}, or raise {output} and {value}");
            (NoticeKind::Truncated, cut(bytes, "the value", &advice))
        }
        Observation::OutputNotWhole { limit } => (NoticeKind::Truncated, not_whole(limit)),
        Observation::OverOwnMemory { limit } => (
            NoticeKind::OutOfMemory,
            format!("The run passed its own limit of {} of memory.", Size(limit)),
        ),
        Observation::ImagesDropped => (
            NoticeKind::Truncated,
            format!(
                "Some pictures were left out: a call returns at most {}. Save them to files, and read those.",
                Image::MAX_PER_CALL,
            ),
        ),
        Observation::ImageUnreadable => (
            NoticeKind::Truncated,
            "A picture was left out, because it is damaged or too large to decode.".to_owned(),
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
        Observation::MemoryRefused => (
            NoticeKind::OutOfMemory,
            format!(
                "The cell needed more than is left of the sandbox's {} of memory. The variables are kept, so `del` any \
                 that it had begun to fill. Work in smaller pieces, or raise {}.",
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
        Observation::UsersDiskFull => {
            (NoticeKind::Limit, format!("Writing was stopped, because {USERS_DISK_FULL}."))
        }
        Observation::InterpreterDied => (NoticeKind::StateLost, state_lost("during this cell")),
        Observation::InterpreterReplaced => (NoticeKind::StateLost, state_lost("before this cell")),
    };
    Notice::new(kind, message)
}

fn cut(bytes: u64, what: &str, advice: &str) -> String {
    format!("{bytes} bytes were left out of the middle of {what}. {advice}.")
}

pub(crate) fn hint(hint: Hint, language: Language, settings: &Settings) -> Option<Notice> {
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
            "Cells are supported on {}, and this sandbox has a newer one. If they misbehave, run \
             the code as a script, or upgrade Sandbridge.",
            Versions::of(language),
        ),
        Hint::NeedsInput => {
            "The cell wanted input, and had none. Give it `stdin`, or set `interactive` and answer \
            through manage_job."
                .to_owned()
        }
        Hint::ForeignEnvironment => {
            "The project's .venv needs a Python that this sandbox lacks, so it is left alone, and pip, uv \
            and Poetry install elsewhere. The user can have it used with --project, on --backend bubblewrap or seatbelt, if that \
            Python is installed on their machine."
                .to_owned()
        }
        Hint::TypeScript => {
            "This looks like TypeScript. A cell may have types only on Node 22.13 or later, and never an enum. \
            Write plain JavaScript, or save it to a file and run `npx tsx FILE`."
                .to_owned()
        }
        Hint::OutputLeftOpen => {
            "A process that was left running still has the run's output open. What it writes from now on is not kept."
                .to_owned()
        }
        Hint::MissingModule if settings.no_packages && !settings.allow_network => return None,
        Hint::MissingModule => {
            "A module is not installed. If it is from a package, run the cell again with that package's name in \
            `libraries`. The two names can differ: cv2 is from opencv-python."
                .to_owned()
        }
        Hint::OwnRegistry => format!(
            "This command or its project names a registry of its own, but the user's registries may have been used \
             instead. To use that one, name it on the command line, or have the user give {} or {}.",
            name("pip_index"),
            name("npm_registry"),
        ),
    };
    Some(Notice::new(NoticeKind::Hint, message))
}

/// The notice for modules whose files have changed since the interpreter loaded them, if there are any.
pub(crate) fn stale_modules(names: &[String], language: Language) -> Option<Notice> {
    let remedy = if language == Language::Python {
        "Call importlib.reload on each, and import their names again"
    } else {
        "Delete each from require.cache, or import it with a new query such as `?2`"
    };
    let message = format!(
        "These modules have changed since they were imported, and the interpreter still has the old code: {}. \
         {remedy}, or pass `reset`.",
        shortened(&names.join(", ")),
    );
    (!names.is_empty()).then(|| Notice::new(NoticeKind::Hint, message))
}

fn not_whole(limit: u64) -> String {
    format!(
        "The output is not whole: stdout or stderr passed the run's limit of {}, or the disk had no room for it. \
         Write it to a file, or give the run a higher limit, up to {}.",
        Size(limit),
        name("max_file_size"),
    )
}

fn state_lost(when: &str) -> String {
    format!(
        "The interpreter ended {when}, and its variables and imports are gone; files and packages \
         remain. Define again what you need."
    )
}

pub(crate) fn input_lost(cause: &Failure) -> Notice {
    Notice::new(
        NoticeKind::Cancelled,
        format!("The run was stopped, because its input broke off: {cause}."),
    )
}

pub(crate) fn cancelled() -> Notice {
    Notice::new(NoticeKind::Cancelled, "The call was cancelled.")
}

/// A sentence that suggests `wait`, or an empty string for a mode whose caller has no such argument.
pub(crate) fn pointer_to_wait(mode: Mode) -> &'static str {
    if mode.rules().long_output {
        ""
    } else {
        " For long work, pass `wait`: the call then returns, and the run goes on as a job."
    }
}

pub(crate) fn waiting(obstacle: Obstacle, libraries: &[String]) -> String {
    match obstacle {
        Obstacle::Cell => "Waiting for an earlier cell to finish".to_owned(),
        Obstacle::Job(job) => format!("Waiting for {job}, which is using the interpreter"),
        Obstacle::Room => "Waiting for other runs in this session to finish".to_owned(),
        Obstacle::Disk => "Waiting while the process that fills the disk is found".to_owned(),
        Obstacle::Variables => "Loading Python's variables".to_owned(),
        Obstacle::Install if libraries.is_empty() => "Installing its libraries".to_owned(),
        Obstacle::Install => format!("Installing {}", libraries.join(", ")),
    }
}

/// Turns a guest's refusal into a failure. A guest's claim that nothing ran is never passed on, since a retry could
/// then run the call twice.
pub(crate) fn refusal(Refusal { failure, cause }: Refusal, settings: &Settings) -> Failure {
    let Some(cause) = cause else {
        let kind = match failure.kind {
            kind @ (FailureKind::NotFound | FailureKind::TooLarge | FailureKind::Invalid) => kind,
            _ => FailureKind::Refused,
        };
        return Failure {
            system_error: failure.system_error,
            ..Failure::new(kind, shortened(&failure.message))
        };
    };
    let message = match *cause {
        Cause::DiskFull => format!(
            "it would take the sandbox past its {} of disk. Delete some files, or raise {}",
            settings.max_disk,
            name("max_disk"),
        ),
        Cause::UsersDiskFull => USERS_DISK_FULL.to_owned(),
        Cause::Protected(refused) => {
            let mut failure = Failure {
                system_error: failure.system_error,
                ..Failure::refused(why_protected(&refused))
            };
            failure.notices.push(super::write_refused(&refused));
            return failure;
        }
        Cause::TooManyProcesses => format!(
            "the code could not be started: the sandbox is at its limit of {} processes and threads. \
             End some, or raise {}",
            settings.max_processes,
            name("max_processes"),
        ),
        Cause::TooManyJobs => format!("nothing was run, because {}", jobs::too_many(settings)),
        Cause::NoSuchJob => return jobs::no_such_job(),
        Cause::Waited { behind: Obstacle::Job(job) } => format!(
            "the cell was not run: it waited for {job}, which is still using the interpreter. Wait \
             for that job or stop it with manage_job, or pass `wait` to queue the cell behind it"
        ),
        Cause::Waited { .. } => {
            "it was not run: it waited too long behind other runs in this session".to_owned()
        }
        Cause::Install { libraries, observed, said } => {
            let context = format!(
                "installing {} failed, so the code was not run",
                shortened(&libraries.join(", "))
            );
            return failed_install(&observed, &said, settings).about(context);
        }
    };
    Failure { system_error: failure.system_error, ..Failure::refused(message) }
}

fn failed_install(observations: &[Observation], said: &str, settings: &Settings) -> Failure {
    let timeout = settings.install_timeout;
    if observations.contains(&Observation::TimedOut) {
        let reason = format!(
            "it took over {} s, the limit set by {}",
            timeout.as_secs_f64(),
            name("install_timeout")
        );
        let mut failure = Failure::refused(&reason);
        failure
            .notices
            .push(Notice::new(NoticeKind::Timeout, format!("Installing stopped: {reason}.")));
        return failure;
    }
    let mut failure = Failure::refused(
        &said[said.ceil_char_boundary(said.len().saturating_sub(Cause::MAX_SAID))..],
    );
    let subject =
        RunFacts { mode: Mode::Script, language: Language::Shell, timeout, may_be_job: false };
    let disks = [Observation::DiskFull, Observation::UsersDiskFull];
    for limit in [Observation::OutOfMemory, Observation::TooManyProcesses].into_iter().chain(disks)
    {
        failure
            .notices
            .extend(observations.contains(&limit).then(|| observed(limit, subject, settings)));
    }
    failure
}
