//! Writes log lines to stderr from another thread, so that a slow or absent reader never blocks the main one.

use std::fmt::Display;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, SyncSender};
use std::time::{Duration, Instant};

use super::say;

const MAX_WAITING: usize = 4096;
const LAST_CHANCE: Duration = Duration::from_millis(500);

static QUEUE: OnceLock<SyncSender<String>> = OnceLock::new();
static UNWRITTEN: AtomicU64 = AtomicU64::new(0);
static DROPPED: AtomicU64 = AtomicU64::new(0);

pub fn log(line: impl Display) {
    UNWRITTEN.fetch_add(1, Ordering::SeqCst);
    if QUEUE.get_or_init(start).try_send(line.to_string()).is_err() {
        DROPPED.fetch_add(1, Ordering::SeqCst);
        UNWRITTEN.fetch_sub(1, Ordering::SeqCst);
    }
}

/// Gives the last lines a moment to be written.
pub fn finish_log() {
    let began = Instant::now();
    while UNWRITTEN.load(Ordering::SeqCst) > 0 && began.elapsed() < LAST_CHANCE {
        std::thread::sleep(Duration::from_millis(1));
    }
}

fn start() -> SyncSender<String> {
    let (queue, lines) = mpsc::sync_channel::<String>(MAX_WAITING);
    // If the thread cannot start, every line is dropped.
    let _ = std::thread::Builder::new().spawn(move || {
        for line in lines {
            say(line);
            if let dropped @ 1.. = DROPPED.swap(0, Ordering::SeqCst) {
                say(format_args!(r#"{{"event":"log_stalled","droppedLines":{dropped}}}"#));
            }
            UNWRITTEN.fetch_sub(1, Ordering::SeqCst);
        }
    });
    queue
}
