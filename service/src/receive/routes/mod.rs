//! The HTTP routes of a bridge: the Worker's, and `serve`'s.

mod auth;
mod exec;
mod files;
mod inbound;
mod mcp;
mod oauth;
mod openapi;
mod origins;
mod previews;
mod programs;
mod sandboxes;
mod start;
mod table;
mod tokens;
mod tools;
mod v1;
mod view;

use std::io;
use std::rc::Rc;

use futures::{FutureExt, TryStreamExt};
use http::{Method, Request, Response, StatusCode, header};
use sandbridge_protocol::{Failure, SandboxKey, Uuid};
use serde_json::json;

use crate::egress::WebClient;
use crate::platform::Label;
use crate::store::{PREVIEWS, UPLOADS, no_such_link};
use crate::team::{Identity, RosterCache, Team};
use crate::{Body, Store, reply};
pub use auth::Secrets;
use inbound::Inbound;
pub use sandboxes::{KeyState, Sandboxes};
use table::{Guarded, Parameters, Route};
use view::View;

/// Handles the HTTP requests of one bridge.
pub struct Bridge {
    pub sandboxes: Rc<dyn Sandboxes>,
    pub store: Store,
    pub secrets: Secrets,
    pub roster_cache: Rc<RosterCache>,
    /// Fetches the metadata of OAuth clients.
    pub web: Rc<dyn WebClient>,
    /// Whether to log a line for each call.
    pub audits: bool,
}

/// One authenticated request, with its user's view of the bridge.
struct Exchange {
    request: Rc<Inbound>,
    view: View,
    /// What admitted the request: `current`, `previous`, `personal`, `oauth`, or `link` if a link replaced the bearer.
    admitted_by: &'static str,
}

/// A handler's result. An `Err` is a response too, which lets `?` return it early.
type Handled = Result<Response<Body>, EarlyResponse>;

struct EarlyResponse(Box<Response<Body>>);

impl From<Response<Body>> for EarlyResponse {
    fn from(response: Response<Body>) -> Self {
        Self(Box::new(response))
    }
}

impl From<Failure> for EarlyResponse {
    fn from(failure: Failure) -> Self {
        reply::failure(&failure).into()
    }
}

impl Bridge {
    /// Answers one request. Its address must be absolute, since links are made from it.
    pub async fn handle(self: Rc<Self>, request: Request<Body>) -> Response<Body> {
        let (head, body) = request.into_parts();
        let settings = Rc::clone(&self.store.settings);
        let runtime = Rc::clone(&self.store.runtime);
        let request =
            Rc::new(Inbound { head, id: Uuid::random(), settings, runtime, audits: self.audits });
        let head = &request.head;
        let has_oauth = self.secrets.has_current();
        let found = table::find(head.uri.path());
        let Some((row, parameters)) =
            found.filter(|(row, _)| has_oauth || !matches!(row.route, Route::OAuth(_)))
        else {
            return reply::text(StatusCode::NOT_FOUND, "Not found");
        };
        let ends_nothing = row.route == Route::Guarded(Guarded::Mcp)
            && head.method == Method::DELETE
            && !head.headers.contains_key(mcp::SESSION);
        let response = if head.method == Method::OPTIONS && row.route.is_for_pages() {
            request.preflight(&row.methods.join(", "))
        } else if ends_nothing || !row.methods.contains(&head.method.as_str()) {
            let refusal = reply::text(StatusCode::METHOD_NOT_ALLOWED, "Method not allowed");
            reply::with_header(refusal, header::ALLOW, &row.methods.join(", "))
        } else {
            let handled = self.route(&request, row.route, parameters, body).await;
            let mut response = handled.unwrap_or_else(|refusal| *refusal.0);
            // A preview can open any address under its link as a page, so even an error there needs a policy.
            if row.route == Route::Preview
                && !response.headers().contains_key(header::CONTENT_SECURITY_POLICY)
            {
                response = reply::with_header(
                    response,
                    header::CONTENT_SECURITY_POLICY,
                    reply::INERT_POLICY,
                );
            }
            reply::with_header(response, "x-request-id", &request.id.to_string())
        };
        request.share(row.route, response)
    }

