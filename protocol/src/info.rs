//! What a bridge says of itself, and the version that it must share with its clients.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Abilities, Failure, User};

/// The version of [`Call`](crate::Call) and its events. Raise it with any change that the other side would
/// ignore or misread. Nothing is negotiated: a client and a bridge of different versions refuse each other.
pub const PROTOCOL: u32 = 2;
/// The header in which a client names its [`PROTOCOL`].
pub const PROTOCOL_HEADER: &str = "sandbridge-protocol";

/// The error for a client and a bridge whose protocol versions differ.
pub fn protocol_mismatch(client: u32, bridge: u32) -> Failure {
    let fix = if client < bridge {
        "Upgrade Sandbridge here"
    } else {
        "Deploy this release of Sandbridge to the bridge"
    };
    Failure::unavailable(format!(
        "nothing was run: the bridge speaks version {bridge} of the protocol, and this client version {client}. {fix}"
    ))
}

/// The answer to `GET /v1/info`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BridgeInfo {
    /// The bridge's release.
    pub version: String,
    /// The version of the protocol that the bridge speaks. If it is missing, it is taken to be 1.
    #[serde(default = "first_protocol")]
    pub protocol: u32,
    /// Which credential the caller used: the bridge's `current` or `previous` secret, or a `personal` token.
    pub secret: String,
    #[serde(default, skip_serializing_if = "User::is_operator")]
    pub user: User,
    pub abilities: Abilities,
    #[serde(default)]
    pub allowance: Allowance,
    #[serde(default)]
    pub conditions: Conditions,
    /// The groups of tools and routes that the bridge offers, such as `jobs`.
    #[serde(default)]
    pub features: Vec<String>,
}

fn first_protocol() -> u32 {
    1
}

/// What one sandbox may use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Allowance {
    pub memory_bytes: u64,
    pub processes: u64,
    pub disk_bytes: u64,
    pub network: bool,
    /// Whether the package mirror is on.
    pub packages: bool,
}

/// What the settings in force mean for code, as far as a model needs to know.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[expect(clippy::struct_excessive_bools, reason = "independent switches")]
pub struct Conditions {
    /// Whether code has the whole network.
    pub network: bool,
    /// Whether the package mirror is on.
    pub packages: bool,
    pub allowed_hosts: Vec<String>,
    /// For each key, its variable and its host. No key's value is here.
    pub keys: Vec<(String, String)>,
    /// Whether the workspace is a directory of the user's.
    pub users_workspace: bool,
    /// Whether code can change any directory of the user's.
    pub changes_users_files: bool,
    /// Whether `/tmp` is emptied between calls.
    pub fresh_tmp: bool,
    pub previews: bool,
    /// How long a session may be idle, or 0 for no limit.
    pub idle_timeout_ms: u64,
    /// Whether an idle session sleeps, rather than ends.
    pub sleeps: bool,
    pub max_timeout_ms: u64,
    pub max_job_time_ms: u64,
    pub max_file_bytes: u64,
    pub link_life_ms: u64,
}
