//! The shim's own directory. It is locked while the shim lives, so that another can tell when to sweep it.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;

use sandbridge_guest::tree;
use sandbridge_protocol::Token;

const PREFIX: &str = "sandbridge-";
const RANDOM_DIGITS: usize = 12;
/// Made once the lock is held. It also tells our directories from anyone else's of a like name.
const MARKER: &str = ".sandbridge-private";

/// Stands beside the persistent workspace, and holds the version of that layout.
pub const DATA_MARKER: &str = "sandbridge-format";

/// Whether sandboxed code can write to directories inside `directory`.
pub fn holds_sandboxes(directory: &Path) -> bool {
    [MARKER, DATA_MARKER].iter().any(|marker| directory.join(marker).exists())
}

pub struct PrivateDir {
    path: PathBuf,
    name: String,
    sweeper: Option<JoinHandle<()>>,
    _lock: File,
}

impl PrivateDir {
    /// Also sweeps what killed shims have left, giving each one's name to `on_stale` first.
    pub fn create(on_stale: fn(&str)) -> io::Result<Self> {
        let parent = std::env::temp_dir().canonicalize()?;
        // The usual one on macOS is so long that no socket's path would fit beneath it.
        let is_too_long = parent.starts_with("/private/var/folders") && parent.ends_with("T");
        let parent = if is_too_long { "/private/tmp".into() } else { parent };
        let token = Token::random().to_string();
        let name = format!("{PREFIX}{}", &token[token.len() - RANDOM_DIGITS..]);
        let path = parent.join(&name);
        DirBuilder::new().mode(0o700).create(&path)?;
        let lock = File::open(&path)?;
        lock.lock()?;
        File::create(path.join(MARKER))?;
        let sweeper = std::thread::Builder::new().spawn(move || sweep(&parent, on_stale)).ok();
        Ok(Self { path, name, sweeper, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Names this shim in labels on whatever it makes elsewhere.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Makes a directory in it, unless that is there already.
    pub fn directory(&self, name: impl AsRef<Path>) -> io::Result<PathBuf> {
        let path = self.path.join(name);
        fs::create_dir_all(&path)?;
        Ok(path)
    }
}

impl Drop for PrivateDir {
    fn drop(&mut self) {
        remove(&self.path);
        self.sweeper.take().map(JoinHandle::join);
    }
}

fn sweep(parent: &Path, on_stale: fn(&str)) {
    let user = rustix::process::geteuid().as_raw();
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let (name, path) = (entry.file_name(), entry.path());
        if let Some(name) = name.to_str().filter(|name| name.starts_with(PREFIX))
            && entry.metadata().is_ok_and(|found| found.is_dir() && found.uid() == user)
            && path.join(MARKER).exists()
            && let Ok(directory) = File::open(&path)
            && directory.try_lock().is_ok()
        {
            on_stale(name);
            remove(&path);
        }
    }
}

/// The marker goes last, so that whatever cannot be removed now is tried again by the next shim.
fn remove(path: &Path) {
    let entries = fs::read_dir(path).into_iter().flatten().flatten();
    let contents = entries.filter(|entry| entry.file_name() != MARKER);
    if contents.filter(|entry| tree::remove(&entry.path()).is_err()).count() == 0 {
        let _ = tree::remove(path);
    }
}
