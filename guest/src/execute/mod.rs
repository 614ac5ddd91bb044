//! Takes a run from its request to its end: its turn, its libraries, and then its code.

mod environment;
mod install;
mod kernel;
mod launcher;
mod manifests;
mod program;
mod script;
mod spare;

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use futures::TryFutureExt;
use sandbridge_protocol::guest::{Exit, Hint, Obstacle, Refusal, RunRequest, Task};
use sandbridge_protocol::{Language, Uuid};
use tokio::sync::Semaphore;
use tokio::task::spawn_local;
use tokio::time::sleep;

use crate::asks::Asks;
use crate::limits::Watchdog;
use crate::process::AFTER_REPLY;
use crate::runs::{Run, Runs};
use environment::Project;
use install::Installer;
pub use kernel::{Kernels, Slot};
pub use launcher::Launcher;
use launcher::cannot_start;
use manifests::Manifests;
use spare::Spare;

/// The processes to allow for each run: enough for a supervisor, a shell and a short pipeline.
const PROCESSES_PER_RUN: u64 = 4;

pub struct Executor {
    launcher: Rc<Launcher>,
    runs: Rc<Runs>,
    asks: Rc<Asks>,
    watchdog: Rc<Watchdog>,
    pub kernels: Kernels,
    installer: Installer,
    manifests: Manifests,
    spare: Rc<Spare>,
    /// Limits how many fresh processes run at once.
    /// A burst of calls queues here rather than hit the limit on processes.
    room: Arc<Semaphore>,
    first_hint: Cell<Option<Hint>>,
}

impl Executor {
    pub fn new(
        launcher: Launcher,
        runs: Rc<Runs>,
        asks: Rc<Asks>,
        watchdog: Rc<Watchdog>,
    ) -> Rc<Self> {
        let launcher = Rc::new(launcher);
        let room = (launcher.setup.limits.processes / PROCESSES_PER_RUN).clamp(1, u16::MAX.into());
        let Project { is_foreign, .. } = Project::now(&launcher.setup, &launcher.layout);
        let executor = Self {
            first_hint: is_foreign.then_some(Hint::ForeignEnvironment).into(),
            kernels: Kernels::new(Rc::clone(&launcher), Rc::clone(&asks), Rc::clone(&watchdog)),
            installer: Installer::default(),
            manifests: Manifests::default(),
            spare: Spare::new(Rc::clone(&launcher)),
            room: Arc::new(Semaphore::new(room.try_into().unwrap_or(1))),
            launcher,
            runs,
            asks,
            watchdog,
        };
        match executor.launcher.setup.expect {
            Some(next) if next.mode.rules().is_cell => executor.kernels.warm(next),
            Some(next) => executor.spare.prepare(next),
            None => {}
        }
        Rc::new(executor)
    }

    /// Opens a run and starts the task that carries it out.
    /// Runs take their turns in the order in which they are started.
    pub fn start(self: &Rc<Self>, id: Uuid, request: RunRequest) -> Result<Rc<Run>, Refusal> {
        self.launcher.processes.remove_spent_directories();
        let run = Rc::new(Run::new(id, request, &self.launcher.layout).map_err(cannot_start)?);
        if matches!(run.request.task, Task::Code { .. }) {
            self.first_hint.take().inspect(|hint| run.hint(*hint));
        }
        self.runs.open(&run);
        self.watchdog.wake();
        spawn_local(Rc::clone(self).see_through(Rc::clone(&run)));
        Ok(run)
    }

    async fn see_through(self: Rc<Self>, run: Rc<Run>) {
        let result = self.perform(&run).await;
        run.fit_pictures().await;
        if let Ok(exit) = &result {
            self.watchdog.settle(&run, exit.code != Some(0));
        }
        self.asks.tell_of_unserved();
        self.runs.close(&run);
        if self.runs.is_empty() {
            self.watchdog.tmp.empty();
        }
        run.end(result);
        if let Some(kind) = script::kind_of(&run.request).filter(|_| self.launcher.setup.spares) {
            sleep(AFTER_REPLY).await;
            if self.runs.is_empty() {
                self.spare.prepare(kind);
            }
        }
    }

    async fn perform(self: &Rc<Self>, run: &Rc<Run>) -> Result<Exit, Refusal> {
        let request = &run.request;
        match &request.task {
            Task::Install { libraries } => {
                let turn = run.queue(self.installer.turn(), || Obstacle::Install);
                let Some(mut turn) = self.get_ready(run, turn).await? else {
                    return Ok(Exit::default());
                };
                self.spare.discard();
                install::ensure(&mut turn, &self.launcher, run, libraries).await
            }
            Task::Layer => install::build_layer(&self.launcher, run).await,
            Task::Code { code, .. } if request.rules().is_cell => {
                let turn =
                    run.queue(self.kernels.turn(request.language), || self.ahead_of_cell(run));
                let Some(mut turn) = self.get_ready(run, turn).await? else {
                    return Ok(Exit::default());
                };
                self.spare.discard();
                let exit = self.kernels.run(&mut turn, run, code).await?;
                run.tree().inspect(|tree| self.watchdog.tmp.keep_for(tree));
                Ok(exit)
            }
            Task::Program(program) => {
                let Some(()) = self.get_room(run).await? else { return Ok(Exit::default()) };
                self.spare.discard();
                program::run(&self.launcher, run, program).await
            }
            Task::Code { code, .. } => {
                let Some(()) = self.get_room(run).await? else { return Ok(Exit::default()) };
                let child = script::start(&self.launcher, run, code, self.spare.take(request))?;
                if self.runs.are_others_all_jobs(run) {
                    self.spare.overlap(run);
                }
                let exit = script::attend(run, child).await?;
                if request.packages
                    && request.language == Language::Shell
                    && self.launcher.overrides_projects
                {
                    self.manifests.advise(run, code, &exit, &self.launcher.layout.workspace);
                }
                Ok(exit)
            }
        }
    }

    /// Gets a run ready whose turn comes when there is room for a fresh process.
    async fn get_room(self: &Rc<Self>, run: &Run) -> Result<Option<()>, Refusal> {
        let turn = run.queue(Arc::clone(&self.room).acquire_owned(), || Obstacle::Room);
        self.get_ready(
            run,
            turn.map_ok(|room| room.into_iter().for_each(|room| run.hold_room(room))),
        )
        .await
    }

    /// Waits for the run's `turn`, and installs its libraries. Gives `None` if the run is stopped first.
    async fn get_ready<T>(
        self: &Rc<Self>,
        run: &Run,
        turn: impl Future<Output = Result<T, Refusal>>,
    ) -> Result<Option<T>, Refusal> {
        let getting_ready = async {
            let turn = turn.await?;
            if !run.request.libraries.is_empty() {
                // The install is a separate run that goes on if this one is stopped, so a retry
                // finds it done or under way.
                install::follow(&*self.start(Uuid::random(), run.request.install())?, run).await?;
            }
            run.queue(self.watchdog.clear_to_start(), || Obstacle::Disk).await?;
            Ok(Some(turn))
        };
        tokio::select! {
            biased;
            () = run.stopped() => Ok(None),
            ready = getting_ready => ready,
        }
    }

    fn ahead_of_cell(&self, cell: &Run) -> Obstacle {
        let first = self.runs.find(|run| {
            run.request.rules().is_cell && run.request.language == cell.request.language
        });
        first
            .filter(|first| first.id != cell.id)
            .and_then(|first| first.job())
            .map_or(Obstacle::Cell, Obstacle::Job)
    }
}
