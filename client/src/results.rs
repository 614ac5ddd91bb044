//! The results of commands and cells.

use sandbridge_protocol::{Image, Notice, Outcome};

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

/// The result of a [`Cell`](crate::Cell).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CellResult {
    pub exit: Exit,
    /// The last expression, as the language would show it.
    pub value: Option<String>,
    /// The charts and other pictures that it drew.
    pub images: Vec<Image>,
    pub stdout: String,
    /// The standard error, which includes the traceback if the cell raised.
    pub stderr: String,
    /// What the sandbox observed beside the output, such as variables that were lost.
    pub notices: Vec<Notice>,
}

impl CellResult {
    pub(crate) fn of(outcome: Outcome, images: Vec<Image>) -> Self {
        Self {
            exit: Exit::of(&outcome),
            value: outcome.value,
            images,
            stdout: outcome.stdout,
            stderr: outcome.stderr,
            notices: outcome.notices,
        }
    }
}
