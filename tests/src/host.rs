//! An MCP host: rmcp's client, connected to a shim or to a bridge's `/mcp`.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rmcp::model::{
    CallToolRequest, CallToolRequestParams, ProgressNotificationParam, ProtocolVersion,
    ServerResult,
};
use rmcp::service::{
    ClientLifecycleMode, ClientServiceExt, NotificationContext, PeerRequestOptions, RequestHandle,
    RunningService,
};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{ClientHandler, RoleClient};
use sandbridge_protocol::Backend;
use serde_json::Value;

use crate::{
    Bridge, Machine, Process, Reply, Route, Settings, Target, block_on, eventually, target,
};

/// A generation of the protocol.
#[derive(Clone, Copy, Debug)]
pub enum Era {
    /// 2025-11-25 and older, which begin with `initialize`.
    Legacy,
    /// 2026-07-28.
    Stateless,
}

impl Era {
    fn lifecycle(self) -> ClientLifecycleMode {
        match self {
            Self::Legacy => ClientLifecycleMode::Initialize,
            Self::Stateless => ClientLifecycleMode::Discover {
                preferred_versions: vec![ProtocolVersion::V_2026_07_28],
            },
        }
    }
}

#[derive(Default)]
struct Listener(Mutex<Vec<ProgressNotificationParam>>);

impl ClientHandler for Listener {
    fn on_progress(
        &self,
        progress: ProgressNotificationParam,
        _: NotificationContext<RoleClient>,
    ) -> impl Future<Output = ()> {
        lock(&self.0).push(progress);
        std::future::ready(())
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A connected client. When dropped, it ends the sandboxes that it used on a bridge.
pub struct Host {
    client: RunningService<RoleClient, Listener>,
    shim: Option<Mutex<Process>>,
    sandboxes: Mutex<BTreeSet<String>>,
    /// The bridge behind it, if any.
    pub bridge: Option<&'static Bridge>,
    /// Where its shim runs.
    pub machine: Machine,
}

impl Host {
    /// A machine for the target's shim.
    pub fn machine() -> Machine {
        match target() {
            Target { is_made_up_mac: true, .. } => Machine::like_a_mac(),
            Target { plain_user: true, .. } => Machine::of_plain_user(),
            _ => Machine::default(),
        }
    }

    /// Connects to the target in the era that hosts use by default on its transport.
    pub fn start(settings: &Settings) -> Arc<Self> {
        Self::start_on(Self::machine(), settings)
    }

    /// The same, from `machine`.
    pub fn start_on(machine: Machine, settings: &Settings) -> Arc<Self> {
        let era = if target().has_shim() { Era::Legacy } else { Era::Stateless };
        Self::connect(machine, settings, era)
    }

    /// Connects to the target. `settings` go to whatever runs the code; `machine` has the shim's.
    pub fn connect(machine: Machine, settings: &Settings, era: Era) -> Arc<Self> {
        Arc::new(match target().route {
            Route::Local => Self::spawn(Self::configured(machine, settings), &[], era),
            Route::Forwarded(server) => {
                Self::forward(Bridge::shared(server, settings), machine, era)
            }
            Route::Direct(server) => Self::dial(Bridge::shared(server, settings), machine, era),
        })
    }

    /// `machine`, with its commands pointed at the target. `settings` go to whatever runs the code.
    pub fn configured(machine: Machine, settings: &Settings) -> Machine {
        match target().route {
            // Rootless Podman keeps its images under XDG_DATA_HOME.
            Route::Local if target().backend == Backend::Podman => {
                let data = machine.path("data/sandbridge");
                machine
                    .without("XDG_DATA_HOME")
                    .set(&[("backend", "podman"), ("data-dir", &data)])
                    .set(settings)
            }
            Route::Local => machine.set(&[("backend", target().backend.name())]).set(settings),
            Route::Forwarded(server) | Route::Direct(server) => {
                Bridge::shared(server, settings).serving(machine)
            }
        }
    }

    /// Connects to `sandbridge mcp FLAGS`, whatever the target.
    pub fn stdio(machine: &Machine, flags: &[&str]) -> Arc<Self> {
        Arc::new(Self::spawn(machine.clone(), flags, Era::Legacy))
    }

    /// Connects to a shim that uses `bridge`, whatever the target.
    pub fn through(bridge: &'static Bridge) -> Arc<Self> {
        Arc::new(Self::forward(bridge, Machine::default(), Era::Legacy))
    }

    fn forward(bridge: &'static Bridge, machine: Machine, era: Era) -> Self {
        let mut host = Self::spawn(bridge.serving(machine), &[], era);
        host.bridge = Some(bridge);
        host
    }

    fn spawn(machine: Machine, flags: &[&str], era: Era) -> Self {
        let (shim, stdin, stdout) = Process::piped(machine.command(&["mcp"]).args(flags));
        let client = block_on(async {
            let stdout = tokio::process::ChildStdout::from_std(stdout).expect("a pipe");
            let stdin = tokio::process::ChildStdin::from_std(stdin).expect("a pipe");
            Listener::default().serve_with_lifecycle((stdout, stdin), era.lifecycle()).await
        });
        let client = client.expect("a handshake");
        let shim = Some(Mutex::new(shim));
        Self { client, shim, sandboxes: Mutex::default(), bridge: None, machine }
    }

    fn dial(bridge: &'static Bridge, machine: Machine, era: Era) -> Self {
        let config = StreamableHttpClientTransportConfig::with_uri(format!("{}/mcp", bridge.url));
        let client = block_on(async {
            let http = sandbridge_client::http_client().build().expect("an HTTP client");
            let transport = StreamableHttpClientTransport::with_client(
                http,
                config.auth_header(&bridge.secret),
            );
            Listener::default().serve_with_lifecycle(transport, era.lifecycle()).await
        });
        let client = client.expect("a handshake");
        Self { client, shim: None, sandboxes: Mutex::default(), bridge: Some(bridge), machine }
    }

    /// The shim's process, if there is one.
    pub fn shim(&self) -> Option<MutexGuard<'_, Process>> {
        self.shim.as_ref().map(lock)
    }

    /// Closes the connection, as a host does when its user quits.
    pub fn hang_up(&self) {
        self.client.cancellation_token().cancel();
    }

    /// What the server tells a model about all its tools.
    pub fn instructions(&self) -> String {
        self.client
            .peer_info()
            .and_then(|server| server.instructions.clone())
            .expect("instructions")
    }

    /// The tools on offer, as JSON.
    pub fn tools(&self) -> Vec<Value> {
        let tools = block_on(self.client.list_all_tools()).expect("a list of tools");
        tools.iter().map(|tool| serde_json::json!(tool)).collect()
    }

    /// Sends a call with exactly these arguments, and does not wait.
    pub fn begin(&self, tool: &str, arguments: Value) -> Pending<'_> {
        let mut params = CallToolRequestParams::new(tool.to_owned());
        params.arguments = serde_json::from_value(arguments).expect("an object");
        let options = PeerRequestOptions::with_timeout(Duration::from_mins(5));
        let sent =
            self.client.send_cancellable_request(CallToolRequest::new(params).into(), options);
        Pending { host: self, request: block_on(sent).expect("an open connection") }
    }

