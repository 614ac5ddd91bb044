//! The shim's settings. In order of precedence they come from flags, variables, `--project` and ClawQL's variables.

pub mod clawql;
mod grants;
#[cfg(test)]
mod manual;
pub mod planted;
mod values;

use std::path::{Path, PathBuf};
use std::rc::Rc;

use sandbridge_protocol::Backend;
use sandbridge_service::mcp::Tool;
use sandbridge_service::settings::{Declaration, Size, name};
use sandbridge_service::{Settings, declare_settings};

use crate::mac;

pub use clawql::Clawql;
pub use grants::Grants;
pub use values::{Choice, Cpus, Mount, SeatbeltProfile};

pub const TOKEN_VARIABLE: &str = "SANDBRIDGE_TOKEN";
pub const BRIDGE_SCOPE: &str = "serve";
const LEAST_MEMORY: Size = Size(16 << 20);

declare_settings! {
    /// Where code runs, and what it is given there.
    ShimSettings {
        /// `auto`, `bridge`, `seatbelt`, `bubblewrap`, `docker`, `podman` or `host`; or several, to
        /// try in order. The default is `bridge` if there is a URL, and otherwise `auto`.
        backend: Vec<Choice>, "NAME" = "";
        /// The bridge's address.
        bridge_url: Option<String>, "URL" = "";
        /// A file that holds a personal token or the bridge's secret, read for each call. Without it, that is
        /// `SANDBRIDGE_TOKEN`.
        token_file: Option<PathBuf>, "FILE" = "";
        /// Accept a plain-HTTP bridge that is not on this machine.
        allow_http: bool, "" = "false";
        /// Work on the current directory, with its `.venv` and no idle timeout.
        project: bool, "" = "false";
        /// Let code commit in your directories. Git's hooks and settings stay read-only.
        allow_git: bool, "" = "false";
        /// Use this directory as the workspace of every sandbox. It is never emptied.
        workspace: Option<PathBuf>, "DIR" = "";
        /// Show a directory at its own path, read-only unless it ends in `:rw`.
        mount: Vec<Mount>, "DIR[:rw]" = "";
        /// Pass this variable of yours to the code.
        env: Vec<String>, "NAME" = "";
        /// The Python for native backends, such as a virtual environment's.
        python: Option<PathBuf>, "PATH" = "";
        /// Where history, the persistent workspace, sleeping sessions and `serve`'s tokens are kept. The default is `sandbridge` in
        /// your data directory.
        data_dir: Option<PathBuf>, "DIR" = "";
        /// Keep no record of calls, and nothing with which to undo their changes.
        no_history: bool, "" = "false";
        /// Share kept sessions with every `sandbridge` of this scope. The default is the directory that it is started in.
        scope: Option<String>, "NAME" = "";
        /// Where packages are kept between sandboxes. The default is `sandbridge` in your cache directory.
        cache_dir: Option<PathBuf>, "DIR" = "";
        /// The most that the package cache holds. What was used longest ago goes first.
        max_cache_size: Size, "SIZE" = "10GiB";
        /// Keep no packages between sandboxes.
        no_cache: bool, "" = "false";
        /// Processor cores for one container. The default is 2, or all that the engine has if fewer.
        max_cpus: Option<Cpus>, "CORES" = "";
        /// The image for Docker and Podman. The default is built on first use.
        image: Option<String>, "IMAGE" = "";
        /// A build argument for the default image.
        image_build_arg: Vec<String>, "NAME=VALUE" = "";
        /// A static Linux `sandbridge-guest`, for images that have none.
        guest_binary: Option<PathBuf>, "FILE" = "";
        /// `strict`, or `clawql`, which allows everything but the network.
        seatbelt_profile: SeatbeltProfile, "NAME" = "strict";
    }
}

declare_settings! {
    /// What `sandbridge mcp` offers.
    McpSettings {
        /// Offer only these tools.
        tools: Vec<Tool>, "TOOL" = "";
        /// A directory or file that `upload_files` may read. The default is the working directory,
        /// unless that is your home or the root.
        upload_dir: Vec<PathBuf>, "PATH" = "";
        /// An `.mcp.json` whose servers Python cells may call.
        mcp_config: Option<PathBuf>, "FILE" = "";
        /// Allow only these of its servers or tools.
        mcp_allow: Vec<String>, "SERVER[:TOOL]" = "";
        /// Use that file even though sandboxed code could write to it.
        trust_mcp_config: bool, "" = "false";
    }
}

