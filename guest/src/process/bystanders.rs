//! The processes of a live interpreter that are not the running cell's, and that its timeout spares.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::table;

/// More than any system has processes at once.
const MOST: usize = 1 << 16;
const START_TIMEOUT: Duration = Duration::from_millis(300);

#[derive(Default)]
pub struct Bystanders {
    ids: RefCell<HashSet<i32>>,
    expected: Cell<u64>,
    added: Cell<u64>,
}

impl Bystanders {
    /// Before a cell, every process is one.
    pub fn begin_cell(&self) {
        self.ids.replace(table::process_ids().into_iter().collect());
    }

    pub fn expect_one(&self) {
        self.expected.update(|count| count + 1);
    }

    /// `None` if the expected one could not be started.
    pub fn add(&self, id: Option<i32>) {
        self.added.update(|count| count + 1);
        let mut ids = self.ids.borrow_mut();
        let has_room = ids.len() < MOST;
        ids.extend(id.filter(|_| has_room));
    }

    pub(super) fn has(&self, id: i32) -> bool {
        self.ids.borrow().contains(&id)
    }

    /// Waits for the ids of those that exist by now. Each was announced before it was started.
    pub(super) async fn catch_up(&self) {
        let give_up = Instant::now() + START_TIMEOUT;
        // Lets the announcements be read.
        sleep(Duration::from_millis(1)).await;
        let expected = self.expected.get();
        while self.added.get() < expected && Instant::now() < give_up {
            sleep(Duration::from_millis(1)).await;
        }
        self.added.update(|added| added.max(expected));
    }
}
