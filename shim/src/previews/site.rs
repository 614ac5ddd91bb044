//! One preview, as the user's browser meets it. All that comes from the sandbox is hostile.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::convert::Infallible;
use std::rc::Rc;

use futures::{FutureExt, StreamExt, TryStreamExt};
use http::header::{CONNECTION, COOKIE, HOST, ORIGIN, UPGRADE};
use http::{HeaderMap, Request, Response, StatusCode};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::{TokioIo, TokioTimer};
use sandbridge_protocol::guest::{Headers, RequestHead, ResponseHead, Step, Visit};
use sandbridge_protocol::{Backend, Failure, FailureKind, SandboxId, SandboxKey, Token};
use sandbridge_service::Body;
use sandbridge_service::routes::reply;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpListener;
use tokio::task::spawn_local;
use tokio_util::io::ReaderStream;
use tokio_util::sync::CancellationToken;

use crate::platform::{Outgoing, incoming, server};
use crate::router::Router;

/// With these a server could have the browser report to others, or act on what the user keeps for 127.0.0.1.
#[rustfmt::skip]
const WITHHELD: [&str; 10] = [
    "alt-svc", "clear-site-data", "content-security-policy", "content-security-policy-report-only", "link", "nel",
    "refresh", "report-to", "reporting-endpoints", "strict-transport-security",
];
const MAX_COOKIES: usize = 100;

pub struct Site {
    router: Router,
    pub sandbox: SandboxId,
    backend: Backend,
    pub id: Cell<Token>,
    own_port: u16,
    /// Those that its server has set, by name. A browser sends every port the cookies of all.
    cookies: RefCell<HashMap<String, String>>,
    ended: CancellationToken,
}

impl Site {
    pub fn new(
        router: Router,
        sandbox: SandboxId,
        backend: Backend,
        id: Token,
        own_port: u16,
    ) -> Self {
        let (cookies, ended) = Default::default();
        Self { router, sandbox, backend, id: id.into(), own_port, cookies, ended }
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/", self.own_port)
    }

    /// Until a visit finds that the session has ended.
    pub async fn serve(self: Rc<Self>, listener: TcpListener) {
        while let Some(socket) = self.ended.run_until_cancelled(server::accept(&listener)).await {
            let site = Rc::clone(&self);
            let service = service_fn(move |request| {
                Rc::clone(&site).handle(request).map(Ok::<_, Infallible>)
            });
            let connection = http1::Builder::new()
                .timer(TokioTimer::new())
                .serve_connection(TokioIo::new(socket), service);
            spawn_local(connection.with_upgrades());
        }
    }

    async fn handle(self: Rc<Self>, request: Request<Incoming>) -> Response<Outgoing> {
        let Some(host) = self.admit(request.headers()) else {
            return reply::text(StatusCode::FORBIDDEN, "Only this preview's own pages may use it.")
                .map(Outgoing);
        };
        let response = Rc::clone(&self).pass_on(request).await.unwrap_or_else(|failure| {
            let has_ended = failure.kind == FailureKind::NotFound;
            has_ended.then(|| self.ended.cancel());
            let status = if has_ended { StatusCode::GONE } else { StatusCode::BAD_GATEWAY };
            reply::typed(status, "text/plain; charset=utf-8", Body::Whole(failure.message.into()))
        });
        let policy = format!(
            "default-src 'self' ws://{host} 'unsafe-inline' 'unsafe-eval' data: blob:; form-action 'self'; base-uri 'self'; \
             frame-ancestors 'self'; sandbox allow-scripts allow-same-origin allow-forms allow-modals allow-downloads"
        );
        let response = reply::with_header(response, "content-security-policy", &policy);
        reply::with_header(response, "x-dns-prefetch-control", "off").map(Outgoing)
    }

    /// Returns its host, unless another site has made the request, or pointed its own name here.
    fn admit(&self, headers: &HeaderMap) -> Option<String> {
        let get = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        let own = ["127.0.0.1", "localhost"].map(|name| format!("{name}:{}", self.own_port));
        let host = own.into_iter().find(|own| get(HOST.as_str()) == Some(own))?;
        let is_own = get(ORIGIN.as_str()).is_none_or(|origin| origin == format!("http://{host}"))
            && (matches!(get("sec-fetch-site"), None | Some("none" | "same-origin"))
                || get("sec-fetch-dest") == Some("document"));
        // One would stay in the browser, and serve whatever has this port next.
        (is_own && get("service-worker").is_none()).then_some(host)
    }

