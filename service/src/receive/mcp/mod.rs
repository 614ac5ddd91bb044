//! MCP's messages, for every revision and both transports.
//!
//! Nothing is remembered between messages: each one shows for itself whether it uses the stateless revision.

mod annotations;
mod arguments;
mod descriptions;
#[cfg(test)]
mod fuzz_tests;
mod remarks;
mod responder;
mod result_text;
mod tools;

use std::rc::Rc;
use std::time::Duration;

use sandbridge_protocol::{Abilities, Conditions, Failure, SessionId};
use serde_json::{Value, json};

use crate::text::shortened;
use crate::{ReceivedCall, Settings, check};
use arguments::Arguments;
pub(crate) use arguments::seconds;
pub(crate) use remarks::Remarks;
pub use responder::Responder;
use result_text::Style;
pub use tools::{ExecDefaults, Persistence, Tool};

/// The revision without `initialize`, in which each request names its version.
pub const STATELESS: &str = "2026-07-28";
pub const VERSIONS: [&str; 5] = [STATELESS, "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

pub const LAST_WITH_BATCHES: &str = "2025-03-26";
const MAX_BATCH: usize = 100;

const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";

pub const PARSE_ERROR: i32 = -32700;
pub const INVALID_REQUEST: i32 = -32600;
pub const METHOD_NOT_FOUND: i32 = -32601;
pub const INVALID_PARAMS: i32 = -32602;
pub const HEADER_MISMATCH: i32 = -32020;
pub const UNSUPPORTED_VERSION: i32 = -32022;

/// Dispatches MCP messages, given the tools on offer and what their descriptions must say.
pub struct Server {
    pub settings: Rc<Settings>,
    pub tools: Vec<Tool>,
    abilities: Abilities,
    conditions: Conditions,
    pub exec_defaults: ExecDefaults,
    /// Whether this is a shim on the user's machine, which can read files there.
    pub on_stdio: bool,
    /// The MCP servers that Python can call.
    pub mcp_servers: Vec<String>,
    /// Whether descriptions say what the code can reach. They do not where that is unknown or private.
    pub describes_network: bool,
}

/// What a transport must do about a message.
#[allow(clippy::large_enum_variant, reason = "it is matched at once, and never stored")]
pub enum Dispatch {
    Nothing,
    /// Cancel the call that answers this request id.
    Cancel(Value),
    Reply(Value),
    /// Reply with this error. The message itself is invalid, so over HTTP the status is an error too.
    Reject(Value),
    Call(ReceivedCall, Responder),
}

pub fn error(id: &Value, code: i32, message: impl Into<String>) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message.into()}})
}

pub fn unsupported_version(id: &Value, requested: &str) -> Value {
    let mut reply = error(id, UNSUPPORTED_VERSION, "Unsupported protocol version");
    reply["error"]["data"] = json!({"supported": VERSIONS, "requested": shortened(requested)});
    reply
}

/// The version that `message` names for itself.
pub fn version_of(message: &Value) -> Option<&str> {
    message["params"]["_meta"][VERSION_KEY].as_str()
}

/// The messages in `message`, if it is a batch. Any other list is a malformed request.
pub fn batch_in(message: &Value) -> Option<&[Value]> {
    let batch = message.as_array().filter(|batch| (1..=MAX_BATCH).contains(&batch.len()))?;
    let stands_alone = |it: &Value| it["method"] == "initialize" || version_of(it).is_some();
    (!batch.iter().any(stands_alone)).then_some(batch)
}

impl Server {
    pub fn new(settings: Rc<Settings>, abilities: Abilities, conditions: Conditions) -> Self {
        let mut server = Self {
            tools: Tool::ALL.to_vec(),
            settings,
            abilities,
            conditions: Conditions::default(),
            exec_defaults: ExecDefaults::default(),
            on_stdio: false,
            mcp_servers: Vec::new(),
            describes_network: true,
        };
        server.describe(abilities, conditions);
        server
    }

    /// Makes the tools and their descriptions true of a sandbox with these abilities and conditions.
    pub fn describe(&mut self, abilities: Abilities, conditions: Conditions) {
        self.tools.retain(|tool| *tool != Tool::PreviewPort || conditions.previews);
        self.abilities = abilities;
        self.conditions = conditions;
        self.describes_network = true;
    }

    /// What a model is told once, about all the tools.
    pub(crate) fn instructions(&self) -> String {
        descriptions::instructions(self)
    }

    fn offers_jobs(&self) -> bool {
        self.tools.contains(&Tool::ManageJob)
    }

    /// The `wait` for an `execute_*` call that does not give one.
    fn usual_wait(&self) -> Option<Duration> {
        self.settings.wait.filter(|_| self.offers_jobs())
    }

