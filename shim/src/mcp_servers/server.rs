//! The connection to one of the user's MCP servers, made when it is first needed.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use rmcp::model::ProtocolVersion;
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{Peer, RoleClient, ServiceError};
use sandbridge_service::settings;
use tokio::process::Command;
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::child::Child;
use super::config::{Entry, Transport};
use super::unreadable::CheckedHttp;
use crate::machine::Machine;
use crate::settings::{TOKEN_VARIABLE, clawql};

/// A variable that is set for every server we start, so that a Sandbridge behind any wrapper knows to refuse to run.
pub const STARTED_BY_SHIM: &str = "SANDBRIDGE_BEHIND_MCP_CALL";

struct Connection {
    service: RunningService<RoleClient, ()>,
    child: Option<Child>,
}

pub struct Server {
    machine: Rc<Machine>,
    entry: Result<Entry>,
    connection: Mutex<Option<Connection>>,
    /// Why the last attempt to use the server failed.
    failure: RefCell<Option<String>>,
}

impl Server {
    pub fn new(machine: Rc<Machine>, entry: Result<Entry>) -> Self {
        let failure = RefCell::new(entry.as_ref().err().map(ToString::to_string));
        Self { machine, entry, connection: Mutex::default(), failure }
    }

    pub fn failure(&self) -> Option<String> {
        self.failure.borrow().clone()
    }

    /// Sends one request, connecting first if need be. If the server hangs or dies, the next request connects anew.
    pub async fn request<T>(
        &self,
        send: impl AsyncFnOnce(Peer<RoleClient>) -> Result<T, ServiceError>,
    ) -> Result<T> {
        let entry = self.entry.as_ref().map_err(|error| anyhow!("{error}"))?;
        let exchange = async {
            match send(self.peer(entry).await?).await {
                Ok(value) => Ok(Ok(value)),
                Err(ServiceError::McpError(refusal)) => Ok(Err(anyhow!("{}", refusal.message))),
                Err(ServiceError::TransportClosed) => {
                    bail!("it ended, or gave no answer that can be read")
                }
                Err(error) => bail!(error),
            }
        };
        let late = |_| Err(anyhow!("it did not answer within {} s", entry.timeout.as_secs_f64()));
        let failure = match timeout(entry.timeout, exchange).await.unwrap_or_else(late) {
            Ok(answer) => {
                self.failure.take();
                return answer;
            }
            Err(error) => without_address(&format!("{error:#}"), entry),
        };
        self.failure.replace(Some(failure.clone()));
        if let Ok(mut connection) = self.connection.try_lock() {
            *connection = None;
        }
        bail!(failure)
    }

    pub async fn close(&self) {
        if let Some(connection) = self.connection.try_lock().ok().and_then(|mut open| open.take()) {
            let _ = connection.service.cancel().await;
            futures::future::OptionFuture::from(connection.child.map(Child::let_leave)).await;
        }
    }

    async fn peer(&self, entry: &Entry) -> Result<Peer<RoleClient>> {
        let mut connection = self.connection.lock().await;
        let open = match connection.take().filter(|open| !open.service.is_transport_closed()) {
            Some(open) => open,
            None => self.connect(&entry.transport).await?,
        };
        Ok(connection.insert(open).service.peer().clone())
    }

    async fn connect(&self, transport: &Transport) -> Result<Connection> {
        let lifecycle = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::V_2026_07_28],
            legacy_version: None,
        };
        Ok(match transport {
            Transport::Stdio { command, args, env } => {
                let mut command = self.command(command, args, env)?;
                command.args(args).envs(env).env(STARTED_BY_SHIM, "1");
                let (child, pipes) = Child::start(command)?;
                let service = ().serve_with_lifecycle(pipes, lifecycle).await.map_err(|_| {
                    anyhow!("it ended, or does not speak MCP. What it said is in Sandbridge's log")
                })?;
                Connection { service, child: Some(child) }
            }
            Transport::Http { url, headers } => {
                let headers =
                    headers.iter().map(|(name, value)| Ok((name.parse()?, value.trim().parse()?)));
                let headers = headers.collect::<Result<_>>().context("one of its headers")?;
                let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
                    .custom_headers(headers);
                let transport = StreamableHttpClientTransport::with_client(
                    CheckedHttp(sandbridge_client::http_client().build()?),
                    config,
                );
                Connection {
                    service: ().serve_with_lifecycle(transport, lifecycle).await?,
                    child: None,
                }
            }
        })
    }

    /// Makes the command that starts a server.
    /// Without `--trust-mcp-config`, it involves nothing that sandboxed code could have written.
    fn command(
        &self,
        name: &str,
        args: &[String],
        env: &BTreeMap<String, String>,
    ) -> Result<Command> {
        let machine = &self.machine;
        let here = std::env::current_dir()?;
        let is_safe =
            |path: &Path| machine.config.mcp.trust_mcp_config || !machine.grants.exposes(path);
        let program = if name.contains('/') { Some(here.join(name)) } else { machine.find(name) };
        let program = program.with_context(|| format!("{name} was not found"))?;
        // Our working directory is used only if it is safe, since launchers such as npx run what they find there.
        let here = Some(here).filter(|here| is_safe(here));
        let is_innocent =
            |text: &str| machine.config.mcp.trust_mcp_config || !machine.grants.is_named_in(text);
        let texts = || args.iter().chain(env.values()).map(String::as_str);
        let words = texts().flat_map(|text| {
            text.split(|mark: char| mark.is_whitespace() || "=:;&'\"".contains(mark)).chain([text])
        });
        let mut paths = words
            .map(|word| here.clone().unwrap_or_default().join(word))
            .filter(|path| path.is_absolute());
        ensure!(
            is_safe(&program) && texts().all(is_innocent) && paths.all(|path| is_safe(&path)),
            "its entry names a place that sandboxed code can write to. The user can accept that with {}",
            settings::name("trust_mcp_config"),
        );
        let mut command = machine.command(&program);
        if let Some(here) = here {
            command.current_dir(here);
        }
        // Drop variables that name a writable place, such as a PYTHONPATH into the project. PATH is filtered already.
        for (name, value) in std::env::vars_os() {
            if name != "PATH" && !is_innocent(&value.to_string_lossy()) {
                command.env_remove(name);
            }
        }
        for secret in [TOKEN_VARIABLE, clawql::TOKEN] {
            command.env_remove(secret);
        }
        Ok(command)
    }
}

/// Removes URLs from an HTTP server's error message. A URL may hold a key, and the sandbox reads the message.
fn without_address(message: &str, entry: &Entry) -> String {
    let words = message.split_inclusive(char::is_whitespace);
    let is_address =
        |word: &&str| matches!(entry.transport, Transport::Http { .. }) && word.contains("://");
    words.map(|word| if is_address(&word) { "(its address) " } else { word }).collect()
}
