//! What a guest knows of its sandbox's writes in the user's directories. It tells the code's changes from the user's.

use serde::{Deserialize, Serialize};

/// What a sandbox has written since it was last asked.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Writes {
    /// The paths that it has changed or could have, as it sees them. A file that is open for writing is always here.
    pub paths: Vec<String>,
    /// The same for paths that stand for all below them too, as a renamed directory does.
    pub trees: Vec<String>,
    /// Whether it may have written elsewhere too, as a sandbox with no guard may.
    pub has_others: bool,
    /// Whether a job or a background process is running.
    pub is_busy: bool,
}

impl Writes {
    pub const MAX_PATHS: usize = 200_000;

    pub fn add(&mut self, other: Self) {
        self.paths.extend(other.paths);
        self.trees.extend(other.trees);
        self.has_others |= other.has_others;
        self.is_busy |= other.is_busy;
    }
}
