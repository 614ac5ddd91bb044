//! What a session's next result must say.

use std::cell::RefCell;
use std::collections::BTreeMap;

use sandbridge_protocol::{Notice, NoticeKind};

use crate::notices::{self, RestoreReport};
use crate::{Caller, Settings};

/// The most notices that wait, since a sandbox can cause them without end.
const MAX_NOTICES: usize = 128;
/// The most hosts that are counted by name, since a wildcard allows names without end.
const MAX_COUNTED_HOSTS: usize = 50;

#[derive(Default)]
pub struct Pending {
    notices: RefCell<Vec<Notice>>,
    /// What came back as the session woke or was forked, until a result has reported it.
    pub(super) restore_report: RefCell<Option<RestoreReport>>,
    /// How many requests have gone to each allowed host since the last result.
    request_counts: RefCell<BTreeMap<String, u64>>,
}

impl Pending {
    /// Has the next result carry these notices.
    pub fn tell(&self, notices: impl IntoIterator<Item = Notice>) {
        let mut waiting = self.notices.borrow_mut();
        for notice in notices {
            if waiting.len() < MAX_NOTICES && !waiting.contains(&notice) {
                waiting.push(notice);
            }
        }
    }

    /// Puts `notices` in the result of `caller`'s call or, if that has been given, in the next.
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

    /// Keeps for the next result the losses among `notices`, which are in a result that the model will not read.
    pub fn repeat_losses(&self, notices: &[Notice]) {
        for Notice { kind, message } in notices {
            if matches!(kind, NoticeKind::StateLost | NoticeKind::NotSaved | NoticeKind::Resumed) {
                self.tell([Notice::new(*kind, format!("From an earlier call: {message}"))]);
            }
        }
    }

    /// Puts all that waits at the start of a result's `notices`. What has come back from sleep goes first.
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
