//! The results of commands, processes and cells.

use std::time::Duration;

use sandbridge_protocol::{Exception, Failure, Image, Notice, NoticeKind, Outcome};

use crate::Error;

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// It ended by itself, with this status. A cell that raises has 1.
    Code(i32),
    /// This signal ended it.
    Signal(i32),
    /// The sandbox stopped it: at its timeout, at a limit or on request. A notice says which.
    Stopped,
}

impl Exit {
    /// Whether it ended by itself with the status 0.
    pub fn success(self) -> bool {
        self == Self::Code(0)
    }

    pub(crate) fn of(outcome: &Outcome) -> Self {
        match (outcome.signal, outcome.exit_code) {
            (Some(signal), _) => Self::Signal(signal),
            (None, -1) => Self::Stopped,
            (None, code) => Self::Code(code),
        }
    }
}

/// The result of a [`Command`](crate::Command).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CommandResult {
    pub exit: Exit,
    /// The standard output. If it passes the bridge's limit, only its start and end are kept, and a notice says so.
    pub stdout: String,
    pub stderr: String,
    /// What the sandbox observed beside the output, such as a limit that was reached.
    pub notices: Vec<Notice>,
}

impl CommandResult {
    pub(crate) fn of(outcome: Outcome) -> Self {
        let exit = Exit::of(&outcome);
        Self { exit, stdout: outcome.stdout, stderr: outcome.stderr, notices: outcome.notices }
    }
}

/// The result of a [`Process`](crate::Process).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ProcessResult {
    pub exit: Exit,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// The processor time of the process, and of those of its descendants that ended before it.
    pub cpu_time: Duration,
    /// The most bytes that any one of them had in memory.
    pub peak_memory: u64,
    /// What the sandbox observed beside the output, such as a limit that was reached.
    pub notices: Vec<Notice>,
}

impl ProcessResult {
    pub(crate) fn of(outcome: Outcome) -> Self {
        let usage = outcome.usage.unwrap_or_default();
        Self {
            exit: Exit::of(&outcome),
            stdout: Vec::new(),
            stderr: Vec::new(),
            cpu_time: Duration::from_micros(usage.cpu_micros),
            peak_memory: usage.peak_memory,
            notices: outcome.notices,
        }
    }
}

/// Fails if a call that was to give its whole output has not: it passed its limit, or its sandbox stopped.
pub(crate) fn check_whole(outcome: &Outcome) -> Result<(), Error> {
    let cut = outcome.notices.iter().find(|notice| notice.kind == NoticeKind::Truncated);
    match (&outcome.error, cut) {
        (Some(_), Some(cut)) => Err(Error::OutputNotWhole(cut.message.clone())),
        (Some(error), None) if !outcome.has_notice(NoticeKind::Timeout) => {
            Err(Error::Failed(Failure::unknown(error)))
        }
        _ => Ok(()),
    }
}

/// The result of a [`Cell`](crate::Cell).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CellResult {
    pub exit: Exit,
    /// The last expression, as the language would show it.
    pub value: Option<String>,
    /// What it raised, or threw.
    pub exception: Option<Exception>,
    /// The charts and other pictures that it drew.
    pub images: Vec<Image>,
    pub stdout: String,
    /// The standard error, which includes the traceback if the cell raised.
    pub stderr: String,
    /// What the sandbox observed beside the output, such as variables that were lost.
    pub notices: Vec<Notice>,
}

impl CellResult {
    pub(crate) fn of(outcome: Outcome, images: Vec<Image>, output: [Vec<u8>; 2]) -> Self {
        let [stdout, stderr] = output.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self {
            exit: Exit::of(&outcome),
            value: outcome.value,
            exception: outcome.exception,
            images,
            stdout,
            stderr,
            notices: outcome.notices,
        }
    }
}
