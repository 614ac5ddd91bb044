//! One end of a WebSocket, whose messages go to and from the other side of the sandbox's wall.

use std::io;
use std::pin::pin;
use std::time::Duration;

use bytes::Bytes;
use futures::channel::mpsc;
use futures::future::{Either, select};
use futures::{SinkExt, Stream, StreamExt};
use sandbridge_protocol::guest::{Message, MessageKind};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::timeout;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message as Frame;
pub use tokio_tungstenite::tungstenite::handshake::client::generate_key;
pub use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
pub use tokio_tungstenite::tungstenite::protocol::Role;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, WebSocketConfig};

/// How long the peer has to answer our closing of the connection.
const CLOSING: Duration = Duration::from_secs(2);

/// Carries messages until either side ends. `socket` has been upgraded already.
/// The messages in `to_send` are sent on it, and those that come from it go to `received`. Both are encoded.
pub async fn relay(
    socket: impl AsyncRead + AsyncWrite + Unpin,
    role: Role,
    to_send: impl Stream<Item = io::Result<Bytes>> + Unpin,
    mut received: mpsc::Sender<io::Result<Bytes>>,
) {
    let limits = WebSocketConfig::default().max_message_size(Some(Message::MAX_BYTES));
    let (mut writer, mut reader) =
        WebSocketStream::from_raw_socket(socket, role, Some(limits)).await.split();
    let sending = async {
        let mut messages = pin!(Message::all_in(to_send));
        loop {
            let message = messages.next().await?.ok()?;
            let is_last = message.kind == MessageKind::Close;
            writer.send(to_frame(message)?).await.ok()?;
            if is_last {
                return Some(());
            }
        }
    };
    let receiving = async {
        while let Some(Ok(frame)) = reader.next().await {
            if let Some(message) = from_frame(frame) {
                // If nobody reads these any more, `sending` is about to end too.
                let _ = received.send(Ok(message.encoded().into())).await;
            }
        }
    };
    if let Either::Left((Some(()), receiving)) = select(pin!(sending), pin!(receiving)).await {
        let _ = timeout(CLOSING, receiving).await;
    }
}

fn to_frame(message: Message) -> Option<Frame> {
    Some(match message.kind {
        MessageKind::Text => Frame::text(String::from_utf8(message.data).ok()?),
        MessageKind::Binary => Frame::binary(message.data),
        MessageKind::Close => Frame::Close(
            message
                .code_and_reason()
                .map(|(code, reason)| CloseFrame { code: code.into(), reason: reason.into() }),
        ),
    })
}

/// Gives `None` for a ping or a pong, which each end answers by itself.
fn from_frame(frame: Frame) -> Option<Message> {
    let (kind, data) = match frame {
        Frame::Text(text) => (MessageKind::Text, text.as_bytes().to_vec()),
        Frame::Binary(bytes) => (MessageKind::Binary, bytes.into()),
        Frame::Close(Some(CloseFrame { code, reason })) => {
            return Some(Message::close(code.into(), &reason));
        }
        Frame::Close(None) => (MessageKind::Close, Vec::new()),
        Frame::Ping(_) | Frame::Pong(_) | Frame::Frame(_) => return None,
    };
    Some(Message { kind, data })
}
