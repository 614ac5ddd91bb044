//! The counters by which a control group says that it enforced a limit.

use std::cell::Cell;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

pub struct Counter {
    file: File,
    name: &'static str,
    last: Cell<u64>,
}

impl Counter {
    pub fn oom_kills() -> Option<Self> {
        Self::open(["memory.events", "memory/memory.oom_control"], "oom_kill")
    }

    pub fn refused_forks() -> Option<Self> {
        Self::open(["pids.events", "pids/pids.events"], "max")
    }

    /// `paths` are the file's places under version 2 and version 1.
    fn open(paths: [&str; 2], name: &'static str) -> Option<Self> {
        let root = Path::new("/sys/fs/cgroup");
        let file = paths.iter().find_map(|path| File::open(root.join(path)).ok())?;
        let counter = Self { file, name, last: Cell::new(0) };
        counter.last.set(counter.read()?);
        Some(counter)
    }

    /// Whether it has risen since this was last asked.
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
