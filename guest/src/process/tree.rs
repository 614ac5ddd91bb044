//! One process, the leader, with all that it starts.

use std::cell::Cell;
use std::process::ExitStatus;
use std::time::Duration;

use rustix::process::{Pid, Signal};
use tokio::sync::SetOnce;
use tokio::time::{Instant, sleep};

use super::{Bystanders, Process, Report, Table, table};

/// How long to keep trying to kill. A process stuck in the kernel cannot be killed, and must not hold up the reply.
const KILL_TIMEOUT: Duration = Duration::from_secs(3);
const TERMINATION_GRACE: Duration = Duration::from_secs(2);

pub struct ProcessTree {
    pub(super) supervisor: i32,
    pub(super) leader: i32,
    pub(super) status: SetOnce<ExitStatus>,
    /// The supervisor's latest report, which has what the tree had used at the leader's end or its own.
    pub report: Cell<Report>,
    /// Whether the supervisor is still alive. Once it is not, its id may be reused by another process.
    pub(super) supervised: Cell<bool>,
    /// Whether the tree was given the package mirror's address.
    pub may_download: bool,
    /// Whether the tree has been given code to run. One that has only been started ahead of time has not.
    pub has_run_code: Cell<bool>,
    /// How many interrupts the leader has been sent.
    pub interrupts: Cell<u64>,
}

impl ProcessTree {
    /// Waits for the leader to exit. Safe to cancel.
    pub async fn exited(&self) -> ExitStatus {
        *self.status.wait().await
    }

    pub fn is_running(&self) -> bool {
        !self.status.initialized()
    }

    pub fn is_led_by(&self, process: &Process) -> bool {
        process.id == self.leader
    }

    pub fn members(&self, table: &Table) -> Vec<Process> {
        table.families(|process| {
            self.supervised.get() && process.parent == self.supervisor
                || !table::ORPHANS_ARE_ADOPTED && process.group == self.leader
        })
    }

    pub(super) fn table(&self) -> Table {
        Table::read([self.leader])
    }

    /// The tree's processes, apart from the leader if that is still running.
    pub fn followers(&self, table: &Table) -> Vec<Process> {
        let mut members = self.members(table);
        members.retain(|member| member.id != self.leader || !self.is_running());
        members
    }

    pub fn living(&self) -> Vec<Process> {
        self.members(&self.table())
    }

    /// Sends every member `SIGSTOP`. Call it a second time to catch any that were forked meanwhile.
    pub fn pause(&self) {
        self.living().iter().for_each(|member| signal(member.id, Signal::STOP));
    }

    pub fn resume(&self) {
        self.living().iter().rev().for_each(|member| signal(member.id, Signal::CONT));
    }

    pub fn interrupt(&self) {
        if self.is_running() {
            signal(self.leader, Signal::INT);
            self.interrupts.update(|count| count + 1);
        }
    }

    /// Asks an interpreter to look at its memory. Any other process ignores the signal.
    pub fn warn_of_memory(&self) {
        if self.is_running() {
            signal(self.leader, Signal::URG);
        }
    }

    /// Sends every member `SIGTERM`, and waits a moment for them to exit.
    pub async fn terminate(&self) {
        let give_up = Instant::now() + TERMINATION_GRACE;
        self.living().iter().for_each(|member| signal(member.id, Signal::TERM));
        while !self.living().is_empty() && Instant::now() < give_up {
            sleep(Duration::from_millis(10)).await;
        }
    }

    pub async fn kill(&self) {
        if self.is_running() {
            // The whole group is killed with one signal, so that no member sees another die and carries on.
            let group = Pid::from_raw(self.leader);
            group.map(|group| rustix::process::kill_process_group(group, Signal::KILL));
        }
        kill_until_gone(async || self.living()).await;
        if self.supervised.get() {
            // The code may have paused the supervisor, which must run to report the exit.
            signal(self.supervisor, Signal::CONT);
        }
    }

    /// Waits a moment for the supervisor of a tree that has been killed, whose last report has all its usage.
    pub async fn await_last_report(&self) {
        let give_up = Instant::now() + KILL_TIMEOUT;
        while self.supervised.get() && Instant::now() < give_up {
            sleep(Duration::from_millis(1)).await;
        }
    }

    /// Kills what the leader has started, except `bystanders` and their descendants. Returns whether it killed any.
    pub async fn kill_all_but(&self, bystanders: &Bystanders) -> bool {
        kill_until_gone(async || {
            let table = self.table();
            let mut members = self.followers(&table);
            if members.iter().any(|member| !bystanders.has(member.id)) {
                bystanders.catch_up().await;
            }
            let spared =
                table.families(|process| bystanders.has(process.id) && members.contains(process));
            members.retain(|member| !spared.contains(member));
            members
        })
        .await
    }
}

/// Kills `victims` repeatedly, since one can fork between being listed and being killed.
/// Returns whether there were any.
pub(super) async fn kill_until_gone(victims: impl AsyncFn() -> Vec<Process>) -> bool {
    let give_up = Instant::now() + KILL_TIMEOUT;
    let mut killed = false;
    loop {
        let victims = victims().await;
        if victims.is_empty() || Instant::now() > give_up {
            return killed;
        }
        victims.iter().for_each(Process::kill);
        killed = true;
        sleep(Duration::from_millis(1)).await;
    }
}

pub(super) fn signal(id: i32, signal: Signal) {
    if let Some(id) = Pid::from_raw(id) {
        // The error is ignored, since the process may just have exited.
        let _ = rustix::process::kill_process(id, signal);
    }
}
