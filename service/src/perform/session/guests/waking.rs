//! What a session's guest begins with: nothing, what it had before it slept, or a fork's copy.

use sandbridge_protocol::{Failure, Uuid};

use super::Guests;
use crate::kept::{KeptSession, State};
use crate::notices::{Files, RestoreReport};
use crate::session::guest::Guest;
use crate::session::saves::{self, Restored};

/// What a session's first guest begins with.
#[derive(Clone)]
pub enum StartFrom {
    New,
    Sleeping(KeptSession),
    /// A fork's copy: the snapshot that is stored under [`fork_key`].
    Copy(Uuid),
}

/// Where the snapshot for a fork is stored.
pub fn fork_key(snapshot: Uuid) -> String {
    format!("forks/{snapshot}")
}

impl Guests {
    /// What the first guest is to begin with. It is `None` once one has started, and after a restart of this process.
    pub fn start_from(&self) -> Option<StartFrom> {
        self.start_from.borrow().clone()
    }

    pub fn set_start_from(&self, start_from: StartFrom) {
        self.start_from.replace(Some(start_from));
    }

    /// Restores the session's earlier state to a new guest, and queues a report of it for the next result.
    pub(super) async fn restore(&self, guest: &Guest) -> Result<(), Failure> {
        let start_from = self.start_from();
        let was_orderly =
            matches!(&start_from, Some(StartFrom::Sleeping(kept)) if kept.state == State::Asleep);
        let Restored { woken, time, set_aside } = match (&start_from, &self.saves) {
            (Some(StartFrom::Copy(snapshot)), _) => {
                saves::send(guest, 0, &fork_key(*snapshot)).await?;
                Restored { woken: saves::wake(guest, true).await?, ..Restored::default() }
            }
            (_, Some(saves)) => saves.restore(guest, was_orderly).await?,
            (Some(StartFrom::Sleeping(_)), None) => {
                Restored { woken: saves::wake(guest, was_orderly).await?, ..Restored::default() }
            }
            (Some(StartFrom::New) | None, None) => return Ok(()),
        };
        let is_whole = self.saves.is_none() || was_orderly && set_aside.is_none() && time.is_some();
        let files = if is_whole { Files::Intact } else { time.map_or(Files::Gone, Files::AsOf) };
        self.pending.tell(set_aside);
        if matches!(start_from, Some(StartFrom::Sleeping(_) | StartFrom::Copy(_))) {
            let report = RestoreReport { woken, files, was_interrupted: !was_orderly };
            self.pending.restore_report.replace(Some(report));
        }
        Ok(())
    }
}
