//! Holds the sandbox to its limits, and notices when the kernel has.
//!
//! Where there is a control group the kernel enforces memory and processes, and its counters say
//! when it did. Elsewhere, and always for disk, the guest measures often and ends the culprit.
//! A guest that can no longer measure ends the sandbox.

mod cgroup;
mod disk;
mod tmp;
mod trial;

use std::cell::{Cell, RefCell};
use std::io;
use std::rc::Rc;
use std::time::Duration;

use sandbridge_protocol::guest::{Limits, Observation, Setup};
use tokio::sync::Notify;
use tokio::task::spawn_local;
use tokio::time::{Instant, sleep, timeout};

use crate::fatal;
use crate::process::{Bystanders, Process, Processes, Tree};
use crate::runs::{Run, Runs};
use cgroup::Counter;
pub use disk::Disk;
use tmp::SharedTmp;
use trial::{Trial, Verdict};

const DURING_RUNS: Duration = Duration::from_millis(50);
const BETWEEN_RUNS: Duration = Duration::from_millis(500);
/// How long measuring may fail, as it does while descriptors have run out.
const BLIND_AT_MOST: Duration = Duration::from_secs(1);
/// A suspect's turn in a trial. It doubles with each trial that finds nobody.
const FIRST_TURN: Duration = Duration::from_millis(500);

pub struct Watchdog {
    pub disk: Rc<Disk>,
    pub tmp: Rc<SharedTmp>,
    limits: Limits,
    runs: Rc<Runs>,
    processes: Rc<Processes>,
    oom_kills: Option<Counter>,
    refused_forks: Option<Counter>,
    trial: RefCell<Option<Trial>>,
    turn_length: Cell<Duration>,
    /// How many trees could write at the last look.
    last_suspects: Cell<usize>,
    /// Seen, but not yet pinned on a run.
    unclaimed: RefCell<Vec<Observation>>,
    run_started: Notify,
}

impl Watchdog {
    pub fn new(setup: &Setup, runs: Rc<Runs>, processes: Rc<Processes>) -> Self {
        let tmp = Rc::new(SharedTmp::new(setup));
        Self {
            disk: Rc::new(Disk::new(setup, Rc::clone(&tmp))),
            tmp,
            limits: setup.limits,
            runs,
            processes,
            oom_kills: setup.in_cgroup.then(|| Counter::oom_kills(setup.limits.memory)).flatten(),
            refused_forks: setup.in_cgroup.then(Counter::refused_forks).flatten(),
            trial: RefCell::default(),
            turn_length: FIRST_TURN.into(),
            last_suspects: Cell::new(0),
            unclaimed: RefCell::default(),
            run_started: Notify::new(),
        }
    }

    pub fn wake(&self) {
        self.run_started.notify_one();
    }

    /// What a run wrote during a trial would be held against another.
    pub async fn no_trial(&self) {
        while self.trial.borrow().is_some() {
            sleep(DURING_RUNS).await;
        }
    }

    pub async fn patrol(self: Rc<Self>) {
        let mut blind_since = None;
        loop {
            if self.runs.is_empty() && blind_since.is_none() && self.trial.borrow().is_none() {
                let started = self.run_started.notified();
                if self.processes.trees().is_empty() {
                    started.await;
                } else {
                    let _ = timeout(BETWEEN_RUNS, started).await;
                }
            }
            sleep(DURING_RUNS).await;
            match self.check_processes().and(self.check_disk()) {
                Ok(()) => blind_since = None,
                Err(_)
                    if blind_since.get_or_insert_with(Instant::now).elapsed() < BLIND_AT_MOST => {}
                Err(error) => {
                    return fatal::end_sandbox(format!(
                        "its limits can no longer be enforced: {error}"
                    ));
                }
            }
        }
    }

    /// The last look at a run that is ending, which may have been too quick for the patrol.
    /// If it cannot measure, the patrol cannot either, and acts on that.
    pub fn settle(&self, run: &Run, failed: bool) {
        let refused_forks = self.refused_forks.as_ref().is_some_and(Counter::has_risen);
        if failed || refused_forks {
            let _ = self.check_processes();
        }
        if failed {
            // One of them may be what filled the disk.
            self.processes.remove_spent_directories();
        }
        if self.trial.borrow().is_none() && self.disk.has_overflowed(failed).unwrap_or(false) {
            self.leave_unclaimed(Observation::DiskFull);
            self.begin_trial(FIRST_TURN);
        }
        if self.oom_kills.as_ref().is_some_and(Counter::has_risen) {
            self.leave_unclaimed(Observation::OutOfMemory);
        }
        if refused_forks {
            self.leave_unclaimed(Observation::TooManyProcesses);
        }
        if failed || self.runs.find(|other| other.id != run.id && other.job().is_none()).is_none() {
            self.unclaimed.take().into_iter().for_each(|observation| run.observe(observation));
        }
        if run.is_stopped() {
            self.disk.accept_overshoot();
        }
    }

