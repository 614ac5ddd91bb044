//! Version 1 of the persistent workspace: one tar archive. It is read until there is a snapshot, and never written.

use http::Request;
use sandbridge_protocol::guest::FILE_SIZE;
use sandbridge_protocol::{Failure, FailureKind, User};

use super::Services;
use super::guest::Guest;
use super::saves::{Restored, wake};
use super::transfer::in_time;
use crate::{Body, notices};

pub struct Archive {
    key: String,
}

impl Archive {
    pub fn of(user: &User) -> Self {
        Self { key: user.place("persistent/workspace.tar") }
    }

    /// Gives `guest` the archive's files or, if there is none, an empty workspace.
    pub async fn restore(&self, services: &Services, guest: &Guest) -> Result<Restored, Failure> {
        let restoring = async {
            let archive = services.store.file_at(&self.key).await?;
            let (size, body) = archive.map_or((0, Body::empty()), |it| (it.size, it.body));
            let request = Request::put("/workspace").header(FILE_SIZE, size);
            Ok(guest.request_json(request, body).await?)
        };
        match in_time(services, restoring).await {
            Ok(()) => Ok(Restored::default()),
            Err(failure) if failure.kind == FailureKind::Invalid => {
                let set_aside = Some(notices::set_aside(&self.key, &failure.message, None));
                Ok(Restored { woken: wake(services, guest, false).await?, time: None, set_aside })
            }
            Err(failure) => Err(failure.about(format!("restoring {}", self.key))),
        }
    }
}
