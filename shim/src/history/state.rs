//! What a path holds, and how that changed. These types are stored, in Borsh.

use std::collections::BTreeMap;
use std::path::PathBuf;

use borsh::{BorshDeserialize, BorshSerialize};

/// The SHA-256 of a file's bytes.
pub type Hash = [u8; 32];

#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum State {
    File {
        mode: u32,
        content: Hash,
    },
    /// A file whose bytes are not stored: it is too large or cannot be read, or there was no room.
    Unstored {
        mode: u32,
        size: u64,
        modified: (i64, i64),
    },
    Link {
        target: Vec<u8>,
    },
    Directory {
        mode: u32,
    },
    /// A directory that can be made again, such as `node_modules`. What is in it is not recorded.
    LeftOut,
}

impl State {
    pub fn is_directory(&self) -> bool {
        matches!(self, Self::Directory { .. })
    }

    /// Whether the history has all that is needed to put this back.
    pub fn is_stored(&self) -> bool {
        !matches!(self, Self::Unstored { .. } | Self::LeftOut)
    }
}

/// What shows that a file is unchanged without reading it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Stamp {
    pub inode: u64,
    pub size: u64,
    pub modified: (i64, i64),
    pub changed: (i64, i64),
}

/// One path's passage from one state to another. `None` means that nothing is there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub path: PathBuf,
    pub before: Option<State>,
    pub after: Option<State>,
}

impl Change {
    pub fn states(&self) -> impl Iterator<Item = &State> {
        self.before.iter().chain(&self.after)
    }
}

/// Joins each run of changes to one path, and sorts by path. A run ends where somebody else changed that path.
pub fn joined(changes: impl IntoIterator<Item = Change>) -> Vec<Change> {
    let mut runs = BTreeMap::<PathBuf, Vec<Change>>::new();
    for change in changes {
        let run = runs.entry(change.path.clone()).or_default();
        match run.last_mut().filter(|last| last.after == change.before) {
            Some(last) => last.after = change.after,
            None => run.push(change),
        }
        run.pop_if(|last| last.before == last.after);
    }
    runs.into_values().flatten().collect()
}

/// One of a [`Stamp`]'s times, in milliseconds since the Unix epoch.
pub fn milliseconds((seconds, nanoseconds): (i64, i64)) -> i64 {
    seconds.saturating_mul(1000).saturating_add(nanoseconds / 1_000_000)
}
