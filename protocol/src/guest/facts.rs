//! What a guest observes. The host puts it into words, since only it knows the settings' names.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{JobId, RefusedWrite};
use crate::{Failure, Language, Stream};

/// Something that happened in a run, about which the host gives the caller advice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Hint {
    /// The code tried to show a chart or a page in a browser.
    NeedsBrowser,
    /// `savefig` was given a blank figure, and saved the last one shown instead.
    SavedShownFigure,
    NewerInterpreter,
    /// A cell tried to read input, but was given none.
    NeedsInput,
    /// The workspace has a virtual environment whose Python the sandbox lacks.
    ForeignEnvironment,
    /// A cell failed to import something that is not installed.
    MissingModule,
    /// A JavaScript cell has TypeScript that Node could not take out.
    TypeScript,
    /// An install command, or its project's settings, names a package registry of its own.
    OwnRegistry,
    /// A process that a run left behind can still write to output that was to be whole.
    OutputLeftOpen,
}

/// The versions of a live interpreter that are supported, and tested.
pub struct Versions {
    name: &'static str,
    pub oldest: [u32; 2],
    /// The newest version. If it has no minor version, every minor version is included.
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
    /// The run was stopped when it would have become a job, because the session was at its limit on jobs.
    TooManyJobs,
    OutputCut {
        stream: Stream,
        bytes: u64,
    },
    ExceptionCut {
        bytes: u64,
    },
    ValueCut {
        bytes: u64,
    },
    /// Output that had to be whole is not, because it passed this limit or the disk had no room for it.
    OutputNotWhole {
        limit: u64,
    },
    /// The run passed its own limit on memory.
    OverOwnMemory {
        limit: u64,
    },
    /// There were more pictures than a result may hold.
    ImagesDropped,
    /// A picture was cut short or damaged, or too large to decode.
    ImageUnreadable,
    OutOfMemory,
    /// A cell was refused memory, and its interpreter lives on.
    MemoryRefused,
    TooManyProcesses,
    DiskFull,
    /// The disk that holds one of the user's directories is down to the free space that must be left on it.
    UsersDiskFull,
    /// The interpreter died during this cell.
    InterpreterDied,
    /// The interpreter had died before this cell, which ran in a new one.
    InterpreterReplaced,
}

/// Why a run has not begun.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Obstacle {
    /// An earlier cell is using the interpreter.
    Cell,
    /// An earlier cell, which has become this job, is using the interpreter.
    Job(JobId),
    /// As many runs are going as the limit on processes allows.
    Room,
    /// The guest is finding out which process is filling the disk.
    Disk,
    /// The run's libraries are being installed.
    Install,
    /// Python's saved variables are being loaded.
    Variables,
}

/// Why a request was not carried out. Without a `cause`, its JSON is the same as a [`Failure`]'s.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refusal {
    #[serde(flatten)]
    pub failure: Failure,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Box<Cause>>,
}

impl Refusal {
    /// Makes a refusal whose message the host will write from `cause`. `words` is the message used inside the guest.
    pub fn because(cause: Cause, words: impl Into<String>) -> Self {
        Self { failure: Failure::refused(words), cause: Some(Box::new(cause)) }
    }
}

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        Self { failure, cause: None }
    }
}

/// The reason for a `Refusal`, in a form from which the host can write its own message.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "is")]
pub enum Cause {
    DiskFull,
    UsersDiskFull,
    Protected(RefusedWrite),
    TooManyProcesses,
    TooManyJobs,
    NoSuchJob,
    /// The run waited too long for its turn, and gave up.
    Waited {
        behind: Obstacle,
    },
    /// Installing `libraries` failed. `said` is the end of the installer's output.
    Install {
        libraries: Vec<String>,
        observed: Vec<Observation>,
        said: String,
    },
}

impl Cause {
    /// The most bytes of an installer's output that `said` holds.
    pub const MAX_SAID: usize = 3000;
}
