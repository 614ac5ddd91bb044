//! Users, and the keys that say which user a sandbox belongs to.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::ids::written_as_text;
use crate::{Failure, SandboxId, random_bytes};

/// Separates the name from the number in a user's id. No name can contain it.
const ID_SEPARATOR: char = '~';

/// The holder of a personal token. The default is the operator, who holds the bridge's secret.
///
/// Callers see only names. Within a bridge each user has an id, `NAME~NUMBER`, so that someone who is later given the
/// same name is a different user. For a user stored in version 1 of the roster's format, the id is just the name.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "Option<String>", try_from = "Option<String>")]
pub struct User(Option<String>);

impl User {
    pub const OPERATOR: Self = Self(None);
    const MAX_BYTES: usize = 64;

    /// The user's name, which is safe in any path or URL. The operator has none.
    pub fn name(&self) -> Option<&str> {
        self.id()?.split(ID_SEPARATOR).next()
    }

    /// The user's id, which is safe in any path or URL and has never been another user's. The operator has none.
    #[doc(hidden)]
    pub fn id(&self) -> Option<&str> {
        self.0.as_deref()
    }

    /// A new user of the same name.
    #[doc(hidden)]
    #[must_use]
    pub fn with_new_id(&self) -> Self {
        let number = u64::from_le_bytes(random_bytes());
        Self(self.name().map(|name| format!("{name}{ID_SEPARATOR}{number:016x}")))
    }

    /// This user as callers see them: by name alone.
    #[doc(hidden)]
    #[must_use]
    pub fn without_id(&self) -> Self {
        Self(self.name().map(str::to_owned))
    }

    fn from_id(id: &str) -> Result<Self, Failure> {
        match id.split_once(ID_SEPARATOR) {
            Some((name, number))
                if number.len() == 16 && number.bytes().all(|it| it.is_ascii_hexdigit()) =>
            {
                Ok(Self(Some(format!("{}{ID_SEPARATOR}{number}", name.parse::<Self>()?))))
            }
            _ => id.parse(),
        }
    }

    pub fn is_operator(&self) -> bool {
        self.0.is_none()
    }

    /// This user's own version of the storage path `path`. For the operator it is `path` itself.
    #[doc(hidden)]
    pub fn place(&self, path: &str) -> String {
        self.id().map_or_else(|| path.to_owned(), |id| format!("users/{id}/{path}"))
    }
}

impl fmt::Display for User {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name().unwrap_or("(operator)"))
    }
}

impl JsonSchema for User {
    fn schema_name() -> Cow<'static, str> {
        "User".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "pattern": "^[A-Za-z0-9][A-Za-z0-9._@+-]{0,63}$"})
    }
}

impl FromStr for User {
    type Err = Failure;

    /// Parses a name and puts it in lower case, since some filesystems treat `Ann` and `ann` as the same directory.
    fn from_str(text: &str) -> Result<Self, Failure> {
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._@+-".contains(&byte);
        let is_sound = text.len() <= Self::MAX_BYTES
            && text.starts_with(|first: char| first.is_ascii_alphanumeric())
            && text.bytes().all(is_allowed);
        is_sound.then(|| Self(Some(text.to_ascii_lowercase()))).ok_or_else(|| {
            Failure::invalid(format!(
                "a user's name has 1 to {} ASCII letters, digits and `._@+-`, and starts with a letter or a digit",
                Self::MAX_BYTES
            ))
        })
    }
}

impl From<User> for Option<String> {
    fn from(user: User) -> Self {
        user.0
    }
}

impl TryFrom<Option<String>> for User {
    type Error = Failure;

    fn try_from(name: Option<String>) -> Result<Self, Failure> {
        name.map_or(Ok(Self::OPERATOR), |id| Self::from_id(&id))
    }
}

/// Identifies one sandbox among those of all users.
/// It is written `@USER/ID`, where `USER` is the user's id, or just `ID` for the operator.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct SandboxKey {
    pub user: User,
    pub id: SandboxId,
}

impl SandboxKey {
    pub fn new(user: &User, id: &SandboxId) -> Self {
        Self { user: user.clone(), id: id.clone() }
    }

    pub fn of_operator(id: &SandboxId) -> Self {
        Self::new(&User::OPERATOR, id)
    }
}

impl fmt::Display for SandboxKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.user.id() {
            Some(user) => write!(formatter, "@{user}/{}", self.id),
            None => self.id.fmt(formatter),
        }
    }
}

impl FromStr for SandboxKey {
    type Err = Failure;

    fn from_str(text: &str) -> Result<Self, Failure> {
        match text.strip_prefix('@').and_then(|rest| rest.split_once('/')) {
            Some((user, id)) => Ok(Self { user: User::from_id(user)?, id: id.parse()? }),
            None => Ok(Self { user: User::OPERATOR, id: text.parse()? }),
        }
    }
}

written_as_text!(SandboxKey);

/// A user in a bridge's list of personal tokens.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct TokenHolder {
    pub name: User,
    /// When the user was added, in milliseconds since the Unix epoch.
    pub added_at: u64,
    /// When their token was last replaced, if it has been.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rotated_at: Option<u64>,
    /// The clients that are signed in with this user's token, by the names that they gave themselves.
    pub clients: Vec<String>,
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn no_name_is_a_path_or_the_operators() {
        for name in [
            "",
            ".",
            "..",
            "a/b",
            "-a",
            "a b",
            "a~0123456789abcdef",
            "é",
            "(operator)",
            &"a".repeat(65),
        ] {
            assert!(name.parse::<User>().is_err(), "{name:?}");
        }
        assert_eq!("Ann@Example.org".parse::<User>().unwrap().name(), Some("ann@example.org"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn no_session_name_changes_whose_a_key_is(
            name in prop::option::of("[a-z][a-z@.-]{0,5}(~[0-9a-f]{16})?"),
            session in "(@|/|a|session-| |\n){0,8}",
        ) {
            let key = SandboxKey { user: name.try_into().unwrap(), id: SandboxId::session(&session).unwrap() };
            prop_assert_eq!(key.to_string().parse::<SandboxKey>().unwrap(), key);
        }
    }
}
