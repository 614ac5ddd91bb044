//! The HTTP API of the guest, our agent inside a sandbox.
//!
//! The first request is `PUT` [`SETUP_PATH`] with a [`Setup`], which is answered with a [`Hello`].
//! That exchange is the same in every [`VERSION`], so that a mismatch can be detected. Every other request is a `POST`
//! to an [`Endpoint`]. A request that is not carried out is answered with status 422 and a [`Refusal`].

mod endpoint;
mod facts;
mod file;
mod job;
mod keep;
mod package;
pub mod protection;
mod run;
pub mod trust;
mod web;
mod websocket;
mod writes;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Language, Mode};
pub use endpoint::Endpoint;
pub use facts::{Cause, Hint, Observation, Obstacle, Refusal, Versions};
pub use file::{Content, Excerpt, Picture, Reading};
pub use job::{
    Endings, JobId, JobInfo, Offsets, Page, PageRequest, Position, Steering, Survey, Until,
};
pub use keep::{CHANGES, Capture, LeftBehind, Loss, Lost, PARENT, Variables, Woken};
pub use package::{LayerSpec, PackageRequest, Registries, Registry};
pub use protection::{Protected, ProtectedDirectory, Protection, RefusedWrite};
pub use run::{Exit, GuestEvent, Input, RunRequest, Task};
pub use web::{
    Headers, HostPattern, Outbound, Proxy, RESPONSE_HEAD, RequestHead, ResponseHead, Step, Visit,
};
pub use websocket::{Message, MessageKind};
pub use writes::Writes;

/// The version of this API, which a guest and its host must share.
/// Raise it with any change to the API, or to behaviour that the host relies on.
pub const VERSION: u32 = 5;
pub const SETUP_PATH: &str = "/setup";

/// The port on which the guest in a container image listens.
pub const PORT: u16 = 8080;
/// How many ports, from `$PORT` on, code may listen on in a sandbox that shares the user's loopback.
pub const OWN_PORTS: u16 = 4;
/// The environment variable that holds the bearer token for a guest that listens on a port.
/// The guest demands the token because the code that it runs can reach that port too.
pub const TOKEN_VARIABLE: &str = "SANDBRIDGE_GUEST_TOKEN";

pub const FILE_NAME: &str = "x-file-name";
pub const FILE_SIZE: &str = "x-file-size";
/// The header that says how many entries were left out of an exported ZIP.
pub const FILES_SKIPPED: &str = "x-files-skipped";

/// The workspace's path in a sandbox that has a filesystem of its own. `STATE` is the private directory's path there.
pub const WORKSPACE: &str = "/workspace";
pub const STATE: &str = "/sandbox";
/// The read-only directory in which layers lent by the host appear. Its path starts with that of the session's Python
/// environment, because Debian's pip follows a link before it checks by prefix whether the link is its own to remove.
pub const LAYERS: &str = "/sandbox/python-layers";

/// The `/etc/resolv.conf` of a sandbox with a network of its own, which names the guest.
pub const RESOLV_CONF: &str = "nameserver 127.0.0.1\n";
/// The environment variable that says where pnpm keeps packages.
pub const PNPM_STORE: &str = "PNPM_CONFIG_STORE_DIR";

