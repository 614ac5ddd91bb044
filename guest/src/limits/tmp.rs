//! `/tmp`, which all runs share. Where it must be fresh, it is emptied when none is going.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use sandbridge_protocol::guest::Setup;

use crate::dir_tree;
use crate::process::ProcessTree;

/// A directory can change again within this long and keep its time.
const CLOCK_TICK: Duration = Duration::from_millis(50);

pub struct SharedTmp {
    /// What was there at the start: the way to the user's mounts. `None` if `/tmp` is not ours.
    fixtures: Option<HashSet<PathBuf>>,
    is_emptied: bool,
    /// A live interpreter is a program still running, so what its cells have seen stays with it.
    kept: RefCell<Vec<(Rc<ProcessTree>, Vec<PathBuf>)>>,
    /// The directory's time when all in it was last found to be kept.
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

    /// What the code has put there.
    pub(super) fn entries(&self) -> Vec<PathBuf> {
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

    /// Listing it is slow when it holds many files.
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
