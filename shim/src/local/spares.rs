//! Sandboxes started before anyone has asked for them. Each is used once.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use futures::FutureExt;
use sandbridge_protocol::guest::Expected;
use sandbridge_protocol::{Action, Backend, Call, SandboxId};
use sandbridge_service::{Session, Settings, expectation};
use tokio::task::spawn_local;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

const LIFE: Duration = Duration::from_mins(2);

/// What a spare sandbox was started for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Session,
    Ephemeral(Expected),
}

impl Purpose {
    /// The kind of spare that could serve `call`, if any could.
    pub fn of(call: &Call, settings: &Settings) -> Option<Self> {
        match (&call.sandbox, &call.action) {
            (_, action) if !action.begins_session() => None,
            (SandboxId::Session(_), _) => Some(Self::Session),
            (SandboxId::Ephemeral(_), Action::Run(run)) => {
                Some(Self::Ephemeral(expectation(settings, run)))
            }
            _ => None,
        }
    }
}

struct Spare {
    backend: Backend,
    purpose: Purpose,
    session: Rc<Session>,
    _expiry: AbortOnDropHandle<()>,
}

/// The spare sandboxes, oldest first. Dropping one ends its guest.
#[derive(Default)]
pub struct Spares(RefCell<Vec<Spare>>);

impl Spares {
    pub fn take(&self, backend: Backend, purpose: Purpose) -> Option<Rc<Session>> {
        let mut spares = self.0.borrow_mut();
        spares.retain(|spare| !spare.session.has_started() || spare.session.is_alive());
        let index =
            spares.iter().position(|spare| (spare.backend, spare.purpose) == (backend, purpose))?;
        Some(spares.remove(index).session)
    }

    /// Returns whether to start one more spare of this kind. At `limit`, it drops the oldest to make room only if there
    /// is none of this kind, so a caller that alternates between kinds keeps one of each.
    pub fn make_room(&self, backend: Backend, purpose: Purpose, limit: usize) -> bool {
        let mut spares = self.0.borrow_mut();
        let ephemeral = spares.iter().filter(|spare| spare.purpose != Purpose::Session);
        if ephemeral.count() < limit {
            return true;
        }
        if spares.iter().any(|spare| (spare.backend, spare.purpose) == (backend, purpose)) {
            return false;
        }
        let oldest = spares.iter().position(|spare| spare.purpose != Purpose::Session);
        oldest.map(|index| spares.remove(index)).is_some()
    }

    pub fn add(
        self: &Rc<Self>,
        backend: Backend,
        purpose: Purpose,
        session: Rc<Session>,
        next: Expected,
    ) {
        let discard = {
            let spares = Rc::downgrade(self);
            let ours = Rc::downgrade(&session);
            move || {
                let is_other = |spare: &Spare| Rc::as_ptr(&spare.session) != ours.as_ptr();
                spares.upgrade().inspect(|spares| spares.0.borrow_mut().retain(is_other));
            }
        };
        let starting = Rc::clone(&session);
        let discard_later = discard.clone();
        spawn_local(async move {
            if starting.warm(next, purpose == Purpose::Session).await.is_err() {
                discard();
            }
        });
        let expiry =
            AbortOnDropHandle::new(spawn_local(sleep(LIFE).map(move |()| discard_later())));
        self.0.borrow_mut().push(Spare { backend, purpose, session, _expiry: expiry });
    }
}
