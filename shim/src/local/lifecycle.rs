//! The `LifecyclePlatform` of a local sandbox: a record in memory, a timer, the pool and the kept sessions on disk.

use std::cell::{Cell, RefCell};
use std::io;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use sandbridge_protocol::{
    Backend, Call, Failure, LiveSandbox, Notice, NoticeKind, SandboxId, SandboxKey,
};
use sandbridge_service::Session;
use sandbridge_service::kept::{KeptSession, KeptSessions};
use sandbridge_service::lifecycle::{LifecyclePlatform, LifecycleRecord};
use sandbridge_service::platform::Runtime;
use sandbridge_service::settings::name;
use tokio::task::{spawn_blocking, spawn_local};
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use super::Pool;
use super::directories::Life;
use super::sandbox::unavailable;
use crate::kept::{self, Rights, SessionDir};
use crate::platform::Tokio;

pub struct LocalPlatform {
    pool: Rc<Pool>,
    sandbox: SandboxKey,
    /// The backend on which the sandbox's next session would begin.
    pub backend: Cell<Backend>,
    /// If the next session is a fork, the directory of its original's layers.
    pub original_layers: Cell<Option<PathBuf>>,
    /// The kept session's locked directory, held from `take` until the session sleeps or is removed.
    session_dir: RefCell<Option<Arc<SessionDir>>>,
    record: RefCell<LifecycleRecord>,
    alarm: Cell<Option<AbortOnDropHandle<()>>>,
}

impl LocalPlatform {
    pub fn new(
        pool: Rc<Pool>,
        sandbox: SandboxKey,
        backend: Backend,
        record: LifecycleRecord,
    ) -> Self {
        Self {
            pool,
            sandbox,
            backend: backend.into(),
            original_layers: Cell::new(None),
            session_dir: RefCell::default(),
            record: record.into(),
            alarm: Cell::new(None),
        }
    }

    /// Reads the `SessionFile` of a session that this shim has locked.
    /// If that fails, the session's files are set aside.
    fn read(
        &self,
        disk: &kept::KeptOnDisk,
        session_dir: &SessionDir,
    ) -> io::Result<Option<KeptSession>> {
        let error = match kept::SessionFile::read(session_dir.path()) {
            Ok(None) if session_dir.path().read_dir()?.next().is_some() => {
                "it is missing".to_owned()
            }
            Ok(record) => return Ok(record.map(|record| record.kept)),
            Err(error) => error.to_string(),
        };
        let message = format!(
            "The session's record could not be read ({error}), so this call began a new one. What it had \
             has been set aside, in {}.",
            disk.set_aside(session_dir)?.display()
        );
        self.record.borrow_mut().why_ended.push(Notice::new(NoticeKind::StateLost, message));
        Ok(None)
    }

    /// Refuses to wake a session with a different workspace or more rights, which code left in it could then use.
    fn check_waking(&self, session_dir: &SessionDir) -> Result<(), Failure> {
        let machine = &self.pool.machine;
        let record = kept::SessionFile::read(session_dir.path()).ok().flatten();
        let Some(record) = record.filter(|record| !record.kept.has_expired(Tokio.now())) else {
            return Ok(());
        };
        if record.workspace != machine.grants.workspace {
            let theirs = record.workspace.map_or_else(
                || "a workspace of its own".to_owned(),
                |path| format!("the workspace {}", path.display()),
            );
            return Err(Failure::refused(format!(
                "a session of that name is asleep with {theirs}, and wakes only with the same {}. \
                 Choose another name, or end it",
                name("workspace")
            )));
        }
        match self.rights().objection(&record, &machine.config) {
            Some(objection) => Err(Failure::refused(format!(
                "nothing was run: this session {objection}. Otherwise pass a new sessionId"
            ))),
            None => Ok(()),
        }
    }

    fn rights(&self) -> Rights {
        Rights::of(&self.pool.machine.config, &self.pool.machine.grants, self.backend.get())
    }

    async fn in_session_dir(
        &self,
        work: impl FnOnce(&SessionDir) -> io::Result<()> + Send + 'static,
    ) -> Result<(), Failure> {
        let Some(session_dir) = self.session_dir.borrow().clone() else { return Ok(()) };
        let place = session_dir.path().display().to_string();
        let done =
            spawn_blocking(move || work(&session_dir)).await.map_err(io::Error::other).flatten();
        done.map_err(|error| Failure::refused(error.to_string()).about(place))
    }
}

