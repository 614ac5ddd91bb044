//! The maker of one call, as seen by the session that performs it.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::hash_map::{Entry, HashMap};
use std::io;
use std::rc::Rc;

use bytes::Bytes;
use futures::stream;
use sandbridge_protocol::guest::{Cause, Refusal};
use sandbridge_protocol::{Event, Failure, Notice, Outcome, Signal};
use serde_json::value::RawValue;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{Body, Emitter};

type Answer = Result<Box<RawValue>, String>;

/// A session's handle on one call: it sends events, collects notices, and receives signals.
pub struct Caller {
    pub events: Emitter,
    pub(crate) cancellation: CancellationToken,
    notices: RefCell<Vec<Notice>>,
    /// The reason for the call's first failed download.
    download_failure: OnceCell<String>,
    has_finished: Cell<bool>,
    /// Where pieces of input go, each with its offset, once the call has asked for them.
    input: OnceCell<mpsc::Sender<(u64, Bytes)>>,
    /// The `mcp.call`s that await the caller's answer, by id. `None` if the caller has no MCP servers to offer.
    asks: Option<RefCell<HashMap<u64, oneshot::Sender<Answer>>>>,
}

impl Caller {
    /// How many notices of one kind a call keeps, since a sandbox can cause any number.
    const MAX_NOTICES_OF_A_KIND: usize = 3;

    pub(crate) fn new(events: Emitter, answers_asks: bool) -> Self {
        let cancellation = CancellationToken::new();
        let asks = answers_asks.then(RefCell::default);
        Self {
            events,
            cancellation,
            notices: RefCell::default(),
            download_failure: OnceCell::new(),
            has_finished: Cell::new(false),
            input: OnceCell::new(),
            asks,
        }
    }

    /// Makes a placeholder caller, for work that no call has asked for.
    pub(crate) fn nobody() -> Rc<Self> {
        Rc::new(Self { has_finished: true.into(), ..Self::new(Emitter::channel().0, false) })
    }

    pub(crate) fn finish(&self, result: Result<Outcome, Failure>) {
        self.has_finished.set(true);
        self.events.emit(result.into());
    }

    pub(crate) fn has_finished(&self) -> bool {
        self.has_finished.get()
    }

    pub(crate) fn cancel_on_drop(&self) -> DropGuard {
        self.cancellation.clone().drop_guard()
    }

    pub fn notice(&self, notice: Notice) {
        let mut notices = self.notices.borrow_mut();
        let alike = notices.iter().filter(|other| other.kind == notice.kind).count();
        if alike < Self::MAX_NOTICES_OF_A_KIND && !notices.contains(&notice) {
            notices.push(notice);
        }
    }

    pub(crate) fn fail_download(&self, notice: Notice) {
        self.download_failure.get_or_init(|| notice.message.clone());
        self.notice(notice);
    }

    /// Replaces the installer's message in `refusal` with the reason for the first failed download, if any. Installers
    /// misreport an index that they could not read as a missing package.
    pub(crate) fn with_real_cause(&self, mut refusal: Refusal) -> Refusal {
        if let (Some(Cause::Install { said, .. }), Some(cause)) =
            (refusal.cause.as_deref_mut(), self.download_failure.get())
        {
            said.clone_from(cause);
        }
        refusal
    }

    pub(crate) fn take_notices(&self) -> Vec<Notice> {
        self.notices.take()
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.cancellation.is_cancelled()
    }

    /// Awaits `work`, or returns `None` if the call is cancelled first.
    pub(crate) async fn unless_cancelled<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.cancellation.run_until_cancelled(work).await
    }

    /// Asks the caller for the call's input. Reading it fails if a piece has been lost on the way.
    pub(crate) fn input(&self) -> Body {
        let (sender, pieces) = mpsc::channel(1);
        self.input.get_or_init(|| sender);
        self.events.emit(Event::WantsInput);
        Body::streamed(stream::try_unfold((pieces, 0), async |(mut pieces, expected)| match pieces
            .recv()
            .await
        {
            Some((offset, data)) if offset == expected => {
                let next = offset + data.len() as u64;
                Ok((!data.is_empty()).then_some((data, (pieces, next))))
            }
            _ => Err(io::Error::other("a piece of the input was lost")),
        }))
    }

    pub(crate) async fn signal(&self, signal: Signal) {
        match signal {
            Signal::Cancel => self.cancellation.cancel(),
            Signal::Input { offset, data } => {
                if let Some(input) = self.input.get() {
                    // This fails once the call has no more use for its input.
                    let _ = input.send((offset, data)).await;
                }
            }
            Signal::Answer { ask, result } => {
                if let Some(asker) =
                    self.asks.as_ref().and_then(|asks| asks.borrow_mut().remove(&ask))
                {
                    let checked =
                        |json| RawValue::from_string(json).map_err(|error| error.to_string());
                    let _ = asker.send(result.and_then(checked));
                }
            }
        }
    }

    pub(crate) async fn ask(&self, id: u64, request: String) -> Answer {
        let asks = self.asks.as_ref().ok_or(
            "MCP calls from code are off. They need `sandbridge mcp --mcp-config FILE` on the user's machine",
        )?;
        let (asker, answer) = oneshot::channel();
        match asks.borrow_mut().entry(id) {
            Entry::Vacant(place) => place.insert(asker),
            Entry::Occupied(_) => return Err("that request is already open".to_owned()),
        };
        self.events.emit(Event::Ask { id, request });
        answer.await.map_err(|_| "the request was abandoned")?
    }
}
