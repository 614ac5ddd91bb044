//! Sends requests to a guest. A guest is untrusted once code has run in it, so every reply is bounded.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use http::request::Builder;
use http::{Request, Response, StatusCode};
use sandbridge_protocol::Failure;
use sandbridge_protocol::guest::{
    Ask, Endpoint, FILE_SIZE, Hello, HostPattern, RESPONSE_HEAD, Refusal, ResponseHead, SETUP_PATH,
    Setup, VERSION,
};
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;
use tokio_util::sync::DropGuard;

use super::services::Services;
use crate::backend::Link;
use crate::text::shortened;
use crate::{Body, notices};

const MAX_REPLY: u64 = 1 << 20;
pub const MAX_DOWNLOADS: usize = 16;
/// How long past a deadline or a cancellation a guest may take to stop a run and say so.
pub const MARGIN: Duration = Duration::from_secs(15);

/// The connection to one guest, and what we know of its state.
pub struct Guest {
    pub link: Rc<dyn Link>,
    pub services: Rc<Services>,
    /// Limits how many package downloads run at once.
    pub downloads: Semaphore,
    /// Limits how many requests to allowed hosts run at once.
    pub requests: Semaphore,
    /// The requests to allowed hosts that the guest still wants, by ask id. Removing an entry cancels its request.
    pub wanted: RefCell<HashMap<u64, DropGuard>>,
    /// Whether anything but packages may be let through.
    pub may_have_hosts: bool,
    /// The registries that it could reach by itself, since it has the network, and sends here only for their credentials.
    pub open_hosts: Vec<HostPattern>,
    /// Whether any run here has been allowed packages.
    pub has_opened_mirror: Cell<bool>,
    /// How many jobs the guest has begun.
    pub jobs_begun: Cell<u64>,
    /// How many of those jobs are known to have ended and to need no further notice.
    pub jobs_settled: Cell<u64>,
    pub ask_channel: Cell<AskChannel>,
}

/// The state of the request that carries asks between calls.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum AskChannel {
    #[default]
    Closed,
    Open,
    /// A run has ended since the request was opened. It must be opened again if the guest was just then closing it.
    Wanted,
}

/// Why a request to a guest failed.
pub enum Fault {
    /// The request never reached the guest.
    Undelivered(io::Error),
    /// The guest died, or broke the protocol.
    Broken(String),
    /// The guest is working, but refused the request.
    Refused(Failure),
}

impl Fault {
    pub fn broken(cause: &str) -> Self {
        Self::Broken(shortened(cause).to_owned())
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::broken(&error.to_string())
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Undelivered(error) => {
                Self::unknown(format!("the sandbox cannot be reached: {error}"))
            }
            Fault::Broken(cause) => {
                Self::unknown(format!("the sandbox stopped answering: {cause}"))
            }
            Fault::Refused(failure) => failure,
        }
    }
}

impl Guest {
    pub fn new(link: Rc<dyn Link>, services: Rc<Services>, setup: &Setup) -> Self {
        let proxy = setup.proxy.clone().unwrap_or_default();
        Self {
            link,
            services,
            downloads: Semaphore::new(MAX_DOWNLOADS),
            requests: Semaphore::new(Ask::MAX_REQUESTS),
            wanted: RefCell::default(),
            may_have_hosts: proxy.may_have_hosts(),
            open_hosts: if proxy.has_network { proxy.registries } else { Vec::new() },
            has_opened_mirror: Cell::new(false),
            jobs_begun: Cell::new(0),
            jobs_settled: Cell::new(0),
            ask_channel: Cell::default(),
        }
    }

    pub async fn set_up(&self, setup: &Setup) -> Result<Hello, Failure> {
        let hello: Hello =
            read_json(self.send(Request::put(SETUP_PATH), Body::json(setup)).await?).await?;
        if hello.version != VERSION {
            return Err(Failure::unavailable(format!(
                "its image is for another release of Sandbridge: the guest in it speaks version {}, and this release \
                 version {VERSION}. Build the image again or, if the bridge has just been deployed, try again shortly",
                hello.version
            )));
        }
        Ok(hello)
    }

    /// Ends the guest, and cancels its requests to allowed hosts. Returns any final message from its launcher.
    pub async fn destroy(&self) -> String {
        self.wanted.take();
        self.link.destroy().await
    }

    pub fn refusal(&self, refusal: Refusal) -> Fault {
        Fault::Refused(notices::refusal(refusal, &self.services.settings))
    }

    /// Sends a request, and reads the answer as JSON.
    pub async fn call<T: DeserializeOwned>(
        &self,
        endpoint: Endpoint,
        body: Body,
    ) -> Result<T, Fault> {
        read_json(self.request(endpoint, body).await?).await
    }

    /// Sends a request that a healthy guest answers at once, and fails if the answer is slow.
    pub async fn query<T: DeserializeOwned>(&self, endpoint: Endpoint) -> Result<T, Fault> {
        let answer =
            self.services.runtime.deadline(MARGIN, self.call(endpoint, Body::empty())).await;
        answer.unwrap_or_else(|| Err(Fault::broken("it took too long")))
    }

    /// Sends a request, and leaves the answer unread.
    pub async fn request(&self, endpoint: Endpoint, body: Body) -> Result<Response<Body>, Fault> {
        self.send(Request::post(endpoint.path()), body).await
    }

    /// Sends a file of `size` bytes, and reads the answer as JSON.
    pub async fn send_file<T: DeserializeOwned>(
        &self,
        endpoint: Endpoint,
        size: u64,
        file: Body,
    ) -> Result<T, Fault> {
        read_json(self.send(Request::post(endpoint.path()).header(FILE_SIZE, size), file).await?)
            .await
    }

    /// Answers the ask `id` with an HTTP response. If that fails, the code that asked sees the failure.
    pub async fn answer_with_response(&self, id: u64, head: &ResponseHead, body: Body) {
        let request =
            Request::post(Endpoint::Answer(id).path()).header(RESPONSE_HEAD, head.encoded());
        if let Ok(response) = self.send(request, body).await {
            let _ = read_json::<()>(response).await;
        }
    }

    async fn send(&self, request: Builder, body: Body) -> Result<Response<Body>, Fault> {
        let request = request.body(body).map_err(io::Error::other)?;
        let response = self.link.fetch(request).await.map_err(|error| match error.kind() {
            io::ErrorKind::NotConnected => Fault::Undelivered(error),
            _ => error.into(),
        })?;
        match response.status() {
            StatusCode::OK => Ok(response),
            StatusCode::UNPROCESSABLE_ENTITY => {
                Err(self.refusal(response.into_body().read_json(MAX_REPLY).await?))
            }
            status => Err(Fault::Broken(format!("it answered {status}"))),
        }
    }
}

async fn read_json<T: DeserializeOwned>(response: Response<Body>) -> Result<T, Fault> {
    Ok(response.into_body().read_json(MAX_REPLY).await?)
}

pub fn header<T: std::str::FromStr>(response: &Response<Body>, name: &str) -> Result<T, Fault> {
    let value = response.headers().get(name).and_then(|value| value.to_str().ok()?.parse().ok());
    value.ok_or_else(|| Fault::Broken(format!("its reply lacks {name}")))
}

/// Returns the file in `response` as a body that fails unless it has the size that the guest declared.
pub fn file_body(response: Response<Body>) -> Result<Body, Fault> {
    let size = header(&response, FILE_SIZE)?;
    Ok(response.into_body().exactly(size))
}
