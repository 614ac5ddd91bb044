//! `/tmp`, which all runs share and which is emptied when none is going.

use std::cell::RefCell;
use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;
use std::rc::Rc;

use crate::process::Tree;
use crate::tree;

pub struct SharedTmp {
    /// What was there at the start: the way to the user's mounts. `None` if `/tmp` is not ours.
    fixtures: Option<HashSet<PathBuf>>,
    /// A live interpreter is a program still running, so what its cells have seen stays with it.
    kept: RefCell<Vec<(Rc<Tree>, Vec<PathBuf>)>>,
}

impl SharedTmp {
    pub fn new(is_ours: bool) -> Self {
        Self { fixtures: is_ours.then(|| list().collect()), kept: RefCell::default() }
    }

    /// What the code has put there.
    pub fn entries(&self) -> Vec<PathBuf> {
        let Some(fixtures) = &self.fixtures else { return Vec::new() };
        list().filter(|path| !fixtures.contains(path)).collect()
    }

    pub fn keep_for(&self, interpreter: &Rc<Tree>) {
        let mut kept = self.kept.borrow_mut();
        kept.retain(|(owner, _)| !Rc::ptr_eq(owner, interpreter));
        kept.push((Rc::clone(interpreter), self.entries()));
    }

    pub fn empty(&self) {
        let mut kept = self.kept.borrow_mut();
        kept.retain(|(owner, _)| owner.is_running());
        let kept: HashSet<_> = kept.iter().flat_map(|(_, paths)| paths).collect();
        for path in self.entries().iter().filter(|path| !kept.contains(path)) {
            let _ = tree::remove(path);
        }
    }
}

fn list() -> impl Iterator<Item = PathBuf> {
    fs::read_dir("/tmp").into_iter().flatten().flatten().map(|entry| entry.path())
}
