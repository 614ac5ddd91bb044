//! What happens to a session as a whole: it sleeps, wakes, forks or restarts.

use std::cell::Cell;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use futures::future::join_all;
use http::Response;
use sandbridge_protocol::Failure;
use sandbridge_protocol::closed::Lang;
use sandbridge_protocol::guest::{Setup, Woken};
use tokio::time::timeout;

use crate::execute::{Executor, Slot};
use crate::files::{Snapshots, Workspace};
use crate::layout::Layout;
use crate::limits::Disk;
use crate::process::Processes;
use crate::runs::Runs;
use crate::web::Body;

/// How long a fork waits for a cell to end.
const PATIENCE: Duration = Duration::from_secs(20);

pub struct Keeper {
    pub snapshots: Snapshots,
    pub setup: Setup,
    pub executor: Rc<Executor>,
    pub runs: Rc<Runs>,
    pub processes: Rc<Processes>,
    pub disk: Rc<Disk>,
    /// Where an earlier guest's private files were moved, if they were in the way.
    pub set_aside: Cell<Option<PathBuf>>,
}

impl Keeper {
    pub async fn sleep(&self) -> Result<(), Failure> {
        self.runs.stop(|_| true);
        let mut python = self.executor.kernels.turn(Lang::Python).await;
        let saved = self.save_variables(&mut python, true).await;
        join_all(self.processes.trees().iter().map(|tree| tree.kill())).await;
        *python = Slot::Empty;
        saved
    }

    pub async fn wake(&self, ours: &Workspace, keeps_variables: bool) -> Result<Woken, Failure> {
        self.snapshots.finish_restoring().await?;
        let mend =
            || Layout::mend(&self.setup).map_err(|error| Failure::refused(error.to_string()));
        let (layout, set_aside) = mend()?;
        let lost_packages = layout.remove_stale_packages();
        if !lost_packages.is_empty() {
            mend()?;
        }
        if !keeps_variables {
            self.executor.kernels.discard_variables();
        }
        ours.is_restored.set(true);
        let set_aside = set_aside.or(self.set_aside.take()).map(|path| path.display().to_string());
        Ok(Woken { variables: self.executor.kernels.saved_variables(), lost_packages, set_aside })
    }

    pub async fn fork(&self, ours: &Workspace) -> Result<Response<Body>, Failure> {
        let job = self.runs.find(|run| {
            run.request.rules().is_cell
                && run.request.language == Lang::Python
                && run.job().is_some()
        });
        let patience = if job.is_some() { Duration::ZERO } else { PATIENCE };
        let turn = timeout(patience, self.executor.kernels.turn(Lang::Python)).await;
        let busy =
            "a Python cell is running, so its variables cannot be copied. Wait for it, or stop it";
        let mut python = turn.map_err(|_| Failure::refused(busy))?;
        // The interpreter goes on, so what it saves for the copy must not stay here.
        let _discarding = matches!(*python, Slot::Live(_)).then(|| Discarding(&self.executor));
        self.save_variables(&mut python, false).await?;
        self.snapshots.copy(ours, self.setup.limits.disk.saturating_mul(2)).await
    }

    pub async fn restart(&self) {
        self.runs.stop(|run| run.request.rules().is_cell);
        self.executor.kernels.restart().await;
    }

    async fn save_variables(&self, python: &mut Slot, is_for_long: bool) -> Result<(), Failure> {
        let saving = async {
            let room = if matches!(python, Slot::Live(_)) { self.disk.room()? } else { 0 };
            self.executor.kernels.save_variables(python, room, is_for_long).await
        };
        let saved = saving.await;
        saved.map_err(|error| {
            Failure::refused(format!("Python's variables could not be saved: {error}"))
        })
    }
}

/// Acts when dropped, since the host may hang up.
struct Discarding<'a>(&'a Executor);

impl Drop for Discarding<'_> {
    fn drop(&mut self) {
        self.0.kernels.discard_variables();
    }
}
