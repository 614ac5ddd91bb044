//! Notices and counts that are waiting for a session's next result.

use std::cell::RefCell;
use std::collections::BTreeMap;

use sandbridge_protocol::{Notice, NoticeKind};

use crate::notices::{self, RestoreReport};
use crate::{Caller, Settings};

/// The most notices that may wait, since a sandbox can cause any number.
const MAX_NOTICES: usize = 128;
/// The most hosts that are counted by name, since a wildcard allows any number of names.
const MAX_COUNTED_HOSTS: usize = 50;

#[derive(Default)]
pub struct Pending {
    notices: RefCell<Vec<Notice>>,
    /// What was restored when the session woke or was forked. It is kept until a result has reported it.
    pub(super) restore_report: RefCell<Option<RestoreReport>>,
    /// How many requests have gone to each allowed host since the last result.
    request_counts: RefCell<BTreeMap<String, u64>>,
}

impl Pending {
    /// Queues `notices` for the next result.
    pub fn tell(&self, notices: impl IntoIterator<Item = Notice>) {
        let mut waiting = self.notices.borrow_mut();
        for notice in notices {
            if waiting.len() < MAX_NOTICES && !waiting.contains(&notice) {
                waiting.push(notice);
            }
        }
    }

    /// Adds `notices` to the result of `caller`'s call or, if that call has finished, to the next result.
    pub fn report(&self, caller: &Caller, notices: impl IntoIterator<Item = Notice>) {
        for notice in notices {
            caller.notice(notice);
        }
        self.take_late_notices(caller);
    }

    /// Keeps for the next result any notices that came too late for `caller`'s.
    pub fn take_late_notices(&self, caller: &Caller) {
        if caller.has_finished() {
            self.tell(caller.take_notices());
        }
    }

    /// Queues a copy of each notice about lost or restored state, from a result that the model will not read.
    pub fn repeat_losses(&self, notices: &[Notice]) {
        for Notice { kind, message } in notices {
            if matches!(kind, NoticeKind::StateLost | NoticeKind::NotSaved | NoticeKind::Resumed) {
                self.tell([Notice::new(*kind, format!("From an earlier call: {message}"))]);
            }
        }
    }

    /// Moves all waiting notices to the start of a result's `notices`. The report of a wake from sleep goes first.
    pub fn move_into(&self, notices: &mut Vec<Notice>, settings: &Settings) {
        notices.splice(0..0, self.take_notices());
        if let Some(report) = self.restore_report.take() {
            let loaded = notices.extract_if(.., |notice| notice.kind == NoticeKind::Resumed).next();
            notices.insert(0, notices::resumed(&report, loaded, settings));
        }
    }

    pub fn take_notices(&self) -> Vec<Notice> {
        self.notices.take()
    }

    pub fn count_request(&self, host: &str) {
        let mut counts = self.request_counts.borrow_mut();
        let has_room =
            counts.contains_key(host) || counts.len() < MAX_COUNTED_HOSTS && host.len() < 256;
        let name = if has_room { host } else { "others" };
        *counts.entry(name.to_owned()).or_default() += 1;
    }

    pub fn take_request_counts(&self) -> BTreeMap<String, u64> {
        self.request_counts.take()
    }
}