/// How a sandbox is laid out and limited. Only the first `Setup` that a guest receives takes effect.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[expect(clippy::struct_excessive_bools, reason = "independent switches")]
pub struct Setup {
    pub version: u32,
    pub workspace: String,
    /// Whether the workspace is a directory of the user's. If so, it does not count toward the disk limit.
    pub workspace_is_users: bool,
    /// The user's writable directories. Where the sandbox has a filesystem of its own, the guest guards them.
    pub protection: Protection,
    /// A private directory for packages, caches and the runs' own files.
    pub state: String,
    /// Another directory for the runs' own files, used if the path of `state` is too long to hold a Unix socket.
    pub runs: Option<String>,
    /// Whether `/tmp` belongs to this sandbox, and so may be emptied.
    pub own_tmp: bool,
    /// Whether `/tmp` keeps its contents when no run is going, rather than being emptied.
    pub keeps_tmp: bool,
    /// The `PATH` for the code. If `None`, the image's is used.
    pub path: Option<String>,
    /// The Python to use. If `None`, the first on `PATH` is used.
    pub python: Option<String>,
    /// A Go build cache that holds the standard library. If `None`, the image's is used.
    pub go_cache: Option<String>,
    /// The project's own virtual environments. Each new process gets the first one that works at that moment.
    pub environments: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub files: Vec<GivenFile>,
    pub umask: Option<u32>,
    /// Which of [`Registry::Uv`] and [`Registry::Npm`] are pointed at the mirror's own address, as pip and Go always are.
    /// The others use their registries' real names, which they write into lockfiles.
    pub at_mirrors_address: Vec<Registry>,
    /// Whether the mirror has a separate index for uv, as well as pip's.
    pub has_uv_index: bool,
    /// The directory in which lent layers appear. If `None`, the host accepts no [`Ask::Layer`].
    pub layers: Option<String>,
    pub limits: Limits,
    /// Whether `/sys/fs/cgroup` shows this sandbox's own control group. The guest checks that its limits are in force.
    pub in_cgroup: bool,
    /// The settings of the guest's HTTP proxy. If `None`, the host accepts no [`Ask::Http`].
    pub proxy: Option<Proxy>,
    /// The port for the package mirror and the proxy. 0 means any free port.
    pub mirror_port: u16,
    /// Whether to keep a spare interpreter, started before the run that will use it.
    pub spares: bool,
    /// What the first run will probably be.
    pub expect: Option<Expected>,
}

impl Setup {
    /// Whether the guest itself must refuse writes to protected paths.
    /// It need not on Seatbelt, whose profile refuses them, or on the `host` backend, which protects nothing.
    pub fn needs_guard(&self) -> bool {
        self.own_tmp && !self.protection.directories.is_empty()
    }
}

/// A settings file for the code's programs, which the guest writes in its private directory.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GivenFile {
    pub path: String,
    pub text: String,
    /// The environment variables to set to this file's path.
    pub variables: Vec<String>,
}

impl GivenFile {
    /// The path of Git's global configuration file.
    pub const GIT_CONFIG: &str = "gitconfig";

    /// The path of cargo's configuration file.
    pub const CARGO_CONFIG: &str = "cargo/config.toml";

    pub fn new(path: impl Into<String>, text: impl Into<String>) -> Self {
        Self { path: path.into(), text: text.into(), variables: Vec::new() }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Limits {
    pub memory: u64,
    pub processes: u64,
    pub disk: u64,
    pub file: u64,
    pub jobs: u64,
    /// The most bytes that Python's saved variables may take. `variables_ms` is the time allowed to save or load them.
    pub variables: u64,
    pub variables_ms: u64,
}

impl Limits {
    /// The process limit to give the operating system.
    /// It is a little higher than `processes`, because the guest needs a few tasks of its own to end a run.
    pub fn hard_processes(&self) -> u64 {
        self.processes.saturating_add(16)
    }
}

/// A kind of run, described just enough for its interpreter to be started ahead of time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Expected {
    pub mode: Mode,
    pub language: Language,
    pub packages: bool,
    /// Whether the run is given a text to read.
    pub has_input: bool,
}

/// The guest's reply to a `Setup`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hello {
    pub version: u32,
    /// Whether a workspace has been restored into this guest.
    pub restored: bool,
    /// The registries recorded in the image. Only the first `Hello` has them, since no code has run at that point.
    pub registries: Option<Registries>,
}

/// What a sandbox can ask of its host.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Ask {
    /// A download through the package mirror. The answer has [`RESPONSE_HEAD`], and the download as its body.
    Package(PackageRequest),
    /// A layer. The answer is the name of a directory in [`Setup::layers`], or null if the sandbox must build its own.
    Layer(LayerSpec),
    /// An `mcp.call`, as JSON that only the final recipient parses. The answer is a `Result<Value, String>`.
    Mcp(String),
    /// A request to an allowed host, or to a registry under its real name. It is answered in the same way as `Package`.
    Http(Outbound),
    /// A program has looked this name up. The answer is the list of ports on which it is allowed.
    Ports(String),
    /// A program wanted this `HOST:PORT`, and no request for it has gone to the host. There is no answer.
    Blocked(String),
    /// The guard has refused this change. There is no answer.
    Protected(RefusedWrite),
    /// The client of the [`Ask::Http`] with this id has stopped waiting. There is no answer.
    Abandoned(u64),
}

impl Ask {
    pub const MAX_BYTES: usize = 4 << 20;
    /// The most [`Ask::Http`] requests that can be under way at once. Any more wait in the guest.
    pub const MAX_REQUESTS: usize = 100;
}
