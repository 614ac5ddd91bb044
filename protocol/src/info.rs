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
