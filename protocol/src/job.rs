//! Jobs, as callers see them.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::millis;

/// Waits for, types into or stops a job of the call's session, and reads its next page of output.
/// The default value lists the jobs instead.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct ManageJob {
    pub job_id: Option<String>,
    /// How long to wait for the job's end, or for an interactive job's next prompt.
    pub wait_ms: Option<u64>,
    /// Text to type into an interactive job.
    pub input: Option<String>,
    pub stop: bool,
    /// Where to read from: an earlier [`Outcome::cursor`](crate::Outcome::cursor), `start` or `end`.
    pub cursor: Option<String>,
    /// Whether the page comes as [`Event::Bytes`](crate::Event::Bytes), for a job that has
    /// [whole output](crate::Run::whole_output). A wait then ends as soon as there is output to read.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub as_bytes: bool,
}

impl ManageJob {
    pub fn read(job_id: impl Into<String>) -> Self {
        Self { job_id: Some(job_id.into()), ..Self::default() }
    }

    #[must_use]
    pub fn wait(self, wait: Duration) -> Self {
        Self { wait_ms: Some(millis(wait)), ..self }
    }

    #[must_use]
    pub fn input(self, text: impl Into<String>) -> Self {
        Self { input: Some(text.into()), ..self }
    }

    #[must_use]
    pub fn stop(self) -> Self {
        Self { stop: true, ..self }
    }

    #[must_use]
    pub fn cursor(self, cursor: impl Into<String>) -> Self {
        Self { cursor: Some(cursor.into()), ..self }
    }
}

/// Waits on a cell that has become a job, in order to answer its [`Event::Ask`](crate::Event::Ask)s.
/// It reads no output and takes no notices. Its result says only whether the job is still `running`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AnswerJob {
    pub job_id: String,
    pub wait_ms: u64,
}

/// One row of a session's list of jobs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Job {
    pub job_id: String,
    /// The tool that started the job.
    pub tool: String,
    /// The start of the job's code.
    pub code: String,
    pub running: bool,
    /// The job's exit code, or -1 if it did not exit by itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    pub duration_ms: u64,
    /// Whether the job has output, or a final result, that has not been read.
    pub unread: bool,
}
