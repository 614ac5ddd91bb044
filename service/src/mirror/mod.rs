//! The package mirror's far end: the only way from a sandbox to a network.
//!
//! It serves GET and HEAD of package paths under the configured registries, and of the download
//! links that it has itself put into index pages.

mod html;
mod json;
mod links;
mod paths;

use std::rc::Rc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures::TryStreamExt;
use http::header::{self, HeaderName};
use http::{Method, Request, Response, StatusCode};
use percent_encoding::percent_decode_str;
use sandbridge_protocol::guest::{PackageHead, PackageRequest, Registry};
use sandbridge_protocol::{Notice, NoticeKind, Token};
use url::Url;

use crate::check::shortened;
use crate::platform::{Fetch, SandboxBackend};
use crate::{Body, Caller, Settings, settings};
use links::Signer;
use paths::Wanted;

const MAX_REDIRECTS: usize = 5;
/// A link in an index page that is longer than this is dropped.
const MAX_LINK: usize = 8 << 10;

pub struct Mirror {
    upstream: Rc<dyn Fetch>,
    signer: Signer,
}

enum Refusal {
    Blocked(String),
    /// The request was allowed, but the registry failed it.
    Failed(StatusCode, String),
}

impl Mirror {
    pub fn new(upstream: Rc<dyn Fetch>, secret: Token) -> Self {
        Self { upstream, signer: Signer::new(secret) }
    }

    pub async fn respond(
        &self,
        request: &PackageRequest,
        settings: &Settings,
        sandbox: &dyn SandboxBackend,
        caller: &Caller,
    ) -> (PackageHead, Body) {
        let refusal = match self.serve(request, settings, sandbox).await {
            Ok(response) => return response,
            Err(refusal) => refusal,
        };
        let (status, kind, message) = match refusal {
            Refusal::Blocked(reason) => (
                StatusCode::FORBIDDEN,
                NoticeKind::Blocked,
                format!(
                    "The package mirror refused {:?}: {reason}. The sandbox can download packages \
                     and has no other network.",
                    shortened(&format!("{} {}", request.method, request.path))
                ),
            ),
            Refusal::Failed(status, reason) => (status, NoticeKind::Hint, reason),
        };
        // Package managers ask for things that do not exist as a matter of course.
        if !matches!(
            status,
            StatusCode::NOT_FOUND | StatusCode::GONE | StatusCode::RANGE_NOT_SATISFIABLE
        ) {
            caller.notice(Notice::new(kind, &message));
        }
        let headers = vec![(header::CONTENT_TYPE.to_string(), "text/plain".to_owned())];
        (PackageHead { status: status.as_u16(), headers }, Body::Whole(message.into()))
    }

    async fn serve(
        &self,
        request: &PackageRequest,
        settings: &Settings,
        sandbox: &dyn SandboxBackend,
    ) -> Result<(PackageHead, Body), Refusal> {
        let blocked = |reason: &str| Refusal::Blocked(reason.to_owned());
        if !matches!(request.method.as_str(), "GET" | "HEAD") {
            return Err(blocked("only GET and HEAD are allowed"));
        }
        let (registry, wanted) = paths::parse(&request.path, &self.signer)
            .filter(|_| request.base.len() < 200)
            .ok_or_else(|| blocked("that is not the path of a package"))?;
        let root = address(registry, settings, sandbox).await?;
        let under_root =
            |path: &str| root.join(&format!("./{path}")).map_err(|_| blocked("bad path"));
        let (url, is_index) = match wanted {
            Wanted::Index(path) => (under_root(&path)?, true),
            Wanted::File(path) => (under_root(&path)?, false),
            Wanted::Link(url) => (url, false),
            // Told no, Go would dial the checksum database itself.
            Wanted::SumdbSupport => {
                return Ok((PackageHead { status: 200, headers: Vec::new() }, Body::empty()));
            }
        };
        let (url, response) = self.follow(url, &root, request, is_index).await?;
        let text =
            |name: &HeaderName| Some(response.headers().get(name)?.to_str().ok()?.to_owned());
        let mut kept = vec![header::CONTENT_TYPE];
        if !is_index && text(&header::CONTENT_ENCODING).is_none() {
            kept.extend([header::CONTENT_LENGTH, header::CONTENT_RANGE, header::ACCEPT_RANGES]);
        }
        let headers =
            kept.iter().filter_map(|name| Some((name.to_string(), text(name)?))).collect();
        let head = PackageHead { status: response.status().as_u16(), headers };
        if !is_index {
            return Ok((head, response.into_body()));
        }
        let is_json = text(&header::CONTENT_TYPE).is_some_and(|kind| kind.contains("json"));
        let (signer, base) = (self.signer.clone(), request.base.clone());
        let relink = move |link: &str| {
            let link = url.join(link).ok()?;
            let path = paths::of_usual_tarball(&link, &root, &signer)
                .filter(|_| registry == Registry::Npm);
            Some(format!("{base}{}", path.or_else(|| signer.sign(registry, link))?))
        };
        let body = response.into_body();
        Ok((
            head,
            match registry {
                Registry::Npm => rewritten(body, json::Rewriter::new(json::NPM_TARBALLS, relink)),
                _ if is_json => rewritten(body, json::Rewriter::new(json::PIP_FILES, relink)),
                _ => rewritten(body, html::Rewriter::new(relink)),
            },
        ))
    }

