//! The runs that are open: their events, what stops them, and what they have asked of the host.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap, VecDeque};
use std::rc::Rc;
use std::time::Duration;

use http::Request;
use hyper::body::Incoming;
use sandbridge_protocol::Token;
use sandbridge_protocol::guest::{Ask, GuestEvent, Hint, Observation, RunRequest};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::process::Tree;

pub struct Run {
    id: Token,
    pub request: RunRequest,
    pub started: Instant,
    events: mpsc::UnboundedSender<GuestEvent>,
    stop: CancellationToken,
    observed: RefCell<Vec<Observation>>,
    hints: RefCell<BTreeSet<Hint>>,
    /// The processes that this run answers for.
    pub tree: RefCell<Option<Rc<Tree>>>,
}

impl Run {
    pub fn send(&self, event: GuestEvent) {
        // A run outlives a host that has stopped listening: its deadline still ends it.
        let _ = self.events.send(event);
    }

    pub fn observe(&self, observation: Observation) {
        let mut observed = self.observed.borrow_mut();
        if !observed.contains(&observation) {
            observed.push(observation);
        }
    }

    pub fn take_observed(&self) -> Vec<Observation> {
        self.observed.take()
    }

    pub fn hint(&self, hint: Hint) {
        self.hints.borrow_mut().insert(hint);
    }

    pub fn take_hints(&self) -> BTreeSet<Hint> {
        self.hints.take()
    }

    pub fn stop(&self, reason: Observation) {
        if !self.is_stopped() {
            self.observe(reason);
            self.stop.cancel();
        }
    }

    pub fn is_stopped(&self) -> bool {
        self.stop.is_cancelled()
    }

    /// Waits for the deadline, a cancellation or a limit. Safe to cancel.
    pub async fn stopped(&self) {
        let timeout = Duration::from_millis(self.request.timeout_ms.min(u32::MAX.into()));
        tokio::select! {
            () = self.stop.cancelled() => {}
            () = sleep_until(self.started + timeout) => self.stop(Observation::TimedOut),
        }
    }
}

/// The host's answer. Its request stays open until this is dropped, so its body can be streamed.
pub struct Answer {
    pub request: Request<Incoming>,
    pub unfinished: DropGuard,
}

#[derive(Default)]
pub struct Runs {
    open: RefCell<Vec<Rc<Run>>>,
    /// A cancellation can overtake its run on the way here.
    cancelled_early: RefCell<VecDeque<Token>>,
    asks: RefCell<HashMap<u64, oneshot::Sender<Answer>>>,
    last_ask: Cell<u64>,
}

impl Runs {
    const REMEMBERED_CANCELLATIONS: usize = 64;

    pub fn open(
        &self,
        id: Token,
        request: RunRequest,
    ) -> (Rc<Run>, mpsc::UnboundedReceiver<GuestEvent>) {
        let (events, receiver) = mpsc::unbounded_channel();
        let run = Rc::new(Run {
            id,
            request,
            started: Instant::now(),
            events,
            stop: CancellationToken::new(),
            observed: RefCell::default(),
            hints: RefCell::default(),
            tree: RefCell::default(),
        });
        if self.cancelled_early.borrow().contains(&id) {
            run.stop(Observation::Cancelled);
        }
        self.open.borrow_mut().push(Rc::clone(&run));
        (run, receiver)
    }

    pub fn close(&self, run: &Rc<Run>) {
        self.open.borrow_mut().retain(|open| !Rc::ptr_eq(open, run));
    }

    pub fn count(&self) -> usize {
        self.open.borrow().len()
    }

    /// The newest open run that `wanted` accepts.
    pub fn find(&self, wanted: impl Fn(&Run) -> bool) -> Option<Rc<Run>> {
        self.open.borrow().iter().rfind(|run| wanted(run)).cloned()
    }

    pub fn answering_for(&self, tree: &Rc<Tree>) -> Option<Rc<Run>> {
        self.find(|run| run.tree.borrow().as_ref().is_some_and(|own| Rc::ptr_eq(own, tree)))
    }

    pub fn cancel(&self, id: Token) {
        if let Some(run) = self.find(|run| run.id == id) {
            return run.stop(Observation::Cancelled);
        }
        let mut early = self.cancelled_early.borrow_mut();
        early.truncate(Self::REMEMBERED_CANCELLATIONS);
        early.push_front(id);
    }

    pub fn ask(&self, run: &Run, ask: Ask) -> oneshot::Receiver<Answer> {
        let id = self.last_ask.get() + 1;
        self.last_ask.set(id);
        let (sender, receiver) = oneshot::channel();
        let mut asks = self.asks.borrow_mut();
        asks.retain(|_, waiting| !waiting.is_closed());
        asks.insert(id, sender);
        run.send(GuestEvent::Ask { id, ask });
        receiver
    }

    /// Hands an answer to whoever asked, and returns when they have read it.
    pub async fn answer(&self, id: u64, request: Request<Incoming>) {
        let finished = CancellationToken::new();
        let answer = Answer { request, unfinished: finished.clone().drop_guard() };
        let asker = self.asks.borrow_mut().remove(&id);
        if asker.is_some_and(|asker| asker.send(answer).is_ok()) {
            finished.cancelled().await;
        }
    }
}
