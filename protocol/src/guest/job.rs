//! Jobs: runs that have outlasted their calls.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Exit, Obstacle, Refusal};
use crate::{Budget, Failure, Language, Mode};

/// Identifies a job within its session. It is random, so that an old id does not match a job in a new sandbox.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobId(u32);

impl JobId {
    pub fn random() -> Self {
        Self(u32::from_ne_bytes(crate::ids::random_bytes()))
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "job-{:08x}", self.0)
    }
}

impl FromStr for JobId {
    type Err = Failure;

    fn from_str(text: &str) -> Result<Self, Failure> {
        let digits = text.trim().strip_prefix("job-").filter(|digits| digits.len() == 8);
        digits.and_then(|digits| u32::from_str_radix(digits, 16).ok()).map(Self).ok_or_else(|| {
            Failure::invalid(
                "jobId must be one that a result gave, such as \"job-1a2b3c4d\". Leave it out to list the session's jobs",
            )
        })
    }
}

/// A place in a job's output: a byte offset in stdout, and one in stderr.
pub type Offsets = [u64; 2];

/// Where to start reading a job's output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Position {
    At(Offsets),
    /// The start of the last page.
    End,
}

impl Position {
    pub fn cursor(job: JobId, [stdout, stderr]: Offsets) -> String {
        format!("{:08x}.{stdout}.{stderr}", job.0)
    }

    pub fn parse(job: JobId, cursor: &str) -> Result<Self, Failure> {
        let offsets = |cursor: &str| {
            let (stdout, stderr) = cursor.split_once('.')?.1.split_once('.')?;
            let offsets = [stdout.parse().ok()?, stderr.parse().ok()?];
            (Self::cursor(job, offsets) == cursor).then_some(offsets)
        };
        match cursor.trim() {
            "start" => Ok(Self::At([0, 0])),
            "end" => Ok(Self::End),
            cursor => offsets(cursor).map(Self::At).ok_or_else(|| {
                Failure::invalid(format!(
                    "cursor must be \"start\", \"end\", or one that a result of {job} gave"
                ))
            }),
        }
    }
}

/// What to do to a job, and then what to wait for. This request reads no output, so abandoning it loses none.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Steering {
    pub input: Option<String>,
    pub stop: bool,
    pub wait_ms: u64,
    pub until: Until,
    /// Where the next read will start. If this is past the end of the output, the request is refused and does nothing.
    pub position: Option<Position>,
    /// Whether the reply to this request delivers the job's `mcp.call`s to the host.
    pub carries_asks: bool,
}

/// What ends a wait early, apart from the job's end. `Prompt` and `Quiet` apply only to a job with a terminal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Until {
    End,
    /// The job has gone quiet after writing an unfinished line that has not been read yet.
    Prompt,
    Quiet,
    /// The job has bytes that have not been read.
    Output,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobInfo {
    pub id: JobId,
    pub mode: Mode,
    pub language: Language,
    /// The start of its code.
    pub title: String,
    pub timeout_ms: u64,
    pub duration_ms: u64,
    pub is_running: bool,
    pub exit_code: Option<i32>,
    /// Whether the job has output, or an exit, that no page has reported yet.
    pub has_unread: bool,
}

impl JobInfo {
    pub const MAX_TITLE: usize = 80;
}

/// Asks for a page of a job's output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PageRequest {
    /// Where the page starts. Without it, that is where the last one ended.
    pub position: Option<Position>,
    pub budget: Budget,
    pub as_bytes: bool,
}

impl PageRequest {
    /// The most of each stream in a page of bytes.
    pub const MAX_BYTES: usize = 2 << 20;
}

/// What is known of a job after one page of its output.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Page {
    pub job: JobInfo,
    pub start: Offsets,
    /// How many bytes of each stream were skipped, because the log had already dropped them.
    pub lost: Offsets,
    pub has_more: bool,
    pub waiting: Option<Obstacle>,
    /// How the job ended. Only the last page has this.
    pub end: Option<Result<Exit, Refusal>>,
}

/// A report of everything that is going on in a sandbox.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Survey {
    pub jobs: Vec<JobInfo>,
    /// The command lines of processes that runs have left behind.
    pub leftovers: Vec<String>,
    /// The time since the last run ended, or 0 while a run is going.
    pub idle_ms: u64,
}

/// Which jobs have ended since the host last heard of them, and whether any are still running.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Endings {
    /// The jobs whose end has not been reported yet. Each job is listed only once.
    pub ended: Vec<JobInfo>,
    pub any_running: bool,
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_cursor_is_good_for_its_own_job_alone(id: u32, offsets: Offsets) {
            let job = JobId(id);
            let other = JobId(id ^ 1);
            let cursor = Position::cursor(job, offsets);
            prop_assert_eq!(job.to_string().parse(), Ok(job));
            prop_assert_eq!(Position::parse(job, &cursor), Ok(Position::At(offsets)));
            prop_assert!(Position::parse(other, &cursor).is_err());
        }

        #[test]
        fn no_other_text_is_a_cursor(text in "(0000002a)?[.0-9+é-]{0,12}") {
            if let Ok(Position::At(offsets)) = Position::parse(JobId(42), &text) {
                prop_assert_eq!(Position::cursor(JobId(42), offsets), text);
            }
        }
    }
}
