//! The sessions that are kept on this machine, for all the user's shims. A name means a session only within one
//! scope, which is usually the directory that its shim was started in.
//!
//! A kept session runs in its own directory here, so its files need no saving, and outlast a kill.

pub mod outside_home;
mod rights;
mod session_dir;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use sandbridge_protocol::{LiveSandbox, SandboxId, SandboxKey, SessionId, Uuid, millis};
use sandbridge_service::kept::State;
use sandbridge_service::lifecycle::HEARTBEAT;
use sandbridge_service::platform::Runtime;
use sha2::{Digest, Sha256};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep};

use crate::atomic;
use crate::data_dir::SESSIONS;
use crate::platform::Tokio;
use crate::settings::{Config, Grants};
pub use rights::Rights;
pub use session_dir::{SessionDir, SessionFile};

/// How long to wait for a session that is awake in another shim, which may be about to exit.
const AWAKE_ELSEWHERE_TIMEOUT: Duration = Duration::from_secs(3);
/// How long another shim may take to put a session to sleep, on top of the time for saving its variables.
const CLOSING: Duration = Duration::from_secs(30);
const RELEASE_TIMEOUT: Duration = Duration::from_millis(250);
/// How many default sessions of one scope are looked for.
const MAX_DEFAULTS: u32 = 16;
const SESSION: &str = "session-";
/// The name of a directory that holds a directory for each copy of an exported file.
pub const EXPORTS: &str = "exports";

/// The session for calls that name none.
pub struct ClaimedSession {
    pub id: SessionId,
    /// A lock that keeps a second shim from using this session too.
    pub claim: SessionDir,
    /// If this session is new because an earlier one was passed over, the reason why that one could not be woken.
    pub passed_over: Option<String>,
}

/// The directory of kept sessions, as one shim sees it.
#[derive(Clone)]
pub struct KeptOnDisk {
    directory: PathBuf,
    closing_timeout: Duration,
    keep_for: Duration,
    /// This shim's directory or `--scope`.
    pub scope: String,
    workspace: Option<PathBuf>,
}

impl KeptOnDisk {
    /// Opens the directory of kept sessions.
    /// Without `--keep-for` it is not created, and the result is `None` if it is missing or cannot be used.
    pub fn open(config: &Config, grants: &Grants) -> Result<Option<Self>> {
        let closing_timeout = config.shared.variables_timeout + CLOSING;
        let open = || {
            SESSIONS.open(config, grants).map(|directory| Self {
                directory,
                closing_timeout,
                keep_for: config.shared.keep_for,
                scope: config.scope(),
                workspace: grants.workspace.clone(),
            })
        };
        if config.shared.keep_for.is_zero() {
            return Ok(SESSIONS.exists(config).then(open).and_then(Result::ok));
        }
        open().map(Some)
    }

    pub fn has(&self, sandbox: &SandboxKey) -> bool {
        self.directory_of(sandbox).exists()
    }

    /// Where the exports of `sandbox` are copied, if they must outlast this shim. Those of a session that is not
    /// here, such as one on a bridge, are deleted when they are as old as `--keep-for`.
    pub fn exports_of(&self, sandbox: &SandboxKey) -> Option<PathBuf> {
        if self.has(sandbox) {
            return Some(self.directory_of(sandbox).join(EXPORTS));
        }
        (!self.keep_for.is_zero()).then(|| self.directory.join(EXPORTS))
    }

    /// Locks a session's directory for this shim. It waits if another shim is putting the session to sleep.
    pub async fn take(&self, sandbox: &SandboxKey) -> Result<Arc<SessionDir>> {
        let began = Instant::now();
        loop {
            let directory = self.directory_of(sandbox);
            // The path is checked again, since another scope may have claimed a session with no scope
            // before we locked it.
            if let Some(session_dir) =
                SessionDir::lock(&directory).context(directory.display().to_string())?
                && self.directory_of(sandbox) == directory
            {
                return Ok(session_dir.into());
            }
            let is_awake = self.record(sandbox).is_none_or(|it| it.kept.state == State::Awake);
            if began.elapsed()
                > if is_awake { AWAKE_ELSEWHERE_TIMEOUT } else { self.closing_timeout }
            {
                bail!(
                    "that session is awake in another Sandbridge on this machine. Use it there, or \
                     wait until it sleeps, or choose another name"
                );
            }
            sleep(Duration::from_millis(10)).await;
        }
    }

