//! Serves one preview to the user's browser. Everything that comes from the sandbox is treated as hostile.

use std::cell::Cell;
use std::io;
use std::rc::Rc;

use futures::{StreamExt, TryStreamExt};
use http::header::{CONNECTION, CONTENT_SECURITY_POLICY, HOST, ORIGIN, UPGRADE};
use http::{HeaderMap, Request, Response, StatusCode};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use reqwest::Url;
use sandbridge_protocol::guest::{Headers, RequestHead, ResponseHead, Step, Visit};
use sandbridge_protocol::{
    Backend, Failure, FailureKind, SandboxId, SandboxKey, Uuid, random_bytes,
};
use sandbridge_service::{Body, notices, reply};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpListener;
use tokio::task::spawn_local;
use tokio_util::io::ReaderStream;
use tokio_util::sync::CancellationToken;

use super::cookies::Cookies;
use super::sources::{REPORT_PATH, SessionSources};
use crate::router::Router;
use crate::server::{self, Handler};

/// The response headers that are removed. With them, the sandbox's server could make the browser report
/// to others, or act on what the user keeps for other sites.
#[rustfmt::skip]
const WITHHELD: [&str; 10] = [
    "alt-svc", "clear-site-data", "content-security-policy", "content-security-policy-report-only", "link", "nel",
    "refresh", "report-to", "reporting-endpoints", "strict-transport-security",
];
const MAX_REPORT: u64 = 64 << 10;

pub struct Site {
    router: Router,
    pub sandbox: SandboxId,
    backend: Backend,
    pub id: Cell<Uuid>,
    /// The site's random name and its port.
    /// Only those who know the name can open it, and it shares no cookies or storage with other sites.
    pub host: String,
    pub sources: Rc<SessionSources>,
    /// The hosts that a bridge allows, if the sandbox is on one.
    bridges_hosts: Option<Vec<String>>,
    cookies: Cookies,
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
        let response = if request.uri().path() == REPORT_PATH {
            self.sources.note(&request.into_body().read_json(MAX_REPORT).await.unwrap_or_default());
            reply::empty(StatusCode::NO_CONTENT)
        } else if self.admits(request.headers()) {
            Rc::clone(&self).pass_on(request).await.unwrap_or_else(|failure| self.failed(failure))
        } else {
            reply::text(StatusCode::FORBIDDEN, "Only this preview's own pages may use it.")
        };
        let allowed = self.bridges_hosts.clone().unwrap_or_else(|| local_hosts(&self.router));
        let [policy, connections] = self.sources.policy(&allowed);
        let headers = [
            (policy.0, &*policy.1),
            (connections.0, &*connections.1),
            ("referrer-policy", "strict-origin-when-cross-origin"),
            // A file from an allowed host is then fetched without the user's cookies, unless the page asks for them.
            ("cross-origin-embedder-policy", "credentialless"),
            ("cross-origin-resource-policy", "cross-origin"),
            ("x-dns-prefetch-control", "off"),
        ];
        reply::with_headers(response, headers)
    }
}

