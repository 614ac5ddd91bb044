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
/// An upper bound on the bytes that any disk can write in a millisecond.
const FASTEST_WRITING: u64 = 8 << 20;

pub struct Disk {
    pub limit: u64,
    /// The directories that count toward the limit. The first is the private directory.
    roots: Vec<PathBuf>,
    tmp: Rc<SharedTmp>,
    /// The usage that counts as an overflow: the limit or, once that has been passed, a little
    /// above the last measurement.
    ceiling: Cell<u64>,
    /// The estimated usage: the last measurement, plus all the free space that the filesystem has lost since.
    estimate: Cell<u64>,
    /// The bytes that are reserved for uploads under way.
    reserved: Cell<u64>,
    free: Cell<Option<u64>>,
    next_measurement: Cell<Instant>,
    /// The disks whose free space is watched. The workspace's comes first, if the workspace is the user's.
    /// The private directory's comes last, and is included because a walk misses files that are deleted but still open.
    users: Vec<UsersDisk>,
    /// Which limit was passed most recently: the sandbox's own, or the floor of free space on a user's disk.
    reason: Cell<Observation>,
}

/// How recently the disk overflowed: since the last sample, or at any time since the files were last measured.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Overflow {
    SinceLastSample,
    SinceLastWalk,
}

/// Disk space that is reserved for an upload. When this is dropped, the space counts as used.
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

    /// Which limit the most recent overflow passed.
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

    /// Reserves room for a file of `size` bytes that replaces one of `replaced` bytes.
    /// Gives `None` if it would not fit.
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

    /// Measures the usage, and returns how many more bytes would fit.
    pub fn room(&self) -> io::Result<u64> {
        self.measure()?;
        Ok(self.limit.saturating_sub(self.estimate.get() + self.reserved.get() + SLACK))
    }

    /// Reports an overflow if the usage has passed the limit or, if it already had, has grown further.
    /// With `unhurried`, it also walks the files when a routine walk is due.
    pub(super) fn overflow(&self, unhurried: bool) -> io::Result<Option<Overflow>> {
        // `count` and not `any`, because every entry must update its level: two directories can be on one disk.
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

    /// Accepts the present usage as the new starting point, so that what was written between an overflow and the kill
    /// is not blamed on the next run.
    pub(super) fn accept_overshoot(&self) {
        self.users.iter().for_each(UsersDisk::accept_level);
        if self.is_over_limit() {
            let _ = self.measure();
        }
    }

    /// Adds to the estimate the free space that the filesystem has lost, which is much faster than walking the files.
    /// Other programs' deletions can hide our growth, so this also returns whether a walk is due anyway.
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
