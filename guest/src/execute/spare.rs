//! At most one interpreter, started ahead of the script that it will run.

use std::cell::{Cell, RefCell};
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::{Duration, Instant, SystemTime};

use sandbridge_protocol::Language;
use sandbridge_protocol::guest::{Expected, RunRequest};
use tokio::task::spawn_local;
use tokio::time::timeout;

use super::Launcher;
use super::environment::Project;
use super::script::{self, Gated};

const LIFE: Duration = Duration::from_secs(90);
/// Scripts that begin within this time of each other leave no pause in which a spare could start.
const BACK_TO_BACK: Duration = Duration::from_millis(40);

pub struct Spare {
    launcher: Rc<Launcher>,
    waiting: RefCell<Option<(Gated, Conditions)>>,
    /// When the last script began, and its kind.
    last_script: Cell<Option<(Instant, Expected)>>,
}

/// What an interpreter's start-up depends on. A spare is as good as a fresh start for as long as this is the same.
#[derive(PartialEq, Eq)]
struct Conditions {
    kind: Expected,
    interpreter: Option<PathBuf>,
    /// The workspace's inode, which changes if code removes the directory and makes it again.
    workspace: Option<u64>,
    project: Project,
    packages_stamp: Option<SystemTime>,
    start_up_files: Vec<(OsString, Option<SystemTime>)>,
}

impl Conditions {
    fn now(Launcher { setup, layout, .. }: &Launcher, kind: Expected) -> Self {
        let is_python = kind.language == Language::Python;
        Self {
            kind,
            interpreter: script::interpreter(layout, kind).ok(),
            workspace: layout.workspace.metadata().ok().map(|directory| directory.ino()),
            project: Project::now(setup, layout),
            packages_stamp: layout.packages_stamp(kind.language),
            start_up_files: if is_python { layout.python_start_up_files() } else { Vec::new() },
        }
    }
}

impl Spare {
    pub fn new(launcher: Rc<Launcher>) -> Rc<Self> {
        Rc::new(Self { launcher, waiting: RefCell::default(), last_script: Cell::default() })
    }

    /// Starts a spare, unless one is waiting.
    pub fn prepare(self: &Rc<Self>, kind: Expected) {
        if self.waiting.borrow().is_some() {
            return;
        }
        let conditions = Conditions::now(&self.launcher, kind);
        let Some(gated) = Gated::start(&self.launcher, kind) else { return };
        let spare = Rc::clone(self);
        let tree = Rc::clone(&gated.child.tree);
        self.waiting.replace(Some((gated, conditions)));
        spawn_local(async move {
            let _ = timeout(LIFE, tree.exited()).await;
            spare.waiting.borrow_mut().take_if(|(gated, _)| Rc::ptr_eq(&gated.child.tree, &tree));
        });
    }

    /// Takes the spare if it is as good as a fresh start for `request`, and otherwise discards it.
    /// If scripts are coming back to back, the next spare starts while this one runs.
    pub fn take(self: &Rc<Self>, request: &RunRequest) -> Option<Gated> {
        let waiting = self.waiting.take();
        let kind = script::kind_of(request)?;
        let last = self.last_script.replace(Some((Instant::now(), kind)));
        // Node's start-up reads more of the workspace than `Conditions` covers, so it must follow the last script.
        if self.launcher.setup.spares
            && kind.language != Language::JavaScript
            && last.is_some_and(|(began, last)| last == kind && began.elapsed() < BACK_TO_BACK)
        {
            let spare = Rc::clone(self);
            spawn_local(async move { spare.prepare(kind) });
        }
        let (gated, conditions) = waiting?;
        (gated.child.tree.is_running() && conditions == Conditions::now(&self.launcher, kind))
            .then_some(gated)
    }

    /// Drops the spare. Other kinds of run call this, so that it takes none of their memory or processes.
    pub fn discard(&self) {
        self.waiting.take();
    }
}