/// Every setting, read and checked.
#[derive(Clone)]
pub struct Config {
    pub shared: Rc<Settings>,
    pub shim: ShimSettings,
    pub mcp: McpSettings,
    /// ClawQL's settings, if any of its variables is set.
    pub clawql: Option<Clawql>,
    /// The settings that were given as flags, each with its value.
    pub flags: Vec<(Declaration, String)>,
    pub audience: Audience,
    /// The directory that this process was started in.
    pub directory: PathBuf,
}

/// Whose calls this program takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    /// The user, on the command line.
    User,
    /// A model, through `mcp`.
    Model,
    /// The program that started this one, through the Python package.
    Parent,
    /// A team's members, through `serve`.
    Team,
}

/// The backends to try, in order.
#[derive(Clone)]
pub struct Chain {
    pub backends: Vec<Backend>,
    /// Whether the user left the choice to us, so that trying the next backend is not reported as a fallback.
    pub is_auto: bool,
}

impl Config {
    pub fn read(
        audience: Audience,
        flags: impl Fn(&Declaration) -> Vec<String>,
    ) -> Result<Self, String> {
        let clawql = Clawql::read(variable).filter(|_| audience != Audience::Parent);
        let layered = |setting: &Declaration, preset: Option<&str>| {
            let inherited = clawql.as_ref().and_then(|clawql| clawql.setting(setting.field));
            let text = variable(&setting.variable()).or(preset.map(str::to_owned)).or(inherited);
            let flags = flags(setting);
            if flags.is_empty() { setting.split(&text.unwrap_or_default()) } else { flags }
        };
        let is_project = ShimSettings::read(|setting| layered(setting, None))?.project;
        let given = |setting: &Declaration| {
            let of_parent = parent_preset(setting.field).filter(|_| audience == Audience::Parent);
            layered(setting, project_preset(setting.field).filter(|_| is_project).or(of_parent))
        };
        let mut shared = Settings::read(given)?;
        shared.load_secrets(variable)?;
        let is_given = |field| {
            Settings::DECLARATIONS.iter().any(|it| it.field == field && !given(it).is_empty())
        };
        if audience != Audience::Team && !is_given("max_memory") {
            shared.max_memory.0 = shared.max_memory.0.max((machine_memory() / 4) >> 20 << 20);
        }
        if !is_given("max_processes") {
            shared.max_processes = shared.max_processes.max(machine_tasks());
        }
        shared.spares.get_or_insert(2);
        shared.max_sandboxes.get_or_insert(256);
        let shim = ShimSettings::read(given)?;
        let mcp = McpSettings::read(given)?;
        if shared.max_memory.0 < LEAST_MEMORY.0 {
            let setting = name("max_memory");
            let size = shared.max_memory;
            return Err(format!(
                "{setting}: a sandbox needs {LEAST_MEMORY}, and this is {size}. Give a unit, as in 512MiB"
            ));
        }
        if let Some(secret) = shared.secret.iter().find(|it| shim.env.contains(&it.variable)) {
            let setting = name("env");
            let variable = &secret.variable;
            return Err(format!(
                "{setting} would give the code the real {variable}, which {} keeps from it",
                name("secret")
            ));
        }
        if mcp.mcp_config.is_none() && !mcp.mcp_allow.is_empty() {
            return Err(format!("{} needs {}", name("mcp_allow"), name("mcp_config")));
        }
        let all = [ShimSettings::DECLARATIONS, McpSettings::DECLARATIONS, Settings::DECLARATIONS]
            .concat();
        let flags =
            all.into_iter().flat_map(|it| flags(&it).into_iter().map(move |value| (it, value)));
        Ok(Self {
            shared: Rc::new(shared),
            shim,
            mcp,
            clawql,
            flags: flags.collect(),
            audience,
            directory: std::env::current_dir().unwrap_or_default(),
        })
    }

    /// Turns spare sandboxes off, for a command that makes no second call.
    #[must_use]
    pub fn without_spares(mut self) -> Self {
        Rc::make_mut(&mut self.shared).spares = Some(0);
        self
    }

    /// The scope of this shim's kept sessions: `--scope`, or else the working directory.
    /// `serve` has a fixed default, so that it finds its sessions wherever it is started.
    pub fn scope(&self) -> String {
        match (&self.shim.scope, self.audience) {
            (Some(scope), _) => scope.clone(),
            (None, Audience::Team) => BRIDGE_SCOPE.to_owned(),
            (None, Audience::User | Audience::Model | Audience::Parent) => {
                self.directory.display().to_string()
            }
        }
    }

    /// Whether `backend` confines only the network, as ClawQL's profile for Seatbelt does.
    pub fn leaves_files_open(&self, backend: Backend) -> bool {
        backend == Backend::Seatbelt && self.shim.seatbelt_profile == SeatbeltProfile::Clawql
    }

