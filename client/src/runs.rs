//! Code that is ready to run. Nothing is sent until it is awaited or spawned.

use std::time::Duration;

use bytes::Bytes;
use futures::future::BoxFuture;
use sandbridge_protocol::{Language, Mode, Run};

use crate::job::RunningJob;
use crate::results::{CellResult, CommandResult};
use crate::{Error, Sandbox};

/// A cell for the session's live interpreter. Await it to run it; dropping that future cancels it.
#[derive(Debug)]
#[must_use = "a cell runs only when it is awaited"]
pub struct Cell {
    sandbox: Sandbox,
    run: Run,
}

impl Cell {
    pub(crate) fn new(sandbox: Sandbox, language: Language, code: String) -> Self {
        Self {
            sandbox,
            run: Run {
                whole_output: true,
                ..Run::new(Mode::Cell { reset: false }, language, code)
            },
        }
    }

    /// Installs these pip or npm packages first, unless the session has them.
    pub fn libraries(self, libraries: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { run: self.run.libraries(libraries), ..self }
    }

    /// Interrupts the cell after this long, and keeps the variables. The default is the longest that the bridge allows.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { run: self.run.timeout(timeout), ..self }
    }

    async fn finish(self) -> Result<CellResult, Error> {
        let mut output = [Vec::new(), Vec::new()];
        let keep = |stream, bytes: &[u8]| output[stream as usize].extend_from_slice(bytes);
        let (outcome, images) = self.sandbox.gather(self.run, Bytes::new(), keep).await?;
        Ok(CellResult::of(outcome, images, output))
    }
}

impl IntoFuture for Cell {
    type Output = Result<CellResult, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.finish())
    }
}

/// A shell command or a whole program, for a fresh process. Await it to run it to its end, or [spawn](Self::spawn) it.
#[derive(Debug)]
#[must_use = "a command runs only when it is awaited or spawned"]
pub struct Command {
    sandbox: Sandbox,
    run: Run,
}

impl Command {
    pub(crate) fn new(sandbox: Sandbox, language: Language, code: String) -> Self {
        Self { sandbox, run: Run::new(Mode::Raw, language, code) }
    }

    /// Installs these packages of the program's language first, unless the session has them.
    pub fn libraries(self, libraries: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { run: self.run.libraries(libraries), ..self }
    }

    /// Stops the command after this long. The default is two minutes or, if it is spawned, the limit for a job.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { run: self.run.timeout(timeout), ..self }
    }

    /// Gives the command `text` as its whole standard input.
    pub fn stdin(self, text: impl Into<String>) -> Self {
        Self { run: self.run.stdin(text), ..self }
    }

    /// Starts the command as a job, which keeps running in the sandbox even if this program exits.
    pub async fn spawn(self) -> Result<RunningJob, Error> {
        let first_page = self.sandbox.call(self.run.wait(Duration::ZERO)).await?;
        Ok(RunningJob::new(self.sandbox, first_page))
    }
}

impl IntoFuture for Command {
    type Output = Result<CommandResult, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move { self.sandbox.call(self.run).await.map(CommandResult::of) })
    }
}
