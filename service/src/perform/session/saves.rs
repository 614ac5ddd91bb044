//! Keeps a sandbox's files in the store as snapshots, where its own disk does not last.

use futures::future::join_all;
use http::{Request, Response};
use sandbridge_protocol::guest::{CHANGES, Capture, FILE_SIZE, PARENT, Woken};
use sandbridge_protocol::{Failure, FailureKind, Notice, SandboxId, SandboxKey};
use tokio::sync::{MappedMutexGuard, Mutex, MutexGuard};

use super::Services;
use super::archive::Archive;
use super::chain::{Chain, Snapshot};
use super::guest::{Guest, file_body, header};
use super::transfer::in_time;
use crate::shelf::Kept;
use crate::store::unreadable;
use crate::{Body, notices};

/// How many damaged snapshots are passed over for older ones.
const MAX_DAMAGED: usize = 3;

pub struct Saves {
    prefix: String,
    /// The persistent workspace has one. Any other is a whole session.
    archive: Option<Archive>,
    /// Read on first use, and locked while anything is saved or restored.
    chain: Mutex<Option<Chain>>,
}

#[derive(Default)]
pub struct Restored {
    pub woken: Woken,
    /// When what it has was saved.
    pub time: Option<u64>,
    pub set_aside: Option<Notice>,
}

impl Saves {
    /// For the persistent workspace and for sessions that are kept.
    pub fn of(sandbox: &SandboxKey, kept: Option<&Kept>) -> Option<Self> {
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

    /// When the last was saved, and the size of all, as far as that can be found out.
    pub(super) async fn stored(&self, services: &Services) -> (Option<u64>, Option<u64>) {
        let Ok(chain) = self.chain(services).await else { return (None, None) };
        (chain.newest().map(|newest| newest.id), Some(chain.size()))
    }

    /// A guest for which this fails is destroyed, so an empty workspace is never saved over a full one.
    pub(super) async fn restore(
        &self,
        services: &Services,
        guest: &Guest,
        keeps_variables: bool,
    ) -> Result<Restored, Failure> {
        let mut chain = self.chain(services).await?;
        let Some(newest) = chain.newest() else {
            return match &self.archive {
                Some(archive) => archive.restore(services, guest).await,
                None => Ok(Restored {
                    woken: wake(services, guest, false).await?,
                    ..Restored::default()
                }),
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
                    send(services, guest, snapshot.id, &self.key(snapshot)).await?;
                }
                wake(services, guest, keeps_variables && last == Some(newest)).await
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
    pub(super) async fn save(
        &self,
        services: &Services,
        guest: &Guest,
        room: u64,
    ) -> Result<(), Failure> {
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
            let taking = async { Ok(guest.request(Request::post("/snapshots"), request).await?) };
            let response = in_time(services, taking).await?;
            let has_parent = response.headers().contains_key(PARENT);
            let new = chain.next(id, parent.filter(|_| has_parent), size_within(&response, limit)?);
            let is_next = has_parent && new.parent == chain.newest().map(|newest| newest.id);
            if is_next && header::<u64>(&response, CHANGES)? == 0 {
                return Ok(());
            }
            let outdated = chain.outdated_by(new);
            if chain.size() - outdated.iter().map(|it| it.size).sum::<u64>() + new.size > room {
                // Files may have been deleted, which only a whole snapshot shows.
                if parent.take().is_some() && has_parent {
                    continue;
                }
                return Err(notices::no_room_to_keep(settings));
            }
            let key = self.key(&new);
            let body = file_body(response)?;
            in_time(services, services.store.put_snapshot(&key, None, body)).await?;
            chain.add(new);
            // Any that stays is found again with the next listing.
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

/// The size of the snapshot in `response`.
pub(super) fn size_within(response: &Response<Body>, limit: u64) -> Result<u64, Failure> {
    let size = Some(header(response, FILE_SIZE)?).filter(|size| *size <= limit);
    size.ok_or_else(|| Failure::too_large("it is too large"))
}

/// Gives `guest` the snapshot at `key`.
pub(super) async fn send(
    services: &Services,
    guest: &Guest,
    id: u64,
    key: &str,
) -> Result<(), Failure> {
    let sending = async {
        let stored = services.store.snapshot(key).await?;
        let request = Request::put(format!("/snapshots/{id}")).header(FILE_SIZE, stored.size);
        Ok(guest.request_json(request, stored.body).await?)
    };
    in_time(services, sending).await
}

/// Tells `guest` that it has all that there is.
pub(super) async fn wake(
    services: &Services,
    guest: &Guest,
    keeps_variables: bool,
) -> Result<Woken, Failure> {
    let waking = guest.request_json(Request::post("/wake"), Body::json(&keeps_variables));
    in_time(services, async { Ok(waking.await?) }).await
}
