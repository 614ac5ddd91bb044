//! The `Fleet` Durable Object, which knows of all sandboxes. Everything that it stores expires, except the [`roster`].

use std::time::Duration;

use http::Response;
use sandbridge_protocol::{Failure, LiveSandbox, SandboxKey, millis};
use sandbridge_service::kept::KeptSession;
use sandbridge_service::lifecycle::room_for;
use sandbridge_service::routes::KeyState;
use sandbridge_service::{Body, notices, reply};
use serde::Deserialize;
use worker::{DurableObject, Env, Result, SqlStorageValue, State, durable_object};

use crate::fleet_request::{FleetRequest, LEASE};
use crate::platform::{now, settings};
use crate::roster::{self, SqlRoster};
use crate::{blobs, objects};

/// R2 deletes at most this many objects at once.
const BATCH: u32 = 1000;

/// The tables. Each one's name includes the version of its format.
const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS entries_v1 (
        kind TEXT, key TEXT, value REAL, expires REAL, PRIMARY KEY (kind, key)
    );
    CREATE INDEX IF NOT EXISTS by_expiry_v1 ON entries_v1 (expires);
    CREATE TABLE IF NOT EXISTS kept_v2 (sandbox TEXT PRIMARY KEY, record TEXT)";

/// This and the names below are the values of a row's `kind`. A row's `value` is when a lease began, whether a key's
/// call is running, or the size of a stored file or of a kept session's snapshots.
const LEASES: &str = "lease";
const KEYS: &str = "key";
const RUNNING: u64 = 1;
const FINISHED: u64 = 0;
const BLOBS: &str = "blob";
/// The kind for stored files' sizes. It is prefixed for each user, so that each has a kind of their own.
const STORED: &str = "stored";
/// The kind for a prefix of R2 keys. When such a row expires, every object under the prefix is deleted.
const PREFIXES: &str = "prefix";
/// The kind for a kept session. When such a row expires, the session's record in `kept_v2` is deleted too.
const KEPT: &str = "kept";

#[derive(Deserialize)]
struct Row {
    key: String,
    value: u64,
    expires: u64,
}

#[derive(Deserialize)]
struct KeptRow {
    record: String,
}

#[durable_object(alarm)]
pub struct Fleet {
    state: State,
    env: Env,
}

impl DurableObject for Fleet {
    fn new(state: State, env: Env) -> Self {
        // An error is ignored here, since the first query then fails too and can report it.
        let _ = [SCHEMA, roster::SCHEMA].map(|schema| state.storage().sql().exec(schema, None));
        Self { state, env }
    }

    async fn fetch(&self, request: worker::Request) -> Result<worker::Response> {
        objects::receive(request, async |message| {
            let answer = self.apply(message, &settings(&self.env)?);
            // The request has taken effect even if setting the alarm fails, and the next request tries again.
            let _ = self.arm().await;
            answer.map_err(|error| {
                Failure::unavailable(format!("the bridge's Fleet object failed: {error}"))
            })
        })
        .await
    }

    async fn alarm(&self) -> Result<worker::Response> {
        let due = self.query(
            "SELECT * FROM entries_v1 WHERE kind = ? AND expires <= ? LIMIT ?",
            [BLOBS.into(), number(now()), number(BATCH.into())],
        )?;
        if !due.is_empty() {
            blobs::bucket(&self.env)?
                .delete_multiple(due.iter().map(|row| row.key.as_str()).collect())
                .await?;
        }
        due.iter().try_for_each(|row| self.remove(BLOBS, &row.key))?;
        self.delete_snapshots().await?;
        self.query(
            "DELETE FROM kept_v2 WHERE sandbox IN (SELECT key FROM entries_v1 WHERE kind = ? AND expires <= ?)",
            [KEPT.into(), number(now())],
        )?;
        self.query(
            "DELETE FROM entries_v1 WHERE kind NOT IN (?, ?) AND expires <= ?",
            [BLOBS.into(), PREFIXES.into(), number(now())],
        )?;
        self.arm().await?;
        worker::Response::empty()
    }
}

