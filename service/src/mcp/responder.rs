//! Turns the events of one tool call into messages.

use std::rc::Rc;
use std::time::Duration;

use futures::stream::{self, LocalBoxStream, StreamExt};
use sandbridge_protocol::{Backend, Event, Failure, Notice, NoticeKind, Outcome, SessionId};
use serde_json::{Value, json};

use super::{Envelope, INVALID_PARAMS, Tool};
use crate::Events;
use crate::platform::Runtime;

/// Hosts give up on a call that shows no progress, so a silence this long is broken.
const PULSE: Duration = Duration::from_secs(3);

pub struct Responder {
    envelope: Envelope,
    tool: Tool,
    progress_token: Option<Value>,
    /// A session that was made for this call, and that the model must be told of.
    pub(super) minted: Option<SessionId>,
    pub(super) hint: Option<Notice>,
    steps: u64,
    images: Vec<Value>,
}

impl Responder {
    pub(super) fn new(envelope: Envelope, tool: Tool, params: &Value) -> Self {
        let token = &params["_meta"]["progressToken"];
        let progress_token = (token.is_string() || token.is_number()).then(|| token.clone());
        Self {
            envelope,
            tool,
            progress_token,
            minted: None,
            hint: None,
            steps: 0,
            images: Vec::new(),
        }
    }

    pub fn request_id(&self) -> &Value {
        &self.envelope.id
    }

    /// Progress notifications if they were asked for, and then the response.
    pub fn messages(
        self,
        events: Events,
        runtime: Rc<dyn Runtime>,
    ) -> LocalBoxStream<'static, Value> {
        let next = async |(mut responder, mut events, runtime): (Self, Events, Rc<dyn Runtime>)| {
            let message = loop {
                let event = match responder.progress_token {
                    Some(_) => runtime.timeout(PULSE, events.next()).await,
                    None => Some(events.next().await),
                };
                let message = match event {
                    Some(event) => responder.message(event?),
                    None => responder.progress(None),
                };
                if let Some(message) = message {
                    break message;
                }
            };
            Some((message, (responder, events, runtime)))
        };
        stream::unfold((self, events, runtime), next).boxed_local()
    }

    fn progress(&mut self, message: Option<String>) -> Option<Value> {
        self.steps += 1;
        let mut params =
            json!({"progressToken": self.progress_token.as_ref()?, "progress": self.steps});
        if let Some(message) = message {
            params["message"] = message.into();
        }
        Some(json!({"jsonrpc": "2.0", "method": "notifications/progress", "params": params}))
    }

    fn message(&mut self, event: Event) -> Option<Value> {
        match event {
            Event::Output { text: message, .. } | Event::Progress { message } => {
                self.progress(Some(message))
            }
            Event::Image(image) => {
                self.images.push(
                    json!({"type": "image", "mimeType": image.mime_type, "data": image.data}),
                );
                None
            }
            Event::Done(outcome) => Some(self.done(*outcome)),
            // ClawQL's tool reports even these as results.
            Event::Failed(failure) => {
                let has_session = !failure.kind.never_started();
                let mut outcome = Outcome::from(failure);
                outcome.notices.extend(self.new_session().filter(|_| has_session));
                Some(self.outcome(&outcome, self.tool != Tool::SandboxExec))
            }
            _ => None,
        }
    }

    fn new_session(&self) -> Option<Notice> {
        let message = format!(
            "This call began a new session. To keep its files and variables, pass \
             \"sessionId\": \"{}\" in later calls.",
            self.minted.as_ref()?.as_str()
        );
        Some(Notice::new(NoticeKind::NewSession, message))
    }

    fn done(&mut self, mut outcome: Outcome) -> Value {
        outcome.notices.extend(self.hint.take().into_iter().chain(self.new_session()));
        let ran_locally = outcome.backend != Some(Backend::Bridge);
        if self.tool == Tool::SandboxExec
            && ran_locally
            && !outcome.success
            && outcome.error.is_none()
        {
            outcome.error = Some(clawql_error(&outcome));
        }
        self.outcome(&outcome, false)
    }

    pub(super) fn bad_arguments(&mut self, failure: Failure) -> Value {
        if self.tool == Tool::SandboxExec {
            return self.content(
                format!("MCP error {INVALID_PARAMS}: Input validation error: {failure}"),
                true,
            );
        }
        self.outcome(&failure.into(), true)
    }

    fn outcome(&mut self, outcome: &Outcome, is_error: bool) -> Value {
        self.content(serde_json::to_string_pretty(outcome).unwrap_or_default(), is_error)
    }

    fn content(&mut self, text: String, is_error: bool) -> Value {
        let text = Value::from_iter([("type", "text".to_owned()), ("text", text)]);
        let content: Value = std::iter::once(text).chain(self.images.drain(..)).collect();
        let mut result = Value::from_iter([("content", content)]);
        if is_error {
            result["isError"] = true.into();
        }
        self.envelope.result(result)
    }
}

/// What ClawQL puts in `error` when a local run fails.
fn clawql_error(outcome: &Outcome) -> String {
    let in_container = matches!(outcome.backend, Some(Backend::Docker | Backend::Podman));
    let said = [outcome.stderr.trim(), if in_container { outcome.stdout.trim() } else { "" }];
    let said = said.into_iter().find(|text| !text.is_empty());
    said.map_or_else(|| format!("exit {}", outcome.exit_code), str::to_owned)
}
