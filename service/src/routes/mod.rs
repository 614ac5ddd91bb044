//! The HTTP routes of a bridge: the Worker's, and `serve`'s.

mod auth;
mod exec;
mod files;
mod mcp;
mod previews;
pub mod reply;
mod start;
mod v1;

use std::io;
use std::rc::Rc;
use std::time::Duration;

use futures::TryStreamExt;
use http::request::Parts;
use http::{Method, Request, Response, StatusCode, header};
use sandbridge_protocol::{Failure, Token};
use serde_json::json;

use crate::store::{DOWNLOADS, PREVIEWS, UPLOADS};
use crate::{Body, Fleet, Store, settings};
pub use auth::Secrets;

pub struct Bridge {
    pub fleet: Rc<dyn Fleet>,
    pub store: Store,
    pub secrets: Secrets,
    /// Whether to log a line for each call.
    pub audits: bool,
}

enum Route<'a> {
    Health,
    Download(&'a str),
    UploadLink { token: &'a str, name: &'a str },
    Preview(&'a str),
    Visit,
    Exec,
    Mcp,
    StoreFile,
    Info,
    Call,
    Signal(&'a str),
    Sessions,
    EndSession,
    DeleteFile(&'a str),
}

impl<'a> Route<'a> {
    /// Also gives the methods that the route allows.
    fn find(path: &'a str) -> Option<(Self, &'static str)> {
        Some(match path.strip_prefix('/')?.split('/').collect::<Vec<_>>()[..] {
            ["health"] => (Self::Health, "GET, HEAD"),
            [DOWNLOADS, token, _] => (Self::Download(token), "GET, HEAD"),
            [UPLOADS, token, name] => (Self::UploadLink { token, name }, "PUT, POST"),
            [PREVIEWS, id, _, ..] => {
                (Self::Preview(id), "GET, HEAD, POST, PUT, PATCH, DELETE, OPTIONS")
            }
            ["v1", "visits"] => (Self::Visit, "POST"),
            ["exec"] => (Self::Exec, "POST"),
            ["mcp"] => (Self::Mcp, "POST, DELETE"),
            ["files"] => (Self::StoreFile, "POST"),
            ["v1", "info"] => (Self::Info, "GET"),
            ["v1", "calls"] => (Self::Call, "POST"),
            ["v1", "calls", id, "signal"] => (Self::Signal(id), "POST"),
            ["v1", "sessions"] => (Self::Sessions, "GET"),
            ["v1", "sessions", "end"] => (Self::EndSession, "POST"),
            ["v1", "files", id] => (Self::DeleteFile(id), "DELETE"),
            _ => return None,
        })
    }

    fn needs_bearer(&self) -> bool {
        !matches!(
            self,
            Self::Health | Self::Download(_) | Self::UploadLink { .. } | Self::Preview(_)
        )
    }
}

/// One request that has been let in.
struct Exchange {
    bridge: Rc<Bridge>,
    head: Parts,
    id: Token,
    /// `current` or `previous`; `link` where a link stood in for the bearer.
    secret: &'static str,
}

/// An `Err` is a response too: one that cuts a handler short.
type Handled = Result<Response<Body>, Refusal>;

struct Refusal(Box<Response<Body>>);

impl From<Response<Body>> for Refusal {
    fn from(response: Response<Body>) -> Self {
        Self(Box::new(response))
    }
}

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        reply::failure(&failure).into()
    }
}

impl Bridge {
    /// The request's address must be absolute, since links are made from it.
    pub async fn handle(self: Rc<Self>, request: Request<Body>) -> Response<Body> {
        let (head, body) = request.into_parts();
        let path = head.uri.path().to_owned();
        let Some((route, methods)) = Route::find(&path) else {
            return reply::text(StatusCode::NOT_FOUND, "Not found");
        };
        let ends_nothing = matches!(route, Route::Mcp)
            && head.method == Method::DELETE
            && !head.headers.contains_key(mcp::SESSION);
        if ends_nothing || !methods.split(", ").any(|method| method == head.method) {
            let refusal = reply::text(StatusCode::METHOD_NOT_ALLOWED, "Method not allowed");
            return reply::with_header(refusal, header::ALLOW, methods);
        }
        let secret =
            if route.needs_bearer() { self.secrets.admit(&head.headers) } else { Some("link") };
        let Some(secret) = secret else {
            return reply::json(StatusCode::UNAUTHORIZED, &json!({"error": "Unauthorized"}));
        };
        let exchange = Rc::new(Exchange { bridge: self, head, id: Token::random(), secret });
        let response = exchange.route(route, body).await.unwrap_or_else(|refusal| *refusal.0);
        reply::with_header(response, "x-request-id", &exchange.id.to_string())
    }
}

impl Exchange {
    async fn route(self: &Rc<Self>, route: Route<'_>, body: Body) -> Handled {
        match route {
            Route::Health => Ok(reply::ok(&json!({"status": "ok"}))),
            Route::Download(token) => self.download(token).await,
            Route::UploadLink { token, name } => self.upload_by_link(token, name, body).await,
            Route::Preview(id) => self.visit_by_link(id, body).await,
            Route::Visit => self.visit(body).await,
            Route::Exec => self.exec(body).await,
            Route::Mcp => self.mcp(body).await,
            Route::StoreFile => self.store_file(body).await,
            Route::Info => Ok(self.info()),
            Route::Call => self.call(body).await,
            Route::Signal(id) => self.signal(id.parse()?, body).await,
            Route::Sessions => Ok(reply::ok(&self.bridge.fleet.list().await?)),
            Route::EndSession => self.end_session(body).await,
            Route::DeleteFile(id) => {
                self.bridge.store.delete_file(id.parse()?).await;
                Ok(reply::ok(&json!({})))
            }
        }
    }

    fn settings(&self) -> &Rc<crate::Settings> {
        &self.bridge.store.settings
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.head.headers.get(name)?.to_str().ok()
    }

    fn declared_length(&self) -> u64 {
        self.header("content-length").and_then(|length| length.parse().ok()).unwrap_or(0)
    }

    /// A caller that is still sending would see a broken connection instead of our refusal.
    async fn discard(&self, body: Body) {
        const PATIENCE: Duration = Duration::from_secs(2);
        self.bridge.store.runtime.timeout(PATIENCE, body.try_for_each(async |_| Ok(()))).await;
    }

    /// Reads a JSON body, without its byte order mark.
    async fn read(&self, body: Body) -> Result<Vec<u8>, Failure> {
        let limit = self.settings().max_request();
        let read = if self.declared_length() > limit.0 {
            self.discard(body).await;
            Err(io::ErrorKind::FileTooLarge.into())
        } else {
            body.read(limit.0).await
        };
        let mut bytes = read.map_err(|error| match error.kind() {
            io::ErrorKind::FileTooLarge => Failure::too_large(format!(
                "the request is larger than {limit}. Code is limited by {}, and large files go to POST /files",
                settings::name("max_code_size"),
            )),
            _ => Failure::invalid(format!("the request could not be read: {error}")),
        })?;
        if bytes.starts_with("\u{feff}".as_bytes()) {
            bytes.drain(..3);
        }
        Ok(bytes)
    }
}