    fn check_processes(&self) -> io::Result<()> {
        let table = self.processes.table();
        if !table.is_real() {
            return Err(io::Error::other("the table of processes cannot be read"));
        }
        let trees = self.processes.trees();
        let families: Vec<_> = trees.iter().map(|tree| (tree, tree.members(&table))).collect();
        let everyone = || families.iter().flat_map(|(_, members)| members);
        let tasks = |members: &[Process]| members.iter().map(|member| member.threads).sum::<u64>();

        // Each tree also has a supervisor.
        let total: u64 = families.iter().map(|(_, members)| tasks(members) + 1).sum();
        if total > self.limits.processes
            && let Some((tree, _)) = families.iter().max_by_key(|(_, members)| tasks(members))
        {
            self.end(tree, Observation::TooManyProcesses);
        }

        let exceeds = |measure: fn(&Process) -> u64| {
            everyone().map(measure).sum::<u64>() > self.limits.memory
        };
        if self.oom_kills.is_none()
            && exceeds(|process| process.resident)
            && exceeds(Process::owned_memory)
            && let Some(largest) = everyone().max_by_key(|process| process.resident)
        {
            largest.kill();
            let family = families.iter().find(|(_, members)| members.contains(largest));
            match family.and_then(|(tree, _)| self.runs.answering_for(tree)) {
                Some(run) => run.observe(Observation::OutOfMemory),
                None => self.leave_unclaimed(Observation::OutOfMemory),
            }
        }
        Ok(())
    }

    fn check_disk(&self) -> io::Result<()> {
        let has_overflowed = self.disk.has_overflowed(true)?;
        let suspects = self.suspects();
        let was_alone = self.last_suspects.replace(suspects.len()) <= 1;
        if let Some(trial) = self.trial.take() {
            self.go_on_with(trial, has_overflowed);
        } else if !has_overflowed {
            if !self.disk.is_over_limit() {
                self.turn_length.set(FIRST_TURN);
            }
        } else if let [only] = &suspects[..]
            && was_alone
            && self.runs.answering_for(only).is_some()
        {
            self.end(only, Observation::DiskFull);
        } else {
            self.leave_unclaimed(Observation::DiskFull);
            self.begin_trial(self.turn_length.get());
        }
        Ok(())
    }

    /// The likeliest first: runs before what runs have left, and the newer before the older.
    fn suspects(&self) -> Vec<Rc<Tree>> {
        let mut trees = self.processes.trees();
        trees.retain(|tree| tree.has_run_code.get() && !self.is_being_ended(tree));
        trees.reverse();
        trees.sort_by_key(|tree| (self.runs.answering_for(tree).is_none(), tree.is_running()));
        trees
    }

    fn is_being_ended(&self, tree: &Rc<Tree>) -> bool {
        self.runs.answering_for(tree).is_some_and(|run| run.is_stopped())
    }

    fn begin_trial(&self, turn_length: Duration) {
        self.trial.replace(Some(Trial::begin(self.suspects(), turn_length)));
        self.wake();
    }

    fn go_on_with(&self, mut trial: Trial, has_overflowed: bool) {
        trial.excuse(|tree| self.is_being_ended(tree));
        let culprit = match trial.step(has_overflowed) {
            None => return drop(self.trial.replace(Some(trial))),
            Some(Verdict::Guilty(tree)) => Some(tree),
            Some(Verdict::Nobody) => {
                self.turn_length.update(|length| length.saturating_mul(2));
                self.suspects().into_iter().find(|tree| self.has_written_most(tree))
            }
        };
        if let Some(tree) = culprit {
            self.turn_length.set(FIRST_TURN);
            self.unclaimed.borrow_mut().retain(|observation| *observation != Observation::DiskFull);
            self.end(&tree, Observation::DiskFull);
        }
    }

    /// An interpreter's count would take in its earlier cells.
    fn has_written_most(&self, tree: &Rc<Tree>) -> bool {
        self.runs.answering_for(tree).is_some_and(|run| !run.request.rules().is_cell)
            && tree.living().iter().map(Process::written).sum::<u64>() > self.disk.limit / 2
    }

    fn end(&self, tree: &Rc<Tree>, reason: Observation) {
        let run = self.runs.answering_for(tree);
        match &run {
            Some(run) => {
                run.observe(reason);
                run.stop(reason);
            }
            None => self.leave_unclaimed(reason),
        }
        // A run ends its own living leader, which for an interpreter is gentler than this.
        if run.is_none() || !tree.is_running() {
            let tree = Rc::clone(tree);
            spawn_local(async move {
                // An interpreter keeps its variables if its processes can be what broke the limit.
                if !tree.is_running() || !tree.kill_all_but(&Bystanders::default()).await {
                    tree.kill().await;
                }
            });
        }
    }

    fn leave_unclaimed(&self, observation: Observation) {
        let mut unclaimed = self.unclaimed.borrow_mut();
        if !unclaimed.contains(&observation) {
            unclaimed.push(observation);
        }
    }
}
