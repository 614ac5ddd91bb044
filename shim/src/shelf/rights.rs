//! What a session's code is allowed.
//!
//! Whatever code has planted in a kept session, in a pickle or a package, runs again as that wakes. So to
//! wake it with more rights is for the user to choose, and not for a model that names it.

use std::collections::BTreeSet;

use sandbridge_protocol::Backend;
use serde::{Deserialize, Serialize};

use crate::settings::{Config, Grants};

const NO_ISOLATION: &str = "--backend host";
const NETWORK: &str = "--allow-network";
const ALLOW_HOST: &str = "--allow-host";

/// Each as the flag that gives it. None holds a key's value.
#[derive(Clone, Serialize, Deserialize)]
pub struct Rights(BTreeSet<String>);

impl Rights {
    pub fn of(config: &Config, grants: &Grants, backend: Backend) -> Self {
        let shared = &config.shared;
        let switches = [
            (!backend.abilities().confined, NO_ISOLATION),
            (shared.allow_network, NETWORK),
            (config.shim.allow_git, "--allow-git"),
        ];
        let mut flags: BTreeSet<_> = switches
            .iter()
            .filter(|(is_on, _)| *is_on)
            .map(|(_, flag)| (*flag).to_owned())
            .collect();
        flags.extend(shared.allow_host.iter().map(|host| format!("{ALLOW_HOST} {}", host.pattern)));
        flags.extend(
            shared.secret.iter().map(|it| format!("--secret {}@{}", it.variable, it.host.pattern)),
        );
        flags.extend(grants.env.keys().map(|name| format!("--env {name}")));
        flags.extend(
            config.mcp.mcp_config.iter().map(|file| format!("--mcp-config {}", file.display())),
        );
        for mount in &grants.mounts {
            flags.insert(format!("--mount {}", mount.path.display()));
            flags.extend(mount.writable.then(|| format!("--mount {}:rw", mount.path.display())));
        }
        Self(flags)
    }

    /// Those of these that `earlier` did not include.
    pub fn beyond(&self, earlier: &Self) -> Vec<&str> {
        let had = |flag: &str| earlier.0.contains(flag);
        let was_implied = |flag: &str| {
            had(NO_ISOLATION) && !flag.starts_with("--secret")
                || had(NETWORK) && flag.starts_with(ALLOW_HOST)
        };
        self.0.iter().map(String::as_str).filter(|flag| !had(flag) && !was_implied(flag)).collect()
    }
}
