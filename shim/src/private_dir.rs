//! The shim's own temporary directory.
//! It is locked while the shim lives, so that another shim can tell when it has been abandoned and remove it.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;

use sandbridge_guest::dir_tree;
use sandbridge_guest::locked::LockedDir;
use sandbridge_protocol::Uuid;

use crate::settings::home;
use crate::settings::planted::PRIVATE_MARKER;

const PREFIX: &str = "sandbridge-";
/// How many random digits the directory's name has. They are few, since on macOS a socket's path must fit in 104 bytes.
const RANDOM_DIGITS: usize = 8;

pub struct PrivateDir {
    locked: LockedDir,
    sweeper: Option<JoinHandle<()>>,
}

impl PrivateDir {
    /// Creates the directory, and starts removing those of killed shims. `on_stale` first gets each such shim's name.
    pub fn create(for_containers: bool, on_stale: fn(&str)) -> io::Result<Self> {
        let temporary = on_disk(std::env::temp_dir().canonicalize()?);
        let parent = parent(temporary, home().filter(|_| for_containers));
        fs::create_dir_all(&parent)?;
        let locked = LockedDir::create_in(&parent, || {
            let id = Uuid::random().to_string();
            format!("{PREFIX}{}", &id[id.len() - RANDOM_DIGITS..])
        })?;
        File::create(locked.path().join(PRIVATE_MARKER))?;
        let sweeper = std::thread::Builder::new().spawn(move || sweep(&parent, on_stale)).ok();
        Ok(Self { locked, sweeper })
    }

    pub fn path(&self) -> &Path {
        self.locked.path()
    }

    /// The directory's name, which also identifies this shim in labels on whatever it makes elsewhere.
    pub fn name(&self) -> &str {
        name_of(self.path())
    }

    /// Makes the subdirectory `name` if need be, and returns its path.
    pub fn directory(&self, name: impl AsRef<Path>) -> io::Result<PathBuf> {
        let path = self.path().join(name);
        fs::create_dir_all(&path)?;
        Ok(path)
    }
}

impl Drop for PrivateDir {
    fn drop(&mut self) {
        remove(self.path());
        self.sweeper.take().map(JoinHandle::join);
    }
}

/// Returns `temporary`, or `/var/tmp` if `temporary` is in memory, where a sandbox's files would count
/// toward its memory limit.
#[cfg(target_os = "linux")]
fn on_disk(temporary: PathBuf) -> PathBuf {
    use rustix::fs::{Access, access, statfs};
    let is_in_memory = |path: &Path| {
        statfs(path).is_ok_and(|found| found.f_type == libc::TMPFS_MAGIC as rustix::fs::FsWord)
    };
    let usable = |path: &PathBuf| !is_in_memory(path) && access(path, Access::WRITE_OK).is_ok();
    let other = is_in_memory(&temporary).then(|| Path::new("/var/tmp").canonicalize().ok());
    other.flatten().filter(usable).unwrap_or(temporary)
}

#[cfg(not(target_os = "linux"))]
fn on_disk(temporary: PathBuf) -> PathBuf {
    temporary
}

/// Chooses where the directory goes: in `temporary`, unless that is the usual one on macOS. No socket's
/// path would fit beneath that one, and macOS deletes what lies unused there or in `/tmp` for three
/// days. If Colima is installed the directory goes under `home`, which is all that Colima shares.
fn parent(temporary: PathBuf, home: Option<PathBuf>) -> PathBuf {
    let is_usual_on_macos =
        temporary.starts_with("/private/var/folders") && temporary.ends_with("T");
    match home.filter(|home| home.join(".colima").is_dir()) {
        _ if !is_usual_on_macos => temporary,
        Some(home) => home.join("Library/Caches/sandbridge"),
        None => "/private/var/tmp".into(),
    }
}

fn sweep(parent: &Path, on_stale: fn(&str)) {
    let user = rustix::process::geteuid().as_raw();
    let is_a_shims = |path: &Path| {
        name_of(path).starts_with(PREFIX)
            && path.symlink_metadata().is_ok_and(|found| found.uid() == user)
            && path.join(PRIVATE_MARKER).exists()
    };
    for abandoned in LockedDir::abandoned_in(parent, is_a_shims) {
        on_stale(name_of(abandoned.path()));
        remove(abandoned.path());
    }
}

fn name_of(path: &Path) -> &str {
    path.file_name().and_then(OsStr::to_str).unwrap_or_default()
}

/// Removes a shim's directory. The marker goes last, so that the next shim retries whatever cannot be removed yet.
fn remove(path: &Path) {
    let entries = fs::read_dir(path).into_iter().flatten().flatten();
    let contents = entries.filter(|entry| entry.file_name() != PRIVATE_MARKER);
    if contents.filter(|entry| dir_tree::remove(&entry.path()).is_err()).count() == 0 {
        let _ = dir_tree::remove(path);
    }
}

#[test]
fn on_macos_it_lies_where_it_lasts_and_where_colima_can_mount_it() {
    let usual = PathBuf::from("/private/var/folders/ab/cd/T");
    let home = tempfile::tempdir().unwrap();
    let home = home.path().to_owned();
    assert_eq!(parent(usual.clone(), Some(home.clone())), Path::new("/private/var/tmp"));
    fs::create_dir(home.join(".colima")).unwrap();
    assert_eq!(parent(usual, Some(home.clone())), home.join("Library/Caches/sandbridge"));
    assert_eq!(parent("/chosen".into(), Some(home)), Path::new("/chosen"));
}
