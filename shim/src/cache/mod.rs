//! The package cache, which all of a user's shims share.
//!
//! An entry is made in `partial/` and renamed into place, so nobody sees half of one. Each carries a
//! check of its own contents, and one that fails it is deleted. No sandbox is shown this directory.

mod downloads;
mod layers;
mod replica;

use std::cell::Cell;
use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use sandbridge_guest::tree;
use sandbridge_protocol::Token;
use sha2::{Digest, Sha256};
use tokio::task::spawn_blocking;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::settings::{Config, user_directory};
pub use downloads::Downloads;
pub use layers::show_built;
pub use replica::replicate;

/// The name has the version of the layout.
const DIRECTORY: &str = "packages-v1";
const DOWNLOADS: &str = "downloads";
const LAYERS: &str = "layers";
const PARTIAL: &str = "partial";
/// An install adds many entries, and one look at the total does for all.
const TRIM_DELAY: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Cache {
    pub root: PathBuf,
    pub limit: u64,
}

struct Entry {
    path: PathBuf,
    size: u64,
    last_used: SystemTime,
}

impl Cache {
    /// `None` without a home directory. Nothing is made until there is something to keep.
    pub fn of(config: &Config) -> Option<Self> {
        let usual = || user_directory("XDG_CACHE_HOME", ".cache", "Library/Caches");
        let root = std::path::absolute(config.shim.cache_dir.clone().or_else(usual)?)
            .ok()?
            .join(DIRECTORY);
        Some(Self { root, limit: config.shim.max_cache_size.0 })
    }

    pub fn size(&self) -> u64 {
        self.entries().iter().map(|entry| entry.size).sum()
    }

    /// Deletes what was used longest ago, until at most `size` is left. Sandboxes keep what they were lent.
    pub fn trim_to(&self, size: u64) -> io::Result<()> {
        let mut entries = self.entries();
        entries.sort_by_key(|entry| entry.last_used);
        let mut total: u64 = entries.iter().map(|entry| entry.size).sum();
        for entry in entries {
            if total > size || size == 0 {
                self.discard(&entry.path)?;
                total -= entry.size;
            }
        }
        // Whoever is still making one holds its lock.
        let is_abandoned = |path: &PathBuf| File::open(path).is_ok_and(|it| it.try_lock().is_ok());
        self.paths_in(PARTIAL).filter(is_abandoned).for_each(|path| _ = tree::remove(&path));
        Ok(())
    }

    fn entries(&self) -> Vec<Entry> {
        let describe = |path: PathBuf| {
            let found = path.metadata().ok()?;
            let size = if found.is_dir() { layers::size_of(&path) } else { found.len() };
            Some(Entry { size, last_used: found.modified().ok()?, path })
        };
        self.paths_in(DOWNLOADS).chain(self.paths_in(LAYERS)).filter_map(describe).collect()
    }

    fn paths_in(&self, part: &str) -> impl Iterator<Item = PathBuf> {
        fs::read_dir(self.root.join(part)).into_iter().flatten().flatten().map(|entry| entry.path())
    }

    /// A key can hold an address with a token in it.
    fn path_of(&self, part: &str, key: &str) -> PathBuf {
        self.root.join(part).join(format!("{:x}", Sha256::digest(key)))
    }

    /// Where to make a new entry.
    fn partial(&self) -> io::Result<PathBuf> {
        for part in [PARTIAL, DOWNLOADS, LAYERS] {
            DirBuilder::new().recursive(true).mode(0o700).create(self.root.join(part))?;
        }
        Ok(self.root.join(PARTIAL).join(Token::random().to_string()))
    }

    /// In one step, as other shims see it.
    fn discard(&self, entry: &Path) -> io::Result<()> {
        let aside = self.partial()?;
        match fs::rename(entry, &aside) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => {
                // Another shim may be sweeping it away too.
                let _ = tree::remove(&aside);
                Ok(())
            }
        }
    }
}

fn mark_used(entry: &File) {
    let _ = entry.set_modified(SystemTime::now());
}

/// A cache that a shim adds to, and so must keep within its limit.
pub struct OpenCache {
    pub cache: Cache,
    is_trim_due: Cell<bool>,
    tasks: TaskTracker,
    closing: CancellationToken,
}

impl OpenCache {
    /// The shim waits for `tasks` as it closes.
    pub fn new(cache: Cache, tasks: TaskTracker, closing: CancellationToken) -> Rc<Self> {
        Rc::new(Self { cache, is_trim_due: Cell::new(false), tasks, closing })
    }

    pub fn note_growth(self: &Rc<Self>) {
        if self.is_trim_due.replace(true) {
            return;
        }
        let open = Rc::clone(self);
        self.tasks.spawn_local(async move {
            open.closing.run_until_cancelled(sleep(TRIM_DELAY)).await;
            open.is_trim_due.set(false);
            let _ = open.blocking(|cache| cache.trim_to(cache.limit)).await;
        });
    }

    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Cache) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let cache = self.cache.clone();
        let unfinished = self.tasks.token();
        spawn_blocking(move || (work(&cache), unfinished).0).await?
    }
}
