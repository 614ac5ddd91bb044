//! The two servers of the HTTP routes: the Worker in workerd, and `sandbridge serve`.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::process::{Command, Stdio};
use std::sync::{LazyLock, Mutex, OnceLock};
use std::time::Duration;

use reqwest::Method;
use reqwest::blocking::{Body, Client, ClientBuilder, RequestBuilder};
use reqwest::dns::{Name, Resolve, Resolving};
use serde_json::Value;

use crate::machine::variable;
use crate::{Machine, NATIVE, Process, Settings, provided, unique};

/// An HTTP client that carries no credentials.
pub fn http() -> &'static Client {
    static CLIENT: LazyLock<Client> = LazyLock::new(|| {
        let builder = ClientBuilder::from(sandbridge_client::http_client())
            .no_proxy()
            .dns_resolver(std::sync::Arc::new(Loopback))
            .pool_max_idle_per_host(0);
        builder.timeout(Duration::from_mins(4)).build().expect("an HTTP client")
    });
    &CLIENT
}

/// Every name that the tests open is this machine's. A browser knows that of those under `.localhost`.
struct Loopback;

impl Resolve for Loopback {
    fn resolve(&self, _: Name) -> Resolving {
        let addresses = std::iter::once(SocketAddr::from((Ipv4Addr::LOCALHOST, 0)));
        Box::pin(std::future::ready(Ok(Box::new(addresses) as _)))
    }
}

/// Which program serves the routes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Server {
    /// `sandbridge serve`.
    Serve,
    /// The Worker, with real containers.
    Worker,
}

const WORKER_IS_READY: &str = "ready on ";

fn dev_server(port: u16) -> Command {
    let mut dev = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/dev"));
    dev.env("PORT", port.to_string());
    dev
}

/// A running bridge.
pub struct Bridge {
    /// Where it listens, without a trailing slash.
    pub url: String,
    /// Its `BRIDGE_SECRET`.
    pub secret: String,
    /// Absent for the Worker that `scripts/test` started.
    pub process: Option<Process>,
    machine: Machine,
}

