//! The code's HTTP proxy. It terminates TLS, and passes each request for an allowed host to the guest's host.
//!
//! The host decides what is allowed, and adds any secret. Nothing here is trusted.

use std::net::SocketAddr;
use std::rc::Rc;
use std::sync::Arc;
use std::{fs, io};

use base64::prelude::{BASE64_STANDARD, Engine};
use futures::StreamExt;
use http::header::{PROXY_AUTHENTICATE, PROXY_AUTHORIZATION};
use http::uri::Authority as HostAndPort;
use http::{HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::BodyExt;
use hyper::body::{Body as _, Incoming};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use sandbridge_protocol::guest::{self as wire, Ask, GivenFile, Headers, RequestHead, Setup};
use subtle::ConstantTimeEq;
use tokio::io::{AsyncBufReadExt, BufReader, copy_bidirectional};
use tokio::sync::Semaphore;
use tokio::task::spawn_local;

use super::authority::Authority;
use super::direct::{Direct, is_local, port_of};
use super::{Asks, secret};
use crate::web::{self, Body};

const USER: &str = "sandbox";
const TLS_HANDSHAKE: u8 = 0x16;
#[rustfmt::skip]
const TRUST: [&str; 6] = [
    "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS",
];
const SYSTEMS_AUTHORITIES: [&str; 3] =
    ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"];

pub struct Proxy {
    terms: wire::Proxy,
    /// The password that clients must give, because on some backends other programs can reach this port.
    password: String,
    /// Signs the certificates for allowed hosts. It is made only if there is at least one.
    authority: Option<Authority>,
    direct: Direct,
    /// Limits how many requests are with the host at once.
    room: Arc<Semaphore>,
    asks: Rc<Asks>,
}

impl Proxy {
    /// Makes the proxy. Gives `None` if `setup` has no proxy, or if the sandbox has a network and no allowed hosts.
    pub fn new(setup: &Setup, asks: Rc<Asks>) -> io::Result<Option<Rc<Self>>> {
        let terms = setup.proxy.clone().filter(|it| !it.hosts.is_empty() || !it.has_network);
        let Some(terms) = terms else { return Ok(None) };
        let authority = (!terms.hosts.is_empty()).then(Authority::new).transpose()?;
        Ok(Some(Rc::new(Self {
            terms,
            password: secret(),
            authority,
            direct: Direct::new(&setup.env),
            room: Arc::new(Semaphore::new(Ask::MAX_REQUESTS)),
            asks,
        })))
    }

    pub fn has_hosts(&self) -> bool {
        self.authority.is_some()
    }

    /// Adds variables and files to `setup` that make the code's programs use this proxy at `address`, and trust it.
    pub fn announce(&self, address: SocketAddr, setup: &mut Setup) -> io::Result<()> {
        let url = format!("http://{USER}:{}@{address}", self.password);
        for (name, value) in [
            ("http_proxy", &*url),
            ("https_proxy", &url),
            ("no_proxy", "localhost,127.0.0.1,::1,0.0.0.0"),
        ] {
            setup.env.extend(
                [name.to_owned(), name.to_uppercase()].map(|name| (name, value.to_owned())),
            );
        }
        let preload =
            give(setup, "proxied-fetch.cjs", include_str!("../../tools/proxied-fetch.cjs"));
        let preload = format!(" --require {}", serde_json::to_string(&preload)?);
        setup.env.entry("NODE_OPTIONS".to_owned()).or_default().push_str(&preload);
        let Some(authority) = &self.authority else { return Ok(()) };

        let mut trusted = authority.pem();
        if self.terms.has_network {
            trusted
                .extend(SYSTEMS_AUTHORITIES.iter().find_map(|path| fs::read_to_string(path).ok()));
            let is_trust =
                |file: &&GivenFile| file.variables.iter().any(|it| TRUST.contains(&&**it));
            trusted
                .extend(setup.files.iter().filter(is_trust).map(|file| format!("\n{}", file.text)));
        }
        let bundle = give(setup, "authorities.pem", &trusted);
        setup.env.extend(TRUST.map(|name| (name.to_owned(), bundle.clone())));
        Ok(())
    }

    pub async fn handle(self: Rc<Self>, mut request: Request<Incoming>) -> Response<Body> {
        let wanted =
            format!("Basic {}", BASE64_STANDARD.encode(format!("{USER}:{}", self.password)));
        let offered =
            request.headers().get(PROXY_AUTHORIZATION).map_or(&[][..], HeaderValue::as_bytes);
        if !bool::from(wanted.as_bytes().ct_eq(offered)) {
            let reason = "Use the proxy's whole address, as $HTTPS_PROXY has it.\n";
            let mut refusal = web::reply(StatusCode::PROXY_AUTHENTICATION_REQUIRED, reason);
            refusal
                .headers_mut()
                .insert(PROXY_AUTHENTICATE, HeaderValue::from_static("Basic realm=\"sandbox\""));
            return refusal;
        }
        let Some(to) = request.uri().authority().cloned() else {
            return web::reply(StatusCode::BAD_REQUEST, "It names no host.\n");
        };
        let port = port_of(request.uri());
        let is_listed = self.terms.hosts.iter().any(|pattern| pattern.covers(to.host(), port));
        let tunnel =
            (request.method() == Method::CONNECT).then(|| hyper::upgrade::on(&mut request));
        let answer = match (tunnel, is_listed) {
            (_, false) if !self.terms.has_network && !is_local(to.host()) => {
                self.asks.tell(Ask::Blocked(format!("{}:{port}", to.host())));
                let reason = format!(
                    "This sandbox may not reach {to}. The user can allow it with --allow-host.\n"
                );
                return web::reply(StatusCode::FORBIDDEN, reason);
            }
            (None, false) => self.direct.forward(request).await,
            (None, true) => return self.relay(request.uri().to_string(), request).await,
            (Some(tunnel), false) => self.direct.tunnel(&to).await.map(|mut far| {
                spawn_local(async move {
                    copy_bidirectional(&mut TokioIo::new(tunnel.await.ok()?), &mut far).await.ok()
                });
                web::reply(StatusCode::OK, "")
            }),
            (Some(tunnel), true) => {
                spawn_local(self.serve_within(tunnel, to));
                return web::reply(StatusCode::OK, "");
            }
        };
        answer
            .unwrap_or_else(|error| web::reply(StatusCode::BAD_GATEWAY, format!("{to}: {error}\n")))
    }

    /// Serves the requests inside a `CONNECT` tunnel. They need not use TLS: Node's `fetch` tunnels plain HTTP too.
    async fn serve_within(self: Rc<Self>, tunnel: OnUpgrade, to: HostAndPort) -> Option<()> {
        let mut socket = BufReader::new(TokioIo::new(tunnel.await.ok()?));
        let is_tls = socket.fill_buf().await.ok()?.first() == Some(&TLS_HANDSHAKE);
        let handle = |request: Request<Incoming>| {
            let path = request.uri().path_and_query().map_or("/", |path| path.as_str());
            let address = format!("{}://{to}{path}", if is_tls { "https" } else { "http" });
            Rc::clone(&self).relay(address, request)
        };
        if is_tls {
            let socket =
                self.authority.as_ref()?.pose_as(to.host()).ok()?.accept(socket).await.ok()?;
            web::serve_connection(socket, handle).await;
        } else {
            web::serve_connection(socket, handle).await;
        }
        Some(())
    }

    async fn relay(self: Rc<Self>, target: String, request: Request<Incoming>) -> Response<Body> {
        let (head, body) = request.into_parts();
        let headers = Headers::of(&head.headers);
        let upgrades = web::wants_websocket(&head.headers);
        let head = RequestHead { method: head.method.to_string(), target, headers, upgrades };
        let body = Some(body).filter(|body| !body.is_end_stream());
        let room = Arc::clone(&self.room).acquire_owned().await;
        let response = self.asks.fetch(Ask::Http(head, body.is_some()), body).await;
        response.map(|body| web::body(body.into_data_stream().inspect(move |_| _ = &room)))
    }
}

/// Adds a file to `setup`, and returns the path that it will have. It goes in `real/`, which each guest makes anew.
fn give(setup: &mut Setup, name: &str, text: &str) -> String {
    setup.files.push(GivenFile::new(format!("real/{name}"), text));
    format!("{}/real/{name}", setup.state)
}
