//! Live interpreters: one process for each language, which takes cells in turn.

mod channel;
mod variables;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::os::unix::process::ExitStatusExt;
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use sandbridge_protocol::guest::{Exit, Expected, Hint, Observation, Refusal, Versions};
use sandbridge_protocol::{Failure, Language, random_bytes};
use serde_json::Value;
use tokio::sync::{Mutex, OwnedMutexGuard, oneshot};
use tokio::time::{sleep, timeout};

use super::launcher::{Launcher, cannot_start};
use crate::asks::Asks;
use crate::layout::Recipe;
use crate::limits::Watchdog;
use crate::output::{Output, Transcript};
use crate::process::{Bystanders, Child, ProcessTree};
use crate::runs::{Input, Run};
use channel::{Channel, Message};

/// How long an interrupted cell has to end before its interpreter is killed.
const GRACE: Duration = Duration::from_secs(2);
/// How long to wait for an interpreter's last message after it exits, or for its exit after its socket closes.
const LAST_MOMENT: Duration = Duration::from_millis(200);
const HASH_SEED: &str = "PYTHONHASHSEED";
const END_OF_FILE: &str = "\u{4}";

pub struct Kernels {
    launcher: Rc<Launcher>,
    asks: Rc<Asks>,
    watchdog: Rc<Watchdog>,
    /// Python's hash seed. Saved variables carry it on, since the order of a set depends on it.
    hash_seed: Cell<u32>,
    /// Each language's interpreter. Cells take turns by waiting for its lock.
    slots: RefCell<HashMap<Language, Arc<Mutex<Slot>>>>,
}

/// The state of one language's interpreter.
#[derive(Default)]
pub enum Slot {
    #[default]
    Empty,
    /// The interpreter has been started ahead of time, and has not been given a cell yet.
    Loaded(Child),
    Live(Kernel),
}

impl Kernels {
    pub fn new(launcher: Rc<Launcher>, asks: Rc<Asks>, watchdog: Rc<Watchdog>) -> Self {
        let hash_seed = u32::from_ne_bytes(random_bytes()).into();
        Self { launcher, asks, watchdog, hash_seed, slots: RefCell::default() }
    }

    pub fn turn(&self, language: Language) -> impl Future<Output = OwnedMutexGuard<Slot>> + use<> {
        Arc::clone(self.slots.borrow_mut().entry(language).or_default()).lock_owned()
    }

    /// Whether the interpreter of `language` has run a cell, or is running one.
    pub fn is_in_use(&self, language: Language) -> bool {
        self.turn(language).now_or_never().is_none_or(|slot| matches!(*slot, Slot::Live(_)))
    }

    pub fn warm(&self, next: Expected) {
        if let Some(mut slot) = self.turn(next.language).now_or_never() {
            *slot = self.start(next.language, next.packages).map_or(Slot::Empty, Slot::Loaded);
        }
    }

    pub async fn run(&self, slot: &mut Slot, run: &Run, code: &str) -> Result<Exit, Refusal> {
        let (mut kernel, variables) = match (&slot, run.request.language) {
            (Slot::Empty | Slot::Loaded(_), Language::Python) => {
                match self.revive(slot, run).await? {
                    Some(revived) => revived,
                    None => return Ok(Exit::default()),
                }
            }
            _ => (self.take(slot, run)?, None),
        };
        run.begin_in(&kernel.tree);
        kernel.bystanders.begin_cell();
        let memory = self.watchdog.memory_for(&kernel.tree);
        kernel.channel.send_cell(run, code, kernel.tree.interrupts.get(), memory);
        let exit = match kernel.attend(&self.asks, run).await {
            Ok(Some(mut exit)) => {
                if run.is_stopped() {
                    kernel.tree.kill_all_but(&kernel.bystanders).await;
                    exit.code = None;
                }
                // What is printed between cells is kept for the next one.
                let between = Transcript::between_cells(&run.request, &self.launcher.layout.state);
                kernel.output.redirect(Some(Rc::new(between)));
                *slot = Slot::Live(kernel);
                exit
            }
            Ok(None) => {
                let status = timeout(LAST_MOMENT, kernel.tree.exited()).await.ok();
                kernel.tree.kill().await;
                kernel.output.redirect(None);
                run.observe(Observation::InterpreterDied);
                let status = status.filter(|_| !run.is_stopped());
                let (code, signal) =
                    status.map_or((None, None), |status| (status.code(), status.signal()));
                Exit { code, signal, ..Exit::default() }
            }
            Err(refusal) => {
                kernel.tree.kill().await;
                kernel.output.redirect(None);
                return Err(refusal.into());
            }
        };
        Ok(Exit { variables: variables.map(Box::new), ..exit })
    }

