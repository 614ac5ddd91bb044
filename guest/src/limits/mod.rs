//! Holds the sandbox to its limits, and notices when the kernel has.
//!
//! Where there is a control group the kernel enforces memory and processes, and its counters say
//! when it did. Elsewhere, and always for disk, the guest measures often and ends the culprit.
//! A guest that can no longer measure ends the sandbox.

mod cgroup;
mod disk;
mod tmp;

use std::cell::RefCell;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use sandbridge_protocol::guest::{Limits, Observation, Setup};
use tokio::sync::Notify;
use tokio::task::spawn_local;
use tokio::time::{Instant, sleep, timeout};

use crate::fatal;
use crate::process::{Process, Tree};
use crate::run::Run;
use crate::sandbox::Sandbox;
use cgroup::Counter;
use disk::Disk;
pub use tmp::SharedTmp;

const DURING_RUNS: Duration = Duration::from_millis(50);
const BETWEEN_RUNS: Duration = Duration::from_millis(500);
/// How long measuring may fail, as it does while descriptors have run out.
const BLIND_AT_MOST: Duration = Duration::from_secs(1);

pub struct Watchdog {
    limits: Limits,
    oom_kills: Option<Counter>,
    refused_forks: Option<Counter>,
    disk: RefCell<Disk>,
    /// Seen, but not yet pinned on a run.
    unclaimed: RefCell<Vec<Observation>>,
    run_started: Notify,
}

impl Watchdog {
    pub fn new(setup: &Setup) -> Self {
        Self {
            limits: setup.limits,
            oom_kills: setup.in_cgroup.then(|| Counter::oom_kills(setup.limits.memory)).flatten(),
            refused_forks: setup.in_cgroup.then(Counter::refused_forks).flatten(),
            disk: RefCell::new(Disk::new(setup.limits.disk)),
            unclaimed: RefCell::default(),
            run_started: Notify::new(),
        }
    }

    pub fn wake(&self) {
        self.run_started.notify_one();
    }

    pub async fn patrol(sandbox: Rc<Sandbox>) {
        let watchdog = &sandbox.watchdog;
        let mut blind_since = None;
        loop {
            if sandbox.runs.count() == 0 && blind_since.is_none() {
                let started = watchdog.run_started.notified();
                if sandbox.processes.trees().is_empty() {
                    started.await;
                } else {
                    let _ = timeout(BETWEEN_RUNS, started).await;
                }
            }
            sleep(DURING_RUNS).await;
            match watchdog.check_processes(&sandbox).and(watchdog.check_disk(&sandbox, true)) {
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
    pub fn settle(&self, sandbox: &Sandbox, run: &Run, failed: bool) {
        let refused_forks = self.refused_forks.as_ref().is_some_and(Counter::has_risen);
        if failed || refused_forks {
            let _ = self.check_processes(sandbox);
        }
        let _ = self.check_disk(sandbox, failed);
        if self.oom_kills.as_ref().is_some_and(Counter::has_risen) {
            self.unclaimed.borrow_mut().push(Observation::OutOfMemory);
        }
        if refused_forks {
            self.unclaimed.borrow_mut().push(Observation::TooManyProcesses);
        }
        if failed || sandbox.runs.count() == 1 {
            self.unclaimed.take().into_iter().for_each(|observation| run.observe(observation));
        }
        if run.is_stopped() {
            self.disk.borrow_mut().accept_overshoot(sandbox);
        }
    }

    fn check_processes(&self, sandbox: &Sandbox) -> io::Result<()> {
        let families = families(sandbox)?;
        let everyone = || families.iter().flat_map(|(_, members)| members);
        let tasks = |members: &[Process]| members.iter().map(|member| member.threads).sum::<u64>();

        // Each tree also has a supervisor.
        let total: u64 = families.iter().map(|(_, members)| tasks(members) + 1).sum();
        if total > self.limits.processes
            && let Some((tree, _)) = families.iter().max_by_key(|(_, members)| tasks(members))
        {
            self.end(sandbox, tree, Observation::TooManyProcesses);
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
            match family.and_then(|(tree, _)| sandbox.runs.answering_for(tree)) {
                Some(run) => run.observe(Observation::OutOfMemory),
                None => self.leave_unclaimed(Observation::OutOfMemory),
            }
        }
        Ok(())
    }

    fn check_disk(&self, sandbox: &Sandbox, unhurried: bool) -> io::Result<()> {
        const BUSY_WRITER: u64 = 1 << 20;
        if !self.disk.borrow_mut().has_overflowed(sandbox, unhurried)? {
            return Ok(());
        }
        let suspects = families(sandbox)?.into_iter().map(|(tree, members)| {
            let written: u64 = members.iter().map(Process::written).sum();
            let in_a_run = sandbox.runs.answering_for(&tree).is_some();
            ((written > BUSY_WRITER, in_a_run, written), tree)
        });
        match suspects.max_by_key(|(suspicion, _)| *suspicion) {
            Some(((busy, in_a_run, _), tree)) if busy || in_a_run && sandbox.runs.count() == 1 => {
                self.end(sandbox, &tree, Observation::DiskFull);
            }
            _ => self.leave_unclaimed(Observation::DiskFull),
        }
        Ok(())
    }

    fn end(&self, sandbox: &Sandbox, tree: &Rc<Tree>, reason: Observation) {
        let run = sandbox.runs.answering_for(tree);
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
            spawn_local(async move { tree.kill().await });
        }
    }

    fn leave_unclaimed(&self, observation: Observation) {
        let mut unclaimed = self.unclaimed.borrow_mut();
        if !unclaimed.contains(&observation) {
            unclaimed.push(observation);
        }
    }
}

fn families(sandbox: &Sandbox) -> io::Result<Vec<(Rc<Tree>, Vec<Process>)>> {
    let table = sandbox.processes.table();
    if !table.is_real() {
        return Err(io::Error::other("the table of processes cannot be read"));
    }
    let trees = sandbox.processes.trees().into_iter();
    Ok(trees.map(|tree| (Rc::clone(&tree), tree.members(&table))).collect())
}
