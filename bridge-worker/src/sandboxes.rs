//! The bridge's sandboxes, as the fetch handler reaches them.

use std::rc::Rc;

use async_trait::async_trait;
use futures::StreamExt;
use futures::future::join_all;
use http::Response;
use sandbridge_protocol::guest::Visit;
use sandbridge_protocol::{
    Abilities, Activity, Backend, Event, Failure, LiveSandbox, SandboxId, SandboxKey, Signal, User,
    Uuid,
};
use sandbridge_service::platform::Runtime;
use sandbridge_service::routes::{KeyState, Sandboxes};
use sandbridge_service::team::{Member, RosterCommand};
use sandbridge_service::{Body, Events, ReceivedCall, events_from};
use worker::Env;

use crate::fleet_request::FleetRequest;
use crate::objects;
use crate::sandbox_request::SandboxRequest;

/// The size limit for one event. The object that sends it bounds the output, so this only guards against a mistake.
const MAX_EVENT: usize = 64 << 20;

#[derive(Clone)]
pub struct ObjectSandboxes {
    pub env: Env,
    pub runtime: Rc<dyn Runtime>,
}

#[async_trait(?Send)]
impl Sandboxes for ObjectSandboxes {
    fn abilities(&self) -> Abilities {
        Backend::Bridge.abilities()
    }

    fn call(&self, received: ReceivedCall) -> Events {
        let sandboxes = self.clone();
        events_from(|emitter| async move {
            let sandbox = received.key();
            let mut unfinished =
                CancelOnDrop(Some((sandboxes.clone(), sandbox.clone(), received.call.id)));
            let result = match SandboxRequest::Call(received).send(&sandboxes.env, &sandbox).await {
                Ok(response) => emitter.relay(events_in(response)).await,
                Err(failure) => Err(failure),
            };
            unfinished.0 = None;
            result
        })
    }

    async fn signal(&self, user: &User, sandbox: Option<&SandboxId>, call: Uuid, signal: Signal) {
        let mut addressed = Vec::from_iter(sandbox.map(|id| SandboxKey::new(user, id)));
        if sandbox.is_none() {
            let all = self.list().await.into_iter().flatten();
            addressed.extend(
                all.filter(|it| it.owner == *user && it.asleep.is_none()).map(|it| it.key()),
            );
        }
        let request = SandboxRequest::Signal { call, signal };
        // Failures are ignored: if a signal is lost, the call still ends at its own deadline.
        join_all(addressed.iter().map(|sandbox| request.send(&self.env, sandbox))).await;
    }

    async fn activity(&self, sandbox: &SandboxKey) -> Option<Activity> {
        objects::read(SandboxRequest::Activity.send(&self.env, sandbox).await.ok()?).await.ok()
    }

    async fn ask_roster(&self, command: RosterCommand) -> Result<Vec<Member>, Failure> {
        FleetRequest::RosterCommand(command).send(&self.env).await?
    }

    async fn list(&self) -> Result<Vec<LiveSandbox>, Failure> {
        FleetRequest::List.send(&self.env).await
    }

    async fn end(&self, sandbox: &SandboxKey) -> Result<bool, Failure> {
        objects::read(SandboxRequest::End(sandbox.clone()).send(&self.env, sandbox).await?).await
    }

    async fn suspend(&self, sandbox: &SandboxKey) -> Result<(), Failure> {
        objects::read(SandboxRequest::Suspend.send(&self.env, sandbox).await?).await
    }

    async fn evict(&self, sandbox: &SandboxKey) -> bool {
        let Ok(reply) = SandboxRequest::Evict.send(&self.env, sandbox).await else { return false };
        objects::read(reply).await.unwrap_or(false)
    }

    async fn visit(&self, sandbox: &SandboxKey, visit: Visit) -> Result<Response<Body>, Failure> {
        SandboxRequest::Visit(visit).send(&self.env, sandbox).await
    }

    async fn claim(&self, key: Uuid) -> Result<KeyState, Failure> {
        FleetRequest::ClaimKey(key).send(&self.env).await
    }

    async fn knows(&self, key: Uuid) -> Result<bool, Failure> {
        FleetRequest::Knows(key).send(&self.env).await
    }

    async fn settle(&self, key: Uuid, ran: bool) {
        // A failure is ignored, since a key that stays unsettled still keeps its call from running again.
        let _ = FleetRequest::Settle { key, ran }.send::<()>(&self.env).await;
    }
}

/// The events that a sandbox's object sends for one call.
fn events_in(response: Response<Body>) -> Events {
    let lost = |error| {
        let message =
            format!("the sandbox's Durable Object was lost ({error}); the outcome is unknown");
        Event::Failed(Failure::unknown(message))
    };
    response
        .into_body()
        .events(MAX_EVENT)
        .map(move |event| event.unwrap_or_else(lost))
        .boxed_local()
}

/// Sends a cancel signal when dropped, for a call whose caller has left. The object does not cancel a call when its
/// stream closes, since that also happens when a Worker is cut off.
struct CancelOnDrop(Option<(ObjectSandboxes, SandboxKey, Uuid)>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        if let Some((sandboxes, SandboxKey { user, id }, call)) = self.0.take() {
            Rc::clone(&sandboxes.runtime).spawn(async move {
                sandboxes.signal(&user, Some(&id), call, Signal::Cancel).await;
            });
        }
    }
}