#[async_trait(?Send)]
impl KeptSessions for LocalPlatform {
    async fn take(&self, sandbox: &SandboxKey) -> Result<Option<KeptSession>, Failure> {
        let machine = &self.pool.machine;
        let held = self.session_dir.take();
        let refused = |error: anyhow::Error| Failure::refused(format!("{error:#}"));
        let is_of_use = |disk: &kept::KeptOnDisk| {
            !machine.config.shared.keep_for.is_zero() || disk.has(sandbox)
        };
        let Some(disk) = machine.kept_sessions().map_err(refused)?.filter(is_of_use) else {
            return Ok(None);
        };
        let session_dir = match held {
            Some(session_dir) => session_dir,
            None => disk.take(sandbox).await.map_err(refused)?,
        };
        let kept = self.read(&disk, &session_dir).map_err(|error| refused(error.into()))?;
        self.session_dir.replace(Some(session_dir));
        if kept.as_ref().is_some_and(|kept| kept.has_expired(Tokio.now())) {
            self.in_session_dir(SessionDir::delete_files).await?;
        }
        Ok(kept)
    }

    async fn put(&self, kept: &KeptSession) -> Result<(), Failure> {
        let record = kept::SessionFile {
            kept: kept.clone(),
            backend: self.backend.get().name().to_owned(),
            workspace: self.pool.machine.grants.workspace.clone(),
            scope: Some(self.pool.machine.config.scope()),
            rights: Some(self.rights()),
        };
        let written = self.in_session_dir(move |session_dir| session_dir.write(record)).await;
        self.session_dir.borrow_mut().take_if(|_| !kept.is_in_use());
        written
    }

    async fn remove(&self, _: &SandboxKey) {
        // An error is ignored, since a sweep or the next call finds whatever is left.
        let _ = self.in_session_dir(SessionDir::remove).await;
        self.session_dir.take();
    }

    async fn size_without(&self, sandbox: &SandboxKey) -> Result<u64, Failure> {
        let disk = self.pool.machine.kept_sessions().map_err(|error| unavailable(&error))?;
        Ok(disk.map_or(0, |disk| disk.size_without(sandbox)))
    }

    async fn list(&self) -> Result<Vec<LiveSandbox>, Failure> {
        Ok(self.pool.list().await)
    }
}

#[async_trait(?Send)]
impl LifecyclePlatform for LocalPlatform {
    fn record(&self) -> LifecycleRecord {
        self.record.borrow().clone()
    }

    fn save(&self, record: LifecycleRecord) {
        self.record.replace(record);
    }

    async fn set_alarm(&self, delay: Duration) {
        let pool = Rc::clone(&self.pool);
        let sandbox = self.sandbox.clone();
        let timer = spawn_local(async move {
            sleep(delay).await;
            if let Some(lifecycle) = pool.find(&sandbox) {
                // The alarm runs as its own task, since setting the next alarm aborts this timer's task.
                spawn_local(async move { lifecycle.alarm().await });
            }
        });
        self.alarm.set(Some(AbortOnDropHandle::new(timer)));
    }

    async fn forget(&self) {
        self.record.take();
        self.alarm.take();
    }

    async fn lease(&self, sandbox: &SandboxKey) -> Result<(), Failure> {
        self.pool.lease(sandbox)
    }

    async fn release(&self, sandbox: &SandboxKey) {
        self.pool.release(sandbox);
    }

    fn new_session(
        &self,
        sandbox: &SandboxKey,
        first: Option<&Call>,
        kept: Option<&KeptSession>,
    ) -> Result<Rc<Session>, Failure> {
        let backend = self.backend.get();
        let session_dir = self.session_dir.borrow();
        let files;
        let life = match session_dir.as_ref().filter(|_| kept.is_some()) {
            Some(session_dir) => {
                self.check_waking(session_dir)?;
                let machine = &self.pool.machine;
                let outside = kept::outside_home::place(&machine.config, &machine.grants, backend);
                files =
                    session_dir.files(outside.as_deref()).map_err(|it| unavailable(&it.into()))?;
                Life::Kept(&files)
            }
            None if sandbox.id == SandboxId::Persistent => Life::Persistent(&sandbox.user),
            None => match first.and_then(|call| self.pool.spare_for(backend, call)) {
                Some(spare) => return Ok(spare),
                None => Life::Brief,
            },
        };
        let session = self.pool.new_session(backend, life, self.original_layers.take());
        session.map_err(|error| unavailable(&error))
    }

    fn has_users_workspace(&self) -> bool {
        self.pool.machine.grants.workspace.is_some()
    }
}

impl Drop for LocalPlatform {
    fn drop(&mut self) {
        self.pool.retire(&self.sandbox, self.record.take());
    }
}
