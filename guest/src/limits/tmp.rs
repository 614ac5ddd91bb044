//! `/tmp`, which all runs share. Unless the setup keeps it, it is emptied whenever no run is going.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use sandbridge_protocol::guest::Setup;

use crate::dir_tree;
use crate::process::ProcessTree;

/// The precision of file times. A directory can change again within this long and keep the same modification time.
const CLOCK_TICK: Duration = Duration::from_millis(50);

pub struct SharedTmp {
    /// The entries that were there at the start, which lead to the user's mounts.
    /// `None` if `/tmp` is not the sandbox's own.
    fixtures: Option<HashSet<PathBuf>>,
    is_emptied: bool,
    /// The entries to keep for each live interpreter.
    /// It is a program that is still running, so what its cells have seen in `/tmp` stays until it ends.
    kept: RefCell<Vec<(Rc<ProcessTree>, Vec<PathBuf>)>>,
    /// The modification time that `/tmp` had when it was last found to hold nothing to remove.
    settled_at: Cell<Option<SystemTime>>,
}

impl SharedTmp {
    pub(super) fn new(setup: &Setup) -> Self {
        Self {
            fixtures: setup.own_tmp.then(|| list().collect()),
            is_emptied: setup.own_tmp && !setup.keeps_tmp,
            kept: RefCell::default(),
            settled_at: Cell::new(None),
        }
    }

    /// The entries that the code has put in `/tmp`.
    pub fn entries(&self) -> Vec<PathBuf> {
        let Some(fixtures) = &self.fixtures else { return Vec::new() };
        list().filter(|path| !fixtures.contains(path)).collect()
    }

    pub fn keep_for(&self, interpreter: &Rc<ProcessTree>) {
        let is_known = self.kept.borrow().iter().any(|(owner, _)| Rc::ptr_eq(owner, interpreter));
        if self.is_emptied && !(is_known && self.is_settled()) {
            let mut kept = self.kept.borrow_mut();
            kept.retain(|(owner, _)| !Rc::ptr_eq(owner, interpreter));
            kept.push((Rc::clone(interpreter), self.entries()));
        }
    }

    pub fn empty(&self) {
        if !self.is_emptied || self.is_settled() {
            return;
        }
        let changed_at = last_change().filter(|at| at.elapsed().is_ok_and(|age| age > CLOCK_TICK));
        let mut kept = self.kept.borrow_mut();
        kept.retain(|(owner, _)| owner.is_running());
        let kept: HashSet<_> = kept.iter().flat_map(|(_, paths)| paths).collect();
        for path in self.entries().iter().filter(|path| !kept.contains(path)) {
            let _ = dir_tree::remove(path);
        }
        self.settled_at.set(changed_at);
    }

    /// Whether there is certainly nothing to remove.
    /// This avoids listing `/tmp`, which is slow when it holds many files.
    fn is_settled(&self) -> bool {
        self.settled_at.get().is_some_and(|at| last_change() == Some(at))
            && self.kept.borrow().iter().all(|(owner, _)| owner.is_running())
    }
}

fn last_change() -> Option<SystemTime> {
    fs::metadata("/tmp").and_then(|tmp| tmp.modified()).ok()
}

fn list() -> impl Iterator<Item = PathBuf> {
    fs::read_dir("/tmp").into_iter().flatten().flatten().map(|entry| entry.path())
}
