//! `/mcp`: MCP over streamable HTTP, without state.

use std::rc::Rc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures::{StreamExt, stream};
use http::{Method, Response, StatusCode};
use sandbridge_protocol::{Call, Event, FailureKind, SandboxId, SessionId, Signal, Token};
use serde_json::Value;
use url::{Host, Url};

use super::start::{OnDisconnect, token_for};
use super::{Exchange, Handled, reply};
use crate::mcp::{self, Dispatch, Responder, STATELESS, Server};
use crate::{Body, settings};

pub const SESSION: &str = "mcp-session-id";
const VERSION: &str = "mcp-protocol-version";
const SERVER_ERROR: i32 = -32000;

impl Exchange {
    pub(super) async fn mcp(self: &Rc<Self>, body: Body) -> Handled {
        if self.head.headers.contains_key("origin")
            && !self.header("origin").is_some_and(|origin| self.trusts(origin))
        {
            let message =
                format!("This Origin is not allowed; see {}", settings::name("allowed_origins"));
            return Ok(reply::json(
                StatusCode::FORBIDDEN,
                &mcp::error(&Value::Null, SERVER_ERROR, message),
            ));
        }
        let fleet = &self.bridge.fleet;
        let session = self.header(SESSION).map(SessionId::parse).transpose()?.flatten();
        if self.head.method == Method::DELETE {
            if let Some(session) = session {
                fleet.settle(tombstone(&session), true).await;
                fleet.end(&SandboxId::Session(session)).await?;
            }
            return Ok(reply::empty(StatusCode::NO_CONTENT));
        }
        let message: Value = serde_json::from_slice(&self.read(body).await?).map_err(|error| {
            rejection(&mcp::error(&Value::Null, mcp::PARSE_ERROR, format!("Invalid JSON: {error}")))
        })?;
        self.check_headers(&message).map_err(|error| rejection(&error))?;
        let stateless = mcp::version_of(&message) == Some(STATELESS);
        let session = session.filter(|_| !stateless);
        // A tool call is spared this lookup: its result says that the session had ended.
        if let Some(session) = session.as_ref().filter(|_| message["method"] != "tools/call")
            && fleet.knows(tombstone(session)).await?
        {
            let error = mcp::error(
                &message["id"],
                SERVER_ERROR,
                "This session has ended; initialize again",
            );
            return Ok(reply::json(StatusCode::NOT_FOUND, &error));
        }
        // An older host cancels by its own request id, and any instance of ours may hear it.
        let call_id = |request: &Value| {
            Some(token_for(format!("{request} {}", session.as_ref()?.as_str()).as_bytes()))
        };

        Ok(
            match Server::new(Rc::clone(self.settings()), fleet.abilities())
                .dispatch(&message, session.as_ref())
            {
                Dispatch::Nothing => reply::empty(StatusCode::ACCEPTED),
                Dispatch::Cancel(request) => {
                    if let Some(call) = call_id(&request) {
                        fleet.signal(None, call, Signal::Cancel).await;
                    }
                    reply::empty(StatusCode::ACCEPTED)
                }
                Dispatch::Reject(error) => rejection(&error),
                Dispatch::Reply(response) if message["method"] == "initialize" => {
                    reply::with_header(reply::ok(&response), SESSION, SessionId::random().as_str())
                }
                Dispatch::Reply(response) => reply::ok(&response),
                Dispatch::Call(mut call, responder) => {
                    call.id = call_id(responder.request_id()).unwrap_or_else(Token::random);
                    let on_disconnect =
                        if stateless { OnDisconnect::Cancel } else { OnDisconnect::Finish };
                    self.call_tool(call, responder, on_disconnect).await?
                }
            },
        )
    }

    async fn call_tool(
        self: &Rc<Self>,
        call: Call,
        responder: Responder,
        on_disconnect: OnDisconnect,
    ) -> Handled {
        let events = match self.start(call, on_disconnect).await? {
            Ok(events) => events,
            Err(failure) if failure.kind == FailureKind::Busy => {
                let error = mcp::error(responder.request_id(), SERVER_ERROR, failure.message);
                return Ok(reply::failure_as(failure.kind, &error));
            }
            Err(failure) => stream::iter([Event::Failed(failure)]).boxed_local(),
        };
        let runtime = &self.bridge.store.runtime;
        Ok(reply::events(Rc::clone(runtime), responder.messages(events, Rc::clone(runtime))).await)
    }

    /// The request's own host proves nothing, since a page can point its name at this address.
    fn trusts(&self, origin: &str) -> bool {
        let is_loopback = match Url::parse(origin).ok().as_ref().and_then(Url::host) {
            Some(Host::Domain(name)) => name == "localhost",
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            None => false,
        };
        is_loopback
            || self
                .settings()
                .allowed_origins
                .iter()
                .any(|allowed| allowed.trim_end_matches('/') == origin)
    }

    fn check_headers(&self, message: &Value) -> Result<(), Value> {
        let (id, in_header, in_body) =
            (&message["id"], self.header(VERSION), mcp::version_of(message));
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
        if self.header("mcp-method") != message["method"].as_str() {
            return mismatch("mcp-method");
        }
        let name = self.header("mcp-name").and_then(decode_name);
        if message["method"] == "tools/call"
            && name.as_deref() != message["params"]["name"].as_str()
        {
            return mismatch("mcp-name");
        }
        Ok(())
    }
}

/// The key that marks a session as deleted. No header, and so no caller's key, holds a line break.
fn tombstone(session: &SessionId) -> Token {
    token_for(format!("ended\n{}", session.as_str()).as_bytes())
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
