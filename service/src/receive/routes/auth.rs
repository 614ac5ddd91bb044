//! Checks a request's bearer token.

use http::{Response, StatusCode, header};
use sandbridge_protocol::Failure;
use serde_json::json;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::Inbound;
use super::table::{Guarded, RESOURCE_METADATA};
use crate::team::{Identity, Kind, Team};
use crate::{Body, reply};

/// The audit line's label for a request that was admitted by an OAuth access token.
pub const OAUTH: &str = "oauth";

/// Digests of the bridge's secrets. Digests all have one length, so comparing them does not reveal a secret's length.
#[derive(Default)]
pub struct Secrets(Vec<(&'static str, [u8; 32])>);

impl Secrets {
    /// Reads the current and previous secrets through `variable`. A blank secret admits nobody.
    pub fn read(variable: impl Fn(&str) -> Option<String>) -> Self {
        let names = [("current", "BRIDGE_SECRET"), ("previous", "BRIDGE_SECRET_PREVIOUS")];
        let digests = names.into_iter().filter_map(|(label, name)| {
            let secret = variable(name).filter(|secret| !secret.trim().is_empty())?;
            Some((label, Sha256::digest(secret.trim()).into()))
        });
        Self(digests.collect())
    }

    /// Whether `BRIDGE_SECRET` is set. If not, no operator could revoke a personal token, so none is accepted.
    pub fn has_current(&self) -> bool {
        self.0.iter().any(|(label, _)| *label == "current")
    }

    /// Identifies the sender of `request`, and the kind of token that they used. `None` if it has no valid token.
    pub(super) async fn identify(
        &self,
        request: &Inbound,
        route: Guarded,
        team: &Team,
    ) -> Result<Option<(Identity, &'static str)>, Failure> {
        let authorization = request.head.headers.get(header::AUTHORIZATION);
        let Some(token) = authorization.and_then(|it| bearer(it.as_bytes())) else {
            return Ok(None);
        };
        if let Some(label) = self.label_of(token) {
            return Ok(Some((Identity::default(), label)));
        }
        let Some(token) = str::from_utf8(token).ok().filter(|_| self.has_current()) else {
            return Ok(None);
        };
        if route == Guarded::Mcp && Kind::Access.matches(token) {
            let holder = team.holder(Kind::Access, token).await?;
            let holder = holder.filter(|holder| holder.resource == Some(request.resource()));
            return Ok(holder.map(|holder| (holder.identity, OAUTH)));
        }
        Ok(team.holder(Kind::Personal, token).await?.map(|holder| (holder.identity, "personal")))
    }

    fn label_of(&self, token: &[u8]) -> Option<&'static str> {
        let offered = Sha256::digest(token);
        self.0.iter().find(|(_, digest)| digest.ct_eq(&offered).into()).map(|(label, _)| *label)
    }
}

fn bearer(authorization: &[u8]) -> Option<&[u8]> {
    const SCHEME: &[u8] = b"Bearer ";
    let (scheme, token) = authorization.split_at_checked(SCHEME.len())?;
    scheme.eq_ignore_ascii_case(SCHEME).then_some(token)
}

/// The 401 response. On `/mcp` it also tells an MCP host where to begin OAuth.
pub(super) fn unauthorized(request: &Inbound, route: Guarded) -> Response<Body> {
    let mut challenge = match route {
        Guarded::Mcp => {
            format!("Bearer resource_metadata=\"{}{RESOURCE_METADATA}\"", request.origin())
        }
        _ => "Bearer realm=\"sandbridge\"".to_owned(),
    };
    if request.head.headers.contains_key(header::AUTHORIZATION) {
        challenge.push_str(", error=\"invalid_token\"");
    }
    let refusal = reply::json(StatusCode::UNAUTHORIZED, &json!({"error": "Unauthorized"}));
    reply::with_header(refusal, header::WWW_AUTHENTICATE, &challenge)
}

#[test]
fn a_blank_secret_admits_nobody() {
    let admit = |current: &str, header: &str| {
        let secrets = Secrets::read(|name| (name == "BRIDGE_SECRET").then(|| current.to_owned()));
        secrets.label_of(bearer(header.as_bytes())?)
    };
    assert_eq!(admit("key\n", "Bearer key"), Some("current"));
    assert_eq!(admit("key", "bearer key"), Some("current"));
    assert_eq!(admit("key", "Bearer KEY"), None);
    assert_eq!(admit("", "Bearer "), None);
    assert_eq!(admit(" ", "Bearer "), None);
}
