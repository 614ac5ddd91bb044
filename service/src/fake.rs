//! A fake guest, backend, network and store for tests, on a simulated clock.

use std::cell::{Cell, RefCell};
use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures::future::{FutureExt, LocalBoxFuture, pending};
use futures::{StreamExt, TryStreamExt, stream};
use http::{Request, Response};
use sandbridge_protocol::guest::{
    Endings, Endpoint, Hello, Registries, Registry, Setup, Survey, VERSION,
};
use sandbridge_protocol::{
    Backend, Failure, Language, Notice, SandboxKey, User, Uuid, millis, sse,
};
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::backend::{Link, SandboxBackend};
use crate::egress::{Reach, WebClient};
use crate::platform::{Blob, Blobs, Label, Runtime};
use crate::registries::{RegistryAccess, RegistryClient, Sources};
use crate::{Body, Caller, Services, Settings, Store};

/// Makes the response that the fake gives to a request.
pub type Behaviour = Rc<dyn Fn() -> Response<Body>>;

/// Stands in for everything outside the service. As a guest, it answers routine requests normally, and leaves any real
/// work to `behaviour`.
pub struct Fake {
    behaviour: Behaviour,
    pub epoch: Instant,
    /// The time at which the guest claims that its last run ends.
    pub works_until: Cell<Instant>,
    pub requests: Cell<usize>,
    pub is_destroyed: Cell<bool>,
    pub cannot_start: Cell<bool>,
    pub stored: RefCell<Vec<String>>,
}

impl Fake {
    pub fn new(behaviour: impl Fn() -> Response<Body> + 'static) -> Rc<Self> {
        Rc::new(Self {
            behaviour: Rc::new(behaviour),
            epoch: Instant::now(),
            works_until: Instant::now().into(),
            requests: Cell::new(0),
            is_destroyed: Cell::new(false),
            cannot_start: Cell::new(false),
            stored: RefCell::default(),
        })
    }

    /// Makes services that use this fake and the default settings.
    pub fn services(self: &Rc<Self>) -> Rc<Services> {
        self.services_with(Settings::read(|_| Vec::new()).unwrap())
    }

    pub fn services_with(self: &Rc<Self>, settings: Settings) -> Rc<Services> {
        let settings = Rc::new(settings);
        let store = Store { blobs: self.clone(), runtime: self.clone(), settings };
        Services::new(store, self.clone(), self.clone(), None, Uuid::random())
    }

    fn behave(&self) -> Response<Body> {
        self.requests.update(|requests| requests + 1);
        (self.behaviour)()
    }
}

/// Runs `work` on a simulated clock, which advances only while every task is waiting.
pub fn simulate<T>(work: impl Future<Output = T>) -> T {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_time().start_paused(true).build().unwrap();
    tokio::task::LocalSet::new().block_on(&runtime, work)
}

pub fn body(chunks: impl futures::Stream<Item = Bytes> + 'static) -> Response<Body> {
    Response::new(Body::streamed(chunks.map(Ok)))
}

pub fn saying(events: Vec<Value>) -> impl Fn() -> Response<Body> {
    move || body(stream::iter(events.clone()).map(|event| sse::encode(&event).into()))
}

pub fn exit(value: &str) -> Value {
    json!({"Exit": {"code": 0, "duration_ms": 1, "value": value, "observed": []}})
}

impl Runtime for Fake {
    fn now(&self) -> u64 {
        millis(self.epoch.elapsed())
    }

    fn sleep(&self, duration: Duration) -> LocalBoxFuture<'static, ()> {
        tokio::time::sleep(duration).boxed_local()
    }

    fn spawn_boxed(&self, task: LocalBoxFuture<'static, ()>) {
        tokio::task::spawn_local(task);
    }

    fn log(&self, _: &str) {}
}

#[async_trait(?Send)]
impl WebClient for Fake {
    async fn send(&self, _: Request<Body>, _: Reach) -> io::Result<Response<Body>> {
        Ok(self.behave())
    }
}

#[async_trait(?Send)]
impl RegistryClient for Fake {
    async fn download(
        &self,
        _: Request<()>,
        _: &Arc<RegistryAccess>,
    ) -> io::Result<Response<Body>> {
        Ok(self.behave())
    }
}

#[async_trait(?Send)]
impl Link for Fake {
    async fn fetch(&self, request: Request<Body>) -> io::Result<Response<Body>> {
        let answer = match Endpoint::at(request.uri().path()) {
            None => json!(Hello { version: VERSION, restored: false, registries: None }),
            Some(Endpoint::Survey) => {
                let idle_ms = millis(self.works_until.get().elapsed());
                json!(Survey { idle_ms, leftovers: vec!["serve".to_owned()], jobs: Vec::new() })
            }
            Some(Endpoint::Wake | Endpoint::Sleep) => json!({}),
            Some(Endpoint::TakeEndings) => json!(Endings { ended: Vec::new(), any_running: false }),
            Some(Endpoint::CancelRun(_) | Endpoint::Answer(_) | Endpoint::Asks) => pending().await,
            Some(_) => return Ok(self.behave()),
        };
        Ok(Response::new(Body::json(&answer)))
    }

    fn is_alive(&self) -> bool {
        !self.is_destroyed.get()
    }

    async fn destroy(&self) -> String {
        self.is_destroyed.set(true);
        String::new()
    }
}

#[async_trait(?Send)]
impl SandboxBackend for Rc<Fake> {
    fn backend(&self) -> Backend {
        Backend::Bubblewrap
    }

    async fn start(
        &self,
        _: Option<Language>,
        _: &mut Setup,
        _: &Caller,
    ) -> Result<Rc<dyn Link>, Failure> {
        if self.cannot_start.get() {
            return Err(Failure::unavailable("there is no room"));
        }
        self.is_destroyed.set(false);
        Ok(self.clone())
    }

    async fn record_registries(&self, _: Registries) {}

    async fn sources(&self, _: Registry, _: Option<String>) -> Rc<Sources> {
        Rc::default()
    }

    async fn fork(&self, _: &SandboxKey, _: Uuid) -> Result<Vec<Notice>, Failure> {
        Ok(Vec::new())
    }
}

#[async_trait(?Send)]
impl Blobs for Fake {
    async fn put(&self, _: &str, label: &Label, body: Body) -> io::Result<()> {
        body.try_for_each(async |_| Ok(())).await?;
        self.stored.borrow_mut().push(label.name.clone());
        Ok(())
    }

    async fn get(&self, _: &str) -> io::Result<Option<Blob>> {
        Ok(None)
    }

    async fn delete(&self, _: &str) -> io::Result<()> {
        Ok(())
    }

    async fn charge(&self, _: &User, _: &str, size: u64, _: u64) -> io::Result<u64> {
        Ok(size)
    }

    async fn list(&self, _: &str) -> io::Result<Vec<(String, u64)>> {
        Ok(Vec::new())
    }
}
