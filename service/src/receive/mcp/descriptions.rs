//! What a model is told: the server's instructions, which hold what all tools share, and each tool's description.

use std::time::Duration;

use super::{Server, Tool};
use crate::settings::Size;
use crate::text::shortened;

pub fn instructions(server: &Server) -> String {
    let what = if server.abilities.confined {
        "Sandbridge runs code in a sandbox, which can reach only what the user has given it."
    } else {
        "Sandbridge runs code."
    };
    let installs = server.tools != [Tool::SandboxExec];
    let jobs = "For a server, or work that may take over a minute, pass `wait`: you get a jobId for manage_job.";
    let parts = [
        what,
        "Use it for commands, tests, calculations, data analysis and charts.",
        &workspace(server),
        &network(server, installs),
        "Calls with one sessionId share files, packages and variables.",
        &life(server),
        if server.offers_jobs() { jobs } else { "" },
        "Each result is JSON: read its `success` and any `notices` first.",
    ];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
}

pub fn of(tool: Tool, server: &Server) -> String {
    let size = Size(server.conditions.max_file_bytes);
    let minutes = server.conditions.link_life_ms.div_ceil(60_000);
    match tool {
        Tool::SandboxExec => "Runs a Python, JavaScript or sh snippet as a fresh process and returns its output and exit \
            code. The package mirror is closed to it."
            .to_owned(),
        Tool::ExecuteCode => "Runs a whole Python, JavaScript (require, import and top-level await work) or Go program \
            as a fresh process. Files last between calls; variables do not."
            .to_owned(),
        Tool::ExecuteCommand => "Runs a command in a fresh shell (bash where there is one). Files and background \
            processes last between calls; variables and `cd` do not."
            .to_owned(),
        Tool::ExecutePython => format!(
            "Runs a cell in a live Python, as in a notebook: variables, imports and functions last between \
             calls, and `value` is the last expression. Top-level await works, and matplotlib figures come \
             back as images. sh(\"command\") returns a command's stdout, and json is already imported. A \
             timeout interrupts the cell and keeps the variables.{}",
            mcp_servers(server),
        ),
        Tool::ExecuteJavascript => "Runs a cell in a live Node.js: variables last between calls and may be declared \
            again, and `value` is the last expression. require, import and top-level await work. A timeout \
            interrupts the cell and keeps the variables."
            .to_owned(),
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
            stay. `end` deletes the session. `fork` copies its files, packages and Python variables to a new one. \
            `checkpoint` marks the same before something risky, and `restore` goes back to the mark."
            .to_owned(),
        Tool::PreviewPort => format!(
            "Gives a `url` at which the user can open a web server that runs in the sandbox. Start the server \
             first, with `wait`{}.",
            if has_few_ports(server) { ", on $PORT" } else { "" },
        ),
        Tool::ReadFile => "Reads a text file as `content`, or shows a picture.".to_owned(),
        Tool::EditFile => "Writes a text file, or replaces text that occurs once in it. Give `content`, or \
            `old_text` and `new_text`. The file keeps its encoding and mode."
            .to_owned(),
        Tool::ExportFile => format!(
            "Gives the user a file, or a directory as ZIP, of up to {size}. Returns a Markdown download link that \
             works for {minutes} minutes{}; show it to the user.",
            if server.on_stdio { ", and the `path` of a copy that lasts as long as the session" } else { "" },
        ),
    }
}

fn has_few_ports(server: &Server) -> bool {
    server.abilities.confined && !server.abilities.own_filesystem && !server.conditions.network
}

fn workspace(server: &Server) -> String {
    let directory = match (server.abilities.own_filesystem, server.conditions.users_workspace) {
        (true, false) => "The working and home directory is /workspace.",
        (true, true) => "The working directory, also at /workspace, is the user's own.",
        (false, false) => {
            "There is no /workspace: use relative paths, or the WORKSPACE variable. Use $TMPDIR, not /tmp."
        }
        (false, true) => {
            "The working directory is the user's own. There is no /workspace. Use $TMPDIR, not /tmp."
        }
    };
    let is_emptied = server.abilities.own_filesystem && server.conditions.fresh_tmp;
    let tmp = if is_emptied { " /tmp does not last between calls." } else { "" };
    format!("{directory}{tmp}")
}

fn life(server: &Server) -> String {
    let idle = Duration::from_millis(server.conditions.idle_timeout_ms).as_secs_f64();
    match (server.conditions.idle_timeout_ms, server.conditions.sleeps) {
        (0, _) => String::new(),
        (_, true) => {
            format!("A session sleeps after {idle} idle seconds, and the next call wakes it.")
        }
        (_, false) => format!("A session ends after {idle} idle seconds."),
    }
}

fn network(server: &Server, installs: bool) -> String {
    if !server.describes_network {
        return String::new();
    }
    let conditions = &server.conditions;
    let hosts = conditions.allowed_hosts.join(", ");
    let hosts = shortened(&hosts);
    let reach = match (
        server.abilities.confined,
        conditions.network,
        installs && conditions.packages,
    ) {
        (false, ..) => {
            "There is no isolation: the code runs on the host machine, with its files and network."
                .to_owned()
        }
        (true, true, _) => "The network is available.".to_owned(),
        (true, false, true) if hosts.is_empty() => {
            "Package managers can download packages; there is no other network.".to_owned()
        }
        (true, false, false) if hosts.is_empty() => {
            "There is no network, and packages cannot be installed.".to_owned()
        }
        (true, false, true) => {
            format!("Packages can be downloaded, and HTTP(S) reaches only {hosts}.")
        }
        (true, false, false) => {
            format!("Packages cannot be installed, and HTTP(S) reaches only {hosts}.")
        }
    };
    let keys: Vec<_> =
        conditions.keys.iter().map(|(variable, host)| format!("${variable} for {host}")).collect();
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
        " mcp.call(server, tool, **arguments) calls the user's MCP servers ({}); mcp.help() lists their tools.",
        shortened(&names)
    )
}
