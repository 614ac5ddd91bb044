//! A run, from its request to its exit.

use std::collections::BTreeSet;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{Ask, Hint, JobId, Observation, Obstacle, Page, Refusal, Variables};
use crate::{Budget, Exception, Image, Language, Mode, Program, Rules, Stream, Usage, base64_text};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(clippy::struct_excessive_bools, reason = "independent switches")]
pub struct RunRequest {
    pub language: Language,
    pub task: Task,
    /// How long the run may take, counted from when its code begins.
    pub timeout_ms: u64,
    /// The most bytes to return of each stream.
    pub output_limit: usize,
    /// If this is set, the output is sent whole, as bytes. The run is stopped once a stream is longer than this.
    #[serde(default)]
    pub whole_limit: Option<u64>,
    /// The most bytes of a cell's value, and of each part of its exception.
    pub value_limit: usize,
    pub budget: Budget,
    /// Whether output that is cut is kept as a job.
    pub keeps_output: bool,
    /// Whether its processes may use the package mirror.
    pub packages: bool,
    /// Whether to keep what a terminal would show rather than the bytes, and to send drafts.
    pub as_on_terminal: bool,
    /// How long the run may wait for its turn.
    pub queue_timeout_ms: u64,
    /// Packages to install first.
    pub libraries: Vec<String>,
    pub install_timeout_ms: u64,
    pub input: Input,
    /// If the run is still going after this long, it becomes a job.
    pub wait_ms: Option<u64>,
    /// Whether the run stays part of its call, rather than being stopped, if the session has no room for another job.
    pub may_keep_waiting: bool,
}

impl RunRequest {
    /// The mode that the run follows. Installs and layer builds count as scripts.
    pub fn mode(&self) -> Mode {
        match self.task {
            Task::Code { mode, .. } => mode,
            Task::Program(_) => Mode::Raw,
            Task::Install { .. } | Task::Layer => Mode::Script,
        }
    }

    pub fn rules(&self) -> Rules {
        self.mode().rules()
    }

    /// The run's own limit on memory, if it has one.
    pub fn max_memory(&self) -> Option<u64> {
        if let Task::Program(program) = &self.task { program.max_memory } else { None }
    }

    /// The run that installs this one's libraries.
    #[must_use]
    pub fn install(&self) -> Self {
        Self {
            task: Task::Install { libraries: self.libraries.clone() },
            timeout_ms: self.install_timeout_ms,
            libraries: Vec::new(),
            input: Input::Empty,
            wait_ms: None,
            budget: Budget::default(),
            keeps_output: false,
            whole_limit: None,
            as_on_terminal: self.rules().as_on_terminal,
            ..*self
        }
    }
}

/// What a run is to do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Task {
    Code {
        mode: Mode,
        code: String,
    },
    Program(Program),
    Install {
        libraries: Vec<String>,
    },
    /// Builds a layer in the workspace's `layer` directory.
    /// The run's input is the `terms` of a [`LayerSpec`](super::LayerSpec).
    Layer,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Input {
    #[default]
    Empty,
    /// This text, followed by end of file.
    Text(String),
    /// A pipe, which [`Endpoint::Input`](super::Endpoint::Input) fills.
    Pipe,
    /// A terminal that stays open. The run becomes a job as soon as it goes quiet.
    Terminal,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum GuestEvent {
    Waiting(Obstacle),
    /// The wait is over, and the run's timeout counts from now.
    Started,
    Output {
        stream: Stream,
        text: String,
    },
    Bytes {
        stream: Stream,
        #[serde(with = "base64_text")]
        data: Bytes,
    },
    /// Rows that may still be drawn over, or an installer's latest lines. They show progress, and are not output.
    Draft {
        text: String,
    },
    Image(Image),
    Ask {
        id: u64,
        ask: Ask,
    },
    Exit(Exit),
    Failed(Refusal),
    /// Ends one page of a job's output. The `Output` events before it in this reply are the page's text.
    Page(Box<Page>),
    /// What the request waited for has happened, or its time is up.
    Ready {
        is_running: bool,
    },
    /// The guest cannot go on, and is ending the sandbox.
    Ending {
        cause: String,
    },
}

impl GuestEvent {
    pub const MAX_DRAFT: usize = 1000;
    /// The size of the `Bytes` events in which a long output is sent.
    pub const MAX_BYTES: usize = 256 << 10;
}

/// How a run ended.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Exit {
    pub code: Option<i32>,
    pub signal: Option<i32>,
    pub duration_ms: u64,
    pub value: Option<String>,
    pub exception: Option<Box<Exception>>,
    pub usage: Option<Usage>,
    pub observed: Vec<Observation>,
    pub hints: BTreeSet<Hint>,
    /// The workspace's modules whose files have changed since the interpreter loaded them.
    pub stale_modules: Vec<String>,
    /// The job that the run had to wait for, if any.
    pub waited_for: Option<JobId>,
    /// The job under which the run is kept if its output was cut, so that the rest can still be read.
    pub kept_as: Option<JobId>,
    /// The saved variables that were loaded for this cell.
    pub variables: Option<Box<Variables>>,
}
