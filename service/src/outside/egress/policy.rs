//! The hosts that a sandbox may reach at this moment.

use sandbridge_protocol::{Notice, NoticeKind};
use url::Host;

use crate::Settings;
use crate::addresses::is_private;
use crate::backend::SandboxBackend;
use crate::settings::{AllowedHost, Permissions};
use crate::text::shortened;

pub(crate) struct Policy<'a> {
    pub settings: &'a Settings,
    pub permissions: Option<Permissions>,
}

impl<'a> Policy<'a> {
    pub fn of(settings: &'a Settings, sandbox: &dyn SandboxBackend) -> Self {
        Self { settings, permissions: sandbox.permissions() }
    }

    /// Each rule, and whether the user gave it as such. Otherwise it is only implied by a secret.
    fn rules(&self) -> impl Iterator<Item = (bool, &AllowedHost)> {
        let later = self.permissions.iter().flat_map(|it| &it.hosts);
        let given = later.chain(&self.settings.allow_host).map(|rule| (true, rule));
        given.chain(self.settings.secret.iter().map(|it| (it.host.destination.is_some(), &it.host)))
    }

    pub fn hosts(&self) -> impl Iterator<Item = &AllowedHost> {
        self.rules().map(|(_, rule)| rule)
    }

    /// The most specific rule that covers `host` and `port`. A rule that is only implied ranks last.
    pub fn rule_for(&self, host: &str, port: u16) -> Option<&AllowedHost> {
        let covering = self.rules().filter(|(_, rule)| rule.pattern.covers(host, port));
        let best = covering.max_by_key(|(is_given, AllowedHost { pattern, destination })| {
            (
                *is_given,
                pattern.name.trim_start_matches('*').len(),
                pattern.port,
                destination.is_some(),
            )
        });
        best.map(|(_, rule)| rule)
    }

    pub fn ports_of(&self, host: &str) -> Vec<u16> {
        let ports = self.hosts().map(|rule| (rule, rule.pattern.port.unwrap_or(443)));
        ports
            .filter(|(rule, port)| rule.pattern.covers(host, *port))
            .map(|(_, port)| port)
            .collect()
    }

    /// How the user can allow `rule`, to follow the words "can allow it with".
    pub fn way_to_allow(&self, rule: &str) -> String {
        match &self.permissions {
            Some(Permissions { directory, flags, .. }) => format!(
                "`sandbridge allow {rule}{flags}`, run in {directory}, which works at once; or everywhere with \
                 `--allow-host {rule}`"
            ),
            None => format!("`--allow-host {rule}` (SANDBRIDGE_ALLOW_HOST)"),
        }
    }

    /// The notice for a request to a host that is not allowed.
    pub fn not_allowed(&self, host: &str, port: u16) -> Notice {
        let host = shortened(host);
        let wanted =
            if matches!(port, 80 | 443) { host.to_owned() } else { format!("{host}:{port}") };
        let is_safe_in_command =
            host.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_.:[]".contains(&it));
        let message = if !is_safe_in_command {
            "A request was refused: what it named is not a host.".to_owned()
        } else if Host::parse(host).is_ok_and(|host| is_private(&host)) {
            let way = self.way_to_allow(&format!("NAME=http://{host}:{port}"));
            format!(
                "A request to {host} was refused: it is a private address. The user can give it a name, with {way}."
            )
        } else {
            let way = self.way_to_allow(&wanted);
            format!(
                "A request to {wanted} was refused: it is not an allowed host. The user can allow it with {way}."
            )
        };
        Notice::new(NoticeKind::Blocked, message)
    }
}
