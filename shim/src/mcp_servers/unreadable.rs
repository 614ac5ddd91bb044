//! Turns a reply that cannot be parsed into an error for its request. rmcp would drop it, and wait.

use std::collections::HashMap;
use std::sync::Arc;

use futures::stream::{BoxStream, StreamExt, TryStreamExt};
use http::{HeaderName, HeaderValue};
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::streamable_http_client::{
    SseError, StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse,
};
use sandbridge_service::mcp;
use serde_json::{Value, json};
use sse_stream::Sse;

use crate::platform::stdio::outline;

/// Why `message` cannot be read, if it is meant as a reply. Servers also write logs and notifications.
pub fn fault_in(message: &[u8]) -> Option<String> {
    let fault = serde_json::from_slice::<ServerJsonRpcMessage>(message).err()?;
    let fields = outline(message);
    let has = |field| fields.contains_key(field);
    let is_reply = has("jsonrpc") && (has("result") || has("error"));
    is_reply.then(|| format!("its reply cannot be read: {fault}"))
}

pub fn error_reply(id: &Value, fault: String) -> String {
    mcp::error(id, mcp::PARSE_ERROR, fault).to_string()
}

/// rmcp's HTTP client, with the events that answer each request checked.
#[derive(Clone)]
pub struct CheckedHttp(pub reqwest::Client);

type Headers = HashMap<HeaderName, HeaderValue>;
type Answer<T> = Result<T, StreamableHttpError<reqwest::Error>>;

impl StreamableHttpClient for CheckedHttp {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        auth: Option<String>,
        headers: Headers,
    ) -> Answer<StreamableHttpPostResponse> {
        let id = match &message {
            ClientJsonRpcMessage::Request(request) => json!(request.id),
            _ => Value::Null,
        };
        let check = move |mut event: Sse| {
            let fault = event.data.as_ref().and_then(|data| fault_in(data.as_bytes()));
            event.data = fault.map(|fault| error_reply(&id, fault)).or(event.data);
            event
        };
        Ok(match self.0.post_message(uri, message, session, auth, headers).await? {
            StreamableHttpPostResponse::Sse(events, session) => {
                StreamableHttpPostResponse::Sse(events.map_ok(check).boxed(), session)
            }
            whole => whole,
        })
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        auth: Option<String>,
        headers: Headers,
    ) -> Answer<()> {
        self.0.delete_session(uri, session, auth, headers).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        auth: Option<String>,
        headers: Headers,
    ) -> Answer<BoxStream<'static, Result<Sse, SseError>>> {
        self.0.get_stream(uri, session, last_event, auth, headers).await
    }
}
