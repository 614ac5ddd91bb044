//! The environment of the code: it starts empty and gains only what is listed here.

use std::process::Command;

use crate::layout::{Layout, Scratch};

const FIXED: [(&str, &str); 20] = [
    ("LANG", if cfg!(target_os = "macos") { "en_US.UTF-8" } else { "C.UTF-8" }),
    ("USER", "sandbox"),
    ("LOGNAME", "sandbox"),
    ("TERM", "dumb"),
    // Output written before a kill must already have left the process.
    ("PYTHONUNBUFFERED", "1"),
    ("PYTHONDONTWRITEBYTECODE", "1"),
    ("PYTHONNOUSERSITE", "1"),
    ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
    ("PIP_NO_CACHE_DIR", "1"),
    ("PIP_NO_INPUT", "1"),
    ("PIP_ROOT_USER_ACTION", "ignore"),
    ("UV_COMPILE_BYTECODE", "1"),
    ("UV_PYTHON_DOWNLOADS", "never"),
    ("npm_config_audit", "false"),
    ("npm_config_fund", "false"),
    ("npm_config_update_notifier", "false"),
    // The mirror's address means nothing outside this sandbox.
    ("npm_config_omit_lockfile_registry_resolved", "true"),
    // The prebuilt standard library fits only this setting.
    ("CGO_ENABLED", "0"),
    ("GOFLAGS", "-modcacherw"),
    ("GOTOOLCHAIN", "local"),
];

/// The workspace is the home directory, so whatever would settle there is sent elsewhere.
const IN_STATE: [(&str, &str); 16] = [
    ("VIRTUAL_ENV", "python"),
    ("NODE_PATH", "node_modules"),
    ("XDG_CACHE_HOME", "cache"),
    ("XDG_CONFIG_HOME", "config"),
    ("XDG_DATA_HOME", "data"),
    ("XDG_STATE_HOME", "data"),
    ("MPLCONFIGDIR", "cache/matplotlib"),
    ("IPYTHONDIR", "config/ipython"),
    ("UV_CACHE_DIR", "cache/uv"),
    ("npm_config_cache", "cache/npm"),
    ("GIT_CONFIG_GLOBAL", "gitconfig"),
    ("npm_config_prefix", ""),
    // pip asks rustc for its version.
    ("RUSTUP_HOME", "data/rustup"),
    ("GOPATH", "go"),
    ("GOCACHE", "cache/go-build"),
    ("TEST_TELEMETRY_DIR", "config/go"),
];

/// Nobody is there to press a key at the end of each screen.
pub const ON_TERMINAL: [(&str, &str); 1] = [("PAGER", "cat")];

/// Has `command` run in the workspace, with what all code is given.
pub fn reset(command: &mut Command, layout: &Layout, scratch: &Scratch) {
    command
        .current_dir(&layout.workspace)
        .env_clear()
        .envs(FIXED)
        .envs(IN_STATE.map(|(name, path)| (name, layout.state.join(path))))
        .envs(["HOME", "WORKSPACE", "PWD"].map(|name| (name, &layout.workspace)))
        .env("PATH", &layout.path)
        .env("TMPDIR", scratch.join("tmp"));
}
