//! Runs code: hands it to a guest, and puts its end into words.

use std::future::pending;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use http::Request;
use sandbridge_protocol::closed::{Lang, Rules};
use sandbridge_protocol::guest::{Exit, Expected, Input, Observation, Obstacle, RunRequest, Task};
use sandbridge_protocol::{Failure, Outcome, Run, Token, millis};
use tokio::sync::{Mutex, MutexGuard};

use super::guest::{Fault, Guest};
use super::watch::{End, MARGIN, STILL_WAITING, Terms, Watch, out_of_turn, too_slow};
use super::{Session, Start};
use crate::notices::{self, Subject};
use crate::{Body, Caller, Settings};

/// How long a call that cannot become a job may queue.
const QUEUE_TIMEOUT: Duration = Duration::from_hours(1);
/// When an interactive run that never goes quiet becomes a job, unless a wait is given.
const INTERACTIVE_WAIT: Duration = Duration::from_secs(10);
const COMMAND_NOT_FOUND: i32 = 127;

/// A cell holds it until its guest has queued the cell, so that cells keep the order of their calls.
type Handover<'a> = Option<MutexGuard<'a, ()>>;

impl Session {
    pub(super) async fn run(
        self: &Rc<Self>,
        run: &Run,
        keeps_running: bool,
        caller: &Rc<Caller>,
    ) -> Result<Outcome, Failure> {
        let start = Start { image: self.sandbox.image_for(run), expect: None, keeps_running };
        let mut handover =
            match self.handovers.get(&run.language).filter(|_| Rules::of(run.mode).is_cell) {
                Some(handover) => caller.unless_cancelled(self.wait_for(handover, caller)).await,
                None => None,
            };
        if !caller.is_cancelled() {
            self.sandbox.prepare(run.language, caller).await;
        }
        let mut may_retry = true;
        while !caller.is_cancelled() {
            let guest = self.guest(start, caller).await?;
            if caller.is_cancelled() {
                break;
            }
            let (outcome, end) = self.execute(&guest, run, &mut handover, caller).await;
            if keeps_running {
                self.keep_answering(&guest);
            }
            return match end {
                Ok(End::Exit(exit)) => Ok(self.describe_run(outcome, exit, run)),
                Ok(End::Page(page)) => {
                    guest.jobs_begun.update(|count| count + 1);
                    self.describe_page(outcome, *page)
                }
                Err(Fault::Undelivered(_)) if std::mem::take(&mut may_retry) => {
                    self.lose(&guest).await;
                    continue;
                }
                Ok(End::Ready { .. }) => self.give_up(&guest, outcome, out_of_turn()).await,
                Err(fault) => self.give_up(&guest, outcome, fault).await,
            };
        }
        let mut outcome = Outcome::default();
        outcome.notices.push(notices::cancelled());
        Ok(outcome)
    }

    /// What a spare must be to serve `run`.
    pub fn expectation(settings: &Settings, run: &Run) -> Expected {
        let packages = Rules::of(run.mode).packages && !settings.no_packages;
        Expected { mode: run.mode, language: Lang::of(run.language), packages }
    }