    /// Reads the `SessionFile` of `sandbox`. Another shim may change it at any time, unless this one holds its lock.
    pub fn record(&self, sandbox: &SandboxKey) -> Option<SessionFile> {
        SessionFile::read(&self.directory_of(sandbox)).ok()?
    }

    /// Moves what `session_dir` holds to where nothing deletes it, and returns that place.
    pub fn set_aside(&self, session_dir: &SessionDir) -> io::Result<PathBuf> {
        let place = self.directory.join(format!("set-aside-{}", Uuid::random()));
        std::fs::create_dir(&place)?;
        for entry in session_dir.path().read_dir()?.flatten() {
            std::fs::rename(entry.path(), place.join(entry.file_name()))?;
        }
        Ok(place)
    }

    /// The `SessionFile` of each session that has not expired, in every scope.
    pub fn records(&self) -> impl Iterator<Item = SessionFile> {
        let records =
            self.directories().filter_map(|directory| SessionFile::read(&directory).ok()?);
        records.filter(|record| !record.kept.has_expired(Tokio.now()))
    }

    /// The sessions of this shim's scope.
    pub async fn list(&self) -> Vec<LiveSandbox> {
        self.sweep().await;
        let ours = self.records().filter(|record| self.is_ours(record));
        ours.map(|SessionFile { kept, .. }| kept.listed(!kept.is_in_use())).collect()
    }

    /// The storage taken by the other kept sessions of `sandbox`'s user, in every scope.
    pub fn size_without(&self, sandbox: &SandboxKey) -> u64 {
        let is_other =
            |record: &SessionFile| record.kept.sandbox != *sandbox || !self.is_ours(record);
        let others = self
            .records()
            .filter(|record| record.kept.sandbox.user == sandbox.user && is_other(record));
        others.map(|record| record.kept.size).sum()
    }

    /// Lets `sandbox` wake with whatever rights its next shim has. Returns whether the session exists.
    pub async fn trust(&self, sandbox: &SandboxKey) -> Result<bool> {
        let session_dir = self.take(sandbox).await?;
        let record = SessionFile::read(session_dir.path())?
            .filter(|record| !record.kept.has_expired(Tokio.now()));
        let Some(record) = record else { return Ok(false) };
        session_dir.write(SessionFile { rights: None, ..record })?;
        Ok(true)
    }

    /// Deletes expired sessions, and marks as interrupted those whose shim was killed.
    pub async fn sweep(&self) {
        let disk = self.clone();
        let sweep = move || {
            disk.directories().for_each(|directory| drop(sweep_one(&directory)));
            disk.sweep_exports();
        };
        let _ = spawn_blocking(sweep).await;
    }

    fn sweep_exports(&self) {
        for copy in self.directory.join(EXPORTS).read_dir().into_iter().flatten().flatten() {
            let age =
                copy.metadata().and_then(|it| it.modified()).ok().and_then(|it| it.elapsed().ok());
            if !self.keep_for.is_zero() && age > Some(self.keep_for) {
                let _ = std::fs::remove_dir_all(copy.path());
            }
        }
    }

    /// Chooses and locks the session for calls that name none.
    /// It passes over any that `objection` gives a reason not to wake, so that new flags never lock the user out.
    pub fn default_session(
        &self,
        objection: impl Fn(&SessionFile) -> Option<String>,
    ) -> io::Result<ClaimedSession> {
        let mut number = 0;
        let began = Instant::now();
        let mut passed_over = None;
        loop {
            let [name, lock] = self.default_digests(number)?;
            let lock = self.directory.join(format!("default-{:032x}", u128::from_be_bytes(lock)));
            let Some(claim) = SessionDir::lock(&lock)? else {
                // Retry briefly, since a shim that has just been told to stop releases its lock in a moment.
                if began.elapsed() < RELEASE_TIMEOUT {
                    std::thread::sleep(RELEASE_TIMEOUT / 50);
                } else {
                    number += 1;
                }
                continue;
            };
            let id = SessionId::from(Uuid::from_bytes(name));
            let record = self.record(&SandboxKey::of_operator(&SandboxId::Session(id.clone())));
            let record = record.filter(|record| !record.kept.has_expired(Tokio.now()));
            let Some(why) = record.as_ref().and_then(&objection) else {
                let passed_over = passed_over.filter(|_| record.is_none());
                return Ok(ClaimedSession { id, claim, passed_over });
            };
            number += 1;
            passed_over = Some(why);
        }
    }

