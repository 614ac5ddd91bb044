//! Finds and stops the process tree that is filling the disk, and no other.

use std::rc::Rc;
use std::time::Duration;

use sandbridge_protocol::guest::Observation;
use tokio::time::sleep;

use super::disk::Overflow;
use super::sample::ProcessSample;
use super::trial::{Trial, Verdict};
use super::{DURING_RUNS, Watchdog};
use crate::process::{Process, ProcessTree};
use crate::runs::Run;

/// How long each suspect runs alone in the first `Trial`. It doubles with each trial that finds no culprit.
pub const FIRST_TURN: Duration = Duration::from_millis(500);

impl Watchdog {
    /// Waits until no trial is under way, so that a new run is not blamed for another's writes, or the other way round.
    pub async fn clear_to_start(&self) {
        self.check_disk_between_samples(None, false);
        while self.trial.borrow().is_some() {
            sleep(DURING_RUNS).await;
        }
    }

    /// Checks the disk outside the regular patrol.
    /// `ending` is a run whose processes have just gone, and that may have caused an overflow.
    pub(super) fn check_disk_between_samples(&self, ending: Option<&Run>, unhurried: bool) {
        if self.trial.borrow().is_none()
            && let Ok(Some(overflow)) = self.disk.overflow(unhurried)
            && let Ok(sample) = ProcessSample::take(&self.processes)
        {
            self.find_filler(&sample, overflow, ending);
        }
    }

    pub(super) fn check_disk(&self, sample: &ProcessSample, overflow: Option<Overflow>) {
        match (self.trial.take(), overflow) {
            (Some(trial), _) => self.go_on_with(trial, sample, overflow.is_some()),
            (None, Some(overflow)) => self.find_filler(sample, overflow, None),
            (None, None) if !self.disk.is_over_limit() => self.turn_length.set(FIRST_TURN),
            (None, None) => {}
        }
    }

    fn find_filler(&self, sample: &ProcessSample, overflow: Overflow, ending: Option<&Run>) {
        let is_recent = overflow == Overflow::SinceLastSample;
        if let Some(only) = self.sole_actor(sample).filter(|_| is_recent && ending.is_none()) {
            return self.end(only, self.disk.reason());
        }
        let everyone: Vec<_> =
            sample.at_work().rev().filter(|tree| !self.is_being_ended(tree)).cloned().collect();
        let mut suspects = everyone.clone();
        suspects.retain(|tree| {
            !(is_recent && sample.has_slept_since(&self.last_sample.borrow(), tree))
        });
        match ending {
            Some(run) => run.observe(self.disk.reason()),
            // None of the code has run, so nothing is reported: the user's own programs write to that disk too.
            None if suspects.is_empty() && self.disk.reason() == Observation::UsersDiskFull => {}
            None => self.leave_unclaimed(self.disk.reason()),
        }
        if !suspects.is_empty() {
            // The likeliest suspects go first: open runs, then processes that runs have left, and
            // last the idle interpreters.
            suspects.sort_by_key(|tree| (self.runs.owner_of(tree).is_none(), tree.is_running()));
            self.trial.replace(Some(Trial::begin(everyone, suspects, self.turn_length.get())));
            self.wake();
        }
    }

    fn go_on_with(&self, mut trial: Trial, sample: &ProcessSample, has_grown: bool) {
        trial.excuse(|tree| self.is_being_ended(tree));
        let culprit = match trial.step(has_grown) {
            None => return drop(self.trial.replace(Some(trial))),
            Some(Verdict::Guilty(tree)) => Some(tree),
            Some(Verdict::Nobody) => {
                self.turn_length.update(|length| length.saturating_mul(2));
                sample.at_work().find(|tree| self.has_written_most(tree)).cloned()
            }
        };
        if let Some(tree) = culprit {
            self.turn_length.set(FIRST_TURN);
            self.unclaimed.borrow_mut().retain(|observation| *observation != self.disk.reason());
            self.end(&tree, self.disk.reason());
        }
    }

    fn is_being_ended(&self, tree: &Rc<ProcessTree>) -> bool {
        self.runs.owner_of(tree).is_some_and(|run| run.is_stopped())
    }

    /// Whether `tree` is a script's, and has written more than half of the disk limit. Cells and jobs never match: an
    /// interpreter's count includes its earlier cells, and a job's includes files that it deleted long ago.
    fn has_written_most(&self, tree: &Rc<ProcessTree>) -> bool {
        self.runs
            .owner_of(tree)
            .is_some_and(|run| !run.request.rules().is_cell && run.job().is_none())
            && tree.living().iter().map(Process::written).sum::<u64>() > self.disk.limit / 2
    }
}
