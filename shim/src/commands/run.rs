//! `sandbridge run`.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::StreamExt;
use rustix::fs::FileType;
use sandbridge_protocol::{
    Call, Event, Language, Mode, NoticeKind, Outcome, Run, SandboxId, Signal, Stream,
};
use sandbridge_service::settings::Value;
use sandbridge_service::{Body, check};
use tokio_util::io::ReaderStream;

use super::print;
use crate::COULD_NOT_RUN;
use crate::platform::{say, stop_signal};
use crate::router::Router;
use crate::settings::{Config, read_text};

/// The exit status after a timeout, the same as that of the `timeout` command.
const TIMED_OUT: u8 = 124;
/// How long to spend telling a bridge that the run has been interrupted.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
#[group(skip)]
#[command(group(clap::ArgGroup::new("source").required(true)))]
pub struct Arguments {
    /// python, javascript, shell or go. The default follows the file's name or #! line, and is otherwise python
    #[arg(short, long, value_parser = language)]
    language: Option<Language>,
    /// The code itself
    #[arg(short, long, group = "source", allow_hyphen_values = true)]
    code: Option<String>,
    /// A file of code, or - for stdin
    #[arg(group = "source")]
    file: Option<PathBuf>,
    /// Run in this session, which outlives the command on a bridge or with --keep-for
    #[arg(long, value_name = "NAME")]
    session: Option<String>,
    /// Stop the code after this long [default: 120]
    #[arg(long, value_name = "SECONDS", value_parser = Duration::parse)]
    timeout: Option<Duration>,
    /// Install this package first
    #[arg(long, value_name = "PACKAGE")]
    library: Vec<String>,
    /// Print the result object instead of the output
    #[arg(long)]
    json: bool,
}

fn language(name: &str) -> Result<Language, String> {
    match name.to_lowercase().as_str() {
        "python" | "python3" | "py" => Ok(Language::Python),
        "javascript" | "node" | "js" | "mjs" | "cjs" => Ok(Language::JavaScript),
        "shell" | "bash" | "sh" => Ok(Language::Shell),
        "go" => Ok(Language::Go),
        _ => {
            let names: Vec<_> = Language::ALL.iter().map(|language| language.name()).collect();
            Err(format!("it is not one of {}", names.join(", ")))
        }
    }
}

pub async fn run(arguments: Arguments, config: Config) -> Result<ExitCode> {
    let mut call = arguments.call()?;
    let checked = check(&mut call, &config.shared);
    let mut stop = pin!(stop_signal()?);
    let chain = config.chain();
    let status = Router::run(config.without_spares(), chain, async |router| {
        let sandbox = call.sandbox.clone();
        let id = call.id;
        let running = async {
            let mut outcome = match checked {
                Ok(()) => follow(router, call, !arguments.json).await?,
                Err(failure) => failure.into(),
            };
            outcome.omit_session();
            report(&outcome, arguments.json)?;
            anyhow::Ok(status(&outcome))
        };
        tokio::select! {
            status = running => status,
            signal = &mut stop => {
                let _ = tokio::time::timeout(CANCEL_TIMEOUT, router.signal(&sandbox, id, Signal::Cancel)).await;
                Ok(ended_by(signal))
            }
        }
    });
    Ok(status.await?.into())
}

impl Arguments {
    fn call(&self) -> Result<Call> {
        let code = match (&self.code, &self.file) {
            (Some(code), _) => code.clone(),
            (_, Some(file)) if file != "-" => {
                File::open(file).and_then(read_code).with_context(|| file.display().to_string())?
            }
            _ => read_code(io::stdin()).context("stdin")?,
        };
        let language = self.language.or_else(|| language_of(self.file.as_ref()?, &code));
        let mut run = Run::new(Mode::Raw, language.unwrap_or(Language::Python), code);
        run.stdin_follows = self.file.as_ref().is_none_or(|file| file != "-") && has_input();
        let sandbox = self
            .session
            .as_deref()
            .map_or_else(|| Ok(SandboxId::ephemeral()), SandboxId::session)?;
        Ok(Call::new(
            sandbox,
            self.timeout.into_iter().fold(run, Run::timeout).libraries(&self.library),
        ))
    }
}

/// Whether our standard input is a file, a pipe or a socket, rather than a terminal or `/dev/null`.
fn has_input() -> bool {
    let kind = rustix::fs::fstat(io::stdin()).map(|it| FileType::from_raw_mode(it.st_mode));
    matches!(kind, Ok(FileType::RegularFile | FileType::Fifo | FileType::Socket))
}

/// Reads code and converts its line endings to `\n`. A shell would take carriage returns for parts of words.
fn read_code(file: impl io::Read) -> io::Result<String> {
    let code = read_text(file)?;
    Ok(code.replace(if code.contains('\n') { "\r\n" } else { "\r" }, "\n"))
}

/// Infers the language from the file's extension, or else from its `#!` line.
fn language_of(file: &Path, code: &str) -> Option<Language> {
    let extension = file.extension().and_then(OsStr::to_str);
    let interpreter =
        code.lines().next().and_then(|line| line.strip_prefix("#!")).unwrap_or_default();
    extension.into_iter().chain(interpreter.split(['/', ' '])).find_map(|name| language(name).ok())
}

async fn follow(router: &Router, call: Call, shows_output: bool) -> Result<Outcome> {
    let mut events = router.call_with(
        call,
        Body::streamed(ReaderStream::with_capacity(tokio::io::stdin(), Signal::PIECE)),
    );
    loop {
        match events.next().await.context("the call ended without a result")? {
            Event::Output { stream: Stream::Stdout, text } if shows_output => {
                io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush())?;
            }
            Event::Output { text, .. } if shows_output => {
                io::stderr().write_all(text.as_bytes())?;
            }
            Event::Progress { message } => say(message),
            Event::Done(outcome) => return Ok(*outcome),
            Event::Failed(failure) => return Ok(failure.into()),
            _ => {}
        }
    }
}

fn report(outcome: &Outcome, as_json: bool) -> Result<()> {
    if as_json {
        return Ok(print(serde_json::to_string_pretty(outcome)?)?);
    }
    let error = outcome
        .error
        .iter()
        .filter(|_| !outcome.has_notice(NoticeKind::Timeout) || outcome.duration_ms.is_none());
    for line in outcome.notices.iter().map(|notice| &notice.message).chain(error) {
        say(format_args!("sandbridge: {line}"));
    }
    Ok(())
}

fn status(outcome: &Outcome) -> u8 {
    match (u8::try_from(outcome.exit_code), outcome.signal) {
        (Ok(code), _) => code,
        _ if outcome.has_notice(NoticeKind::Timeout) => TIMED_OUT,
        (_, Some(signal)) => ended_by(signal),
        _ => COULD_NOT_RUN,
    }
}

/// The exit status that a shell reports for a process that `signal` ended.
fn ended_by(signal: i32) -> u8 {
    u8::try_from(signal).map_or(COULD_NOT_RUN, |signal| signal.saturating_add(128))
}