    async fn wait_for<'a>(&self, handover: &'a Mutex<()>, caller: &Caller) -> MutexGuard<'a, ()> {
        let mut queued = pin!(handover.lock());
        loop {
            match self.services.runtime.timeout(STILL_WAITING, &mut queued).await {
                Some(handover) => return handover,
                None => caller.events.progress(notices::waiting(Obstacle::Cell, &[])),
            }
        }
    }

    /// Returns the output, however the run ended.
    async fn execute(
        self: &Rc<Self>,
        guest: &Rc<Guest>,
        run: &Run,
        handover: &mut Handover<'_>,
        caller: &Rc<Caller>,
    ) -> (Outcome, Result<End, Fault>) {
        let request = request(run, &self.services.settings);
        self.follow(guest, &request, Terms::of(&request), caller, || *handover = None).await
    }

    pub(super) async fn follow(
        self: &Rc<Self>,
        guest: &Rc<Guest>,
        request: &RunRequest,
        terms: Terms,
        caller: &Rc<Caller>,
        on_queued: impl FnOnce(),
    ) -> (Outcome, Result<End, Fault>) {
        guest.has_opened_mirror.update(|has_opened| has_opened || request.packages);
        let mut watch = Watch::new(self, guest, caller, terms);
        let path = format!("/runs/{}", Token::random());
        let cancelling = async {
            caller.cancellation.cancelled().await;
            let asking = async {
                let _ = guest.request(Request::delete(&path), Body::empty()).await;
                pending::<()>().await;
            };
            self.services.runtime.deadline(MARGIN, asking).await
        };
        let following = async {
            // Only now, so that a cancellation cannot overtake its run.
            let events = watch.post(&path, request).await?;
            on_queued();
            tokio::select! {
                biased;
                end = watch.read(events) => end,
                _ = cancelling => Err(too_slow()),
            }
        };
        let end = following.await;
        (watch.outcome, end)
    }

    /// Unless the guest has only refused, it is destroyed, and the `outcome` so far says so.
    pub(super) async fn give_up(
        &self,
        guest: &Rc<Guest>,
        mut outcome: Outcome,
        fault: Fault,
    ) -> Result<Outcome, Failure> {
        let cause = match fault {
            Fault::Refused(failure) => return Err(failure),
            Fault::Undelivered(error) => error.to_string(),
            Fault::Broken(cause) => cause,
        };
        let last_words = self.lose(guest).await;
        let cause = match () {
            () if self.ended.get() => "the session was ended on request",
            () if last_words.is_empty() => &cause,
            () => &last_words,
        };
        outcome.error = Some(format!(
            "The sandbox stopped during the run ({cause}). How far the code got is unknown; it was not run again."
        ));
        Ok(outcome)
    }

    fn describe_run(&self, outcome: Outcome, exit: Exit, run: &Run) -> Outcome {
        let subject = Subject {
            mode: run.mode,
            language: Lang::of(run.language),
            timeout: timeout(run, &self.services.settings),
            may_be_job: wait_ms(run).is_some(),
        };
        let mut outcome = self.describe_exit(outcome, exit, subject);
        let has_real_workspace = self.sandbox.backend().abilities().own_filesystem;
        if !outcome.success && !has_real_workspace && run.code.contains("/workspace") {
            outcome.notices.push(notices::no_real_workspace());
        }
        if subject.language == Lang::Shell && outcome.exit_code == COMMAND_NOT_FOUND {
            outcome.notices.extend(self.sandbox.advice_on_missing_program());
        }
        if !outcome.success && outcome.stderr.contains("Operation not permitted") {
            outcome.notices.extend(self.sandbox.advice_on_denial());
        }
        outcome
    }

    pub(super) fn describe_exit(
        &self,
        mut outcome: Outcome,
        exit: Exit,
        subject: Subject,
    ) -> Outcome {
        outcome.exit_code = exit.code.unwrap_or(-1);
        outcome.success =
            exit.code == Some(0) && !exit.observed.contains(&Observation::InterpreterDied);
        outcome.signal = exit.signal;
        outcome.duration_ms = Some(exit.duration_ms);
        outcome.value = exit.value;
        if exit.observed.contains(&Observation::TimedOut) {
            outcome.error = Some(format!("Timed out after {}ms", subject.timeout.as_millis()));
        }
        let notices = &mut outcome.notices;
        let settings = &self.services.settings;
        notices.extend(exit.variables.map(|variables| notices::loaded(&variables, settings)));
        notices.extend(exit.waited_for.map(notices::waited_for));
        notices.extend(
            exit.observed.into_iter().map(|fact| notices::observed(fact, subject, settings)),
        );
        notices.extend(
            exit.hints
                .into_iter()
                .filter_map(|hint| notices::hint(hint, subject.language, settings)),
        );
        if let Some(job) = exit.kept_as {
            notices.push(notices::kept_as(job));
            outcome.job_id = Some(job.to_string());
            outcome.running = Some(false);
        }
        outcome
    }
}

fn request(run: &Run, settings: &Settings) -> RunRequest {
    let Expected { mode, language, packages } = Session::expectation(settings, run);
    let wait_ms = wait_ms(run);
    RunRequest {
        language,
        task: Task::Code { mode, code: run.code.clone() },
        timeout_ms: millis(timeout(run, settings)),
        output_limit: settings.output_limit(mode).0.bytes(),
        value_limit: settings.max_value.bytes(),
        packages,
        as_on_terminal: Rules::of(mode).as_on_terminal,
        patience_ms: Some(millis(if wait_ms.is_some() {
            settings.job_time()
        } else {
            QUEUE_TIMEOUT
        })),
        libraries: run.libraries.clone(),
        install_timeout_ms: millis(settings.install_timeout),
        input: if run.interactive {
            Input::Terminal
        } else {
            run.stdin.clone().map_or(Input::Empty, Input::Text)
        },
        wait_ms,
        may_keep_waiting: !run.asks_for_job(),
    }
}

fn wait_ms(run: &Run) -> Option<u64> {
    run.wait_ms.or(run.usual_wait_ms).or(run.interactive.then_some(millis(INTERACTIVE_WAIT)))
}

fn timeout(run: &Run, settings: &Settings) -> Duration {
    if run.asks_for_job() && run.timeout_ms.is_none() {
        settings.job_time()
    } else {
        run.requested_timeout()
    }
}
