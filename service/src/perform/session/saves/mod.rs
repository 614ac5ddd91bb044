//! Keeps a sandbox's files in the store as snapshots, where its own disk does not last.

mod archive;
mod chain;

use futures::future::join_all;
use http::Response;
use sandbridge_protocol::guest::{CHANGES, Capture, Endpoint, FILE_SIZE, PARENT, Woken};
use sandbridge_protocol::{Failure, FailureKind, Notice, SandboxId, SandboxKey};
use tokio::sync::{MappedMutexGuard, Mutex, MutexGuard};

use super::guest::{Guest, file_body, header};
use super::services::Services;
use crate::kept::KeptSession;
use crate::store::unreadable;
use crate::{Body, notices};
use archive::Archive;
use chain::{Chain, Snapshot};

/// How many damaged snapshots are passed over for older ones.
const MAX_DAMAGED: usize = 3;

/// Saves and restores the snapshots of one sandbox.
pub struct Saves {
    prefix: String,
    /// The persistent workspace in its earlier format. `None` means that these are the saves of a whole session.
    archive: Option<Archive>,
    /// The list of stored snapshots. It is read on first use, and locked during each save or restore.
    chain: Mutex<Option<Chain>>,
}

/// The result of restoring a guest from the store.
#[derive(Default)]
pub struct Restored {
    pub woken: Woken,
    /// When the restored files were saved.
    pub time: Option<u64>,
    pub set_aside: Option<Notice>,
}

impl Saves {
    /// The saves of `sandbox`, if it is the persistent workspace or a session that is kept.
    pub fn of(sandbox: &SandboxKey, kept: Option<&KeptSession>) -> Option<Self> {
        let (prefix, archive) = match sandbox.id {
            SandboxId::Persistent => {
                (sandbox.user.place("persistent/snapshots/"), Some(Archive::of(&sandbox.user)))
            }
            _ => (kept?.prefix(), None),
        };
        Some(Self { prefix, archive, chain: Mutex::default() })
    }

    pub(super) fn is_persistent(&self) -> bool {
        self.archive.is_some()
    }

    /// The time of the newest snapshot and the total size of all. Both are `None` if the store cannot be listed.
    pub(super) async fn stored(&self, services: &Services) -> (Option<u64>, Option<u64>) {
        let Ok(chain) = self.chain(services).await else { return (None, None) };
        (chain.newest().map(|newest| newest.id), Some(chain.size()))
    }

    /// Restores the newest undamaged save to `guest`. If this fails the guest is destroyed, so that an empty workspace
    /// is never saved over a full one.
    pub(super) async fn restore(
        &self,
        guest: &Guest,
        keeps_variables: bool,
    ) -> Result<Restored, Failure> {
        let services = &*guest.services;
        let mut chain = self.chain(services).await?;
        let Some(newest) = chain.newest() else {
            return match &self.archive {
                Some(archive) => archive.restore(guest).await,
                None => Ok(Restored { woken: wake(guest, false).await?, ..Restored::default() }),
            };
        };
        let mut damaged = Vec::new();
        let mut cause = "a part of it is missing".to_owned();
        let (woken, last) = loop {
            let line =
                if damaged.len() < MAX_DAMAGED { chain.best_line(&damaged) } else { Vec::new() };
            let mut last = None;
            let restoring = async {
                for snapshot in &line {
                    last = Some(*snapshot);
                    send(guest, snapshot.id, &self.key(snapshot)).await?;
                }
                wake(guest, keeps_variables && last == Some(newest)).await
            };
            match (restoring.await, last) {
                (Ok(woken), last) => break (woken, last),
                (Err(failure), Some(last)) if failure.kind == FailureKind::Invalid => {
                    damaged.push(last);
                    cause = failure.message;
                }
                (Err(failure), _) => {
                    return Err(failure.about(format!("restoring {}", self.prefix)));
                }
            }
        };
        let mut restored = Restored { woken, time: last.map(|last| last.id), set_aside: None };
        if last != Some(newest) {
            if let Some(start) = chain.new_series() {
                services.store.put_snapshot(&self.key(&start), None, Body::empty()).await?;
                chain.add(start);
            }
            restored.set_aside =
                Some(notices::set_aside(&self.key(&newest), &cause, restored.time));
        }
        Ok(restored)
    }

