//! The session of a shim's calls that name none, and what a model must be told about it.

use std::cell::Cell;

use sandbridge_protocol::{NamedSession, Notice, NoticeKind, SessionId};
use sandbridge_service::platform::Runtime;

use crate::kept::{KeptOnDisk, Rights, SessionDir, SessionFile};
use crate::machine::Machine;
use crate::platform::Tokio;

pub struct DefaultSession {
    pub id: SessionId,
    /// The lock on it, and where it is, if it is kept for this directory's next shim.
    kept: Option<(Cell<Option<SessionDir>>, KeptOnDisk)>,
    /// A notice for its first result.
    pub first_notice: Cell<Option<Notice>>,
}

impl DefaultSession {
    pub fn unkept(id: SessionId) -> Self {
        Self { id, kept: None, first_notice: Cell::new(None) }
    }

    /// Takes the first of this directory's kept sessions that no other shim has, or else makes one up.
    pub fn choose(machine: &Machine) -> Self {
        let config = &machine.config;
        let objection = |record: &SessionFile| {
            let backend = *config.chain().backends.first()?;
            Rights::of(config, &machine.grants, backend).objection(record, config)
        };
        // An error in opening the kept sessions is ignored here, since the session's first call will report it.
        let disk =
            machine.kept_sessions().ok().flatten().filter(|_| !config.shared.keep_for.is_zero());
        let Some((claimed, disk)) =
            disk.and_then(|disk| Some((disk.default_session(objection).ok()?, disk)))
        else {
            return Self::unkept(SessionId::random());
        };
        let session =
            Self { kept: Some((Some(claimed.claim).into(), disk)), ..Self::unkept(claimed.id) };
        let message = match claimed.passed_over {
            Some(objection) => Some(format!(
                "This is a new session. The last one here {objection}, and restart Sandbridge."
            )),
            None => session.which_one(objection),
        };
        session
            .first_notice
            .set(message.map(|message| Notice::new(NoticeKind::NewSession, message)));
        session
    }

    /// Lets the next shim have the session. Returns whether it is kept.
    pub fn release(&self) -> bool {
        self.kept.as_ref().and_then(|(claim, _)| claim.take()).is_some()
    }

    /// This directory's default sessions, if it has any beside this one.
    pub fn with_its_peers(&self) -> Vec<NamedSession> {
        let kept = self.kept.iter().flat_map(|(_, disk)| disk.default_sessions());
        let listed = kept.filter_map(|SessionFile { kept, .. }| {
            let id = kept.sandbox.id.session_id()?;
            let asleep = !kept.is_in_use();
            Some(NamedSession {
                session_id: id.as_str().to_owned(),
                asleep,
                is_default: *id == self.id,
                expires_in_seconds: asleep
                    .then(|| kept.expires_at().saturating_sub(Tokio.now()) / 1000),
                size_bytes: asleep.then_some(kept.size),
            })
        });
        let listed: Vec<_> = listed.collect();
        if listed.iter().all(|session| session.is_default) { Vec::new() } else { listed }
    }

    /// Says which session this is, if another window has left one asleep here that the model may be expecting.
    fn which_one(&self, objection: impl Fn(&SessionFile) -> Option<String>) -> Option<String> {
        let mut records = self.kept.as_ref()?.1.default_sessions();
        records.retain(|record| !record.kept.is_in_use() && objection(record).is_none());
        let ids = records.iter().filter_map(|record| record.kept.sandbox.id.session_id());
        let others: Vec<_> = ids.filter(|id| **id != self.id).map(SessionId::as_str).collect();
        (!others.is_empty()).then(|| {
            format!(
                "Several windows have worked in this directory, each in a session of its own. This one is {:?}. If its \
                 files or variables are not those you expect, pass another as sessionId: {others:?}.",
                self.id.as_str()
            )
        })
    }
}
