//! Requests to a guest. It is hostile once code has run in it, so every reply is bounded.

use std::io;
use std::rc::Rc;

use http::request::Builder;
use http::{Request, Response, StatusCode};
use sandbridge_protocol::guest::{FILE_SIZE, Hello, Setup, VERSION};
use sandbridge_protocol::{Failure, FailureKind};
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;

use crate::Body;
use crate::check::shortened;
use crate::platform::Link;

const MAX_REPLY: u64 = 64 << 10;
const MAX_DOWNLOADS: usize = 16;

pub struct Guest {
    pub link: Rc<dyn Link>,
    /// Package downloads under way.
    pub downloads: Semaphore,
}

pub enum Fault {
    /// The request never reached the guest.
    Undelivered(io::Error),
    /// The guest died, or said something impossible.
    Broken(String),
    /// The guest is well, and said no.
    Refused(Failure),
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Broken(shortened(&error.to_string()).to_owned())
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

impl Fault {
    /// A guest is never believed that nothing ran, or the call could be made to run twice.
    pub fn refusal(failure: &Failure) -> Self {
        let kind = match failure.kind {
            kind @ (FailureKind::NotFound | FailureKind::TooLarge | FailureKind::Invalid) => kind,
            _ => FailureKind::Refused,
        };
        Self::Refused(Failure::new(kind, shortened(&failure.message)))
    }
}

impl Guest {
    pub fn new(link: Rc<dyn Link>) -> Self {
        Self { link, downloads: Semaphore::new(MAX_DOWNLOADS) }
    }

    pub async fn set_up(&self, setup: &Setup) -> Result<Hello, Failure> {
        let hello: Hello = self.request_json(Request::put("/setup"), Body::json(setup)).await?;
        if hello.version != VERSION {
            return Err(Failure::unavailable(format!(
                "its guest speaks version {} and this Sandbridge version {VERSION}. Rebuild the image",
                hello.version
            )));
        }
        Ok(hello)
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
                Err(Fault::refusal(&response.into_body().read_json(MAX_REPLY).await?))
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
