//! Code to run, and how.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Language, Mode, Program, millis};

/// Code to run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[expect(clippy::struct_excessive_bools, reason = "independent switches")]
pub struct Run {
    pub mode: Mode,
    pub language: Language,
    pub code: String,
    /// A process to start in place of `code`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub program: Option<Box<Program>>,
    /// How long the code may run. If `None`, the mode's default applies.
    #[serde(default)]
    pub timeout_ms: Option<u64>,
    /// Packages to install first.
    #[serde(default)]
    pub libraries: Vec<String>,
    /// If the run is still going after this long, the call returns and the run goes on as a job.
    /// The default timeout is then the longest that a job may have.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wait_ms: Option<u64>,
    /// Whether the call goes on waiting past `wait_ms` if the session has no room for another job.
    /// Otherwise the run is stopped then.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub may_keep_waiting: bool,
    /// Whether output that is too long for the result is kept as a job, which [`ManageJob`](crate::ManageJob) can read.
    /// It always is for a run that [asks for a job](Self::asks_for_job).
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub keeps_output: bool,
    /// Text for the run's standard input, followed by end of file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stdin: Option<String>,
    /// Whether the run's input stays open. If so, the call returns a job once the run goes quiet.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub interactive: bool,
    /// Whether the run's standard input is the call's [input](crate::Event::WantsInput), which may be any bytes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stdin_follows: bool,
    /// Whether the caller gets every byte of output, as [`Event::Bytes`](crate::Event::Bytes), or else an error.
    /// The outcome then has no text of it, and the default timeout is the longest allowed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub whole_output: bool,
    /// With `whole_output`, the run is stopped once either stream is longer than this.
    /// It may be no more than the limit on a file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_output: Option<u64>,
}

impl Run {
    /// The default of [`Self::max_output`].
    pub const USUAL_MAX_OUTPUT: u64 = 100_000_000;

    pub fn new(mode: Mode, language: Language, code: impl Into<String>) -> Self {
        Self {
            mode,
            language,
            code: code.into(),
            program: None,
            timeout_ms: None,
            libraries: Vec::new(),
            wait_ms: None,
            may_keep_waiting: false,
            keeps_output: false,
            stdin: None,
            interactive: false,
            stdin_follows: false,
            whole_output: false,
            max_output: None,
        }
    }

    /// Makes a run of `program`, with its whole output.
    pub fn program(program: Program) -> Self {
        Self {
            program: Some(program.into()),
            whole_output: true,
            ..Self::new(Mode::Raw, Language::Shell, "")
        }
    }

    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout_ms = Some(millis(timeout));
        self
    }

    #[must_use]
    pub fn libraries(mut self, libraries: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.libraries = libraries.into_iter().map(Into::into).collect();
        self
    }

    #[must_use]
    pub fn wait(self, wait: Duration) -> Self {
        Self { wait_ms: Some(millis(wait)), ..self }
    }

    #[must_use]
    pub fn stdin(self, text: impl Into<String>) -> Self {
        Self { stdin: Some(text.into()), ..self }
    }

    #[must_use]
    pub fn interactive(self) -> Self {
        Self { interactive: true, ..self }
    }

    /// Whether the caller has allowed this run to outlast its call, as a job.
    pub fn asks_for_job(&self) -> bool {
        self.wait_ms.is_some() || self.interactive
    }

    /// Whether this run uses only features that ClawQL has.
    pub fn suits_clawql(&self) -> bool {
        matches!(self.mode, Mode::Exec | Mode::Raw)
            && self.language != Language::Go
            && self.libraries.is_empty()
            && !self.asks_for_job()
            && self.stdin.is_none()
            && self.program.is_none()
            && !self.whole_output
    }

    /// The timeout that the caller asked for, or the mode's default, before any limit is applied.
    pub fn requested_timeout(&self) -> Duration {
        self.timeout_ms.map_or(self.mode.default_timeout(), Duration::from_millis)
    }
}
