//! `/mcp`: MCP over streamable HTTP, without state.

use std::rc::Rc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures::stream::{self, LocalBoxStream, StreamExt};
use http::{Method, Response, StatusCode};
use sandbridge_protocol::{Event, FailureKind, SandboxId, SessionId, Signal, Uuid};
use serde_json::Value;

use super::auth::OAUTH;
use super::start::OnDisconnect;
use super::view::uuid_for;
use super::{EarlyResponse, Exchange, Handled};
use crate::mcp::{self, Dispatch, STATELESS};
use crate::{Body, json, reply, settings};

pub const SESSION: &str = "mcp-session-id";
const VERSION: &str = "mcp-protocol-version";
const SERVER_ERROR: i32 = -32000;

/// The result of handling one MCP message.
enum Answer {
    Nothing,
    Reply(Value),
    Reject(Value),
    Busy(Value),
    Messages(LocalBoxStream<'static, Value>),
}

impl Exchange {
    pub(super) async fn mcp(self: &Rc<Self>, body: Body) -> Handled {
        let request = &self.request;
        if request.head.headers.contains_key("origin") && request.trusted_origin().is_none() {
            let message =
                format!("This Origin is not allowed; see {}", settings::name("allowed_origins"));
            return Ok(reply::json(
                StatusCode::FORBIDDEN,
                &mcp::error(&Value::Null, SERVER_ERROR, message),
            ));
        }
        let session = request.header(SESSION).map(SessionId::parse).transpose()?.flatten();
        if request.head.method == Method::DELETE {
            if let Some(session) = session {
                self.view.settle(tombstone(&session), true).await;
                // The sandbox is kept for MCP hosts that use OAuth. They may close their MCP session after each turn,
                // while the model goes on using its id.
                if self.admitted_by != OAUTH {
                    self.view.end(&SandboxId::Session(session)).await?;
                }
            }
            return Ok(reply::empty(StatusCode::NO_CONTENT));
        }
        let message = json::parse(&request.read(body).await?).map_err(|error| {
            rejection(&mcp::error(&Value::Null, mcp::PARSE_ERROR, format!("Invalid JSON: {error}")))
        })?;
        self.check_headers(&message).map_err(|error| rejection(&error))?;
        let stateless = mcp::version_of(&message) == Some(STATELESS);
        let session = session.filter(|_| !stateless);
        // A tool call skips this lookup, since its result says anyway that the session had ended.
        if let Some(session) = session.as_ref().filter(|_| message["method"] != "tools/call")
            && self.view.knows(tombstone(session)).await?
        {
            let error = mcp::error(
                &message["id"],
                SERVER_ERROR,
                "This session has ended; initialize again",
            );
            return Ok(reply::json(StatusCode::NOT_FOUND, &error));
        }
        let has_batches =
            request.header(VERSION).is_none_or(|version| version <= mcp::LAST_WITH_BATCHES);
        if let Some(batch) = mcp::batch_in(&message).filter(|_| has_batches) {
            return self.batch(batch, session.as_ref()).await;
        }
        let on_disconnect = if stateless { OnDisconnect::Cancel } else { OnDisconnect::Finish };
        Ok(match self.answer(&message, session.as_ref(), on_disconnect).await? {
            Answer::Nothing => reply::empty(StatusCode::ACCEPTED),
            Answer::Reply(response) if message["method"] == "initialize" => {
                reply::with_header(reply::ok(&response), SESSION, SessionId::random().as_str())
            }
            Answer::Reply(response) => reply::ok(&response),
            Answer::Reject(error) => rejection(&error),
            Answer::Busy(error) => reply::failure_as(FailureKind::Busy, &error),
            Answer::Messages(messages) => {
                reply::messages(Rc::clone(&request.runtime), messages).await
            }
        })
    }

    async fn batch(self: &Rc<Self>, batch: &[Value], session: Option<&SessionId>) -> Handled {
        if self.request.header("idempotency-key").is_some() {
            let message = "An Idempotency-Key is for one call, and not for a batch";
            return Ok(rejection(&mcp::error(&Value::Null, mcp::INVALID_REQUEST, message)));
        }
        let mut replies = Vec::new();
        let mut calls = Vec::new();
        for message in batch {
            match self.answer(message, session, OnDisconnect::Finish).await? {
                Answer::Nothing => {}
                Answer::Reply(reply) | Answer::Reject(reply) | Answer::Busy(reply) => {
                    replies.push(reply);
                }
                Answer::Messages(messages) => calls.push(messages),
            }
        }
        Ok(match (replies.is_empty(), calls.is_empty()) {
            (true, true) => reply::empty(StatusCode::ACCEPTED),
            (false, true) => reply::ok(&replies),
            (_, false) => {
                let messages = stream::iter(replies).chain(stream::select_all(calls));
                reply::messages(Rc::clone(&self.request.runtime), messages).await
            }
        })
    }

