//! The container of one Durable Object.

use std::cell::{Cell, RefCell};
use std::future::pending;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use async_trait::async_trait;
use http::header::AUTHORIZATION;
use http::{Request, Response};
use sandbridge_protocol::guest::{PORT, Registries, Registry, Setup, TOKEN_VARIABLE};
use sandbridge_protocol::{Backend, Failure, Language, Notice, SandboxKey, Uuid, millis};
use sandbridge_service::backend::{Link, SandboxBackend};
use sandbridge_service::registries::Sources;
use sandbridge_service::{Body, Caller, Store, settings};
use serde_json::json;
use wasm_bindgen::prelude::*;
use worker::js_sys::{JSON, Promise, Reflect};
use worker::wasm_bindgen_futures::JsFuture;
use worker::{Env, worker_sys};

use crate::fleet_request::LEASE;
use crate::record::StoredRecord;
use crate::sandbox_request::SandboxRequest;
use crate::{js, objects};

/// Phrases in the platform's errors, which have no codes, that mean that no container is available at the moment.
const NO_CAPACITY: [&str; 3] = [
    "there is no container instance that can be provided",
    "too many containers per second",
    "maximum number of running container instances exceeded",
];
/// The phrase of an error that can affect one object for ten minutes, while any other gets a container at once.
const STUCK: [&str; 1] = ["container connection is temporarily unavailable"];
/// Phrases in errors that mean that a request was not delivered.
const UNDELIVERED: [&str; 3] = ["not listening", "port not found", "not running"];
const NO_ANSWER: &str = "no answer";
const USUAL_BOOT: Duration = Duration::from_secs(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(4);
const DESTROY_TIMEOUT: Duration = Duration::from_secs(20);

#[wasm_bindgen]
extern "C" {
    /// The methods of `ctx.container` that workers-rs lacks, or binds without catching their exceptions.
    #[wasm_bindgen(extends = worker_sys::Container)]
    #[derive(Clone)]
    pub type Binding;

    #[wasm_bindgen(method, getter, catch)]
    fn images(this: &Binding) -> Result<JsValue, JsValue>;

    #[wasm_bindgen(method, catch, js_name = setInactivityTimeout)]
    fn set_inactivity_timeout(this: &Binding, milliseconds: u32) -> Result<Promise, JsValue>;

    #[wasm_bindgen(method, catch, js_name = monitor)]
    fn try_monitor(this: &Binding) -> Result<Promise, JsValue>;

    #[wasm_bindgen(method, catch, js_name = destroy)]
    fn try_destroy(this: &Binding) -> Result<Promise, JsValue>;
}

#[derive(Clone)]
pub struct Container {
    pub binding: Binding,
    pub env: Env,
    pub record: Rc<StoredRecord>,
    pub store: Store,
    /// The instance type.
    pub size: String,
    /// Whether a running container belongs to this session, which began before the object restarted.
    pub may_rejoin: Rc<Cell<bool>>,
    /// Whether the latest guest was newly booted, rather than rejoined after a restart.
    pub is_new: Cell<bool>,
    /// Whether the last start failed for a reason that would not affect another object.
    pub is_stuck: Rc<Cell<bool>>,
}

impl Container {
    /// Lets the container keep running for the length of a lease after its object is evicted. The object's alarm comes
    /// sooner, so this timeout ends only a container whose object is gone for good.
    pub async fn outlive_eviction(&self) {
        if let Ok(set) =
            self.binding.set_inactivity_timeout(millis(LEASE).try_into().unwrap_or(u32::MAX))
        {
            let _ = JsFuture::from(set).await;
        }
    }

    pub async fn destroy(&self) {
        if self.binding.running()
            && let Ok(destroyed) = self.binding.try_destroy()
        {
            self.store.runtime.timeout(DESTROY_TIMEOUT, JsFuture::from(destroyed)).await;
        }
    }

    fn boot(&self, token: &str) -> Result<(), JsValue> {
        let network = self.store.settings.allow_network;
        let options = json!({"enableInternet": network, "instance": self.size, "env": {TOKEN_VARIABLE: token}});
        // The options go through JSON text, since serde would make a `Map`, in which the runtime finds nothing.
        let options = JSON::parse(&options.to_string())?;
        Reflect::set(
            &options,
            &"image".into(),
            &Reflect::get(&self.binding.images()?, &"runtime".into())?,
        )?;
        self.binding.start(&options)
    }

    /// Boots containers until the guest of one answers, or a failure is not worth retrying.
    async fn start_new(&self, port: &GuestPort) -> io::Result<()> {
        let mut pause = Duration::from_millis(250);
        let mut is_first = true;
        loop {
            self.destroy().await;
            let booting = async {
                self.boot(&port.token).map_err(js::error)?;
                tokio::select! {
                    biased;
                    cause = self.exited(if is_first { USUAL_BOOT } else { Duration::ZERO }) => Err(cause),
                    ready = port.ready() => ready,
                }
            };
            match booting.await {
                // The container stopped before it was being monitored. Nothing has run, so boot another to learn why.
                Err(error) if is_first && error.kind() == io::ErrorKind::NotConnected => {}
                Err(error) if says(&error, &NO_CAPACITY) => {
                    port.setback.replace(error.to_string());
                }
                result => return result,
            }
            self.store.runtime.sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
            is_first = false;
        }
    }

    /// Waits for the container to end, and returns why. Monitoring keeps this object in memory and billed, so it begins
    /// only after `delay`.
    async fn exited(&self, delay: Duration) -> io::Error {
        if !delay.is_zero() {
            self.store.runtime.sleep(delay).await;
        }
        let Ok(monitor) = self.binding.try_monitor() else { return pending().await };
        JsFuture::from(monitor)
            .await
            .map_or_else(js::error, |_| io::Error::other("its guest exited"))
    }
}

#[async_trait(?Send)]
impl SandboxBackend for Container {
    fn backend(&self) -> Backend {
        Backend::Bridge
    }

    async fn start(
        &self,
        _: Option<Language>,
        _: &mut Setup,
        _: &Caller,
    ) -> Result<Rc<dyn Link>, Failure> {
        let may_rejoin = self.may_rejoin.take() && self.binding.running();
        let known = self.record.get().guest_token.filter(|_| may_rejoin);
        self.is_new.set(known.is_none());
        self.is_stuck.set(false);
        let token = known.unwrap_or_else(|| Uuid::random().to_string());
        self.record.update(|record| record.guest_token = Some(token.clone()));
        let port =
            GuestPort { container: self.clone(), token, setback: NO_ANSWER.to_owned().into() };
        let starting = async {
            if self.is_new.get() { self.start_new(&port).await } else { port.ready().await }
        };
        let cause =
            match self.store.runtime.timeout(self.store.settings.start_timeout, starting).await {
                Some(Ok(())) => {
                    self.outlive_eviction().await;
                    return Ok(Rc::new(port));
                }
                Some(Err(error)) => error.to_string(),
                None => format!(
                    "{} until {} had passed",
                    port.setback.take(),
                    settings::name("start_timeout")
                ),
            };
        // No answer counts as stuck too, since the platform can take longer to report that error than we wait.
        self.is_stuck.set(says(&cause, &STUCK) || cause.starts_with(NO_ANSWER));
        port.destroy().await;
        let advice = if self.is_stuck.get() {
            ". Try again now; if that fails, use another sessionId"
        } else {
            ""
        };
        Err(Failure::unavailable(format!("the container did not start: {cause}{advice}")))
    }

    async fn record_registries(&self, registries: Registries) {
        // Only a new guest is believed. One that has run code could name any host, and so reach it through the mirror.
        if self.is_new.get() {
            self.record.update(|record| record.registries = registries);
        }
    }

    async fn sources(&self, registry: Registry, chosen: Option<String>) -> Rc<Sources> {
        Rc::new(Sources::only(chosen.or_else(|| self.record.get().registries.get(registry))))
    }

    async fn fork(&self, to: &SandboxKey, snapshot: Uuid) -> Result<Vec<Notice>, Failure> {
        objects::read(
            SandboxRequest::Adopt { sandbox: to.clone(), snapshot }.send(&self.env, to).await?,
        )
        .await
    }
}

/// The connection to the guest in a container, through its TCP port.
struct GuestPort {
    container: Container,
    token: String,
    /// The most recent reason why the guest was not ready.
    setback: RefCell<String>,
}

impl GuestPort {
    /// Polls the guest until it answers, for as long as its container runs.
    async fn ready(&self) -> io::Result<()> {
        let mut pause = Duration::from_millis(20);
        while let Err(error) = self.fetch(Request::new(Body::empty())).await {
            if !self.is_alive() || says(&error, &NO_CAPACITY) || says(&error, &STUCK) {
                return Err(error);
            }
            self.setback.replace(error.to_string());
            self.container.store.runtime.sleep(pause).await;
            pause = pause.mul_f32(1.5).min(Duration::from_millis(300));
        }
        Ok(())
    }
}

#[async_trait(?Send)]
impl Link for GuestPort {
    async fn fetch(&self, mut request: Request<Body>) -> io::Result<Response<Body>> {
        *request.uri_mut() =
            format!("http://guest{}", request.uri()).parse().map_err(io::Error::other)?;
        request.headers_mut().insert(AUTHORIZATION, self.token.parse().map_err(io::Error::other)?);
        let response =
            js::fetch(request, |request| self.container.binding.get_tcp_port(PORT)?.fetch(request))
                .await;
        response.map_err(|error| {
            if says(&error, &UNDELIVERED) {
                io::Error::new(io::ErrorKind::NotConnected, error)
            } else {
                error
            }
        })
    }

    fn is_alive(&self) -> bool {
        self.container.binding.running()
            && self.container.record.get().guest_token.as_ref() == Some(&self.token)
    }

    async fn destroy(&self) -> String {
        // The object may have started a later container, which this link must not destroy.
        if self.is_alive() {
            self.container.destroy().await;
        }
        String::new()
    }
}

fn says(error: &impl ToString, phrases: &[&str]) -> bool {
    let message = error.to_string().to_lowercase();
    phrases.iter().any(|phrase| message.contains(phrase))
}
