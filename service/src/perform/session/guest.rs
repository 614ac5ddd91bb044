//! Requests to a guest. It is hostile once code has run in it, so every reply is bounded.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::io;
use std::rc::Rc;

use http::request::Builder;
use http::{Request, Response, StatusCode};
use sandbridge_protocol::Failure;
use sandbridge_protocol::guest::{Ask, FILE_SIZE, Hello, Refusal, Setup, VERSION};
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;
use tokio_util::sync::DropGuard;

use super::asks::AskChannel;
use crate::backend::Link;
use crate::text::shortened;
use crate::{Body, Settings, notices};

const MAX_REPLY: u64 = 1 << 20;
pub const MAX_DOWNLOADS: usize = 16;

pub struct Guest {
    pub link: Rc<dyn Link>,
    /// Package downloads under way.
    pub downloads: Semaphore,
    /// The same for requests to allowed hosts.
    pub requests: Semaphore,
    /// By the ids of their asks. Removing one abandons it.
    pub wanted: RefCell<HashMap<u64, DropGuard>>,
    /// Whether any run here has been allowed packages.
    pub has_opened_mirror: Cell<bool>,
    /// Counts of jobs: all so far, and those whose end is known to need no mention.
    pub jobs_begun: Cell<u64>,
    pub jobs_settled: Cell<u64>,
    pub asks: Cell<AskChannel>,
    settings: Rc<Settings>,
}

pub enum Fault {
    /// The request never reached the guest.
    Undelivered(io::Error),
    /// The guest died, or said something impossible.
    Broken(String),
    /// The guest is well, and said no.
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
    pub fn new(link: Rc<dyn Link>, settings: Rc<Settings>) -> Self {
        Self {
            link,
            settings,
            downloads: Semaphore::new(MAX_DOWNLOADS),
            requests: Semaphore::new(Ask::MAX_REQUESTS),
            wanted: RefCell::default(),
            has_opened_mirror: Cell::new(false),
            jobs_begun: Cell::new(0),
            jobs_settled: Cell::new(0),
            asks: Cell::default(),
        }
    }

    pub async fn set_up(&self, setup: &Setup) -> Result<Hello, Failure> {
        let hello: Hello = self.request_json(Request::put("/setup"), Body::json(setup)).await?;
        if hello.version != VERSION {
            return Err(Failure::unavailable(format!(
                "its image is for another release of Sandbridge: the guest in it speaks version {}, and this release \
                 version {VERSION}. Build the image again or, if the bridge has just been deployed, try again shortly",
                hello.version
            )));
        }
        Ok(hello)
    }

    /// Ends it, and the requests that it is waiting for. Returns its launcher's last words.
    pub async fn destroy(&self) -> String {
        self.wanted.take();
        self.link.destroy().await
    }

    pub fn refusal(&self, refusal: Refusal) -> Fault {
        Fault::Refused(notices::refusal(refusal, &self.settings))
    }

    pub async fn request(&self, request: Builder, body: Body) -> Result<Response<Body>, Fault> {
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

    pub async fn request_json<T: DeserializeOwned>(
        &self,
        request: Builder,
        body: Body,
    ) -> Result<T, Fault> {
        Ok(self.request(request, body).await?.into_body().read_json(MAX_REPLY).await?)
    }
}

pub fn header<T: std::str::FromStr>(response: &Response<Body>, name: &str) -> Result<T, Fault> {
    let value = response.headers().get(name).and_then(|value| value.to_str().ok()?.parse().ok());
    value.ok_or_else(|| Fault::Broken(format!("its reply lacks {name}")))
}

/// The file in `response`, which fails unless it is as long as the guest said.
pub fn file_body(response: Response<Body>) -> Result<Body, Fault> {
    let size = header(&response, FILE_SIZE)?;
    Ok(response.into_body().exactly(size))
}
