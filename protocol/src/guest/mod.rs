//! The HTTP API of the guest, our agent inside a sandbox.
//!
//! The first request is `PUT` [`SETUP_PATH`] with a [`Setup`], which is answered with a [`Hello`]. That much is the same
//! in every [`VERSION`], so that a mismatch can be told. Every other request is a `POST` to an [`Endpoint`].
//! A request that is not carried out is answered with status 422 and a [`Refusal`].

mod endpoint;
mod facts;
mod file;
mod job;
mod keep;
mod package;
pub mod protection;
mod run;
mod web;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Language, Mode};
pub use endpoint::Endpoint;
pub use facts::{Cause, Hint, Observation, Obstacle, Refusal, Versions};
pub use file::{Content, Excerpt, Reading};
pub use job::{Endings, JobId, JobInfo, Offsets, Page, Position, Steering, Survey, Until};
pub use keep::{CHANGES, Capture, Loss, Lost, PARENT, Variables, Woken};
pub use package::{LayerSpec, PackageRequest, Registries, Registry};
pub use protection::{Protected, ProtectedDirectory, Protection, RefusedWrite};
pub use run::{Exit, GuestEvent, Input, RunRequest, Task};
pub use web::{Headers, HostPattern, Proxy, RESPONSE_HEAD, RequestHead, ResponseHead, Step, Visit};

/// Raised with any change to this API, and with any promise that an earlier guest would not keep.
pub const VERSION: u32 = 3;
pub const SETUP_PATH: &str = "/setup";

/// Where an image's guest listens.
pub const PORT: u16 = 8080;
/// Holds the bearer that a listening guest demands, since the code that it runs can reach its port.
pub const TOKEN_VARIABLE: &str = "SANDBRIDGE_GUEST_TOKEN";

pub const FILE_NAME: &str = "x-file-name";
pub const FILE_SIZE: &str = "x-file-size";
/// How many entries a ZIP leaves out.
pub const FILES_SKIPPED: &str = "x-files-skipped";

/// Paths in a sandbox that has a filesystem of its own.
pub const WORKSPACE: &str = "/workspace";
pub const STATE: &str = "/sandbox";
/// Where the layers that the host lends appear, read-only. It begins as the session's Python environment
/// does, because Debian's pip follows a link before it asks whether the link is its own to remove.
pub const LAYERS: &str = "/sandbox/python-layers";

/// How a sandbox is laid out and limited. Only the first one that a guest receives takes effect.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[expect(clippy::struct_excessive_bools, reason = "independent switches")]
pub struct Setup {
    pub version: u32,
    pub workspace: String,
    /// The user's own directory does not count toward the disk limit.
    pub workspace_is_users: bool,
    /// The user's writable directories. Where the sandbox has a filesystem of its own, the guest guards them.
    pub protection: Protection,
    /// A private directory for packages, caches and the runs' own files.
    pub state: String,
    /// Where the runs' own files go instead, if `state` has too long a path for a socket's.
    pub runs: Option<String>,
    /// Whether `/tmp` belongs to this sandbox, and so may be emptied.
    pub own_tmp: bool,
    /// Whether it is left as it is when no run is going.
    pub keeps_tmp: bool,
    /// `PATH`, where it is not the image's.
    pub path: Option<String>,
    /// The Python to use, where it is not the first on `PATH`.
    pub python: Option<String>,
    /// A Go build cache that holds the standard library, where it is not the image's.
    pub go_cache: Option<String>,
    /// The project's own virtual environments. The first that works is active, from when it does.
    pub environments: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub files: Vec<GivenFile>,
    pub umask: Option<u32>,
    /// Whether npm and its like reach their registry without the mirror.
    pub npm_is_direct: bool,
    /// Whether the mirror has an index for uv, beside pip's.
    pub has_uv_index: bool,
    /// Where lent layers appear. Without it, the host takes no [`Ask::Layer`].
    pub layers: Option<String>,
    pub limits: Limits,
    /// Whether `/sys/fs/cgroup` shows a group of this sandbox's own. The guest checks its limits.
    pub in_cgroup: bool,
    /// Without it, the host takes no [`Ask::Http`].
    pub proxy: Option<Proxy>,
    /// The port for the package mirror and the proxy; 0 is any.
    pub mirror_port: u16,
    /// Whether to start the next process before it is asked for.
    pub spares: bool,
    /// What the first run will probably be.
    pub expect: Option<Expected>,
}

impl Setup {
    /// Whether it is for the guest to refuse writes. Seatbelt's profile does that itself, and `host` protects nothing.
    pub fn needs_guard(&self) -> bool {
        self.own_tmp && !self.protection.directories.is_empty()
    }
}

/// Settings for the code's programs, which the guest puts in its private directory.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GivenFile {
    pub path: String,
    pub text: String,
    /// Variables to point at it.
    pub variables: Vec<String>,
}

impl GivenFile {
    /// Git's global configuration.
    pub const GIT_CONFIG: &str = "gitconfig";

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
    /// For Python's variables: their size once saved, and the time to save or load them.
    pub variables: u64,
    pub variables_ms: u64,
}

impl Limits {
    /// The limit to give the kernel: the guest needs a few tasks of its own to end a run.
    pub fn hard_processes(&self) -> u64 {
        self.processes.saturating_add(16)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Expected {
    pub mode: Mode,
    pub language: Language,
    pub packages: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hello {
    pub version: u32,
    /// Whether a workspace has been restored into this guest.
    pub restored: bool,
    /// The image's registries. They are given only by the first hello, before any code has run.
    pub registries: Option<Registries>,
}

/// What a sandbox can ask of its host.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Ask {
    /// Answered with [`RESPONSE_HEAD`] and the download as the body.
    Package(PackageRequest),
    /// The answer is the name of a directory in [`Setup::layers`], or null if the sandbox must build its own.
    Layer(LayerSpec),
    /// JSON, which only whoever answers has to parse. The answer is a `Result<Value, String>`.
    Mcp(String),
    /// Answered as a package is. It says whether the request has a body.
    Http(RequestHead, bool),
    /// The proxy has refused this `HOST:PORT`, which is not listed. There is no answer.
    Blocked(String),
    /// The guard has refused this change. There is no answer.
    Protected(RefusedWrite),
    /// Nobody waits any more for the [`Ask::Http`] with this id. There is no answer.
    Abandoned(u64),
}

impl Ask {
    pub const MAX_BYTES: usize = 4 << 20;
    /// How many of [`Ask::Http`] are under way at once. Any more wait in the guest.
    pub const MAX_REQUESTS: usize = 100;
}
