//! The Durable Object of one sandbox: it holds a lease, performs calls, and ends when idle.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use http::{Response, StatusCode};
use sandbridge_protocol::{Call, Failure, Notice, SandboxId, Signal, Token, sse};
use sandbridge_service::platform::millis;
use sandbridge_service::routes::reply;
use sandbridge_service::{Body, Finished, Services, Session, detached, notices};
use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, MutexGuard};
use wasm_bindgen::JsCast;
use worker::{DurableObject, Env, State, Storage, durable_object};

use crate::container::Container;
use crate::ledger::Entry;
use crate::objects;
use crate::platform::{self, Internet, Workers, now, variable};
use crate::record::{Record, Stored};

/// The least instance type that can run pandas.
const USUAL_SIZE: &str = "standard-1";
const HEARTBEAT: Duration = Duration::from_mins(2);
/// How long an ended session can still tell its next call why.
const FAREWELL_LIFE: Duration = Duration::from_hours(7 * 24);
/// How often an object that has handed over its sandbox asks whether its deputy still has it.
const DEPUTY_CHECK: Duration = Duration::from_hours(1);
/// A write holds up every reply until it is durable, so the time of last use is written late.
const WRITE_DELAY: Duration = Duration::from_secs(2);

#[derive(Serialize, Deserialize)]
pub enum Order {
    Call(Call),
    Signal {
        call: Token,
        signal: Signal,
    },
    End,
    /// From an object that has handed its sandbox over.
    ForDeputy(Box<Order>),
    /// Whether the object holds a session, or the news of one's end.
    IsInUse,
}

impl Order {
    pub async fn send(&self, env: &Env, sandbox: &SandboxId) -> Result<Body, Failure> {
        objects::send(env, "SANDBOX", &sandbox.to_string(), self).await
    }

    async fn send_to_deputy(self, env: &Env, sandbox: &SandboxId) -> Result<Body, Failure> {
        // No sandbox's id starts this way.
        let name = format!("deputy-{sandbox}");
        objects::send(env, "SANDBOX", &name, &Self::ForDeputy(Box::new(self))).await
    }
}

#[durable_object(alarm)]
pub struct Sandbox(Result<Rc<Keeper>, Failure>);

impl DurableObject for Sandbox {
    fn new(state: State, env: Env) -> Self {
        Self(Keeper::new(state, env))
    }

    async fn fetch(&self, request: worker::Request) -> worker::Result<worker::Response> {
        objects::receive(request, async |order| self.0.clone()?.obey(order).await).await
    }

    async fn alarm(&self) -> worker::Result<worker::Response> {
        self.0.as_ref().map_err(ToString::to_string)?.alarm().await?;
        worker::Response::empty()
    }
}

struct Keeper {
    env: Env,
    storage: Storage,
    services: Rc<Services>,
    link_secret: Token,
    container: Container,
    record: Rc<Stored>,
    /// Present from the first call until the end. After a restart it is made again.
    session: RefCell<Option<Rc<Session>>>,
    /// Held while the sandbox begins or ends. Orders pass it in the order in which they came.
    gate: Mutex<()>,
    /// A cancellation can overtake the call that would begin the session.
    cancelled_early: Cell<Option<Token>>,
    write_is_due: Cell<bool>,
    /// A deputy has none of its own.
    is_deputy: Cell<bool>,
}

impl Keeper {
    fn new(state: State, env: Env) -> Result<Rc<Self>, Failure> {
        let binding = state
            .container()
            .ok_or_else(|| Failure::unavailable("the bridge was deployed without its container"))?;
        let storage = state.storage();
        let store = platform::store(&env, Workers::new(move |task| state.wait_until(task)))?;
        let record = Rc::new(Stored::load(&storage));
        let was_live = record.get().live.is_some();
        let link_secret = record.get().link_secret.unwrap_or_else(Token::random);
        let container = Container {
            binding: binding.unchecked_into(),
            record: Rc::clone(&record),
            store: store.clone(),
            size: variable(&env, "SANDBRIDGE_INSTANCE").unwrap_or_else(|| USUAL_SIZE.to_owned()),
            may_rejoin: Rc::new(Cell::new(was_live)),
            is_new: Cell::new(false),
            is_stuck: Rc::default(),
        };
        if container.binding.running() {
            let container = container.clone();
            store.runtime.spawn(async move { container.outlive_eviction().await });
        }
        Ok(Rc::new(Self {
            env,
            storage,
            services: Services::new(store, Rc::new(Internet), link_secret),
            link_secret,
            container,
            record,
            session: RefCell::default(),
            gate: Mutex::default(),
            cancelled_early: Cell::new(None),
            write_is_due: Cell::new(false),
            is_deputy: Cell::new(false),
        }))
    }

