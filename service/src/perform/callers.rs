//! Tracks the calls under way in one process, so that a signal can be delivered to the right one.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::{Rc, Weak};
use std::time::Duration;

use futures::StreamExt;
use sandbridge_protocol::{Event, Failure, SandboxKey, Signal, Uuid};

use crate::platform::Runtime;
use crate::{Caller, Emitter, Events, ReceivedCall};

/// How many finished calls, and how many early cancellations, are remembered.
const REMEMBERED: usize = 64;
/// How long a cancellation that arrives before its call is remembered.
const HEAD_START: Duration = Duration::from_secs(10);

/// The registry of one process's calls.
pub struct Callers {
    runtime: Rc<dyn Runtime>,
    /// The calls, newest first. The last few finished ones stay, so that a late cancellation is recognised as late.
    known: RefCell<VecDeque<Known>>,
    /// The ids of calls that were cancelled before they arrived, each with the time at which that lapses.
    cancelled_early: RefCell<VecDeque<(Uuid, u64)>>,
}

/// A call that is under way or has recently finished.
struct Known {
    sandbox: SandboxKey,
    id: Uuid,
    caller: Weak<Caller>,
}

impl Callers {
    pub(crate) fn new(runtime: Rc<dyn Runtime>) -> Self {
        Self { runtime, known: RefCell::default(), cancelled_early: RefCell::default() }
    }

    /// Registers a call, and returns both ends of its events. Dropping the events before the last cancels it.
    pub(crate) fn admit(&self, received: &ReceivedCall) -> Result<(Rc<Caller>, Events), Failure> {
        let call = &received.call;
        let is_twin = |other: &Rc<Caller>| !other.has_finished();
        if self.find(Some(&received.key()), call.id).iter().flatten().any(is_twin) {
            return Err(Failure::invalid(format!(
                "a call with the id {} is under way, so this one was not run. Give each call its own id",
                call.id
            )));
        }
        let (emitter, events) = Emitter::channel();
        emitter.emit(Event::Accepted);
        let caller = Rc::new(Caller::new(emitter, call.answers_asks));
        if self.take_early_cancellation(call.id) {
            caller.cancellation.cancel();
        }
        let mut known = self.known.borrow_mut();
        let mut finished = 0;
        known.retain(|other| {
            let is_open = other.caller.strong_count() > 0;
            finished += usize::from(!is_open);
            is_open || finished <= REMEMBERED
        });
        let sandbox = received.key();
        let id = call.id;
        known.push_front(Known { sandbox, id, caller: Rc::downgrade(&caller) });
        let cancel_on_drop = caller.cancel_on_drop();
        Ok((caller, events.inspect(move |_| _ = &cancel_on_drop).boxed_local()))
    }

    /// Delivers `signal` to the call with the id `call`. If `sandbox` is `None`, the call may be in any sandbox.
    pub async fn signal(&self, sandbox: Option<&SandboxKey>, call: Uuid, signal: &Signal) {
        let found = self.find(sandbox, call);
        for caller in found.iter().flatten() {
            caller.signal(signal.clone()).await;
        }
        if found.is_empty() && *signal == Signal::Cancel {
            let mut early = self.cancelled_early.borrow_mut();
            early.truncate(REMEMBERED);
            early.push_front((call, self.runtime.after(HEAD_START)));
        }
    }

    pub(crate) fn cancel_all(&self, sandbox: &SandboxKey) {
        let known = self.known.borrow();
        let callers = known.iter().filter(|call| call.sandbox == *sandbox);
        callers
            .filter_map(|call| call.caller.upgrade())
            .for_each(|caller| caller.cancellation.cancel());
    }

    /// Finds the known calls with this id. An entry is `None` if its call is over.
    fn find(&self, sandbox: Option<&SandboxKey>, id: Uuid) -> Vec<Option<Rc<Caller>>> {
        let known = self.known.borrow();
        let is_meant =
            |call: &&Known| call.id == id && sandbox.is_none_or(|sandbox| *sandbox == call.sandbox);
        known.iter().filter(is_meant).map(|call| call.caller.upgrade()).collect()
    }

    fn take_early_cancellation(&self, id: Uuid) -> bool {
        let mut early = self.cancelled_early.borrow_mut();
        let counts = early.iter().any(|(call, until)| *call == id && self.runtime.now() < *until);
        early.retain(|(call, _)| *call != id);
        counts
    }
}
