//! What outlasts a session's guest: how it wakes, is saved, forks, falls asleep and ends.

use std::rc::Rc;
use std::time::Duration;

use futures::future::join_all;
use http::Request;
use sandbridge_protocol::guest::Woken;
use sandbridge_protocol::{
    Failure, FailureKind, Feature, Notice, NoticeKind, Outcome, SandboxId, Token,
};

use super::guest::{Fault, Guest, file_body};
use super::saves::{self, Restored};
use super::watch::MARGIN;
use super::{Busy, Caller, Session, Start};
use crate::Body;
use crate::lifecycle::{Kept, State};
use crate::notices::{self, Files};

/// A fork's snapshot is deleted once it has been used, or else after this long.
const FORK_LIFE: Duration = Duration::from_hours(1);
/// Calls wait for the last save, so a guest must not be able to draw it out.
const LAST_SAVE: Duration = Duration::from_mins(6);
/// After the last save there is no other, so it is tried again after each of these.
const PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(3)];

/// What a session's first guest begins with.
#[derive(Clone)]
pub enum Arrival {
    New,
    Sleeping(Kept),
    Copy(Token),
}

/// What has come back, until a result has said so.
pub struct Awakening {
    pub woken: Woken,
    pub files: Files,
    pub was_interrupted: bool,
}

/// What a session has left.
#[derive(Default)]
pub struct Remains {
    pub files: Files,
    pub unsaved: Option<Notice>,
    /// Whether its processes were ended and its variables saved.
    pub is_orderly: bool,
}

impl Session {
    /// `None` once a guest has started, and after a restart of this process.
    pub(crate) fn arrival(&self) -> Option<Arrival> {
        self.arrival.borrow().clone()
    }

    pub(crate) fn arrive(&self, arrival: Arrival) {
        self.arrival.replace(Some(arrival));
    }

    /// Gives a new guest what the session had.
    pub(super) async fn bring_back(&self, guest: &Guest) -> Result<(), Failure> {
        let (services, arrival) = (&*self.services, self.arrival());
        let was_orderly =
            matches!(&arrival, Some(Arrival::Sleeping(kept)) if kept.state == State::Asleep);
        let Restored { woken, time, set_aside } = match (&arrival, &self.saves) {
            (Some(Arrival::Copy(snapshot)), _) => {
                guest.require(Feature::Sessions)?;
                saves::send(services, guest, 0, &fork_key(*snapshot)).await?;
                Restored { woken: saves::wake(services, guest, true).await?, ..Restored::default() }
            }
            (_, Some(saves)) => saves.restore(services, guest, was_orderly).await?,
            (Some(Arrival::Sleeping(_)), None) => Restored {
                woken: saves::wake(services, guest, was_orderly).await?,
                ..Restored::default()
            },
            (Some(Arrival::New) | None, None) => return Ok(()),
        };
        let is_whole = self.saves.is_none() || was_orderly && set_aside.is_none() && time.is_some();
        let files = if is_whole { Files::Kept } else { time.map_or(Files::Gone, Files::AsOf) };
        self.tell_all(set_aside);
        if matches!(arrival, Some(Arrival::Sleeping(_) | Arrival::Copy(_))) {
            self.awakening.replace(Some(Awakening { woken, files, was_interrupted: !was_orderly }));
        }
        Ok(())
    }

    /// Has `notices` begin with one that says all that has come back.
    pub(super) fn announce_awakening(&self, notices: &mut Vec<Notice>) {
        if let Some(awakening) = self.awakening.take() {
            let loaded = notices.extract_if(.., |notice| notice.kind == NoticeKind::Resumed).next();
            notices.insert(0, notices::resumed(&awakening, loaded, &self.services.settings));
        }
    }

    /// The guest of a session that exists, awake or asleep. No sandbox is started only to find it empty.
    pub(super) async fn existing_guest(
        &self,
        caller: &Caller,
    ) -> Result<Option<Rc<Guest>>, Failure> {
        match self.arrival() {
            Some(Arrival::Sleeping(_)) => self.guest(Start::FOR_FILES, caller).await.map(Some),
            _ => Ok(self.living_guest(None).await),
        }
    }

