//! What happens to a session as a whole: it sleeps, wakes, forks or restarts.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use futures::future::join_all;
use http::Response;
use sandbridge_protocol::guest::{LeftBehind, Loss, Setup, Woken};
use sandbridge_protocol::{Failure, Language};
use tokio::time::timeout;

use crate::dir_tree;
use crate::execute::{Executor, Slot};
use crate::files::{Snapshots, Workspace};
use crate::layout::Layout;
use crate::limits::Disk;
use crate::process::Processes;
use crate::runs::{Run, Runs};
use crate::web::Body;

/// How long a fork waits for a cell to end.
const CELL_END_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_LOST_PACKAGES: usize = 200;
const LEFT_BEHIND: &str = "left-behind.json";
const MAX_NOTE: u64 = 100_000;

/// Puts the session to sleep, wakes it, forks it and restarts its interpreters.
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
    pub async fn sleep(&self, left_behind: &LeftBehind) -> Result<(), Failure> {
        self.note(left_behind);
        let was_busy = self.runs.find(|run| is_python_cell(run) && run.tree().is_some()).is_some();
        self.runs.stop(|_| true);
        let mut python = self.executor.kernels.turn(Language::Python).await;
        let mut saved = self.save_variables(&mut python, true).await;
        if was_busy {
            saved = saved.and(self.executor.kernels.note_loss(&Loss::Busy).map_err(unsaved));
        }
        join_all(self.processes.trees().iter().map(|tree| tree.kill())).await;
        *python = Slot::Empty;
        saved
    }

    pub async fn wake(&self, ours: &Workspace, keeps_variables: bool) -> Result<Woken, Failure> {
        self.snapshots.finish_restoring().await?;
        let mend =
            || Layout::mend(&self.setup).map_err(|error| Failure::refused(error.to_string()));
        let (layout, set_aside) = mend()?;
        let mut lost_packages = layout.remove_stale_packages();
        if !lost_packages.is_empty() {
            mend()?;
        }
        lost_packages.truncate(MAX_LOST_PACKAGES);
        if !keeps_variables {
            self.executor.kernels.discard_variables();
        }
        ours.is_restored.set(true);
        let set_aside = set_aside.or(self.set_aside.take()).map(|path| path.display().to_string());
        // A session that was cut off may have the note of an earlier sleep.
        let left_behind = self.take_note().filter(|_| keeps_variables);
        Ok(Woken {
            variables: self.executor.kernels.saved_variables(),
            lost_packages,
            set_aside,
            left_behind,
        })
    }

    /// Takes a snapshot of the whole session, with Python's variables.
    /// The future must not be dropped early, or a cell could begin while Python is still saving.
    pub async fn fork(
        &self,
        ours: &Workspace,
        left_behind: &LeftBehind,
    ) -> Result<Response<Body>, Failure> {
        let job = self.runs.find(|run| is_python_cell(run) && run.job().is_some());
        let wait = if job.is_some() { Duration::ZERO } else { CELL_END_TIMEOUT };
        let turn = timeout(wait, self.executor.kernels.turn(Language::Python)).await;
        let busy =
            "a Python cell is running, so its variables cannot be copied. Wait for it, or stop it";
        let mut python = turn.map_err(|_| Failure::refused(busy))?;
        self.save_variables(&mut python, false).await?;
        self.note(left_behind);
        let copy = self.snapshots.copy(ours, self.setup.limits.disk.saturating_mul(2)).await;
        // The interpreter keeps running, so the variables that were saved for the copy would go stale here.
        if matches!(*python, Slot::Live(_)) {
            self.executor.kernels.discard_variables();
        }
        copy
    }

    pub async fn restart(&self) {
        self.runs.stop(|run| run.request.rules().is_cell);
        self.executor.kernels.restart().await;
    }

    /// Notes in the private directory what the next guest will lack. Without the note, its notice is only vaguer.
    fn note(&self, left_behind: &LeftBehind) {
        let path = Path::new(&self.setup.state).join(LEFT_BEHIND);
        // Code may have put a link or a pipe there.
        let file = dir_tree::remove(&path).and_then(|()| File::create_new(path));
        let _ = file.and_then(|mut file| file.write_all(&serde_json::to_vec(left_behind)?));
    }

    fn take_note(&self) -> Option<LeftBehind> {
        let path = Path::new(&self.setup.state).join(LEFT_BEHIND);
        path.symlink_metadata().ok().filter(|file| file.is_file() && file.len() < MAX_NOTE)?;
        let note = serde_json::from_slice(&fs::read(&path).ok()?).ok();
        fs::remove_file(path).ok().and(note)
    }

    async fn save_variables(&self, python: &mut Slot, must_sync: bool) -> Result<(), Failure> {
        let room = if matches!(python, Slot::Live(_)) { self.disk.room() } else { Ok(0) };
        let saving =
            self.executor.kernels.save_variables(python, room.map_err(unsaved)?, must_sync);
        saving.await.map_err(unsaved)
    }
}

fn is_python_cell(run: &Run) -> bool {
    run.request.rules().is_cell && run.request.language == Language::Python
}

#[expect(clippy::needless_pass_by_value, reason = "made for `map_err`")]
fn unsaved(error: io::Error) -> Failure {
    Failure::refused(format!("Python's variables could not be saved: {error}"))
}
