//! The code's HTTP proxy. It terminates TLS, and passes requests to the guest's host.
//!
//! The host decides what is allowed, serves packages, and adds any secret. Nothing here is trusted.

use std::io;
use std::net::SocketAddr;
use std::rc::Rc;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use futures::channel::mpsc;
use futures::{Stream, StreamExt, stream};
use http::header::{
    CONNECTION, HOST, PROXY_AUTHENTICATE, PROXY_AUTHORIZATION, SEC_WEBSOCKET_ACCEPT,
    SEC_WEBSOCKET_KEY, UPGRADE,
};
use http::uri::Authority as HostAndPort;
use http::{HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::BodyExt;
use hyper::body::{Body as _, Incoming};
use hyper_util::rt::TokioIo;
use sandbridge_protocol::guest::{
    self as wire, Ask, GivenFile, Headers, Outbound, RequestHead, Setup,
};
use subtle::ConstantTimeEq;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, BufReader, copy_bidirectional};
use tokio::sync::Semaphore;
use tokio::task::spawn_local;
use tokio_rustls::LazyConfigAcceptor;
use tokio_rustls::rustls::server::Acceptor;

use super::authority::Authority;
use super::direct::{Direct, is_local, port_of};
use super::names::NameServer;
use super::{Asks, Mirror, secret, trust};
use crate::web::{self, Body};
use crate::websocket::{self, Role};

const USER: &str = "sandbox";
const TLS_HANDSHAKE: u8 = 0x16;
const LOCAL_NAMES: [&str; 4] = ["localhost", "127.0.0.1", "::1", "0.0.0.0"];

pub struct Proxy {
    terms: wire::Proxy,
    /// The password that clients must give, where other programs can reach this port.
    password: Option<String>,
    pub(super) authority: Authority,
    direct: Direct,
    /// Limits how many requests are with the host at once.
    room: Arc<Semaphore>,
    mirror: Rc<Mirror>,
    pub(super) asks: Rc<Asks>,
}

impl Proxy {
    /// Makes the proxy. Gives `None` if `setup` has no proxy, or if the sandbox can reach everything by itself.
    pub fn new(setup: &Setup, mirror: Rc<Mirror>, asks: Rc<Asks>) -> io::Result<Option<Rc<Self>>> {
        let direct = Direct::new(&setup.env);
        // With the network, a registry only gains its credentials here, which is not worth breaking all else for.
        let is_needed = |it: &wire::Proxy| {
            !it.has_network || !it.hosts.is_empty() || !it.registries.is_empty() && direct.works()
        };
        let Some(terms) = setup.proxy.clone().filter(is_needed) else { return Ok(None) };
        let has_own_network = setup.own_tmp && !terms.has_network;
        Ok(Some(Rc::new(Self {
            terms,
            password: (!has_own_network).then(secret),
            authority: Authority::new()?,
            direct,
            room: Arc::new(Semaphore::new(Ask::MAX_REQUESTS)),
            mirror,
            asks,
        })))
    }

    /// Makes the code's programs use this proxy, and trust it. `address` is where those that read variables find it.
    pub fn announce(self: &Rc<Self>, address: SocketAddr, setup: &mut Setup) -> io::Result<()> {
        let user = self
            .password
            .as_ref()
            .map(|password| format!("{USER}:{password}@"))
            .unwrap_or_default();
        let url = format!("http://{user}{address}");
        // A registry on the user's loopback can be reached only through the proxy.
        let is_registry = |name: &str| self.terms.registries.iter().any(|it| it.name == name);
        let exceptions =
            LOCAL_NAMES.into_iter().filter(|name| !is_registry(name)).collect::<Vec<_>>().join(",");
        for (name, value) in
            [("http_proxy", &url), ("https_proxy", &url), ("no_proxy", &exceptions)]
        {
            setup
                .env
                .extend([name.to_owned(), name.to_uppercase()].map(|name| (name, value.clone())));
        }
        trust::announce(&self.authority, self.terms.has_network, setup);
        if self.password.is_some() || NameServer::start(Rc::clone(self)).is_err() {
            let preload = GivenFile::new(
                "real/proxied-fetch.cjs",
                include_str!("../../tools/proxied-fetch.cjs"),
            );
            let path = serde_json::to_string(&format!("{}/{}", setup.state, preload.path))?;
            let options = setup.env.entry("NODE_OPTIONS".to_owned()).or_default();
            *options = format!("{options} --require {path}");
            setup.files.push(preload);
        }
        Ok(())
    }

    /// Answers a request from a program that knows that this is a proxy.
    pub async fn handle(self: Rc<Self>, mut request: Request<Incoming>) -> Response<Body> {
        if let Some(refusal) = self.check_password(&request) {
            return refusal;
        }
        let Some(to) = request.uri().authority().cloned() else {
            return web::reply(StatusCode::BAD_REQUEST, "It names no host.\n");
        };
        let port = port_of(request.uri());
        let mut listed = self.terms.hosts.iter().chain(&self.terms.registries);
        let is_direct = (self.terms.has_network || is_local(to.host()))
            && !listed.any(|pattern| pattern.covers(to.host(), port));
        let tunnel =
            (request.method() == Method::CONNECT).then(|| hyper::upgrade::on(&mut request));
        let answer = match (tunnel, is_direct) {
            (None, true) => self.direct.forward(request).await,
            (None, false) => {
                return self.relay(request.uri().to_string(), (to.host(), port), request).await;
            }
            (Some(tunnel), true) => self.direct.tunnel(&to).await.map(|mut far| {
                spawn_local(async move {
                    copy_bidirectional(&mut TokioIo::new(tunnel.await.ok()?), &mut far).await.ok()
                });
                web::reply(StatusCode::OK, "")
            }),
            (Some(tunnel), false) => {
                self.asks.expect_request(to.host(), port);
                spawn_local(async move {
                    self.serve(TokioIo::new(tunnel.await.ok()?), Some(to.host().to_owned()), port)
                        .await
                });
                return web::reply(StatusCode::OK, "");
            }
        };
        answer
            .unwrap_or_else(|error| web::reply(StatusCode::BAD_GATEWAY, format!("{to}: {error}\n")))
    }

