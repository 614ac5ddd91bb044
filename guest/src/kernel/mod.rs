//! Live interpreters: one process for each language, which takes cells in turn.

mod channel;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::future::pending;
use std::os::unix::process::ExitStatusExt;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use sandbridge_protocol::guest::{
    Ask, Exit, Expected, GuestEvent, Hint, Observation, RunRequest, Task, Versions,
};
use sandbridge_protocol::{Failure, Image, Language, Mode};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};
use tokio::task::spawn_local;
use tokio::time::{sleep, timeout};

use crate::layout::Scratch;
use crate::output::Output;
use crate::process::{Bystanders, Child, Tree};
use crate::run::{Answer, Run};
use crate::sandbox::Sandbox;
use crate::{api, environment, script};
use channel::{Channel, Message};

/// How long an interrupted cell has to end before its interpreter is killed.
const GRACE: Duration = Duration::from_secs(2);
/// How long an interpreter's last message and its exit may trail each other.
const LAST_MOMENT: Duration = Duration::from_millis(200);

type Job = (Rc<Run>, oneshot::Sender<Result<Exit, Failure>>);

/// One queue of cells for each language.
#[derive(Default)]
pub struct Kernels(RefCell<HashMap<Language, mpsc::UnboundedSender<Job>>>);

impl Kernels {
    pub async fn run(&self, sandbox: &Rc<Sandbox>, run: &Rc<Run>) -> Result<Exit, Failure> {
        let (reply, result) = oneshot::channel();
        let _ = self.queue(sandbox, run.request.language, None).send((Rc::clone(run), reply));
        result
            .await
            .unwrap_or_else(|_| Err(Failure::unknown("the interpreter's queue has stopped")))
    }

    pub fn warm(&self, sandbox: &Rc<Sandbox>, next: Expected) {
        self.queue(
            sandbox,
            next.language,
            Loaded::start(sandbox, next.language, next.packages).ok(),
        );
    }

    fn queue(
        &self,
        sandbox: &Rc<Sandbox>,
        language: Language,
        loaded: Option<Loaded>,
    ) -> mpsc::UnboundedSender<Job> {
        let start = || {
            let (queue, jobs) = mpsc::unbounded_channel();
            spawn_local(work(Rc::clone(sandbox), jobs, loaded));
            queue
        };
        self.0.borrow_mut().entry(language).or_insert_with(start).clone()
    }
}

async fn work(
    sandbox: Rc<Sandbox>,
    mut jobs: mpsc::UnboundedReceiver<Job>,
    mut loaded: Option<Loaded>,
) {
    let mut kernel: Option<Kernel> = None;
    loop {
        // What is printed between cells is kept for the next one.
        let idle = async {
            match &mut kernel {
                Some(kernel) => kernel.output.read().await,
                None => pending().await,
            }
        };
        let (run, reply) = tokio::select! {
            Some(job) = jobs.recv() => job,
            () = idle => continue,
        };
        let _ = reply.send(run_cell(&sandbox, &run, &mut kernel, loaded.take()).await);
    }
}

async fn run_cell(
    sandbox: &Sandbox,
    run: &Run,
    slot: &mut Option<Kernel>,
    loaded: Option<Loaded>,
) -> Result<Exit, Failure> {
    let request = &run.request;
    let Task::Code { mode: Mode::Cell { reset }, code } = &request.task else {
        return Err(Failure::invalid("not a cell"));
    };
    let dead = slot.take_if(|kernel| !kernel.tree.is_running());
    if dead.is_some() && !reset {
        run.observe(Observation::InterpreterReplaced);
    }
    let mut kernel = if let Some(kernel) = slot.take() {
        kernel
    } else {
        let start = || Loaded::start(sandbox, request.language, request.packages);
        Kernel::new(loaded.map_or_else(start, Ok)?, request)?
    };
    if let Some(dead) = dead {
        kernel.output.begin_with(dead.output);
    }
    run.tree.replace(Some(Rc::clone(&kernel.tree)));
    kernel.bystanders.begin_cell();
    kernel.channel.send_cell(code, *reset, request.value_limit, kernel.interrupts.get());
    match kernel.attend(sandbox, run).await {
        Ok(Some(mut exit)) => {
            if run.is_stopped() {
                kernel.tree.kill_all_but(&kernel.bystanders).await;
                exit.code = None;
            }
            kernel.output.finish(run);
            sandbox.tmp.keep_for(&kernel.tree);
            *slot = Some(kernel);
            Ok(exit)
        }
        Ok(None) => {
            let status = timeout(LAST_MOMENT, kernel.tree.exited()).await.ok();
            kernel.tree.kill().await;
            kernel.output.finish(run);
            run.observe(Observation::InterpreterDied);
            let status = status.filter(|_| !run.is_stopped());
            let (code, signal) =
                status.map_or((None, None), |status| (status.code(), status.signal()));
            Ok(Exit { code, signal, ..Exit::default() })
        }
        Err(refusal) => {
            kernel.tree.kill().await;
            Err(refusal)
        }
    }
}