impl Bridge {
    /// A bridge with these settings, which all tests that ask for the same ones share.
    pub fn shared(server: Server, settings: &Settings) -> &'static Self {
        type Slot = &'static OnceLock<Bridge>;
        static BRIDGES: Mutex<BTreeMap<String, Slot>> = Mutex::new(BTreeMap::new());
        let slot: Slot = BRIDGES
            .lock()
            .expect("no panic under this lock")
            .entry(format!("{server:?} {settings:?}"))
            .or_insert_with(|| Box::leak(Box::default()));
        slot.get_or_init(|| match (server, settings) {
            (Server::Worker, []) => Self {
                url: provided("WORKER_URL").trim_end_matches('/').into(),
                secret: provided("WORKER_SECRET"),
                process: None,
                machine: Machine::default(),
            },
            _ => Self::private(server, settings).stopped_at_exit(),
        })
    }

    /// A bridge for one test, stopped when dropped.
    pub fn private(server: Server, settings: &Settings) -> Self {
        Self::start(server, settings, 0, &unique(), "")
    }

    /// A bridge with a chosen port (0 for any) and secrets.
    pub fn start(
        server: Server,
        settings: &Settings,
        port: u16,
        secret: &str,
        previous: &str,
    ) -> Self {
        let machine = Machine::on(NATIVE.name());
        let (mut command, ready) = match server {
            Server::Serve => {
                let address = format!("127.0.0.1:{port}");
                (machine.command(&["serve", "--listen", &address]), "listening on ")
            }
            Server::Worker => (dev_server(port), WORKER_IS_READY),
        };
        command.envs(settings.iter().map(|(name, value)| (variable(name), value)));
        command.env("BRIDGE_SECRET_PREVIOUS", previous);
        Self::launch(command, ready, secret, machine)
    }

    /// A Worker that `scripts/dev` starts with these variables of its own.
    pub fn worker_with(variables: &[(&str, &str)]) -> Self {
        let mut dev = dev_server(0);
        dev.envs(variables.iter().copied());
        Self::launch(dev, WORKER_IS_READY, &unique(), Machine::default())
    }

    fn launch(mut command: Command, ready: &str, secret: &str, machine: Machine) -> Self {
        let mut process = Process::logged(command.env("BRIDGE_SECRET", secret));
        let url = format!("http://{}", process.announced(&format!("{ready}http://")));
        Self { url, secret: secret.into(), process: Some(process), machine }
    }

    /// Statics are never dropped, so a watcher does it when our end of its stdin closes.
    fn stopped_at_exit(self) -> Self {
        let id = self.process().id().to_string();
        let script = r#"read -r _; kill "$1"; sleep 10; rm -rf "$2" "$3""#;
        let log = self.process().log_path();
        let watcher = Command::new("sh")
            .args(["-c", script, "watcher", &id, &self.machine.path("")])
            .arg(log)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
        std::mem::forget(watcher.expect("a watcher"));
        self
    }

    /// The same bridge for a new user, whose `secret` is their personal token.
    pub fn user(&self, name: &str) -> Self {
        let secret = self.client().sandbridge(&["tokens", "add", name]).ok().trim_end().into();
        Self { url: self.url.clone(), secret, process: None, machine: Machine::default() }
    }

    /// The status and the body of `POST /v1/tools/NAME`.
    pub fn tool(&self, name: &str, arguments: &Value) -> (u16, Value) {
        let response =
            self.post(&format!("/v1/tools/{name}")).json(arguments).send().expect("an answer");
        (response.status().as_u16(), response.json().expect("JSON"))
    }

    /// A GET with the bearer.
    pub fn get(&self, path: &str) -> RequestBuilder {
        self.anonymous(Method::GET, path).bearer_auth(&self.secret)
    }

    /// Points `machine`'s shim at this bridge.
    pub fn serving(&self, machine: Machine) -> Machine {
        machine.set(&[("bridge-url", &self.url), ("token", &self.secret)])
    }

    /// A new machine whose shim uses this bridge.
    pub fn client(&self) -> Machine {
        self.serving(Machine::default())
    }

    /// A request without the bearer.
    pub fn anonymous(&self, method: Method, path: &str) -> RequestBuilder {
        http().request(method, format!("{}{path}", self.url))
    }

    /// A POST with the bearer.
    pub fn post(&self, path: &str) -> RequestBuilder {
        self.anonymous(Method::POST, path).bearer_auth(&self.secret)
    }

    /// The result of a `POST /exec` that must answer 200.
    #[track_caller]
    pub fn exec(&self, body: &Value) -> Value {
        let response = self.post("/exec").json(body).send().expect("an answer");
        assert_eq!(response.status(), 200, "{:?}", response.text());
        response.json().expect("JSON")
    }

    /// Stores a file with `POST /files`, and returns its id.
    #[track_caller]
    pub fn store(&self, name: &str, content: impl Into<Body>) -> String {
        let request = self.post("/files").query(&[("name", name)]).body(content);
        let answer: Value =
            request.send().and_then(reqwest::blocking::Response::json).expect("JSON");
        answer["id"].as_str().unwrap_or_else(|| panic!("no id in {answer}")).into()
    }

    /// The ids of its live sandboxes.
    pub fn sandboxes(&self) -> Vec<String> {
        let list = self.client().sandbridge(&["sessions", "list", "--json"]).json();
        let entries = list.as_array().unwrap_or_else(|| panic!("not a list: {list}"));
        entries.iter().map(|entry| entry["sandboxId"].as_str().expect("an id").into()).collect()
    }

    /// Ends a sandbox if it is still there, so that it does not count against later tests.
    pub fn end(&self, sandbox: &str) {
        self.client().sandbridge(&["sessions", "end", sandbox]);
    }

    /// A new session id, whose sandbox is ended when it is dropped.
    pub fn lease(&self) -> Lease<'_> {
        let id = unique();
        Lease { bridge: self, sandbox: format!("session-{id}"), id }
    }

    /// Its process, which only the Worker that `scripts/test` started lacks.
    pub fn process(&self) -> &Process {
        self.process.as_ref().expect("a bridge of our own")
    }

    /// The audit lines so far.
    pub fn audit(&self) -> Vec<Value> {
        let log = self.process().log();
        let objects = log.lines().filter_map(|line| line.get(line.find('{')?..=line.rfind('}')?));
        let objects = objects.filter_map(|text| serde_json::from_str::<Value>(text).ok());
        objects.filter(|line| line.get("requestId").is_some()).collect()
    }
}

/// A session on a bridge, for tests that speak HTTP.
pub struct Lease<'a> {
    bridge: &'a Bridge,
    /// Its `sessionId`.
    pub id: String,
    /// Its `sandboxId`.
    pub sandbox: String,
}

impl Lease<'_> {
    /// The `/exec` body that runs a shell snippet here.
    pub fn body(&self, code: &str) -> Value {
        serde_json::json!({"code": code, "language": "shell", "sessionId": self.id})
    }

    /// Runs a shell snippet here through `/exec`.
    #[track_caller]
    pub fn sh(&self, code: &str) -> Value {
        self.bridge.exec(&self.body(code))
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        self.bridge.end(&self.sandbox);
    }
}
