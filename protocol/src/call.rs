//! The one call path: a [`Call`] goes in, and [`Event`]s come out until one ends it.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::language::Lang;
use crate::{
    EditFile, Failure, Feature, Image, Language, ManageJob, ManageSession, Mode, Outcome, Preview,
    ReadFile, SandboxId, SandboxKey, Token, Upload, User, millis,
};

/// One thing to do in one sandbox.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Call {
    /// Names the call to a later [`Signal`].
    pub id: Token,
    pub sandbox: SandboxId,
    pub action: Action,
    /// Whether the caller will answer [`Event::Ask`].
    #[serde(default)]
    pub answers_asks: bool,
    /// Whether the session's pending notices should wait for a later call, as when `curl` makes this one.
    #[doc(hidden)]
    #[serde(default)]
    pub leaves_news: bool,
    /// Set by the bridge that lets the call in, and never read from a request.
    #[doc(hidden)]
    #[serde(skip)]
    pub user: User,
    /// Which of that user's tokens let it in: how often theirs had been replaced by then. The same holds for it.
    #[doc(hidden)]
    #[serde(skip)]
    pub rotation: u32,
}

impl Call {
    pub fn new(sandbox: SandboxId, action: impl Into<Action>) -> Self {
        Self {
            id: Token::random(),
            sandbox,
            action: action.into(),
            answers_asks: false,
            leaves_news: false,
            user: User::OPERATOR,
            rotation: 0,
        }
    }

    #[doc(hidden)]
    pub fn key(&self) -> SandboxKey {
        SandboxKey::new(&self.user, &self.sandbox)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Action {
    Run(Run),
    Upload(Upload),
    /// Makes a download link for this path in the workspace.
    Export(String),
    /// As `Export`, less what matches `exclude`, whose globs are read as the lines of a `.gitignore`.
    ExportExcept {
        path: String,
        exclude: Vec<String>,
    },
    ReadFile(ReadFile),
    EditFile(EditFile),
    ManageJob(ManageJob),
    ManageSession(ManageSession),
    Preview(Preview),
}

impl Action {
    /// The MCP tool, or the command, that does this.
    pub fn tool(&self) -> &'static str {
        match self {
            Self::Upload(_) => "upload_files",
            Self::Export(_) | Self::ExportExcept { .. } => "export_file",
            Self::ReadFile(_) => "read_file",
            Self::EditFile(_) => "edit_file",
            Self::ManageJob(_) => "manage_job",
            Self::ManageSession(_) => "manage_session",
            Self::Preview(_) => "preview_port",
            Self::Run(run) => run.mode.tool(Lang::of(run.language)),
        }
    }

    /// What a bridge must have, or it would get this wrong.
    pub fn needs(&self) -> Option<Feature> {
        match self {
            Self::Run(run) => run.needs_jobs().then_some(Feature::Jobs),
            Self::ManageJob(_) => Some(Feature::Jobs),
            Self::ManageSession(_) => Some(Feature::Sessions),
            Self::Preview(_) => Some(Feature::Web),
            Self::Upload(upload) => (!upload.directory_ids.is_empty()).then_some(Feature::Files),
            Self::Export(_) => None,
            Self::ExportExcept { .. } | Self::ReadFile(_) | Self::EditFile(_) => {
                Some(Feature::Files)
            }
        }
    }
}

impl From<ReadFile> for Action {
    fn from(request: ReadFile) -> Self {
        Self::ReadFile(request)
    }
}

impl From<EditFile> for Action {
    fn from(request: EditFile) -> Self {
        Self::EditFile(request)
    }
}

impl From<ManageJob> for Action {
    fn from(request: ManageJob) -> Self {
        Self::ManageJob(request)
    }
}

impl From<ManageSession> for Action {
    fn from(request: ManageSession) -> Self {
        Self::ManageSession(request)
    }
}

impl From<Preview> for Action {
    fn from(request: Preview) -> Self {
        Self::Preview(request)
    }
}

impl From<Run> for Action {
    fn from(run: Run) -> Self {
        Self::Run(run)
    }
}

impl From<Upload> for Action {
    fn from(upload: Upload) -> Self {
        Self::Upload(upload)
    }
}

/// Code to run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Run {
    pub mode: Mode,
    pub language: Language,
    pub code: String,
    /// Without one, the mode's default applies.
    #[serde(default)]
    pub timeout_ms: Option<u64>,
    /// Packages to install first.
    #[serde(default)]
    pub libraries: Vec<String>,
    /// If the run is still going after this long, the call returns and the run goes on as a job.
    /// The default timeout is then the longest that a job may have.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wait_ms: Option<u64>,
    /// Stands in for a missing `wait_ms` where jobs are to be had, and leaves the default timeout alone.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usual_wait_ms: Option<u64>,
    /// Text for the run to read, and then end of file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stdin: Option<String>,
    /// Whether its input stays open. The call returns a job once the run goes quiet.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub interactive: bool,
}

