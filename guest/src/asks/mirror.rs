//! The package mirror's own address in the sandbox. Every request to it is passed to the host.
//!
//! The host decides what is allowed. Nothing here is trusted.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;
use std::{fs, io};

use http::header::{ACCEPT, RANGE};
use http::{Request, Response, StatusCode};
use hyper::body::Incoming;
use sandbridge_protocol::guest::{Ask, PackageRequest, Registry, Setup};
use tokio::time::timeout;

use super::{Answer, Asks, no_answer, secret};
use crate::runs::Runs;
use crate::web::{self, Body};

/// The directory, inside the private one, for a `uv.toml` that points `uv pip` at the mirror.
/// uv reads it as system configuration, which a project's own overrides.
const UV_PIP_CONFIG: &str = "config/mirror";
/// The path to which our installers post a [`LayerSpec`](sandbridge_protocol::guest::LayerSpec).
const LAYER_PATH: &str = "/layer";
const ANSWER_TIMEOUT: Duration = Duration::from_mins(2);

pub struct Mirror {
    origin: String,
    /// A random prefix that every path must have, because on some backends other programs can reach this port.
    secret: String,
    has_layers: bool,
    asks: Rc<Asks>,
    runs: Rc<Runs>,
}

impl Mirror {
    pub(super) fn new(address: SocketAddr, setup: &Setup, asks: Rc<Asks>, runs: Rc<Runs>) -> Self {
        let origin = format!("http://{address}");
        let secret = format!("/{}", secret());
        Self { origin, secret, has_layers: setup.layers.is_some(), asks, runs }
    }

    fn base(&self) -> String {
        format!("{}{}", self.origin, self.secret)
    }

    fn uv_index(&self, setup: &Setup) -> String {
        format!("{}/{}/", self.base(), if setup.has_uv_index { "uv" } else { "pip" })
    }

    /// The environment variables that only our own installers are given. Those always use the mirror's own address.
    pub fn own_variables(&self, setup: &Setup) -> Vec<(&'static str, String)> {
        let mut variables = self.variables_for(Registry::Npm, setup);
        variables.extend([
            ("SANDBRIDGE_MIRROR", self.base()),
            ("SANDBRIDGE_UV_INDEX", self.uv_index(setup)),
        ]);
        variables.extend(setup.layers.clone().map(|layers| ("SANDBRIDGE_LAYERS", layers)));
        variables.retain(|(name, _)| !setup.env.contains_key(*name));
        variables
    }

    /// The environment variables for any run that may install. Each of `tools` is pointed at the mirror's own address.
    pub fn variables(&self, tools: &[Registry], setup: &Setup) -> Vec<(&'static str, String)> {
        let mut variables = vec![
            ("PIP_DEFAULT_TIMEOUT", ANSWER_TIMEOUT.as_secs().to_string()),
            ("UV_HTTP_TIMEOUT", ANSWER_TIMEOUT.as_secs().to_string()),
            // npm would otherwise wait over a minute before reporting a registry's error.
            ("npm_config_fetch_retry_mintimeout", "200".to_owned()),
            ("npm_config_fetch_retry_maxtimeout", "2000".to_owned()),
        ];
        let tools = [Registry::Pip, Registry::Go].iter().chain(tools);
        variables.extend(tools.flat_map(|tool| self.variables_for(*tool, setup)));
        variables
    }

    fn variables_for(&self, tool: Registry, setup: &Setup) -> Vec<(&'static str, String)> {
        let base = self.base();
        match tool {
            Registry::Pip => vec![("PIP_INDEX_URL", format!("{base}/pip/"))],
            Registry::Uv => vec![("UV_DEFAULT_INDEX", self.uv_index(setup))],
            Registry::Go => vec![("GOPROXY", format!("{base}/go"))],
            Registry::Npm => vec![
                ("npm_config_registry", format!("{base}/npm/")),
                ("pnpm_config_registry", format!("{base}/npm/")),
                // The mirror's address means nothing outside this sandbox, so it is kept out of lockfiles.
                ("npm_config_omit_lockfile_registry_resolved", "true".to_owned()),
            ],
            _ => Vec::new(),
        }
    }

    /// Writes a configuration that points only `uv pip` at the mirror, and returns its directory for `XDG_CONFIG_DIRS`.
    /// It is for a user's project, where `uv pip` follows pip's settings too, and uv's other commands use real names.
    pub fn offer_to_uv_pip(&self, setup: &Setup) -> io::Result<PathBuf> {
        let directory = Path::new(&setup.state).join(UV_PIP_CONFIG);
        fs::create_dir_all(directory.join("uv"))?;
        let config = format!("[pip]\nindex-url = \"{}\"\n", self.uv_index(setup));
        fs::write(directory.join("uv/uv.toml"), config).map(|()| directory)
    }

    pub(super) fn is_open(&self) -> bool {
        self.runs.find(|run| run.request.packages).is_some()
            || !self.runs.leftovers(|tree| tree.may_download).is_empty()
    }

    pub(super) async fn relay(self: Rc<Self>, request: Request<Incoming>) -> Response<Body> {
        let target = request.uri().path_and_query().map_or("", |target| target.as_str());
        let Some(path) = target.strip_prefix(&self.secret) else {
            return web::reply(StatusCode::NOT_FOUND, "Not found");
        };
        if !self.is_open() {
            let reason =
                "Packages can be downloaded only while a run that may install them has a process.";
            return web::reply(StatusCode::FORBIDDEN, reason);
        }
        if path == LAYER_PATH {
            return web::json(&self.order(request).await);
        }
        let header = |name| Some(request.headers().get(name)?.to_str().ok()?.to_owned());
        let ask = Ask::Package(PackageRequest {
            method: request.method().to_string(),
            base: self.base(),
            path: path.to_owned(),
            accept: header(ACCEPT),
            range: header(RANGE),
        });
        timeout(ANSWER_TIMEOUT, self.asks.fetch(ask, None)).await.unwrap_or_else(|_| no_answer())
    }

    /// Asks the host for a layer, and returns its directory's name. There is no timeout here: building a layer takes as
    /// long as an install, and the install's own deadline ends the wait.
    async fn order(&self, request: Request<Incoming>) -> Option<String> {
        let ask = Ask::Layer(web::read_json(request.into_body()).await.ok()?);
        (self.has_layers && serde_json::to_vec(&ask).ok()?.len() <= Ask::MAX_BYTES).then_some(())?;
        let Answer { request, unfinished: _until_read } =
            self.asks.ask(None, ask, None).1.await.ok()?;
        web::read_json(request.into_body()).await.ok()?
    }
}
