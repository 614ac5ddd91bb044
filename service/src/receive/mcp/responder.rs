//! Turns the events of one tool call into messages.

use std::rc::Rc;
use std::time::Duration;

use futures::stream::{self, LocalBoxStream, StreamExt};
use sandbridge_protocol::{Event, Failure};
use serde_json::{Value, json};

use super::{Envelope, INVALID_PARAMS, Remarks, Style, Tool};
use crate::Events;
use crate::platform::Runtime;

/// The longest silence before a progress notification is sent. MCP hosts give up on a call that shows no progress.
const PULSE: Duration = Duration::from_secs(3);

pub struct Responder {
    envelope: Envelope,
    remarks: Remarks,
    style: Style,
    progress_token: Option<Value>,
    steps: u64,
    images: Vec<Value>,
}

impl Responder {
    pub(super) fn new(envelope: Envelope, remarks: Remarks, style: Style, params: &Value) -> Self {
        let token = &params["_meta"]["progressToken"];
        let progress_token = (token.is_string() || token.is_number()).then(|| token.clone());
        Self { envelope, remarks, style, progress_token, steps: 0, images: Vec::new() }
    }

    pub fn request_id(&self) -> &Value {
        &self.envelope.id
    }

    /// Turns `events` into progress notifications, if those were requested, and then the response.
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
            event => {
                let result = event.into_result()?;
                let is_error = result.is_err() && self.remarks.tool != Tool::SandboxExec;
                let text = self.style.write(&self.remarks.add_to(result));
                Some(self.envelope.result(content(text, self.images.drain(..), is_error)))
            }
        }
    }
}

pub(super) fn bad_arguments(tool: Tool, failure: Failure) -> Value {
    let text = match tool {
        Tool::SandboxExec => {
            format!("MCP error {INVALID_PARAMS}: Input validation error: {failure}")
        }
        _ => Style::Bounded.write(&failure.into()),
    };
    content(text, [], true)
}

fn content(text: String, images: impl IntoIterator<Item = Value>, is_error: bool) -> Value {
    let text = Value::from_iter([("type", "text".to_owned()), ("text", text)]);
    let content: Value = std::iter::once(text).chain(images).collect();
    let mut result = Value::from_iter([("content", content)]);
    if is_error {
        result["isError"] = true.into();
    }
    result
}