    async fn pass_on(
        self: Rc<Self>,
        mut request: Request<Incoming>,
    ) -> Result<Response<Body>, Failure> {
        let upgrade =
            request.headers().contains_key(UPGRADE).then(|| hyper::upgrade::on(&mut request));
        let (head, body) = request.into_parts();
        let body = incoming(body).read(Visit::MAX_BODY).await;
        let body = body.map_err(|error| {
            Failure::too_large(format!("The request could not be read: {error}"))
        })?;
        let request = RequestHead {
            method: head.method.to_string(),
            target: head.uri.path_and_query().map_or("/", |path| path.as_str()).to_owned(),
            headers: self.with_own_cookies(Headers::of(&head.headers)),
            upgrades: upgrade.is_some(),
        };
        let answer = self.visit(Step::Request(request), &body).await?;

        let malformed = || Failure::unknown("The server's answer is malformed.");
        let mut head = ResponseHead::carried_by(answer.headers()).ok_or_else(malformed)?;
        head.headers.0.retain(|(name, _)| !WITHHELD.contains(&&*name.to_ascii_lowercase()));
        self.note_cookies(&head.headers);
        let Some((upgrade, connection)) = upgrade.zip(head.connection) else {
            return head
                .with(answer.into_body())
                .filter(|it| !it.status().is_informational())
                .ok_or_else(malformed);
        };
        spawn_local(self.splice(upgrade, connection, answer.into_body()));
        let response = reply::with_header(
            head.with(Body::empty()).ok_or_else(malformed)?,
            CONNECTION,
            "upgrade",
        );
        Ok(reply::with_header(response, UPGRADE, "websocket"))
    }

    /// Until either side closes.
    async fn splice(
        self: Rc<Self>,
        browser: OnUpgrade,
        connection: Token,
        mut output: Body,
    ) -> Option<()> {
        let (from_browser, mut to_browser) = tokio::io::split(TokioIo::new(browser.await.ok()?));
        let sending = async {
            let mut input = ReaderStream::with_capacity(from_browser, 256 << 10);
            loop {
                self.visit(Step::Send { connection }, &input.next().await?.ok()?).await.ok()?;
            }
        };
        let receiving = async {
            loop {
                to_browser.write_all(&output.try_next().await.ok()??).await.ok()?;
            }
        };
        tokio::select! {
            end = sending => end,
            end = receiving => end,
        }
    }

    async fn visit(&self, step: Step, body: &[u8]) -> Result<Response<Body>, Failure> {
        let visit = Visit::new(self.id.get(), step, body);
        if self.backend == Backend::Bridge {
            self.router.remote.visit(&self.sandbox, &visit).await
        } else {
            self.router.pool.visit(&SandboxKey::of_operator(&self.sandbox), &visit).await
        }
    }

    fn with_own_cookies(&self, mut headers: Headers) -> Headers {
        let cookies = self.cookies.borrow();
        let is_own = |pair: &&str| {
            pair.split_once('=')
                .is_some_and(|(name, value)| cookies.get(name).is_some_and(|it| it == value))
        };
        for (_, list) in headers.0.iter_mut().filter(|(name, _)| name == COOKIE.as_str()) {
            *list = list.split(';').map(str::trim).filter(is_own).collect::<Vec<_>>().join("; ");
        }
        headers.0.retain(|(name, list)| name != COOKIE.as_str() || !list.is_empty());
        headers
    }

    fn note_cookies(&self, headers: &Headers) {
        let set = headers.0.iter().filter(|(name, _)| name == "set-cookie");
        let mut cookies = self.cookies.borrow_mut();
        for (name, value) in set.filter_map(|(_, cookie)| cookie.split(';').next()?.split_once('='))
        {
            if cookies.len() < MAX_COOKIES || cookies.contains_key(name.trim()) {
                cookies.insert(name.trim().to_owned(), value.trim().to_owned());
            }
        }
    }
}
