//! Serves one preview to the user's browser. Everything that comes from the sandbox is treated as hostile.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use futures::{StreamExt, TryStreamExt};
use http::header::{CONNECTION, CONTENT_SECURITY_POLICY, COOKIE, HOST, ORIGIN, UPGRADE};
use http::{HeaderMap, Request, Response, StatusCode};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use reqwest::Url;
use sandbridge_protocol::guest::{Headers, RequestHead, ResponseHead, Step, Visit};
use sandbridge_protocol::{
    Backend, Failure, FailureKind, SandboxId, SandboxKey, Uuid, random_bytes,
};
use sandbridge_service::{Body, reply};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpListener;
use tokio::task::spawn_local;
use tokio_util::io::ReaderStream;
use tokio_util::sync::CancellationToken;

use crate::router::Router;
use crate::server::{self, Handler};

/// The response headers that are removed. With them, the sandbox's server could make the browser report
/// to others, or act on what the user keeps for other sites.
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
    pub id: Cell<Uuid>,
    /// The site's random name and its port.
    /// Only those who know the name can open it, and it shares no cookies or storage with other sites.
    host: String,
    /// The cookies that the sandbox's server has set, by name.
    /// Only these are passed back to it, since some browsers would add those of `localhost`.
    cookies: RefCell<HashMap<String, String>>,
    ended: CancellationToken,
}

impl Handler for Site {
    /// Every reply must carry the content security policy.
    /// A page could frame one that lacked it, and use that frame's `fetch`.
    const WRITES_EVERY_REPLY: bool = true;

    async fn handle(self: Rc<Self>, request: Request<Body>) -> Response<Body> {
        if request.headers().get(HOST).is_none_or(|host| *host != self.host) {
            // The refusal gets a generic policy, since the site's own would give away its secret name.
            let refusal = reply::text(
                StatusCode::FORBIDDEN,
                "Open this preview by the address that it was given.",
            );
            return reply::with_header(refusal, CONTENT_SECURITY_POLICY, reply::INERT_POLICY);
        }
        let response = if self.admits(request.headers()) {
            Rc::clone(&self).pass_on(request).await.unwrap_or_else(|failure| self.failed(failure))
        } else {
            reply::text(StatusCode::FORBIDDEN, "Only this preview's own pages may use it.")
        };
        let policy = format!(
            "default-src 'self' ws://{} 'unsafe-inline' 'unsafe-eval' data: blob:; form-action 'self'; base-uri 'self'; \
             frame-ancestors 'self'; sandbox allow-scripts allow-same-origin allow-forms allow-modals allow-downloads",
            self.host
        );
        let headers = [
            ("content-security-policy", &*policy),
            reply::ONLY_OWN_CONNECTIONS,
            ("referrer-policy", "same-origin"),
            ("x-dns-prefetch-control", "off"),
        ];
        reply::with_headers(response, headers)
    }
}

impl Site {
    pub fn new(
        router: Router,
        sandbox: SandboxId,
        backend: Backend,
        id: Uuid,
        own_port: u16,
    ) -> Self {
        let host = format!("{:032x}.localhost:{own_port}", u128::from_le_bytes(random_bytes()));
        Self {
            router,
            sandbox,
            backend,
            id: id.into(),
            host,
            cookies: RefCell::default(),
            ended: CancellationToken::default(),
        }
    }

    pub fn url(&self) -> String {
        format!("http://{}/", self.host)
    }

    /// Serves the preview until a visit finds that the session has ended.
    pub async fn serve(self: Rc<Self>, listener: TcpListener) {
        server::serve(listener, Rc::clone(&self), self.ended.cancelled()).await;
    }

    fn failed(&self, failure: Failure) -> Response<Body> {
        let has_ended = failure.kind == FailureKind::NotFound;
        if has_ended {
            self.ended.cancel();
        }
        let status = if has_ended { StatusCode::GONE } else { StatusCode::BAD_GATEWAY };
        reply::typed(status, "text/plain; charset=utf-8", Body::Whole(failure.message.into()))
    }

    /// Whether the request comes from the user, or from one of this preview's own pages.
    fn admits(&self, headers: &HeaderMap) -> bool {
        let get = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        let is_own = get(ORIGIN.as_str())
            .is_none_or(|origin| origin == format!("http://{}", self.host))
            && (matches!(get("sec-fetch-site"), None | Some("none" | "same-origin"))
                || get("sec-fetch-dest") == Some("document"));
        // A service worker is refused, since it would stay in the browser and make replies that have no policy.
        is_own && get("service-worker").is_none()
    }

    async fn pass_on(
        self: Rc<Self>,
        mut request: Request<Body>,
    ) -> Result<Response<Body>, Failure> {
        let upgrade =
            request.headers().contains_key(UPGRADE).then(|| hyper::upgrade::on(&mut request));
        let (head, body) = request.into_parts();
        let body = body.read(Visit::MAX_BODY).await;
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
        if let Some(place) = self.redirect_away(&head.headers) {
            return Err(Failure::refused(format!(
                "A preview may not lead to another site, as to {place}"
            )));
        }
        self.note_cookies(&mut head.headers);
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

    /// Relays an upgraded connection between the browser and the sandbox, until either side closes.
    async fn splice(
        self: Rc<Self>,
        browser: OnUpgrade,
        connection: Uuid,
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

    /// The target of a redirect to another site, if there is one. Its URL could carry data out, like any request's.
    fn redirect_away<'a>(&self, headers: &'a Headers) -> Option<&'a str> {
        let own = Url::parse(&self.url()).ok()?;
        let places = headers.0.iter().filter(|(name, _)| name.eq_ignore_ascii_case("location"));
        places
            .map(|(_, place)| &**place)
            .find(|place| !own.join(place).is_ok_and(|it| it.origin() == own.origin()))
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

    /// Remembers the cookies that a response sets, and removes their `Domain` so that they apply only to this preview.
    fn note_cookies(&self, headers: &mut Headers) {
        let mut cookies = self.cookies.borrow_mut();
        for (_, cookie) in
            headers.0.iter_mut().filter(|(name, _)| name.eq_ignore_ascii_case("set-cookie"))
        {
            let is_domain = |part: &str| {
                part.split('=').next().is_some_and(|it| it.trim().eq_ignore_ascii_case("domain"))
            };
            let parts = cookie
                .split(';')
                .enumerate()
                .filter(|(index, part)| *index == 0 || !is_domain(part));
            *cookie = parts.map(|(_, part)| part).collect::<Vec<_>>().join(";");
            if let Some((name, value)) =
                cookie.split(';').next().and_then(|pair| pair.split_once('='))
                && (cookies.len() < MAX_COOKIES || cookies.contains_key(name.trim()))
            {
                cookies.insert(name.trim().to_owned(), value.trim().to_owned());
            }
        }
    }
}
