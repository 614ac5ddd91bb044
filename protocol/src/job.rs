//! Jobs, as callers see them.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::millis;

/// Steers a job of the call's session, and reads its next page of output. The default lists the jobs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct ManageJob {
    pub job_id: Option<String>,
    /// How long to wait for the job's end, or for an interactive job's next prompt.
    pub wait_ms: Option<u64>,
    /// Text to type into an interactive job.
    pub input: Option<String>,
    pub stop: bool,
    /// Where to read from: an earlier [`Outcome::cursor`](crate::Outcome::cursor), `start` or `end`.
    pub cursor: Option<String>,
    /// Reads nothing, and is only there for the job's [`Event::Ask`](crate::Event::Ask)s while it waits.
    #[doc(hidden)]
    pub attends: bool,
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

/// One row of a session's list of jobs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Job {
    pub job_id: String,
    /// The tool that started it.
    pub tool: String,
    /// The start of its code.
    pub code: String,
    pub running: bool,
    /// -1 when it did not exit by itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    pub duration_ms: u64,
    /// Whether it has output, or an end, that has not been read.
    pub unread: bool,
}
