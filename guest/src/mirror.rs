//! The package mirror's near end: a loopback server that passes every request to the host.
//!
//! The host decides what is allowed. Nothing here is trusted.

use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;
use std::{fs, io};

use futures::{StreamExt, TryStreamExt};
use http::header::{ACCEPT, RANGE};
use http::{HeaderName, Request, Response, StatusCode};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use percent_encoding::percent_decode;
use sandbridge_protocol::Token;
use sandbridge_protocol::guest::{Ask, PACKAGE_HEAD, PackageHead, PackageRequest};
use tokio::time::timeout;

use crate::api::{self, Body};
use crate::run::Answer;
use crate::sandbox::Sandbox;
use crate::server;

/// In the state directory. uv reads it as its system's configuration, which a project's overrides.
pub const UV_PIP_CONFIG: &str = "config/mirror";
const PATIENCE: Duration = Duration::from_mins(2);

pub struct Mirror {
    origin: String,
    /// Starts every path, because on some backends other programs share this loopback.
    secret: String,
}

impl Mirror {
    pub fn bind(port: u16) -> io::Result<(Self, tokio::net::TcpListener)> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        listener.set_nonblocking(true)?;
        let origin = format!("http://{}", listener.local_addr()?);
        // npm hides anything shaped like a UUID, even in the addresses that it records.
        let secret = format!("/{}", Token::random().to_string().replace('-', ""));
        Ok((Self { origin, secret }, listener.try_into()?))
    }

    fn base(&self) -> String {
        format!("{}{}", self.origin, self.secret)
    }

    pub fn variables(&self) -> [(&'static str, String); 8] {
        let base = self.base();
        [
            ("PIP_INDEX_URL", format!("{base}/pip/")),
            ("PIP_DEFAULT_TIMEOUT", PATIENCE.as_secs().to_string()),
            ("UV_DEFAULT_INDEX", format!("{base}/pip/")),
            ("UV_HTTP_TIMEOUT", PATIENCE.as_secs().to_string()),
            ("npm_config_registry", format!("{base}/npm/")),
            // npm would otherwise wait over a minute before reporting a registry's error.
            ("npm_config_fetch_retry_mintimeout", "200".to_owned()),
            ("npm_config_fetch_retry_maxtimeout", "2000".to_owned()),
            ("GOPROXY", format!("{base}/go")),
        ]
    }

    /// In a user's project only `uv pip` gets the mirror: uv's other commands would write its
    /// address into `uv.lock` and `pyproject.toml`.
    pub fn offer_to_uv_pip(&self, state: &Path) -> io::Result<()> {
        let directory = state.join(UV_PIP_CONFIG).join("uv");
        fs::create_dir_all(&directory)?;
        fs::write(
            directory.join("uv.toml"),
            format!("[pip]\nindex-url = \"{}/pip/\"\n", self.base()),
        )
    }

    pub async fn serve(sandbox: Rc<Sandbox>, listener: tokio::net::TcpListener) {
        server::serve_http1(listener, move |request| relay(Rc::clone(&sandbox), request)).await;
    }
}

async fn relay(sandbox: Rc<Sandbox>, request: Request<Incoming>) -> Response<Body> {
    let mirror = &sandbox.mirror;
    let target = request.uri().path_and_query().map_or("", |target| target.as_str());
    let Some(path) = target.strip_prefix(&mirror.secret) else {
        return api::reply(StatusCode::NOT_FOUND, "Not found");
    };
    let header = |name| Some(request.headers().get(name)?.to_str().ok()?.to_owned());
    let ask = Ask::Package(PackageRequest {
        method: request.method().to_string(),
        base: mirror.base(),
        path: path.to_owned(),
        accept: header(ACCEPT),
        range: header(RANGE),
    });
    let Some(answer) =
        sandbox.runs.find(|run| run.request.packages).map(|run| sandbox.runs.ask(&run, ask))
    else {
        let reason =
            "Packages can be downloaded only while a call that may install them is running.";
        return api::reply(StatusCode::FORBIDDEN, reason);
    };
    let answer = timeout(PATIENCE, answer).await.ok().and_then(Result::ok);
    answer.and_then(into_response).unwrap_or_else(|| {
        api::reply(StatusCode::GATEWAY_TIMEOUT, "The host did not answer this request.")
    })
}

fn into_response(Answer { request, unfinished }: Answer) -> Option<Response<Body>> {
    let head: Vec<u8> = percent_decode(request.headers().get(PACKAGE_HEAD)?.as_bytes()).collect();
    let head: PackageHead = serde_json::from_slice(&head).ok()?;
    let body = request.into_body().into_data_stream().map_err(io::Error::other);
    let mut response = api::streamed(body.inspect(move |_| _ = &unfinished));
    *response.status_mut() = head.status.try_into().ok()?;
    for (name, value) in head.headers {
        response.headers_mut().insert(HeaderName::try_from(name).ok()?, value.try_into().ok()?);
    }
    Some(response)
}
