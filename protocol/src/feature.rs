//! What has been added since the first release. Clients and bridges are upgraded apart.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Something that an older bridge cannot do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Feature {
    /// Jobs, and input for runs.
    Jobs,
    /// Reading and editing files, uploading directories, and leaving files out of an export.
    Files,
    /// Snapshots, sleep and `manage_session`.
    Sessions,
    /// Allowed hosts and previews.
    Web,
    /// Personal tokens.
    Team,
    /// One of a newer release.
    #[serde(other)]
    Other,
}

impl Feature {
    /// All that this release has.
    pub const OURS: &[Self] = &[Self::Jobs, Self::Files, Self::Sessions, Self::Web, Self::Team];
}

impl fmt::Display for Feature {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Jobs => "jobs, stdin and interactive",
            Self::Files => "read_file, edit_file, exclude and uploads of directories",
            Self::Sessions => "manage_session and saved sessions",
            Self::Web => "allowed hosts and previews",
            Self::Team => "personal tokens",
            Self::Other => "this feature",
        })
    }
}
