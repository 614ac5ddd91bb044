//! The one Durable Object that knows of all sandboxes. All that it holds expires.

use std::time::Duration;

use http::Response;
use sandbridge_protocol::{Failure, LiveSandbox, SandboxId, Token, millis};
use sandbridge_service::routes::reply;
use sandbridge_service::{Body, Claim, notices};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use worker::{DurableObject, Env, Result, SqlStorageValue, State, durable_object};

use crate::platform::{now, settings};
use crate::{blobs, objects};

/// A sandbox's object renews its lease well within this. One that has crashed frees its place.
pub const LEASE: Duration = Duration::from_mins(5);
/// R2 deletes at most this many objects at once.
const BATCH: u32 = 1000;

/// The version of the format is in the table's name.
const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS entries_v1 (
        kind TEXT, key TEXT, value REAL, expires REAL, PRIMARY KEY (kind, key)
    );
    CREATE INDEX IF NOT EXISTS by_expiry_v1 ON entries_v1 (expires)";

/// A row's `kind`. The `value` is when a lease began, or until when a key's call may be running.
const LEASES: &str = "lease";
const KEYS: &str = "key";
const BLOBS: &str = "blob";

#[derive(Serialize, Deserialize)]
pub enum Entry {
    /// Fails if the bridge is full.
    Lease(SandboxId),
    /// For a sandbox that is running already, whatever the limit.
    Renew(SandboxId),
    Release(SandboxId),
    List,
    Claim(Token),
    Knows(Token),
    Settle {
        key: Token,
        ran: bool,
    },
    DeleteBlob {
        key: String,
        at: u64,
    },
}

impl Entry {
    pub async fn send<T: DeserializeOwned>(&self, env: &Env) -> Result<T, Failure> {
        let answer =
            async { objects::read(objects::send(env, "FLEET", "fleet", self).await?).await };
        // The ledger is asked before anything runs.
        answer.await.map_err(|failure| {
            if failure.kind.never_started() {
                failure
            } else {
                Failure::unavailable(failure.message)
            }
        })
    }
}

#[derive(Deserialize)]
struct Row {
    key: String,
    value: u64,
    expires: u64,
}

#[durable_object(alarm)]
pub struct Fleet {
    state: State,
    env: Env,
}

impl DurableObject for Fleet {
    fn new(state: State, env: Env) -> Self {
        // If it fails, so does the first query, which can say so.
        let _ = state.storage().sql().exec(SCHEMA, None);
        Self { state, env }
    }

    async fn fetch(&self, request: worker::Request) -> Result<worker::Response> {
        objects::receive(request, async |entry| {
            let answer = self.apply(entry, &settings(&self.env)?);
            // The entry stands whatever becomes of this, and the next one tries again.
            let _ = self.arm().await;
            answer.map_err(|error| {
                Failure::unavailable(format!("the bridge's ledger failed: {error}"))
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
        self.query(
            "DELETE FROM entries_v1 WHERE kind != ? AND expires <= ?",
            [BLOBS.into(), number(now())],
        )?;
        self.arm().await?;
        worker::Response::empty()
    }
}

impl Fleet {
    /// It never waits, so no other entry comes between a check and its write.
    fn apply(
        &self,
        entry: Entry,
        settings: &sandbridge_service::Settings,
    ) -> Result<Response<Body>> {
        match entry {
            Entry::Lease(sandbox) => {
                let others =
                    self.leases()?.into_iter().filter(|live| live.sandbox_id != sandbox).count();
                if let Some(limit) =
                    settings.max_sandboxes.filter(|limit| others >= *limit as usize)
                {
                    return Ok(reply::failure(&notices::too_many_sandboxes(limit)));
                }
                self.put(LEASES, &sandbox.to_string(), now(), now() + millis(LEASE))?;
            }
            Entry::Renew(sandbox) => {
                let began =
                    self.get(LEASES, &sandbox.to_string())?.map_or_else(now, |lease| lease.value);
                self.put(LEASES, &sandbox.to_string(), began, now() + millis(LEASE))?;
            }
            Entry::Release(sandbox) => self.remove(LEASES, &sandbox.to_string())?,
            Entry::List => return Ok(reply::ok(&self.leases()?)),
            Entry::Claim(key) => {
                return Ok(reply::ok(&self.claim(&key.to_string(), settings.longest_call())?));
            }
            Entry::Knows(key) => {
                return Ok(reply::ok(&self.get(KEYS, &key.to_string())?.is_some()));
            }
            Entry::Settle { key, ran: true } => {
                self.put(KEYS, &key.to_string(), 0, now() + millis(Claim::LIFE))?;
            }
            Entry::Settle { key, ran: false } => self.remove(KEYS, &key.to_string())?,
            Entry::DeleteBlob { key, at } => self.put(BLOBS, &key, 0, at)?,
        }
        Ok(reply::ok(&()))
    }

    fn claim(&self, key: &str, longest_call: Duration) -> Result<Claim> {
        match self.get(KEYS, key)? {
            Some(claimed) if now() < claimed.value => Ok(Claim::Running),
            Some(_) => Ok(Claim::Finished),
            None => self
                .put(KEYS, key, now() + millis(longest_call), now() + millis(Claim::LIFE))
                .map(|()| Claim::New),
        }
    }

    fn leases(&self) -> Result<Vec<LiveSandbox>> {
        let rows = self.query(
            "SELECT * FROM entries_v1 WHERE kind = ? AND expires > ? ORDER BY value",
            [LEASES.into(), number(now())],
        )?;
        Ok(rows
            .into_iter()
            .filter_map(|row| Some(LiveSandbox::new(row.key.parse().ok()?, row.value)))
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
