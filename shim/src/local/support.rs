//! What a local sandbox's lifecycle stands on: memory, a timer and the pool.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use async_trait::async_trait;
use sandbridge_protocol::{Backend, Call, Failure, SandboxId};
use sandbridge_service::Session;
use sandbridge_service::lifecycle::{Record, Support};
use tokio::task::spawn_local;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use super::Pool;
use super::sandbox::unavailable;

pub struct LocalSupport {
    pool: Rc<Pool>,
    sandbox: SandboxId,
    /// Where its next session would begin.
    pub backend: Cell<Backend>,
    record: RefCell<Record>,
    alarm: Cell<Option<AbortOnDropHandle<()>>>,
}

impl LocalSupport {
    pub fn new(pool: Rc<Pool>, sandbox: SandboxId, backend: Backend, record: Record) -> Self {
        Self {
            pool,
            sandbox,
            backend: backend.into(),
            record: record.into(),
            alarm: Cell::new(None),
        }
    }
}

#[async_trait(?Send)]
impl Support for LocalSupport {
    fn record(&self) -> Record {
        self.record.borrow().clone()
    }

    fn save(&self, record: Record) {
        self.record.replace(record);
    }

    async fn set_alarm(&self, delay: Duration) {
        let (pool, sandbox) = (Rc::clone(&self.pool), self.sandbox.clone());
        let timer = spawn_local(async move {
            sleep(delay).await;
            if let Some(lifecycle) = pool.find(&sandbox) {
                // A task of its own, since setting the next alarm aborts this one.
                spawn_local(async move { lifecycle.alarm().await });
            }
        });
        self.alarm.set(Some(AbortOnDropHandle::new(timer)));
    }

    async fn forget(&self) {
        self.record.take();
        self.alarm.take();
    }

    async fn lease(&self, sandbox: &SandboxId) -> Result<(), Failure> {
        self.pool.lease(sandbox)
    }

    async fn release(&self, sandbox: &SandboxId) {
        self.pool.release(sandbox);
    }

    fn new_session(
        &self,
        sandbox: &SandboxId,
        first: Option<&Call>,
    ) -> Result<Rc<Session>, Failure> {
        self.pool
            .session_for(self.backend.get(), sandbox, first)
            .map_err(|error| unavailable(&error))
    }
}

impl Drop for LocalSupport {
    fn drop(&mut self) {
        self.pool.retire(&self.sandbox, self.record.take());
    }
}
