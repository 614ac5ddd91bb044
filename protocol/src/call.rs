//! The one call path: a [`Call`] goes in, and [`Event`]s come out until one ends it.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{
    AnswerJob, Budget, EditFile, Export, Failure, Image, ManageJob, ManageSession, Outcome,
    Preview, ReadBytes, ReadFile, Run, SandboxId, Upload, Uuid, WriteBytes, base64_text,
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
    /// Whether the call fails if its session has ended, rather than begin a new one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub must_exist: bool,
}

impl Call {
    pub fn new(sandbox: SandboxId, action: impl Into<Action>) -> Self {
        Self {
            id: Uuid::random(),
            sandbox,
            action: action.into(),
            answers_asks: false,
            budget: Budget::default(),
            must_exist: false,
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
    ReadBytes,
    WriteBytes,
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
            Self::ReadBytes(_) => "read",
            Self::WriteBytes(_) => "write",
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
            | Self::ReadBytes(_)
            | Self::WriteBytes(_)
            | Self::ManageSession(ManageSession::Checkpoint) => true,
            Self::ManageJob(_) | Self::AnswerJob(_) | Self::ManageSession(_) | Self::Preview(_) => {
                false
            }
        }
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
    /// A piece of a run's [whole output](Run::whole_output) or, on stdout, of a file that is being read.
    Bytes {
        stream: Stream,
        #[serde(with = "base64_text")]
        data: Bytes,
    },
    /// The call is ready for its input, which the caller sends as [`Signal::Input`]s.
    WantsInput,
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
    /// The next piece of the call's input, which begins `offset` bytes into it. An empty piece is the last.
    /// Sending one waits until the sandbox has room for it.
    Input {
        offset: u64,
        #[serde(with = "base64_text")]
        data: Bytes,
    },
}

impl Signal {
    /// A good size for a piece of input: few requests are needed, and a bridge holds little at a time.
    pub const PIECE: usize = 1 << 20;
}
