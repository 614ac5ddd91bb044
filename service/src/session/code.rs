//! Runs code: its turn, its libraries, and the words for how it ended.

use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use sandbridge_protocol::closed::Rules;
use sandbridge_protocol::guest::{Expected, Observation, RunRequest, Task};
use sandbridge_protocol::{Failure, Mode, NoticeKind, Outcome, Run};
use tokio::sync::{Mutex, MutexGuard, oneshot};

use super::guest::Fault;
use super::watch::{Transcript, Watch};
use super::{Busy, Caller, Session, Start};
use crate::platform::millis;
use crate::{notices, settings};

/// How much of a failed installer's output is passed on.
const INSTALLER_REASON: usize = 3000;
const STILL_WAITING: Duration = Duration::from_secs(20);

impl Session {
    pub(super) async fn run(
        self: &Rc<Self>,
        run: &Run,
        keeps_running: bool,
        caller: &Rc<Caller>,
    ) -> Result<Outcome, Failure> {
        let start = Start { image: self.sandbox.image_for(run), expect: None, keeps_running };
        let turn = self.turns.get(&run.language).filter(|_| Rules::of(run.mode).is_cell);
        let _turn = match turn {
            Some(turn) => caller.unless_cancelled(self.wait_for(turn, caller)).await,
            None => None,
        };
        if !caller.is_cancelled() {
            self.sandbox.prepare(run.language, caller).await;
        }
        if !run.libraries.is_empty() && !caller.is_cancelled() {
            caller
                .unless_cancelled(self.install_regardless(run, start, caller))
                .await
                .transpose()?;
        }
        if caller.is_cancelled() {
            return Ok(cancelled());
        }
        let request = self.request(run, Task::Code { mode: run.mode, code: run.code.clone() });
        match self.execute(&request, start, caller).await? {
            Ok(transcript) => Ok(self.describe(run, transcript)),
            Err(unfinished) => Ok(*unfinished),
        }
    }

