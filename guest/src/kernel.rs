//! Live interpreters. Each is a process that takes cells as lines of JSON on its descriptor 3.

use std::cell::RefCell;
use std::collections::HashMap;
use std::future::pending;
use std::os::unix::process::ExitStatusExt;
use std::rc::Rc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use sandbridge_protocol::guest::{Ask, Exit, Expected, GuestEvent, Observation, Task};
use sandbridge_protocol::{Failure, Image, Language, Mode};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::net::unix::OwnedReadHalf;
use tokio::sync::{mpsc, oneshot};
use tokio::task::spawn_local;
use tokio::time::{sleep, timeout};
use tokio_util::codec::{FramedRead, LinesCodec};

use crate::layout::Scratch;
use crate::output::Output;
use crate::process::{Census, Child, Tree};
use crate::run::{Answer, Run};
use crate::sandbox::Sandbox;
use crate::{api, environment, script};

/// How long an interrupted cell has to end before its interpreter is killed.
const GRACE: Duration = Duration::from_secs(2);
const MAX_MESSAGE: usize = 16 << 20;

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Message {
    /// An interrupt would now reach the cell.
    Started,
    Image(Image),
    Ask {
        id: u64,
        request: Value,
    },
    Done {
        exit_code: i32,
        value: Option<String>,
        #[serde(default)]
        value_omitted: u64,
    },
}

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
    if slot.take_if(|kernel| !kernel.tree.is_running()).is_some() && !reset {
        run.observe(Observation::InterpreterReplaced);
    }
    let mut kernel = if let Some(kernel) = slot.take() {
        kernel
    } else {
        let start = || Loaded::start(sandbox, request.language, request.packages);
        Kernel::new(loaded.map_or_else(start, Ok)?, request.output_limit)?
    };
    run.tree.replace(Some(Rc::clone(&kernel.tree)));
    let before = Census::take();
    let _ = kernel.outbox.send(
        json!({"type": "cell", "code": code, "reset": reset, "valueLimit": request.value_limit}),
    );
    let done = kernel.attend(sandbox, run, &before).await;
    if let Some(mut exit) = done {
        if run.is_stopped() {
            kernel.tree.kill_newer_than(&before).await;
            exit.code = None;
        }
        kernel.output.finish(run);
        sandbox.tmp.keep_for(&kernel.tree);
        *slot = Some(kernel);
        return Ok(exit);
    }
    // Its descriptor closes a moment before its status is known.
    let status = timeout(Duration::from_millis(200), kernel.tree.exited()).await.ok();
    kernel.tree.kill().await;
    kernel.output.finish(run);
    run.observe(Observation::InterpreterDied);
    let status = status.filter(|_| !run.is_stopped());
    let (code, signal) = status.map_or((None, None), |status| (status.code(), status.signal()));
    Ok(Exit { code, signal, ..Exit::default() })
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
    inbox: FramedRead<OwnedReadHalf, LinesCodec>,
    /// Written by a task of its own, so that a stuck interpreter cannot hold up its deadline.
    outbox: mpsc::UnboundedSender<Value>,
    _scratch: Scratch,
}

impl Kernel {
    fn new(Loaded(child, scratch): Loaded, output_limit: usize) -> Result<Self, Failure> {
        let control = child.control.ok_or_else(|| Failure::unknown("no control socket"))?;
        let (reader, mut writer) = control.into_split();
        let (outbox, mut messages) = mpsc::unbounded_channel::<Value>();
        spawn_local(async move {
            while let Some(message) = messages.recv().await {
                let _ = writer.write_all(format!("{message}\n").as_bytes()).await;
            }
        });
        Ok(Self {
            tree: child.tree,
            output: Output::new(child.pipes, output_limit),
            inbox: FramedRead::new(reader, LinesCodec::new_with_max_length(MAX_MESSAGE)),
            outbox,
            _scratch: scratch,
        })
    }

    /// Serves one cell. `None` means that the interpreter is dead or must be killed.
    async fn attend(&mut self, sandbox: &Sandbox, run: &Run, before: &Census) -> Option<Exit> {
        let (started, interruptible) = oneshot::channel();
        let mut started = Some(started);
        let tree = Rc::clone(&self.tree);
        let mut out_of_grace = std::pin::pin!(async {
            run.stopped().await;
            let _ = timeout(GRACE, async {
                let _ = interruptible.await;
                interrupt(&tree, before).await;
            })
            .await;
        });
        let mut answers = FuturesUnordered::new();
        let mut images = 0;
        loop {
            let line = tokio::select! {
                line = self.inbox.next() => line?.ok()?,
                () = self.output.forward(run) => continue,
                Some(answer) = answers.next() => {
                    let _ = self.outbox.send(answer);
                    continue;
                }
                _ = tree.exited() => return None,
                () = &mut out_of_grace => return None,
            };
            match serde_json::from_str(&line).ok()? {
                Message::Started => drop(started.take().map(|started| started.send(()))),
                Message::Image(image) => {
                    if images < Image::MAX_PER_CALL && image.data.len() <= Image::MAX_DATA {
                        images += 1;
                        run.send(GuestEvent::Image(image));
                    } else {
                        run.observe(Observation::ImagesDropped);
                    }
                }
                Message::Ask { id, .. } if line.len() > Ask::MAX_BYTES => {
                    let error = format!("a request may be at most {} bytes", Ask::MAX_BYTES);
                    let _ = self.outbox.send(json!({"type": "answer", "id": id, "error": error}));
                }
                Message::Ask { id, request } => {
                    answers.push(relay_answer(
                        id,
                        sandbox.runs.ask(run, Ask::Mcp(request.to_string())),
                    ));
                }
                Message::Done { exit_code, value, value_omitted } => {
                    if value_omitted > 0 {
                        run.observe(Observation::ValueCut { bytes: value_omitted });
                    }
                    return Some(Exit { code: Some(exit_code), value, ..Exit::default() });
                }
            }
        }
    }
}

/// Never returns: the cell ends, or its grace does.
async fn interrupt(tree: &Tree, before: &Census) {
    tree.interrupt();
    loop {
        let killed = tree.kill_newer_than(before).await;
        sleep(Duration::from_millis(200)).await;
        // C's `system` ignores interrupts for as long as its child lives.
        if killed {
            tree.interrupt();
        }
    }
}

async fn relay_answer(id: u64, answer: oneshot::Receiver<Answer>) -> Value {
    let read = async {
        let Answer { request, unfinished: _until_read } = answer.await.ok()?;
        api::read_json::<Result<Value, String>>(request.into_body()).await.ok()
    };
    match read.await.unwrap_or_else(|| Err("the host's answer was lost".to_owned())) {
        Ok(value) => json!({"type": "answer", "id": id, "value": value}),
        Err(error) => json!({"type": "answer", "id": id, "error": error}),
    }
}