    /// Decides what to do about `message`. A call that names no session uses `session`, or a new one if that is `None`.
    pub fn dispatch(&self, message: &Value, session: Option<&SessionId>) -> Dispatch {
        let id = &message["id"];
        let params = &message["params"];
        let has_valid_id = id.is_string() || id.is_number();
        let Some(method) = message["method"].as_str().filter(|_| message["jsonrpc"] == "2.0")
        else {
            if message.get("result").or(message.get("error")).is_some() {
                return Dispatch::Nothing;
            }
            let id = if has_valid_id { id } else { &Value::Null };
            return Dispatch::Reject(error(
                id,
                INVALID_REQUEST,
                format!(
                    "Expected one JSON-RPC 2.0 request or, up to {LAST_WITH_BATCHES}, a batch of at most {MAX_BATCH}"
                ),
            ));
        };
        match (message.get("id"), method) {
            (None, "notifications/cancelled") => {
                return Dispatch::Cancel(params["requestId"].clone());
            }
            (None, _) => return Dispatch::Nothing,
            _ if has_valid_id => {}
            _ => {
                return Dispatch::Reject(error(
                    &Value::Null,
                    INVALID_REQUEST,
                    "id must be a string or a number",
                ));
            }
        }
        let version = version_of(message);
        if let Some(unknown) = version.filter(|version| !VERSIONS.contains(version)) {
            return Dispatch::Reject(unsupported_version(id, unknown));
        }
        let stateless = version == Some(STATELESS);
        if stateless && !params["_meta"][CAPABILITIES_KEY].is_object() {
            return Dispatch::Reject(error(
                id,
                INVALID_PARAMS,
                format!("_meta lacks {CAPABILITIES_KEY}"),
            ));
        }
        let envelope =
            Envelope { id: id.clone(), stateless: stateless || method == "server/discover" };
        let capabilities = json!({"tools": {}});
        Dispatch::Reply(match method {
            "tools/call" => return self.call(envelope, params, session),
            "tools/list" => {
                let has_default_session = self.on_stdio || session.is_some();
                let listing = |tool: &Tool| tool.listing(self, has_default_session);
                let tools: Vec<_> = self.tools.iter().map(listing).collect();
                envelope.cacheable(json!({"tools": tools}))
            }
            "server/discover" => envelope.cacheable(json!({
                "supportedVersions": VERSIONS,
                "capabilities": capabilities,
                "instructions": self.instructions(),
            })),
            "initialize" if !stateless => {
                let known = VERSIONS[1..].iter().find(|known| params["protocolVersion"] == **known);
                let version = known.unwrap_or(&VERSIONS[1]);
                envelope.result(json!({
                    "protocolVersion": version,
                    "capabilities": capabilities,
                    "serverInfo": identity(),
                    "instructions": self.instructions(),
                }))
            }
            "ping" if !stateless => envelope.result(json!({})),
            _ => {
                let reply =
                    error(id, METHOD_NOT_FOUND, format!("Method not found: {}", shortened(method)));
                return if stateless { Dispatch::Reject(reply) } else { Dispatch::Reply(reply) };
            }
        })
    }

    fn call(&self, envelope: Envelope, params: &Value, session: Option<&SessionId>) -> Dispatch {
        let Some(tool) = params["name"].as_str().and_then(|name| self.tool(name)) else {
            let message = format!("Unknown tool: {}", shortened(&params["name"].to_string()));
            return Dispatch::Reply(error(&envelope.id, INVALID_PARAMS, message));
        };
        match self.prepare(tool, &params["arguments"], session) {
            Ok((mut received, remarks)) => {
                let style = Style::of(tool, &self.settings);
                received.call.budget = style.budget();
                Dispatch::Call(received, Responder::new(envelope, remarks, style, params))
            }
            Err(failure) => {
                Dispatch::Reply(envelope.result(responder::bad_arguments(tool, failure)))
            }
        }
    }

    pub(crate) fn tool(&self, name: &str) -> Option<Tool> {
        self.tools.iter().copied().find(|tool| tool.name() == name)
    }

    /// Turns a tool's arguments into a checked call.
    pub(crate) fn prepare(
        &self,
        tool: Tool,
        arguments: &Value,
        session: Option<&SessionId>,
    ) -> Result<(ReceivedCall, Remarks), Failure> {
        let usual = session.cloned().unwrap_or_else(SessionId::random);
        let mut arguments = Arguments::new(arguments);
        let mut received = tool.read(&mut arguments, self, &usual);
        let call = &mut received.call;
        // ClawQL's tool ignores unknown arguments silently, so `sandbox_exec` does too.
        let unknown = arguments.unknown().filter(|_| tool != Tool::SandboxExec);
        if let Some(name) = &unknown
            && tool.refuses_unknown_arguments()
        {
            let known = arguments.names().collect::<Vec<_>>().join(", ");
            arguments
                .refuse(format!("nothing was done: there is no argument {name:?}, only {known}"));
        }
        arguments.finish()?;
        check(call, &self.settings)?;
        call.answers_asks = !self.mcp_servers.is_empty();
        let is_named = call.sandbox.session_id() != Some(&usual);
        let is_minted = session.is_none() && !is_named;
        let begins_none = !call.action.begins_session();
        let remarks = Remarks {
            tool,
            on_stdio: self.on_stdio,
            session: call.sandbox.session_id().filter(|_| !(is_minted && begins_none)).cloned(),
            is_named: is_named || begins_none,
            is_minted,
            unknown_argument: unknown,
        };
        received.session_is_made_up = is_minted;
        Ok((received, remarks))
    }
}

fn identity() -> Value {
    json!({"name": "sandbridge", "version": env!("CARGO_PKG_VERSION")})
}

/// Wraps a result as the JSON-RPC response to one request.
struct Envelope {
    id: Value,
    stateless: bool,
}

impl Envelope {
    fn result(&self, mut result: Value) -> Value {
        if self.stateless {
            result["resultType"] = "complete".into();
            result["_meta"] = json!({"io.modelcontextprotocol/serverInfo": identity()});
        }
        let mut reply = json!({"jsonrpc": "2.0", "id": self.id});
        reply["result"] = result;
        reply
    }

    fn cacheable(&self, mut result: Value) -> Value {
        if self.stateless {
            result["ttlMs"] = 60_000.into();
            result["cacheScope"] = "private".into();
        }
        self.result(result)
    }
}
