//! The container of one Durable Object.

use std::cell::Cell;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use async_trait::async_trait;
use http::header::AUTHORIZATION;
use http::{Request, Response};
use sandbridge_protocol::guest::{PORT, Registries, Registry, Setup, TOKEN_VARIABLE};
use sandbridge_protocol::{Backend, Failure, Language, Token};
use sandbridge_service::platform::{Fetch, Link, Sandbox, millis};
use sandbridge_service::{Body, Caller, Store, settings};
use serde_json::json;
use wasm_bindgen::prelude::*;
use worker::js_sys::{JSON, Promise, Reflect};
use worker::wasm_bindgen_futures::JsFuture;
use worker::worker_sys;

use crate::js;
use crate::ledger::LEASE;
use crate::record::Stored;

/// The platform's errors have no codes. These mean that it had no container to give just now.
const NO_CAPACITY: [&str; 3] = [
    "there is no container instance that can be provided",
    "too many containers per second",
    "maximum number of running container instances exceeded",
];
/// These mean that a request found nobody to take it.
const UNDELIVERED: [&str; 4] =
    ["not listening", "port not found", "not running", "temporarily unavailable"];
const PATIENCE: Duration = Duration::from_secs(20);

#[wasm_bindgen]
extern "C" {
    /// What workers-rs lacks of `ctx.container`, or binds without catching.
    #[wasm_bindgen(extends = worker_sys::Container)]
    #[derive(Clone)]
    pub type Binding;

    #[wasm_bindgen(method, getter, catch)]
    fn images(this: &Binding) -> Result<JsValue, JsValue>;

    #[wasm_bindgen(method, catch, js_name = setInactivityTimeout)]
    fn set_inactivity_timeout(this: &Binding, milliseconds: u32) -> Result<Promise, JsValue>;

    #[wasm_bindgen(method, catch, js_name = destroy)]
    fn try_destroy(this: &Binding) -> Result<Promise, JsValue>;
}

#[derive(Clone)]
pub struct Container {
    pub binding: Binding,
    pub record: Rc<Stored>,
    pub store: Store,
    /// The instance type.
    pub size: String,
    /// Whether a container that is running belongs to this session, begun before a restart.
    pub may_rejoin: Rc<Cell<bool>>,
}

impl Container {
    /// The object's alarm keeps the container up, so this ends only one whose object is gone for good.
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
            self.store.runtime.timeout(PATIENCE, JsFuture::from(destroyed)).await;
        }
    }

    fn boot(&self, token: &str) -> Result<(), JsValue> {
        let network = self.store.settings.allow_network;
        let options = json!({"enableInternet": network, "instance": self.size, "env": {TOKEN_VARIABLE: token}});
        // By way of JSON, since the runtime would find nothing in the `Map` that serde makes.
        let options = JSON::parse(&options.to_string())?;
        Reflect::set(
            &options,
            &"image".into(),
            &Reflect::get(&self.binding.images()?, &"runtime".into())?,
        )?;
        self.binding.start(&options)
    }

    /// Starts a container and waits until its guest answers. `setback` is kept up to date.
    async fn start_until_ready(
        &self,
        link: &GuestPort,
        setback: &mut String,
    ) -> Result<(), Failure> {
        let mut pause = Duration::from_millis(20);
        let mut attempt = self.boot(&link.token).map_err(js::error);
        loop {
            let probe = async { link.fetch(Request::new(Body::empty())).await };
            let error = match attempt {
                Ok(()) => probe.await.err(),
                Err(error) => Some(error),
            };
            let Some(error) = error else { return Ok(()) };
            *setback = error.to_string();
            let is_coming = error.kind() == io::ErrorKind::NotConnected && self.binding.running();
            if !is_coming && !says(&error, &NO_CAPACITY) {
                return Err(Failure::unavailable(format!("the container did not start: {error}")));
            }
            self.store.runtime.sleep(pause).await;
            pause =
                pause.mul_f32(1.5).min(Duration::from_millis(if is_coming { 300 } else { 4000 }));
            attempt = if self.binding.running() {
                Ok(())
            } else {
                self.boot(&link.token).map_err(js::error)
            };
        }
    }
}

#[async_trait(?Send)]
impl Sandbox for Container {
    fn backend(&self) -> Backend {
        Backend::Bridge
    }

    async fn start(
        &self,
        _: Option<Language>,
        _: &mut Setup,
        _: &Caller,
    ) -> Result<Rc<dyn Link>, Failure> {
        let running = self
            .record
            .get()
            .guest_token
            .filter(|_| self.may_rejoin.take() && self.binding.running());
        let link = GuestPort {
            container: self.clone(),
            token: running.clone().unwrap_or_else(|| Token::random().to_string()),
        };
        if running.is_none() {
            self.destroy().await;
            self.record.update(|record| record.guest_token = Some(link.token.clone()));
            let (limit, mut setback) = (self.store.settings.start_timeout, "no answer".to_owned());
            let started = self
                .store
                .runtime
                .timeout(limit, self.start_until_ready(&link, &mut setback))
                .await;
            let late = || {
                format!(
                    "the container did not start within {}: {setback}",
                    settings::name("start_timeout")
                )
            };
            if let Err(failure) = started.unwrap_or_else(|| Err(Failure::unavailable(late()))) {
                self.destroy().await;
                return Err(failure);
            }
        }
        self.outlive_eviction().await;
        Ok(Rc::new(link))
    }

    async fn record_registries(&self, registries: Registries) {
        self.record.update(|record| record.registries = registries);
    }

    async fn default_registry(&self, registry: Registry) -> Option<String> {
        self.record.get().registries.get(registry)
    }
}

struct GuestPort {
    container: Container,
    token: String,
}

#[async_trait(?Send)]
impl Fetch for GuestPort {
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
}

#[async_trait(?Send)]
impl Link for GuestPort {
    fn is_alive(&self) -> bool {
        self.container.binding.running()
            && self.container.record.get().guest_token.as_ref() == Some(&self.token)
    }

    async fn destroy(&self) -> String {
        // A later container of the same object is not ours to end.
        if self.is_alive() {
            self.container.destroy().await;
        }
        String::new()
    }
}

fn says(error: &io::Error, phrases: &[&str]) -> bool {
    let message = error.to_string().to_lowercase();
    phrases.iter().any(|phrase| message.contains(phrase))
}
