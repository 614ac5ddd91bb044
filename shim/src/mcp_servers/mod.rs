//! The user's other MCP servers, which `mcp.call` in a Python cell reaches.

mod child;
mod config;
mod relay;
mod server;
mod unreadable;

use std::collections::BTreeMap;
use std::fs::File;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use futures::future::join_all;
use rmcp::model::CallToolRequestParams;
use sandbridge_service::settings::{Size, name};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::router::Router;
use crate::settings::{SeatbeltProfile, read_text};
pub use relay::McpCallRelay;
pub use server::STARTED_BY_SHIM;
use server::Server;

/// The largest answer to an `mcp.call`. An answer must fit in one request to a bridge.
const MAX_ANSWER: Size = Size(8 << 20);

/// The most JSON values in one request. Once parsed, a value can take some fifty times the size of its text.
const MAX_VALUES: usize = 250_000;

#[derive(Default)]
pub struct McpServers {
    /// The servers that have at least one allowed tool, by name.
    servers: BTreeMap<String, Server>,
    /// The rules of `--mcp-allow`. An empty list allows everything.
    allowed: Vec<String>,
}

/// What a cell asks of the user's MCP servers.
#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "camelCase")]
enum Request {
    Call { server: String, tool: String, arguments: Map<String, Value> },
    ListTools { server: Option<String> },
    Failed,
}

impl McpServers {
    /// Reads the configuration, once.
    pub fn open(router: &Router) -> Result<Self> {
        let machine = &router.machine;
        let settings = &router.machine.config.mcp;
        let Some(path) = &settings.mcp_config else { return Ok(Self::default()) };
        let context = || format!("{}: {}", name("mcp_config"), path.display());
        let text = File::open(path).and_then(read_text).with_context(context)?;
        let is_confined = router.abilities().confined
            && machine.config.shim.seatbelt_profile == SeatbeltProfile::Strict;
        let is_writable = !is_confined || machine.grants.exposes(&std::path::absolute(path)?);
        ensure!(
            !is_writable || settings.trust_mcp_config,
            "sandboxed code could write to {}, which names programs to run outside the sandbox. Move it, or accept that with {}",
            path.display(),
            name("trust_mcp_config"),
        );
        let mut entries =
            config::parse(&text, |name| std::env::var(name).ok()).with_context(context)?;
        let allowed = settings.mcp_allow.clone();
        let names = |rule: &str, server: &str| {
            rule.strip_prefix(server).is_some_and(|rest| rest.is_empty() || rest.starts_with(':'))
        };
        for rule in &allowed {
            ensure!(
                entries.keys().any(|server| names(rule, server)),
                "{}: {rule} names no server of {}",
                name("mcp_allow"),
                path.display()
            );
        }
        entries.retain(|server, _| {
            allowed.is_empty() || allowed.iter().any(|rule| names(rule, server))
        });
        let servers =
            entries.into_iter().map(|(name, entry)| (name, Server::new(Rc::clone(machine), entry)));
        Ok(Self { servers: servers.collect(), allowed })
    }

    pub fn names(&self) -> Vec<String> {
        self.servers.keys().cloned().collect()
    }

    pub async fn answer(&self, request: &str) -> Result<Value, String> {
        let answering = async {
            let values = request.bytes().filter(|byte| b",[{".contains(byte)).count();
            ensure!(
                values <= MAX_VALUES,
                "the arguments hold over {MAX_VALUES} values; send fewer at a time"
            );
            let answer = match serde_json::from_str(request)? {
                Request::Call { server, tool, arguments } => {
                    self.call(&server, tool, arguments).await?
                }
                Request::ListTools { server: Some(server) } => self.tools(&server).await?.into(),
                Request::ListTools { server: None } => {
                    let lists =
                        join_all(self.servers.keys().map(|server| self.tools(server))).await;
                    lists.into_iter().flatten().flatten().collect()
                }
                Request::Failed => self
                    .servers
                    .iter()
                    .filter_map(|(name, server)| Some((name, server.failure()?)))
                    .collect(),
            };
            ensure!(
                answer.to_string().len() <= MAX_ANSWER.bytes(),
                "the answer is longer than {MAX_ANSWER}; ask for less"
            );
            Ok(answer)
        };
        answering.await.map_err(|error| format!("{error:#}"))
    }

    pub async fn close(&self) {
        join_all(self.servers.values().map(Server::close)).await;
    }

    async fn call(
        &self,
        server: &str,
        tool: String,
        arguments: Map<String, Value>,
    ) -> Result<Value> {
        let connection = self.server(server)?;
        ensure!(
            self.allows(server, &tool),
            "{server}:{tool} is not allowed by {}",
            name("mcp_allow")
        );
        let mut call = CallToolRequestParams::new(tool);
        call.arguments = Some(arguments);
        let result = connection.request(async |peer| peer.call_tool(call).await).await;
        Ok(json!(result.context(server.to_owned())?))
    }

    async fn tools(&self, server: &str) -> Result<Vec<Value>> {
        let tools = self.server(server)?.request(async |peer| peer.list_all_tools().await).await;
        let tools = tools
            .context(server.to_owned())?
            .into_iter()
            .filter(|tool| self.allows(server, &tool.name));
        let describe = |tool: rmcp::model::Tool| json!({"server": server, "name": tool.name, "description": tool.description, "inputSchema": tool.input_schema});
        Ok(tools.map(describe).collect())
    }

    fn server(&self, name: &str) -> Result<&Server> {
        self.servers.get(name).with_context(|| {
            format!("no server is named {name:?}; there are: {}", self.names().join(", "))
        })
    }

    fn allows(&self, server: &str, tool: &str) -> bool {
        self.allowed.is_empty()
            || self.allowed.iter().any(|rule| rule == server || *rule == format!("{server}:{tool}"))
    }
}
