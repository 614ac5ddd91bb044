//! The environment of the code: it starts empty and gains only what is listed here.

use std::process::Command;

use sandbridge_protocol::guest::{GivenFile, PNPM_STORE, Setup};

use crate::layout::{Layout, Scratch, python};

const FIXED: [(&str, &str); 14] = [
    ("LANG", if cfg!(target_os = "macos") { "en_US.UTF-8" } else { "C.UTF-8" }),
    ("USER", "sandbox"),
    ("LOGNAME", "sandbox"),
    ("TERM", "dumb"),
    // Output is unbuffered so that none is lost when the process is killed.
    ("PYTHONUNBUFFERED", "1"),
    ("PYTHONNOUSERSITE", "1"),
    ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
    ("PIP_NO_CACHE_DIR", "1"),
    ("PIP_NO_INPUT", "1"),
    ("PIP_ROOT_USER_ACTION", "ignore"),
    // uv must not download a Python: an environment made from one would be broken once the sandbox had gone.
    ("UV_PYTHON_DOWNLOADS", "never"),
    ("npm_config_audit", "false"),
    ("npm_config_fund", "false"),
    ("npm_config_update_notifier", "false"),
];

/// Variables that are set only in the sandbox's own workspace. In the user's, tools behave as they would outside.
const IN_OWN_WORKSPACE: [(&str, &str); 3] =
    [("PYTHONDONTWRITEBYTECODE", "1"), ("UV_COMPILE_BYTECODE", "1"), ("GOTOOLCHAIN", "local")];

/// Variables that point into the private directory, each with its path there.
/// The workspace may be the home directory, and these keep tools' caches and settings out of it.
const IN_STATE: [(&str, &str); 18] = [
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
    // Without this, pnpm would put its store in the workspace, to have it on the same mount.
    (PNPM_STORE, "pnpm"),
    ("CARGO_HOME", "cargo"),
    ("CARGO_INSTALL_ROOT", ""),
    // pip runs rustc to ask for its version, which makes rustup write here.
    ("RUSTUP_HOME", "data/rustup"),
    ("GOPATH", "go"),
    ("GOCACHE", "cache/go-build"),
    ("TEST_TELEMETRY_DIR", "config/go"),
];

/// Variables for a run that has a terminal. Paging is off, since nobody is there to press a key after each screen.
pub const ON_TERMINAL: [(&str, &str); 5] = [
    ("PAGER", "cat"),
    // Full-screen programs need a real terminal's name. This one uses only the controls that we carry out.
    ("TERM", "screen"),
    // These line editors would draw each line again as it is typed, or wait for an answer from the terminal.
    ("PYTHON_BASIC_REPL", "1"),
    ("NODE_NO_READLINE", "1"),
    ("PROMPT_TOOLKIT_NO_CPR", "1"),
];

/// The state of the project's virtual environments. It is all that can change the variables within one guest's life.
#[derive(PartialEq, Eq)]
pub struct Project {
    /// The first environment that works.
    active: Option<String>,
    /// Whether `.venv` was made for a Python that the sandbox lacks.
    pub is_foreign: bool,
}

impl Project {
    pub fn now(setup: &Setup, layout: &Layout) -> Self {
        Self {
            active: setup.environments.iter().find(|root| python::works(root.as_ref())).cloned(),
            is_foreign: setup.workspace_is_users
                && python::has_foreign_environment(&layout.workspace),
        }
    }
}

/// Sets `command` to run in the workspace, and replaces its environment with the one that all code gets.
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
    // uv cannot hard-link packages into the user's workspace, since its cache is on another mount.
    command.env("UV_LINK_MODE", "copy");
    let Project { active, is_foreign } = Project::now(setup, layout);
    if let Some(active) = active {
        command.env("VIRTUAL_ENV", &active).env("PATH", format!("{active}/bin:{}", layout.path));
    }
    if is_foreign {
        // uv and Poetry would otherwise delete the user's `.venv`, and make one that works only in the sandbox.
        command.env("UV_PROJECT_ENVIRONMENT", layout.state.join("uv-project"));
        command.env("POETRY_VIRTUALENVS_IN_PROJECT", "false");
        command.env("VIRTUAL_ENV", layout.state.join("python"));
    }
}