    pub(super) async fn restart(&self, caller: &Caller) -> Result<Outcome, Failure> {
        if let Some(guest) = self.existing_guest(caller).await? {
            guest.require(Feature::Sessions)?;
            let restarting = guest.request(Request::delete("/interpreters"), Body::empty());
            self.transfer(&guest, caller, restarting).await?;
            self.awakening.borrow_mut().iter_mut().for_each(|it| it.woken.variables = None);
        }
        Ok(Outcome::succeeded())
    }

    pub(super) async fn fork(&self, to: &SandboxId, caller: &Caller) -> Result<Outcome, Failure> {
        if self.sandbox.has_users_workspace() {
            return Err(notices::fork_of_users_workspace());
        }
        let has_begun = self.has_ever_started.get() || self.starting.try_lock().is_err();
        if matches!(self.arrival(), Some(Arrival::New)) && !has_begun {
            return Err(notices::no_such_session().about("there is nothing to fork"));
        }
        let guest = self.guest(Start::FOR_FILES, caller).await?;
        guest.require(Feature::Sessions)?;
        let (store, snapshot) = (&self.services.store, Token::random());
        let copying = async {
            let response = guest.request(Request::post("/forks"), Body::empty()).await?;
            let limit = self.services.settings.max_disk.0.saturating_mul(2);
            saves::size_within(&response, limit).map_err(Fault::Refused)?;
            let (key, expiry) = (fork_key(snapshot), store.runtime.after(FORK_LIFE));
            store
                .put_snapshot(&key, Some(expiry), file_body(response)?)
                .await
                .map_err(Fault::Refused)
        };
        self.transfer(&guest, caller, copying)
            .await
            .map_err(|it| it.about("nothing was forked"))?;
        let notices = self.sandbox.fork(to, snapshot).await;
        // It expires anyway.
        let _ = store.blobs.delete(&fork_key(snapshot)).await;
        let mut outcome = Outcome::succeeded();
        outcome.notices = notices.map_err(|failure| failure.about("nothing was forked"))?;
        Ok(outcome)
    }

    /// Starts a fork, and returns what whoever asked for it should know.
    pub(crate) async fn start_as_copy(
        self: &Rc<Self>,
        name: &SandboxId,
    ) -> Result<Vec<Notice>, Failure> {
        let _busy = Busy::new(self);
        self.guest(Start::FOR_FILES, &Caller::nobody()).await?;
        let woken = self.awakening.take().map(|it| it.woken).unwrap_or_default();
        let forked = notices::forked(name, &woken, &self.services.settings);
        Ok([forked].into_iter().chain(self.pending_notices.take()).collect())
    }

    /// Whether its files last only by being saved.
    pub(crate) fn needs_saving(&self) -> bool {
        self.saves.is_some()
    }

    /// Saves what has changed, within `room`. Returns a notice if it could not.
    pub(crate) async fn save(&self, room: u64) -> Option<Notice> {
        let guest = self.main_guest().filter(|guest| guest.link.is_alive())?;
        let failure = self.saves.as_ref()?.save(&self.services, &guest, room).await.err()?;
        Some(self.unsaved(failure).await)
    }

    /// What its snapshots take, if it has any.
    pub(crate) async fn stored_size(&self) -> Option<u64> {
        self.saves.as_ref()?.stored(&self.services).await.1
    }

    /// What is left of its files if its guest goes now.
    pub(super) async fn surviving_files(&self) -> Files {
        match &self.saves {
            Some(saves) => match saves.stored(&self.services).await {
                (Some(time), _) => Files::AsOf(time),
                (None, Some(_)) if !saves.is_persistent() => Files::Gone,
                (None, _) => Files::AsLastSaved,
            },
            None if self.sandbox.backend().abilities().local => Files::Kept,
            None => Files::Gone,
        }
    }