    /// Ends every interpreter, once its cells have ended.
    pub async fn restart(&self) {
        for language in [Language::Python, Language::JavaScript] {
            let mut slot = self.turn(language).await;
            self.discard_variables();
            if let Slot::Live(kernel) = std::mem::take(&mut *slot) {
                kernel.tree.kill().await;
            }
        }
    }

    /// Has the interpreter in `slot` run its exit handlers and close its files, and waits a moment for that.
    pub async fn wind_up(slot: &mut Slot, language: Language) {
        let Slot::Live(Kernel { tree, channel, output: _output, .. }) = std::mem::take(slot) else {
            return;
        };
        // Node ends when its socket closes.
        let channel = (language == Language::Python).then_some(channel);
        channel.as_ref().inspect(|channel| channel.send_request("end", &Value::Null));
        let _ = timeout(GRACE, tree.exited()).await;
    }

    /// Takes the interpreter from `slot`, or starts one if it has none alive, and directs its output to `run`.
    fn take(&self, slot: &mut Slot, run: &Run) -> Result<Kernel, Refusal> {
        let start = || self.start(run.request.language, run.request.packages);
        let child = match std::mem::take(slot) {
            Slot::Empty => start()?,
            Slot::Loaded(child) => child,
            Slot::Live(kernel) => {
                let next = kernel.tree.is_running().then(|| Rc::clone(&run.transcript));
                let is_alive = next.is_some();
                kernel
                    .output
                    .redirect(next)
                    .inspect(|between| run.transcript.continue_from(between));
                if is_alive {
                    return Ok(kernel);
                }
                if !run.request.rules().resets {
                    run.observe(Observation::InterpreterReplaced);
                }
                start()?
            }
        };
        Kernel::new(child, run)
    }

    fn start(&self, language: Language, packages: bool) -> Result<Child, Refusal> {
        let source = Recipe::of(language).kernel;
        let source = source
            .ok_or_else(|| Failure::invalid(format!("{language} has no live interpreter")))?;
        let layout = &self.launcher.layout;
        let mut launch =
            self.launcher.prepare(layout.runtime(language)?, packages, &mut Input::Empty)?;
        launch.command.args(Recipe::of(language).arguments);
        launch.command.arg(layout.runtime_file(language, source).map_err(cannot_start)?);
        if language == Language::Python && !self.launcher.setup.env.contains_key(HASH_SEED) {
            launch
                .command
                .env(HASH_SEED, self.hash_seed.get().to_string())
                .env("SANDBRIDGE_OWN_SEED", "1");
        }
        launch.has_control = true;
        self.launcher.spawn(launch)
    }
}

pub struct Kernel {
    tree: Rc<ProcessTree>,
    output: Rc<Output>,
    channel: Channel,
    bystanders: Rc<Bystanders>,
}

impl Kernel {
    fn new(child: Child, first: &Run) -> Result<Self, Refusal> {
        let control = child.control.ok_or_else(|| Failure::unknown("no control socket"))?;
        let bystanders = Rc::default();
        Ok(Self {
            tree: child.tree,
            output: Output::start(child.outputs, Rc::clone(&first.transcript))
                .map_err(cannot_start)?,
            channel: Channel::new(control, Rc::clone(&bystanders)),
            bystanders,
        })
    }

