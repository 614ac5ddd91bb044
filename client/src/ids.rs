//! The ids of a client's calls that are under way. A signal finds its call by id, so no two may share one.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use sandbridge_protocol::Uuid;

#[derive(Clone, Debug, Default)]
pub struct IdsInUse(Arc<Mutex<HashSet<Uuid>>>);

/// Frees its id when dropped.
#[derive(Debug)]
pub struct HeldId(IdsInUse, Uuid);

impl IdsInUse {
    /// Marks `id` as in use. If it already is, it is first replaced with a random one.
    pub fn claim(&self, id: &mut Uuid) -> HeldId {
        while !self.lock().insert(*id) {
            *id = Uuid::random();
        }
        HeldId(self.clone(), *id)
    }

    fn lock(&self) -> MutexGuard<'_, HashSet<Uuid>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for HeldId {
    fn drop(&mut self) {
        self.0.lock().remove(&self.1);
    }
}
