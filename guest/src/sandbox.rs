//! Everything that the guest holds once it is set up, and the life of a run.

use std::cell::{Cell, RefCell};
use std::io;
use std::rc::Rc;
use std::time::Duration;

use sandbridge_protocol::guest::{Exit, GuestEvent, RunRequest, Setup, Task};
use sandbridge_protocol::{Failure, Mode, Token};
use tokio::sync::mpsc;
use tokio::task::spawn_local;

use crate::install::Installed;
use crate::kernel::Kernels;
use crate::layout::{Layout, Scratch};
use crate::limits::{SharedTmp, Watchdog};
use crate::mirror::Mirror;
use crate::process::Processes;
use crate::run::{Run, Runs};
use crate::script::{self, Spare};

/// Lets a reply leave before the work that follows it takes the thread.
const AFTER_REPLY: Duration = Duration::from_millis(2);

pub struct Sandbox {
    pub setup: Setup,
    pub layout: Layout,
    pub processes: Rc<Processes>,
    pub runs: Runs,
    pub mirror: Mirror,
    pub tmp: SharedTmp,
    pub watchdog: Watchdog,
    pub spare: Spare,
    /// Directories of finished runs, removed after their replies and before any other run.
    pub spent: RefCell<Vec<Scratch>>,
    pub restored: Cell<bool>,
    kernels: Kernels,
    installed: Installed,
}

impl Sandbox {
    pub fn new(setup: Setup, processes: Rc<Processes>) -> io::Result<Rc<Self>> {
        let (mirror, listener) = Mirror::bind(setup.mirror_port)?;
        let sandbox = Rc::new(Self {
            layout: Layout::create(&setup)?,
            processes,
            runs: Runs::default(),
            mirror,
            tmp: SharedTmp::new(setup.own_tmp),
            watchdog: Watchdog::new(&setup),
            spare: Spare::default(),
            spent: RefCell::default(),
            restored: Cell::new(false),
            kernels: Kernels::default(),
            installed: Installed::default(),
            setup,
        });
        if sandbox.setup.workspace_is_users {
            sandbox.mirror.offer_to_uv_pip(&sandbox.layout.state)?;
        }
        spawn_local(Mirror::serve(Rc::clone(&sandbox), listener));
        spawn_local(Watchdog::patrol(Rc::clone(&sandbox)));
        match sandbox.setup.expect {
            Some(next) if matches!(next.mode, Mode::Cell { .. }) => {
                sandbox.kernels.warm(&sandbox, next);
            }
            Some(next) => Spare::prepare(&sandbox, next),
            None => {}
        }
        Ok(sandbox)
    }

    pub fn start(
        self: &Rc<Self>,
        id: Token,
        request: RunRequest,
    ) -> mpsc::UnboundedReceiver<GuestEvent> {
        self.spent.take();
        let (run, events) = self.runs.open(id, request);
        self.watchdog.wake();
        let sandbox = Rc::clone(self);
        spawn_local(async move {
            let result = sandbox.perform(&run).await;
            sandbox.conclude(&run, result);
            let Some(kind) = script::kind_of(&run.request) else { return };
            drop(run);
            tokio::time::sleep(AFTER_REPLY).await;
            sandbox.spent.take();
            if sandbox.setup.spares {
                Spare::prepare(&sandbox, kind);
            }
        });
        events
    }

    async fn perform(self: &Rc<Self>, run: &Rc<Run>) -> Result<Exit, Failure> {
        let spare = self.spare.take(self, script::kind_of(&run.request));
        match &run.request.task {
            _ if run.is_stopped() => Ok(Exit::default()),
            Task::Code { mode: Mode::Cell { .. }, .. } => self.kernels.run(self, run).await,
            Task::Code { code, .. } => script::run(self, run, code, spare).await,
            Task::Install { libraries } => self.installed.ensure(self, run, libraries).await,
        }
    }

    fn conclude(self: &Rc<Self>, run: &Rc<Run>, result: Result<Exit, Failure>) {
        let event = result.map_or_else(GuestEvent::Failed, |mut exit| {
            exit.duration_ms = run.started.elapsed().as_millis().try_into().unwrap_or(u64::MAX);
            self.watchdog.settle(self, run, exit.code != Some(0));
            exit.observed = run.take_observed();
            exit.hints = run.take_hints();
            GuestEvent::Exit(exit)
        });
        self.runs.close(run);
        if self.runs.count() == 0 {
            self.tmp.empty();
        }
        run.send(event);
    }
}