    /// Says now and then that it is waiting, so that a client does not take the wait for a hang.
    async fn wait_for<'a>(&self, turn: &'a Mutex<()>, caller: &Caller) -> MutexGuard<'a, ()> {
        let mut queued = pin!(turn.lock());
        loop {
            match self.services.runtime.timeout(STILL_WAITING, &mut queued).await {
                Some(turn) => return turn,
                None => caller.events.progress("Waiting for an earlier cell to finish"),
            }
        }
    }

    /// What a spare must be to serve `run`.
    pub fn expectation(settings: &settings::Settings, run: &Run) -> Expected {
        let packages = Rules::of(run.mode).packages && !settings.no_packages;
        Expected { mode: run.mode, language: run.language, packages }
    }

    fn request(&self, run: &Run, task: Task) -> RunRequest {
        let settings = &self.services.settings;
        let (output, _) = settings.output_limit(run.mode);
        let timeout = match task {
            Task::Code { .. } => run.requested_timeout(),
            Task::Install { .. } => settings.install_timeout,
        };
        RunRequest {
            language: run.language,
            task,
            timeout_ms: millis(timeout),
            output_limit: output.bytes(),
            value_limit: settings.max_value.bytes(),
            packages: Self::expectation(settings, run).packages,
            as_on_terminal: Rules::of(run.mode).as_on_terminal,
        }
    }

    /// The inner error is the outcome of a run that its guest did not see to the end.
    async fn execute(
        self: &Rc<Self>,
        request: &RunRequest,
        start: Start,
        caller: &Rc<Caller>,
    ) -> Result<Result<Transcript, Box<Outcome>>, Failure> {
        let mut may_retry = true;
        loop {
            let guest = self.guest(start, caller).await?;
            if caller.is_cancelled() && matches!(request.task, Task::Code { .. }) {
                return Ok(Err(Box::new(cancelled())));
            }
            let mut watch = Watch::new(self, &guest, request, caller);
            let cause = match watch.follow().await {
                Ok(exit) => return Ok(Ok(watch.into_transcript(exit))),
                Err(Fault::Refused(failure)) => return Err(failure),
                Err(Fault::Undelivered(_)) if may_retry => {
                    may_retry = false;
                    self.lose(&guest).await;
                    continue;
                }
                Err(Fault::Undelivered(error)) => error.to_string(),
                Err(Fault::Broken(cause)) => cause,
            };
            let mut outcome = watch.into_partial_outcome();
            let last_words = self.lose(&guest).await;
            let cause = match () {
                () if self.ended.get() => "the session was ended on request",
                () if last_words.is_empty() => &cause,
                () => &last_words,
            };
            outcome.error = Some(format!(
                "The sandbox stopped during the run ({cause}). How far the code got is unknown; it was not run again."
            ));
            return Ok(Err(Box::new(outcome)));
        }
    }

    /// The install goes on if the caller gives up, so that a retry finds it done or under way.
    async fn install_regardless(
        self: &Rc<Self>,
        run: &Run,
        start: Start,
        caller: &Rc<Caller>,
    ) -> Result<(), Failure> {
        let request = self.request(run, Task::Install { libraries: run.libraries.clone() });
        let (busy, caller, names) = (Busy::new(self), Rc::clone(caller), run.libraries.join(", "));
        let (done, result) = oneshot::channel();
        self.services.runtime.spawn(async move {
            if busy.0.installing.try_lock().is_err() {
                caller.events.progress("Waiting for the install that is under way");
            }
            let _installing = busy.0.installing.lock().await;
            caller.events.progress(format!("Installing {names}"));
            let result = busy.0.install(&request, start, &caller).await;
            let context = format!("installing {names} failed, so the code was not run");
            let _ = done.send(result.map_err(|failure| failure.about(context)));
        });
        result.await.map_err(|_| Failure::unknown("the install was abandoned"))?
    }

    async fn install(
        self: &Rc<Self>,
        request: &RunRequest,
        start: Start,
        caller: &Rc<Caller>,
    ) -> Result<(), Failure> {
        let transcript = self.execute(request, start, caller).await?;
        let Transcript { outcome, exit } =
            transcript.map_err(|outcome| Failure::unknown(outcome.error.unwrap_or_default()))?;
        if exit.code == Some(0) {
            return Ok(());
        }
        let settings = &self.services.settings;
        for observation in exit.observed {
            match observation {
                Observation::TimedOut => {
                    let (limit, setting) =
                        (settings.install_timeout, settings::name("install_timeout"));
                    let message = format!(
                        "it took over {} s, the limit set by {setting}",
                        limit.as_secs_f64()
                    );
                    caller.notice(sandbridge_protocol::Notice::new(
                        NoticeKind::Timeout,
                        format!("Installing stopped: {message}."),
                    ));
                    return Err(Failure::refused(message));
                }
                Observation::OutputCut { .. } => {}
                other => caller.notice(notices::observed(
                    other,
                    Mode::Script,
                    settings.install_timeout,
                    settings,
                )),
            }
        }
        let reason = if outcome.stderr.trim().is_empty() {
            outcome.stdout.trim()
        } else {
            outcome.stderr.trim()
        };
        let end = reason.ceil_char_boundary(reason.len().saturating_sub(INSTALLER_REASON));
        Err(Failure::refused(&reason[end..]))
    }

    fn describe(&self, run: &Run, Transcript { mut outcome, exit }: Transcript) -> Outcome {
        let (settings, timeout) = (&self.services.settings, run.requested_timeout());
        let died = exit.observed.contains(&Observation::InterpreterDied);
        outcome.exit_code = exit.code.unwrap_or(-1);
        outcome.success = exit.code == Some(0) && !died;
        outcome.signal = exit.signal;
        outcome.duration_ms = Some(exit.duration_ms);
        outcome.value = exit.value;
        if exit.observed.contains(&Observation::TimedOut) {
            outcome.error = Some(format!("Timed out after {}ms", timeout.as_millis()));
        }
        let into_words = |observation| notices::observed(observation, run.mode, timeout, settings);
        outcome.notices = exit.observed.into_iter().map(into_words).collect();
        outcome
            .notices
            .extend(exit.hints.into_iter().filter_map(|hint| notices::hint(hint, run.language)));
        let has_real_workspace = self.sandbox.backend().abilities().own_filesystem;
        if !outcome.success && !has_real_workspace && run.code.contains("/workspace") {
            outcome.notices.push(notices::no_real_workspace());
        }
        outcome
    }
}

fn cancelled() -> Outcome {
    let mut outcome = Outcome::default();
    outcome.notices.push(notices::cancelled());
    outcome
}
