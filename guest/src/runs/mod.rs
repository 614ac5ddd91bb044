//! The runs that have begun and not ended.

mod events;
mod input;
mod run;

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use sandbridge_protocol::Uuid;
use sandbridge_protocol::guest::Observation;
use tokio::time::Instant;

use crate::process::{Process, ProcessTree, Processes};
pub use events::{Events, Listener};
pub use input::Input;
pub use run::Run;

pub struct Runs {
    processes: Rc<Processes>,
    /// The runs that have not ended, oldest first.
    open: RefCell<Vec<Rc<Run>>>,
    /// The runs that have been cancelled since the last one began. No result has told of them.
    cancelled: RefCell<Vec<Rc<Run>>>,
    last_end: Cell<Instant>,
}

impl Runs {
    pub fn new(processes: Rc<Processes>) -> Self {
        Self {
            processes,
            open: RefCell::default(),
            cancelled: RefCell::default(),
            last_end: Instant::now().into(),
        }
    }

    pub fn open(&self, run: &Rc<Run>) {
        self.cancelled.take();
        self.open.borrow_mut().push(Rc::clone(run));
    }

    pub fn close(&self, run: &Rc<Run>) {
        self.open.borrow_mut().retain(|open| !Rc::ptr_eq(open, run));
        if run.has_observed(Observation::Cancelled) {
            self.cancelled.borrow_mut().push(Rc::clone(run));
        }
        self.last_end.set(Instant::now());
    }

    /// The runs whose code is running, or was until it was cancelled.
    pub fn unfinished(&self) -> Vec<Rc<Run>> {
        let mut runs = [&self.cancelled, &self.open].map(|runs| runs.borrow().clone()).concat();
        runs.retain(|run| run.tree().is_some());
        runs
    }

    pub fn is_empty(&self) -> bool {
        self.open.borrow().is_empty()
    }

    /// Whether any tree that has run code still exists.
    /// An idle interpreter counts, since it may have threads or timers.
    pub fn has_any_process(&self) -> bool {
        self.processes.trees().iter().any(|tree| tree.has_run_code.get())
    }

    pub fn idle_for(&self) -> Duration {
        if self.is_empty() { self.last_end.get().elapsed() } else { Duration::ZERO }
    }

    /// The oldest open run that `wanted` accepts.
    pub fn find(&self, wanted: impl Fn(&Run) -> bool) -> Option<Rc<Run>> {
        self.open.borrow().iter().find(|run| wanted(run)).cloned()
    }

    /// Whether every open run but `run` has become a job. That holds too if there is no other.
    pub fn are_others_all_jobs(&self, run: &Run) -> bool {
        self.find(|other| other.id != run.id && other.job().is_none()).is_none()
    }

    pub fn owner_of(&self, tree: &Rc<ProcessTree>) -> Option<Rc<Run>> {
        self.find(|run| run.tree().is_some_and(|own| Rc::ptr_eq(&own, tree)))
    }

    /// Stops the open runs that `wanted` accepts.
    pub fn stop(&self, wanted: impl Fn(&Run) -> bool) {
        let open = self.open.borrow();
        open.iter().filter(|run| wanted(run)).for_each(|run| run.stop(Observation::Stopped));
    }

    pub fn cancel(&self, id: Uuid) {
        if let Some(run) = self.find(|run| run.id == id) {
            run.stop(Observation::Cancelled);
        }
    }

    /// Gives `bytes` to the run's pipe, unless the run has ended.
    pub async fn feed(&self, id: Uuid, bytes: &[u8]) {
        if let Some(run) = self.find(|run| run.id == id) {
            run.feed(bytes).await;
        }
    }

    /// The processes that have outlived their runs, in the trees that `wanted` accepts.
    pub fn leftovers(&self, wanted: impl Fn(&ProcessTree) -> bool) -> Vec<Process> {
        let mut trees = self.processes.trees();
        trees.retain(|tree| {
            tree.has_run_code.get() && wanted(tree) && self.owner_of(tree).is_none()
        });
        let table = (!trees.is_empty()).then(|| self.processes.table());
        table.iter().flat_map(|table| trees.iter().flat_map(|tree| tree.followers(table))).collect()
    }
}
