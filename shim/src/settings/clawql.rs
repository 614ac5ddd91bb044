//! ClawQL's variables, read by ClawQL's rules.

use std::collections::HashMap;
use std::time::Duration;

use sandbridge_protocol::{Backend, Language};
use sandbridge_service::mcp::{ExecDefaults, Persistence};

use super::Choice;
use crate::platform::say;

pub const URL: &str = "CLAWQL_SANDBOX_BRIDGE_URL";
pub const TOKEN: &str = "CLAWQL_CLOUDFLARE_SANDBOX_API_TOKEN";
const ACCOUNT: &str = "CLAWQL_CLOUDFLARE_ACCOUNT_ID";
const ENABLE: &str = "CLAWQL_ENABLE_SANDBOX";
const BACKEND: &str = "CLAWQL_SANDBOX_BACKEND";
const PERSISTENCE: &str = "CLAWQL_SANDBOX_PERSISTENCE_MODE";
const TIMEOUT: &str = "CLAWQL_SANDBOX_TIMEOUT_MS";
const MAX_TIMEOUT: &str = "CLAWQL_SANDBOX_TIMEOUT_MS_MAX";
const ENGINE: &str = "CLAWQL_SANDBOX_DOCKER_BIN";
const NETWORK: &str = "CLAWQL_SANDBOX_DOCKER_NETWORK";
const RUN_EXTRA: &str = "CLAWQL_SANDBOX_DOCKER_RUN_EXTRA";
const PYTHON_IMAGE: &str = "CLAWQL_SANDBOX_DOCKER_IMAGE_PYTHON";
const NODE_IMAGE: &str = "CLAWQL_SANDBOX_DOCKER_IMAGE_NODE";
const SHELL_IMAGE: &str = "CLAWQL_SANDBOX_DOCKER_IMAGE_SHELL";

pub const VARIABLES: [&str; 14] = [
    URL,
    TOKEN,
    ACCOUNT,
    ENABLE,
    BACKEND,
    PERSISTENCE,
    TIMEOUT,
    MAX_TIMEOUT,
    ENGINE,
    NETWORK,
    RUN_EXTRA,
    PYTHON_IMAGE,
    NODE_IMAGE,
    SHELL_IMAGE,
];

/// The values of those of ClawQL's variables that are set. It has no `Debug`, since one is the token.
#[derive(Clone)]
pub struct Clawql(HashMap<&'static str, String>);

impl Clawql {
    /// Reads ClawQL's variables. Returns `None` if none of them is set.
    pub fn read(variable: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let set = VARIABLES.into_iter().filter_map(|name| Some((name, variable(name)?)));
        Some(Self(set.collect())).filter(|clawql| !clawql.0.is_empty())
    }

    /// ClawQL's value for one of our settings.
    pub fn setting(&self, field: &str) -> Option<String> {
        match field {
            "bridge_url" => self.get(URL).map(str::to_owned),
            "max_timeout" => self.timeout(MAX_TIMEOUT).map(|cap| cap.as_secs_f64().to_string()),
            "idle_timeout" => Some("0".to_owned()),
            _ => None,
        }
    }

    pub fn backend(&self) -> Choice {
        Choice::Only(match self.word(BACKEND).as_str() {
            "auto" => return Choice::Auto,
            "macos-seatbelt" | "seatbelt" => Backend::Seatbelt,
            "docker" | "container" | "orbstack" | "podman" => Backend::Docker,
            "" | "bridge" | "cloudflare" => Backend::Bridge,
            unknown => {
                say(format_args!(
                    "sandbridge: warning: {BACKEND}={unknown:?} is not a known backend, so code goes to the bridge"
                ));
                Backend::Bridge
            }
        })
    }

    pub fn offers_tools(&self) -> bool {
        self.get(ENABLE).is_none() || matches!(&*self.word(ENABLE), "1" | "true" | "yes" | "on")
    }

    pub fn exec_defaults(&self) -> ExecDefaults {
        let persistence = match self.word(PERSISTENCE).as_str() {
            "ephemeral" => Persistence::Ephemeral,
            "persistent" => Persistence::Persistent,
            _ => Persistence::Session,
        };
        ExecDefaults { persistence, timeout: self.timeout(TIMEOUT) }
    }

    pub fn token(&self) -> Option<&str> {
        self.get(TOKEN)
    }

    pub fn account_id(&self) -> Option<&str> {
        self.get(ACCOUNT)
    }

    pub fn engine(&self) -> Option<&str> {
        self.get(ENGINE)
    }

    pub fn network(&self) -> Option<&str> {
        self.get(NETWORK)
    }

    pub fn run_flags(&self) -> impl Iterator<Item = &str> {
        self.get(RUN_EXTRA).unwrap_or_default().split_whitespace()
    }

    pub fn image(&self, language: Language) -> &str {
        match language {
            Language::Python => self.get(PYTHON_IMAGE).unwrap_or("python:3.12-alpine"),
            Language::JavaScript => self.get(NODE_IMAGE).unwrap_or("node:22-alpine"),
            Language::Shell | Language::Go => self.get(SHELL_IMAGE).unwrap_or("alpine:3.21"),
        }
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    fn word(&self, name: &str) -> String {
        self.get(name).unwrap_or_default().to_lowercase()
    }

    /// Reads the variable `name` as a timeout: its leading integer, in milliseconds. Under a second counts as unset.
    fn timeout(&self, name: &str) -> Option<Duration> {
        let text = self.get(name)?.trim_start_matches('+');
        let digits = text.split(|character: char| !character.is_ascii_digit()).next()?;
        let millis = digits.parse::<u64>().ok().filter(|millis| *millis >= 1000)?;
        Some(Duration::from_millis(millis.min(u32::MAX.into())))
    }
}

#[test]
fn a_timeout_is_its_leading_integer() {
    for (text, millis) in [
        ("5000ms", Some(5000)),
        ("1500.9", Some(1500)),
        ("999", None),
        ("-2000", None),
        ("x", None),
    ] {
        let clawql = Clawql::read(|name| (name == TIMEOUT).then(|| text.to_owned())).unwrap();
        assert_eq!(clawql.exec_defaults().timeout, millis.map(Duration::from_millis), "{text}");
    }
}
