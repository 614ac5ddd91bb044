//! What the first release has left: guests without jobs, input or snapshots, and its stored workspace.
//!
//! A Worker meets such a guest in each container that outlives an upgrade, and a shim in a user's own image.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use http::Request;
use sandbridge_protocol::guest::{Cause, FILE_SIZE, FINGERPRINT, Refusal, RunRequest};
use sandbridge_protocol::{Failure, FailureKind, Feature, Outcome, Run, User};

use super::guest::{Fault, Guest, file_body, header};
use super::saves::{Restored, wake};
use super::transfer::in_time;
use super::watch::{End, Terms};
use super::{Services, Session};
use crate::team::Identity;
use crate::{Body, Caller, notices};

/// R2 takes one write a second to a key.
const BETWEEN_WRITES: Duration = Duration::from_millis(1100);

/// The persistent workspace as one tar archive. It is read until there is a snapshot, and written only for an older guest.
#[derive(Default)]
pub struct Archive {
    owner: User,
    key: String,
    /// The guest's fingerprint of what the store holds.
    fingerprint: Cell<Option<u64>>,
    next_write: Cell<u64>,
}

impl Archive {
    pub fn of(user: &User) -> Self {
        Self { owner: user.clone(), key: user.place("persistent/workspace.tar"), ..Self::default() }
    }

    pub async fn restore(&self, services: &Services, guest: &Guest) -> Result<Restored, Failure> {
        let restoring = async {
            let archive = services.store.file_at(&self.key).await?;
            let (size, body) = archive.map_or((0, Body::empty()), |it| (it.size, it.body));
            let request = Request::put("/workspace").header(FILE_SIZE, size);
            Ok(header(&guest.request(request, body).await?, FINGERPRINT)?)
        };
        match in_time(services, restoring).await {
            Ok(fingerprint) => {
                self.fingerprint.set(Some(fingerprint));
                Ok(Restored::default())
            }
            // An older guest would save over it.
            Err(failure)
                if failure.kind == FailureKind::Invalid && guest.has(Feature::Sessions) =>
            {
                let set_aside = Some(notices::set_aside(&self.key, &failure.message, None));
                Ok(Restored { woken: wake(services, guest, false).await?, time: None, set_aside })
            }
            Err(failure) => Err(failure.about(format!("restoring {}", self.key))),
        }
    }

    pub async fn save(&self, services: &Services, guest: &Guest) -> Result<(), Failure> {
        let (runtime, saved) = (&services.runtime, self.fingerprint.get());
        let saving = async {
            let request = saved.iter().fold(Request::get("/workspace"), |request, saved| {
                request.header(FINGERPRINT, *saved)
            });
            let response = guest.request(request, Body::empty()).await?;
            let current = Some(header(&response, FINGERPRINT)?);
            if current != saved {
                let wait = self.next_write.get().saturating_sub(runtime.now());
                runtime.sleep(Duration::from_millis(wait)).await;
                services
                    .store
                    .put(
                        &Identity { user: self.owner.clone(), rotation: 0 },
                        &self.key,
                        "workspace.tar",
                        None,
                        file_body(response)?,
                    )
                    .await?;
                self.next_write.set(runtime.after(BETWEEN_WRITES));
            }
            self.fingerprint.set(current);
            Ok(())
        };
        in_time(services, saving).await
    }
}

impl Session {
    pub(super) async fn execute_on_older(
        self: &Rc<Self>,
        guest: &Rc<Guest>,
        run: &Run,
        request: RunRequest,
        caller: &Rc<Caller>,
    ) -> (Outcome, Result<End, Fault>) {
        if run.needs_jobs() {
            return (Outcome::default(), Err(Fault::Refused(notices::guest_lacks(Feature::Jobs))));
        }
        let request = RunRequest { wait_ms: None, ..request };
        if !request.libraries.is_empty() {
            caller.events.progress(format!("Installing {}", request.libraries.join(", ")));
            let install = request.install();
            let terms = Terms { is_preparation: true, ..Terms::of(&install) };
            match self.follow(guest, &install, terms, caller, || ()).await {
                (_, Ok(End::Exit(exit))) if exit.code == Some(0) && !caller.is_cancelled() => {}
                (Outcome { stdout, stderr, .. }, Ok(End::Exit(exit))) => {
                    let said =
                        if stderr.trim().is_empty() { stdout } else { stderr }.trim().to_owned();
                    let cause = Cause::Install {
                        libraries: request.libraries,
                        observed: exit.observed,
                        said,
                    };
                    let refusal = caller.with_real_cause(Refusal::because(cause, ""));
                    return (Outcome::default(), Err(guest.refusal(refusal)));
                }
                (_, other) => return (Outcome::default(), other),
            }
        }
        self.follow(guest, &request, Terms::of(&request), caller, || ()).await
    }
}
