//! Snapshots, and what comes back when a session wakes.

use serde::{Deserialize, Serialize};

use super::{JobInfo, Survey};

/// The header that gives the id of a snapshot's parent, if it builds on one.
pub const PARENT: &str = "x-parent";
/// The header that gives the number of changes in a snapshot.
pub const CHANGES: &str = "x-changes";

/// Asks for a snapshot of the sandbox's files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Capture {
    pub id: u64,
    /// The id of an earlier snapshot, if only the changes since then are wanted.
    /// A guest that has forgotten that snapshot sends everything.
    pub parent: Option<u64>,
    /// Whether to include packages and saved variables as well as the workspace.
    pub is_whole_session: bool,
    /// The size limit in bytes. It applies both to the files in total and to the snapshot itself.
    pub limit: u64,
}

/// What a session kept and lost while it slept.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Woken {
    /// The saved variables, which will be loaded for Python's next cell.
    pub variables: Option<Variables>,
    /// Python packages that were removed, because they had been installed for another interpreter.
    pub lost_packages: Vec<String>,
    /// The jobs that were kept because they had not been read to their end.
    pub unread_jobs: Vec<JobInfo>,
    /// Where the private directory's contents were moved, if they kept the sandbox from starting.
    pub set_aside: Option<String>,
    /// What the session had that could not come with it, if that was noted.
    pub left_behind: Option<LeftBehind>,
}

/// What a session had, as it fell asleep or was forked, that no snapshot holds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct LeftBehind {
    pub had_javascript: bool,
    pub had_tmp_files: bool,
    /// The start of each run that was cut off before a result had told of it, and whether it was a Python cell.
    pub cut_off: Vec<(String, bool)>,
    /// Its jobs and its background processes.
    pub survey: Survey,
}

/// How many of Python's variables were kept, and which were lost.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Variables {
    pub kept: usize,
    /// The variables that were lost, at most [`Self::MAX_NAMED`] of them.
    pub lost: Vec<Lost>,
    /// How many more variables were lost than `lost` lists.
    pub unnamed: usize,
    /// The values and libraries that are back but differ, each with how.
    pub changed: Vec<Lost>,
    /// Why all the variables were lost, if not even their names are known.
    pub failure: Option<Loss>,
}

impl Variables {
    pub const MAX_NAMED: usize = 500;
    pub const MAX_CHANGED: usize = 50;
    pub const MAX_NAME: usize = 80;

    /// Makes a report, shortening `lost` and each name in it so that the report fits in any reply.
    pub fn new(
        kept: usize,
        mut lost: Vec<Lost>,
        mut changed: Vec<Lost>,
        failure: Option<Loss>,
    ) -> Self {
        let unnamed = lost.drain(lost.len().min(Self::MAX_NAMED)..).count();
        changed.truncate(Self::MAX_CHANGED);
        for Lost { name, .. } in lost.iter_mut().chain(&mut changed) {
            name.truncate(name.floor_char_boundary(Self::MAX_NAME));
        }
        Self { kept, lost, unnamed, changed, failure }
    }
}

/// A variable that could not be saved or loaded, and why.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lost {
    pub name: String,
    pub why: Loss,
}

/// Why a variable could not be saved or loaded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Loss {
    TooLarge,
    TooSlow,
    Crashed,
    /// A cell would not stop, and so its interpreter was killed.
    Busy,
    /// The cell that the variables were to be loaded for asked for a reset.
    Reset,
    /// The variable holds code that was compiled by another version of Python.
    OtherPython,
    /// The variable shares an object with another that was lost.
    Shared,
    /// Any other error, with its message.
    #[serde(untagged)]
    Error(String),
}
