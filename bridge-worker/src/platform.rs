//! The service's runtime, settings and HTTP clients, implemented on Workers.

use std::cell::Cell;
use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::future::{FutureExt, LocalBoxFuture};
use http::header::ACCEPT_ENCODING;
use http::{HeaderValue, Request, Response};
use sandbridge_protocol::Failure;
use sandbridge_service::egress::{Reach, WebClient};
use sandbridge_service::platform::Runtime;
use sandbridge_service::registries::{RegistryAccess, RegistryClient};
use sandbridge_service::settings::Declaration;
use sandbridge_service::{Body, Settings, Store};
use tokio::sync::Semaphore;
use wasm_bindgen::{JsCast, JsValue};
use worker::js_sys::{self, Reflect};
use worker::web_sys::WorkerGlobalScope;
use worker::{Context, Date, Env, console_log};

use crate::blobs::R2Blobs;
use crate::js;
use crate::timer::sleep;

const MAX_SANDBOXES: u32 = 20;
const MAX_JOB_TIME: Duration = Duration::from_hours(1);
/// How long a request's tasks may go on after its caller hangs up. The platform allows 30 seconds.
const AFTER_HANGING_UP: Duration = Duration::from_secs(25);

pub fn store(env: &Env, runtime: Rc<dyn Runtime>) -> Result<Store, Failure> {
    let blobs = Rc::new(R2Blobs { env: env.clone() });
    Ok(Store { blobs, runtime, settings: Rc::new(settings(env)?) })
}

pub fn settings(env: &Env) -> Result<Settings, Failure> {
    let given = |setting: &Declaration| {
        setting.split(&variable(env, &setting.variable()).unwrap_or_default())
    };
    let mut settings = Settings::read(given)
        .and_then(|mut it| it.load_secrets(|name| variable(env, name)).map(|()| it))
        .map_err(|reason| Failure::unavailable(reason).about("the bridge is misconfigured"))?;
    settings.max_sandboxes.get_or_insert(MAX_SANDBOXES);
    settings.max_job_time.get_or_insert(MAX_JOB_TIME);
    Ok(settings)
}

/// Reads a variable or a secret as text. `wrangler.toml` may also give it as a number or a boolean.
pub fn variable(env: &Env, name: &str) -> Option<String> {
    let value = Reflect::get(env, &JsValue::from_str(name)).ok()?;
    let other = || {
        value
            .as_f64()
            .map(|number| number.to_string())
            .or(value.as_bool().map(|flag| flag.to_string()))
    };
    value.as_string().or_else(other)
}

pub fn now() -> u64 {
    Date::now().as_millis()
}

/// Makes the runtime for one request. Its tasks are dropped just before the platform would abandon them, so that each
/// still writes its audit line. Tasks spawned by that dropping are not run, so the call itself is not cancelled.
pub fn for_request(context: Context, hung_up: impl Future + Clone + 'static) -> Rc<dyn Runtime> {
    let is_over = Rc::new(Cell::new(false));
    Workers::new(move |mut task| {
        let is_over = Rc::clone(&is_over);
        let hung_up = hung_up.clone();
        if !is_over.get() {
            context.wait_until(async move {
                tokio::select! {
                    () = &mut task => {}
                    () = hung_up.then(|_| sleep(AFTER_HANGING_UP)) => is_over.set(true),
                }
            });
        }
    })
}

/// The service's `Runtime` on Workers.
pub struct Workers<F> {
    /// Keeps a request or an object alive until a task is done.
    wait_until: F,
}

impl<F: Fn(LocalBoxFuture<'static, ()>)> Workers<F> {
    pub fn new(wait_until: F) -> Rc<Self> {
        Rc::new(Self { wait_until })
    }
}

impl<F: Fn(LocalBoxFuture<'static, ()>)> Runtime for Workers<F> {
    fn now(&self) -> u64 {
        now()
    }

    fn sleep(&self, duration: Duration) -> LocalBoxFuture<'static, ()> {
        sleep(duration).boxed_local()
    }

    fn spawn_boxed(&self, task: LocalBoxFuture<'static, ()>) {
        (self.wait_until)(task);
    }

    fn log(&self, line: &str) {
        console_log!("{line}");
    }
}

/// An HTTP client that uses the runtime's `fetch`. The platform itself keeps that from reaching private addresses.
pub struct Internet {
    /// Holds back requests while others await their headers. The platform would do so from the seventh on, and would
    /// then hold back the object's own too, such as a save's to R2.
    awaiting_headers: Semaphore,
}

impl Internet {
    const MOST_AWAITING_HEADERS: usize = 5;

    pub fn new() -> Rc<Self> {
        Rc::new(Self { awaiting_headers: Semaphore::new(Self::MOST_AWAITING_HEADERS) })
    }

    async fn fetch(&self, request: Request<Body>) -> io::Result<Response<Body>> {
        let _room = self.awaiting_headers.acquire().await;
        let global: WorkerGlobalScope = js_sys::global().unchecked_into();
        js::fetch(request, |request| Ok(global.fetch_with_request(request))).await
    }
}

#[async_trait(?Send)]
impl WebClient for Internet {
    async fn send(&self, mut request: Request<Body>, _: Reach) -> io::Result<Response<Body>> {
        // Only gzip is requested, since the runtime decodes only some encodings and does not say whether it has.
        request.headers_mut().insert(ACCEPT_ENCODING, HeaderValue::from_static("gzip"));
        self.fetch(request).await
    }
}

#[async_trait(?Send)]
impl RegistryClient for Internet {
    async fn download(
        &self,
        request: Request<()>,
        _: &Arc<RegistryAccess>,
    ) -> io::Result<Response<Body>> {
        self.fetch(request.map(|()| Body::empty())).await
    }
}