/// An interpreter that has been started but given no cell.
struct Loaded(Child, Scratch);

impl Loaded {
    fn start(sandbox: &Sandbox, language: Language, packages: bool) -> Result<Self, Failure> {
        let source = match language {
            Language::Python => "kernel.py",
            Language::JavaScript => "kernel.cjs",
            _ => return Err(Failure::invalid(format!("{language} has no live interpreter"))),
        };
        let layout = &sandbox.layout;
        let scratch = Scratch::create(layout).map_err(script::cannot_start)?;
        let mut command =
            environment::command(sandbox, layout.runtime(language)?, &scratch, packages);
        command.arg(layout.runtime_file(language, source).map_err(script::cannot_start)?);
        Ok(Self(script::spawn(sandbox, command, true)?, scratch))
    }
}

struct Kernel {
    tree: Rc<Tree>,
    output: Output,
    channel: Channel,
    bystanders: Rc<Bystanders>,
    /// How many it has been sent.
    interrupts: Rc<Cell<u64>>,
    _scratch: Scratch,
}

impl Kernel {
    fn new(Loaded(child, scratch): Loaded, request: &RunRequest) -> Result<Self, Failure> {
        let control = child.control.ok_or_else(|| Failure::unknown("no control socket"))?;
        let bystanders = Rc::default();
        Ok(Self {
            tree: child.tree,
            output: Output::new(child.pipes, request),
            channel: Channel::new(control, Rc::clone(&bystanders)),
            bystanders,
            interrupts: Rc::default(),
            _scratch: scratch,
        })
    }

    /// Serves one cell. `None` means that the interpreter is dead or must be killed.
    async fn attend(&mut self, sandbox: &Sandbox, run: &Run) -> Result<Option<Exit>, Failure> {
        let (started, interruptible) = oneshot::channel();
        let mut started = Some(started);
        let (tree, interrupting) = (Rc::clone(&self.tree), self.interrupt());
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
        let mut images = 0;
        loop {
            let message = tokio::select! {
                message = self.channel.receive() => message,
                () = self.output.forward(run) => continue,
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
                Message::Image(image) => {
                    if images < Image::MAX_PER_CALL && image.data.len() <= Image::MAX_DATA {
                        images += 1;
                        run.send(GuestEvent::Image(image));
                    } else {
                        run.observe(Observation::ImagesDropped);
                    }
                }
                Message::Hint { hint } => run.hint(hint),
                Message::Ask { id, request } => {
                    answers.push(ask(sandbox, run, request).map(move |answer| (id, answer)));
                }
                Message::BystanderStarting | Message::BystanderStarted { .. } => {}
                Message::Done { exit_code, value, value_omitted } => {
                    if value_omitted > 0 {
                        run.observe(Observation::ValueCut { bytes: value_omitted });
                    }
                    return Ok(Some(Exit { code: Some(exit_code), value, ..Exit::default() }));
                }
            }
        }
    }

    /// Never ends: the cell does, or its grace.
    fn interrupt(&self) -> impl Future<Output = ()> + use<> {
        let (tree, bystanders) = (Rc::clone(&self.tree), Rc::clone(&self.bystanders));
        let sent = Rc::clone(&self.interrupts);
        async move {
            let mut is_due = true;
            loop {
                if is_due {
                    tree.interrupt();
                    sent.update(|count| count + 1);
                }
                // C's `system` ignores interrupts for as long as its child lives.
                is_due = tree.kill_all_but(&bystanders).await;
                sleep(Duration::from_millis(200)).await;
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

async fn ask(sandbox: &Sandbox, run: &Run, request: String) -> Result<Value, String> {
    let ask = Ask::Mcp(request);
    if serde_json::to_vec(&ask).is_ok_and(|sent| sent.len() > Ask::MAX_BYTES) {
        return Err(format!("a request may be at most {} bytes", Ask::MAX_BYTES));
    }
    let answer = sandbox.runs.ask(run, ask).await;
    let Answer { request, unfinished: _until_read } =
        answer.map_err(|_| "the host's answer was lost")?;
    let answer = api::read_json(request.into_body()).await;
    answer.map_err(|failure| format!("the host's answer could not be read: {failure}"))?
}
