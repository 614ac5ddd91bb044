//! Runs code as a fresh process.
//!
//! Python, Node and bash can start behind a gate: they load, then wait for a byte before opening their
//! source. That lets one be started before its code is known, as a spare.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::{Duration, Instant};

use sandbridge_protocol::guest::{
    self as wire, Exit, Expected, Hint, Observation, Refusal, RunRequest, Task,
};
use sandbridge_protocol::{Failure, Language};
use tokio::time::timeout;

use super::launcher::{Launcher, cannot_start};
use crate::layout::{Gate, Layout, Recipe};
use crate::output::Output;
use crate::process::{Child, Launch};
use crate::runs::{Input, Run};

/// How long to keep reading output after the process exits, as `> >(tee log)` needs.
/// What a background process writes later is not kept.
const TRAILING_OUTPUT: Duration = Duration::from_millis(100);

/// The same for output that must be whole, for as long as a process that is left is at work.
const TRAILING_WHOLE_OUTPUT: Duration = Duration::from_secs(2);

/// The variables that make bash ignore its gate or give up waiting there, or let the gate show in the output.
const AFFECT_BASH_ENV: [&str; 4] = ["BASH_ENV", "POSIXLY_CORRECT", "SHELLOPTS", "TMOUT"];

/// The kind of spare that could serve `request`, if any could.
pub fn kind_of(request: &RunRequest) -> Option<Expected> {
    let is_script = matches!(request.task, Task::Code { .. }) && !request.rules().is_cell;
    let is_input_known = matches!(request.input, wire::Input::Empty | wire::Input::Text(_));
    (is_script && is_input_known).then(|| expected(request))
}

fn expected(request: &RunRequest) -> Expected {
    Expected {
        mode: request.mode(),
        language: request.language,
        packages: request.packages,
        has_input: request.input != wire::Input::Empty,
    }
}

/// Starts `code` in `spare` if there is one, and otherwise in a new process. It waits at its gate, if it has one.
pub fn start(
    launcher: &Launcher,
    run: &Run,
    code: &str,
    spare: Option<Gated>,
) -> Result<Child, Refusal> {
    // A spare cannot be given its files if earlier code has removed its directory.
    if let Some(child) = spare.and_then(|spare| spare.give(code, &run.request.input).ok()) {
        return Ok(child);
    }
    let kind = expected(&run.request);
    // The other gates also set up their interpreters, so they are needed even when nothing is waited for.
    let gate = Recipe::of(kind.language).gate.filter(|gate| !matches!(gate, Gate::BashEnv(_)));
    let (launch, source) = prepare(launcher, kind, gate, &mut run.input.borrow_mut())?;
    fs::write(source, code).map_err(cannot_start)?;
    launcher.spawn(launch)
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

/// The program that runs a script of this `kind`.
pub fn interpreter(layout: &Layout, kind: Expected) -> Result<PathBuf, Failure> {
    let wants_bash = kind.language == Language::Shell && kind.mode.rules().prefers_bash;
    let bash = wants_bash.then(|| layout.find("bash")).flatten();
    bash.map_or_else(|| layout.runtime(kind.language), Ok)
}

/// Prepares a fresh process of this `kind`. Also returns the path to which its source must be written.
fn prepare(
    launcher: &Launcher,
    kind: Expected,
    gate: Option<Gate>,
    input: &mut Input,
) -> Result<(Launch, PathBuf), Refusal> {
    let layout = &launcher.layout;
    let recipe = Recipe::of(kind.language);
    let mut launch = launcher.prepare(interpreter(layout, kind)?, kind.packages, input)?;
    launch.command.args(recipe.arguments);

    let ours = |name| layout.runtime_file(kind.language, name).map_err(cannot_start);
    match gate {
        Some(Gate::Site(file)) => {
            let mut path = ours(file)?.with_file_name("").into_os_string();
            if let Some(users) = launcher.setup.env.get("PYTHONPATH") {
                path.push(format!(":{users}"));
            }
            launch.command.env("PYTHONPATH", path);
        }
        Some(Gate::Launcher(file)) => _ = launch.command.arg(ours(file)?),
        // bash expands this value, so it must not hold the path itself, which the user may have chosen.
        Some(Gate::BashEnv(file)) => {
            launch.command.env("SANDBRIDGE_GATE", ours(file)?).env("BASH_ENV", "$SANDBRIDGE_GATE");
        }
        None => {}
    }
    let source = launch.scratch.join(recipe.source);
    launch.command.arg(&source);
    launch.has_control = gate.is_some();
    Ok((launch, source))
}

/// An interpreter that waits at the gate. It has never run anyone's code, and exits if this is dropped.
pub struct Gated {
    pub child: Child,
    source: PathBuf,
}

impl Gated {
    /// Starts an interpreter that waits at the gate. Gives `None` if it has no gate, or if starting fails.
    pub fn start(launcher: &Launcher, kind: Expected) -> Option<Self> {
        let gate = Recipe::of(kind.language).gate?;
        if let Gate::BashEnv(_) = gate {
            let is_bash = interpreter(&launcher.layout, kind).ok()?.ends_with("bash");
            let is_affected = AFFECT_BASH_ENV.iter().any(|it| launcher.setup.env.contains_key(*it));
            (is_bash && !is_affected).then_some(())?;
        }
        let mut input = if kind.has_input { Input::Text(String::new()) } else { Input::Empty };
        let (launch, source) = prepare(launcher, kind, Some(gate), &mut input).ok()?;
        Some(Self { child: launcher.spawn(launch).ok()?, source })
    }

    /// Writes the source, and fills the file that is the interpreter's stdin already.
    fn give(self, code: &str, input: &wire::Input) -> io::Result<Child> {
        if let wire::Input::Text(text) = input {
            let stdin = self.source.with_file_name(Input::FILE);
            File::options().write(true).open(stdin)?.write_all(text.as_bytes())?;
        }
        fs::write(self.source, code).map(|()| self.child)
    }
}