    /// Destroys the sandbox. The persistent workspace is saved first.
    pub(crate) async fn end(&self, sandbox: &SandboxId) -> Remains {
        if *sandbox == SandboxId::Persistent {
            return self
                .close(async |guest| self.save_last(guest, u64::MAX).await.map(|()| None))
                .await;
        }
        self.close(async |_| Ok(None)).await;
        let files = if self.sandbox.has_users_workspace() { Files::Kept } else { Files::Gone };
        Remains { files, ..Remains::default() }
    }

    /// Destroys the sandbox, after saving all that can be, within `room`.
    pub(crate) async fn sleep(&self, room: u64) -> Remains {
        let (runtime, settings) = (&self.services.runtime, &self.services.settings);
        self.close(async |guest| {
            guest.require(Feature::Sessions)?;
            let asking = guest.request(Request::post("/sleep"), Body::empty());
            let slept = runtime.deadline(settings.variables_timeout + MARGIN, asking).await;
            let slept = slept.unwrap_or_else(|| Err(Fault::broken("it took too long")));
            let mut shortfall = None;
            if let Err(failure) = self.save_last(guest, room).await {
                if failure.kind == FailureKind::Unknown {
                    return Err(failure);
                }
                // Its variables may be what did not fit, and must not cost it its files.
                guest.request(Request::delete("/interpreters"), Body::empty()).await?;
                self.save_last(guest, room).await?;
                shortfall = Some(notices::variables_not_saved(&failure));
            }
            Ok(slept.map(|_| shortfall)?)
        })
        .await
    }

    /// `save` may succeed with a notice of what it had to leave out.
    pub(super) async fn close(
        &self,
        save: impl AsyncFnOnce(&Guest) -> Result<Option<Notice>, Failure>,
    ) -> Remains {
        self.ended.set(true);
        let guests = self.guests.take();
        let saved = match guests.get(&None).filter(|guest| guest.link.is_alive()) {
            Some(guest) => {
                let time = self.services.settings.variables_timeout + LAST_SAVE;
                let saved = self.services.runtime.deadline(time, save(guest)).await;
                Some(saved.unwrap_or_else(|| Err(Failure::unknown("it took too long"))))
            }
            None => None,
        };
        let is_orderly = saved.as_ref().map_or(guests.keys().any(Option::is_some), Result::is_ok);
        join_all(guests.values().map(|guest| guest.destroy())).await;
        // This also waits for any save that is under way.
        let files =
            Some(self.surviving_files().await).filter(|_| !is_orderly).unwrap_or(Files::Kept);
        let unsaved = match saved {
            Some(Err(failure)) => Some(notices::not_saved_at_end(&self.worded(failure))),
            Some(Ok(shortfall)) => shortfall,
            None => None,
        };
        Remains { files, unsaved, is_orderly }
    }

    async fn save_last(&self, guest: &Guest, room: u64) -> Result<(), Failure> {
        let Some(saves) = &self.saves else { return Ok(()) };
        for pause in PAUSES {
            match saves.save(&self.services, guest, room).await {
                Err(failure) if failure.kind == FailureKind::Unknown && guest.link.is_alive() => {
                    self.services.runtime.sleep(pause).await;
                }
                done => return done,
            }
        }
        saves.save(&self.services, guest, room).await
    }

    async fn unsaved(&self, failure: Failure) -> Notice {
        let is_persistent = self.saves.as_ref().is_some_and(saves::Saves::is_persistent);
        notices::not_saved(is_persistent, &self.worded(failure), self.surviving_files().await)
    }

    fn worded(&self, failure: Failure) -> Failure {
        let is_persistent = self.saves.as_ref().is_some_and(saves::Saves::is_persistent);
        match failure.kind {
            FailureKind::TooLarge if is_persistent => {
                notices::file_too_large(&self.services.settings)
            }
            _ => failure,
        }
    }
}

fn fork_key(snapshot: Token) -> String {
    format!("forks/{snapshot}")
}
