//! What a session's guest begins with: nothing, what it had before it slept, or a fork's copy.

use std::rc::Rc;

use http::Request;
use sandbridge_protocol::{Failure, Notice, NoticeKind, Outcome, Token};

use super::forks::fork_key;
use super::guest::Guest;
use super::saves::{self, Restored};
use super::{Session, Start};
use crate::notices::{self, Files, RestoreReport};
use crate::shelf::{Kept, State};
use crate::{Body, Caller};

/// What a session's first guest begins with.
#[derive(Clone)]
pub enum StartFrom {
    New,
    Sleeping(Kept),
    Copy(Token),
}

impl Session {
    /// `None` once a guest has started, and after a restart of this process.
    pub(crate) fn start_from(&self) -> Option<StartFrom> {
        self.start_from.borrow().clone()
    }

    pub(crate) fn set_start_from(&self, start_from: StartFrom) {
        self.start_from.replace(Some(start_from));
    }

    /// Gives a new guest what the session had.
    pub(super) async fn bring_back(&self, guest: &Guest) -> Result<(), Failure> {
        let services = &*self.services;
        let start_from = self.start_from();
        let was_orderly =
            matches!(&start_from, Some(StartFrom::Sleeping(kept)) if kept.state == State::Asleep);
        let Restored { woken, time, set_aside } = match (&start_from, &self.saves) {
            (Some(StartFrom::Copy(snapshot)), _) => {
                saves::send(services, guest, 0, &fork_key(*snapshot)).await?;
                Restored { woken: saves::wake(services, guest, true).await?, ..Restored::default() }
            }
            (_, Some(saves)) => saves.restore(services, guest, was_orderly).await?,
            (Some(StartFrom::Sleeping(_)), None) => Restored {
                woken: saves::wake(services, guest, was_orderly).await?,
                ..Restored::default()
            },
            (Some(StartFrom::New) | None, None) => return Ok(()),
        };
        let is_whole = self.saves.is_none() || was_orderly && set_aside.is_none() && time.is_some();
        let files = if is_whole { Files::Kept } else { time.map_or(Files::Gone, Files::AsOf) };
        self.tell_all(set_aside);
        if matches!(start_from, Some(StartFrom::Sleeping(_) | StartFrom::Copy(_))) {
            self.restore_report.replace(Some(RestoreReport {
                woken,
                files,
                was_interrupted: !was_orderly,
            }));
        }
        Ok(())
    }

    /// Has `notices` begin with one that says all that has come back.
    pub(super) fn announce_restore(&self, notices: &mut Vec<Notice>) {
        if let Some(restore_report) = self.restore_report.take() {
            let loaded = notices.extract_if(.., |notice| notice.kind == NoticeKind::Resumed).next();
            notices.insert(0, notices::resumed(&restore_report, loaded, &self.services.settings));
        }
    }

    /// The guest of a session that exists, awake or asleep. No sandbox is started only to find it empty.
    pub(super) async fn existing_guest(
        &self,
        caller: &Caller,
    ) -> Result<Option<Rc<Guest>>, Failure> {
        match self.start_from() {
            Some(StartFrom::Sleeping(_)) => self.guest(Start::FOR_FILES, caller).await.map(Some),
            _ => Ok(self.living_guest(None).await),
        }
    }

    pub(super) async fn restart(&self, caller: &Caller) -> Result<Outcome, Failure> {
        if let Some(guest) = self.existing_guest(caller).await? {
            let restarting = guest.request(Request::delete("/interpreters"), Body::empty());
            self.transfer(&guest, caller, restarting).await?;
            self.restore_report.borrow_mut().iter_mut().for_each(|it| it.woken.variables = None);
        }
        Ok(Outcome::succeeded())
    }
}
