//! Keeps the persistent workspace in the store, where the sandbox's own disk does not last.

use http::Request;
use sandbridge_protocol::guest::{FILE_SIZE, FINGERPRINT};
use sandbridge_protocol::{Failure, FailureKind, Notice, NoticeKind};
use tokio::sync::Mutex;

use super::Services;
use super::guest::{Guest, file_body, header};
use super::transfer::TRANSFER_TIMEOUT;
use crate::store::WORKSPACE;
use crate::{Body, notices};

#[derive(Default)]
pub struct Persistence {
    /// The guest's fingerprint of the workspace that the store holds. Locked while either changes.
    saved: Mutex<Option<u64>>,
}

impl Persistence {
    /// A guest for which this fails is destroyed, so an empty workspace is never saved over a full one.
    pub async fn restore(&self, services: &Services, guest: &Guest) -> Result<(), Failure> {
        let mut saved = self.saved.lock().await;
        let restoring = async {
            let archive = services.store.workspace().await?;
            let (size, body) =
                archive.map_or((0, Body::empty()), |archive| (archive.size, archive.body));
            let response =
                guest.request(Request::put("/workspace").header(FILE_SIZE, size), body).await?;
            Ok(header(&response, FINGERPRINT)?)
        };
        let restored = in_time(services, restoring).await;
        *saved = Some(restored.map_err(|failure| {
            failure.about(format!(
                "the persistent workspace could not be restored from {WORKSPACE} in the bucket"
            ))
        })?);
        Ok(())
    }

    /// Saves the workspace if it has changed.
    pub async fn save(&self, services: &Services, guest: &Guest) -> Result<(), Notice> {
        let mut saved = self.saved.lock().await;
        let saving = async {
            let request = Request::get("/workspace");
            let request =
                saved.iter().fold(request, |request, saved| request.header(FINGERPRINT, *saved));
            let response = guest.request(request, Body::empty()).await?;
            let current = header(&response, FINGERPRINT)?;
            if Some(current) != *saved {
                services.store.save_workspace(file_body(response)?).await?;
            }
            Ok(current)
        };
        let current = in_time(services, saving).await.map_err(|failure| {
            let cause = match failure.kind {
                FailureKind::TooLarge => notices::file_too_large(&services.settings),
                _ => failure,
            };
            let message = format!(
                "The persistent workspace was not saved: {cause}. The last saved copy is kept, and \
                 changes since then end with the sandbox unless a later call saves them."
            );
            Notice::new(NoticeKind::NotSaved, message)
        })?;
        *saved = Some(current);
        Ok(())
    }
}

async fn in_time(
    services: &Services,
    work: impl Future<Output = Result<u64, Failure>>,
) -> Result<u64, Failure> {
    let result = services.runtime.deadline(TRANSFER_TIMEOUT, work).await;
    result.unwrap_or_else(|| Err(Failure::unknown("the transfer stalled")))
}
