//! `sandbridge doctor --full`: tries on one backend what the manual promises, and prints a table.

use std::fmt;
use std::process::ExitCode;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use sandbridge_protocol::{Allowance, Backend};
use sandbridge_service::settings::Size;
use serde::Serialize;

use super::trial::{TestSession, Untried};
use super::{checks, denials, examine, planted, print};
use crate::router::Router;
use crate::settings::Config;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    version: &'static str,
    system: String,
    backend: &'static str,
    runtimes: Vec<String>,
    enforces: Vec<&'static str>,
    checks: Vec<Row>,
}

/// The result of one check, as a row of the report's table.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    check: &'static str,
    verdict: CheckResult,
    detail: String,
    duration_ms: u128,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum CheckResult {
    Ok,
    Failed,
    Untried,
}

/// Lowers the limits to ones that are quick to reach, and keeps the checks out of the user's files.
/// Sessions are kept, as `install` has them.
pub fn for_trials(mut config: Config) -> Config {
    let shared = Rc::make_mut(&mut config.shared);
    shared.max_memory = Size(shared.max_memory.0.min(256 << 20));
    shared.max_processes = shared.max_processes.min(64);
    shared.max_disk = Size(shared.max_disk.0.min(384 << 20));
    shared.keep_for = Duration::from_mins(5);
    config.shim.project = false;
    config.shim.workspace = None;
    config
}

/// Tries the first backend of the chain that starts, which is the one that calls would go to.
pub async fn doctor(router: &Router, as_json: bool) -> Result<ExitCode> {
    let mut problems = Vec::new();
    for backend in router.machine.config.chain().backends {
        let finding = examine(router, backend).await;
        if finding.works {
            let runtimes = finding.runtimes;
            let enforces = finding.enforces;
            let version = env!("CARGO_PKG_VERSION");
            let system = system();
            let report = Report {
                version,
                system,
                backend: finding.backend,
                runtimes,
                enforces,
                checks: Vec::new(),
            };
            return try_all(
                TestSession::new(router, backend, allowance(router, backend).await?),
                report,
                as_json,
            )
            .await;
        }
        problems.push(finding.to_string());
    }
    bail!("no backend starts, so nothing could be tried\n{}", problems.join("\n"))
}

async fn allowance(router: &Router, backend: Backend) -> Result<Allowance> {
    if backend == Backend::Bridge {
        Ok(router.remote.connection.client()?.info().await?.allowance)
    } else {
        Ok(router.machine.config.shared.allowance())
    }
}

async fn try_all(subject: TestSession, mut report: Report, as_json: bool) -> Result<ExitCode> {
    if !as_json {
        print(&report)?;
    }
    for (check, perform) in checks::ALL.iter().chain(denials::ALL).chain(planted::ALL) {
        let started = Instant::now();
        let (verdict, detail) = match perform(&subject).await {
            Ok(detail) => (CheckResult::Ok, detail),
            Err(reason) if reason.is::<Untried>() => (CheckResult::Untried, reason.to_string()),
            Err(error) => (CheckResult::Failed, format!("{error:#}")),
        };
        let row = Row { check, verdict, detail, duration_ms: started.elapsed().as_millis() };
        if !as_json {
            print(&row)?;
        }
        report.checks.push(row);
    }
    subject.end().await;
    let count = |verdict| report.checks.iter().filter(|row| row.verdict == verdict).count();
    let [ok, failed, untried] =
        [CheckResult::Ok, CheckResult::Failed, CheckResult::Untried].map(count);
    if as_json {
        print(serde_json::to_string_pretty(&report)?)?;
    } else {
        print(format_args!("\n{ok} ok, {failed} failed, {untried} untried"))?;
    }
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn system() -> String {
    let uname = rustix::system::uname();
    let names =
        [uname.sysname(), uname.release(), uname.machine()].map(|name| name.to_string_lossy());
    let user = if rustix::process::geteuid().is_root() { "root" } else { "a plain user" };
    format!("{}, as {user}", names.join(" "))
}

/// Writes the report's heading. Like the rows it is Markdown, for pasting into a bug report.
impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "- Sandbridge {} on {}", self.version, self.system)?;
        writeln!(formatter, "- Backend {}: {}", self.backend, self.enforces.join("; "))?;
        writeln!(formatter, "- Runtimes: {}\n", self.runtimes.join(", "))?;
        writeln!(formatter, "| {:<21} | Verdict | Seconds | Detail |", "Check")?;
        write!(formatter, "|{:-<23}|---------|--------:|--------|", "")
    }
}

impl fmt::Display for Row {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = match self.verdict {
            CheckResult::Ok => "ok",
            CheckResult::Failed => "FAILED",
            CheckResult::Untried => "untried",
        };
        // The detail can quote a sandbox, so it must not break the table or send control characters to the terminal.
        let detail = self.detail.replace(char::is_control, " ").replace('|', "\\|");
        let seconds = self.duration_ms / 1000;
        let tenths = self.duration_ms % 1000 / 100;
        write!(
            formatter,
            "| {:<21} | {verdict:<7} | {seconds:>5}.{tenths} | {detail} |",
            self.check
        )
    }
}
