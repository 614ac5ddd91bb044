//! What a call returns.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Backend, Exception, Failure, Job, NamedSession, Notice, NoticeKind, Usage};

/// The result object of every tool and of `POST /exec`. The first fields are ClawQL's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(remote = "Self", rename_all = "camelCase", default)]
#[schemars(!remote)]
pub struct Outcome {
    pub stdout: String,
    pub stderr: String,
    /// The exit code, or -1 if the code did not exit by itself. For a job, JSON leaves it out until the last page.
    pub exit_code: i32,
    pub success: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sandbox_id: Option<String>,
    /// The `sessionId` that reaches this sandbox again. It is given only over HTTP.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session_id: Option<String>,
    /// Whether this call began its session, and so found nothing from earlier calls. It is given only over HTTP.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub new_session: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backend: Option<Backend>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration_ms: Option<u64>,
    /// The signal that ended the code, unless a timeout or a cancellation sent it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signal: Option<i32>,
    /// The value of a cell's last expression.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// What a cell raised. It is not given over MCP, where `stderr` says the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exception: Option<Exception>,
    /// What a run from an argument list used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// The text of a file that was read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<String>,
    /// The paths that an upload or an edit wrote.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files: Option<Vec<String>>,
    /// What code has changed in the user's directories since the last result.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changes: Option<Changes>,
    /// A download link, an upload link or a preview.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// A download link as Markdown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub link: Option<String>,
    /// The path of an export's copy on the user's machine.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// The job that this result is a page of, or the job from which output that was cut can still be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job_id: Option<String>,
    /// Whether that job is still going.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub running: Option<bool>,
    /// While the job is going, how long it may run in all before it is stopped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_seconds: Option<u64>,
    /// The position in the job's output at which this page starts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cursor: Option<String>,
    /// Whether the job has written more than this page holds.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub more: bool,
    /// The session's jobs, if the call asked for a list of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub jobs: Option<Vec<Job>>,
    /// The named sessions, if the call asked for a list of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sessions: Option<Vec<NamedSession>>,
    /// How many requests have gone to each allowed host since the session's last result.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub requests: BTreeMap<String, u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notices: Vec<Notice>,
}

/// Paths that have changed. A directory's ends in `/`. A list that is too long ends with the count of the rest.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Changes {
    pub added: Vec<String>,
    pub modified: Vec<String>,
    pub deleted: Vec<String>,
}

impl Default for Outcome {
    fn default() -> Self {
        Self {
            stdout: String::new(),
            stderr: String::new(),
            exit_code: -1,
            success: false,
            sandbox_id: None,
            session_id: None,
            new_session: false,
            backend: None,
            error: None,
            duration_ms: None,
            signal: None,
            value: None,
            exception: None,
            usage: None,
            content: None,
            files: None,
            changes: None,
            url: None,
            link: None,
            path: None,
            job_id: None,
            running: None,
            timeout_seconds: None,
            cursor: None,
            more: false,
            jobs: None,
            sessions: None,
            requests: BTreeMap::new(),
            notices: Vec::new(),
        }
    }
}

impl Outcome {
    pub fn succeeded() -> Self {
        Self { exit_code: 0, success: true, ..Self::default() }
    }

    /// Whether this is a page of a job's output, and not the last page.
    pub fn is_partial(&self) -> bool {
        self.running == Some(true) || self.more
    }

    /// Clears `session_id` and `new_session`, which only a caller over HTTP needs.
    #[doc(hidden)]
    pub fn omit_session(&mut self) {
        self.session_id = None;
        self.new_session = false;
    }

    pub fn has_notice(&self, kind: NoticeKind) -> bool {
        self.notices.iter().any(|notice| notice.kind == kind)
    }
}

impl Serialize for Outcome {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if !self.is_partial() {
            return Self::serialize(self, serializer);
        }
        let mut fields =
            Self::serialize(self, serde_json::value::Serializer).map_err(S::Error::custom)?;
        fields.as_object_mut().map(|fields| fields.shift_remove("exitCode"));
        fields.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Outcome {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::deserialize(deserializer)
    }
}

impl From<Failure> for Outcome {
    fn from(failure: Failure) -> Self {
        let Failure { message, notices, backend, new_session, .. } = failure;
        Self { error: Some(message), notices, backend, new_session, ..Self::default() }
    }
}
