//! The Durable Object of one sandbox. It passes each `SandboxRequest` to the sandbox's lifecycle or, if it cannot get a
//! container, to a second object, its deputy.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use futures::StreamExt;
use http::Response;
use sandbridge_protocol::{Event, Failure, SandboxKey, Uuid, millis};
use sandbridge_service::lifecycle::{HEARTBEAT, Lifecycle, LifecyclePlatform};
use sandbridge_service::{Body, ReceivedCall, detached, reply};
use tokio::sync::{Mutex, MutexGuard};
use worker::{DurableObject, Env, State, durable_object};

use crate::fleet_request::FleetRequest;
use crate::lifecycle::ObjectPlatform;
use crate::objects;
use crate::platform::now;
use crate::sandbox_request::SandboxRequest;

/// How often an object that has handed over its sandbox asks whether its deputy still has it.
const DEPUTY_CHECK: Duration = Duration::from_hours(1);

#[durable_object(alarm)]
pub struct Sandbox(Result<Rc<Object>, Failure>);

impl DurableObject for Sandbox {
    fn new(state: State, env: Env) -> Self {
        Self(ObjectPlatform::new(state, env).map(|platform| {
            let lifecycle = Lifecycle::new(Rc::clone(&platform.services), platform);
            Rc::new(Object { lifecycle, gate: Mutex::default(), is_deputy: Cell::new(false) })
        }))
    }

    async fn fetch(&self, request: worker::Request) -> worker::Result<worker::Response> {
        objects::receive(request, async |message| self.0.clone()?.answer(message).await).await
    }

    async fn alarm(&self) -> worker::Result<worker::Response> {
        self.0.as_ref().map_err(ToString::to_string)?.alarm().await;
        worker::Response::empty()
    }
}

/// The state of a `Sandbox` object that was set up successfully.
struct Object {
    lifecycle: Rc<Lifecycle<ObjectPlatform>>,
    /// A lock that is held while the sandbox is handed over. Requests acquire it in the order in which they arrived.
    gate: Mutex<()>,
    /// Whether this object is another's deputy. A deputy never hands its sandbox on.
    is_deputy: Cell<bool>,
}

impl Object {
    async fn answer(self: Rc<Self>, request: SandboxRequest) -> Result<Response<Body>, Failure> {
        let gate = self.gate.lock().await;
        let platform = &self.lifecycle.platform;
        if let Some(sandbox) = platform.stored.get().handed_over {
            platform.stored.update(|record| record.life.last_used = now());
            drop(gate);
            return request.send_to_deputy(&platform.env, &sandbox).await;
        }
        let request = match request {
            SandboxRequest::ForDeputy(request) => {
                self.is_deputy.set(true);
                *request
            }
            request => request,
        };
        match request {
            SandboxRequest::Call(call) => self.call(call, gate).await,
            SandboxRequest::Activity => {
                drop(gate);
                Ok(reply::ok(&self.lifecycle.activity().await))
            }
            SandboxRequest::Signal { call, signal } => {
                drop(gate);
                platform.services.callers.signal(None, call, &signal).await;
                Ok(reply::ok(&()))
            }
            SandboxRequest::Visit(visit) => {
                drop(gate);
                self.lifecycle.visit(&visit).await
            }
            SandboxRequest::End(sandbox) => {
                Ok(reply::ok(&self.lifecycle.end_on_request(&sandbox).await?))
            }
            SandboxRequest::Suspend => Ok(reply::ok(&self.lifecycle.suspend().await?)),
            SandboxRequest::Evict => Ok(reply::ok(&self.lifecycle.evict().await)),
            SandboxRequest::Adopt { sandbox, snapshot } => {
                Ok(reply::ok(&self.lifecycle.adopt(&sandbox, snapshot).await?))
            }
            SandboxRequest::IsInUse | SandboxRequest::ForDeputy(_) => {
                let record = platform.record();
                Ok(reply::ok(&(record.live.is_some() || !record.why_ended.is_empty())))
            }
        }
    }

    async fn call(
        self: &Rc<Self>,
        call: ReceivedCall,
        gate: MutexGuard<'_, ()>,
    ) -> Result<Response<Body>, Failure> {
        let runtime = Rc::clone(&self.lifecycle.platform.services.runtime);
        let object = Rc::clone(self);
        let sandbox = call.key();
        let key = call.idempotency_key;
        let (events, work) = self.lifecycle.call(call).await?;
        drop(gate);
        runtime.spawn(work);
        let events =
            events.then(move |event| Rc::clone(&object).before(event, sandbox.clone(), key));
        // Only a signal cancels the call, so its events are read even if nobody listens.
        let events = detached(&*runtime, events.boxed_local());
        Ok(reply::events(runtime, events).await)
    }

    /// Does what must be done before a caller hears of `event`. `key` is the call's idempotency key.
    async fn before(self: Rc<Self>, event: Event, sandbox: SandboxKey, key: Option<Uuid>) -> Event {
        // The key is settled here because the Worker that claimed it may be cut off before the call ends. A failure is
        // ignored, since that Worker tries too.
        let never_ran = matches!(&event, Event::Failed(failure) if failure.kind.never_started());
        if let Some(key) = key.filter(|_| event.is_last() && !never_ran) {
            let _ = FleetRequest::Settle { key, ran: true }
                .send::<()>(&self.lifecycle.platform.env)
                .await;
        }
        // The handover comes before the failure is sent, so that a caller who tries again reaches the deputy.
        let is_stuck = event.is_last() && self.lifecycle.platform.container.is_stuck.take();
        if is_stuck && !self.is_deputy.get() && !sandbox.id.is_ephemeral() {
            self.hand_over(sandbox).await;
        }
        event
    }

    /// Sends later requests to the deputy object, for as long as that has the sandbox.
    async fn hand_over(&self, sandbox: SandboxKey) {
        let _gate = self.gate.lock().await;
        let platform = &self.lifecycle.platform;
        self.lifecycle.abandon().await;
        platform.stored.update(|record| {
            record.handed_over = Some(sandbox);
            record.life.last_used = now();
        });
        platform.set_alarm(DEPUTY_CHECK).await;
    }

    async fn alarm(&self) {
        let _gate = self.gate.lock().await;
        let platform = &self.lifecycle.platform;
        let record = platform.stored.get();
        let Some(sandbox) = record.handed_over else { return self.lifecycle.alarm().await };
        let asking = async {
            objects::read(SandboxRequest::IsInUse.send_to_deputy(&platform.env, &sandbox).await?)
                .await
        };
        // The handover stays after a recent request, since that may not have reached the deputy yet.
        if now() < record.life.last_used + millis(2 * HEARTBEAT) || asking.await.unwrap_or(true) {
            platform.set_alarm(DEPUTY_CHECK).await;
        } else {
            platform.forget().await;
        }
    }
}
