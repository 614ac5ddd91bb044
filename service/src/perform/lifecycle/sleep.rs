//! The part of the lifecycle that is only for sessions that are kept.

use std::rc::Rc;

use sandbridge_protocol::{Failure, SandboxId, SandboxKey, Uuid, millis};

use super::{Lifecycle, LifecyclePlatform, LifecycleRecord};
use crate::kept::{KeptSession, State};
use crate::notices;
use crate::session::{EndReport, StartFrom};

impl<S: LifecyclePlatform + 'static> Lifecycle<S> {
    /// Puts a kept session to sleep, for a process that is exiting. Any other session is left as it is.
    pub async fn sleep_if_kept(&self) {
        let _gate = self.gate.lock().await;
        if let Some(kept) = self.platform.record().kept {
            self.sleep(kept).await;
        }
    }

    pub(super) async fn find_kept(
        &self,
        sandbox: &SandboxKey,
    ) -> Result<Option<KeptSession>, Failure> {
        let SandboxId::Session(_) = sandbox.id else { return Ok(None) };
        match self.platform.take(sandbox).await? {
            Some(kept) if kept.is_half_copied => {
                self.platform.remove(sandbox).await;
                self.platform.take(sandbox).await
            }
            found => Ok(found),
        }
    }

    /// Makes the record for a new session. Returns `None` if keeping is off or does not apply to `sandbox`, and an
    /// error if there is no room to keep it.
    pub(super) async fn keep_new(
        &self,
        sandbox: &SandboxKey,
    ) -> Option<Result<KeptSession, Failure>> {
        let settings = &self.services.settings;
        if settings.keep_for.is_zero() || !matches!(sandbox.id, SandboxId::Session(_)) {
            return None;
        }
        if self.room(sandbox).await == 0 {
            return Some(Err(notices::no_room_to_keep(settings)));
        }
        Some(Ok(KeptSession {
            sandbox: sandbox.clone(),
            place: Uuid::random(),
            state: State::Awake,
            began: self.now(),
            noted: self.now(),
            last_used: None,
            life_ms: millis(settings.keep_for),
            size: 0,
            unsaved: None,
            is_half_copied: false,
        }))
    }

    /// Returns `kept` with `state` and the current time. Its lifetime becomes `--keep-for`, unless that is zero.
    pub(super) fn noted(&self, kept: KeptSession, state: State) -> KeptSession {
        let life_ms = Some(millis(self.services.settings.keep_for)).filter(|life| *life > 0);
        let last_used = self.last_use().or(kept.last_used);
        KeptSession {
            state,
            noted: self.now(),
            last_used,
            life_ms: life_ms.unwrap_or(kept.life_ms),
            ..kept
        }
    }

    /// Records that a kept session is still awake, after applying `change` to its record.
    pub(super) async fn note_awake(&self, change: impl FnOnce(&mut KeptSession)) {
        let record = self.platform.record();
        let Some(mut kept) = record.kept.clone().map(|kept| self.noted(kept, State::Awake)) else {
            return;
        };
        change(&mut kept);
        self.platform.save(LifecycleRecord { kept: Some(kept.clone()), ..record });
        self.put_back(&kept).await;
    }

    /// Saves what has changed, unless the last checkpoint is still under way.
    pub(super) async fn checkpoint(self: Rc<Self>) {
        let Some(session) = self.current().filter(|it| it.guests.needs_saving() && it.is_alive())
        else {
            return;
        };
        let Ok(_only_one) = self.checkpointing.try_lock() else { return };
        let room = match self.platform.record().kept {
            Some(kept) => self.room(&kept.sandbox).await,
            None => u64::MAX,
        };
        let unsaved = session.guests.save(room).await;
        let size = session.guests.stored_size().await;
        let _gate = self.gate.lock().await;
        if self.is_current(&session) {
            self.note_awake(|kept| {
                kept.unsaved = unsaved;
                kept.size = size.unwrap_or(kept.size);
            })
            .await;
        }
    }

    pub(super) async fn sleep(&self, kept: KeptSession) {
        let sandbox = kept.sandbox.clone();
        let session = self.resume(&sandbox).await.ok();
        match (session.as_ref().and_then(|session| session.guests.start_from()), session) {
            // No guest has started, so nothing has changed and the record returns to what it was.
            (Some(start_from), Some(session)) => {
                session.guests.end(&sandbox.id).await;
                match start_from {
                    StartFrom::Sleeping(was) => self.put_back(&was).await,
                    StartFrom::New | StartFrom::Copy(_) => self.platform.remove(&sandbox).await,
                }
            }
            (_, session) => {
                self.put_back(&self.noted(kept.clone(), State::Closing)).await;
                let (EndReport { unsaved, is_orderly, .. }, size) = match session {
                    Some(session) => {
                        let room = if session.guests.needs_saving() {
                            self.room(&sandbox).await
                        } else {
                            0
                        };
                        (session.guests.sleep(room).await, session.guests.stored_size().await)
                    }
                    None => Default::default(),
                };
                let state = if is_orderly { State::Asleep } else { State::Interrupted };
                let size = size.unwrap_or(kept.size);
                self.put_back(&KeptSession { size, unsaved, ..self.noted(kept, state) }).await;
            }
        }
        self.session.take();
        self.platform.release(&sandbox).await;
        self.platform.clean_up().await;
        self.platform.forget().await;
    }

    /// Writes a kept session's record. If that fails, it still says awake, and the session resumes as if interrupted.
    async fn put_back(&self, kept: &KeptSession) {
        if let Err(failure) = self.platform.put(kept).await {
            self.services.runtime.log(&format!("a session's record was not written: {failure}"));
        }
    }

    /// How much storage `sandbox` may use. If the others' size cannot be read, it counts as zero so that saves go on.
    async fn room(&self, sandbox: &SandboxKey) -> u64 {
        let taken = self.platform.size_without(sandbox).await.unwrap_or(0);
        self.services.settings.max_kept_size.0.saturating_sub(taken)
    }
}
