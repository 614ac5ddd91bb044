//! Saves a session, and ends it or puts it to sleep.

use std::time::Duration;

use futures::future::join_all;
use sandbridge_protocol::guest::Endpoint;
use sandbridge_protocol::{Failure, FailureKind, Notice, SandboxId};

use super::Guests;
use crate::Body;
use crate::notices::{self, Files};
use crate::session::guest::{Fault, Guest, MARGIN};
use crate::session::saves::Saves;

/// How long the last save may take. Calls wait for it, so a guest must not be able to prolong it.
const LAST_SAVE_TIMEOUT: Duration = Duration::from_mins(6);
/// The pauses between attempts at the last save. It is retried because no later save can make up for it.
const PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(3)];

/// What became of a session's files and variables as it ended.
#[derive(Default)]
pub struct EndReport {
    pub files: Files,
    pub unsaved: Option<Notice>,
    /// Whether its processes were ended and its variables saved.
    pub is_orderly: bool,
}

impl Guests {
    /// Whether the session's files must be saved to the store in order to outlast its guest.
    pub fn needs_saving(&self) -> bool {
        self.saves.is_some()
    }

    /// Saves what has changed, using at most `room` bytes of storage. Returns a notice if that fails.
    pub async fn save(&self, room: u64) -> Option<Notice> {
        let guest = self.main()?;
        let failure = self.saves.as_ref()?.save(&guest, room).await.err()?;
        Some(self.unsaved(failure).await)
    }

    /// The total size of the session's snapshots, if it has any.
    pub async fn stored_size(&self) -> Option<u64> {
        self.saves.as_ref()?.stored(&self.services).await.1
    }

    /// What would be left of the session's files if its guest stopped at this moment.
    pub(super) async fn surviving_files(&self) -> Files {
        match &self.saves {
            Some(saves) => match saves.stored(&self.services).await {
                (Some(time), _) => Files::AsOf(time),
                (None, Some(_)) if !saves.is_persistent() => Files::Gone,
                (None, _) => Files::AsLastSaved,
            },
            None if self.backend.backend().abilities().local => Files::Intact,
            None => Files::Gone,
        }
    }

    /// Destroys the sandbox. The persistent workspace is saved first.
    pub async fn end(&self, sandbox: &SandboxId) -> EndReport {
        if *sandbox == SandboxId::Persistent {
            return self
                .close(async |guest| self.save_last(guest, u64::MAX).await.map(|()| None))
                .await;
        }
        self.close(async |_| Ok(None)).await;
        let files = if self.backend.has_users_workspace() { Files::Intact } else { Files::Gone };
        EndReport { files, ..EndReport::default() }
    }

    /// Saves as much as possible within `room` bytes of storage, and then destroys the sandbox.
    pub async fn sleep(&self, room: u64) -> EndReport {
        self.close(async |guest| {
            let slept = self.ask_to_sleep(guest).await;
            let mut shortfall = None;
            if let Err(failure) = self.save_last(guest, room).await {
                if failure.kind == FailureKind::Unknown {
                    return Err(failure);
                }
                // Python's variables may be what did not fit, so they are dropped and the files are saved alone.
                guest.request(Endpoint::EndInterpreters, Body::empty()).await?;
                self.save_last(guest, room).await?;
                shortfall = Some(notices::variables_not_saved(&failure));
            }
            Ok(slept.map(|()| shortfall)?)
        })
        .await
    }

    /// Ends the sandbox's processes, but leaves it live. Python's variables are restored with the next cell.
    pub async fn end_processes(&self) {
        let guests: Vec<_> = self.running.borrow().values().cloned().collect();
        for guest in guests {
            // A guest that merely failed to save its variables has still ended its processes, so it is kept.
            if let Err(Fault::Broken(_) | Fault::Undelivered(_)) = self.ask_to_sleep(&guest).await {
                self.lose(&guest).await;
            }
        }
        self.pending.tell([notices::token_rotated()]);
    }

    /// Has `guest` save Python's variables, and end every process.
    async fn ask_to_sleep(&self, guest: &Guest) -> Result<(), Fault> {
        let time = self.services.settings.variables_timeout + MARGIN;
        let asking = guest.request(Endpoint::Sleep, Body::empty());
        let slept = self.services.runtime.deadline(time, asking).await;
        slept.unwrap_or_else(|| Err(Fault::broken("it took too long"))).map(drop)
    }

    /// Calls `save` with the main guest, and then destroys every guest. `save` may return a notice of what it left out.
    pub async fn close(
        &self,
        save: impl AsyncFnOnce(&Guest) -> Result<Option<Notice>, Failure>,
    ) -> EndReport {
        self.has_ended.set(true);
        let guests = self.running.take();
        let saved = match guests.get(&None).filter(|guest| guest.link.is_alive()) {
            Some(guest) => {
                let time = self.services.settings.variables_timeout + LAST_SAVE_TIMEOUT;
                let saved = self.services.runtime.deadline(time, save(guest)).await;
                Some(saved.unwrap_or_else(|| Err(Failure::unknown("it took too long"))))
            }
            None => None,
        };
        let is_orderly = saved.as_ref().map_or(guests.keys().any(Option::is_some), Result::is_ok);
        join_all(guests.values().map(|guest| guest.destroy())).await;
        // This also waits for any save that is under way.
        let surviving = self.surviving_files().await;
        let files = if is_orderly { Files::Intact } else { surviving };
        let unsaved = match saved {
            Some(Err(failure)) => Some(notices::not_saved_at_end(&self.with_setting(failure))),
            Some(Ok(shortfall)) => shortfall,
            None => None,
        };
        EndReport { files, unsaved, is_orderly }
    }

    async fn save_last(&self, guest: &Guest, room: u64) -> Result<(), Failure> {
        let Some(saves) = &self.saves else { return Ok(()) };
        for pause in PAUSES {
            match saves.save(guest, room).await {
                Err(failure) if failure.kind == FailureKind::Unknown && guest.link.is_alive() => {
                    self.services.runtime.sleep(pause).await;
                }
                done => return done,
            }
        }
        saves.save(guest, room).await
    }

    async fn unsaved(&self, failure: Failure) -> Notice {
        let is_persistent = self.saves.as_ref().is_some_and(Saves::is_persistent);
        notices::not_saved(is_persistent, &self.with_setting(failure), self.surviving_files().await)
    }

    /// Rewords a failure that is due to the size limit, so that it names the setting.
    fn with_setting(&self, failure: Failure) -> Failure {
        let is_persistent = self.saves.as_ref().is_some_and(Saves::is_persistent);
        match failure.kind {
            FailureKind::TooLarge if is_persistent => {
                notices::file_too_large(&self.services.settings)
            }
            _ => failure,
        }
    }
}
