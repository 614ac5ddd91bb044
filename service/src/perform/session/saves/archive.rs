//! Version 1 of the persistent workspace: one tar archive. It is read until there is a snapshot, and never written.

use sandbridge_protocol::guest::Endpoint;
use sandbridge_protocol::{Failure, FailureKind, User};

use super::{Restored, wake};
use crate::session::guest::Guest;
use crate::{Body, notices};

pub struct Archive {
    key: String,
}

impl Archive {
    pub fn of(user: &User) -> Self {
        Self { key: user.place("persistent/workspace.tar") }
    }

    /// Gives `guest` the archive's files or, if there is none, an empty workspace.
    pub async fn restore(&self, guest: &Guest) -> Result<Restored, Failure> {
        let restoring = async {
            let archive = guest.services.store.file_at(&self.key).await?;
            let (size, body) = archive.map_or((0, Body::empty()), |it| (it.size, it.body));
            guest.send_file(Endpoint::RestoreArchive, size, body).await.map_err(Failure::from)
        };
        match guest.services.in_time(restoring).await {
            Ok(()) => Ok(Restored::default()),
            Err(failure) if failure.kind == FailureKind::Invalid => {
                let set_aside = Some(notices::set_aside(&self.key, &failure.message, None));
                Ok(Restored { woken: wake(guest, false).await?, time: None, set_aside })
            }
            Err(failure) => Err(failure.about(format!("restoring {}", self.key))),
        }
    }
}
