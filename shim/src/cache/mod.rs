//! The package cache, which all of a user's shims share.
//!
//! An entry is made in `partial/` and renamed into place, so nobody sees half of one. Each carries a
//! check of its own contents, and one that fails it is deleted. No sandbox is shown this directory,
//! apart from read-only views of what Go has compiled and of the public part of `/etc`.

mod downloads;
mod go;
mod layers;
mod replica;

use std::cell::Cell;
use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use sandbridge_guest::dir_tree;
use sandbridge_guest::locked::LockedDir;
use sandbridge_protocol::Uuid;
use sha2::{Digest, Sha256};
use tokio::task::spawn_blocking;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::settings::{Config, user_directory};
pub use downloads::Downloads;
pub use go::GoBuilds;
pub use layers::show_built;
pub use replica::replicate;

/// The cache's directory within `--cache-dir`. Its name holds the version of the layout.
const DIRECTORY: &str = "packages-v1";
const DOWNLOADS: &str = "downloads";
const LAYERS: &str = "layers";
const GO: &str = "go";
const PARTIAL: &str = "partial";
/// How long after the cache grows it is trimmed. An install adds many entries, and one trim does for them all.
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
    /// The cache that `config` selects, or `None` if it names no directory and there is no home directory.
    /// Nothing is made on disk until there is something to keep.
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
                if entry.path.starts_with(self.root.join(GO)) {
                    go::empty(&entry.path)?;
                } else {
                    self.discard(&entry.path)?;
                }
                total -= entry.size;
            }
        }
        for abandoned in LockedDir::abandoned_in(&self.root.join(PARTIAL), |_| true) {
            let _ = dir_tree::remove(abandoned.path());
        }
        Ok(())
    }

    fn entries(&self) -> Vec<Entry> {
        let describe = |path: PathBuf| {
            let found = path.metadata().ok()?;
            let size = match path.starts_with(self.root.join(GO)) {
                true => go::size_of(&path),
                false if found.is_dir() => layers::size_of(&path),
                false => found.len(),
            };
            Some(Entry { size, last_used: found.modified().ok()?, path })
        };
        [DOWNLOADS, LAYERS, GO]
            .into_iter()
            .flat_map(|part| self.paths_in(part))
            .filter_map(describe)
            .collect()
    }

    fn paths_in(&self, part: &str) -> impl Iterator<Item = PathBuf> {
        fs::read_dir(self.root.join(part)).into_iter().flatten().flatten().map(|entry| entry.path())
    }

    /// The path of the entry for `key`. The key is hashed, because it can hold a URL with a token in it.
    fn path_of(&self, part: &str, key: &str) -> PathBuf {
        self.root.join(part).join(format!("{:x}", Sha256::digest(key)))
    }

    fn partial(&self) -> io::Result<Partial> {
        for part in [PARTIAL, DOWNLOADS, LAYERS] {
            self.directory(part)?;
        }
        LockedDir::create_in(&self.root.join(PARTIAL), || Uuid::random().to_string()).map(Partial)
    }

    /// Makes a directory of the cache, if need be.
    pub fn directory(&self, part: impl AsRef<Path>) -> io::Result<PathBuf> {
        let path = self.root.join(part);
        DirBuilder::new().recursive(true).mode(0o700).create(&path)?;
        Ok(path)
    }

    /// Removes an entry by first renaming it, so that other shims never see it half deleted.
    fn discard(&self, entry: &Path) -> io::Result<()> {
        match fs::rename(entry, self.partial()?.entry()) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => Ok(()),
        }
    }
}

/// A place for an entry that is being made or removed. Dropping it removes whatever is still there.
struct Partial(LockedDir);

impl Partial {
    fn entry(&self) -> PathBuf {
        self.0.path().join("entry")
    }
}

impl Drop for Partial {
    fn drop(&mut self) {
        let _ = dir_tree::remove(self.0.path());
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
    /// Opens `cache` for writing. Its background work runs in `tasks`, which the shim waits for as it closes.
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
