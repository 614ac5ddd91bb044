//! The description of each tool that a model is given.

use std::collections::BTreeSet;

use super::{Server, Tool};
use crate::text::shortened;

pub fn of(tool: Tool, server: &Server) -> String {
    let settings = &server.settings;
    let workspace = workspace(server);
    let network = if server.describes_network {
        network(server, tool != Tool::SandboxExec)
    } else {
        String::new()
    };
    let size = settings.max_file_size;
    let minutes = settings.link_ttl.as_secs().div_ceil(60);
    let jobs = if server.offers_jobs() {
        "For work that may take over a minute, or a server, pass `wait`. "
    } else {
        ""
    };
    match tool {
        Tool::SandboxExec => format!(
            "Runs a Python, JavaScript or sh snippet as a fresh process and returns its output and exit code. {workspace} {network}"
        ),
        Tool::ExecuteCode => format!(
            "Runs a whole Python, JavaScript (require, import and top-level await work) or Go program as a \
             fresh process. Files last between calls; variables do not. {jobs}{workspace} {network}"
        ),
        Tool::ExecuteCommand => format!(
            "Runs a command in a fresh shell (bash where there is one). Files and background \
             processes last between calls; variables and `cd` do not. {jobs}{workspace} {network}"
        ),
        Tool::ExecutePython => format!(
            "Runs a cell in a live Python, as in a notebook: variables, imports and functions last between \
             calls, and `value` is the last expression. Top-level await works, and matplotlib figures come \
             back as images. sh(\"command\") returns a command's stdout, and json is already imported. A \
             timeout interrupts the cell and keeps the variables. {jobs}{}{workspace} {network}",
            mcp_servers(server),
        ),
        Tool::ExecuteJavascript => format!(
            "Runs a cell in a live Node.js: variables last between calls and may be declared again, and \
             `value` is the last expression. require, import and top-level await work. A timeout interrupts \
             the cell and keeps the variables. {jobs}{workspace} {network}"
        ),
        Tool::UploadFiles => format!(
            "Puts files of up to {size} into {}, and returns their paths. With no source it returns an \
             upload link, good for {minutes} minutes, and the curl command for it: use that for large \
             files rather than inline content.",
            if server.abilities.own_filesystem {
                "/workspace/files"
            } else {
                "files/ in the workspace"
            },
        ),
        Tool::ManageJob => "Reads, waits for, types into or stops a job: a run that `wait` or `interactive` left going. \
            Returns its output since the last read, and `running`. If `more` is true, call again: exitCode, value \
            and pictures come with the last page. A running job keeps its session from going idle."
            .to_owned(),
        Tool::ManageSession => "`list` gives the named sessions. `restart` clears the interpreters; files and packages \
            stay. `end` deletes the session. `fork` copies its files, packages and Python variables to a new one, \
            to try something risky there."
            .to_owned(),
        Tool::PreviewPort => "Gives a `url` at which the user can open a web server that runs in the sandbox. Start \
            the server first, with `wait`."
            .to_owned(),
        Tool::ReadFile => "Reads a text file of the workspace as `content`, or shows a picture.".to_owned(),
        Tool::EditFile => "Writes a text file in the workspace, or replaces text that occurs once in it. Give \
            `content`, or `old_text` and `new_text`. The file keeps its line ends, encoding and mode."
            .to_owned(),
        Tool::ExportFile => format!(
            "Gives the user a file from the workspace, or a directory as ZIP, of up to {size}. Returns a \
             Markdown download link that works for {minutes} minutes; show it to the user."
        ),
    }
}

fn workspace(server: &Server) -> String {
    let directory = match (server.abilities.own_filesystem, server.users_workspace) {
        (true, false) => "The working and home directory is /workspace.",
        (true, true) => "The working directory, also at /workspace, is the user's own.",
        (false, false) => {
            "There is no /workspace: use relative paths, or the WORKSPACE variable. Use $TMPDIR, not /tmp."
        }
        (false, true) => {
            "The working directory is the user's own. There is no /workspace. Use $TMPDIR, not /tmp."
        }
    };
    let is_emptied = server.abilities.own_filesystem && server.settings.fresh_tmp;
    let tmp = if is_emptied { " /tmp does not last between calls." } else { "" };
    let life = server.settings.idle_limit().map_or_else(String::new, |idle| {
        let fate = if server.settings.keep_for.is_zero() { "ends" } else { "sleeps" };
        format!(" A session {fate} after {} idle seconds.", idle.as_secs_f64())
    });
    format!("{directory}{tmp}{life}")
}

fn network(server: &Server, installs: bool) -> String {
    let settings = &server.settings;
    let hosts: BTreeSet<_> =
        settings.allowed_hosts().map(|host| host.pattern.to_string()).collect();
    let hosts = Vec::from_iter(hosts).join(", ");
    let reach = match (
        server.abilities.confined,
        settings.allow_network,
        installs && !settings.no_packages,
    ) {
        (false, ..) => {
            "There is no isolation: the code runs on the host machine, with its files and network."
                .to_owned()
        }
        (true, true, _) => "The network is available.".to_owned(),
        (true, false, true) if hosts.is_empty() => {
            "pip, uv, npm and go can download packages; there is no other network.".to_owned()
        }
        (true, false, false) if hosts.is_empty() => {
            "There is no network, and packages cannot be installed.".to_owned()
        }
        (true, false, true) => {
            format!("Packages can be downloaded, and HTTP(S) reaches only {}.", shortened(&hosts))
        }
        (true, false, false) => {
            format!("Packages cannot be installed, and HTTP(S) reaches only {}.", shortened(&hosts))
        }
    };
    let keys: Vec<_> = settings
        .secret
        .iter()
        .map(|it| format!("${} for {}", it.variable, it.host.pattern))
        .collect();
    if keys.is_empty() {
        return reach;
    }
    format!("{reach} Keys, which work only in request headers: {}.", shortened(&keys.join(", ")))
}

fn mcp_servers(server: &Server) -> String {
    if server.mcp_servers.is_empty() {
        return String::new();
    }
    let names = server.mcp_servers.join(", ");
    format!(
        "mcp.call(server, tool, **arguments) calls the user's MCP servers ({}); mcp.help() lists their tools. ",
        shortened(&names)
    )
}
