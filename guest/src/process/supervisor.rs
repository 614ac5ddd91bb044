//! The supervisor: a fork of the guest that stands between it and each process that it starts.
//!
//! On Linux it is a subreaper, so whatever the process leaves behind, however detached, stays its
//! descendant. It writes the process's id to a pipe, then a [`Report`] when the process ends, and
//! another as it exits itself, which it does when its last descendant has.
#![expect(unsafe_code, reason = "there is no safe fork")]

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::ptr::null_mut;

use rustix::fs::Mode;
use rustix::process::{Resource, Rlimit, WaitOptions};
use sandbridge_protocol::Usage;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;

const CONTROL: RawFd = 3;

/// What the supervised program is given.
pub struct Program {
    /// The socket that becomes the program's descriptor 3.
    pub control: Option<OwnedFd>,
    /// Whether the program's stdin is a terminal, which then becomes its controlling terminal.
    pub on_terminal: bool,
    pub max_file_size: Option<u64>,
    pub umask: Option<Mode>,
}

/// Makes `command` start a supervisor, which starts the program.
pub fn interpose(command: &mut Command, reporter: OwnedFd, program: Program) {
    let between_fork_and_exec = move || {
        adopt_orphans()?;
        // SAFETY: this process has one thread, and both sides make only system calls from here on.
        match check(unsafe { libc::fork() })? {
            0 => prepare(&program),
            leader => supervise(leader, reporter.as_raw_fd()),
        }
    };
    // SAFETY: the closure neither allocates nor takes locks.
    unsafe { command.pre_exec(between_fork_and_exec) };
}

fn prepare(program: &Program) -> io::Result<()> {
    rustix::process::setsid()?;
    if let Some(mask) = program.umask {
        rustix::process::umask(mask);
    }
    if program.on_terminal {
        // SAFETY: descriptor 0 has just been set, and stays open.
        rustix::process::ioctl_tiocsctty(unsafe { BorrowedFd::borrow_raw(0) })?;
    }
    // Core dumps are turned off, so that a crash does not leave one in the workspace.
    for (resource, limit) in [(Resource::Core, Some(0)), (Resource::Fsize, program.max_file_size)] {
        if limit.is_some() {
            // The error is ignored: this fails only if the limit is already lower.
            let _ = rustix::process::setrlimit(resource, Rlimit { current: limit, maximum: limit });
        }
    }
    // These signals are reset because a shell that starts the host in the background leaves them ignored.
    //
    // SAFETY: the default action runs no code of ours.
    unsafe {
        libc::signal(libc::SIGINT, libc::SIG_DFL);
        libc::signal(libc::SIGQUIT, libc::SIG_DFL);
    }
    if let Some(control) = &program.control {
        // SAFETY: whatever descriptor 3 held belongs to the guest, and would have been closed at exec anyway.
        check(unsafe { libc::dup2(control.as_raw_fd(), CONTROL) })?;
    }
    Ok(())
}

fn supervise(leader: i32, reporter: RawFd) -> ! {
    // SAFETY: the set is filled before it is read. The descriptors that close belong to objects
    // which this process never uses or drops, since it leaves through `_exit`.
    unsafe {
        let mut all = MaybeUninit::uninit();
        libc::sigfillset(all.as_mut_ptr());
        libc::sigprocmask(libc::SIG_SETMASK, all.as_ptr(), null_mut());
        libc::dup2(reporter, 0);
        close_from(1);
    }
    let write = |bytes: &[u8]| {
        // SAFETY: the length is the buffer's own.
        unsafe { libc::write(0, bytes.as_ptr().cast(), bytes.len()) };
    };
    write(&leader.to_ne_bytes());
    let mut leaders_status = 0;
    while let Ok(Some((child, status))) =
        rustix::io::retry_on_intr(|| rustix::process::wait(WaitOptions::empty()))
    {
        if child.as_raw_pid() == leader {
            leaders_status = status.as_raw();
            write(Report::now(leaders_status).as_flattened());
        }
    }
    write(Report::now(leaders_status).as_flattened());
    // SAFETY: always safe.
    unsafe { libc::_exit(0) }
}

