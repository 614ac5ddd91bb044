//! Passes a browser's requests to servers that the code runs.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::rc::{Rc, Weak};

use bytes::Bytes;
use futures::{StreamExt, stream};
use http::header::{CONNECTION, CONTENT_LENGTH, HOST, UPGRADE};
use http::{HeaderValue, Request, Response, StatusCode};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use sandbridge_protocol::guest::{RESPONSE_HEAD, RequestHead, ResponseHead, Step, Visit};
use sandbridge_protocol::{Failure, Uuid};
use tokio::io::{AsyncWriteExt, WriteHalf};
use tokio::net::TcpStream;
use tokio::sync::Mutex;
use tokio_util::io::ReaderStream;

use crate::web::{self, Body};

const MAX_PREVIEWS: usize = 256;

type Input = Mutex<WriteHalf<TokioIo<Upgraded>>>;

#[derive(Default)]
pub struct Previews {
    own_ports: Vec<u16>,
    /// The open previews, newest first, each with its port.
    open: RefCell<VecDeque<(Uuid, u16)>>,
    /// The input side of each WebSocket. An entry is valid for as long as the connection's output is being read.
    connections: RefCell<HashMap<Uuid, Weak<Input>>>,
}

impl Previews {
    pub fn new(own_ports: Vec<u16>) -> Self {
        Self { own_ports, ..Self::default() }
    }

    pub async fn open(&self, id: Uuid, port: u16) -> Result<(), Failure> {
        if self.own_ports.contains(&port) {
            return Err(Failure::refused(format!(
                "port {port} is the sandbox's own. Start the server on another"
            )));
        }
        connect(port).await?;
        let mut open = self.open.borrow_mut();
        open.truncate(MAX_PREVIEWS);
        open.push_front((id, port));
        Ok(())
    }

    pub async fn visit(&self, visit: &Visit) -> Result<Response<Body>, Failure> {
        let port =
            self.open.borrow().iter().find(|(id, _)| *id == visit.preview).map(|(_, port)| *port);
        let port = port.ok_or_else(|| Failure::not_found("no such preview"))?;
        let answer = match &visit.step {
            Step::Request(head) => self.request(connect(port).await?, head, visit.body()).await,
            Step::Send { connection } => self.send(*connection, &visit.body()).await,
        };
        answer
            .map_err(|error| Failure::refused(format!("the server on port {port} failed: {error}")))
    }

    async fn request(
        &self,
        socket: TcpStream,
        head: &RequestHead,
        body: Vec<u8>,
    ) -> io::Result<Response<Body>> {
        let mut headers = head.headers.to_map().ok_or(io::ErrorKind::InvalidInput)?;
        // `Host` and `Origin` are set to localhost, since development servers answer only to the name that they print.
        let host = format!("localhost:{}", socket.peer_addr()?.port());
        for (name, value) in
            [(HOST, host.clone()), (http::header::ORIGIN, format!("http://{host}"))]
        {
            if name == HOST || headers.contains_key(&name) {
                headers.insert(name, value.try_into().map_err(io::Error::other)?);
            }
        }
        if !body.is_empty() {
            headers.insert(CONTENT_LENGTH, body.len().into());
        }
        if head.upgrades {
            headers.extend(
                [(CONNECTION, "upgrade"), (UPGRADE, "websocket")]
                    .map(|(name, value)| (name, HeaderValue::from_static(value))),
            );
        }
        let content =
            web::body(stream::iter(Some(Bytes::from(body)).filter(|it| !it.is_empty()).map(Ok)));
        let request = Request::builder().method(&*head.method).uri(&head.target);
        let mut request = request.body(content).map_err(io::Error::other)?;
        if !headers.contains_key(CONTENT_LENGTH) && request.method() != http::Method::GET {
            headers.insert(CONTENT_LENGTH, 0.into());
        }
        *request.headers_mut() = headers;

        let response = web::send(socket, request).await?;
        let mut head = ResponseHead::of(&response);
        for (_, place) in head.headers.0.iter_mut().filter(|(name, _)| name == "location") {
            let own = place
                .strip_prefix(&format!("http://{host}/"))
                .filter(|path| !path.starts_with('/'));
            *place = own.map_or_else(|| place.clone(), |path| format!("/{path}"));
        }
        let mut carrier = if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            let upgraded = hyper::upgrade::on(response).await.map_err(io::Error::other)?;
            let (output, input) = tokio::io::split(TokioIo::new(upgraded));
            let input = Rc::new(Mutex::new(input));
            let mut connections = self.connections.borrow_mut();
            connections.retain(|_, input| input.strong_count() > 0);
            connections.insert(*head.connection.insert(Uuid::random()), Rc::downgrade(&input));
            web::streamed(ReaderStream::new(output).inspect(move |_| _ = &input))
        } else {
            web::streamed(web::chunks(response.into_body()))
        };
        carrier
            .headers_mut()
            .insert(RESPONSE_HEAD, head.encoded().try_into().map_err(io::Error::other)?);
        Ok(carrier)
    }

    async fn send(&self, connection: Uuid, bytes: &[u8]) -> io::Result<Response<Body>> {
        let input = self.connections.borrow().get(&connection).and_then(Weak::upgrade);
        input.ok_or(io::ErrorKind::NotConnected)?.lock().await.write_all(bytes).await?;
        Ok(web::json(&()))
    }
}

async fn connect(port: u16) -> Result<TcpStream, Failure> {
    let places: [SocketAddr; 2] =
        [(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()];
    TcpStream::connect(&places[..]).await.map_err(|_| {
        Failure::refused(format!(
            "nothing listens on port {port} in the sandbox. Start the server with `wait`, and let it say that it is ready"
        ))
    })
}
