//! `sandbridge sessions`: a bridge's sandboxes, and the sessions that are kept on this machine.

use anyhow::{Context, Result, bail, ensure};
use bytesize::ByteSize;
use clap::Subcommand;
use sandbridge_protocol::{LiveSandbox, SandboxId, SandboxKey, User};
use sandbridge_service::platform::Runtime;
use sandbridge_service::settings::name;
use serde::Serialize;

use super::print;
use crate::kept::{KeptOnDisk, SessionFile};
use crate::platform::Tokio;
use crate::router::Router;
use crate::settings::{BRIDGE_SCOPE, Config};

#[derive(Subcommand)]
pub enum Sessions {
    /// List the sandboxes that are live or asleep: your own or, with the bridge's secret, everybody's
    List {
        /// Print the list as JSON
        #[arg(long)]
        json: bool,
    },
    /// End a sandbox of this directory's or of the bridge's, awake or asleep. The persistent one keeps its files
    End {
        /// An id as `list` prints it, or a session's name
        #[arg(value_parser = SandboxId::from_id_or_name)]
        sandbox: SandboxId,
        /// Whose it is, if not your own. This needs the bridge's secret
        #[arg(long, value_name = "NAME")]
        user: Option<User>,
    },
    /// Let a session of this directory's wake with more rights than it fell asleep with, such as a new --secret
    Trust {
        /// An id as `list` prints it, or a session's name
        #[arg(value_parser = SandboxId::from_id_or_name)]
        sandbox: SandboxId,
    },
}

/// One sandbox in the output of `sessions list`.
#[derive(Serialize)]
struct Listed {
    #[serde(flatten)]
    sandbox: LiveSandbox,
    /// Whether it is on this machine, and not on the bridge.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    local: bool,
    /// For a session on this machine, the directory or the `--scope` that it belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    scope: Option<String>,
    /// The user's directory that it works on, or else the one that it belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    directory: Option<String>,
}

impl Sessions {
    pub async fn perform(self, mut config: Config) -> Result<()> {
        let chain = config.chain();
        let has_bridge = config.shim.bridge_url.is_some()
            || chain.backends.iter().all(|it| !it.abilities().local);
        if matches!(self, Self::End { user: Some(_), .. }) {
            // Only `serve` has users, so `--user` implies its scope.
            config.shim.scope.get_or_insert(BRIDGE_SCOPE.to_owned());
        }
        Router::run(config, chain, async |router| match self {
            Self::List { json } => list(router, has_bridge, json).await,
            Self::End { sandbox, user } => {
                if end(router, has_bridge, &sandbox, user.as_ref()).await? {
                    return Ok(());
                }
                not_found(router, &sandbox)
            }
            Self::Trust { sandbox } => {
                let kept = router
                    .machine
                    .kept_sessions()?
                    .context("no session is asleep on this machine")?;
                if kept.trust(&SandboxKey::of_operator(&sandbox)).await? {
                    return Ok(());
                }
                not_found(router, &sandbox)
            }
        })
        .await
    }
}

async fn list(router: &Router, has_bridge: bool, as_json: bool) -> Result<()> {
    if let Some(on_disk) = router.machine.kept_sessions()? {
        on_disk.sweep().await;
    }
    let mut all = Vec::new();
    // If a bridge is set, only the operator's local sessions are listed. Its users' sessions are for it to list.
    for SessionFile { kept, scope, workspace, .. } in kept_here(router)?
        .into_iter()
        .filter(|it| it.kept.sandbox.user.is_operator() || !has_bridge)
    {
        let mut sandbox = kept.listed(!kept.is_in_use());
        sandbox.owner = sandbox.owner.without_id();
        let started_in = || scope.clone().filter(|scope| scope.starts_with('/'));
        let directory = workspace.map(|path| path.display().to_string()).or_else(started_in);
        all.push(Listed { sandbox, local: true, scope, directory });
    }
    all.sort_by_key(|listed| listed.sandbox.started_at);
    if has_bridge {
        let bridge = &router.remote.connection;
        let theirs = bridge.client()?.sessions().await.map_err(|error| bridge.failure(error))?;
        all.extend(theirs.into_iter().map(|sandbox| Listed {
            sandbox,
            local: false,
            scope: None,
            directory: None,
        }));
    }
    if as_json {
        return Ok(print(serde_json::to_string_pretty(&all)?)?);
    }
    Ok(all.iter().try_for_each(|listed| print(listed.line()))?)
}