    pub fn chain(&self) -> Chain {
        use Backend::{Bridge, Bubblewrap, Docker, Podman, Seatbelt};
        let choices = match (&self.shim.backend[..], &self.clawql) {
            ([], Some(clawql)) => vec![clawql.backend()],
            ([], None) if self.shim.bridge_url.is_some() => vec![Choice::Only(Bridge)],
            ([], None) => vec![Choice::Auto],
            (choices, _) => choices.to_vec(),
        };
        let auto: &[Backend] = match (mac::is_this_machine(), &self.clawql) {
            (true, None) => &[Seatbelt, Docker, Podman, Bridge],
            (false, None) => &[Bubblewrap, Docker, Podman, Bridge],
            (true, Some(_)) => &[Seatbelt, Docker, Bridge],
            (false, Some(_)) => &[Docker, Bridge, Bubblewrap],
        };
        let backends = choices.iter().flat_map(|choice| match choice {
            Choice::Auto => auto,
            Choice::Only(backend) => std::slice::from_ref(backend),
        });
        Chain { backends: backends.copied().collect(), is_auto: choices == [Choice::Auto] }
    }
}

/// The bytes of memory that this machine has, or that our own container may use.
#[expect(unsafe_code, reason = "there is no safe way to ask on macOS")]
fn machine_memory() -> u64 {
    // SAFETY: the call takes and gives plain numbers.
    let pages = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) };
    let physical = u64::try_from(pages).unwrap_or(0) * rustix::param::page_size() as u64;
    let limit = std::fs::read_to_string("/sys/fs/cgroup/memory.max").ok();
    limit.and_then(|limit| limit.trim().parse().ok()).map_or(physical, |limit| physical.min(limit))
}

/// The processes and threads that ordinary work needs here. Each data library starts a pool or two as large as the machine.
#[expect(
    unsafe_code,
    reason = "the standard library counts only our share of the processors, and libraries count all"
)]
fn machine_tasks() -> u32 {
    const PER_PROCESSOR: u32 = 16;
    // SAFETY: the call takes and gives plain numbers.
    let processors = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) };
    // macOS allows a user as few as 1,333 processes in all, so there the limit is no higher than it must be.
    let least = if mac::is_this_machine() { 0 } else { 64 };
    u32::try_from(processors).unwrap_or(0).max(least).saturating_mul(PER_PROCESSOR)
}

fn project_preset(field: &str) -> Option<&'static str> {
    match field {
        "workspace" => {
            Path::new(".").canonicalize().is_ok_and(|here| !is_too_wide(&here)).then_some(".")
        }
        "idle_timeout" => Some("0"),
        _ => None,
    }
}

/// A program owns its sandboxes, so they have none of the limits that guard against a model or a forgetful caller.
fn parent_preset(field: &str) -> Option<&'static str> {
    match field {
        "idle_timeout" => Some("0"),
        "max_timeout" => Some("86400"),
        "max_file_size" => Some("2GiB"),
        _ => None,
    }
}

/// A variable's trimmed text. A blank one counts as unset.
pub fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?.to_string_lossy().trim().to_owned();
    (!value.is_empty()).then_some(value)
}

/// The user's home directory, with links resolved.
pub fn home() -> Option<PathBuf> {
    std::env::home_dir()?.canonicalize().ok()
}

/// `path`, with a leading `~/` as the user's home directory.
pub fn expanded(path: &str) -> PathBuf {
    path.strip_prefix("~/").zip(home()).map_or_else(|| path.into(), |(rest, home)| home.join(rest))
}

/// Whether `directory`, whose links are resolved, is the root or holds the user's home.
pub fn is_too_wide(directory: &Path) -> bool {
    directory.parent().is_none() || home().is_some_and(|home| home.starts_with(directory))
}

/// Where Git and uv look for the user's settings, on macOS too.
pub fn config_directory() -> Option<PathBuf> {
    base_directory("XDG_CONFIG_HOME", ".config", ".config")
}

/// Our directory under one of the user's base directories.
pub fn user_directory(xdg_variable: &str, on_linux: &str, on_macos: &str) -> Option<PathBuf> {
    Some(base_directory(xdg_variable, on_linux, on_macos)?.join("sandbridge"))
}

pub fn base_directory(xdg_variable: &str, on_linux: &str, on_macos: &str) -> Option<PathBuf> {
    let usual = || Some(home()?.join(if mac::is_this_machine() { on_macos } else { on_linux }));
    let chosen = variable(xdg_variable).map(PathBuf::from).filter(|path| path.is_absolute());
    chosen.or_else(usual)
}

/// Reads a file that the user wrote, without its byte order mark.
pub fn read_text(file: impl std::io::Read) -> std::io::Result<String> {
    Ok(std::io::read_to_string(file)?.trim_start_matches('\u{feff}').to_owned())
}
