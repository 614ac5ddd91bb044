//! The socket to a live interpreter, which is its descriptor 3.
//!
//! We send `KIND LENGTH NUMBER...`, a line end, and a body of that length: Python can read that without importing
//! anything. The interpreter sends one [`Message`] a line, as JSON.

use std::path::PathBuf;
use std::rc::Rc;

use futures::StreamExt;
use sandbridge_protocol::guest::{Hint, Loss, Lost};
use sandbridge_protocol::{Exception, Image};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::net::UnixStream;
use tokio::net::unix::OwnedReadHalf;
use tokio::sync::mpsc;
use tokio::task::spawn_local;
use tokio_util::codec::{FramedRead, LinesCodec};

use crate::process::Bystanders;
use crate::runs::Run;

const MAX_MESSAGE: usize = 32 << 20;
const LARGE_MESSAGE: usize = 256 << 10;

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Message {
    /// The first message, with the interpreter's major and minor version.
    Hello {
        version: [u32; 2],
    },
    /// The cell has started, so an interrupt will reach it.
    Started,
    Image(Image),
    /// The files of these modules of the workspace have changed since they were loaded.
    StaleModules {
        names: Vec<String>,
    },
    /// The cell is ending with this exception, whose message lacks `omitted` bytes.
    Raised {
        exception: Box<Exception>,
        omitted: u64,
    },
    /// The cell has failed because an allocation was refused.
    OutOfMemory,
    Hint {
        hint: Hint,
    },
    Ask {
        id: u64,
        /// The request, as JSON.
        request: String,
    },
    Done {
        exit_code: i32,
        value: Option<String>,
        #[serde(default)]
        value_omitted: u64,
    },
    Saved {
        directory: PathBuf,
        failure: Option<Loss>,
    },
    Loading {
        name: String,
    },
    Loaded {
        lost: Vec<Lost>,
        changed: Vec<Lost>,
    },
}

/// One line from the interpreter.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
enum Line {
    /// An earlier cell's thread, task or timer is about to start a process.
    BystanderStarting,
    BystanderStarted {
        pid: Option<i32>,
    },
    #[serde(untagged)]
    Message(Message),
}

/// The connection to one interpreter. Reading and writing each have their own task, so that a stuck interpreter cannot
/// block the code that enforces its deadline.
pub struct Channel {
    inbox: mpsc::Receiver<Message>,
    outbox: mpsc::UnboundedSender<String>,
}

impl Channel {
    /// Starts the two tasks. Messages about bystander processes go straight to `bystanders`, even between cells.
    pub fn new(socket: UnixStream, bystanders: Rc<Bystanders>) -> Self {
        let (reader, mut writer) = socket.into_split();
        let (outbox, mut unsent) = mpsc::unbounded_channel::<String>();
        spawn_local(async move {
            while let Some(message) = unsent.recv().await {
                let _ = writer.write_all(message.as_bytes()).await;
            }
        });
        let (received, inbox) = mpsc::channel(1);
        spawn_local(async move {
            tokio::select! {
                _ = read(reader, &received, &bystanders) => {}
                () = received.closed() => {}
            }
        });
        Self { inbox, outbox }
    }

    /// Waits for the next message. Gives `None` once the interpreter has closed its end or sent something invalid.
    /// Safe to cancel.
    pub async fn receive(&mut self) -> Option<Message> {
        self.inbox.recv().await
    }

    /// Sends a cell to run. `interrupts` is how many interrupts the interpreter has been sent, all for earlier cells.
    /// `memory` is how much it may hold.
    pub fn send_cell(&self, run: &Run, code: &str, interrupts: u64, memory: u64) {
        let input = run.input.borrow().path().unwrap_or_default();
        let body = format!("{}\0{code}", input.display());
        let reset = u8::from(run.request.rules().resets);
        let value_limit = run.request.value_limit;
        let _ = self.outbox.send(format!(
            "cell {} {reset} {value_limit} {interrupts} {memory}\n{body}",
            body.len()
        ));
    }

    /// Tells Python to `save` or `load` its variables, or to `end`.
    pub fn send_request(&self, kind: &str, order: &Value) {
        let body = order.to_string();
        let _ = self.outbox.send(format!("{kind} {}\n{body}", body.len()));
    }

    pub fn send_answer(&self, id: u64, answer: Result<Value, String>) {
        let body =
            answer.map_or_else(|error| json!({"error": error}), |value| json!({"value": value}));
        let body = body.to_string();
        let _ = self.outbox.send(format!("answer {} {id}\n{body}", body.len()));
    }
}

async fn read(
    socket: OwnedReadHalf,
    received: &mpsc::Sender<Message>,
    bystanders: &Bystanders,
) -> Option<()> {
    let mut lines = FramedRead::new(socket, LinesCodec::new_with_max_length(MAX_MESSAGE));
    loop {
        let line = lines.next().await?.ok()?;
        if line.len() > LARGE_MESSAGE {
            // The buffer would otherwise keep its size, which counts toward the sandbox's memory.
            *lines.read_buffer_mut() = lines.read_buffer()[..].into();
        }
        match serde_json::from_str(&line).ok()? {
            Line::BystanderStarting => bystanders.expect_one(),
            Line::BystanderStarted { pid } => bystanders.add(pid),
            Line::Message(message) => received.send(message).await.ok()?,
        }
    }
}
