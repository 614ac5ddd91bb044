//! The counters by which a control group says that it enforced a limit.

use std::cell::Cell;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

/// One of a control group's event counters, with the value that it had when last read.
pub struct Counter {
    file: File,
    name: &'static str,
    last: Cell<u64>,
}

impl Counter {
    /// The counter of out-of-memory kills. Gives `None` unless the kernel really enforces `limit`, since some container
    /// engines accept a limit and ignore it.
    pub fn oom_kills(limit: u64) -> Option<Self> {
        let in_force =
            io::read_to_string(open(["memory.max", "memory/memory.limit_in_bytes"])?).ok()?;
        let is_held = in_force.trim().parse().is_ok_and(|in_force: u64| in_force <= limit);
        Self::open(["memory.events", "memory/memory.oom_control"], "oom_kill").filter(|_| is_held)
    }

    pub fn refused_forks() -> Option<Self> {
        Self::open(["pids.events", "pids/pids.events"], "max")
    }

    fn open(paths: [&str; 2], name: &'static str) -> Option<Self> {
        let counter = Self { file: open(paths)?, name, last: Cell::new(0) };
        counter.last.set(counter.read()?);
        Some(counter)
    }

    /// Whether the count has risen since the previous call.
    pub fn has_risen(&self) -> bool {
        self.read().is_some_and(|count| count > self.last.replace(count))
    }

    fn read(&self) -> Option<u64> {
        let mut buffer = [0; 256];
        let length = self.file.read_at(&mut buffer, 0).ok()?;
        let mut words = str::from_utf8(&buffer[..length]).ok()?.split_whitespace();
        words.find(|word| *word == self.name).and(words.next())?.parse().ok()
    }
}

/// Opens a control group's file. `paths` are its places under cgroup version 2 and version 1.
fn open(paths: [&str; 2]) -> Option<File> {
    paths.iter().find_map(|path| File::open(Path::new("/sys/fs/cgroup").join(path)).ok())
}
