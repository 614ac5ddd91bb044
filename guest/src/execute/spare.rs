//! At most one interpreter, started ahead of the script that it will run.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use sandbridge_protocol::guest::{Expected, Input, RunRequest};
use tokio::task::spawn_local;
use tokio::time::timeout;

use super::Launcher;
use super::script::{self, Gated};

const LIFE: Duration = Duration::from_secs(90);

pub struct Spare {
    launcher: Rc<Launcher>,
    waiting: RefCell<Option<Waiting>>,
}

/// A spare interpreter, with what is needed to tell whether it suits a run.
struct Waiting {
    gated: Gated,
    kind: Expected,
    packages_stamp: Option<SystemTime>,
}

impl Spare {
    pub fn new(launcher: Rc<Launcher>) -> Rc<Self> {
        Rc::new(Self { launcher, waiting: RefCell::default() })
    }

    pub fn prepare(self: &Rc<Self>, kind: Expected) {
        let packages_stamp = self.launcher.layout.packages_stamp(kind.language);
        let Some(gated) = Gated::start(&self.launcher, kind) else { return };
        let spare = Rc::clone(self);
        let tree = Rc::clone(&gated.child.tree);
        self.waiting.replace(Some(Waiting { gated, kind, packages_stamp }));
        spawn_local(async move {
            let _ = timeout(LIFE, tree.exited()).await;
            spare
                .waiting
                .borrow_mut()
                .take_if(|waiting| Rc::ptr_eq(&waiting.gated.child.tree, &tree));
        });
    }

    /// Takes the spare if it is as good as a fresh start for `request`, and otherwise discards it.
    pub fn take(&self, request: &RunRequest) -> Option<Gated> {
        let Waiting { gated, kind, packages_stamp } = self.waiting.take()?;
        let suits = Some(kind) == script::kind_of(request)
            && request.input == Input::Empty
            && gated.child.tree.is_running()
            && packages_stamp == self.launcher.layout.packages_stamp(kind.language);
        suits.then_some(gated)
    }

    /// Drops the spare. Other kinds of run call this, since any run may change what a fresh start would see.
    pub fn discard(&self) {
        self.waiting.take();
    }
}