impl Site {
    pub async fn new(
        router: Router,
        sandbox: SandboxId,
        backend: Backend,
        id: Uuid,
        own_port: u16,
        sources: Rc<SessionSources>,
    ) -> Self {
        let host = format!("{:032x}.localhost:{own_port}", u128::from_le_bytes(random_bytes()));
        sources.previews.borrow_mut().insert(host.clone());
        let bridges_hosts = match backend {
            Backend::Bridge => Some(hosts_of_bridge(&router).await.unwrap_or_default()),
            _ => None,
        };
        Self {
            router,
            sandbox,
            backend,
            id: id.into(),
            host,
            sources,
            bridges_hosts,
            cookies: Cookies::default(),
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
        if failure.kind == FailureKind::NotFound {
            self.ended.cancel();
        }
        let status = match failure.kind {
            FailureKind::NotFound => StatusCode::GONE,
            FailureKind::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            _ => StatusCode::BAD_GATEWAY,
        };
        reply::typed(status, "text/plain; charset=utf-8", Body::Whole(failure.message.into()))
    }

    /// Whether the request comes from the user, or from a page of one of the session's previews.
    fn admits(&self, headers: &HeaderMap) -> bool {
        let get = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        let is_own = get(ORIGIN.as_str()).is_none_or(|origin| self.sources.is_preview(origin))
            && (matches!(get("sec-fetch-site"), None | Some("none" | "same-origin"))
                || get("sec-fetch-dest") == Some("document")
                || get(ORIGIN.as_str())
                    .or(get("referer"))
                    .is_some_and(|from| self.sources.is_preview(from)));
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
        let (upload, rest) = self.upload(body).await?;
        let request = RequestHead {
            method: head.method.to_string(),
            target: head.uri.path_and_query().map_or("/", |path| path.as_str()).to_owned(),
            headers: self.cookies.filter(Headers::of(&head.headers)),
            upgrades: upgrade.is_some(),
        };
        let answer = self.visit(Step::Request(request), upload, &rest).await?;

        let malformed = || Failure::unknown("The server's answer is malformed.");
        let mut head = ResponseHead::carried_by(answer.headers()).ok_or_else(malformed)?;
        head.headers.0.retain(|(name, _)| !WITHHELD.contains(&&*name.to_ascii_lowercase()));
        if let Some(place) = self.redirect_away(&head.headers) {
            return Err(Failure::refused(format!(
                "A preview may not lead to another site, as to {place}"
            )));
        }
        self.cookies.note(&mut head.headers);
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
                self.visit(Step::Send { connection }, None, &input.next().await?.ok()?)
                    .await
                    .ok()?;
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

    /// Sends the sandbox all of `body` but its last piece. Returns the id of what was sent, if anything was, and that piece.
    async fn upload(&self, body: Body) -> Result<(Option<Uuid>, Vec<u8>), Failure> {
        let settings = &self.router.machine.config.shared;
        let mut body = body.at_most(settings.max_file_size.0);
        let (mut upload, mut piece) = (None, Vec::new());
        let unread = |error: io::Error| match error.kind() {
            io::ErrorKind::FileTooLarge => {
                notices::file_too_large(settings).about("The request was refused")
            }
            _ => Failure::invalid(format!("The request could not be read: {error}")),
        };
        while let Some(chunk) = body.try_next().await.map_err(unread)? {
            if piece.len() >= Visit::PIECE {
                let id = *upload.get_or_insert_with(Uuid::random);
                self.visit(Step::Upload, Some(id), &std::mem::take(&mut piece)).await?;
            }
            piece.extend_from_slice(&chunk);
        }
        Ok((upload, piece))
    }

    async fn visit(
        &self,
        step: Step,
        upload: Option<Uuid>,
        body: &[u8],
    ) -> Result<Response<Body>, Failure> {
        let mut visit = Visit::new(self.id.get(), step, body);
        visit.upload = upload;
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
            .find(|place| !own.join(place).is_ok_and(|it| self.sources.is_preview(it.as_str())))
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.sources.previews.borrow_mut().remove(&self.host);
    }
}

/// The hosts that the user has allowed by name. One that is routed elsewhere is left out, since the browser would ask
/// the real one. So is one that only a key implies, where the user is likely to be signed in.
fn local_hosts(router: &Router) -> Vec<String> {
    let later = router.machine.permissions().map(|it| it.hosts).unwrap_or_default();
    let hosts = later.iter().chain(&router.machine.config.shared.allow_host);
    hosts.filter(|host| host.destination.is_none()).map(|host| host.pattern.to_string()).collect()
}

async fn hosts_of_bridge(router: &Router) -> Option<Vec<String>> {
    let info = router.remote.connection.client().ok()?.info().await.ok()?;
    Some(info.conditions.allowed_hosts)
}
