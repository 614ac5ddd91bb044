//! A WebSocket to an allowed host, through the runtime's own.

use std::cell::Cell;
use std::pin::pin;
use std::rc::Rc;

use futures::channel::mpsc;
use futures::{FutureExt, StreamExt, stream};
use sandbridge_protocol::guest::{Message, MessageKind};
use sandbridge_service::Body;
use web_sys::BinaryType;
use worker::{WebSocket, WebsocketEvent};

/// The codes by which the runtime says that a connection closed with no code, or with no closing message.
const NO_CODE: u16 = 1005;
const BROKEN: u16 = 1006;

/// Sends the encoded messages in `to_send` on `socket`, and gives those that come from it, for as long as they are read.
pub fn relay(socket: WebSocket, to_send: Body) -> Body {
    let (sender, received) = mpsc::unbounded::<Vec<u8>>();
    let unread = Rc::new(Cell::new(0));
    let counted = Rc::clone(&unread);
    let received = received.map(move |message| {
        counted.update(|bytes| bytes - message.len());
        Ok(message.into())
    });
    let relaying = async move {
        socket.as_ref().set_binary_type(BinaryType::Arraybuffer);
        tokio::select! {
            _ = receive(&socket, sender, &unread) => {}
            _ = send(&socket, to_send) => {}
        }
        let _ = socket.close::<&str>(None, None);
    };
    Body::streamed(stream::select(received, relaying.into_stream().filter_map(async |()| None)))
}

/// The runtime cannot slow a server down, so the connection is closed if the sandbox falls too far behind.
async fn receive(
    socket: &WebSocket,
    sender: mpsc::UnboundedSender<Vec<u8>>,
    unread: &Cell<usize>,
) -> Option<()> {
    let mut events = socket.events().ok()?;
    socket.accept().ok()?;
    loop {
        let message = match events.next().await?.ok()? {
            WebsocketEvent::Message(event) => match event.text() {
                Some(text) => Message { kind: MessageKind::Text, data: text.into_bytes() },
                None => Message { kind: MessageKind::Binary, data: event.bytes()? },
            },
            WebsocketEvent::Close(event) => match event.code() {
                BROKEN => return None,
                NO_CODE => Message { kind: MessageKind::Close, data: Vec::new() },
                code => Message::close(code, &event.reason()),
            },
        };
        let encoded = message.encoded();
        unread.update(|bytes| bytes + encoded.len());
        (unread.get() <= 2 * Message::MAX_BYTES).then(|| sender.unbounded_send(encoded))?.ok()?;
    }
}

async fn send(socket: &WebSocket, to_send: Body) -> Option<()> {
    let mut messages = pin!(Message::all_in(to_send));
    loop {
        let message = messages.next().await?.ok()?;
        match message.kind {
            MessageKind::Text => socket.send_with_str(str::from_utf8(&message.data).ok()?).ok()?,
            MessageKind::Binary => socket.send_with_bytes(&message.data).ok()?,
            MessageKind::Close => {
                let (code, reason) = message.code_and_reason().unzip();
                return socket.close(code, reason).ok();
            }
        }
    }
}
