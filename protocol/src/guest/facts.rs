//! What a guest observes. The host puts it into words, since only it knows the settings' names.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{JobId, RefusedWrite};
use crate::{Failure, Language, Stream};

/// A fact that calls for advice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Hint {
    /// A chart or a page was to be shown in a browser.
    NeedsBrowser,
    /// `savefig` was given a blank figure, and saved the last one shown instead.
    SavedShownFigure,
    NewerInterpreter,
    /// A cell wanted input, and had none.
    NeedsInput,
    /// The workspace has a virtual environment whose Python the sandbox lacks.
    ForeignEnvironment,
    /// A cell failed to import something that is not installed.
    MissingModule,
    /// A command or its project names a registry.
    OwnRegistry,
    /// An install failed, and a dependency of it is in a Git repository.
    GitDependency,
}

/// The versions of a live interpreter that are supported, and tested.
pub struct Versions {
    name: &'static str,
    pub oldest: [u32; 2],
    /// Without a minor version, it takes in all.
    pub newest: &'static [u32],
}

impl Versions {
    pub fn of(language: Language) -> Self {
        if language == Language::Python {
            Self { name: "Python", oldest: [3, 9], newest: &[3, 15] }
        } else {
            Self { name: "Node", oldest: [20, 6], newest: &[26] }
        }
    }
}

impl fmt::Display for Versions {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dotted = |parts: &[u32]| parts.iter().map(u32::to_string).collect::<Vec<_>>().join(".");
        write!(formatter, "{} {} to {}", self.name, dotted(&self.oldest), dotted(self.newest))
    }
}

/// A fact about a run. The host puts it into words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Observation {
    TimedOut,
    Cancelled,
    /// A job was stopped on request.
    Stopped,
    /// It was stopped when it would have become a job.
    TooManyJobs,
    OutputCut {
        stream: Stream,
        bytes: u64,
    },
    ValueCut {
        bytes: u64,
    },
    ImagesDropped,
    OutOfMemory,
    TooManyProcesses,
    DiskFull,
    /// The disk that holds a directory of the user's has reached its floor of free space.
    UsersDiskFull,
    /// The interpreter died during this cell.
    InterpreterDied,
    /// The interpreter had died before this cell, which ran in a new one.
    InterpreterReplaced,
}

/// Why a run has not begun.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Obstacle {
    /// An earlier cell has the interpreter.
    Cell,
    /// One that has become this job has it.
    Job(JobId),
    /// As many runs are going as the limits have room for.
    Room,
    /// The guest is finding out what fills the disk.
    Disk,
    /// Its libraries are being installed.
    Install,
    /// Python's saved variables are being loaded.
    Variables,
}

/// A request that was not carried out. Without a `cause`, it is a [`Failure`] on the wire.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refusal {
    #[serde(flatten)]
    pub failure: Failure,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Box<Cause>>,
}

impl Refusal {
    /// A refusal that the host will put into words of its own. `words` describe it inside the guest.
    pub fn because(cause: Cause, words: impl Into<String>) -> Self {
        Self { failure: Failure::refused(words), cause: Some(Box::new(cause)) }
    }
}

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        Self { failure, cause: None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "is")]
pub enum Cause {
    DiskFull,
    UsersDiskFull,
    Protected(RefusedWrite),
    TooManyProcesses,
    TooManyJobs,
    NoSuchJob,
    /// The run gave up its place in a queue.
    Waited {
        behind: Obstacle,
    },
    /// `said` is the end of the installer's output.
    Install {
        libraries: Vec<String>,
        observed: Vec<Observation>,
        said: String,
    },
}

impl Cause {
    /// The most that an installer's `said` holds.
    pub const MAX_SAID: usize = 3000;
}
