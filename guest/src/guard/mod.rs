//! Keeps code from writing what would run outside the sandbox: Git's directories, and the settings of
//! editors and MCP hosts.
//!
//! A read-only mount cannot do that. It needs an existing file to mount over, and it is lost when the user's editor
//! replaces that file. So the kernel hands every system call that would change a file or a name to one thread here.
//! That thread resolves the path, checks it against the [`rules`], and makes the call itself. The calling thread's own
//! call never goes ahead, since it could change its path after the check.
//!
//! The guest's other threads are held to the same rules, so no planted link can make them write for the code.

mod caller;
mod calls;
mod change;
mod filter;
mod git;
mod listener;
mod names;
mod rules;
mod written;

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use rustix::io::Errno;
use sandbridge_protocol::guest::{Ask, Protected, Protection, RefusedWrite, Writes};
use tokio::sync::mpsc;
use tokio::task::spawn_local;

use crate::asks::Asks;
use crate::fatal;
use caller::CallingThread;
use calls::{Done, Performer};
use change::Failed;
use listener::{Listener, Notification};
use rules::WriteRules;
use written::Written;

/// How often a call that would block, such as the opening of a pipe with no reader, is tried again.
const RETRY_INTERVAL: Duration = Duration::from_millis(2);
/// The most refusals that can wait to be reported, and the most results that are kept for calls that may be repeated.
const MAX_REMEMBERED: usize = 64;

pub struct Guard {
    own_refusals: RefCell<mpsc::Receiver<RefusedWrite>>,
    written: Written,
}

impl Guard {
    /// Starts the guard, and applies `protection` to this thread and to every thread and process that it starts later.
    pub fn start(protection: &Protection, asks: Rc<Asks>) -> io::Result<Self> {
        let (of_code, mut codes_refusals) = mpsc::channel(MAX_REMEMBERED);
        let (of_guest, own_refusals) = mpsc::channel(MAX_REMEMBERED);
        let written = Written::default();
        let performer = Performer::new(WriteRules::new(protection), written.clone());
        let (give_listener, listener) = std::sync::mpsc::channel();
        // The guard's thread starts before the filter is installed, so that it is the one thread that is not filtered.
        std::thread::Builder::new().name("guard".into()).spawn(move || {
            let Ok(listener) = listener.recv() else { return };
            let unanswered = VecDeque::new();
            let Err(error) = Server { listener, performer, of_code, of_guest, unanswered }.run();
            fatal::end_sandbox(format!("the user's files can no longer be protected: {error}"));
        })?;
        let _ = give_listener.send(Listener::install(&filter::program()).map_err(unsupported)?);
        caller::check_access().map_err(unsupported)?;
        spawn_local(async move {
            while let Some(refused) = codes_refusals.recv().await {
                asks.tell(Ask::Protected(refused));
            }
        });
        Ok(Self { own_refusals: own_refusals.into(), written })
    }

    pub fn take_writes(&self, has_processes: bool) -> Writes {
        self.written.take(has_processes)
    }

    /// Takes the latest change that was refused to the guest itself, as in `edit_file`, and clears any earlier ones.
    pub fn take_own_refusal(&self) -> Option<RefusedWrite> {
        let mut refusals = self.own_refusals.borrow_mut();
        std::iter::from_fn(|| refusals.try_recv().ok()).last()
    }
}

#[expect(clippy::needless_pass_by_value, reason = "made for `map_err`")]
fn unsupported(error: io::Error) -> io::Error {
    io::Error::other(format!(
        "Git's directories and the editors' settings in the user's directory cannot be protected here ({error}). \
         That needs Linux 5.9 or later, kernel.yama.ptrace_scope below 2, and no other seccomp supervisor, \
         such as WSL's mirrored networking. Choose another backend, or show the directory read-only"
    ))
}

/// The state of the guard's thread, which receives stopped calls and answers them.
struct Server {
    listener: Listener,
    performer: Performer,
    of_code: mpsc::Sender<RefusedWrite>,
    of_guest: mpsc::Sender<RefusedWrite>,
    /// Calls that were made for a thread that had stopped waiting, each with its result. Before Linux 5.19 a signal can
    /// interrupt the wait. The thread then repeats its call, which must not be made twice.
    unanswered: VecDeque<(Notification, Result<i64, Errno>)>,
}

impl Server {
    fn run(mut self) -> io::Result<std::convert::Infallible> {
        listener::block_signals();
        let mut blocked = Vec::new();
        loop {
            let timeout = (!blocked.is_empty()).then_some(RETRY_INTERVAL);
            let mut due = std::mem::take(&mut blocked);
            due.extend(self.listener.receive(timeout)?);
            for call in due {
                if !self.serve(call) && self.listener.is_waiting(&call) {
                    blocked.push(call);
                }
            }
        }
    }

    /// Makes `call` and answers it. Returns `false`, without answering, if it would block.
    fn serve(&mut self, call: Notification) -> bool {
        if let Some(result) = self.take_unanswered(&call) {
            self.answer(call, result);
            return true;
        }
        let caller = CallingThread::new(call.thread);
        let result = match self.performer.perform(&caller, &call) {
            Ok(Done::Nothing) => Ok(0),
            // Our descriptor is closed before the thread goes on, since a program that is open for
            // writing cannot be run.
            Ok(Done::Opened { file, closes_on_exec }) => {
                self.listener.hand_over(&call, file, closes_on_exec)
            }
            Ok(Done::LeftToKernel) => {
                self.listener.let_through(&call);
                return true;
            }
            Err(Failed::WouldBlock) => return false,
            Err(Failed::System(errno)) => Err(errno),
            Err(Failed::Refused(refused)) => {
                let reports = if caller.is_guest { &self.of_guest } else { &self.of_code };
                let is_for_space = refused.protected == Protected::FreeSpace;
                // The report is dropped if the queue is full: code can be refused endlessly, and
                // the first few reports are enough.
                let _ = reports.try_send(refused);
                Err(if is_for_space { Errno::NOSPC } else { Errno::ROFS })
            }
        };
        self.answer(call, result);
        true
    }

    fn answer(&mut self, call: Notification, result: Result<i64, Errno>) {
        if !self.listener.answer(&call, result) && result.is_ok() {
            self.unanswered.truncate(MAX_REMEMBERED);
            self.unanswered.push_front((call, result));
        }
    }

    fn take_unanswered(&mut self, call: &Notification) -> Option<Result<i64, Errno>> {
        let index = self.unanswered.iter().position(|(earlier, _)| call.repeats(earlier))?;
        self.unanswered.remove(index).map(|(_, result)| result)
    }
}
