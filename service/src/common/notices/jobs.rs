//! Notices about jobs.

use sandbridge_protocol::guest::{JobId, JobInfo, Obstacle, Survey, Woken};
use sandbridge_protocol::{Failure, Notice, NoticeKind, Stream};

use super::waiting;
use crate::settings::{Settings, name};

/// How many jobs and processes a notice names. The rest are only counted.
const NAMED: usize = 5;

pub(crate) fn job_ended(job: &JobInfo) -> Notice {
    let how = job
        .exit_code
        .map_or_else(|| "without finishing".to_owned(), |code| format!("with exit code {code}"));
    let message = format!("{} has ended {how}. Read the rest of it with manage_job.", named(job));
    Notice::new(NoticeKind::JobEnded, message)
}

pub(crate) fn not_begun(obstacle: Obstacle) -> Notice {
    Notice::new(NoticeKind::Hint, format!("The job has not begun. {}.", waiting(obstacle, &[])))
}

pub(crate) fn waited_for(job: JobId) -> Notice {
    Notice::new(
        NoticeKind::Hint,
        format!("The cell first waited for {job}, which was using the interpreter."),
    )
}

pub(crate) fn kept_as(job: JobId) -> Notice {
    Notice::new(
        NoticeKind::Hint,
        format!("The output is kept as {job}: manage_job reads it in pages."),
    )
}

pub(crate) fn log_overrun(stream: Stream, bytes: u64) -> Notice {
    let stream = if stream == Stream::Stdout { "stdout" } else { "stderr" };
    let message = format!(
        "{bytes} bytes of {stream} are gone: a job's log keeps its start and its last 8 MB. Read it \
         sooner, or write to a file."
    );
    Notice::new(NoticeKind::Truncated, message)
}

pub(crate) fn no_line_end() -> Notice {
    let message = "The input did not end with a newline, so the program may be waiting for one.";
    Notice::new(NoticeKind::Hint, message)
}

pub(crate) fn no_such_job() -> Failure {
    Failure::not_found(
        "this session has no such job. A job needs the sessionId that started it, and goes when that \
         session ends or long after it has itself. Leave jobId out to list the session's jobs",
    )
}

pub(super) fn too_many(settings: &Settings) -> String {
    format!(
        "this session is at its limit of {} running jobs. Stop one with manage_job, or raise {}",
        settings.max_jobs,
        name("max_jobs"),
    )
}

/// The sentences that list the jobs and processes that ended with a session, or an empty string if none did.
pub(super) fn ended_with_session(survey: &Survey) -> String {
    let advice = "Only a running job keeps a session awake: start long work with `wait`.";
    listed(survey).map_or_else(String::new, |ended| format!(" With it went {ended}. {advice}"))
}

/// The sentences about what was cut off as a session fell asleep, and about the jobs that can still be read.
pub(super) fn at_waking(woken: &Woken) -> String {
    let cut_off = woken.left_behind.iter().flat_map(|left| &left.cut_off).take(NAMED);
    let cut_off = cut_off.map(|(code, is_python)| {
        let (what, changes) =
            if *is_python { ("cell", "variables and files") } else { ("run", "files") };
        format!(
            " The {what} {} was cut off, so its changes to {changes} may be partial.",
            quoted(code)
        )
    });
    let unread = woken.unread_jobs.iter().take(NAMED).map(|job| {
        let earlier = woken.left_behind.iter().flat_map(|left| &left.survey.jobs);
        let was_running = earlier.filter(|it| it.is_running).any(|it| it.id == job.id);
        let how = if was_running { "was running, and was stopped" } else { "had ended unread" };
        format!(" {} {how}: read it with manage_job.", named(job))
    });
    let more = (woken.unread_jobs.len() > NAMED).then(|| " manage_job lists more.".to_owned());
    cut_off.chain(unread).chain(more).collect()
}

/// Names the jobs that are running or unread and the background processes, if there are any.
pub(super) fn listed(survey: &Survey) -> Option<String> {
    let jobs = survey.jobs.iter().filter(|job| job.is_running || job.has_unread).map(named);
    let all: Vec<_> = jobs.chain(survey.leftovers.iter().map(|command| quoted(command))).collect();
    let (first, rest) = all.split_at(all.len().min(NAMED));
    let rest = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
    (!first.is_empty()).then(|| first.join(", ") + &rest)
}

pub(crate) fn title(text: &str) -> &str {
    &text[..text.floor_char_boundary(JobInfo::MAX_TITLE)]
}

fn named(job: &JobInfo) -> String {
    format!("{} ({})", job.id, quoted(&job.title))
}

fn quoted(text: &str) -> String {
    format!("`{}`", title(text).replace(char::is_control, " "))
}