    /// Makes a call with exactly these arguments.
    #[track_caller]
    pub fn call(&self, tool: &str, arguments: Value) -> Reply {
        self.begin(tool, arguments).reply()
    }

    /// Asserts that `work` raises the shim's peak memory by less than 30 MB, where that is known.
    #[track_caller]
    pub fn in_flat_memory<T>(&self, work: impl FnOnce() -> T) -> T {
        let peak = || self.shim()?.peak_memory();
        let before = peak();
        let outcome = work();
        if let Some((before, after)) = before.zip(peak()) {
            assert!(after < before + 30_000_000, "the shim grew from {before} to {after} bytes");
        }
        outcome
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.hang_up();
        if let Some(bridge) = self.bridge {
            lock(&self.sandboxes).iter().for_each(|sandbox| bridge.end(sandbox));
        }
    }
}

/// A call in flight.
pub struct Pending<'a> {
    host: &'a Host,
    request: RequestHandle<RoleClient>,
}

impl Pending<'_> {
    /// The messages of its progress notifications so far, joined in order.
    pub fn progress(&self) -> String {
        self.notifications().into_iter().filter_map(|note| note.message).collect()
    }

    /// Its progress notifications so far, in order.
    pub fn notifications(&self) -> Vec<ProgressNotificationParam> {
        let mut notes = lock(&self.host.client.service().0).clone();
        notes.retain(|note| note.progress_token == self.request.progress_token);
        notes.sort_by(|one, other| one.progress.total_cmp(&other.progress));
        notes
    }

    /// Waits until its progress has shown `text`.
    #[track_caller]
    pub fn showing(self, text: &str) -> Self {
        eventually(&format!("progress shows {text:?}"), || self.progress().contains(text));
        self
    }

    /// Cancels it.
    pub fn cancel(self) {
        block_on(self.request.cancel(None)).expect("an open connection");
    }

    /// Waits for its result.
    #[track_caller]
    pub fn reply(self) -> Reply {
        let reply = match block_on(self.request.await_response()) {
            Ok(ServerResult::CallToolResult(result)) => Reply::new(&serde_json::json!(result)),
            other => panic!("not a tool result: {other:?}"),
        };
        let sandbox = reply["sandboxId"].as_str().filter(|id| !id.starts_with("ephemeral-"));
        lock(&self.host.sandboxes).extend(sandbox.map(String::from));
        reply
    }
}