    /// Fetches `url` through its redirects, and returns where they led.
    async fn follow(
        &self,
        mut url: Url,
        root: &Url,
        wanted: &PackageRequest,
        is_index: bool,
    ) -> Result<(Url, Response<Body>), Refusal> {
        for _ in 0..=MAX_REDIRECTS {
            strip_credentials(&mut url);
            let host = url.host_str().unwrap_or_default().to_owned();
            let failed = |status, what: String| {
                Refusal::Failed(status, format!("The registry at {host} {what}."))
            };
            let headers = [
                (header::ACCEPT, wanted.accept.clone().filter(|accept| accept.len() < 300)),
                (header::RANGE, wanted.range.clone().filter(|range| !is_index && range.len() < 60)),
                (header::ACCEPT_ENCODING, Some("identity".to_owned())),
                (
                    header::USER_AGENT,
                    Some(concat!("sandbridge/", env!("CARGO_PKG_VERSION")).to_owned()),
                ),
                (
                    header::AUTHORIZATION,
                    authorization(root).filter(|_| url.origin() == root.origin()),
                ),
            ];
            let method = if wanted.method == "HEAD" { Method::HEAD } else { Method::GET };
            let request = headers
                .into_iter()
                .filter_map(|(name, value)| Some((name, value?)))
                .fold(Request::builder(), |request, (name, value)| request.header(name, value));
            let request = request.method(method).uri(url.as_str()).body(Body::empty());
            let request = request.map_err(|error| Refusal::Blocked(error.to_string()))?;
            let response = self.upstream.fetch(request).await;
            let response = response.map_err(|error| {
                failed(StatusCode::BAD_GATEWAY, format!("cannot be reached: {error}"))
            })?;
            let location = response
                .headers()
                .get(header::LOCATION)
                .and_then(|to| url.join(to.to_str().ok()?).ok());
            match (response.status(), location) {
                (status, _) if status.is_success() => return Ok((url, response)),
                (status, Some(next)) if status.is_redirection() => {
                    if next.scheme() != "https" && next.scheme() != url.scheme() {
                        return Err(Refusal::Blocked(format!(
                            "{host} redirected it to an insecure address"
                        )));
                    }
                    url = next;
                }
                // Its own words are not passed on, in case they repeat our credentials.
                (status, _) => return Err(failed(status, format!("answered {status}"))),
            }
        }
        Err(Refusal::Failed(
            StatusCode::BAD_GATEWAY,
            "The registry redirects without end.".to_owned(),
        ))
    }
}

/// The registry's address, with its credentials and a final slash.
async fn address(
    registry: Registry,
    settings: &Settings,
    sandbox: &dyn SandboxBackend,
) -> Result<Url, Refusal> {
    let address = match settings.registries().get(registry) {
        Some(address) => Some(address),
        None => sandbox.default_registry(registry).await,
    };
    let address = address.map(|address| format!("{}/", address.trim_end_matches('/')));
    address.and_then(|address| settings::Value::parse(&address).ok()).ok_or_else(|| {
        let setting = settings::name(match registry {
            Registry::Pip => "pip_index",
            Registry::Npm => "npm_registry",
            Registry::Go => "go_proxy",
            Registry::Sumdb => "go_sumdb",
        });
        Refusal::Blocked(format!(
            "no http or https address is known for its registry; set {setting}"
        ))
    })
}

/// `user:password@` in an address is sent as Basic, and `:token@` as Bearer.
fn authorization(root: &Url) -> Option<String> {
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy();
    match (decoded(root.username()), root.password().map(decoded)) {
        (user, token) if user.is_empty() => token.map(|token| format!("Bearer {token}")),
        (user, password) => Some(format!(
            "Basic {}",
            STANDARD.encode(format!("{user}:{}", password.unwrap_or_default()))
        )),
    }
}

fn strip_credentials(url: &mut Url) {
    // These fail only for an address that cannot hold any.
    let _ = (url.set_username(""), url.set_password(None));
}

/// Replaces the links in an index page as it streams by, one byte at a time.
trait Rewrite {
    fn push(&mut self, byte: u8, output: &mut Vec<u8>);

    fn rewrite(&mut self, chunk: &[u8]) -> Vec<u8> {
        let mut output = Vec::with_capacity(chunk.len());
        for &byte in chunk {
            self.push(byte, &mut output);
        }
        output
    }
}

fn rewritten(body: Body, mut rewriter: impl Rewrite + 'static) -> Body {
    Body::streamed(body.map_ok(move |chunk| rewriter.rewrite(&chunk).into()))
}
