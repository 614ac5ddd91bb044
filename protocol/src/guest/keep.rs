//! Snapshots, and what comes back when a session wakes.

use serde::{Deserialize, Serialize};

/// On a snapshot that builds on another: that one's id.
pub const PARENT: &str = "x-parent";
/// On a snapshot: how many changes it holds.
pub const CHANGES: &str = "x-changes";

/// Asks for a snapshot of the sandbox's files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Capture {
    pub id: u64,
    /// Only the changes since this one are wanted. A guest that has forgotten it gives everything.
    pub parent: Option<u64>,
    /// Whether it takes in packages and saved variables, beside the workspace.
    pub is_whole_session: bool,
    /// In bytes, for the files and for the snapshot.
    pub limit: u64,
}

/// What a session has as it wakes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Woken {
    /// Those that wait for Python's next cell.
    pub variables: Option<Variables>,
    /// Python packages that were installed for another interpreter.
    pub lost_packages: Vec<String>,
    /// Where the private directory's contents were moved, since they kept the sandbox from starting.
    pub set_aside: Option<String>,
}

/// How Python's variables have fared.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Variables {
    pub kept: usize,
    /// At most [`Self::MAX_NAMED`].
    pub lost: Vec<Lost>,
    /// How many more were lost.
    pub unnamed: usize,
    /// Why there are none, if not even their names are known.
    pub failure: Option<Loss>,
}

impl Variables {
    pub const MAX_NAMED: usize = 500;
    pub const MAX_NAME: usize = 80;

    /// Of a size that fits in any reply.
    pub fn new(kept: usize, mut lost: Vec<Lost>, failure: Option<Loss>) -> Self {
        let unnamed = lost.drain(lost.len().min(Self::MAX_NAMED)..).count();
        for Lost { name, .. } in &mut lost {
            name.truncate(name.floor_char_boundary(Self::MAX_NAME));
        }
        Self { kept, lost, unnamed, failure }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lost {
    pub name: String,
    pub why: Loss,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Loss {
    TooLarge,
    TooSlow,
    Crashed,
    /// A cell would not stop, and so its interpreter was killed.
    Busy,
    /// The cell that they were to be loaded for cleared them.
    Reset,
    /// It holds code that was compiled by another version of Python.
    OtherPython,
    /// It shares an object with a variable that was lost.
    Shared,
    /// In Python's words.
    #[serde(untagged)]
    Error(String),
}
