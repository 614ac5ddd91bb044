//! Measures the sandbox's use of disk, which shares a filesystem that has no quota for it.

use std::cell::Cell;
use std::io;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::{Duration, Instant};

use sandbridge_protocol::guest::{Observation, Setup};
use tokio::time::sleep;

use super::SharedTmp;
use super::free_space::UsersDisk;
use crate::dir_tree;

/// Room left past the limit, so that a later run can still start and delete something.
const SLACK: u64 = 1 << 20;
/// No disk takes more than this in a millisecond.
const FASTEST_WRITING: u64 = 8 << 20;

pub struct Disk {
    pub limit: u64,
    /// The first is the private directory.
    roots: Vec<PathBuf>,
    tmp: Rc<SharedTmp>,
    /// The limit, or a little above the usage while that is past the limit.
    ceiling: Cell<u64>,
    /// The last measurement, plus all that the filesystem has lost since.
    estimate: Cell<u64>,
    /// For uploads under way.
    reserved: Cell<u64>,
    free: Cell<Option<u64>>,
    next_measurement: Cell<Instant>,
    /// The workspace comes first, if it is the user's. The private directory comes last, since a walk of
    /// it misses files that are deleted but still open.
    users: Vec<UsersDisk>,
    /// Which of the two limits was last passed.
    reason: Cell<Observation>,
}

/// When it happened.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Overflow {
    SinceLastSample,
    SinceLastWalk,
}

/// Room for an upload.
pub struct Reservation<'a>(&'a Disk, u64);

impl Disk {
    pub(super) fn new(setup: &Setup, tmp: Rc<SharedTmp>) -> Self {
        let workspace = (!setup.workspace_is_users).then_some(&*setup.workspace);
        let roots = [
            Some(&*setup.state),
            setup.runs.as_deref(),
            workspace,
            setup.own_tmp.then_some("/dev/shm"),
        ];
        Self {
            limit: setup.limits.disk,
            roots: roots.into_iter().flatten().map(PathBuf::from).collect(),
            tmp,
            ceiling: setup.limits.disk.into(),
            estimate: Cell::new(0),
            reserved: Cell::new(0),
            free: Cell::new(None),
            next_measurement: Instant::now().into(),
            users: (setup.protection.directories.iter())
                .map(|directory| &directory.path)
                .chain([&setup.state])
                .map(|path| UsersDisk::new(path.into()))
                .collect(),
            reason: Observation::DiskFull.into(),
        }
    }

    /// Whether a workspace of the user's has room for `size` more bytes.
    pub fn fits_users_workspace(&self, size: u64) -> bool {
        self.users.first().is_none_or(|disk| size <= disk.room())
    }

    /// Why the last overflow was one.
    pub(super) fn reason(&self) -> Observation {
        self.reason.get()
    }

    /// Sleeps for `interval`, but wakes as soon as a disk of the user's has reached its floor.
    pub(super) async fn watch_for(&self, interval: Duration) {
        let end = Instant::now() + interval;
        while let Some(left) = end.checked_duration_since(Instant::now()) {
            let room = self.users.iter().map(UsersDisk::room).min().unwrap_or(u64::MAX);
            sleep(left.min(Duration::from_millis((room / FASTEST_WRITING).max(1)))).await;
            if room == 0 {
                break;
            }
        }
    }

    /// `None` if a file of `size` would not fit in place of one of `replaced`.
    pub fn reserve(&self, size: u64, replaced: u64) -> io::Result<Option<Reservation<'_>>> {
        let fits = || {
            let needed =
                self.estimate.get().saturating_add(self.reserved.get()).saturating_add(size);
            needed.saturating_sub(replaced) <= self.limit
        };
        if self.update_estimate() || !fits() {
            self.measure()?;
        }
        Ok(fits().then(|| {
            self.reserved.update(|reserved| reserved + size);
            Reservation(self, size)
        }))
    }

    /// How much more would fit.
    pub fn room(&self) -> io::Result<u64> {
        self.measure()?;
        Ok(self.limit.saturating_sub(self.estimate.get() + self.reserved.get() + SLACK))
    }

    /// `None` unless it has passed the limit or, if it had already, grown further.
    pub(super) fn overflow(&self, unhurried: bool) -> io::Result<Option<Overflow>> {
        // Each is asked, since two directories can be on one disk.
        if self.users.iter().filter(|disk| disk.has_overflowed()).count() > 0 {
            self.reason.set(Observation::UsersDiskFull);
            return Ok(Some(Overflow::SinceLastSample));
        }
        let is_due = self.update_estimate() && unhurried;
        let ceiling = self.ceiling.get().saturating_add(self.reserved.get());
        let is_sudden = self.estimate.get() >= ceiling;
        if is_sudden || is_due {
            self.measure()?;
        }
        let overflow = if is_sudden { Overflow::SinceLastSample } else { Overflow::SinceLastWalk };
        if self.estimate.get() < ceiling {
            return Ok(None);
        }
        self.reason.set(Observation::DiskFull);
        Ok(Some(overflow))
    }

    pub(super) fn is_over_limit(&self) -> bool {
        self.ceiling.get() > self.limit
    }

    /// What was written between the alarm and the kill is not the next run's fault.
    pub(super) fn accept_overshoot(&self) {
        self.users.iter().for_each(UsersDisk::accept_level);
        if self.is_over_limit() {
            let _ = self.measure();
        }
    }

    /// Walking the files is slow, so the filesystem's free space decides when it is worth doing.
    /// Others' deletions can hide our growth, so this also returns whether a walk is due anyway.
    fn update_estimate(&self) -> bool {
        let free = rustix::fs::statvfs(&self.roots[0]).ok();
        let free = free.map(|space| space.f_bfree.saturating_mul(space.f_frsize));
        let lost =
            self.free.replace(free).zip(free).map_or(0, |(before, now)| before.saturating_sub(now));
        self.estimate.update(|estimate| estimate.saturating_add(lost));
        Instant::now() >= self.next_measurement.get()
    }

    fn measure(&self) -> io::Result<()> {
        let started = Instant::now();
        let tmp = self.tmp.entries();
        let used = self
            .roots
            .iter()
            .chain(&tmp)
            .map(|root| dir_tree::size(root))
            .sum::<io::Result<u64>>()?;
        self.estimate.set(used);
        self.ceiling.set(if used < self.limit { self.limit } else { used + SLACK });
        self.next_measurement.set(Instant::now() + started.elapsed() * 200);
        Ok(())
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        let Self(disk, size) = *self;
        disk.reserved.update(|reserved| reserved - size);
        disk.estimate.update(|estimate| estimate.saturating_add(size));
    }
}
