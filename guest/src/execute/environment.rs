//! The environment of the code: it starts empty and gains only what is listed here.

use std::process::Command;

use sandbridge_protocol::guest::{GivenFile, Setup};

use crate::layout::{Layout, Scratch, python};

const FIXED: [(&str, &str); 14] = [
    ("LANG", if cfg!(target_os = "macos") { "en_US.UTF-8" } else { "C.UTF-8" }),
    ("USER", "sandbox"),
    ("LOGNAME", "sandbox"),
    ("TERM", "dumb"),
    // Output written before a kill must already have left the process.
    ("PYTHONUNBUFFERED", "1"),
    ("PYTHONNOUSERSITE", "1"),
    ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
    ("PIP_NO_CACHE_DIR", "1"),
    ("PIP_NO_INPUT", "1"),
    ("PIP_ROOT_USER_ACTION", "ignore"),
    // An environment made from such a Python would be broken once the sandbox had gone.
    ("UV_PYTHON_DOWNLOADS", "never"),
    ("npm_config_audit", "false"),
    ("npm_config_fund", "false"),
    ("npm_config_update_notifier", "false"),
];

/// In the user's workspace, tools are left to do as they would outside.
const IN_OWN_WORKSPACE: [(&str, &str); 3] =
    [("PYTHONDONTWRITEBYTECODE", "1"), ("UV_COMPILE_BYTECODE", "1"), ("GOTOOLCHAIN", "local")];

/// The workspace may be the home directory, so whatever would settle there is sent elsewhere.
const IN_STATE: [(&str, &str); 17] = [
    ("NODE_PATH", "node_modules"),
    ("XDG_CACHE_HOME", "cache"),
    ("XDG_CONFIG_HOME", "config"),
    ("XDG_DATA_HOME", "data"),
    ("XDG_STATE_HOME", "data"),
    ("MPLCONFIGDIR", "cache/matplotlib"),
    ("IPYTHONDIR", "config/ipython"),
    ("UV_CACHE_DIR", "cache/uv"),
    ("npm_config_cache", "cache/npm"),
    ("GIT_CONFIG_GLOBAL", GivenFile::GIT_CONFIG),
    ("npm_config_prefix", ""),
    // pnpm would keep its store in the workspace, to be on the same mount.
    ("PNPM_CONFIG_STORE_DIR", "pnpm"),
    ("npm_config_store_dir", "pnpm"),
    // pip asks rustc for its version.
    ("RUSTUP_HOME", "data/rustup"),
    ("GOPATH", "go"),
    ("GOCACHE", "cache/go-build"),
    ("TEST_TELEMETRY_DIR", "config/go"),
];

/// Nobody is there to press a key at the end of each screen.
pub const ON_TERMINAL: [(&str, &str); 1] = [("PAGER", "cat")];

/// Has `command` run in the workspace, with what all code is given.
pub fn reset(command: &mut Command, setup: &Setup, layout: &Layout, scratch: &Scratch) {
    let given = setup
        .files
        .iter()
        .flat_map(|file| file.variables.iter().map(|name| (&**name, &*file.path)));
    command
        .current_dir(&layout.workspace)
        .env_clear()
        .envs(FIXED)
        .envs(IN_STATE.into_iter().chain(given).map(|(name, path)| (name, layout.state.join(path))))
        .envs(["WORKSPACE", "PWD"].map(|name| (name, &layout.workspace)))
        // node-gyp would otherwise download the headers.
        .envs(
            layout.node_prefix.iter().map(|prefix| ("npm_package_config_node_gyp_nodedir", prefix)),
        )
        .env("GOFLAGS", "-modcacherw")
        .env("HOME", &layout.home)
        .env("PATH", &layout.path)
        .env("TMPDIR", scratch.join("tmp"));
    if !setup.workspace_is_users {
        command.envs(IN_OWN_WORKSPACE).env("VIRTUAL_ENV", layout.state.join("python"));
        return;
    }
    // Its cache is on another mount.
    command.env("UV_LINK_MODE", "copy");
    if let Some(active) = setup.environments.iter().find(|root| python::works(root.as_ref())) {
        command.env("VIRTUAL_ENV", active).env("PATH", format!("{active}/bin:{}", layout.path));
    }
    if python::has_foreign_environment(&layout.workspace) {
        // These would delete it, and make another that works only here.
        command.env("UV_PROJECT_ENVIRONMENT", layout.state.join("uv-project"));
        command.env("POETRY_VIRTUALENVS_IN_PROJECT", "false");
        command.env("VIRTUAL_ENV", layout.state.join("python"));
    }
}
