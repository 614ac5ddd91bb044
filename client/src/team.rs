//! What only the holder of the bridge's secret can do.

use std::time::Duration;

use reqwest::Method;
use sandbridge_protocol::{SandboxId, TokenHolder, User};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Client, Error, QUERY};

/// A user's sessions are saved before the bridge answers.
const STOPPING: Duration = Duration::from_mins(8);

#[derive(Deserialize)]
struct Issued {
    token: String,
}

impl Client {
    /// Makes a personal token. The bridge keeps only its hash, so it cannot be had again.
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

    /// Also stops the user's live sandboxes, and returns how many there were.
    pub async fn revoke_token(&self, name: &User) -> Result<u64, Error> {
        #[derive(Deserialize)]
        struct Revoked {
            ended: u64,
        }
        self.check_protocol().await?;
        let request = self.request(Method::DELETE, &format!("v1/tokens/{name}"))?;
        Ok(self.query::<Revoked>(request, STOPPING).await?.ended)
    }

    /// As [`Client::end_session`], for a sandbox of `owner`'s.
    pub async fn end_session_of(&self, owner: &User, sandbox: &SandboxId) -> Result<bool, Error> {
        self.check_protocol().await?;
        let request = self.post("v1/sessions/end", &json!({"sandbox": sandbox, "owner": owner}))?;
        Ok(self.query::<Value>(request, QUERY).await?["ended"] == true)
    }
}
