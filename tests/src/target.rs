//! What the suite is pointed at.

use sandbridge_protocol::Backend;

use crate::Server;

/// This system's own sandbox.
pub const NATIVE: Backend =
    if cfg!(target_os = "macos") { Backend::Seatbelt } else { Backend::Bubblewrap };

/// How the MCP client reaches the sandbox.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// stdio to a shim that runs the sandbox itself.
    Local,
    /// stdio to a shim that forwards to a bridge.
    Forwarded(Server),
    /// Streamable HTTP to a bridge's `/mcp`.
    Direct(Server),
}

/// One value of `SANDBRIDGE_TEST_TARGET`.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    /// How calls travel.
    pub route: Route,
    /// What runs the code in the end.
    pub backend: Backend,
    /// Whether the shim must run without root's privileges.
    pub plain_user: bool,
    /// Whether Linux stands in for a Mac.
    pub is_made_up_mac: bool,
}

/// The target of this run of the suite.
pub fn target() -> Target {
    let name = std::env::var("SANDBRIDGE_TEST_TARGET").unwrap_or_else(|_| NATIVE.name().into());
    let (route, backend) = match name.as_str() {
        "bubblewrap" | "bubblewrap-user" => (Route::Local, Backend::Bubblewrap),
        "host" => (Route::Local, Backend::Host),
        "seatbelt" | "mac-on-linux" => (Route::Local, Backend::Seatbelt),
        "docker" => (Route::Local, Backend::Docker),
        "podman" => (Route::Local, Backend::Podman),
        "worker" => (Route::Forwarded(Server::Worker), Backend::Bridge),
        "worker-mcp" => (Route::Direct(Server::Worker), Backend::Bridge),
        "serve" => (Route::Forwarded(Server::Serve), NATIVE),
        "serve-mcp" => (Route::Direct(Server::Serve), NATIVE),
        _ => panic!("unknown SANDBRIDGE_TEST_TARGET {name:?}"),
    };
    let plain_user = name.ends_with("-user");
    Target { route, backend, plain_user, is_made_up_mac: name == "mac-on-linux" }
}

impl Target {
    /// Whether code must be kept from the user's files, processes and network.
    pub fn is_confined(self) -> bool {
        self.backend != Backend::Host
    }

    /// Whether the workspace must really be at `/workspace`.
    pub fn has_own_filesystem(self) -> bool {
        !matches!(self.backend, Backend::Host | Backend::Seatbelt)
    }

    /// Whether a shim is on the way, with its `paths` and `mcp.call`.
    pub fn has_shim(self) -> bool {
        !matches!(self.route, Route::Direct(_))
    }

    /// Whether the sandbox is behind a bridge.
    pub fn is_remote(self) -> bool {
        self.route != Route::Local
    }

    /// The `backend` field of this target's results.
    pub fn label(self) -> &'static str {
        match (self.route, self.backend) {
            (Route::Forwarded(_), _) => "bridge",
            (_, Backend::Seatbelt) => "macos-seatbelt",
            (_, Backend::Podman) => "docker",
            (_, backend) => backend.name(),
        }
    }

    /// How code names the workspace's file `name`: absolutely, wherever that works.
    pub fn path(self, name: &str) -> String {
        if self.has_own_filesystem() { format!("/workspace/{name}") } else { name.into() }
    }
}
