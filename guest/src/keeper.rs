//! What happens to a session as a whole: it sleeps, wakes, forks, goes back to a checkpoint or restarts.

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
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use crate::dir_tree;
use crate::execute::{Executor, Kernels, Slot};
use crate::files::{Snapshots, Workspace};
use crate::jobs::{Jobs, KeptJob, title_of};
use crate::layout::Layout;
use crate::limits::Disk;
use crate::process::Processes;
use crate::runs::{Run, Runs};
use crate::web::Body;

/// How long a fork waits for a cell to end.
const CELL_END_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_CUT_OFF: usize = 5;
const MAX_LOST_PACKAGES: usize = 200;
const NOTE: &str = "note.json";
const MAX_NOTE: u64 = 128 << 20;
const NOTE_FORMAT: u32 = 1;
/// How long runs that have been stopped may take to end: their grace, and a moment more.
const STOP_TIMEOUT: Duration = Duration::from_secs(3);

/// What a guest writes down for the next one, in the private directory.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Note {
    format: u32,
    left_behind: LeftBehind,
    jobs: Vec<KeptJob>,
}

/// Puts the session to sleep, wakes it, forks it and restarts its interpreters.
pub struct Keeper {
    pub snapshots: Snapshots,
    pub setup: Setup,
    pub executor: Rc<Executor>,
    pub runs: Rc<Runs>,
    pub jobs: Rc<Jobs>,
    pub processes: Rc<Processes>,
    pub disk: Rc<Disk>,
    /// Where an earlier guest's private files were moved, if they were in the way.
    pub set_aside: Cell<Option<PathBuf>>,
}

impl Keeper {
    /// Saves Python's variables and the unread jobs, and ends every process as gently as `stop` would.
    pub async fn sleep(&self, mut left_behind: LeftBehind) -> Result<(), Failure> {
        let kernels = &self.executor.kernels;
        let unfinished = self.runs.unfinished();
        let is_untold = |run: &&Rc<Run>| run.job().is_none() || run.is_python_cell();
        let cut_off = unfinished.iter().filter(is_untold).take(MAX_CUT_OFF);
        left_behind.cut_off = cut_off.map(|run| (title_of(run), run.is_python_cell())).collect();
        let was_busy = self.runs.find(|run| run.is_python_cell() && run.tree().is_some()).is_some();
        self.runs.stop(|_| true);
        let ending_python = async {
            let mut python = kernels.turn(Language::Python).await;
            let mut saved = self.save_variables(&mut python, true).await;
            if was_busy {
                saved = saved.and(kernels.note_loss(&Loss::Busy).map_err(unsaved));
            }
            Kernels::wind_up(&mut python, Language::Python).await;
            (python, saved)
        };
        let ending_others = async {
            Kernels::wind_up(&mut *kernels.turn(Language::JavaScript).await, Language::JavaScript)
                .await;
            let _ = timeout(STOP_TIMEOUT, join_all(unfinished.iter().map(|run| run.ended()))).await;
        };
        let ((_python, saved), ()) = tokio::join!(ending_python, ending_others);
        let trees = self.processes.trees();
        join_all(trees.iter().filter(|tree| tree.has_run_code.get()).map(|tree| tree.terminate()))
            .await;
        self.kill_all().await;
        self.note(left_behind, self.jobs.unread());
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
        let note = self.take_note().filter(|_| keeps_variables);
        let (left_behind, jobs) = note.map(|note| (note.left_behind, note.jobs)).unzip();
        Ok(Woken {
            variables: self.executor.kernels.saved_variables(),
            lost_packages,
            unread_jobs: self.jobs.restore(jobs.unwrap_or_default(), &layout),
            set_aside,
            left_behind,
        })
    }

    pub async fn fork(
        &self,
        ours: &Workspace,
        left_behind: LeftBehind,
    ) -> Result<Response<Body>, Failure> {
        self.with_variables(
            left_behind,
            self.snapshots.copy(ours, self.setup.limits.disk.saturating_mul(2)),
        )
        .await
    }

    pub async fn checkpoint(
        &self,
        ours: &Workspace,
        left_behind: LeftBehind,
    ) -> Result<(), Failure> {
        let marking = async {
            let room = self.disk.room().map_err(|error| Failure::refused(error.to_string()))?;
            self.snapshots.checkpoint(ours, room).await
        };
        self.with_variables(left_behind, marking).await
    }

    pub async fn restore(&self, ours: &Workspace) -> Result<Woken, Failure> {
        let checkpoint = self.snapshots.open_checkpoint().await?;
        self.runs.stop(|_| true);
        self.kill_all().await;
        self.executor.kernels.restart().await;
        let _python = self.executor.kernels.turn(Language::Python).await;
        self.snapshots.go_back(checkpoint).await?;
        self.wake(ours, true).await
    }

    pub async fn kill_all(&self) {
        join_all(self.processes.trees().iter().map(|tree| tree.kill())).await;
    }

    /// Does `copying` while Python's variables are saved among the session's files.
    /// The future must not be dropped early, or a cell could begin while Python is still saving.
    async fn with_variables<T>(
        &self,
        left_behind: LeftBehind,
        copying: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let job = self.runs.find(|run| run.is_python_cell() && run.job().is_some());
        let wait = if job.is_some() { Duration::ZERO } else { CELL_END_TIMEOUT };
        let turn = timeout(wait, self.executor.kernels.turn(Language::Python)).await;
        let busy =
            "a Python cell is running, so its variables cannot be copied. Wait for it, or stop it";
        let mut python = turn.map_err(|_| Failure::refused(busy))?;
        self.save_variables(&mut python, false).await?;
        self.note(left_behind, Vec::new());
        let copy = copying.await;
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

    /// Writes the note. If that fails, the next guest's notice says that any jobs are gone.
    fn note(&self, left_behind: LeftBehind, jobs: Vec<KeptJob>) {
        let note = Note { format: NOTE_FORMAT, left_behind, jobs };
        let path = Path::new(&self.setup.state).join(NOTE);
        // Code may have put a link or a pipe there.
        let file = dir_tree::remove(&path).and_then(|()| File::create_new(path));
        let _ = file.and_then(|mut file| file.write_all(&serde_json::to_vec(&note)?));
    }

    fn take_note(&self) -> Option<Note> {
        let path = Path::new(&self.setup.state).join(NOTE);
        path.symlink_metadata().ok().filter(|file| file.is_file() && file.len() < MAX_NOTE)?;
        let note = serde_json::from_slice(&fs::read(&path).ok()?).ok();
        fs::remove_file(path).ok().and(note).filter(|note: &Note| note.format == NOTE_FORMAT)
    }

    async fn save_variables(&self, python: &mut Slot, is_last: bool) -> Result<(), Failure> {
        let room = if matches!(python, Slot::Live(_)) { self.disk.room() } else { Ok(0) };
        let saving = self.executor.kernels.save_variables(python, room.map_err(unsaved)?, is_last);
        saving.await.map_err(unsaved)
    }
}

#[expect(clippy::needless_pass_by_value, reason = "made for `map_err`")]
fn unsaved(error: io::Error) -> Failure {
    Failure::refused(format!("Python's variables could not be saved: {error}"))
}
