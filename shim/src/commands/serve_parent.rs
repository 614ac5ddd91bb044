//! `sandbridge serve-parent`: the private server of the Python package.
//!
//! It listens nowhere. Its stdin is a socket, over which its parent passes one end of each new connection, and it exits
//! when that socket closes. A connection takes one call at a time, and closing it cancels that call.
//!
//! A request is a line of JSON, and then the bytes of its input. The reply is frames: a byte for the kind, four for the
//! length, and that many bytes. Kinds 1 and 2 are bytes of stdout and stderr, and kind 0 is any other event as JSON.

use std::io::{self, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::pin::pin;

use anyhow::{Context, Result};
use bytes::{Buf, Bytes};
use futures::channel::mpsc;
use futures::{SinkExt, StreamExt, stream};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg};
use sandbridge_protocol::{Action, Call, Event, Failure, SandboxId, Signal};
use sandbridge_service::{Body, Events, check};
use serde::Deserialize;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Interest};
use tokio::net::UnixStream;
use tokio::net::unix::{ReadHalf, WriteHalf};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::platform::stop_signal;
use crate::router::Router;
use crate::settings::Config;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    sandbox: SandboxId,
    action: Action,
    must_exist: bool,
}

/// The part of a request that is needed to find the next one, even if the rest is wrong.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Extent {
    input_size: usize,
}

pub async fn serve_parent(config: Config) -> Result<()> {
    let mut parent = connection(io::stdin().as_fd().try_clone_to_owned()?)?;
    let mut stop = pin!(stop_signal()?);
    let chain = config.chain();
    Router::run(config, chain, async |router| {
        let (tasks, closing) = (TaskTracker::new(), CancellationToken::new());
        loop {
            let passed = tokio::select! {
                passed = receive_socket(&parent) => passed.context("stdin must be a socket")?,
                _ = &mut stop => None,
            };
            let Some(socket) = passed else { break };
            let conversing = converse(router.clone(), connection(socket)?);
            tasks.spawn_local(closing.clone().run_until_cancelled_owned(conversing));
            // The parent keeps its copy until it hears this, since macOS may close a socket that is only in transit.
            let _ = parent.write_all(b"+").await;
        }
        closing.cancel();
        tasks.close();
        tasks.wait().await;
        Ok(())
    })
    .await
}

fn connection(socket: OwnedFd) -> io::Result<UnixStream> {
    fcntl_setfd(&socket, FdFlags::CLOEXEC)?;
    rustix::io::ioctl_fionbio(&socket, true)?;
    UnixStream::from_std(socket.into())
}

/// Waits for the next socket that `parent` passes. Gives `None` once it has gone.
async fn receive_socket(parent: &UnixStream) -> io::Result<Option<OwnedFd>> {
    let receive = || {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut passed = RecvAncillaryBuffer::new(&mut space);
        let flags = cfg_select! {
            target_os = "linux" => RecvFlags::CMSG_CLOEXEC,
            _ => RecvFlags::empty(),
        };
        recvmsg(parent, &mut [IoSliceMut::new(&mut [0])], &mut passed, flags)?;
        Ok(passed.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut sockets) => sockets.next(),
            _ => None,
        }))
    };
    parent.async_io(Interest::READABLE, receive).await
}

/// Answers the requests on one connection, until it closes.
async fn converse(router: Router, mut socket: UnixStream) -> io::Result<()> {
    let (reader, mut writer) = socket.split();
    let mut reader = BufReader::new(reader);
    loop {
        let mut line = Vec::new();
        reader.read_until(b'\n', &mut line).await?;
        let Extent { input_size } = serde_json::from_slice(&line)?;
        let (pieces, input) = mpsc::channel(0);
        let events = start(&router, &line, Body::streamed(input.map(Ok)))
            .unwrap_or_else(|failure| stream::iter([Event::Failed(failure)]).boxed_local());

        let answered = CancellationToken::new();
        let listening = async {
            read_input(&mut reader, input_size, pieces).await?;
            match answered.run_until_cancelled(reader.fill_buf()).await {
                Some(Ok([]) | Err(_)) => Err(io::ErrorKind::UnexpectedEof.into()),
                _ => Ok(()),
            }
        };
        let answering =
            async { write_events(&mut writer, events).await.inspect(|()| answered.cancel()) };
        tokio::try_join!(listening, answering)?;
    }
}

fn start(router: &Router, request: &[u8], input: Body) -> Result<Events, Failure> {
    let Request { sandbox, action, must_exist } =
        serde_json::from_slice(request).map_err(|error| Failure::invalid(error.to_string()))?;
    let mut call = Call { must_exist, ..Call::new(sandbox, action) };
    check(&mut call, &router.machine.config.shared)?;
    Ok(router.call_with(call, input))
}

/// Reads all `size` bytes of a request's input, whether or not its call takes them.
async fn read_input(
    reader: &mut BufReader<ReadHalf<'_>>,
    mut size: usize,
    mut pieces: mpsc::Sender<Bytes>,
) -> io::Result<()> {
    while size > 0 {
        let wanted = size.min(Signal::PIECE);
        let mut piece = Vec::with_capacity(wanted);
        if reader.take(wanted as u64).read_to_end(&mut piece).await? < wanted {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        size -= wanted;
        let _ = pieces.send(piece.into()).await;
    }
    Ok(())
}

async fn write_events(writer: &mut WriteHalf<'_>, mut events: Events) -> io::Result<()> {
    while let Some(event) = events.next().await {
        let is_last = event.is_last();
        let (kind, data) = match event {
            Event::Bytes { stream, data } => (stream as u8 + 1, data),
            Event::Image(_) | Event::Done(_) | Event::Failed(_) => {
                (0, serde_json::to_vec(&event)?.into())
            }
            _ => continue,
        };
        let length = u32::try_from(data.len()).map_err(io::Error::other)?.to_be_bytes();
        writer.write_all_buf(&mut Buf::chain(&[kind][..], &length[..]).chain(data)).await?;
        if is_last {
            break;
        }
    }
    Ok(())
}
