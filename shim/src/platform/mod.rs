//! This process: its one thread, its clock, its signals and its standard streams.

mod log;
pub mod stdio;

use std::fmt::Display;
use std::io::{self, Write};
use std::time::{Duration, SystemTime};

use futures::future::{FutureExt, LocalBoxFuture};
use sandbridge_protocol::millis;
use sandbridge_service::platform::Runtime;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::{LocalSet, spawn_local};

pub use log::{finish_log, log};

/// Runs `work` on this thread. Every process is started from it, since bubblewrap ends when its parent thread does.
pub fn block_on<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(LocalSet::new().run_until(work));
    // Do not wait for blocking tasks, since a read of stdin cannot be interrupted.
    runtime.shutdown_background();
    result
}

/// Writes a line to stderr. Unlike `eprintln!`, it does not panic if that is closed.
pub fn say(line: impl Display) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// Starts listening for a request to stop. The future gives the signal's number.
pub fn stop_signal() -> io::Result<impl Future<Output = i32> + use<>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => libc::SIGINT,
            _ = terminate.recv() => libc::SIGTERM,
            _ = hangup.recv() => libc::SIGHUP,
        }
    })
}

/// Raises the limit on open files. Each sandbox takes a few, and macOS starts a program with only 256.
pub fn raise_descriptor_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    const ENOUGH: u64 = 8192;
    let limit = getrlimit(Resource::Nofile);
    if limit.current.is_some_and(|current| current < ENOUGH) {
        let current = Some(limit.maximum.map_or(ENOUGH, |maximum| maximum.min(ENOUGH)));
        let _ = setrlimit(Resource::Nofile, Rlimit { current, ..limit });
    }
}

/// The service's `Runtime`, and hyper's executor, on top of Tokio.
#[derive(Clone, Copy)]
pub struct Tokio;

impl Runtime for Tokio {
    fn now(&self) -> u64 {
        SystemTime::UNIX_EPOCH.elapsed().map_or(0, millis)
    }

    fn sleep(&self, duration: Duration) -> LocalBoxFuture<'static, ()> {
        tokio::time::sleep(duration).boxed_local()
    }

    fn spawn_boxed(&self, task: LocalBoxFuture<'static, ()>) {
        spawn_local(task);
    }

    fn log(&self, line: &str) {
        log(line);
    }
}

impl<F: Future + 'static> hyper::rt::Executor<F> for Tokio {
    fn execute(&self, future: F) {
        spawn_local(future);
    }
}