/// The program's wait status, and what the processes that have ended so far have used.
#[derive(Clone, Copy, Default)]
pub struct Report {
    status: u64,
    cpu_micros: u64,
    peak_memory: u64,
    /// The supervisor's own peak. The kernel counts about as much toward the program's, which began as its copy.
    inherited_memory: u64,
}

impl Report {
    #[allow(clippy::useless_conversion, reason = "the fields' widths differ by platform")]
    fn now(status: i32) -> [[u8; 8]; 4] {
        const UNIT: i64 = if cfg!(target_os = "macos") { 1 } else { 1024 };
        let [used, own] = [libc::RUSAGE_CHILDREN, libc::RUSAGE_SELF].map(|whose| {
            let mut usage = libc::rusage::default();
            // SAFETY: the call writes one value, of the type that it is given.
            unsafe { libc::getrusage(whose, &raw mut usage) };
            usage
        });
        let micros = |time: libc::timeval| time.tv_sec * 1_000_000 + i64::from(time.tv_usec);
        let cpu_micros = micros(used.ru_utime) + micros(used.ru_stime);
        [status.into(), cpu_micros, used.ru_maxrss * UNIT, own.ru_maxrss * UNIT]
            .map(i64::to_ne_bytes)
    }

    /// Reads the next report. Gives `None` once the supervisor has gone.
    pub async fn read(pipe: &mut pipe::Receiver) -> Option<Self> {
        let mut fields = [[0; 8]; 4];
        pipe.read_exact(fields.as_flattened_mut()).await.ok()?;
        let [status, cpu_micros, peak_memory, inherited_memory] = fields.map(u64::from_ne_bytes);
        Some(Self { status, cpu_micros, peak_memory, inherited_memory })
    }

    pub fn status(self) -> ExitStatus {
        ExitStatus::from_raw(self.status.try_into().unwrap_or(libc::SIGKILL))
    }

    pub fn usage(self) -> Usage {
        Usage { cpu_micros: self.cpu_micros, peak_memory: self.peak_memory }
    }

    /// Whether the program itself has held more than `limit` bytes, rather than the guest before it.
    pub fn has_exceeded(self, limit: u64) -> bool {
        /// What the copy may touch before it becomes the program.
        const SLACK: u64 = 2 << 20;
        self.peak_memory > limit.max(self.inherited_memory.saturating_add(SLACK))
    }
}

/// Closes every descriptor from `first` up.
///
/// # Safety
/// Nothing may use the closed descriptors afterwards.
unsafe fn close_from(first: RawFd) {
    #[cfg(target_os = "linux")]
    // SAFETY: the caller guarantees that nothing uses these descriptors again.
    if unsafe { libc::syscall(libc::SYS_close_range, first, u32::MAX, 0) } == 0 {
        return;
    }
    let open_max = rustix::process::getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    for descriptor in first..RawFd::try_from(open_max.min(8192)).unwrap_or(first) {
        // SAFETY: the caller guarantees that nothing uses these descriptors again.
        unsafe { libc::close(descriptor) };
    }
}

#[cfg_attr(not(target_os = "linux"), expect(clippy::unnecessary_wraps))]
fn adopt_orphans() -> io::Result<()> {
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    Ok(())
}

pub fn adopt_orphans_and_hide() -> io::Result<()> {
    // The guest is made non-dumpable, or code of the same user could write to our link to the host through `/proc`.
    #[cfg(target_os = "linux")]
    rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable)?;
    adopt_orphans()
}

/// Gives up root, and with it every capability.
pub fn become_user(uid: u32, gid: u32) -> io::Result<()> {
    // SAFETY: an empty list is not read, and the other calls take plain numbers.
    unsafe {
        check(libc::setgroups(0, std::ptr::null()))?;
        check(libc::setgid(gid))?;
        check(libc::setuid(uid))?;
    }
    #[cfg(target_os = "linux")]
    {
        use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities};
        let none = CapabilitySet::empty();
        set_capabilities(
            None,
            CapabilitySets { effective: none, permitted: none, inheritable: none },
        )?;
    }
    adopt_orphans_and_hide()
}

fn check(result: i32) -> io::Result<i32> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}
