//! Enforces the sandbox's limits, and notices when the kernel has enforced one.
//!
//! Where there is a control group the kernel enforces memory and processes, and its counters say
//! when it did. Elsewhere, and always for disk, the guest measures often and ends the culprit.
//! A guest that can no longer measure ends the sandbox.

mod cgroup;
mod disk;
mod filler;
pub mod free_space;
mod sample;
mod tmp;
mod trial;

use std::cell::{Cell, RefCell};
use std::io;
use std::rc::Rc;
use std::time::Duration;

use sandbridge_protocol::guest::{Limits, Observation, Setup};
use tokio::sync::Notify;
use tokio::task::spawn_local;
use tokio::time::{Instant, timeout};

use crate::fatal;
use crate::process::{Bystanders, Process, ProcessTree, Processes};
use crate::runs::{Run, Runs};
use cgroup::Counter;
pub use disk::{Disk, Reservation};
use sample::{Family, ProcessSample};
use tmp::SharedTmp;
use trial::Trial;

const DURING_RUNS: Duration = Duration::from_millis(50);
const BETWEEN_RUNS: Duration = Duration::from_millis(500);
/// How long measuring may keep failing, as it does while descriptors have run out, before the sandbox is ended.
const BLIND_AT_MOST: Duration = Duration::from_secs(1);

