//! The backends, and the one table of what each can do.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Where code runs. It serialises as ClawQL's `backend` field, which calls Podman `docker`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    #[serde(rename = "macos-seatbelt")]
    Seatbelt,
    Bubblewrap,
    Docker,
    #[serde(rename(serialize = "docker"))]
    Podman,
    Host,
    Bridge,
}

/// What a backend gives the code that it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[expect(clippy::struct_excessive_bools, reason = "a row of a table")]
pub struct Abilities {
    /// The user's files, processes, sockets and network are out of reach.
    pub confined: bool,
    /// The workspace really is at `/workspace`, and `/tmp` is the sandbox's own.
    pub own_filesystem: bool,
    /// A timeout ends even processes that have detached themselves.
    pub kills_whole_tree: bool,
    /// The sandbox is on the user's machine, so it can be given directories and variables.
    pub local: bool,
    /// Interpreters come from an image rather than from the user's machine.
    pub uses_image: bool,
}

impl Abilities {
    /// The abilities that both `self` and `other` have.
    #[must_use]
    pub fn shared_with(self, other: Self) -> Self {
        Self {
            confined: self.confined && other.confined,
            own_filesystem: self.own_filesystem && other.own_filesystem,
            kills_whole_tree: self.kills_whole_tree && other.kills_whole_tree,
            local: self.local && other.local,
            uses_image: self.uses_image && other.uses_image,
        }
    }
}

impl Backend {
    pub const ALL: &[Self] =
        &[Self::Seatbelt, Self::Bubblewrap, Self::Docker, Self::Podman, Self::Bridge, Self::Host];

    /// The name that `--backend` takes.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Bridge => "bridge",
            Self::Seatbelt => "seatbelt",
            Self::Bubblewrap => "bubblewrap",
            Self::Docker => "docker",
            Self::Podman => "podman",
            Self::Host => "host",
        }
    }

    pub const fn abilities(self) -> Abilities {
        let linux = cfg!(target_os = "linux");
        let (confined, own_filesystem, kills_whole_tree, local, uses_image) = match self {
            Self::Bridge => (true, true, true, false, true),
            Self::Docker | Self::Podman => (true, true, true, true, true),
            Self::Bubblewrap => (true, true, true, true, false),
            Self::Seatbelt => (true, false, false, true, false),
            Self::Host => (false, false, linux, true, false),
        };
        Abilities { confined, own_filesystem, kills_whole_tree, local, uses_image }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}
