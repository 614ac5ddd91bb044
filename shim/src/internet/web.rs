//! Sends the code's requests to allowed hosts, and to no private address that the user has not named.

use std::cell::OnceCell;
use std::error::Error;
use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use async_trait::async_trait;
use futures::StreamExt;
use futures::channel::mpsc;
use http::header::{
    CONNECTION, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_VERSION, UPGRADE,
};
use http::{Request, Response, StatusCode, Version};
use hyper_util::client::proxy::matcher::Matcher;
use reqwest::dns::{Name, Resolve, Resolving};
use reqwest::{Client, ClientBuilder, Url};
use sandbridge_guest::websocket::{self, Role};
use sandbridge_protocol::describe_error;
use sandbridge_service::Body;
use sandbridge_service::addresses::{is_private, is_public};
use sandbridge_service::egress::{Reach, WebClient};
use tokio::task::spawn_local;
use tokio_util::task::AbortOnDropHandle;

/// How long a server may send nothing. It is long because a model's API can think this long before it answers.
const SILENCE: Duration = Duration::from_mins(15);

/// A client for each kind of request. Each is made on first use, since reading certificates is slow.
#[derive(Default)]
pub struct Web {
    proxies: OnceCell<Matcher>,
    public: OnceCell<Client>,
    chosen: OnceCell<Client>,
    proxied: OnceCell<Client>,
}

#[async_trait(?Send)]
impl WebClient for Web {
    async fn send(&self, request: Request<Body>, reach: Reach) -> io::Result<Response<Body>> {
        let url = Url::parse(&request.uri().to_string()).map_err(io::Error::other)?;
        let is_proxied = !url.host().is_some_and(|host| is_private(&host))
            && self.proxies.get_or_init(Matcher::from_env).intercept(request.uri()).is_some();
        let client = match (reach, is_proxied) {
            (Reach::Public, false) => {
                client(&self.public, |it| it.no_proxy().dns_resolver(OnlyPublic))
            }
            (Reach::Chosen, false) => client(&self.chosen, ClientBuilder::no_proxy),
            (_, true) => client(&self.proxied, |it| it),
        };
        // Only a private address is refused here, not a failed lookup: the proxy may know names that we do not.
        if let (Reach::Public, true, Some(name)) = (reach, is_proxied, url.domain()) {
            resolve(name).await.err().filter(is_refusal).map_or(Ok(()), Err)?;
        }
        let client = client.map_err(without_address)?;
        if request.headers().contains_key(UPGRADE) {
            return open_websocket(client, request).await;
        }
        let request = request.map(sendable).try_into().map_err(without_address)?;
        let response = Response::from(client.execute(request).await.map_err(without_address)?);
        Ok(response.map(crate::body::received))
    }
}

async fn open_websocket(client: &Client, request: Request<Body>) -> io::Result<Response<Body>> {
    let (head, to_send) = request.into_parts();
    let key = websocket::generate_key();
    let handshake =
        client.get(head.uri.to_string()).headers(head.headers).version(Version::HTTP_11);
    let handshake = handshake.header(CONNECTION, "upgrade").header(SEC_WEBSOCKET_VERSION, "13");
    let reply = handshake.header(SEC_WEBSOCKET_KEY, &key).send().await.map_err(without_address)?;
    if reply.status() != StatusCode::SWITCHING_PROTOCOLS {
        return Ok(Response::from(reply).map(crate::body::received));
    }
    let accepted = websocket::derive_accept_key(key.as_bytes());
    if reply.headers().get(SEC_WEBSOCKET_ACCEPT).is_none_or(|given| *given != accepted) {
        return Err(io::Error::other("its answer is not a WebSocket's"));
    }
    let (status, headers) = (reply.status(), reply.headers().clone());
    let socket = reply.upgrade().await.map_err(without_address)?;
    let (sender, received) = mpsc::channel(0);
    // The connection lasts only as long as its response, to which the limits on requests apply.
    let relay = AbortOnDropHandle::new(spawn_local(websocket::relay(
        socket,
        Role::Client,
        to_send,
        sender,
    )));
    let mut response = Response::new(Body::streamed(received.inspect(move |_| _ = &relay)));
    *response.status_mut() = status;
    *response.headers_mut() = headers;
    Ok(response)
}

fn client(
    known: &OnceCell<Client>,
    adapt: impl FnOnce(ClientBuilder) -> ClientBuilder,
) -> reqwest::Result<&Client> {
    if let Some(client) = known.get() {
        return Ok(client);
    }
    let client = adapt(sandbridge_client::http_client().read_timeout(SILENCE)).build()?;
    Ok(known.get_or_init(|| client))
}

/// A DNS resolver that refuses private addresses. The connection then goes to the very addresses that were checked.
struct OnlyPublic;

impl Resolve for OnlyPublic {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move { Ok(Box::new(resolve(name.as_str()).await?.into_iter()) as _) })
    }
}

/// The error for a name that resolves to a private address.
#[derive(Debug)]
struct Private;

impl std::fmt::Display for Private {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("it resolves to a private address")
    }
}

impl Error for Private {}

async fn resolve(name: &str) -> io::Result<Vec<SocketAddr>> {
    let addresses: Vec<_> = tokio::net::lookup_host((name, 0)).await?.collect();
    let is_allowed = addresses.iter().all(|address| is_public(address.ip()));
    is_allowed
        .then_some(addresses)
        .ok_or_else(|| io::Error::new(io::ErrorKind::PermissionDenied, Private))
}

fn is_refusal(error: &io::Error) -> bool {
    error.get_ref().is_some_and(<dyn Error + Send + Sync>::is::<Private>)
}

/// Converts a body for reqwest. A stream goes through a channel, since reqwest needs a body that is `Send`.
fn sendable(body: Body) -> reqwest::Body {
    let chunks = match body {
        Body::Whole(bytes) => return bytes.into(),
        Body::Streamed(chunks) => chunks,
    };
    let (sender, receiver) = mpsc::channel(0);
    let pump = AbortOnDropHandle::new(spawn_local(chunks.map(Ok).forward(sender)));
    reqwest::Body::wrap_stream(receiver.inspect(move |_| _ = &pump))
}

/// Converts an error, leaving out its URL. The sandbox reads the error, and must not learn where a name is routed.
fn without_address(error: reqwest::Error) -> io::Error {
    let mut causes = std::iter::successors(error.source(), |&cause| cause.source());
    let is_refused = causes.any(|cause| cause.downcast_ref().is_some_and(is_refusal));
    let kind = if is_refused { io::ErrorKind::PermissionDenied } else { io::ErrorKind::Other };
    io::Error::new(kind, describe_error(&error.without_url()))
}

#[tokio::test]
async fn a_name_that_resolves_to_this_machine_is_reached_only_if_it_was_chosen() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    let server = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = format!("http://localhost:{}/", server.local_addr().unwrap().port());
    let egress = Web::default();
    let request = || Request::get(&address).body(Body::empty()).unwrap();
    let refusal = egress.send(request(), Reach::Public).await.err().unwrap();
    assert_eq!(refusal.kind(), io::ErrorKind::PermissionDenied);
    let serving = async {
        let (mut socket, _) = server.accept().await.unwrap();
        socket
            .read_u8()
            .await
            .and(socket.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").await)
            .unwrap();
        socket
    };
    assert_eq!(
        tokio::join!(egress.send(request(), Reach::Chosen), serving).0.unwrap().status(),
        204
    );
}