    fn check_password(&self, request: &Request<Incoming>) -> Option<Response<Body>> {
        let wanted = format!(
            "Basic {}",
            BASE64_STANDARD.encode(format!("{USER}:{}", self.password.as_ref()?))
        );
        let offered =
            request.headers().get(PROXY_AUTHORIZATION).map_or(&[][..], HeaderValue::as_bytes);
        let reason = "Use the proxy's whole address, as $HTTPS_PROXY has it.\n";
        let mut refusal = web::reply(StatusCode::PROXY_AUTHENTICATION_REQUIRED, reason);
        refusal
            .headers_mut()
            .insert(PROXY_AUTHENTICATE, HeaderValue::from_static("Basic realm=\"sandbox\""));
        (!bool::from(wanted.as_bytes().ct_eq(offered))).then_some(refusal)
    }

    /// Serves a connection that the program takes for one to `host`, with or without TLS.
    /// If the host is not known, it is the one that the TLS handshake or the request names.
    pub(super) async fn serve(
        self: Rc<Self>,
        socket: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        host: Option<String>,
        port: u16,
    ) -> Option<()> {
        let mut socket = BufReader::new(socket);
        if socket.fill_buf().await.ok()?.first() != Some(&TLS_HANDSHAKE) {
            web::serve_connection(socket, |it| {
                Rc::clone(&self).relay_within("http", host.clone(), port, it)
            })
            .await;
            return Some(());
        }
        let handshake = LazyConfigAcceptor::new(Acceptor::default(), socket).await.ok()?;
        let host = host.or_else(|| handshake.client_hello().server_name().map(str::to_owned));
        let identity = self.authority.pose_as(host.as_deref().unwrap_or("localhost")).ok()?;
        let socket = handshake.into_stream(identity).await.ok()?;
        web::serve_connection(socket, |it| {
            Rc::clone(&self).relay_within("https", host.clone(), port, it)
        })
        .await;
        Some(())
    }

    async fn relay_within(
        self: Rc<Self>,
        scheme: &str,
        host: Option<String>,
        port: u16,
        request: Request<Incoming>,
    ) -> Response<Body> {
        let named = || HostAndPort::try_from(request.headers().get(HOST)?.as_bytes()).ok();
        let Some(host) = host.or_else(|| Some(named()?.host().to_owned())) else {
            return web::reply(StatusCode::BAD_REQUEST, "It names no host.\n");
        };
        let path = request.uri().path_and_query().map_or("/", |path| path.as_str());
        self.relay(format!("{scheme}://{host}:{port}{path}"), (&host, port), request).await
    }

    async fn relay(
        &self,
        target: String,
        (host, port): (&str, u16),
        mut request: Request<Incoming>,
    ) -> Response<Body> {
        self.asks.note_request(host);
        let may_download = self.mirror.is_open();
        if !may_download && !self.terms.may_have_hosts() {
            self.asks.tell(Ask::Blocked(format!("{host}:{port}")));
            let reason = format!("This sandbox may not reach {host}.\n");
            let head = wire::ResponseHead::refusal(&reason);
            let body = sent_before_closing(stream::iter([Ok(reason.into())]));
            return head.with(body).unwrap_or_else(super::no_answer);
        }
        let upgrades = web::wants_websocket(request.headers());
        let upgrade = upgrades.then(|| hyper::upgrade::on(&mut request));
        let (head, body) = request.into_parts();
        let key = head.headers.get(SEC_WEBSOCKET_KEY).map_or(&[][..], HeaderValue::as_bytes);
        let accepted = HeaderValue::try_from(websocket::derive_accept_key(key));
        let (sender, messages) = mpsc::channel(0);
        let body = if upgrades {
            Some(web::body(messages))
        } else {
            (!body.is_end_stream()).then(|| web::body(web::chunks(body)))
        };
        let head = RequestHead {
            method: head.method.to_string(),
            target,
            headers: Headers::of(&head.headers),
            upgrades,
        };
        let room = Arc::clone(&self.room).acquire_owned().await;
        let ask = Ask::Http(Outbound { head, has_body: body.is_some(), may_download });
        let (mut head, body) = self.asks.fetch(ask, body).await.into_parts();
        let body = body.into_data_stream().inspect(move |_| _ = &room);
        let Some((upgrade, accepted)) = upgrade.zip(accepted.ok()).filter(|_| head.status == 101)
        else {
            return Response::from_parts(head, sent_before_closing(body));
        };
        spawn_local(async move {
            if let Ok(socket) = upgrade.await {
                websocket::relay(TokioIo::new(socket), Role::Server, body, sender).await;
            }
        });
        head.headers.insert(CONNECTION, HeaderValue::from_static("upgrade"));
        head.headers.insert(UPGRADE, HeaderValue::from_static("websocket"));
        head.headers.insert(SEC_WEBSOCKET_ACCEPT, accepted);
        Response::from_parts(head, web::body(stream::empty()))
    }
}

/// A body that pauses before it ends. A refusal is shorter than its head says, and hyper closes the connection
/// on seeing that, without sending what it has buffered.
fn sent_before_closing(chunks: impl Stream<Item = io::Result<Bytes>> + 'static) -> Body {
    let pause = stream::once(tokio::task::yield_now()).filter_map(async |()| None);
    web::body(chunks.chain(pause))
}
