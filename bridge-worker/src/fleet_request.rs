//! The requests that the ledger's Durable Object takes.

use std::time::Duration;

use sandbridge_protocol::{Failure, SandboxKey, User, Uuid};
use sandbridge_service::kept::KeptSession;
use sandbridge_service::team::RosterCommand;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use worker::Env;

use crate::objects;

/// A sandbox's object renews its lease well within this. One that has crashed frees its place.
pub const LEASE: Duration = Duration::from_mins(5);

#[derive(Serialize, Deserialize)]
pub enum FleetRequest {
    /// Fails if the bridge is full.
    Lease(SandboxKey),
    /// For a sandbox that is running already, whatever the limit.
    Renew(SandboxKey),
    Release(SandboxKey),
    List,
    KeyState(Uuid),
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
    /// The size of all its user's others.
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