    async fn route(
        &self,
        request: &Rc<Inbound>,
        route: Route,
        [first, second]: Parameters<'_>,
        body: Body,
    ) -> Handled {
        let admit = |identity, admitted_by| {
            let view = View::new(identity, Rc::clone(&self.sandboxes), &self.store, self.team());
            Rc::new(Exchange { request: Rc::clone(request), view, admitted_by })
        };
        match route {
            Route::Health => Ok(reply::ok(&json!({"status": "ok"}))),
            Route::OpenApi => Ok(reply::ok(&openapi::document(request, &*self.sandboxes))),
            Route::OAuth(step) => {
                let team = self.team();
                let web = &*self.web;
                oauth::Flow { request, team, web }.step(step, body).await
            }
            Route::Download => {
                let file = self.store.download(first).await?;
                let owner = self.check_link(&file.label).await?;
                Ok(files::download(request, file)
                    .map(|body| admit(owner, "link").while_admitted(body)))
            }
            Route::UploadLink | Route::Preview => {
                let kind = if route == Route::Preview { PREVIEWS } else { UPLOADS };
                let link = self.store.link(kind, first).await?;
                let SandboxKey { id, .. } = link.name.parse()?;
                match admit(self.check_link(&link).await?, "link") {
                    exchange if route == Route::Preview => {
                        exchange.visit_by_link(&id, first, body).await
                    }
                    exchange => exchange.upload_by_link(id, second, body).await,
                }
            }
            Route::Guarded(route) => {
                match self.secrets.identify(request, route, &self.team()).await? {
                    Some((identity, admitted_by)) => {
                        admit(identity, admitted_by).route(route, first, body).await
                    }
                    None => Ok(auth::unauthorized(request, route)),
                }
            }
        }
    }

    /// Returns the owner of `link`. Fails if the token that made the link has been revoked or replaced.
    async fn check_link(&self, link: &Label) -> Result<Identity, Failure> {
        let owner = Identity { user: link.owner.clone(), rotation: link.rotation };
        self.team().is_current(&owner).await?.then_some(owner).ok_or_else(no_such_link)
    }

    fn team(&self) -> Team {
        let sandboxes = Rc::clone(&self.sandboxes);
        let courier = Rc::new(move |command| {
            let sandboxes = Rc::clone(&sandboxes);
            async move { sandboxes.ask_roster(command).await }.boxed_local()
        });
        let roster_cache = Rc::clone(&self.roster_cache);
        let runtime = Rc::clone(&self.store.runtime);
        Team { roster_cache, courier, runtime }
    }
}

impl Exchange {
    async fn route(self: &Rc<Self>, route: Guarded, parameter: &str, body: Body) -> Handled {
        match route {
            Guarded::Exec => self.exec(body).await,
            Guarded::Mcp => self.mcp(body).await,
            Guarded::Tool => self.tool(parameter, body).await,
            Guarded::Run => self.run(body).await,
            Guarded::File if self.request.head.method == Method::GET => self.read_file().await,
            Guarded::File => self.write_file(body).await,
            Guarded::StoreFile => self.store_file(body).await,
            Guarded::DeleteFile => {
                self.view.user_store.delete_file(parameter.parse()?).await;
                Ok(reply::ok(&json!({})))
            }
            Guarded::Info => Ok(self.info()),
            Guarded::Call => self.call(body).await,
            Guarded::Signal => self.signal(parameter.parse()?, body).await,
            Guarded::Visit => self.visit(body).await,
            Guarded::Sessions => Ok(reply::ok(&self.view.list().await?)),
            Guarded::EndSession => self.end_session(body).await,
            Guarded::Tokens if self.request.head.method == Method::GET => self.list_tokens().await,
            Guarded::Tokens => self.add_token(body).await,
            Guarded::Rotate => self.rotate_token(parameter).await,
            Guarded::Revoke => self.revoke_token(parameter).await,
        }
    }

    /// Wraps `body` so that it fails if the token that admitted this request is revoked or replaced meanwhile.
    fn while_admitted(self: Rc<Self>, body: Body) -> Body {
        if self.view.user().is_operator() || matches!(body, Body::Whole(_)) {
            return body;
        }
        Body::streamed(
            body.and_then(move |chunk| {
                let exchange = Rc::clone(&self);
                async move {
                    exchange.view.check_token().await.map(|()| chunk).map_err(io::Error::other)
                }
            }),
        )
    }

    fn settings(&self) -> &Rc<crate::Settings> {
        &self.request.settings
    }
}
