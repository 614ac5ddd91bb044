//! The requests that the `Fleet` Durable Object takes.

use std::time::Duration;

use sandbridge_protocol::{Failure, SandboxKey, User, Uuid};
use sandbridge_service::kept::KeptSession;
use sandbridge_service::team::RosterCommand;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use worker::Env;

use crate::objects;

/// How long a lease lasts. A sandbox's object renews it well within this time, so only a crashed one loses its place.
pub const LEASE: Duration = Duration::from_mins(5);

#[derive(Serialize, Deserialize)]
pub enum FleetRequest {
    /// Takes a lease for a sandbox. Fails if the bridge is full.
    Lease(SandboxKey),
    /// Extends the lease of a sandbox that is already running, whatever the limit.
    Renew(SandboxKey),
    Release(SandboxKey),
    List,
    ClaimKey(Uuid),
    Knows(Uuid),
    Settle {
        key: Uuid,
        ran: bool,
    },
    DeleteBlob {
        key: String,
        at: u64,
    },
    FindKept(SandboxKey),
    Keep(KeptSession),
    ForgetKept(SandboxKey),
    /// Asks for the total size of the user's kept sessions, not counting this one.
    KeptWithout(SandboxKey),
    Charge {
        user: User,
        key: String,
        size: u64,
        until: u64,
    },
    RosterCommand(RosterCommand),
}

impl FleetRequest {
    pub async fn send<T: DeserializeOwned>(&self, env: &Env) -> Result<T, Failure> {
        let answer =
            async { objects::read(objects::send(env, "FLEET", "fleet", self).await?).await };
        // The `Fleet` object is asked before anything runs, so its failures are reported as calls that never started.
        answer.await.map_err(|failure| {
            if failure.kind.never_started() {
                failure
            } else {
                Failure::unavailable(failure.message)
            }
        })
    }
}
