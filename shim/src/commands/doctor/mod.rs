//! `sandbridge doctor`: starts a sandbox on each backend, and reports which of them work.

mod checks;
mod denials;
mod full;
mod planted;
mod trial;

use std::process::ExitCode;

use anyhow::{Result, bail};
use futures::StreamExt;
use sandbridge_protocol::{Backend, Call, Event, Language, Mode, Run, SandboxId};
use sandbridge_service::{check, final_result};
use serde::Serialize;

use super::print;
use crate::mac;
use crate::platform::{say, stop_signal};
use crate::router::Router;
use crate::settings::Config;

const KERNEL_LIMITS: &str = "kernel-limits";
const PROBE: &str = r#"
python3 --version 2>/dev/null
command -v node >/dev/null && echo "Node $(node --version)"
command -v go >/dev/null && go env GOVERSION
grep -Eqsx '[0-9]{1,15}' /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes && echo kernel-limits
true"#;

/// What `doctor` found out about one backend.
#[derive(Serialize)]
struct Finding {
    backend: &'static str,
    works: bool,
    runtimes: Vec<String>,
    enforces: Vec<&'static str>,
    /// What went wrong, and the fix.
    #[serde(skip_serializing_if = "Option::is_none")]
    problem: Option<String>,
}

pub async fn doctor(config: Config, is_full: bool, as_json: bool) -> Result<ExitCode> {
    let stop = stop_signal()?;
    let chain = config.chain();
    let mut config = if is_full { full::for_trials(config) } else { config.without_spares() };
    config.shim.no_history = true;
    Router::run(config, chain, async |router| {
        tokio::select! {
            status = full::doctor(router, as_json), if is_full => status,
            status = start_each(router, as_json), if !is_full => status,
            _ = stop => bail!("interrupted"),
        }
    })
    .await
}

/// Tries each backend, or those that `--backend` names, and prints the findings.
/// The exit status is a failure unless one that confines code works.
async fn start_each(router: &Router, as_json: bool) -> Result<ExitCode> {
    let config = &router.machine.config;
    let chain = config.chain();
    let names_none = config.shim.backend.is_empty() || chain.is_auto;
    let mut findings = Vec::new();
    for &backend in if names_none { Backend::ALL } else { &chain.backends } {
        let finding = examine(router, backend).await;
        if !as_json {
            print(&finding)?;
        }
        findings.push(finding);
    }
    if as_json {
        print(serde_json::to_string_pretty(&findings)?)?;
    } else {
        let cache = router.machine.cache.as_ref().map(|open| super::cache::summary(&open.cache));
        print(format_args!("{:<12}{}", "cache", cache.as_deref().unwrap_or("off")))?;
    }
    let is_healthy =
        findings.iter().any(|finding| finding.works && finding.backend != Backend::Host.name());
    Ok(if is_healthy { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn examine(router: &Router, backend: Backend) -> Finding {
    let config = &router.machine.config;
    let mut finding = Finding {
        backend: backend.name(),
        works: false,
        runtimes: Vec::new(),
        enforces: Vec::new(),
        problem: None,
    };
    match probe(router, backend).await {
        Ok(answer) => {
            finding.works = true;
            finding.runtimes =
                answer.lines().filter(|line| *line != KERNEL_LIMITS).map(str::to_owned).collect();
            finding.enforces = enforced(backend, config, answer.contains(KERNEL_LIMITS));
        }
        Err(error)
            if backend == Backend::Seatbelt
                && mac::is_this_machine()
                && !config.leaves_files_open(backend) =>
        {
            finding.problem = Some(format!(
                "{error}. `--seatbelt-profile clawql` may start; it blocks only the network"
            ));
        }
        Err(error) => finding.problem = Some(error.to_string()),
    }
    finding
}

async fn probe(router: &Router, backend: Backend) -> Result<String> {
    let mut call = Call::new(SandboxId::ephemeral(), Run::new(Mode::Exec, Language::Shell, PROBE));
    check(&mut call, &router.store.settings)?;
    let events = router.only(backend).call(call).inspect(|event| {
        if let Event::Progress { message } = event {
            say(message);
        }
    });
    let outcome = final_result(events.boxed_local()).await?;
    if !outcome.success {
        bail!(
            "{}",
            outcome
                .error
                .unwrap_or_else(|| format!("a shell failed in it: {}", outcome.stderr.trim()))
        );
    }
    Ok(outcome.stdout)
}

fn enforced(backend: Backend, config: &Config, has_kernel_limits: bool) -> Vec<&'static str> {
    let abilities = backend.abilities();
    let is_local_jail = abilities.confined && abilities.local;
    let has_network = config.shared.allow_network
        || backend == Backend::Docker
            && config
                .clawql
                .as_ref()
                .and_then(|clawql| clawql.network())
                .is_some_and(|name| name != "none");
    let promises = [
        (!abilities.confined, "no isolation"),
        (!abilities.local, "runs on another machine, under the bridge's own settings"),
        (
            is_local_jail && !config.leaves_files_open(backend),
            "hides your files, variables and processes",
        ),
        (is_local_jail && !has_network, "no network"),
        (is_local_jail && has_kernel_limits, "memory and process limits by the kernel"),
        (is_local_jail && !has_kernel_limits, "memory and process limits by polling"),
        (is_local_jail, "a disk limit by polling"),
        (abilities.kills_whole_tree, "timeouts end detached processes too"),
        (!abilities.kills_whole_tree, "a detached process can outlive its timeout"),
    ];
    promises.into_iter().filter_map(|(holds, promise)| holds.then_some(promise)).collect()
}

impl std::fmt::Display for Finding {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (verdict, detail) = match &self.problem {
            Some(problem) => ("unavailable".to_owned(), problem.lines().collect()),
            None if self.runtimes.is_empty() => {
                ("works: sh only".to_owned(), self.enforces.clone())
            }
            None => (format!("works: {}", self.runtimes.join(", ")), self.enforces.clone()),
        };
        write!(formatter, "{:<12}{verdict}", self.backend)?;
        detail.iter().try_for_each(|line| write!(formatter, "\n{:<12}  {line}", ""))
    }
}
