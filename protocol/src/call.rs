//! The one call path: a [`Call`] goes in, and [`Event`]s come out until one ends it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    AnswerJob, Budget, EditFile, Export, Failure, Image, Language, ManageJob, ManageSession, Mode,
    Outcome, Preview, ReadFile, SandboxId, Upload, Uuid, millis,
};

/// One thing to do in one sandbox.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Call {
    /// The id by which a later [`Signal`] refers to this call.
    pub id: Uuid,
    pub sandbox: SandboxId,
    pub action: Action,
    /// Whether the caller will answer [`Event::Ask`].
    #[serde(default)]
    pub answers_asks: bool,
    #[serde(default)]
    pub budget: Budget,
}

impl Call {
    pub fn new(sandbox: SandboxId, action: impl Into<Action>) -> Self {
        Self {
            id: Uuid::random(),
            sandbox,
            action: action.into(),
            answers_asks: false,
            budget: Budget::default(),
        }
    }
}

/// Declares [`Action`], in which each variant holds the type of the same name and can be made from it.
macro_rules! actions {
    ($($name:ident,)*) => {
        /// What a call is to do.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(rename_all = "camelCase")]
        pub enum Action {
            $($name($name),)*
        }

        $(impl From<$name> for Action {
            fn from(request: $name) -> Self {
                Self::$name(request)
            }
        })*
    };
}

actions! {
    Run,
    Upload,
    Export,
    ReadFile,
    EditFile,
    ManageJob,
    AnswerJob,
    ManageSession,
    Preview,
}

impl Action {
    /// The MCP tool, or the command, that does this.
    pub fn tool(&self) -> &'static str {
        match self {
            Self::Run(run) => run.mode.tool(run.language),
            Self::Upload(_) => "upload_files",
            Self::Export(_) => "export_file",
            Self::ReadFile(_) => "read_file",
            Self::EditFile(_) => "edit_file",
            Self::ManageJob(_) | Self::AnswerJob(_) => "manage_job",
            Self::ManageSession(_) => "manage_session",
            Self::Preview(_) => "preview_port",
        }
    }

    /// Whether this action begins its session if there is none. The other actions only manage one that exists.
    pub fn begins_session(&self) -> bool {
        match self {
            Self::Run(_)
            | Self::Upload(_)
            | Self::Export(_)
            | Self::ReadFile(_)
            | Self::EditFile(_)
            | Self::ManageSession(ManageSession::Checkpoint) => true,
            Self::ManageJob(_) | Self::AnswerJob(_) | Self::ManageSession(_) | Self::Preview(_) => {
                false
            }
        }
    }
}

/// Code to run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Run {
    pub mode: Mode,
    pub language: Language,
    pub code: String,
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
    /// Whether output that is too long for the result is kept as a job, which [`ManageJob`] can read.
    /// It always is for a run that [asks for a job](Self::asks_for_job).
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub keeps_output: bool,
    /// Text for the run's standard input, followed by end of file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stdin: Option<String>,
    /// Whether the run's input stays open. If so, the call returns a job once the run goes quiet.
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
            may_keep_waiting: false,
            keeps_output: false,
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
    }

    /// The timeout that the caller asked for, or the mode's default, before any limit is applied.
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
    /// Both streams, in the order of their discriminants, so that `stream as usize` indexes this array.
    pub const BOTH: [Self; 2] = [Self::Stdout, Self::Stderr];
}

/// Something that happened during a call. `Done` or `Failed` is the last.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
#[non_exhaustive]
pub enum Event {
    /// The call has been admitted. This event comes first, and does not wait for a sandbox to start.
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
    /// A cell has made a request to the caller's MCP servers, and waits for [`Signal::Answer`].
    Ask {
        id: u64,
        /// The request, as JSON.
        request: String,
    },
    Done(Box<Outcome>),
    Failed(Failure),
    /// An event that this client does not know.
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
pub enum Signal {
    Cancel,
    /// The answer to the [`Event::Ask`] whose id is `ask`: a value as JSON, or an error's message.
    Answer {
        ask: u64,
        result: Result<String, String>,
    },
}
