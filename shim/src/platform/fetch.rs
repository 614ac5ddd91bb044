//! Requests to package registries.

use std::cell::LazyCell;
use std::io;
use std::time::Duration;

use async_trait::async_trait;
use futures::TryStreamExt;
use http::{Request, Response};
use http_body_util::BodyExt;
use sandbridge_protocol::describe_error;
use sandbridge_service::Body;
use sandbridge_service::platform::Fetch;

/// Made on first use, since reading the system's certificates is slow.
pub struct Internet(LazyCell<reqwest::Result<reqwest::Client>>);

impl Default for Internet {
    fn default() -> Self {
        Self(LazyCell::new(|| {
            sandbridge_client::http_client().read_timeout(Duration::from_mins(1)).build()
        }))
    }
}

#[async_trait(?Send)]
impl Fetch for Internet {
    async fn fetch(&self, request: Request<Body>) -> io::Result<Response<Body>> {
        let client = self.0.as_ref().map_err(|error| io::Error::other(describe_error(error)))?;
        // The mirror sends only GET and HEAD.
        let request = request.map(|_| Vec::new()).try_into().map_err(plain)?;
        let response = Response::from(client.execute(request).await.map_err(plain)?);
        Ok(response.map(|body| Body::streamed(body.into_data_stream().map_err(plain))))
    }
}

/// A signed download address is a secret, and the sandbox reads this error.
fn plain(error: reqwest::Error) -> io::Error {
    io::Error::other(describe_error(&error.without_url()))
}