    async fn obey(self: Rc<Self>, order: Order) -> Result<Response<Body>, Failure> {
        let gate = self.gate.lock().await;
        if let Some(sandbox) = self.record.get().handed_over {
            self.record.update(|record| record.last_used = now());
            drop(gate);
            let answer = order.send_to_deputy(&self.env, &sandbox).await?;
            return Ok(reply::typed(StatusCode::OK, sse::CONTENT_TYPE, answer));
        }
        let order = match order {
            Order::ForDeputy(order) => {
                self.is_deputy.set(true);
                *order
            }
            order => order,
        };
        match order {
            Order::Call(call) => self.call(call, gate).await,
            Order::Signal { call, signal } => {
                self.signal(call, signal);
                Ok(reply::ok(&()))
            }
            Order::End => Ok(reply::ok(&self.end_on_request().await)),
            Order::IsInUse | Order::ForDeputy(_) => {
                let record = self.record.get();
                Ok(reply::ok(&(record.live.is_some() || !record.farewell.is_empty())))
            }
        }
    }

    async fn call(
        self: &Rc<Self>,
        call: Call,
        gate: MutexGuard<'_, ()>,
    ) -> Result<Response<Body>, Failure> {
        let (sandbox, runtime) = (call.sandbox.clone(), Rc::clone(&self.services.runtime));
        let session = self.begin(&sandbox).await?;
        if self.cancelled_early.get() == Some(call.id) {
            session.signal(call.id, Signal::Cancel);
        }
        let (events, work) = session.call(call);
        drop(gate);
        let keeper = Rc::clone(self);
        runtime.spawn(async move { keeper.conclude(&session, &sandbox, work.await).await });
        // Only a signal cancels the call, so its events are read whoever listens.
        let events = detached(&*runtime, events);
        Ok(reply::events(runtime, events).await)
    }

    async fn conclude(&self, session: &Rc<Session>, sandbox: &SandboxId, finished: Finished) {
        let is_stuck =
            self.container.is_stuck.take() && !self.is_deputy.get() && !sandbox.is_ephemeral();
        if !is_stuck && session.is_worth_keeping(sandbox) {
            finished.reply();
            return self.note_use().await;
        }
        let _gate = self.gate.lock().await;
        let is_current =
            self.session.borrow().as_ref().is_some_and(|ours| Rc::ptr_eq(ours, session));
        if is_current && is_stuck {
            self.hand_over(sandbox).await;
            finished.reply();
        } else if is_current && !session.is_worth_keeping(sandbox) {
            // The place is free by the time that the caller hears.
            self.release(sandbox).await;
            finished.reply();
            self.end(None).await;
        } else {
            finished.reply();
        }
    }

    /// Has later orders go to another object, for as long as that one has the sandbox.
    async fn hand_over(&self, sandbox: &SandboxId) {
        self.release(sandbox).await;
        self.end(None).await;
        let handed_over = Some(sandbox.clone());
        self.record.update(|record| {
            *record = Record { handed_over, last_used: now(), ..Record::default() }
        });
        let _ = self.storage.set_alarm(DEPUTY_CHECK).await;
    }

    async fn check_on_deputy(&self, sandbox: &SandboxId, last_order: u64) -> worker::Result<()> {
        let asking =
            async { objects::read(Order::IsInUse.send_to_deputy(&self.env, sandbox).await?).await };
        // A recent order may not have reached it yet.
        if now() < last_order + millis(HEARTBEAT) || asking.await.unwrap_or(true) {
            self.storage.set_alarm(DEPUTY_CHECK).await
        } else {
            self.forget().await
        }
    }

    fn signal(&self, call: Token, signal: Signal) {
        match &*self.session.borrow() {
            Some(session) => session.signal(call, signal),
            None => self.cancelled_early.set((signal == Signal::Cancel).then_some(call)),
        }
    }

