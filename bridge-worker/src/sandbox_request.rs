//! The requests that a sandbox's Durable Object takes.

use http::Response;
use sandbridge_protocol::guest::Visit;
use sandbridge_protocol::{Failure, SandboxKey, Signal, Uuid};
use sandbridge_service::{Body, ReceivedCall};
use serde::{Deserialize, Serialize};
use worker::Env;

use crate::objects;

#[derive(Serialize, Deserialize)]
pub enum SandboxRequest {
    Call(ReceivedCall),
    Activity,
    Signal {
        call: Uuid,
        signal: Signal,
    },
    End(SandboxKey),
    Suspend,
    Evict,
    Visit(Visit),
    Adopt {
        sandbox: SandboxKey,
        snapshot: Uuid,
    },
    /// A request that is passed on by an object that has handed its sandbox over.
    ForDeputy(Box<SandboxRequest>),
    /// Asks whether the object holds a session, or the reason why one ended.
    IsInUse,
}

impl SandboxRequest {
    pub async fn send(&self, env: &Env, sandbox: &SandboxKey) -> Result<Response<Body>, Failure> {
        objects::send(env, "SANDBOX", &sandbox.to_string(), self).await
    }

    pub async fn send_to_deputy(
        self,
        env: &Env,
        sandbox: &SandboxKey,
    ) -> Result<Response<Body>, Failure> {
        // No sandbox's key starts with `deputy-`, so this cannot be another sandbox's object.
        let name = format!("deputy-{sandbox}");
        objects::send(env, "SANDBOX", &name, &Self::ForDeputy(Box::new(self))).await
    }
}
