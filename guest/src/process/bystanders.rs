//! Bystanders: the processes of a live interpreter that the running cell did not start, and that its timeout spares.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::table;

/// The most ids to remember, which is more than any system has processes at once.
const MOST: usize = 1 << 16;
const START_TIMEOUT: Duration = Duration::from_millis(300);

#[derive(Default)]
pub struct Bystanders {
    ids: RefCell<HashSet<i32>>,
    expected: Cell<u64>,
    added: Cell<u64>,
}

impl Bystanders {
    /// Marks every existing process as a bystander, as a new cell begins.
    pub fn begin_cell(&self) {
        self.ids.replace(table::process_ids().into_iter().collect());
    }

    pub fn expect_one(&self) {
        self.expected.update(|count| count + 1);
    }

    /// Records the id of a bystander that was announced, or `None` if it could not be started.
    pub fn add(&self, id: Option<i32>) {
        self.added.update(|count| count + 1);
        let mut ids = self.ids.borrow_mut();
        let has_room = ids.len() < MOST;
        ids.extend(id.filter(|_| has_room));
    }

    pub(super) fn has(&self, id: i32) -> bool {
        self.ids.borrow().contains(&id)
    }

    /// Waits briefly for the ids of the bystanders that exist already. Each was announced before it was started.
    pub(super) async fn catch_up(&self) {
        let give_up = Instant::now() + START_TIMEOUT;
        // This pause lets the channel's task read any announcements that are waiting.
        sleep(Duration::from_millis(1)).await;
        let expected = self.expected.get();
        while self.added.get() < expected && Instant::now() < give_up {
            sleep(Duration::from_millis(1)).await;
        }
        self.added.update(|added| added.max(expected));
    }
}
