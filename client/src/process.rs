//! A process that is ready to start from an argument list. Nothing is sent until it is awaited.

use std::time::Duration;

use bytes::Bytes;
use futures::future::BoxFuture;
use sandbridge_protocol::{Program, Run, Stream, millis};

use crate::results::ProcessResult;
use crate::{Error, Sandbox};

/// A process to start, from [`Session::run`](crate::Session::run). It gives every byte of its output, or an error.
///
/// Await it to run it to its end. Dropping that future stops it.
#[derive(Debug)]
#[must_use = "a process starts only when it is awaited"]
pub struct Process {
    sandbox: Sandbox,
    program: Program,
    stdin: Bytes,
    timeout: Option<Duration>,
    max_output: Option<u64>,
}

impl Process {
    pub(crate) fn new(sandbox: Sandbox, program: Program) -> Self {
        Self { sandbox, program, stdin: Bytes::new(), timeout: None, max_output: None }
    }

    /// Starts it in `directory`. A relative path starts from the workspace.
    pub fn cwd(mut self, directory: impl Into<String>) -> Self {
        self.program.cwd = Some(directory.into());
        self
    }

    /// Adds a variable to the sandbox's.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.program.env.insert(name.into(), value.into());
        self
    }

    /// Gives it `bytes` as its whole standard input.
    pub fn stdin(self, bytes: impl Into<Bytes>) -> Self {
        Self { stdin: bytes.into(), ..self }
    }

    /// Stops it after this long. The default is the longest that the bridge allows.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Kills it if it holds more than `bytes` of memory, with its descendants.
    pub fn max_memory(mut self, bytes: u64) -> Self {
        self.program.max_memory = Some(bytes);
        self
    }

    /// Stops it with [`Error::OutputNotWhole`] if it writes more than `bytes` to either stream. The default is 100 MB.
    pub fn max_output(self, bytes: u64) -> Self {
        Self { max_output: Some(bytes), ..self }
    }

    /// Runs it, and passes its output to `take` as that is written. The result's own `stdout` and `stderr` are empty.
    pub async fn stream(self, take: impl FnMut(Stream, &[u8])) -> Result<ProcessResult, Error> {
        let run = Run {
            timeout_ms: self.timeout.map(millis),
            max_output: self.max_output,
            stdin_follows: !self.stdin.is_empty(),
            ..Run::program(self.program)
        };
        Ok(ProcessResult::of(self.sandbox.gather(run, self.stdin, take).await?.0))
    }
}

impl IntoFuture for Process {
    type Output = Result<ProcessResult, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let mut output = [Vec::new(), Vec::new()];
            let result = self
                .stream(|stream, bytes| output[stream as usize].extend_from_slice(bytes))
                .await?;
            let [stdout, stderr] = output;
            Ok(ProcessResult { stdout, stderr, ..result })
        })
    }
}
