//! OAuth for `/mcp`: the code flow with PKCE, for public clients. A person signs in with a personal token.

mod authorize;
mod client;
mod page;
mod token;

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use http::{Response, StatusCode};
use serde_json::{Value, json};
use url::Url;

use super::table::OAuth;
use super::{Handled, Inbound};
use crate::egress::WebClient;
use crate::team::Team;
use crate::text::shortened;
use crate::{Body, reply};
use client::Client;

/// The size limit for a body. It is small because anybody may send these requests.
const MAX_BODY: u64 = 16 << 10;

/// Handles one request to an OAuth route.
pub struct Flow<'a> {
    pub request: &'a Inbound,
    pub team: Team,
    pub web: &'a dyn WebClient,
}

/// An error with one of OAuth's codes.
struct Denial {
    code: &'static str,
    description: String,
}

impl Denial {
    fn new(code: &'static str, description: impl Into<String>) -> Self {
        Self { code, description: description.into() }
    }

    fn invalid(description: impl Into<String>) -> Self {
        Self::new("invalid_request", description)
    }
}

impl From<Denial> for super::EarlyResponse {
    fn from(Denial { code, description }: Denial) -> Self {
        uncached(StatusCode::BAD_REQUEST, &json!({"error": code, "error_description": description}))
            .into()
    }
}

impl Flow<'_> {
    pub async fn step(&self, step: OAuth, body: Body) -> Handled {
        let origin = self.request.origin();
        match step {
            OAuth::Resource => Ok(reply::ok(&json!({
                "resource": self.request.resource(),
                "resource_name": "Sandbridge",
                "authorization_servers": [origin],
                "bearer_methods_supported": ["header"],
            }))),
            OAuth::Server => Ok(reply::ok(&json!({
                "issuer": origin,
                "authorization_endpoint": format!("{origin}/oauth/authorize"),
                "token_endpoint": format!("{origin}/oauth/token"),
                "registration_endpoint": format!("{origin}/oauth/register"),
                "response_types_supported": ["code"],
                "grant_types_supported": ["authorization_code", "refresh_token"],
                "code_challenge_methods_supported": ["S256"],
                "token_endpoint_auth_methods_supported": ["none"],
                "client_id_metadata_document_supported": true,
            }))),
            OAuth::Register => {
                let client = Client::register(&read(body).await?)?;
                let mut registered = json!({
                    "client_id": client.id,
                    "client_id_issued_at": self.request.runtime.now() / 1000,
                    "client_name": client.name(),
                    "grant_types": ["authorization_code", "refresh_token"],
                    "response_types": ["code"],
                    "token_endpoint_auth_method": "none",
                });
                registered["redirect_uris"] = client.metadata.redirect_uris.into();
                Ok(uncached(StatusCode::CREATED, &registered))
            }
            OAuth::Authorize => self.authorize(body).await,
            OAuth::Token => self.token(&Form::parse(&read(body).await?)?).await,
        }
    }

    /// Fails if `form` names a resource other than ours. Older clients name none, and some name the whole bridge.
    fn check_resource(&self, form: &Form) -> Result<(), Denial> {
        let plain =
            |url: &str| Some(Url::parse(url).ok()?.as_str().trim_end_matches('/').to_owned());
        let ours = [self.request.resource(), self.request.origin()];
        match form.get("resource").map(plain) {
            Some(named) if !ours.iter().any(|ours| named.is_some() && plain(ours) == named) => {
                Err(Denial::new("invalid_target", format!("the only resource here is {}", ours[0])))
            }
            _ => Ok(()),
        }
    }
}

async fn read(body: Body) -> Result<Vec<u8>, Denial> {
    let unread = |error| Denial::invalid(format!("the request could not be read: {error}"));
    body.read(MAX_BODY).await.map_err(unread)
}

fn uncached(status: StatusCode, value: &Value) -> Response<Body> {
    reply::with_header(reply::json(status, value), "cache-control", "no-store")
}

/// The fields of a query or a form. An empty one counts as missing.
struct Form(HashMap<String, String>);

impl Form {
    fn parse(text: &[u8]) -> Result<Self, Denial> {
        let mut fields = HashMap::new();
        for (name, value) in url::form_urlencoded::parse(text).into_owned() {
            match fields.entry(name) {
                Entry::Occupied(field) if *field.get() != value => {
                    return Err(Denial::invalid(format!(
                        "{} is given twice",
                        shortened(field.key())
                    )));
                }
                field => field.or_insert(value),
            };
        }
        Ok(Self(fields))
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    fn require(&self, name: &str) -> Result<&str, Denial> {
        self.get(name).ok_or_else(|| Denial::invalid(format!("{name} is missing")))
    }
}
