//! Adds to a tool's result what depends on how it was called, mainly which session it ran in.

use sandbridge_protocol::{Backend, Failure, Notice, NoticeKind, Outcome, SandboxId, SessionId};

use super::Tool;

/// The facts about a tool call that its result must mention.
pub struct Remarks {
    pub(super) tool: Tool,
    pub(super) on_stdio: bool,
    /// The session to name in the result, or `None` if there is none that the model should use again.
    pub(super) session: Option<SessionId>,
    pub(super) is_named: bool,
    /// Whether the session's name was generated for this call.
    pub(super) is_minted: bool,
    pub(super) unknown_argument: Option<String>,
}

impl Remarks {
    /// Adds the remarks to `result`. A failure becomes an `Outcome` too, as ClawQL's tool reports one.
    pub fn add_to(&self, result: Result<Outcome, Failure>) -> Outcome {
        let (has_session, mut outcome) = match result {
            Ok(mut outcome) => {
                outcome.notices.extend(self.unknown_argument.as_deref().map(ignored));
                let has_failed_here = !outcome.success && outcome.backend != Some(Backend::Bridge);
                if self.tool == Tool::SandboxExec && has_failed_here && outcome.error.is_none() {
                    outcome.error = Some(clawql_error(&outcome));
                }
                (true, outcome)
            }
            Err(failure) => (!failure.kind.never_started(), failure.into()),
        };
        let session = self.session.as_ref().filter(|_| has_session);
        outcome.new_session |= self.is_minted;
        outcome.session_id = session.map(|session| session.as_str().to_owned());
        outcome
            .notices
            .extend(session.filter(|_| outcome.new_session).and_then(|it| self.of_new(it)));
        if self.on_stdio || session.is_none() {
            outcome.omit_session();
        }
        outcome
    }

    /// The notice that a call began a new session, if one is needed. A model that chose the new name needs none.
    fn of_new(&self, session: &SessionId) -> Option<Notice> {
        let name = session.as_str();
        let message = match name.parse() {
            Ok(SandboxId::Session(meant)) => format!(
                "This call began a new session. If you meant the one whose sandboxId is {name:?}, \
                 pass \"sessionId\": {:?}.",
                meant.as_str()
            ),
            _ if self.on_stdio || self.is_named => return None,
            _ => format!(
                "This call began a new session. To keep its files and variables, pass \
                 \"sessionId\": {name:?} in later calls."
            ),
        };
        Some(Notice::new(NoticeKind::NewSession, message))
    }
}

/// The notice for an unknown argument. Without it, a misspelt `sessionId` would silently put a call in another sandbox.
fn ignored(argument: &str) -> Notice {
    let message =
        format!("The argument {argument:?} was ignored: this tool has none of that name.");
    Notice::new(NoticeKind::Hint, message)
}

/// What ClawQL puts in `error` when a local run fails.
fn clawql_error(outcome: &Outcome) -> String {
    let in_container = matches!(outcome.backend, Some(Backend::Docker | Backend::Podman));
    let said = [outcome.stderr.trim(), if in_container { outcome.stdout.trim() } else { "" }];
    let said = said.into_iter().find(|text| !text.is_empty());
    said.map_or_else(|| format!("exit {}", outcome.exit_code), str::to_owned)
}
