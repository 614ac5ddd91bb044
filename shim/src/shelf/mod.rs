//! The sessions that are kept on this machine, shared by all the user's shims.
//!
//! A kept session runs in its own directory here, so its files need no saving, and outlast a kill.

mod berth;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use sandbridge_protocol::{LiveSandbox, SandboxKey, SessionId, Token, millis};
use sandbridge_service::lifecycle::{HEARTBEAT, Kept, State};
use sandbridge_service::platform::Runtime;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep};

use crate::data_dir::SESSIONS;
use crate::platform::Tokio;
use crate::settings::{Config, Grants};
pub use berth::{Berth, Record};

/// How long to wait for a session that is awake in another shim, which may be about to exit.
const BRIEFLY: Duration = Duration::from_secs(3);
/// How long a shim may take, beyond saving variables, to let go of one.
const CLOSING: Duration = Duration::from_secs(30);
const MOMENT: Duration = Duration::from_millis(250);
const SESSION: &str = "session-";

#[derive(Clone)]
pub struct Shelf {
    directory: PathBuf,
    patience: Duration,
}

impl Shelf {
    /// Without `--keep-for`, `None` unless there is one that can be used.
    pub fn open(config: &Config, grants: &Grants) -> Result<Option<Self>> {
        let patience = config.shared.variables_timeout + CLOSING;
        let open = || SESSIONS.open(config, grants).map(|directory| Self { directory, patience });
        if config.shared.keep_for.is_zero() {
            return Ok(SESSIONS.exists(config).then(open).and_then(Result::ok));
        }
        open().map(Some)
    }

    pub fn has(&self, sandbox: &SandboxKey) -> bool {
        self.directory_of(sandbox).exists()
    }

    /// Waits for a shim that is putting it to sleep.
    pub async fn take(&self, sandbox: &SandboxKey) -> Result<Arc<Berth>> {
        let (directory, began) = (self.directory_of(sandbox), Instant::now());
        loop {
            if let Some(berth) = Berth::lock(&directory).context(directory.display().to_string())? {
                return Ok(berth.into());
            }
            let is_awake = self.record(sandbox).is_none_or(|it| it.kept.state == State::Awake);
            if began.elapsed() > if is_awake { BRIEFLY } else { self.patience } {
                bail!(
                    "that session is awake in another Sandbridge on this machine. Use it there, or \
                     wait until it sleeps, or choose another name"
                );
            }
            sleep(Duration::from_millis(10)).await;
        }
    }

    /// It may be out of date at once, unless the session has been taken.
    pub fn record(&self, sandbox: &SandboxKey) -> Option<Record> {
        Record::read(&self.directory_of(sandbox)).ok()?
    }

    /// Moves what `berth` holds to where nothing deletes it, and returns that place.
    pub fn set_aside(&self, berth: &Berth) -> io::Result<PathBuf> {
        let place = self.directory.join(format!("set-aside-{}", Token::random()));
        std::fs::create_dir(&place)?;
        for entry in berth.directory.read_dir()?.flatten() {
            std::fs::rename(entry.path(), place.join(entry.file_name()))?;
        }
        Ok(place)
    }

    /// Those that have not expired.
    pub fn records(&self) -> impl Iterator<Item = Kept> {
        let records = self.directories().filter_map(|directory| Record::read(&directory).ok()?);
        records.map(|record| record.kept).filter(|kept| !kept.has_expired(Tokio.now()))
    }

    pub async fn list(&self) -> Vec<LiveSandbox> {
        self.sweep().await;
        self.records().map(|kept| kept.listed(!kept.is_in_use())).collect()
    }

    /// Deletes what has expired, and brings up to date the records that killed shims have left.
    pub async fn sweep(&self) {
        let disk = self.clone();
        let sweep = move || disk.directories().for_each(|directory| drop(tend(&directory)));
        let _ = spawn_blocking(sweep).await;
    }

    /// The session of calls that name none, and the lock that keeps a second shim from using it too.
    pub fn default_session(&self, grants: &Grants) -> io::Result<(SessionId, Berth)> {
        let place = format!("{:?}", (self.secret()?, std::env::current_dir()?, &grants.workspace));
        let (mut number, began) = (0, Instant::now());
        loop {
            let [name, lock] =
                ["name", "lock"].map(|kind| digest(&format!("{kind} {number} {place}")));
            let lock = self.directory.join(format!("default-{:032x}", u128::from_be_bytes(lock)));
            if let Some(lock) = Berth::lock(&lock)? {
                return Ok((Token::from_bytes(name).into(), lock));
            }
            // A shim that has just been told to stop lets go in a moment.
            if began.elapsed() < MOMENT {
                std::thread::sleep(MOMENT / 50);
            } else {
                number += 1;
            }
        }
    }

    /// Keeps others who use a bridge from guessing those sessions' names.
    fn secret(&self) -> io::Result<String> {
        let path = self.directory.join("secret");
        if !path.exists() {
            let mut file = NamedTempFile::new_in(&self.directory)?;
            write!(file, "{}", Token::random())?;
            // Another shim may have been quicker.
            let _ = file.persist_noclobber(&path);
        }
        std::fs::read_to_string(path)
    }

    fn directory_of(&self, sandbox: &SandboxKey) -> PathBuf {
        let name = u128::from_be_bytes(digest(&sandbox.to_string()));
        self.directory.join(format!("{SESSION}{name:032x}"))
    }

    fn directories(&self) -> impl Iterator<Item = PathBuf> + use<> {
        let entries = self.directory.read_dir().into_iter().flatten().flatten();
        entries
            .filter(|it| it.file_name().to_string_lossy().starts_with(SESSION))
            .map(|it| it.path())
    }
}

fn tend(directory: &Path) -> io::Result<()> {
    let now = Tokio.now();
    let is_due = |record: &Record| record.kept.is_in_use() || record.kept.has_expired(now);
    if Record::read(directory)?.is_some_and(|record| !is_due(&record)) {
        return Ok(());
    }
    let Some(berth) = Berth::lock(directory)? else { return Ok(()) };
    match Record::read(directory)? {
        Some(record) if record.kept.forgotten_at() <= now => berth.remove(),
        Some(mut record) if record.kept.is_in_use() => {
            // It was awake until some time before its next heartbeat.
            record.kept.noted = now.min(record.kept.noted.saturating_add(millis(HEARTBEAT)));
            record.kept.state = State::Interrupted;
            berth.write(record)
        }
        Some(record) if record.kept.has_expired(now) => berth.delete_files(),
        _ => Ok(()),
    }
}

fn digest(text: &str) -> [u8; 16] {
    let hash = Sha256::digest(text);
    std::array::from_fn(|index| hash[index])
}
