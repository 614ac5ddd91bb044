//! Passes a browser's requests to servers that the code runs.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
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
const MAX_UPLOADS: usize = 8;

type Input = Mutex<WriteHalf<TokioIo<Upgraded>>>;

pub struct Previews {
    own_ports: Vec<u16>,
    /// Where large bodies are kept, and how large one may be.
    scratch: PathBuf,
    max_body: u64,
    /// The bodies that are still arriving, newest first.
    uploads: RefCell<VecDeque<(Uuid, File)>>,
    /// The open previews, newest first, each with its port.
    open: RefCell<VecDeque<(Uuid, u16)>>,
    /// The input side of each WebSocket. An entry is valid for as long as the connection's output is being read.
    connections: RefCell<HashMap<Uuid, Weak<Input>>>,
}

impl Previews {
    pub fn new(own_ports: Vec<u16>, scratch: PathBuf, max_body: u64) -> Self {
        let (uploads, open, connections) = Default::default();
        Self { own_ports, scratch, max_body, uploads, open, connections }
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
            Step::Request(head) => {
                self.request(connect(port).await?, head, self.body_of(visit)?).await
            }
            Step::Upload => return self.keep(visit).map(|()| web::json(&())),
            Step::Send { connection } => self.send(*connection, &visit.body()).await,
        };
        answer
            .map_err(|error| Failure::refused(format!("the server on port {port} failed: {error}")))
    }

    /// Adds the piece that `visit` brings to its upload.
    fn keep(&self, visit: &Visit) -> Result<(), Failure> {
        let id = visit.upload.ok_or_else(|| Failure::invalid("it names no upload"))?;
        let mut uploads = self.uploads.borrow_mut();
        let earlier =
            uploads.iter().position(|(other, _)| *other == id).and_then(|it| uploads.remove(it));
        let append = || {
            let mut file = match earlier {
                Some((_, file)) => file,
                None => fs::create_dir_all(&self.scratch)
                    .and_then(|()| tempfile::tempfile_in(&self.scratch))?,
            };
            file.write_all(&visit.body())?;
            io::Result::Ok((file.stream_position()?, file))
        };
        let (size, file) = append()
            .map_err(|error| Failure::refused(format!("the request cannot be kept: {error}")))?;
        if size > self.max_body {
            return Err(Failure::too_large(format!(
                "a request may have at most {} bytes",
                self.max_body
            )));
        }
        uploads.push_front((id, file));
        uploads.truncate(MAX_UPLOADS);
        Ok(())
    }

    /// The whole body of the request in `visit`, and its length.
    fn body_of(&self, visit: &Visit) -> Result<(Body, u64), Failure> {
        if visit.upload.is_none() {
            let body = Some(Bytes::from(visit.body())).filter(|it| !it.is_empty());
            let length = body.as_ref().map_or(0, Bytes::len);
            return Ok((web::body(stream::iter(body.map(Ok))), length as u64));
        }
        self.keep(visit)?;
        let kept = self.uploads.borrow_mut().pop_front().and_then(|(_, mut file)| {
            let length = file.stream_position().ok()?;
            file.rewind().ok().map(|()| (file, length))
        });
        let (mut file, length) =
            kept.ok_or_else(|| Failure::refused("the request has been lost"))?;
        let pieces = std::iter::from_fn(move || {
            let mut piece = Vec::new();
            let read = Read::by_ref(&mut file).take(256 << 10).read_to_end(&mut piece);
            read.map(|length| (length > 0).then(|| piece.into())).transpose()
        });
        Ok((web::body(stream::iter(pieces)), length))
    }

    async fn request(
        &self,
        socket: TcpStream,
        head: &RequestHead,
        (content, length): (Body, u64),
    ) -> io::Result<Response<Body>> {
        let mut headers = head.headers.to_map().ok_or(io::ErrorKind::InvalidInput)?;
        let host = format!("localhost:{}", socket.peer_addr()?.port());
        // A shim passes on the preview's own name, from which servers make their links. A bridge's link has none.
        headers.entry(HOST).or_insert(host.parse().map_err(io::Error::other)?);
        if headers.get(CONTENT_LENGTH).is_some_and(|given| *given != length.to_string()) {
            return Err(io::Error::other(
                "a part of the request was lost, since too many came at once",
            ));
        }
        if length > 0 || head.method != "GET" {
            headers.insert(CONTENT_LENGTH, length.into());
        }
        if head.upgrades {
            headers.extend(
                [(CONNECTION, "upgrade"), (UPGRADE, "websocket")]
                    .map(|(name, value)| (name, HeaderValue::from_static(value))),
            );
        }
        let request = Request::builder().method(&*head.method).uri(&head.target);
        let mut request = request.body(content).map_err(io::Error::other)?;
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
