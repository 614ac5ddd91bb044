//! Runs code as a fresh process.
//!
//! Python and Node start behind a gate: they load, then wait for a byte before opening their
//! source. That lets one be started before its code is known, as a spare.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::{Duration, Instant};

use sandbridge_protocol::Language;
use sandbridge_protocol::guest::{Exit, Expected, Hint, Observation, Refusal, RunRequest, Task};
use tokio::time::timeout;

use super::launcher::{Launcher, cannot_start};
use crate::layout::{Gate, Recipe};
use crate::output::Output;
use crate::process::{Child, Launch, Stdin};
use crate::runs::Run;

/// How long to keep reading output after the process exits, as `> >(tee log)` needs.
/// What a background process writes later is not kept.
const TRAILING_OUTPUT: Duration = Duration::from_millis(100);

/// The same for output that must be whole, for as long as a process that is left is at work.
const TRAILING_WHOLE_OUTPUT: Duration = Duration::from_secs(2);

/// What kind of fresh process `request` needs, if it needs one.
pub fn kind_of(request: &RunRequest) -> Option<Expected> {
    let is_script = matches!(request.task, Task::Code { .. }) && !request.rules().is_cell;
    is_script.then(|| expected(request))
}

fn expected(request: &RunRequest) -> Expected {
    Expected { mode: request.mode(), language: request.language, packages: request.packages }
}

pub async fn run(
    launcher: &Launcher,
    run: &Run,
    code: &str,
    spare: Option<Gated>,
) -> Result<Exit, Refusal> {
    let child = if let Some(spare) = spare {
        fs::write(&spare.source, code).map_err(cannot_start)?;
        spare.child
    } else {
        let stdin = run.input.borrow_mut().take_stdin().map_err(cannot_start)?;
        let (launch, source) = prepare(launcher, expected(&run.request), stdin)?;
        fs::write(source, code).map_err(cannot_start)?;
        launcher.spawn(launch)?
    };
    attend(run, child).await
}

/// Opens the gate of `child`, if it has one, and keeps its output until it exits or `run` is stopped.
pub async fn attend(run: &Run, Child { tree, outputs, control }: Child) -> Result<Exit, Refusal> {
    if let Some(gate) = control {
        // The write fails if the interpreter has already died. Its output says why, so the error is ignored.
        let _ = rustix::io::write(gate, b"g");
    }
    run.begin_in(&tree);
    let output = Output::start(outputs, Rc::clone(&run.transcript));
    let status = tokio::select! {
        status = tree.exited(), if output.is_ok() => Some(status),
        () = run.stopped(), if output.is_ok() => None,
        else => None,
    };
    if run.has_observed(Observation::Stopped) {
        tree.terminate().await;
    }
    if status.is_none() {
        tree.kill().await;
    }
    let output = output.map_err(cannot_start)?;
    let exited = Instant::now();
    while timeout(TRAILING_OUTPUT, output.closed()).await.is_err()
        && run.request.whole_limit.is_some()
    {
        let is_at_work = run.transcript.writes().borrow().elapsed() < TRAILING_OUTPUT
            || tree.living().iter().any(|process| process.resting_at.is_none());
        if !is_at_work || exited.elapsed() > TRAILING_WHOLE_OUTPUT {
            run.hint(Hint::OutputLeftOpen);
            break;
        }
    }
    output.redirect(None);
    let (code, signal) = status.map_or((None, None), |status| (status.code(), status.signal()));
    Ok(Exit { code, signal, ..Exit::default() })
}

/// Prepares a fresh process of this `kind`. Also returns the path to which its source must be written.
fn prepare(
    launcher: &Launcher,
    kind: Expected,
    stdin: Stdin,
) -> Result<(Launch, PathBuf), Refusal> {
    let layout = &launcher.layout;
    let language = kind.language;
    let recipe = Recipe::of(kind.language);
    let wants_bash = language == Language::Shell && kind.mode.rules().prefers_bash;
    let bash = wants_bash.then(|| layout.find("bash")).flatten();
    let program = bash.map_or_else(|| layout.runtime(language), Ok)?;
    let mut launch = launcher.prepare(program, kind.packages, stdin)?;
    launch.command.args(recipe.arguments);
    let ours = |name| layout.runtime_file(language, name).map_err(cannot_start);
    match recipe.gate {
        Some(Gate::Site(file)) => {
            let mut path = ours(file)?.with_file_name("").into_os_string();
            if let Some(users) = launcher.setup.env.get("PYTHONPATH") {
                path.push(format!(":{users}"));
            }
            launch.command.env("PYTHONPATH", path);
        }
        Some(Gate::Launcher(file)) => _ = launch.command.arg(ours(file)?),
        None => {}
    }
    let source = launch.scratch.join(recipe.source);
    launch.command.arg(&source);
    launch.has_control = recipe.gate.is_some();
    Ok((launch, source))
}

/// An interpreter that waits at the gate. It has never run anyone's code, and exits if this is dropped.
pub struct Gated {
    pub child: Child,
    source: PathBuf,
}

impl Gated {
    /// Starts an interpreter that waits at the gate. Gives `None` if the language has no gate, or if starting fails.
    pub fn start(launcher: &Launcher, kind: Expected) -> Option<Self> {
        Recipe::of(kind.language).gate?;
        let (launch, source) = prepare(launcher, kind, Stdin::Empty).ok()?;
        Some(Self { child: launcher.spawn(launch).ok()?, source })
    }
}