    async fn answer(
        self: &Rc<Self>,
        message: &Value,
        session: Option<&SessionId>,
        on_disconnect: OnDisconnect,
    ) -> Result<Answer, EarlyResponse> {
        // An older MCP host cancels by its own request id, and any instance of the bridge may get the cancellation. So
        // the call's id is derived from that id and the session.
        let call_id =
            |request: &Value| Some(uuid_for(format!("{request} {}", session?.as_str()).as_bytes()));
        let (mut received, responder) = match self.server().dispatch(message, session) {
            Dispatch::Nothing => return Ok(Answer::Nothing),
            Dispatch::Cancel(request) => {
                if let Some(call) = call_id(&request) {
                    self.view.signal(None, call, Signal::Cancel).await;
                }
                return Ok(Answer::Nothing);
            }
            Dispatch::Reject(error) => return Ok(Answer::Reject(error)),
            Dispatch::Reply(response) => return Ok(Answer::Reply(response)),
            Dispatch::Call(received, responder) => (received, responder),
        };
        received.call.id = call_id(responder.request_id()).unwrap_or_else(Uuid::random);
        let events = match self.start(received, on_disconnect).await? {
            Ok(events) => events,
            // Only the operator gets an HTTP error here. A user's own limit goes to the model, which can end a session.
            Err(failure) if failure.kind == FailureKind::Busy && self.view.user().is_operator() => {
                return Ok(Answer::Busy(mcp::error(
                    responder.request_id(),
                    SERVER_ERROR,
                    failure.message,
                )));
            }
            Err(failure) => stream::iter([Event::Failed(failure)]).boxed_local(),
        };
        Ok(Answer::Messages(responder.messages(events, Rc::clone(&self.request.runtime))))
    }

    fn check_headers(&self, message: &Value) -> Result<(), Value> {
        let id = &message["id"];
        let in_header = self.request.header(VERSION);
        let in_body = mcp::version_of(message);
        let mismatch = |name: &str| {
            Err(mcp::error(
                id,
                mcp::HEADER_MISMATCH,
                format!("The {name} header is missing or differs from the body"),
            ))
        };
        if in_body.is_some() && in_header != in_body {
            return mismatch(VERSION);
        }
        if let Some(unknown) = in_header.filter(|version| !mcp::VERSIONS.contains(version)) {
            return Err(mcp::unsupported_version(id, unknown));
        }
        if in_header != Some(STATELESS) || id.is_null() {
            return Ok(());
        }
        if in_body.is_none() {
            return Err(mcp::error(
                id,
                mcp::INVALID_PARAMS,
                "_meta lacks io.modelcontextprotocol/protocolVersion",
            ));
        }
        if self.request.header("mcp-method") != message["method"].as_str() {
            return mismatch("mcp-method");
        }
        let name = self.request.header("mcp-name").and_then(decode_name);
        if message["method"] == "tools/call"
            && name.as_deref() != message["params"]["name"].as_str()
        {
            return mismatch("mcp-name");
        }
        Ok(())
    }
}

/// The idempotency key that marks an MCP session as deleted. It is made from text with a line break, which no header
/// can hold, so no caller's key can equal it.
fn tombstone(session: &SessionId) -> Uuid {
    uuid_for(format!("ended\n{}", session.as_str()).as_bytes())
}

fn decode_name(header: &str) -> Option<String> {
    match header.strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?=")) {
        Some(encoded) => String::from_utf8(STANDARD.decode(encoded).ok()?).ok(),
        None => Some(header.to_owned()),
    }
}

fn rejection(error: &Value) -> Response<Body> {
    let unknown_method = error["error"]["code"] == mcp::METHOD_NOT_FOUND;
    reply::json(if unknown_method { StatusCode::NOT_FOUND } else { StatusCode::BAD_REQUEST }, error)
}
