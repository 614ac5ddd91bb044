//! What a session's code is allowed.
//!
//! Whatever code has planted in a kept session, in a pickle or a package, runs again when the session wakes.
//! So only the user may choose to wake it with more rights, and not a model that names it.

use std::collections::BTreeSet;

use sandbridge_protocol::Backend;
use sandbridge_service::settings::AllowedHost;
use serde::{Deserialize, Serialize};

use super::SessionFile;
use crate::settings::{Audience, Config, Grants};
use crate::shell::quoted;

const NO_ISOLATION: &str = "--backend host";
const NETWORK: &str = "--allow-network";
const MIRROR: &str = "the package mirror";
const ALLOW_HOST: &str = "--allow-host";

/// A session's rights, each written as the flag that gives it. They never include a secret's value.
#[derive(Clone, Serialize, Deserialize)]
pub struct Rights(BTreeSet<String>);

impl Rights {
    pub fn of(config: &Config, grants: &Grants, backend: Backend) -> Self {
        let shared = &config.shared;
        let switches = [
            (!backend.abilities().confined, NO_ISOLATION),
            (shared.allow_network, NETWORK),
            (config.shim.allow_git, "--allow-git"),
            (!shared.no_packages, MIRROR),
        ];
        let mut flags: BTreeSet<_> = switches
            .iter()
            .filter(|(is_on, _)| *is_on)
            .map(|(_, flag)| (*flag).to_owned())
            .collect();
        flags.extend(shared.allow_host.iter().map(|host| format!("{ALLOW_HOST} {}", named(host))));
        flags.extend(shared.secret_header.iter().map(|name| format!("--secret-header {name}")));
        flags.extend(
            shared.secret.iter().map(|it| format!("--secret {}@{}", it.variable, named(&it.host))),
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

    /// Why the session of `record` may not wake with these rights until the user agrees. `None` means that it may.
    pub fn objection(&self, record: &SessionFile, config: &Config) -> Option<String> {
        // A user who gives a scope has chosen which shims share their sessions.
        let is_models_choice = config.audience == Audience::Model && config.shim.scope.is_none();
        let gained = self.beyond(record.rights.as_ref()?);
        (is_models_choice && !gained.is_empty()).then(|| {
            format!(
                "fell asleep without {}, and whatever its code has left in it would wake with that. To go on with \
                 it, the user can run `sandbridge sessions trust {}` in {}",
                gained.join(", "),
                quoted(&record.kept.sandbox.id),
                config.scope(),
            )
        })
    }

    /// The rights in this set that `earlier` neither included nor implied.
    fn beyond(&self, earlier: &Self) -> Vec<&str> {
        let had = |flag: &str| earlier.0.contains(flag);
        let was_implied = |flag: &str| {
            had(NO_ISOLATION) && !flag.starts_with("--secret")
                || had(NETWORK) && (flag.starts_with(ALLOW_HOST) || flag == MIRROR)
        };
        self.0.iter().map(String::as_str).filter(|flag| !had(flag) && !was_implied(flag)).collect()
    }
}

/// An allowed host's name, with the origin that it is routed to.
/// The rest of that URL is left out, as it may hold a key.
fn named(host: &AllowedHost) -> String {
    match &host.destination {
        Some(url) => format!("{}={}", host.pattern, url.origin().ascii_serialization()),
        None => host.pattern.to_string(),
    }
}
