//! `sandbridge sessions`: a bridge's sandboxes, and the sessions that are kept on this machine.

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use clap::Subcommand;
use sandbridge_protocol::{Failure, LiveSandbox, SandboxId};
use sandbridge_service::platform::Runtime;
use serde::Serialize;

use super::print;
use crate::platform::Tokio;
use crate::router::Router;
use crate::settings::Config;

#[derive(Subcommand)]
pub enum Sessions {
    /// List the sandboxes that are live or asleep
    List {
        /// Print the list as JSON
        #[arg(long)]
        json: bool,
    },
    /// End a sandbox, awake or asleep. The persistent one keeps its files
    End {
        /// An id as `list` prints it, or a session's name
        #[arg(value_parser = id_or_name)]
        sandbox: SandboxId,
    },
}

fn id_or_name(text: &str) -> Result<SandboxId, Failure> {
    text.parse().or_else(|failure| {
        if text.trim().is_empty() { Err(failure) } else { SandboxId::session(text) }
    })
}

#[derive(Serialize)]
struct Listed {
    #[serde(flatten)]
    sandbox: LiveSandbox,
    /// Whether it is on this machine, and not on the bridge.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    local: bool,
}

impl Sessions {
    pub async fn perform(self, config: Config) -> Result<()> {
        let chain = config.chain();
        let has_bridge = config.shim.bridge_url.is_some()
            || chain.backends.iter().all(|it| !it.abilities().local);
        Router::scope(config, chain, async |router| {
            let bridge = &router.remote.connection;
            match self {
                Self::End { sandbox } => {
                    let mut was_there = router.pool.end(&sandbox).await?;
                    if !was_there && has_bridge {
                        was_there = bridge
                            .client()?
                            .end_session(&sandbox)
                            .await
                            .map_err(|error| bridge.failure(error))?;
                    }
                    ensure!(was_there, "{:?} is not live or asleep", sandbox.to_string());
                }
                Self::List { json } => {
                    let ours = router.pool.list().await.into_iter();
                    let mut all: Vec<_> =
                        ours.map(|sandbox| Listed { sandbox, local: true }).collect();
                    if has_bridge {
                        let theirs = bridge
                            .client()?
                            .sessions()
                            .await
                            .map_err(|error| bridge.failure(error))?;
                        all.extend(
                            theirs.into_iter().map(|sandbox| Listed { sandbox, local: false }),
                        );
                    }
                    if json {
                        return Ok(print(serde_json::to_string_pretty(&all)?)?);
                    }
                    all.iter().try_for_each(|listed| print(listed.line()))?;
                }
            }
            Ok(())
        })
        .await
    }
}

impl Listed {
    fn line(&self) -> String {
        let (LiveSandbox { sandbox_id, started_at, asleep, .. }, now) =
            (&self.sandbox, Tokio.now());
        let sleep = asleep.map(|sleep| {
            let left = sleep.expires_at.saturating_sub(now) / 1000;
            format!("\tasleep, {}, expires in {left} s", ByteSize(sleep.size_bytes))
        });
        // Anyone with the secret can put a terminal's escapes in a session's name.
        format!(
            "{}\tstarted {} s ago{}{}",
            sandbox_id.to_string().escape_debug(),
            now.saturating_sub(*started_at) / 1000,
            sleep.unwrap_or_default(),
            if self.local { "\ton this machine" } else { "" },
        )
    }
}
