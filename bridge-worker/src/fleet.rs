//! The bridge's sandboxes, as the fetch handler reaches them.

use std::rc::Rc;

use async_trait::async_trait;
use futures::StreamExt;
use futures::future::join_all;
use http::Response;
use sandbridge_protocol::guest::Visit;
use sandbridge_protocol::{
    Abilities, Activity, Backend, Event, Failure, LiveSandbox, SandboxId, SandboxKey, Signal,
    Token, User,
};
use sandbridge_service::platform::Runtime;
use sandbridge_service::routes::{Claim, Fleet};
use sandbridge_service::team::{Member, RosterCommand};
use sandbridge_service::{Body, Events, ReceivedCall, events_from};
use worker::Env;

use crate::ledger_entry::Entry;
use crate::objects;
use crate::order::Order;

/// Output is bounded by the object that sends it; this only guards against a mistake.
const MAX_EVENT: usize = 64 << 20;

#[derive(Clone)]
pub struct ObjectFleet {
    pub env: Env,
    pub runtime: Rc<dyn Runtime>,
}

#[async_trait(?Send)]
impl Fleet for ObjectFleet {
    fn abilities(&self) -> Abilities {
        Backend::Bridge.abilities()
    }

    fn call(&self, received: ReceivedCall) -> Events {
        let fleet = self.clone();
        events_from(|emitter| async move {
            let sandbox = received.key();
            let mut unfinished =
                CancelOnDrop(Some((fleet.clone(), sandbox.clone(), received.call.id)));
            let result = match Order::Call(received).send(&fleet.env, &sandbox).await {
                Ok(response) => emitter.relay(events_in(response)).await,
                Err(failure) => Err(failure),
            };
            unfinished.0 = None;
            result
        })
    }

    async fn signal(&self, user: &User, sandbox: Option<&SandboxId>, call: Token, signal: Signal) {
        let mut addressed = Vec::from_iter(sandbox.map(|id| SandboxKey::new(user, id)));
        if sandbox.is_none() {
            let all = self.list().await.into_iter().flatten();
            addressed.extend(
                all.filter(|it| it.owner == *user && it.asleep.is_none()).map(|it| it.key()),
            );
        }
        let order = Order::Signal { call, signal };
        // The call's own deadline covers a signal that is lost.
        join_all(addressed.iter().map(|sandbox| order.send(&self.env, sandbox))).await;
    }

    async fn activity(&self, sandbox: &SandboxKey) -> Option<Activity> {
        objects::read(Order::Activity.send(&self.env, sandbox).await.ok()?).await.ok()
    }

    async fn ask_roster(&self, command: RosterCommand) -> Result<Vec<Member>, Failure> {
        Entry::RosterCommand(command).send(&self.env).await?
    }

    async fn list(&self) -> Result<Vec<LiveSandbox>, Failure> {
        Entry::List.send(&self.env).await
    }

    async fn end(&self, sandbox: &SandboxKey) -> Result<bool, Failure> {
        objects::read(Order::End(sandbox.clone()).send(&self.env, sandbox).await?).await
    }

    async fn suspend(&self, sandbox: &SandboxKey) -> Result<(), Failure> {
        objects::read(Order::Suspend.send(&self.env, sandbox).await?).await
    }

    async fn visit(&self, sandbox: &SandboxKey, visit: Visit) -> Result<Response<Body>, Failure> {
        Order::Visit(visit).send(&self.env, sandbox).await
    }

    async fn claim(&self, key: Token) -> Result<Claim, Failure> {
        Entry::Claim(key).send(&self.env).await
    }

    async fn knows(&self, key: Token) -> Result<bool, Failure> {
        Entry::Knows(key).send(&self.env).await
    }

    async fn settle(&self, key: Token, ran: bool) {
        // A key that stays unsettled still keeps its call from running again.
        let _ = Entry::Settle { key, ran }.send::<()>(&self.env).await;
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

/// Cancels a call that its caller has left. The object goes on with a call whose stream closes, since that also happens when a Worker is cut off.
struct CancelOnDrop(Option<(ObjectFleet, SandboxKey, Token)>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        if let Some((fleet, SandboxKey { user, id }, call)) = self.0.take() {
            Rc::clone(&fleet.runtime)
                .spawn(async move { fleet.signal(&user, Some(&id), call, Signal::Cancel).await });
        }
    }
}