impl Fleet {
    /// Handles one request. It never awaits, so no other request can come between a check and its write.
    fn apply(
        &self,
        message: FleetRequest,
        settings: &sandbridge_service::Settings,
    ) -> Result<Response<Body>> {
        match message {
            FleetRequest::Lease(sandbox) => {
                // The roster is checked here, since the Worker instance may not have heard of a revocation yet.
                if !self.roster().has(&sandbox.user)? {
                    return Ok(reply::failure(&notices::revoked()));
                }
                let leases = self.leases()?;
                let others = leases.iter().filter(|live| live.key() != sandbox);
                if let Err(full) = room_for(&sandbox.user, others.map(|live| &live.owner), settings)
                {
                    return Ok(reply::failure(&full));
                }
                self.put(LEASES, &sandbox.to_string(), now(), now() + millis(LEASE))?;
            }
            FleetRequest::Renew(sandbox) => {
                let began =
                    self.get(LEASES, &sandbox.to_string())?.map_or_else(now, |lease| lease.value);
                self.put(LEASES, &sandbox.to_string(), began, now() + millis(LEASE))?;
            }
            FleetRequest::Release(sandbox) => self.remove(LEASES, &sandbox.to_string())?,
            FleetRequest::List => return Ok(reply::ok(&self.list()?)),
            FleetRequest::ClaimKey(key) => {
                return Ok(reply::ok(&self.claim(&key.to_string())?));
            }
            FleetRequest::Knows(key) => {
                return Ok(reply::ok(&self.get(KEYS, &key.to_string())?.is_some()));
            }
            FleetRequest::Settle { key, ran: true } => {
                self.put(KEYS, &key.to_string(), FINISHED, now() + millis(KeyState::LIFE))?;
            }
            FleetRequest::Settle { key, ran: false } => self.remove(KEYS, &key.to_string())?,
            FleetRequest::DeleteBlob { key, at } => self.put(BLOBS, &key, 0, at)?,
            FleetRequest::FindKept(sandbox) => return Ok(reply::ok(&self.kept(&sandbox)?)),
            FleetRequest::Keep(kept) => {
                let sandbox = kept.sandbox.to_string();
                self.put(PREFIXES, &kept.prefix(), kept.size, kept.expires_at())?;
                self.put(KEPT, &sandbox, 0, kept.forgotten_at())?;
                let record = serde_json::to_string(&kept)?;
                self.query("REPLACE INTO kept_v2 VALUES (?, ?)", [sandbox.into(), record.into()])?;
            }
            FleetRequest::ForgetKept(sandbox) => {
                self.query("DELETE FROM kept_v2 WHERE sandbox = ?", [sandbox.to_string().into()])?;
            }
            FleetRequest::KeptWithout(sandbox) => {
                let mut others = self.records("SELECT record FROM kept_v2", [])?;
                others.retain(|kept| kept.shares_room_with(&sandbox) && !kept.has_expired(now()));
                return Ok(reply::ok(&others.iter().map(|kept| kept.size).sum::<u64>()));
            }
            FleetRequest::Charge { user, key, size, until } => {
                let kind = user.place(STORED);
                self.put(&kind, &key, size, until)?;
                let sum = "SELECT '' AS key, TOTAL(value) AS value, 0 AS expires FROM entries_v1
                    WHERE kind = ? AND expires > ?";
                let sum = self.query(sum, [kind.into(), number(now())])?;
                return Ok(reply::ok(&sum.first().map_or(0, |sum| sum.value)));
            }
            FleetRequest::RosterCommand(command) => {
                return Ok(reply::ok(&command.decide(&self.roster(), now())));
            }
        }
        Ok(reply::ok(&()))
    }

