//! Forwards requests that the sandbox may make by itself, by the route that they would have taken without our proxy.

use std::collections::BTreeMap;
use std::io;
use std::net::IpAddr;

use futures::stream;
use http::header::{HOST, PROXY_AUTHORIZATION};
use http::uri::{Authority, PathAndQuery};
use http::{Request, Response, Uri};
use hyper::body::Incoming;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use sandbridge_protocol::is_loopback;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use crate::web::{self, Body};

/// Any two-way connection, so that a TCP stream and a tunnel through a proxy can have one type.
pub trait Socket: AsyncRead + AsyncWrite + Unpin {}
impl<T: AsyncRead + AsyncWrite + Unpin> Socket for T {}

/// Connects to a destination directly, or through the user's own proxy if their variables name one.
pub struct Direct(Matcher);

impl Direct {
    pub fn new(variables: &BTreeMap<String, String>) -> Self {
        let get = |name: &str| {
            variables.get(name).or(variables.get(&name.to_uppercase())).cloned().unwrap_or_default()
        };
        let matcher = Matcher::builder().all(get("all_proxy")).no(get("no_proxy"));
        Self(matcher.http(get("http_proxy")).https(get("https_proxy")).build())
    }

    /// Whether the user's proxy, if they have one, is of a kind that we can use.
    pub fn works(&self) -> bool {
        let proxy = self.0.intercept(&Uri::from_static("https://any.invalid"));
        proxy.is_none_or(|proxy| proxy.uri().scheme_str() == Some("http"))
    }

    fn proxy_for(&self, address: &Uri) -> Option<Intercept> {
        self.0.intercept(address).filter(|_| !address.host().is_some_and(is_local))
    }

    pub async fn tunnel(&self, to: &Authority) -> io::Result<Box<dyn Socket>> {
        let address: Uri = format!("https://{to}").parse().map_err(io::Error::other)?;
        let Some(proxy) = self.proxy_for(&address) else {
            return Ok(Box::new(connect(&address).await?));
        };
        let request = Request::connect(to.as_str()).header(HOST, to.as_str());
        let request = request.body(web::body(stream::empty())).map_err(io::Error::other)?;
        let response = through(&proxy, request).await?;
        if !response.status().is_success() {
            return Err(io::Error::other(format!(
                "the user's proxy answered {}",
                response.status()
            )));
        }
        Ok(Box::new(TokioIo::new(hyper::upgrade::on(response).await.map_err(io::Error::other)?)))
    }

    pub async fn forward(&self, request: Request<Incoming>) -> io::Result<Response<Body>> {
        let mut request = request.map(|body| web::body(web::chunks(body)));
        request.headers_mut().remove(PROXY_AUTHORIZATION);
        let response = if let Some(proxy) = self.proxy_for(request.uri()) {
            through(&proxy, request).await?
        } else {
            let socket = connect(request.uri()).await?;
            let path = request.uri().path_and_query().cloned();
            *request.uri_mut() = path.unwrap_or(PathAndQuery::from_static("/")).into();
            web::send(socket, request).await?
        };
        Ok(response.map(|body| web::body(web::chunks(body))))
    }
}

async fn through(proxy: &Intercept, mut request: Request<Body>) -> io::Result<Response<Incoming>> {
    if proxy.uri().scheme_str() != Some("http") {
        return Err(io::Error::other(
            "beside --allow-host, the user's proxy must be an http:// one",
        ));
    }
    request.headers_mut().extend(proxy.basic_auth().map(|it| (PROXY_AUTHORIZATION, it.clone())));
    web::send(connect(proxy.uri()).await?, request).await
}

async fn connect(address: &Uri) -> io::Result<TcpStream> {
    let host = address.host().unwrap_or_default().trim_matches(['[', ']']);
    let host = if host.ends_with(".localhost") { "localhost" } else { host };
    TcpStream::connect((host, port_of(address))).await
}

/// Whether `host` is this machine. Programs read `no_proxy` in different ways, and some send even these to a proxy.
pub fn is_local(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    is_loopback(host)
        || address.is_ok_and(|address| address.is_unspecified())
        || rustix::system::uname().nodename().to_bytes() == host.as_bytes()
}

pub fn port_of(address: &Uri) -> u16 {
    address.port_u16().unwrap_or(if address.scheme_str() == Some("https") { 443 } else { 80 })
}
