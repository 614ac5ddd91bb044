//! Performs each kind of [`Action`] on a guest.

mod bytes;
mod export;
mod jobs;
mod preview;
mod results;
mod run;
mod sessions;
mod text;
mod upload;

use std::rc::Rc;

use sandbridge_protocol::{Action, Budget, Failure, Outcome, SandboxId, SandboxKey};

use super::asks::Asks;
use super::guest::Guest;
use super::guests::{Guests, Start};
use super::services::Services;
use crate::Caller;
use crate::store::UserStore;
pub use jobs::{note_ended_jobs, survey};
pub use preview::{preview_ended, visit};
pub use run::{CellOrder, expectation};

/// Everything that an action needs from its session and its call.
pub struct Context<'a> {
    pub services: &'a Services,
    pub guests: &'a Guests,
    pub asks: &'a Rc<Asks>,
    pub cell_order: &'a CellOrder,
    pub caller: &'a Rc<Caller>,
    pub sandbox: SandboxKey,
    pub budget: Budget,
    /// The stored files and links of the caller.
    pub user_store: UserStore,
}

impl Context<'_> {
    /// Returns the main guest, which has the workspace, and starts it if need be.
    async fn guest(&self) -> Result<Rc<Guest>, Failure> {
        self.guests.get(Start::FOR_FILES, self.caller).await
    }
}

pub async fn perform(context: &Context<'_>, action: &Action) -> Result<Outcome, Failure> {
    match action {
        Action::Run(run) => then_save(context, run::run(context, run).await).await,
        Action::Upload(upload) => then_save(context, upload::upload(context, upload).await).await,
        Action::Export(export) => export::export(context, export).await,
        Action::ReadFile(file) => text::read(context, file).await,
        Action::EditFile(edit) => then_save(context, text::edit(context, edit).await).await,
        Action::ReadBytes(file) => bytes::read(context, file).await,
        Action::WriteBytes(file) => then_save(context, bytes::write(context, file).await).await,
        Action::ManageJob(request) => {
            then_save(context, jobs::manage(context, request).await).await
        }
        Action::AnswerJob(request) => jobs::answer(context, request).await,
        Action::ManageSession(request) => {
            then_save(context, sessions::manage(context, request).await).await
        }
        Action::Preview(preview) => preview::open(context, *preview).await,
    }
}

/// Saves the persistent workspace after an action that may have changed it, and then gives that action's `result`.
async fn then_save(
    context: &Context<'_>,
    result: Result<Outcome, Failure>,
) -> Result<Outcome, Failure> {
    if context.sandbox.id == SandboxId::Persistent
        && let Some(notice) = context.guests.save(u64::MAX).await
    {
        context.caller.notice(notice);
    }
    result
}
