//! A run, from its request to its exit.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Ask, Hint, JobId, Observation, Obstacle, Page, Refusal, Variables};
use crate::{Image, Language, Mode, Rules, Stream};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunRequest {
    pub language: Language,
    pub task: Task,
    /// Counted from when the code begins.
    pub timeout_ms: u64,
    /// Bytes to return of each stream.
    pub output_limit: usize,
    pub value_limit: usize,
    /// Whether its processes may use the package mirror.
    pub packages: bool,
    /// Whether to keep what a terminal would show rather than the bytes, and to send drafts.
    pub as_on_terminal: bool,
    /// How long it may wait for its turn.
    pub queue_timeout_ms: u64,
    /// Packages to install first.
    pub libraries: Vec<String>,
    pub install_timeout_ms: u64,
    pub input: Input,
    /// If the run is still going after this long, it becomes a job.
    pub wait_ms: Option<u64>,
    /// Whether, at the limit on jobs, it goes on as part of its call rather than be stopped.
    pub may_keep_waiting: bool,
}

impl RunRequest {
    /// An install counts as a script.
    pub fn mode(&self) -> Mode {
        match self.task {
            Task::Code { mode, .. } => mode,
            Task::Install { .. } | Task::Layer => Mode::Script,
        }
    }

    pub fn rules(&self) -> Rules {
        self.mode().rules()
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
            ..*self
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Task {
    Code {
        mode: Mode,
        code: String,
    },
    Install {
        libraries: Vec<String>,
    },
    /// Builds `layer` in the workspace, to the terms of an [`LayerSpec`](super::Order) that are the run's input.
    Layer,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Input {
    #[default]
    Empty,
    /// This, and then end of file.
    Text(String),
    /// It stays open, and the run becomes a job as soon as it goes quiet.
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
    /// The rows that may yet be drawn over, or an installer's latest. They are not output.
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
    /// The output since the request was a page of a job's.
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
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Exit {
    pub code: Option<i32>,
    pub signal: Option<i32>,
    pub duration_ms: u64,
    pub value: Option<String>,
    pub observed: Vec<Observation>,
    pub hints: BTreeSet<Hint>,
    /// The job that it had to wait for.
    pub waited_for: Option<JobId>,
    /// The job that it is kept as, so that output which was cut can still be read.
    pub kept_as: Option<JobId>,
    /// The saved variables that were loaded for this cell.
    pub variables: Option<Box<Variables>>,
}