/// Ends `sandbox` on this machine, or else on the bridge. Returns whether it was found.
async fn end(
    router: &Router,
    has_bridge: bool,
    sandbox: &SandboxId,
    user: Option<&User>,
) -> Result<bool> {
    let mut was_there = false;
    if user.is_none() || !has_bridge {
        let keys = kept_here(router)?.into_iter().map(|record| record.kept.sandbox);
        for key in
            keys.filter(|key| key.id == *sandbox && key.user.name() == user.and_then(User::name))
        {
            was_there |= router.pool.end(&key).await?;
        }
    }
    if was_there || !has_bridge {
        return Ok(was_there);
    }
    let bridge = &router.remote.connection;
    let ended = match user {
        Some(user) => bridge.client()?.end_session_of(user, sandbox).await,
        None => bridge.client()?.end_session(sandbox).await,
    };
    Ok(ended.map_err(|error| bridge.failure(error))?)
}

fn not_found(router: &Router, sandbox: &SandboxId) -> Result<()> {
    let namesakes =
        kept_here(router)?.into_iter().filter(|record| record.kept.sandbox.id == *sandbox);
    let scopes: Vec<_> = namesakes.filter_map(|record| record.scope).collect();
    let id = sandbox.to_string();
    ensure!(
        scopes.is_empty(),
        "{id:?} is not live or asleep here. Give {} with one of {scopes:?}",
        name("scope")
    );
    bail!("{id:?} is not live or asleep")
}

/// The sessions that are kept on this machine, in every scope.
fn kept_here(router: &Router) -> Result<Vec<SessionFile>> {
    Ok(router.machine.kept_sessions()?.iter().flat_map(KeptOnDisk::records).collect())
}

impl Listed {
    fn line(&self) -> String {
        let LiveSandbox { sandbox_id, started_at, owner, activity, asleep, .. } = &self.sandbox;
        let now = Tokio.now();
        let ago = |time: u64| roughly(now.saturating_sub(time));
        let sleep = asleep.map(|sleep| {
            let left = roughly(sleep.expires_at.saturating_sub(now));
            format!(", {}, expires in {left}", ByteSize(sleep.size_bytes))
        });
        let jobs = activity.running_jobs.filter(|_| asleep.is_none());
        let columns = [
            // The id is escaped, since anyone with a token can put terminal escapes in a session's name.
            Some(sandbox_id.to_string().escape_debug().to_string()),
            Some(format!("started {} ago", ago(*started_at))),
            Some(format!("{}{}", activity.state, sleep.unwrap_or_default())),
            Some(if self.local && owner.is_operator() {
                "on this machine".to_owned()
            } else {
                format!("owner {owner}")
            }),
            self.scope.as_ref().map(|scope| format!("scope {}", scope.escape_debug())),
            self.directory
                .as_ref()
                .filter(|_| self.directory != self.scope)
                .map(|it| format!("in {}", it.escape_debug())),
            activity.last_used_at.map(|time| format!("last used {} ago", ago(time))),
            jobs.map(|jobs| format!("{jobs} running job{}", if jobs == 1 { "" } else { "s" })),
        ];
        columns.into_iter().flatten().collect::<Vec<_>>().join("\t")
    }
}

/// A length of time in the largest unit that fits it twice.
fn roughly(milliseconds: u64) -> String {
    let seconds = milliseconds / 1000;
    let units = [(86_400, "days"), (3600, "hours"), (60, "minutes")];
    let (size, unit) = units.into_iter().find(|(size, _)| seconds >= 2 * size).unwrap_or((1, "s"));
    format!("{} {unit}", (seconds + size / 2) / size)
}
