//! Runs code.

use std::pin::pin;
use std::time::Duration;

use sandbridge_protocol::guest::{Exit, Expected, Input, Obstacle, RunRequest, Task};
use sandbridge_protocol::{Budget, Failure, Language, Outcome, Program, Run, millis};
use tokio::sync::{Mutex, MutexGuard};

use super::{Context, results};
use crate::Settings;
use crate::notices::{self, RunFacts};
use crate::session::guest::Fault;
use crate::session::guests::Start;
use crate::session::watch::{End, STILL_WAITING, Watch, WatchLimits, out_of_turn};

/// How long a call that cannot become a job may queue.
const QUEUE_TIMEOUT: Duration = Duration::from_hours(1);
/// The default wait for an interactive run. One that has not gone quiet by then becomes a job anyway.
const INTERACTIVE_WAIT: Duration = Duration::from_secs(10);

/// The limit on a cell's value, and on each part of its exception, if its output is whole.
pub const WHOLE_VALUE: usize = 2 << 20;

/// Keeps each interpreter's cells in the order of their calls. A cell holds its lock until the guest has queued it.
#[derive(Default)]
pub struct CellOrder {
    python: Mutex<()>,
    javascript: Mutex<()>,
}

pub async fn run(context: &Context<'_>, run: &Run) -> Result<Outcome, Failure> {
    let Context { services, guests, asks, caller, .. } = *context;
    let keeps_running = !context.sandbox.id.is_ephemeral();
    let start = Start { image: guests.backend.image_for(run), expect: None, keeps_running };
    let mut turn = None;
    if run.mode.rules().is_cell {
        turn = caller.unless_cancelled(wait_for_turn(context, run.language)).await;
    }
    if !caller.is_cancelled() {
        guests.backend.prepare(run.language, caller).await;
    }
    let request = request(run, context.budget, &services.settings);
    let mut may_retry = true;
    while !caller.is_cancelled() {
        let guest = guests.get(start, caller).await?;
        if caller.is_cancelled() {
            break;
        }
        let mut watch = Watch::new(asks, &guest, caller, WatchLimits::of(&request));
        let end = watch.follow(&request, || drop(turn.take())).await;
        let output = watch.into_outcome();
        if keeps_running {
            asks.keep_answering(&guest);
        }
        return match end {
            Ok(End::Exit(exit)) => Ok(describe(context, output, exit, run)),
            Ok(End::Page(page)) => {
                guest.jobs_begun.update(|count| count + 1);
                let outcome = results::of_page(output, *page, &services.settings)?;
                Ok(results::with_advice(outcome, Some(run), context))
            }
            // The code has provably not started, so a new guest may have it.
            Err(Fault::Undelivered(_)) if may_retry => {
                may_retry = false;
                guests.lose(&guest).await;
                continue;
            }
            Ok(End::Ready { .. }) => results::of_fault(guests, &guest, output, out_of_turn()).await,
            Err(fault) => results::of_fault(guests, &guest, output, fault).await,
        };
    }
    Ok(Outcome { notices: vec![notices::cancelled()], ..Outcome::default() })
}

/// Describes the spare that could serve `run`.
pub fn expectation(settings: &Settings, run: &Run) -> Expected {
    let packages = run.mode.rules().packages && !settings.no_packages;
    Expected { mode: run.mode, language: run.language, packages, has_input: run.stdin.is_some() }
}

/// Waits until the earlier cells of `language` have reached the guest.
async fn wait_for_turn<'a>(context: &Context<'a>, language: Language) -> MutexGuard<'a, ()> {
    let CellOrder { python, javascript } = context.cell_order;
    let order = if language == Language::Python { python } else { javascript };
    let mut queued = pin!(order.lock());
    loop {
        match context.services.runtime.timeout(STILL_WAITING, &mut queued).await {
            Some(turn) => return turn,
            None => context.caller.events.progress(notices::waiting(Obstacle::Cell, &[])),
        }
    }
}

/// The result of a run that has ended within its call.
fn describe(context: &Context<'_>, output: Outcome, exit: Exit, run: &Run) -> Outcome {
    let settings = &context.services.settings;
    let subject = RunFacts {
        mode: run.mode,
        language: run.language,
        timeout: timeout(run, settings),
        may_be_job: run.asks_for_job(),
    };
    results::with_advice(results::of_exit(output, exit, subject, settings), Some(run), context)
}

fn request(run: &Run, budget: Budget, settings: &Settings) -> RunRequest {
    let Expected { mode, language, packages, .. } = expectation(settings, run);
    let queue_timeout = if run.asks_for_job() { settings.job_time() } else { QUEUE_TIMEOUT };
    let input = match &run.stdin {
        _ if run.interactive => Input::Terminal,
        _ if run.stdin_follows => Input::Pipe,
        Some(text) => Input::Text(text.clone()),
        None => Input::Empty,
    };
    RunRequest {
        language,
        task: match &run.program {
            Some(program) => Task::Program(Program::clone(program)),
            None => Task::Code { mode, code: run.code.clone() },
        },
        timeout_ms: millis(timeout(run, settings)),
        output_limit: settings.output_limit(mode).0.bytes(),
        whole_limit: run
            .whole_output
            .then(|| run.max_output.unwrap_or(Run::USUAL_MAX_OUTPUT.min(settings.max_file_size.0))),
        value_limit: if run.whole_output { WHOLE_VALUE } else { settings.max_value.bytes() },
        budget,
        keeps_output: run.keeps_output || run.asks_for_job(),
        packages,
        as_on_terminal: mode.rules().as_on_terminal && !run.whole_output,
        queue_timeout_ms: millis(queue_timeout),
        libraries: run.libraries.clone(),
        install_timeout_ms: millis(settings.install_timeout),
        input,
        wait_ms: run.wait_ms.or(run.interactive.then_some(millis(INTERACTIVE_WAIT))),
        may_keep_waiting: run.may_keep_waiting,
    }
}

fn timeout(run: &Run, settings: &Settings) -> Duration {
    match run.timeout_ms {
        None if run.asks_for_job() => settings.job_time(),
        None if run.whole_output => settings.max_timeout,
        _ => run.requested_timeout(),
    }
}
