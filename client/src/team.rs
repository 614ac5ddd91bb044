//! What only the holder of the bridge's secret can do.

use std::time::Duration;

use reqwest::Method;
use sandbridge_protocol::{SandboxId, TokenHolder, User};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Client, Error, QUERY};

/// The time allowed for rotating or revoking a token. The bridge saves the user's sessions before it answers.
const STOPPING: Duration = Duration::from_mins(8);

/// The reply that holds a new token.
#[derive(Deserialize)]
struct Issued {
    token: String,
}

impl Client {
    /// Makes a personal token, and returns it. The bridge keeps only its hash, so it cannot be shown again.
    pub async fn add_token(&self, name: &User) -> Result<String, Error> {
        self.check_protocol().await?;
        Ok(self
            .query::<Issued>(self.post("v1/tokens", &json!({"name": name}))?, QUERY)
            .await?
            .token)
    }

    pub async fn tokens(&self) -> Result<Vec<TokenHolder>, Error> {
        self.check_protocol().await?;
        self.query(self.request(Method::GET, "v1/tokens")?, QUERY).await
    }

    /// Replaces a user's token, and returns the new one. Their data stays, and their processes end.
    pub async fn rotate_token(&self, name: &User) -> Result<String, Error> {
        self.check_protocol().await?;
        let request = self.request(Method::POST, &format!("v1/tokens/{name}/rotate"))?;
        Ok(self.query::<Issued>(request, STOPPING).await?.token)
    }

    /// Revokes a user's token and stops their live sandboxes. Returns how many sandboxes there were.
    pub async fn revoke_token(&self, name: &User) -> Result<u64, Error> {
        #[derive(Deserialize)]
        struct Revoked {
            ended: u64,
        }
        self.check_protocol().await?;
        let request = self.request(Method::DELETE, &format!("v1/tokens/{name}"))?;
        Ok(self.query::<Revoked>(request, STOPPING).await?.ended)
    }

    /// Like [`Client::end_session`], but for a sandbox that belongs to `owner`.
    pub async fn end_session_of(&self, owner: &User, sandbox: &SandboxId) -> Result<bool, Error> {
        self.check_protocol().await?;
        let request = self.post("v1/sessions/end", &json!({"sandbox": sandbox, "owner": owner}))?;
        Ok(self.query::<Value>(request, QUERY).await?["ended"] == true)
    }
}
