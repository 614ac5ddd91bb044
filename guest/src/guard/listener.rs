//! The descriptor on which the kernel hands over the system calls that a filter has stopped.
//!
//! `seccomp_unotify(2)` describes it.
#![expect(unsafe_code, reason = "no library of ours wraps these system calls")]

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

const RECEIVE: u32 = 0xc050_2100;
const SEND: u32 = 0xc018_2101;
const IS_VALID: u32 = 0x4008_2102;
const ADD_DESCRIPTOR: u32 = 0x4018_2103;
const SET_FLAGS: u32 = 0x4008_2104;
const WAKE_ON_SAME_PROCESSOR: usize = 1;

/// A system call that waits for its answer.
#[derive(Clone, Copy)]
pub struct Notification {
    id: u64,
    pub thread: u32,
    pub number: libc::c_long,
    pub arguments: [u64; 6],
}

impl Notification {
    pub fn repeats(&self, earlier: &Self) -> bool {
        (self.thread, self.number, self.arguments)
            == (earlier.thread, earlier.number, earlier.arguments)
    }
}

pub struct Listener(OwnedFd);

impl Listener {
    /// Applies the filter `program` to the current thread, and returns its listener.
    /// The kernel allows no second listener, so code cannot add one that would answer first.
    pub fn install(program: &[libc::sock_filter]) -> io::Result<Self> {
        rustix::thread::set_no_new_privs(true)?;
        let length = program.len().try_into().map_err(io::Error::other)?;
        let program = libc::sock_fprog { len: length, filter: program.as_ptr().cast_mut() };
        let install = |flags: libc::c_ulong| {
            let flags = flags | libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
            // SAFETY: the kernel only reads the program, which outlives the call.
            check(unsafe {
                libc::syscall(
                    libc::SYS_seccomp,
                    libc::SECCOMP_SET_MODE_FILTER,
                    flags,
                    &raw const program,
                )
            })
        };
        // This flag, from Linux 5.19, keeps signals from interrupting a call that we have received.
        // Older kernels reject it.
        let descriptor =
            install(libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV).or_else(|_| install(0))?;
        let descriptor = RawFd::try_from(descriptor).map_err(io::Error::other)?;
        // SAFETY: the kernel has just made this descriptor, and nothing else owns it.
        let listener = Self(unsafe { OwnedFd::from_raw_fd(descriptor) });
        // SAFETY: this request takes a number, and no pointer. Before Linux 6.6 it fails, which costs only time.
        let _ = unsafe {
            listener
                .control::<()>(SET_FLAGS, std::ptr::without_provenance_mut(WAKE_ON_SAME_PROCESSOR))
        };
        Ok(listener)
    }

    /// Waits for the next stopped call. Gives `None` if the time is up, or if the calling thread has gone meanwhile.
    pub fn receive(&self, timeout: Option<Duration>) -> io::Result<Option<Notification>> {
        if let Some(timeout) = timeout {
            let timeout = Timespec::try_from(timeout).map_err(io::Error::other)?;
            if poll(&mut [PollFd::new(&self.0, PollFlags::IN)], Some(&timeout)).unwrap_or(0) == 0 {
                return Ok(None);
            }
        }
        // SAFETY: the struct holds only numbers, so zeros are valid. The kernel requires it to be zeroed.
        let mut received: libc::seccomp_notif = unsafe { MaybeUninit::zeroed().assume_init() };
        // SAFETY: the request fills in this type.
        match unsafe { self.control(RECEIVE, &raw mut received) } {
            Ok(_) => Ok(Some(Notification {
                id: received.id,
                thread: received.pid,
                number: received.data.nr.into(),
                arguments: received.data.args,
            })),
            Err(Errno::NOENT | Errno::INTR) => Ok(None),
            Err(errno) => Err(errno.into()),
        }
    }

    pub fn is_waiting(&self, call: &Notification) -> bool {
        let mut id = call.id;
        // SAFETY: the request reads one `u64`.
        unsafe { self.control(IS_VALID, &raw mut id) }.is_ok()
    }

    /// Moves `file` into the calling thread's process, and returns its descriptor number there.
    pub fn hand_over(
        &self,
        call: &Notification,
        file: OwnedFd,
        closes_on_exec: bool,
    ) -> Result<i64, Errno> {
        let mut request = libc::seccomp_notif_addfd {
            id: call.id,
            flags: 0,
            srcfd: file.as_raw_fd().cast_unsigned(),
            newfd: 0,
            newfd_flags: if closes_on_exec { libc::O_CLOEXEC.cast_unsigned() } else { 0 },
        };
        // SAFETY: the request reads this type.
        let number = unsafe { self.control(ADD_DESCRIPTOR, &raw mut request) };
        drop(file);
        number
    }

    /// Ends `call` with `result`. Returns whether the calling thread was still waiting.
    pub fn answer(&self, call: &Notification, result: Result<i64, Errno>) -> bool {
        let error = result.err().map_or(0, |errno| -errno.raw_os_error());
        self.send(libc::seccomp_notif_resp {
            id: call.id,
            val: result.unwrap_or(0),
            error,
            flags: 0,
        })
    }

    /// Has the kernel make the call as it stands. Memory that it points to may have changed since we read it.
    pub fn let_through(&self, call: &Notification) {
        let flags = u32::try_from(libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE).unwrap_or_default();
        self.send(libc::seccomp_notif_resp { id: call.id, val: 0, error: 0, flags });
    }

    fn send(&self, mut response: libc::seccomp_notif_resp) -> bool {
        // SAFETY: the request reads this type.
        unsafe { self.control(SEND, &raw mut response) }.is_ok()
    }

    /// # Safety
    /// `argument` must be what `request` takes.
    unsafe fn control<T>(&self, request: u32, argument: *mut T) -> Result<i64, Errno> {
        // SAFETY: the caller guarantees the argument.
        // This uses `syscall` because C libraries disagree on the type of `ioctl`'s request.
        check(unsafe {
            libc::syscall(
                libc::SYS_ioctl,
                self.0.as_raw_fd(),
                libc::c_ulong::from(request),
                argument,
            )
        })
    }
}

/// Blocks all signals on this thread, so that none interrupts a call that it makes for the code.
pub fn block_signals() {
    let mut all = MaybeUninit::uninit();
    // SAFETY: the set is filled before it is read.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_BLOCK, all.as_ptr(), std::ptr::null_mut());
    }
}

fn check(result: libc::c_long) -> Result<i64, Errno> {
    if result >= 0 {
        return Ok(result);
    }
    Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO))
}