    /// Saves what has changed, if all that is stored would then fit in `room`.
    pub(super) async fn save(&self, guest: &Guest, room: u64) -> Result<(), Failure> {
        let services = &*guest.services;
        let mut chain = self.chain(services).await?;
        let settings = &services.settings;
        let is_whole_session = !self.is_persistent();
        let limit = if is_whole_session {
            settings.max_disk.0.saturating_mul(2)
        } else {
            settings.max_file_size.0
        };
        let mut parent = chain.next_parent();
        loop {
            let id = chain.next_id(services.runtime.now());
            let request = Body::json(&Capture { id, parent, is_whole_session, limit });
            let response = services.in_time(guest.request(Endpoint::TakeSnapshot, request)).await?;
            let has_parent = response.headers().contains_key(PARENT);
            let new = chain.next(id, parent.filter(|_| has_parent), size_within(&response, limit)?);
            let is_next = has_parent && new.parent == chain.newest().map(|newest| newest.id);
            if is_next && header::<u64>(&response, CHANGES)? == 0 {
                return Ok(());
            }
            let outdated = chain.outdated_by(new);
            if chain.size() - outdated.iter().map(|it| it.size).sum::<u64>() + new.size > room {
                // A whole snapshot may still fit, since only that frees the space of deleted files.
                if parent.take().is_some() && has_parent {
                    continue;
                }
                return Err(notices::no_room_to_keep(settings));
            }
            let key = self.key(&new);
            let body = file_body(response)?;
            services.in_time(services.store.put_snapshot(&key, None, body)).await?;
            chain.add(new);
            // A snapshot that fails to be deleted is found again by the next listing.
            let keys: Vec<_> = outdated.iter().map(|snapshot| self.key(snapshot)).collect();
            join_all(keys.iter().map(|key| services.store.blobs.delete(key))).await;
            return Ok(());
        }
    }

    async fn chain(&self, services: &Services) -> Result<MappedMutexGuard<'_, Chain>, Failure> {
        let mut chain = self.chain.lock().await;
        if chain.is_none() {
            let keys = services.store.blobs.list(&self.prefix).await.map_err(unreadable)?;
            let names = keys
                .iter()
                .filter_map(|(key, size)| Some((key.strip_prefix(&self.prefix)?, *size)));
            *chain = Some(Chain::of(names));
        }
        Ok(MutexGuard::map(chain, Option::get_or_insert_default))
    }

    fn key(&self, snapshot: &Snapshot) -> String {
        format!("{}{}", self.prefix, snapshot.name())
    }
}

/// The size of the snapshot in `response`. Fails if that is over `limit`.
pub(super) fn size_within(response: &Response<Body>, limit: u64) -> Result<u64, Failure> {
    let size = Some(header(response, FILE_SIZE)?).filter(|size| *size <= limit);
    size.ok_or_else(|| Failure::too_large("it is too large"))
}

/// Gives `guest` the snapshot at `key`.
pub(super) async fn send(guest: &Guest, id: u64, key: &str) -> Result<(), Failure> {
    let sending = async {
        let stored = guest.services.store.snapshot(key).await?;
        guest
            .send_file(Endpoint::RestoreSnapshot(id), stored.size, stored.body)
            .await
            .map_err(Failure::from)
    };
    guest.services.in_time(sending).await
}

/// Tells `guest` that it has been sent everything there is to restore.
pub(super) async fn wake(guest: &Guest, keeps_variables: bool) -> Result<Woken, Failure> {
    guest.services.in_time(guest.call(Endpoint::Wake, Body::json(&keeps_variables))).await
}
