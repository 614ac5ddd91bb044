//! Builds a call's result from a run's exit, a page of a job, or a guest's fault.

use std::rc::Rc;
use std::time::Duration;

use sandbridge_protocol::guest::{Exit, Observation, Page, Position};
use sandbridge_protocol::{Failure, Outcome, Run, Stream};

use super::Context;
use crate::Settings;
use crate::notices::{self, Attempt, RunFacts};
use crate::session::guest::{Fault, Guest};
use crate::session::guests::Guests;

/// Completes `outcome`, which holds a run's output, with its `exit`.
pub fn of_exit(
    mut outcome: Outcome,
    exit: Exit,
    subject: RunFacts,
    settings: &Settings,
) -> Outcome {
    outcome.exit_code = exit.code.unwrap_or(-1);
    outcome.success =
        exit.code == Some(0) && !exit.observed.contains(&Observation::InterpreterDied);
    outcome.signal = exit.signal;
    outcome.duration_ms = Some(exit.duration_ms);
    outcome.value = exit.value;
    outcome.exception = exit.exception.map(|exception| *exception);
    outcome.usage = exit.usage;
    if let (Some(signal), Some(_)) = (exit.signal, exit.usage) {
        // A run from an argument list ends as it would in a shell.
        outcome.exit_code = signal.saturating_add(128);
    }
    if exit.observed.iter().any(|it| matches!(it, Observation::OutputNotWhole { .. })) {
        outcome.success = false;
        outcome.error = Some("The output is not whole".to_owned());
    }
    if exit.observed.contains(&Observation::TimedOut) {
        outcome.error = Some(format!("Timed out after {}ms", subject.timeout.as_millis()));
    }
    let told = &mut outcome.notices;
    told.extend(exit.variables.map(|variables| notices::loaded(&variables, settings)));
    told.extend(exit.waited_for.map(notices::waited_for));
    for observation in exit.observed {
        told.push(notices::observed(observation, subject, settings));
    }
    for hint in exit.hints {
        told.extend(notices::hint(hint, subject.language, settings));
    }
    told.extend(notices::stale_modules(&exit.stale_modules, subject.language));
    if let Some(job) = exit.kept_as {
        told.push(notices::kept_as(job));
        outcome.job_id = Some(job.to_string());
        outcome.running = Some(false);
    }
    outcome
}

/// Completes `outcome`, which holds the output of a job's `page`.
pub fn of_page(mut outcome: Outcome, page: Page, settings: &Settings) -> Result<Outcome, Failure> {
    let Page { job, start, lost, has_more, waiting, end } = page;
    for (stream, bytes) in Stream::BOTH.into_iter().zip(lost) {
        if bytes > 0 {
            outcome.notices.push(notices::log_overrun(stream, bytes));
        }
    }
    outcome.notices.extend(waiting.map(notices::not_begun));
    outcome.success = true;
    outcome.duration_ms = Some(job.duration_ms);
    if let Some(end) = end {
        let exit = end.map_err(|refusal| notices::refusal(refusal, settings))?;
        let timeout = Duration::from_millis(job.timeout_ms);
        let subject =
            RunFacts { mode: job.mode, language: job.language, timeout, may_be_job: true };
        outcome = of_exit(outcome, exit, subject, settings);
    }
    outcome.job_id = Some(job.id.to_string());
    outcome.cursor = Some(Position::cursor(job.id, start));
    outcome.running = Some(job.is_running);
    outcome.timeout_seconds = job.is_running.then(|| job.timeout_ms.div_ceil(1000));
    outcome.more = has_more;
    Ok(outcome)
}

/// Adds any advice for a run that has ended.
pub fn with_advice(mut outcome: Outcome, run: Option<&Run>, context: &Context<'_>) -> Outcome {
    if outcome.running != Some(true) {
        let backend = &context.guests.backend;
        let settings = &context.services.settings;
        let attempt = Attempt { run, outcome: &outcome, backend: backend.backend(), settings };
        let on_denial = || backend.advice_on_denial().filter(|_| attempt.was_denied());
        let advice = attempt.advice().or_else(on_denial);
        outcome.notices.extend(advice);
    }
    outcome
}

/// Builds the result of a run that `fault` cut short. `guest` is destroyed, unless it only refused the request.
pub async fn of_fault(
    guests: &Guests,
    guest: &Rc<Guest>,
    mut outcome: Outcome,
    fault: Fault,
) -> Result<Outcome, Failure> {
    let seen = match fault {
        Fault::Refused(failure) => return Err(failure),
        Fault::Undelivered(error) => error.to_string(),
        Fault::Broken(cause) => cause,
    };
    let last_words = guests.lose(guest).await;
    let cause = if guests.has_ended() {
        "the session was ended on request"
    } else if last_words.is_empty() {
        &seen
    } else {
        &last_words
    };
    outcome.error = Some(format!(
        "The sandbox stopped during the run ({cause}). How far the code got is unknown; it was not run again."
    ));
    Ok(outcome)
}