    async fn begin(&self, sandbox: &SandboxId) -> Result<Rc<Session>, Failure> {
        if let Some(session) = self.session.borrow().clone() {
            return Ok(session);
        }
        let Record { live, mut farewell, .. } = self.record.get();
        if live.is_none() {
            Entry::Lease(sandbox.clone()).send::<()>(&self.env).await?;
            let record = Record {
                live: Some(sandbox.clone()),
                link_secret: Some(self.link_secret),
                last_used: now(),
                ..Record::default()
            };
            self.record.update(|old| *old = record);
            let _ = self.storage.set_alarm(self.next_alarm(now())).await;
        } else if self.rejoin(sandbox).await {
            farewell.push(notices::sandbox_stopped(*sandbox == SandboxId::Persistent));
        }
        let session = self.session(sandbox);
        for notice in farewell {
            session.tell(notice);
        }
        Ok(session)
    }

    fn session(&self, sandbox: &SandboxId) -> Rc<Session> {
        let new = || {
            Session::new(
                Rc::clone(&self.services),
                Rc::new(self.container.clone()),
                *sandbox == SandboxId::Persistent,
            )
        };
        Rc::clone(self.session.borrow_mut().get_or_insert_with(new))
    }

    /// Finds the guest again after a restart. Returns whether there was one and it is gone.
    async fn rejoin(&self, sandbox: &SandboxId) -> bool {
        let is_found =
            self.container.binding.running() && self.session(sandbox).rejoin().await.is_ok();
        !is_found && self.record.get().guest_token.is_some()
    }

    async fn note_use(&self) {
        if !self.write_is_due.replace(true) {
            self.services.runtime.sleep(WRITE_DELAY).await;
            self.write_is_due.set(false);
            if self.record.get().live.is_some() {
                self.record.update(|record| record.last_used = now());
            }
        }
    }

    async fn alarm(&self) -> worker::Result<()> {
        let _gate = self.gate.lock().await;
        let record = self.record.get();
        if let Some(sandbox) = &record.handed_over {
            return self.check_on_deputy(sandbox, record.last_used).await;
        }
        let Some(sandbox) = record.live else {
            // This may be a heartbeat that waited at the gate while the session ended.
            let remaining = (record.last_used + millis(FAREWELL_LIFE)).saturating_sub(now());
            return match remaining {
                0 => self.forget().await,
                _ => self.storage.set_alarm(Duration::from_millis(remaining)).await,
            };
        };
        let session = self.session.borrow().clone();
        let last_used = session
            .as_ref()
            .map_or(record.last_used, |session| session.idle_since().unwrap_or_else(now));
        let settings = &self.services.settings;
        if self.next_alarm(last_used).is_zero() {
            self.release(&sandbox).await;
            self.end(Some(notices::session_expired(&sandbox, settings))).await;
        } else if sandbox.is_ephemeral() && session.is_none() {
            self.release(&sandbox).await;
            self.end(None).await;
        } else {
            self.record.update(|record| record.last_used = last_used);
            self.storage.set_alarm(self.next_alarm(last_used)).await?;
            // The lease outlasts two heartbeats, so one may fail.
            let _ = Entry::Renew(sandbox).send::<()>(&self.env).await;
        }
        Ok(())
    }

    fn next_alarm(&self, last_used: u64) -> Duration {
        let until_idle =
            |limit| Duration::from_millis((last_used + millis(limit)).saturating_sub(now()));
        self.services
            .settings
            .idle_limit()
            .map_or(HEARTBEAT, |limit| until_idle(limit).min(HEARTBEAT))
    }

    async fn end_on_request(&self) -> bool {
        let Some(sandbox) = self.record.get().live else { return false };
        self.release(&sandbox).await;
        self.end(Some(notices::session_ended(&sandbox))).await;
        true
    }

    async fn release(&self, sandbox: &SandboxId) {
        // It expires anyway.
        let _ = Entry::Release(sandbox.clone()).send::<()>(&self.env).await;
    }

    async fn end(&self, farewell: Option<Notice>) {
        // Its background jobs may have written something since the last save.
        if self.record.get().live == Some(SandboxId::Persistent) && self.session.borrow().is_none()
        {
            self.rejoin(&SandboxId::Persistent).await;
        }
        let mut farewell = Vec::from_iter(farewell);
        if let Some(session) = self.session.take() {
            farewell.extend(session.end().await);
        }
        self.container.destroy().await;
        self.container.may_rejoin.set(false);
        let _ = if farewell.is_empty() {
            self.forget().await
        } else {
            self.record.update(|record| {
                *record = Record { farewell, last_used: now(), ..Record::default() }
            });
            self.storage.set_alarm(FAREWELL_LIFE).await
        };
    }

    /// An object with nothing stored ceases to exist.
    async fn forget(&self) -> worker::Result<()> {
        self.record.update(|record| *record = Record::default());
        self.storage.delete_alarm().await?;
        self.storage.delete_all().await
    }
}
