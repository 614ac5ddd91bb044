//! `sandbridge tokens`: a bridge's personal tokens.

use anyhow::Result;
use clap::Subcommand;
use jiff::Timestamp;
use sandbridge_protocol::{TokenHolder, User};

use super::print;
use crate::platform::say;
use crate::remote::Connection;
use crate::settings::Config;

#[derive(Subcommand)]
pub enum Tokens {
    /// Make a token for a new user, and print it. It is shown only this once
    Add { name: User },
    /// List who has a token, and the clients that they have signed in
    List {
        /// Print the list as JSON
        #[arg(long)]
        json: bool,
    },
    /// Replace a user's token, and print the new one. Their data stays
    Rotate { name: User },
    /// Remove a user for good: their token, their clients, their links and their live sandboxes
    Revoke { name: User },
}

impl Tokens {
    pub async fn perform(self, config: Config) -> Result<()> {
        let bridge = Connection::new(config);
        let client = bridge.client()?;
        let failure = |error| bridge.failure(error);
        match self {
            Self::Add { name } => print(client.add_token(&name).await.map_err(failure)?)?,
            Self::Rotate { name } => print(client.rotate_token(&name).await.map_err(failure)?)?,
            Self::Revoke { name } => {
                let ended = client.revoke_token(&name).await.map_err(failure)?;
                say(format_args!("The token of {name} is revoked. Live sandboxes ended: {ended}."));
            }
            Self::List { json } => match client.tokens().await.map_err(failure)? {
                holders if json => print(serde_json::to_string_pretty(&holders)?)?,
                holders => holders.iter().map(line).try_for_each(print)?,
            },
        }
        Ok(())
    }
}

fn line(TokenHolder { name, added_at, rotated_at, clients }: &TokenHolder) -> String {
    let shown = |time: u64| Timestamp::from_second((time / 1000).cast_signed()).unwrap_or_default();
    let mut fields = vec![name.to_string(), format!("added {}", shown(*added_at))];
    fields.extend(rotated_at.map(|time| format!("rotated {}", shown(time))));
    if !clients.is_empty() {
        fields.push(format!("signed in from {clients:?}"));
    }
    fields.join("\t")
}