    /// This scope's default sessions that are kept. It has several if several shims have run in it at once.
    pub fn default_sessions(&self) -> Vec<SessionFile> {
        let kept = (0..MAX_DEFAULTS).filter_map(|number| {
            let [name, _] = self.default_digests(number).ok()?;
            let id = SandboxId::Session(Uuid::from_bytes(name).into());
            self.record(&SandboxKey::of_operator(&id))
        });
        kept.filter(|record| !record.kept.has_expired(Tokio.now())).collect()
    }

    /// What the name and the lock of the default session with this number are made from.
    fn default_digests(&self, number: u32) -> io::Result<[[u8; 16]; 2]> {
        let place = format!("{:?}", (self.secret()?, Path::new(&self.scope), &self.workspace));
        Ok(["name", "lock"].map(|kind| digest(&format!("{kind} {number} {place}"))))
    }

    /// A random value, stored once, that goes into default sessions' names so that a bridge's other
    /// users cannot guess them.
    fn secret(&self) -> io::Result<String> {
        let path = self.directory.join("secret");
        if !path.exists() {
            // An error is ignored, since another shim may have created the file first.
            let _ = atomic::create(&path, Uuid::random().to_string().as_bytes());
        }
        std::fs::read_to_string(path)
    }

    /// The directory of `sandbox` in this scope.
    /// A session that was stored without a scope stays where it is, since its files may hold their own paths.
    fn directory_of(&self, sandbox: &SandboxKey) -> PathBuf {
        let [scoped, unscoped] =
            [format!("{}\0{sandbox}", self.scope), sandbox.to_string()].map(|name| {
                self.directory.join(format!("{SESSION}{:032x}", u128::from_be_bytes(digest(&name))))
            });
        let is_ours = || {
            SessionFile::read(&unscoped).ok().flatten().is_some_and(|record| self.is_ours(&record))
        };
        if !scoped.exists() && is_ours() { unscoped } else { scoped }
    }

    fn is_ours(&self, record: &SessionFile) -> bool {
        match (&record.scope, &record.workspace) {
            (Some(scope), _) => *scope == self.scope,
            // With no stored scope, the session's workspace is the only sign of where it was started.
            (None, Some(theirs)) => {
                self.workspace.as_ref() == Some(theirs) || *theirs == self.scope
            }
            (None, None) => true,
        }
    }

    fn directories(&self) -> impl Iterator<Item = PathBuf> + use<> {
        let entries = self.directory.read_dir().into_iter().flatten().flatten();
        entries
            .filter(|it| it.file_name().to_string_lossy().starts_with(SESSION))
            .map(|it| it.path())
    }
}

fn sweep_one(directory: &Path) -> io::Result<()> {
    let now = Tokio.now();
    let is_due = |record: &SessionFile| record.kept.is_in_use() || record.kept.has_expired(now);
    if SessionFile::read(directory)?.is_some_and(|record| !is_due(&record)) {
        return Ok(());
    }
    let Some(session_dir) = SessionDir::lock(directory)? else { return Ok(()) };
    match SessionFile::read(directory)? {
        Some(record) if record.kept.forgotten_at() <= now || record.kept.is_half_copied => {
            session_dir.remove()
        }
        Some(mut record) if record.kept.is_in_use() => {
            // Its shim was killed, at the latest when the next heartbeat was due.
            record.kept.noted = now.min(record.kept.noted.saturating_add(millis(HEARTBEAT)));
            record.kept.state = State::Interrupted;
            session_dir.write(record)
        }
        Some(record) if record.kept.has_expired(now) => session_dir.delete_files(),
        _ => Ok(()),
    }
}

fn digest(text: &str) -> [u8; 16] {
    let hash = Sha256::digest(text);
    std::array::from_fn(|index| hash[index])
}
