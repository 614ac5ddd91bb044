//! Runs code as a fresh process.
//!
//! Python and Node start behind a gate: they load, then wait for a byte before opening their
//! source. That lets one be started before its code is known, as a spare.

use std::cell::RefCell;
use std::fs;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Command;
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use sandbridge_protocol::guest::{Exit, Expected, RunRequest, Task};
use sandbridge_protocol::{Failure, Language, Mode};
use tokio::task::spawn_local;
use tokio::time::timeout;

use crate::environment;
use crate::layout::Scratch;
use crate::output::Output;
use crate::process::{Child, Tree};
use crate::run::Run;
use crate::sandbox::Sandbox;

/// How long output may trail the exit, as from `> >(tee log)`. A background job gets no longer.
const TRAILING_OUTPUT: Duration = Duration::from_millis(100);

/// What kind of fresh process `request` needs, if it needs one.
pub fn kind_of(request: &RunRequest) -> Option<Expected> {
    match request.task {
        Task::Code { mode: mode @ (Mode::Exec | Mode::Script | Mode::Terminal), .. } => {
            Some(Expected { mode, language: request.language, packages: request.packages })
        }
        Task::Code { .. } | Task::Install { .. } => None,
    }
}

pub async fn run(
    sandbox: &Sandbox,
    run: &Run,
    code: &str,
    spare: Option<Gated>,
) -> Result<Exit, Failure> {
    let kind = kind_of(&run.request).ok_or_else(|| Failure::invalid("not a script"))?;
    let (child, scratch) = if is_gated(kind.language) {
        let gated = spare.map_or_else(|| Gated::start(sandbox, kind), Ok)?;
        gated.open(code).map_err(cannot_start)?
    } else {
        let script = Script::new(sandbox, kind)?;
        fs::write(&script.source, code).map_err(cannot_start)?;
        (spawn(sandbox, script.command, false)?, script.scratch)
    };
    let exit = attend(run, child).await;
    // After a failure it goes at once, since it may be what filled the disk.
    if exit.code == Some(0) {
        sandbox.spent.borrow_mut().push(scratch);
    }
    Ok(exit)
}

pub fn spawn(sandbox: &Sandbox, command: Command, with_control: bool) -> Result<Child, Failure> {
    // Where the workspace is no mount point, earlier code can have removed it.
    let _ = fs::create_dir(&sandbox.layout.workspace);
    let file_size = (!sandbox.setup.workspace_is_users).then_some(sandbox.setup.limits.disk);
    sandbox.processes.spawn(command, with_control, file_size).map_err(cannot_start)
}

#[expect(clippy::needless_pass_by_value, reason = "made for `map_err`")]
pub fn cannot_start(error: io::Error) -> Failure {
    Failure::refused(format!("the code could not be started: {error}"))
}

/// Passes on the output of `child` until it exits or `run` is stopped.
pub async fn attend(run: &Run, child: Child) -> Exit {
    let Child { tree, pipes, .. } = child;
    run.tree.replace(Some(Rc::clone(&tree)));
    let mut output = Output::new(pipes, &run.request);
    let status = loop {
        tokio::select! {
            () = output.forward(run) => {}
            status = tree.exited() => break Some(status),
            () = run.stopped() => break None,
        }
    };
    if status.is_some() {
        let trailing = async {
            while !output.is_closed() {
                output.read().await;
            }
        };
        let _ = timeout(TRAILING_OUTPUT, trailing).await;
    } else {
        tree.kill().await;
    }
    output.finish(run);
    output.discard();
    let (code, signal) = status.map_or((None, None), |status| (status.code(), status.signal()));
    Exit { code, signal, ..Exit::default() }
}

fn is_gated(language: Language) -> bool {
    matches!(language, Language::Python | Language::JavaScript)
}

struct Script {
    command: Command,
    source: PathBuf,
    scratch: Scratch,
}

impl Script {
    fn new(sandbox: &Sandbox, kind: Expected) -> Result<Self, Failure> {
        let (layout, language) = (&sandbox.layout, kind.language);
        let wants_bash = language == Language::Shell && kind.mode != Mode::Exec;
        let bash = wants_bash.then(|| layout.find("bash")).flatten();
        let program = bash.map_or_else(|| layout.runtime(language), Ok)?;
        let scratch = Scratch::create(layout).map_err(cannot_start)?;
        let mut command = environment::command(sandbox, program, &scratch, kind.packages);
        let ours = |name| layout.runtime_file(language, name).map_err(cannot_start);
        let source = scratch.join(match language {
            Language::Python => {
                let mut path = ours("gate/sitecustomize.py")?.with_file_name("").into_os_string();
                if let Some(users) = sandbox.setup.env.get("PYTHONPATH") {
                    path.push(format!(":{users}"));
                }
                command.env("PYTHONPATH", path);
                "main.py"
            }
            Language::JavaScript => {
                command.arg(ours("run.cjs")?);
                "main.js"
            }
            Language::Go => {
                command.arg("run");
                "main.go"
            }
            _ => "main.sh",
        });
        command.arg(&source);
        Ok(Self { command, source, scratch })
    }
}

/// An interpreter that waits at the gate. It has never run anyone's code.
pub struct Gated {
    kind: Expected,
    child: Child,
    source: PathBuf,
    scratch: Scratch,
    packages_stamp: Option<SystemTime>,
}

impl Gated {
    fn start(sandbox: &Sandbox, kind: Expected) -> Result<Self, Failure> {
        let packages_stamp = sandbox.layout.packages_stamp(kind.language);
        let Script { command, source, scratch } = Script::new(sandbox, kind)?;
        Ok(Self { kind, child: spawn(sandbox, command, true)?, source, scratch, packages_stamp })
    }

    fn open(mut self, code: &str) -> io::Result<(Child, Scratch)> {
        fs::write(&self.source, code)?;
        if let Some(gate) = self.child.control.take() {
            // An interpreter that died on the way here says why through its output.
            let _ = rustix::io::write(gate, b"g");
        }
        Ok((self.child, self.scratch))
    }
}

/// At most one interpreter started ahead of time. Dropping it closes its gate, and it exits.
#[derive(Default)]
pub struct Spare(RefCell<Option<Gated>>);

impl Spare {
    const LIFE: Duration = Duration::from_secs(90);

    /// Gives the spare if it is as good as a fresh start. Otherwise it is dropped, since the run
    /// that is starting may change what a fresh start would see.
    pub fn take(&self, sandbox: &Sandbox, kind: Option<Expected>) -> Option<Gated> {
        self.0.take().filter(|spare| {
            Some(spare.kind) == kind
                && spare.child.tree.is_running()
                && spare.packages_stamp == sandbox.layout.packages_stamp(spare.kind.language)
        })
    }

    pub fn prepare(sandbox: &Rc<Sandbox>, kind: Expected) {
        if !is_gated(kind.language) || sandbox.runs.count() > 0 {
            return;
        }
        let Ok(spare) = Gated::start(sandbox, kind) else { return };
        spawn_local(Self::expire(Rc::clone(sandbox), Rc::clone(&spare.child.tree)));
        sandbox.spare.0.replace(Some(spare));
    }

    async fn expire(sandbox: Rc<Sandbox>, tree: Rc<Tree>) {
        let _ = timeout(Self::LIFE, tree.exited()).await;
        sandbox.spare.0.borrow_mut().take_if(|spare| Rc::ptr_eq(&spare.child.tree, &tree));
    }
}
