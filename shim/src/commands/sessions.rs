//! `sandbridge sessions`: a bridge's sandboxes, and the sessions that are kept on this machine.

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use clap::Subcommand;
use sandbridge_protocol::{LiveSandbox, SandboxId, SandboxKey, User};
use sandbridge_service::platform::Runtime;
use serde::Serialize;

use super::print;
use crate::platform::Tokio;
use crate::router::Router;
use crate::settings::Config;

#[derive(Subcommand)]
pub enum Sessions {
    /// List the sandboxes that are live or asleep: your own or, with the bridge's secret, everybody's
    List {
        /// Print the list as JSON
        #[arg(long)]
        json: bool,
    },
    /// End a sandbox, awake or asleep. The persistent one keeps its files
    End {
        /// An id as `list` prints it, or a session's name
        #[arg(value_parser = SandboxId::from_id_or_name)]
        sandbox: SandboxId,
        /// Whose it is, if not your own. This needs the bridge's secret
        #[arg(long, value_name = "NAME")]
        user: Option<User>,
    },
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
                Self::End { sandbox, user } => {
                    // Where there is a bridge, its users are its own to deal with.
                    let key = SandboxKey::new(&user.clone().unwrap_or_default(), &sandbox);
                    let mut was_there =
                        (user.is_none() || !has_bridge) && router.pool.end(&key).await?;
                    if !was_there && has_bridge {
                        let client = bridge.client()?;
                        let ended = match &user {
                            Some(user) => client.end_session_of(user, &sandbox).await,
                            None => client.end_session(&sandbox).await,
                        };
                        was_there = ended.map_err(|error| bridge.failure(error))?;
                    }
                    ensure!(was_there, "{:?} is not live or asleep", sandbox.to_string());
                }
                Self::List { json } => {
                    let ours = router.pool.list().await.into_iter();
                    let ours = ours.filter(|it| it.owner.is_operator() || !has_bridge);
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
        let (LiveSandbox { sandbox_id, started_at, owner, activity, asleep, .. }, now) =
            (&self.sandbox, Tokio.now());
        let ago = |time: u64| now.saturating_sub(time) / 1000;
        let sleep = asleep.map(|sleep| {
            let left = sleep.expires_at.saturating_sub(now) / 1000;
            format!(", {}, expires in {left} s", ByteSize(sleep.size_bytes))
        });
        let jobs = activity.running_jobs.filter(|_| asleep.is_none());
        let columns = [
            // Anyone with a token can put a terminal's escapes in a session's name.
            Some(sandbox_id.to_string().escape_debug().to_string()),
            Some(format!("started {} s ago", ago(*started_at))),
            Some(format!("{}{}", activity.state, sleep.unwrap_or_default())),
            Some(if self.local && owner.is_operator() {
                "on this machine".to_owned()
            } else {
                format!("owner {owner}")
            }),
            activity.last_used_at.map(|time| format!("last used {} s ago", ago(time))),
            jobs.map(|jobs| format!("{jobs} running job{}", if jobs == 1 { "" } else { "s" })),
        ];
        columns.into_iter().flatten().collect::<Vec<_>>().join("\t")
    }
}
