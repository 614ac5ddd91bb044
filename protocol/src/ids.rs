//! Names for sessions, sandboxes and everything that must not be guessed.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::Failure;

/// A caller's name for a session. It is arbitrary text, so it never goes into a path as it is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SessionId(String);

impl SessionId {
    pub const MAX_BYTES: usize = 256;

    /// Reads a session's name from `text`, after trimming it. Blank text gives `None`.
    pub fn parse(text: &str) -> Result<Option<Self>, Failure> {
        let text = text.trim();
        if text.len() > Self::MAX_BYTES {
            return Err(Failure::invalid(format!(
                "sessionId is {} bytes long; the limit is {}",
                text.len(),
                Self::MAX_BYTES
            )));
        }
        Ok((!text.is_empty()).then(|| Self(text.to_owned())))
    }

    pub fn random() -> Self {
        Uuid::random().into()
    }

    /// Whether this id is a UUID, as are all the ids that Sandbridge generates for callers that name no session.
    pub fn is_made_up(&self) -> bool {
        self.0.parse::<uuid::fmt::Hyphenated>().is_ok()
    }

    /// The session that ClawQL's callers share when they name none.
    pub fn shared_default() -> Self {
        Self("default".to_owned())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<Uuid> for SessionId {
    fn from(id: Uuid) -> Self {
        Self(id.to_string())
    }
}

/// Which sandbox a call runs in. It is written as ClawQL's `sandboxId`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum SandboxId {
    /// Made for one call and destroyed after it.
    Ephemeral(Uuid),
    /// Lives until it is ended or left idle.
    Session(SessionId),
    /// The one workspace that is kept for good.
    Persistent,
}

const PERSISTENT: &str = "clawql-persistent";

impl SandboxId {
    pub fn ephemeral() -> Self {
        Self::Ephemeral(Uuid::random())
    }

    /// The sandbox of the session called `name`; a blank name is ClawQL's `default`.
    pub fn session(name: &str) -> Result<Self, Failure> {
        Ok(Self::Session(SessionId::parse(name)?.unwrap_or_else(SessionId::shared_default)))
    }

    /// Parses `text` as a sandbox id or, failing that, as a session's name.
    pub fn from_id_or_name(text: &str) -> Result<Self, Failure> {
        text.parse().or_else(|failure| SessionId::parse(text)?.map(Self::Session).ok_or(failure))
    }

    /// The session's name, if this is a session's sandbox.
    pub fn session_id(&self) -> Option<&SessionId> {
        if let Self::Session(session) = self { Some(session) } else { None }
    }

    pub fn is_ephemeral(&self) -> bool {
        matches!(self, Self::Ephemeral(_))
    }
}

impl fmt::Display for SandboxId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ephemeral(id) => write!(formatter, "ephemeral-{id}"),
            Self::Session(session) => write!(formatter, "session-{}", session.0),
            Self::Persistent => formatter.write_str(PERSISTENT),
        }
    }
}

impl JsonSchema for SandboxId {
    fn schema_name() -> Cow<'static, str> {
        "SandboxId".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "pattern": "^(session-|ephemeral-|clawql-persistent$)"})
    }
}

impl FromStr for SandboxId {
    type Err = Failure;

    fn from_str(text: &str) -> Result<Self, Failure> {
        match text.split_once('-') {
            _ if text == PERSISTENT => Ok(Self::Persistent),
            Some(("ephemeral", id)) => id.parse().map(Self::Ephemeral),
            Some(("session", name)) => Self::session(name),
            _ => Err(Failure::invalid(format!(
                "a sandbox id is `session-NAME`, `ephemeral-UUID` or `{PERSISTENT}`"
            ))),
        }
    }
}

/// An unguessable name, written as a version 4 UUID. It is safe in any path, URL or header.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Uuid(uuid::Uuid);

impl Uuid {
    pub fn random() -> Self {
        Self::from_bytes(random_bytes())
    }

    pub fn from_bytes(bytes: [u8; 16]) -> Self {
        Self(uuid::Builder::from_random_bytes(bytes).into_uuid())
    }
}

impl fmt::Display for Uuid {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl FromStr for Uuid {
    type Err = Failure;

    fn from_str(text: &str) -> Result<Self, Failure> {
        text.parse().map(Self).map_err(|_| Failure::invalid("an id must be a UUID"))
    }
}

/// Fills an array from the system's source of randomness.
///
/// # Panics
///
/// If the system has no source of randomness, without which nothing here is safe.
pub fn random_bytes<const COUNT: usize>() -> [u8; COUNT] {
    let mut bytes = [0; COUNT];
    getrandom::fill(&mut bytes).expect("the system provides randomness");
    bytes
}

macro_rules! written_as_text {
    ($($name:ty),*) => {$(
        impl From<$name> for String {
            fn from(id: $name) -> Self {
                id.to_string()
            }
        }

        impl TryFrom<String> for $name {
            type Error = Failure;

            fn try_from(text: String) -> Result<Self, Failure> {
                text.parse()
            }
        }
    )*};
}

pub(crate) use written_as_text;
written_as_text!(SandboxId, Uuid);

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_session_cannot_pose_as_another_kind_of_sandbox() {
        let id = SandboxId::session(PERSISTENT).unwrap();
        assert_eq!(id.to_string(), "session-clawql-persistent");
        assert_ne!(id, SandboxId::Persistent);
    }

    #[test]
    fn the_length_limit_counts_bytes_after_trimming() {
        assert!(SessionId::parse(&format!(" {} ", "é".repeat(128))).is_ok());
        assert!(SessionId::parse(&"é".repeat(129)).is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn every_id_survives_being_written(name in "(?s).{0,60}", bytes: [u8; 16]) {
            let ephemeral = SandboxId::Ephemeral(Uuid::from_bytes(bytes));
            for id in [SandboxId::session(&name).unwrap(), ephemeral, SandboxId::Persistent] {
                prop_assert_eq!(id.to_string().parse::<SandboxId>().unwrap(), id);
            }
        }
    }
}
