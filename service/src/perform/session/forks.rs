//! Copies a session to another, by way of a snapshot in the store.

use std::rc::Rc;
use std::time::Duration;

use http::Request;
use sandbridge_protocol::{Failure, Notice, Outcome, SandboxId, SandboxKey, Token};

use super::guest::{Fault, file_body};
use super::{Busy, Session, Start, StartFrom, saves};
use crate::{Body, Caller, notices};

/// A fork's snapshot is deleted once it has been used, or else after this long.
const FORK_LIFE: Duration = Duration::from_hours(1);

impl Session {
    pub(super) async fn fork(&self, to: &SandboxKey, caller: &Caller) -> Result<Outcome, Failure> {
        if self.sandbox.has_users_workspace() {
            return Err(notices::fork_of_users_workspace());
        }
        let has_begun = self.has_ever_started.get() || self.starting.try_lock().is_err();
        if matches!(self.start_from(), Some(StartFrom::New)) && !has_begun {
            return Err(notices::no_such_session().about("there is nothing to fork"));
        }
        let guest = self.guest(Start::FOR_FILES, caller).await?;
        let store = &self.services.store;
        let snapshot = Token::random();
        let copying = async {
            let response = guest.request(Request::post("/forks"), Body::empty()).await?;
            let limit = self.services.settings.max_disk.0.saturating_mul(2);
            saves::size_within(&response, limit).map_err(Fault::Refused)?;
            let key = fork_key(snapshot);
            let expiry = store.runtime.after(FORK_LIFE);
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
        let woken = self.restore_report.take().map(|it| it.woken).unwrap_or_default();
        let forked = notices::forked(name, &woken, &self.services.settings);
        Ok([forked].into_iter().chain(self.pending_notices.take()).collect())
    }
}

pub(super) fn fork_key(snapshot: Token) -> String {
    format!("forks/{snapshot}")
}