    /// Deletes the snapshots of up to 100 expired sessions. The alarm fires again for any others.
    async fn delete_snapshots(&self) -> Result<()> {
        let due = "SELECT * FROM entries_v1 WHERE kind = ? AND expires <= ? LIMIT 100";
        for Row { key: prefix, .. } in self.query(due, [PREFIXES.into(), number(now())])? {
            for batch in blobs::list(&self.env, &prefix).await?.chunks(BATCH as usize) {
                let keys = batch.iter().map(|(key, _)| key.as_str()).collect();
                blobs::bucket(&self.env)?.delete_multiple(keys).await?;
            }
            self.remove(PREFIXES, &prefix)?;
        }
        Ok(())
    }

    fn roster(&self) -> SqlRoster {
        SqlRoster(self.state.storage().sql())
    }

    fn kept(&self, sandbox: &SandboxKey) -> Result<Option<KeptSession>> {
        let one = "SELECT record FROM kept_v2 WHERE sandbox = ?";
        Ok(self.records(one, [sandbox.to_string().into()])?.pop())
    }

    fn records(
        &self,
        sql: &str,
        values: impl Into<Vec<SqlStorageValue>>,
    ) -> Result<Vec<KeptSession>> {
        let rows: Vec<KeptRow> = self.state.storage().sql().exec(sql, values.into())?.to_array()?;
        rows.iter().map(|row| Ok(serde_json::from_str(&row.record)?)).collect()
    }

    fn list(&self) -> Result<Vec<LiveSandbox>> {
        let live = self.leases()?;
        let kept = self.records("SELECT record FROM kept_v2", [])?;
        let is_asleep = |kept: &&KeptSession| {
            !kept.has_expired(now()) && live.iter().all(|live| live.key() != kept.sandbox)
        };
        Ok(live
            .iter()
            .cloned()
            .chain(kept.iter().filter(is_asleep).map(|kept| kept.listed(true)))
            .collect())
    }

    fn claim(&self, key: &str) -> Result<KeyState> {
        match self.get(KEYS, key)? {
            Some(claimed) if claimed.value != FINISHED => Ok(KeyState::Running),
            Some(_) => Ok(KeyState::Finished),
            None => {
                self.put(KEYS, key, RUNNING, now() + millis(KeyState::LIFE)).map(|()| KeyState::New)
            }
        }
    }

    fn leases(&self) -> Result<Vec<LiveSandbox>> {
        let rows = self.query(
            "SELECT * FROM entries_v1 WHERE kind = ? AND expires > ? ORDER BY value",
            [LEASES.into(), number(now())],
        )?;
        Ok(rows
            .into_iter()
            .filter_map(|row| Some(LiveSandbox::of(&row.key.parse().ok()?, row.value)))
            .collect())
    }

    async fn arm(&self) -> Result<()> {
        let Some(next) = self.query("SELECT * FROM entries_v1 ORDER BY expires LIMIT 1", [])?.pop()
        else {
            return Ok(());
        };
        self.state
            .storage()
            .set_alarm(Duration::from_millis(next.expires.saturating_sub(now()).max(1000)))
            .await
    }

    fn get(&self, kind: &str, key: &str) -> Result<Option<Row>> {
        let rows = self.query(
            "SELECT * FROM entries_v1 WHERE kind = ? AND key = ?",
            [kind.into(), key.into()],
        )?;
        Ok(rows.into_iter().find(|row| now() < row.expires))
    }

    fn put(&self, kind: &str, key: &str, value: u64, expires: u64) -> Result<()> {
        self.query(
            "REPLACE INTO entries_v1 VALUES (?, ?, ?, ?)",
            [kind.into(), key.into(), number(value), number(expires)],
        )
        .map(drop)
    }

    fn remove(&self, kind: &str, key: &str) -> Result<()> {
        self.query("DELETE FROM entries_v1 WHERE kind = ? AND key = ?", [kind.into(), key.into()])
            .map(drop)
    }

    fn query(&self, sql: &str, values: impl Into<Vec<SqlStorageValue>>) -> Result<Vec<Row>> {
        self.state.storage().sql().exec(sql, values.into())?.to_array()
    }
}

fn number(value: u64) -> SqlStorageValue {
    value.cast_signed().into()
}
