//! At most one interpreter, started ahead of the script that it will run.

use std::cell::{Cell, RefCell};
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
use crate::runs::Run;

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
    start_up_files: Vec<(PathBuf, Option<SystemTime>)>,
}

impl Conditions {
    /// Gives `None` if the start-up could depend on any file, so that no spare is certain to be as good.
    fn now(Launcher { setup, layout, .. }: &Launcher, kind: Expected) -> Option<Self> {
        let start_up_files = match kind.language {
            Language::Python if setup.env.contains_key("PYTHONPATH") => return None,
            Language::Python => layout.python_start_up_files()?,
            _ => Vec::new(),
        };
        Some(Self {
            kind,
            interpreter: script::interpreter(layout, kind).ok(),
            workspace: layout.workspace.metadata().ok().map(|directory| directory.ino()),
            project: Project::now(setup, layout),
            packages_stamp: layout.packages_stamp(kind.language),
            start_up_files,
        })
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
        let Some(conditions) = Conditions::now(&self.launcher, kind) else { return };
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
    pub fn take(&self, request: &RunRequest) -> Option<Gated> {
        let (gated, conditions) = self.waiting.take()?;
        let kind = script::kind_of(request)?;
        (gated.child.tree.is_running() && conditions == Conditions::now(&self.launcher, kind)?)
            .then_some(gated)
    }

    /// If scripts are coming back to back, starts the next one's spare while `run` is still going.
    pub fn overlap(self: &Rc<Self>, run: &Rc<Run>) {
        let Some(kind) = script::kind_of(&run.request) else { return };
        let last = self.last_script.replace(Some((Instant::now(), kind)));
        let follows_closely =
            last.is_some_and(|(began, last)| last == kind && began.elapsed() < BACK_TO_BACK);
        // Node's start-up reads more of the workspace than `Conditions` covers, so it must follow `run`.
        let reads_workspace = kind.language == Language::JavaScript;
        if self.launcher.setup.spares && follows_closely && !reads_workspace {
            let (spare, run) = (Rc::clone(self), Rc::clone(run));
            spawn_local(async move {
                spare.prepare(kind);
                // A script that turns out to be long must not share its memory and processes with a spare.
                if timeout(BACK_TO_BACK, run.ended()).await.is_err() {
                    spare.discard();
                }
            });
        }
    }

    /// Drops the spare. Other kinds of run call this, so that it takes none of their memory or processes.
    pub fn discard(&self) {
        self.waiting.take();
    }
}
