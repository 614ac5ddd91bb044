//! What every call over HTTP goes through: its idempotency key, its links and its audit line.

use std::collections::BTreeMap;
use std::rc::Rc;

use futures::{StreamExt, stream};
use http::StatusCode;
use sandbridge_protocol::{Backend, Call, Event, Failure, FailureKind, Outcome, Uuid};
use serde_json::{Value, json};

use super::view::uuid_for;
use super::{EarlyResponse, Exchange, KeyState};
use crate::calls::cut_short;
use crate::{Emitter, Events, ReceivedCall, Store, detached, events_from, reply};

/// What happens to a call when its HTTP client disconnects.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnDisconnect {
    Cancel,
    Finish,
}

impl Exchange {
    /// Starts a checked call. The inner error is a failure that came before the call was accepted.
    pub(super) async fn start(
        self: &Rc<Self>,
        mut received: ReceivedCall,
        on_disconnect: OnDisconnect,
    ) -> Result<Result<Events, Failure>, EarlyResponse> {
        let key = self.claim().await?;
        received.idempotency_key = key;
        // A call with a key runs only once, so it must finish after a disconnect, or a retry would find it half done.
        let is_detached = key.is_some() || on_disconnect == OnDisconnect::Finish;
        let exchange = Rc::clone(self);
        let mut audit = Audit::new(self, &received.call, is_detached);
        let mut events = events_from(|emitter| async move {
            let session =
                received.call.sandbox.session_id().map(|session| session.as_str().to_owned());
            let mut result = exchange.perform(received, &emitter).await;
            if let Some(key) = key {
                let never_ran = result.as_ref().is_err_and(|failure| failure.kind.never_started());
                exchange.view.settle(key, !never_ran).await;
            }
            if let Ok(outcome) = &mut result {
                outcome.session_id = session;
                Store::publish(outcome, &exchange.request.origin());
            }
            audit.record(&result);
            result
        });
        if is_detached {
            events = detached(&*self.request.runtime, events);
        }
        Ok(match events.next().await {
            Some(Event::Failed(failure)) => Err(failure),
            Some(first) => Ok(stream::iter([first]).chain(events).boxed_local()),
            None => Err(cut_short()),
        })
    }

    /// Performs a call. If there is no room for its sandbox, it takes the place of one that the user has forgotten.
    async fn perform(&self, received: ReceivedCall, emitter: &Emitter) -> Result<Outcome, Failure> {
        loop {
            match emitter.relay(self.view.call(received.clone()).await?).await {
                Err(failure)
                    if failure.kind == FailureKind::Busy && self.view.make_room().await => {}
                result => return result,
            }
        }
    }

    async fn claim(&self) -> Result<Option<Uuid>, EarlyResponse> {
        let key = self.request.head.headers.get("idempotency-key").filter(|key| !key.is_empty());
        let Some(key) = key.map(|key| uuid_for(key.as_bytes())) else { return Ok(None) };
        let state = match self.view.claim(key).await? {
            KeyState::New => return Ok(Some(key)),
            KeyState::Running => "running",
            KeyState::Finished => "finished",
        };
        let error = format!(
            "A call with this Idempotency-Key is already {state}, so it was not run again."
        );
        Err(reply::json(StatusCode::CONFLICT, &json!({"error": error, "state": state})).into())
    }
}

/// A call's audit line. It is logged on drop, so that an abandoned call has one too. It holds no code or output.
struct Audit {
    exchange: Rc<Exchange>,
    sandbox: String,
    tool: &'static str,
    started: u64,
    backend: Option<Backend>,
    outcome: Value,
    /// How many requests the code sent to each allowed host.
    requests: BTreeMap<String, u64>,
}

impl Audit {
    fn new(exchange: &Rc<Exchange>, call: &Call, is_detached: bool) -> Self {
        Self {
            exchange: Rc::clone(exchange),
            sandbox: call.sandbox.to_string(),
            tool: call.action.tool(),
            started: exchange.request.runtime.now(),
            backend: None,
            requests: BTreeMap::new(),
            outcome: if is_detached { "unknown" } else { "cancelled" }.into(),
        }
    }

    fn record(&mut self, result: &Result<Outcome, Failure>) {
        use sandbridge_protocol::NoticeKind::{Cancelled, Timeout};
        self.backend = result.as_ref().ok().and_then(|outcome| outcome.backend);
        self.requests = result.as_ref().map(|outcome| outcome.requests.clone()).unwrap_or_default();
        self.outcome = match result {
            Ok(outcome) if outcome.success => "success".into(),
            Ok(outcome) => {
                let stopped =
                    [Timeout, Cancelled].into_iter().find(|kind| outcome.has_notice(*kind));
                stopped.map_or("failure".into(), |kind| json!(kind))
            }
            Err(Failure { kind: FailureKind::Unknown, .. }) => "unknown".into(),
            Err(failure) => json!(failure.kind),
        };
    }
}

impl Drop for Audit {
    fn drop(&mut self) {
        let Exchange { request, view, admitted_by } = &*self.exchange;
        let mut line = json!({
            "sandbox": self.sandbox,
            "tool": self.tool,
            "backend": self.backend,
            "durationMs": request.runtime.now().saturating_sub(self.started),
            "outcome": self.outcome,
            "secret": admitted_by,
        });
        if let Some(user) = view.user().name() {
            line["user"] = user.into();
        }
        if !self.requests.is_empty() {
            line["requests"] = json!(self.requests);
        }
        request.audit(self.started, line);
    }
}