impl Run {
    pub fn new(mode: Mode, language: Language, code: impl Into<String>) -> Self {
        Self {
            mode,
            language,
            code: code.into(),
            timeout_ms: None,
            libraries: Vec::new(),
            wait_ms: None,
            usual_wait_ms: None,
            stdin: None,
            interactive: false,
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

    /// Whether the caller has asked that it may outlast its call.
    pub fn asks_for_job(&self) -> bool {
        self.wait_ms.is_some() || self.interactive
    }

    /// Whether it asks for a job or for input.
    pub fn needs_jobs(&self) -> bool {
        self.asks_for_job() || self.stdin.is_some()
    }

    /// Whether ClawQL has a way to do it.
    pub fn suits_clawql(&self) -> bool {
        matches!(self.mode, Mode::Exec | Mode::Terminal)
            && self.language != Language::Go
            && self.libraries.is_empty()
            && !self.needs_jobs()
    }

    /// The time that the caller asked for, before any limit.
    pub fn requested_timeout(&self) -> Duration {
        self.timeout_ms.map_or(self.mode.default_timeout(), Duration::from_millis)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stream {
    Stdout,
    Stderr,
}

impl Stream {
    /// In the order of their discriminants.
    pub const BOTH: [Self; 2] = [Self::Stdout, Self::Stderr];
}

/// Something that happened during a call. `Done` or `Failed` is the last.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
#[non_exhaustive]
pub enum Event {
    /// There is room for the call. This comes first, and without waiting for a sandbox to start.
    Accepted,
    /// A piece of output. The pieces of a stream add up to that stream in the outcome.
    Output {
        stream: Stream,
        text: String,
    },
    /// A step of slow preparation, such as an install, or a line that is still being drawn.
    Progress {
        message: String,
    },
    Image(Image),
    /// A cell wants something of the caller's MCP servers, and waits for [`Signal::Answer`].
    Ask {
        id: u64,
        /// JSON.
        request: String,
    },
    Done(Box<Outcome>),
    Failed(Failure),
    /// An event of a newer bridge.
    #[serde(other)]
    Other,
}

impl Event {
    /// The result of the call, if this event ends it.
    pub fn into_result(self) -> Option<Result<Outcome, Failure>> {
        match self {
            Self::Done(outcome) => Some(Ok(*outcome)),
            Self::Failed(failure) => Some(Err(failure)),
            _ => None,
        }
    }

    pub fn is_last(&self) -> bool {
        matches!(self, Self::Done(_) | Self::Failed(_))
    }
}

impl From<Result<Outcome, Failure>> for Event {
    fn from(result: Result<Outcome, Failure>) -> Self {
        result.map_or_else(Self::Failed, |outcome| Self::Done(Box::new(outcome)))
    }
}

/// A message to a call that is under way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Signal {
    Cancel,
    Answer {
        ask: u64,
        result: Result<Value, String>,
    },
    /// The same, as it travels inside a bridge.
    #[doc(hidden)]
    AnswerAsText {
        ask: u64,
        result: Result<String, String>,
    },
}