    /// Handles the interpreter's messages until the cell ends.
    /// `None` means that the interpreter is dead or must be killed.
    async fn attend(&mut self, asks: &Asks, run: &Run) -> Result<Option<Exit>, Failure> {
        let (started, interruptible) = oneshot::channel();
        let mut started = Some(started);
        let tree = Rc::clone(&self.tree);
        let interrupting = self.interrupt(run);
        let mut lost = pin!(async {
            let out_of_grace = async {
                run.stopped().await;
                let _ = timeout(GRACE, interruptible.then(|_| interrupting)).await;
            };
            tokio::select! {
                () = out_of_grace => {}
                () = tree.exited().then(|_| sleep(LAST_MOMENT)) => {}
            }
        });
        let mut answers = FuturesUnordered::new();
        let mut exit = Exit::default();
        loop {
            let message = tokio::select! {
                message = self.channel.receive() => message,
                Some((id, answer)) = answers.next() => {
                    self.channel.send_answer(id, answer);
                    continue;
                }
                () = &mut lost => None,
            };
            let Some(message) = message else { return Ok(None) };
            match message {
                Message::Hello { version } => check_version(run, version)?,
                Message::Started => drop(started.take().map(|started| started.send(()))),
                Message::Image(image) => run.show(image).await,
                Message::StaleModules { names } => exit.stale_modules = names,
                Message::Raised { exception, omitted } => {
                    if omitted > 0 && run.request.whole_limit.is_some() {
                        run.observe(Observation::ExceptionCut { bytes: omitted });
                    }
                    exit.exception = Some(exception);
                }
                Message::OutOfMemory => run.observe(Observation::MemoryRefused),
                Message::Hint { hint } => run.hint(hint),
                Message::Ask { id, request } => {
                    answers.push(asks.call_mcp(run, request).map(move |answer| (id, answer)));
                }
                // These are late answers to a save or a load that we stopped waiting for.
                Message::Saved { .. } | Message::Loading { .. } | Message::Loaded { .. } => {}
                Message::Done { exit_code, value, value_omitted } => {
                    if value_omitted > 0 {
                        run.observe(Observation::ValueCut { bytes: value_omitted });
                    }
                    return Ok(Some(Exit { code: Some(exit_code), value, ..exit }));
                }
            }
        }
    }

    /// Keeps trying to stop the cell. The future never completes: it is dropped when the cell or the grace period ends.
    fn interrupt<'run>(&self, run: &'run Run) -> impl Future<Output = ()> + use<'run> {
        let tree = Rc::clone(&self.tree);
        let bystanders = Rc::clone(&self.bystanders);
        async move {
            let mut is_due = true;
            loop {
                if is_due {
                    tree.interrupt();
                }
                // C's `system` ignores interrupts while its child lives, so interrupt again after killing any child.
                is_due = tree.kill_all_but(&bystanders).await;
                sleep(Duration::from_millis(200)).await;
                // A debugger survives an interrupt and quits only at the end of its input, so type an end of file.
                if let Some(terminal) = run.terminal() {
                    let _ = terminal.type_in(END_OF_FILE).await;
                }
            }
        }
    }
}

fn check_version(run: &Run, version: [u32; 2]) -> Result<(), Failure> {
    let supported = Versions::of(run.request.language);
    if version < supported.oldest {
        let [major, minor] = version;
        return Err(Failure::refused(format!(
            "cells need {supported}, and this sandbox has {major}.{minor}. Use execute_code, or \
             give it a newer one: in its image if it has one, and otherwise first on the PATH \
             that Sandbridge starts with"
        )));
    }
    if version[..supported.newest.len()] > *supported.newest {
        run.hint(Hint::NewerInterpreter);
    }
    Ok(())
}
