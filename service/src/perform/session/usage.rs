//! Whether a session is busy, and since when it has been idle.

use std::cell::Cell;
use std::rc::Rc;

use crate::platform::Runtime;

pub struct Usage {
    runtime: Rc<dyn Runtime>,
    calls_under_way: Cell<usize>,
    last_used: Cell<u64>,
}

impl Usage {
    pub fn new(runtime: Rc<dyn Runtime>) -> Rc<Self> {
        Rc::new(Self {
            last_used: Cell::new(runtime.now()),
            calls_under_way: Cell::new(0),
            runtime,
        })
    }

    /// Counts the session as busy until the result is dropped.
    pub fn begin(self: &Rc<Self>) -> Busy {
        self.calls_under_way.update(|count| count + 1);
        Busy(Rc::clone(self))
    }

    /// When the last call ended, or `None` during one.
    pub fn idle_since(&self) -> Option<u64> {
        (self.calls_under_way.get() == 0).then(|| self.last_used.get())
    }

    pub fn set_last_used(&self, time: u64) {
        self.last_used.set(time);
    }
}

/// Keeps a session from counting as idle.
pub struct Busy(Rc<Usage>);

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.calls_under_way.update(|count| count - 1);
        self.0.last_used.set(self.0.runtime.now());
    }
}
