//! Which backend a session is on.

use std::cell::Cell;

use sandbridge_protocol::{Backend, Failure};
use tokio::sync::RwLock;

/// The backend that one session is on, and whether it can still move to another.
#[derive(Default)]
pub struct Home {
    backend: Cell<Option<Backend>>,
    /// Whether a call may have run on `backend`. Until then, the session can still move to another.
    is_settled: Cell<bool>,
    /// Each attempt holds this lock for reading, so taking it for writing waits for all attempts to end.
    attempts: RwLock<()>,
}

impl Home {
    pub fn current(&self) -> Option<Backend> {
        self.backend.get()
    }

    pub fn settle(&self, backend: Backend) {
        self.backend.set(Some(backend));
        self.is_settled.set(true);
    }

    /// Does `work` on the session's backend, or else on the first of `untried`. Returns `None` if no backend is left.
    pub async fn attempt<T>(
        &self,
        untried: &[Backend],
        work: impl AsyncFnOnce(Backend) -> Result<T, Failure>,
    ) -> Option<(Backend, Result<T, Failure>)> {
        let attempting = self.attempts.read().await;
        // Calls that arrive together use the same backend, so that their session begins in one place.
        let here = self.backend.get().filter(|backend| untried.contains(backend));
        if !self.is_settled.get() {
            self.backend.set(here.or(untried.first().copied()));
        }
        let backend = self.backend.get().filter(|backend| untried.contains(backend))?;
        let mut settling = SettleOnDrop { home: self, may_have_run: true };
        let result = work(backend).await;
        settling.may_have_run = !result.as_ref().is_err_and(|failure| failure.kind.never_started());
        let may_move_on = !settling.may_have_run && !self.is_settled.get();
        drop((settling, attempting));
        if may_move_on {
            // Wait for the other attempts, since one may be running on this backend and would settle the session.
            drop(self.attempts.write().await);
        }
        Some((backend, result))
    }
}

/// Settles a session on its backend if a call may have run. It acts on drop, since a cancelled call may have run too.
struct SettleOnDrop<'a> {
    home: &'a Home,
    may_have_run: bool,
}

impl Drop for SettleOnDrop<'_> {
    fn drop(&mut self) {
        self.home.is_settled.update(|is_settled| is_settled || self.may_have_run);
    }
}

#[tokio::test]
async fn a_refusal_does_not_move_a_session_whose_first_call_is_still_running() {
    use Backend::{Bridge, Docker};
    let home = Home::default();
    let slow = home.attempt(&[Bridge, Docker], async |_| {
        tokio::task::yield_now().await;
        Ok(())
    });
    let refused = async {
        home.attempt::<()>(&[Bridge, Docker], async |_| Err(Failure::unavailable("down"))).await;
        home.attempt(&[Docker], async |_| Ok(())).await
    };
    assert_eq!(futures::join!(slow, refused), (Some((Bridge, Ok(()))), None));
}