/// Regularly measures memory, processes and disk, and stops whatever passes a limit.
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
    /// The sample that `patrol` took last.
    last_sample: RefCell<ProcessSample>,
    /// Limits that were passed, but that have not been attributed to a run yet.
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
            turn_length: filler::FIRST_TURN.into(),
            last_sample: RefCell::default(),
            unclaimed: RefCell::default(),
            run_started: Notify::new(),
        }
    }

    pub fn wake(&self) {
        self.run_started.notify_one();
    }

    /// How much memory the leader of `tree` may hold, beside the other processes. An eighth of the limit is kept back,
    /// so that the guest and a command can still run once it has taken all that.
    pub fn memory_for(&self, tree: &ProcessTree) -> u64 {
        let others = |sample: &ProcessSample, measure: fn(&Process) -> u64| -> u64 {
            sample.everyone().filter(|process| !tree.is_led_by(process)).map(measure).sum()
        };
        let limit = self.limits.memory;
        // The last sample may be old, and a new one is slow, so one is taken only if the others matter.
        let mut taken = others(&self.last_sample.borrow(), |process| process.resident);
        if taken > limit / 16 {
            taken = others(
                &ProcessSample::take(&self.processes).unwrap_or_default(),
                Process::owned_memory,
            );
        }
        (limit - limit / 8).saturating_sub(taken)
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
            self.disk.watch_for(DURING_RUNS).await;
            match self.check_all() {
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

    /// Checks the limits once more for a run that is ending, since it may have been too quick for `patrol` to see.
    /// A failure to measure is ignored here, because `patrol` will meet it too and act on it.
    pub fn settle(&self, run: &Run, failed: bool) {
        let refused_forks = self.refused_forks.as_ref().is_some_and(Counter::has_risen);
        let oom_killed = self.oom_kills.as_ref().is_some_and(Counter::has_risen);
        if failed || refused_forks || oom_killed {
            let sample = ProcessSample::take(&self.processes).unwrap_or_default();
            self.check_processes(&sample, oom_killed);
        }
        if failed {
            // These are removed at once, since one of them may be what filled the disk.
            self.processes.remove_spent_directories();
        }
        self.check_disk_between_samples(Some(run), failed);
        if refused_forks {
            self.leave_unclaimed(Observation::TooManyProcesses);
        }
        if failed || self.runs.are_others_all_jobs(run) {
            self.unclaimed.take().into_iter().for_each(|observation| run.observe(observation));
        }
        if run.is_stopped() {
            self.disk.accept_overshoot();
        }
    }

    fn check_all(&self) -> io::Result<()> {
        // The processes are sampled last, so that the sample shows that whichever caused these readings has run.
        let overflow = self.disk.overflow(true)?;
        let oom_killed = self.oom_kills.as_ref().is_some_and(Counter::has_risen);
        let sample = ProcessSample::take(&self.processes)?;
        self.check_processes(&sample, oom_killed);
        self.check_own_memory(&sample);
        self.warn_large_interpreter(&sample);
        self.check_disk(&sample, overflow);
        self.last_sample.replace(sample);
        Ok(())
    }

    /// Stops each run that holds more memory than its own limit.
    fn check_own_memory(&self, sample: &ProcessSample) {
        for Family { tree, members, .. } in &sample.families {
            let Some(run) = self.runs.owner_of(tree) else { continue };
            let Some(limit) = run.request.max_memory() else { continue };
            let exceeds =
                |measure: fn(&Process) -> u64| members.iter().map(measure).sum::<u64>() > limit;
            if members.iter().any(|member| member.resident > limit)
                || exceeds(|member| member.resident) && exceeds(Process::owned_memory)
            {
                run.stop(Observation::OverOwnMemory { limit });
            }
        }
    }

    /// Gives Python the chance to stop a cell itself, once it holds over half of the memory.
    fn warn_large_interpreter(&self, sample: &ProcessSample) {
        if let Some((tree, largest)) = sample.largest()
            && largest.resident > self.limits.memory / 2
            && tree.is_led_by(largest)
            && self.runs.owner_of(tree).is_some_and(|run| run.is_python_cell())
        {
            tree.warn_of_memory();
        }
    }

    fn check_processes(&self, sample: &ProcessSample, oom_killed: bool) {
        // Each tree also has a supervisor, which counts as one more.
        let total: u64 = sample.families.iter().map(|family| family.tasks() + 1).sum();
        if total > self.limits.processes
            && let Some(Family { tree, .. }) =
                sample.families.iter().max_by_key(|family| family.tasks())
        {
            self.end(tree, Observation::TooManyProcesses);
        }

        let exceeds = |measure: fn(&Process) -> u64| {
            sample.everyone().map(measure).sum::<u64>() > self.limits.memory
        };
        if oom_killed {
            // The kernel kills the largest process, which may have grown too quickly for the last sample to show it.
            let earlier = self.last_sample.borrow();
            let victim = earlier.largest().filter(|(_, victim)| {
                let is_whole = |process: &Process| {
                    process.id == victim.id && process.resident > victim.resident / 2
                };
                victim.resident > self.limits.memory / 4 && !sample.everyone().any(is_whole)
            });
            self.pin(
                victim.map(|(tree, _)| tree).or(self.sole_actor(sample)),
                Observation::OutOfMemory,
            );
        } else if self.oom_kills.is_none()
            && exceeds(|process| process.resident)
            && exceeds(Process::owned_memory)
            && let Some((tree, largest)) = sample.largest()
        {
            largest.kill();
            self.pin(Some(tree), Observation::OutOfMemory);
        }
    }

    /// The one tree that has run since the patrol's last sample, if it is certain that no other has.
    fn sole_actor<'a>(&self, sample: &'a ProcessSample) -> Option<&'a Rc<ProcessTree>> {
        let earlier = self.last_sample.borrow();
        let is_at_work =
            |tree: &Rc<ProcessTree>| sample.at_work().any(|other| Rc::ptr_eq(tree, other));
        let has_any_gone = !earlier.at_work().all(is_at_work)
            || self.runs.find(|run| run.tree().is_some_and(|tree| !is_at_work(&tree))).is_some();
        let mut actors = sample.at_work().filter(|tree| !sample.has_slept_since(&earlier, tree));
        actors.next().filter(|_| !has_any_gone && actors.next().is_none())
    }

    /// Records `observation` on the run that owns `tree`, and returns that run.
    /// If there is none, the observation is kept for a run that ends later.
    fn pin(&self, tree: Option<&Rc<ProcessTree>>, observation: Observation) -> Option<Rc<Run>> {
        let run = tree.and_then(|tree| self.runs.owner_of(tree));
        match &run {
            Some(run) => run.observe(observation),
            None => self.leave_unclaimed(observation),
        }
        run
    }

    fn end(&self, tree: &Rc<ProcessTree>, reason: Observation) {
        let run = self.pin(Some(tree), reason).inspect(|run| run.stop(reason));
        // A stopped run ends its own leader if that is alive, which is gentler for an interpreter.
        // Other trees are killed here.
        if run.is_none() || !tree.is_running() {
            let tree = Rc::clone(tree);
            spawn_local(async move {
                // If an interpreter has children, they may be the cause, so only they are killed
                // and it keeps its variables.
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
