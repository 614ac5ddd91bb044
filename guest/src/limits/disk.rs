//! Measures the sandbox's use of disk, which shares a filesystem that has no quota for it.

use std::io;
use std::time::Instant;

use crate::sandbox::Sandbox;
use crate::tree;

/// Room left past the limit, so that a later run can still start and delete something.
const SLACK: u64 = 1 << 20;

pub struct Disk {
    limit: u64,
    /// The limit, or a little above the usage while that is past the limit.
    ceiling: u64,
    /// The last measurement, plus all that the filesystem has lost since.
    estimate: u64,
    free: Option<u64>,
    next_measurement: Instant,
}

impl Disk {
    pub fn new(limit: u64) -> Self {
        Self { limit, ceiling: limit, estimate: 0, free: None, next_measurement: Instant::now() }
    }

    /// Walking the files is slow, so the filesystem's free space decides when it is worth doing.
    pub fn has_overflowed(&mut self, sandbox: &Sandbox, unhurried: bool) -> io::Result<bool> {
        let free = rustix::fs::statvfs(&sandbox.layout.state).ok();
        let free = free.map(|space| space.f_bfree.saturating_mul(space.f_frsize));
        let lost = self.free.zip(free).map_or(0, |(before, now)| before.saturating_sub(now));
        self.free = free;
        self.estimate = self.estimate.saturating_add(lost);
        // Others' deletions can hide our growth, so it is also measured now and then.
        let is_due = unhurried && Instant::now() >= self.next_measurement;
        if self.estimate < self.ceiling && !is_due {
            return Ok(false);
        }
        let ceiling = self.ceiling;
        self.measure(sandbox)?;
        Ok(self.estimate >= ceiling)
    }

    /// What was written between the alarm and the kill is not the next run's fault.
    pub fn accept_overshoot(&mut self, sandbox: &Sandbox) {
        if self.ceiling > self.limit {
            let _ = self.measure(sandbox);
        }
    }

    fn measure(&mut self, sandbox: &Sandbox) -> io::Result<()> {
        let started = Instant::now();
        let workspace = (!sandbox.setup.workspace_is_users).then_some(&sandbox.layout.workspace);
        let mut tmp = sandbox.tmp.entries();
        tmp.extend(sandbox.setup.own_tmp.then(|| "/dev/shm".into()));
        let roots = workspace.into_iter().chain([&sandbox.layout.state]).chain(&tmp);
        self.estimate = roots.map(|root| tree::size(root)).sum::<io::Result<_>>()?;
        self.ceiling = if self.estimate < self.limit { self.limit } else { self.estimate + SLACK };
        self.next_measurement = Instant::now() + started.elapsed() * 200;
        Ok(())
    }
}
