//! What the checks of `doctor --full` run in, and how they say what they found.

use std::fmt;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures::future::LocalBoxFuture;
use sandbridge_protocol::{
    Action, Allowance, Backend, Call, Language, ManageSession, Mode, NoticeKind, Outcome, Run,
    SandboxId, SandboxKey, SessionId,
};
use sandbridge_service::{check, events_from, final_result};

use crate::router::Router;
use crate::user_files::UserFiles;

/// A check's name and its function, which returns what it saw, or an error that says why the check failed.
pub type Check = (&'static str, fn(&TestSession) -> LocalBoxFuture<'_, Result<String>>);

/// The error by which a check says why it does not apply. It counts as untried, not as a failure.
#[derive(Debug)]
pub struct Untried(pub String);

impl fmt::Display for Untried {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Untried {}

pub fn only_if(applies: bool, otherwise: &str) -> Result<()> {
    ensure!(applies, Untried(otherwise.to_owned()));
    Ok(())
}

/// One session on one backend.
pub struct TestSession {
    pub router: Router,
    pub backend: Backend,
    pub allowance: Allowance,
    sandbox: SandboxId,
}

impl TestSession {
    pub fn new(router: &Router, backend: Backend, allowance: Allowance) -> Self {
        let sandbox = SandboxId::Session(SessionId::random());
        Self { router: router.only(backend), backend, allowance, sandbox }
    }

    /// Another session, on `backend`.
    pub fn neighbour(&self, backend: Backend) -> Self {
        Self::new(&self.router, backend, self.allowance)
    }

    /// A sandbox for one call, on the same backend.
    pub fn ephemeral(&self) -> Self {
        Self { sandbox: SandboxId::ephemeral(), ..self.neighbour(self.backend) }
    }

    pub async fn run(&self, action: impl Into<Action>) -> Result<Outcome> {
        let mut call = Call::new(self.sandbox.clone(), action);
        check(&mut call, &self.router.store.settings)?;
        Ok(final_result(self.router.call(call)).await?)
    }

    /// Makes a call as `sandbridge mcp` does. A preview is served for as long as `user_files` lasts.
    pub async fn run_through(
        &self,
        user_files: &Rc<UserFiles>,
        action: impl Into<Action>,
    ) -> Result<Outcome> {
        let call = Call::new(self.sandbox.clone(), action);
        let user_files = Rc::clone(user_files);
        let events =
            events_from(|emitter| async move { user_files.route(call.into(), &emitter).await });
        Ok(final_result(events).await?)
    }

    pub async fn sleep(&self) {
        if let Some(lifecycle) = self.router.pool.find(&SandboxKey::of_operator(&self.sandbox)) {
            lifecycle.sleep_if_kept().await;
        }
    }

    pub async fn sh(&self, command: &str) -> Result<Outcome> {
        self.run(Run::new(Mode::Raw, Language::Shell, command)).await
    }

    /// Runs `code` in a fresh Python process. If the sandbox has no Python, the check counts as untried.
    pub async fn python(&self, code: &str) -> Result<Outcome> {
        self.needs("python3").await?;
        self.run(Run::new(Mode::Raw, Language::Python, code)).await
    }

    pub async fn cell(
        &self,
        language: Language,
        code: &str,
        timeout: Option<Duration>,
    ) -> Result<Outcome> {
        let run = Run::new(Mode::Cell { reset: false }, language, code);
        self.run(timeout.into_iter().fold(run, Run::timeout)).await
    }

    pub async fn needs(&self, program: &str) -> Result<()> {
        let search = self.sh(&format!("command -v {program} || true")).await?;
        only_if(!printed(&search)?.is_empty(), &format!("the sandbox has no {program}"))
    }

    pub async fn needs_packages(&self) -> Result<()> {
        only_if(self.allowance.packages || self.allowance.network, "packages are turned off")?;
        self.needs("python3").await
    }

    pub async fn end(&self) {
        let _ = self.run(ManageSession::End).await;
    }
}

/// The value or stdout of a run that must have succeeded.
pub fn printed(outcome: &Outcome) -> Result<&str> {
    ensure!(outcome.success, summary(outcome));
    Ok(outcome.value.as_deref().unwrap_or(outcome.stdout.trim()))
}

pub fn expect(outcome: &Outcome, expected: &str) -> Result<()> {
    let found = printed(outcome)?;
    ensure!(found == expected, "it gave {found:?} and not {expected:?}");
    Ok(())
}

pub fn expect_notice(outcome: &Outcome, kind: NoticeKind) -> Result<()> {
    ensure!(outcome.has_notice(kind), "it was not stopped as it should be: {}", summary(outcome));
    Ok(())
}

pub fn summary(outcome: &Outcome) -> String {
    let notice = outcome.notices.first().map(|notice| notice.message.as_str());
    let reason = outcome.error.as_deref().or(notice).or(outcome.stderr.trim().lines().last());
    format!("exit code {}; {:.300}", outcome.exit_code, reason.unwrap_or("nothing on stderr"))
}
