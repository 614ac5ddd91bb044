//! The tools as a model sees them. Schemas are flat and plain, because hosts drop any other kind.

use sandbridge_protocol::Mode;
use serde_json::{Value, json};

use super::Server;
use crate::settings;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    SandboxExec,
    ExecuteCode,
    ExecuteCommand,
    ExecutePython,
    ExecuteJavascript,
    UploadFiles,
    ExportFile,
}

impl Tool {
    pub const ALL: [Self; 7] = [
        Self::SandboxExec,
        Self::ExecuteCode,
        Self::ExecuteCommand,
        Self::ExecutePython,
        Self::ExecuteJavascript,
        Self::UploadFiles,
        Self::ExportFile,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::SandboxExec => "sandbox_exec",
            Self::ExecuteCode => "execute_code",
            Self::ExecuteCommand => "execute_command",
            Self::ExecutePython => "execute_python",
            Self::ExecuteJavascript => "execute_javascript",
            Self::UploadFiles => "upload_files",
            Self::ExportFile => "export_file",
        }
    }

    pub(super) fn definition(self, server: &Server) -> Value {
        let (mut properties, required) = self.arguments(server);
        properties["sessionId"] = text(&format!(
            "Names the sandbox: calls with one id share files, packages and variables, across all tools. {}",
            if server.on_stdio {
                "Leave it out for the usual one."
            } else {
                "Reuse the one that an earlier result gave."
            },
        ));
        let schema = json!({"type": "object", "properties": properties, "required": required});
        json!({"name": self.name(), "description": self.description(server), "inputSchema": schema})
    }

    fn description(self, server: &Server) -> String {
        let (settings, place) = (&server.settings, place(server));
        let network = network(server, self != Self::SandboxExec);
        let (size, minutes) = (settings.max_file_size, settings.link_ttl.as_secs().div_ceil(60));
        match self {
            Self::SandboxExec => format!(
                "Runs a Python, JavaScript or sh snippet as a fresh process and returns its output and exit code. {place} {network}"
            ),
            Self::ExecuteCode => format!(
                "Runs a whole Python, JavaScript (require, import and top-level await work) or Go program as a \
                 fresh process. Files last between calls; variables do not. {place} {network}"
            ),
            Self::ExecuteCommand => format!(
                "Runs a command in a fresh shell (bash where there is one) with no input. Files and background \
                 jobs last between calls; variables and `cd` do not. {place} {network}"
            ),
            Self::ExecutePython => format!(
                "Runs a cell in a live Python, as in a notebook: variables, imports and functions last between \
                 calls, and `value` is the last expression. Top-level await works, and matplotlib figures come \
                 back as images. sh(\"command\") returns a command's stdout, and json is already imported. A \
                 timeout interrupts the cell and keeps the variables. {}{place} {network}",
                mcp_servers(server),
            ),
            Self::ExecuteJavascript => format!(
                "Runs a cell in a live Node.js: variables last between calls and may be declared again, and \
                 `value` is the last expression. require, import and top-level await work. A timeout interrupts \
                 the cell and keeps the variables. {place} {network}"
            ),
            Self::UploadFiles => format!(
                "Puts files of up to {size} into {}, and returns their paths. With no source it returns an \
                 upload link, good for {minutes} minutes, and the curl command for it: use that for large \
                 files rather than inline content.",
                if server.abilities.own_filesystem {
                    "/workspace/files"
                } else {
                    "files/ in the workspace"
                },
            ),
            Self::ExportFile => format!(
                "Gives the user a file from the workspace, or a directory as ZIP, of up to {size}. Returns a \
                 Markdown download link that works for {minutes} minutes; show it to the user."
            ),
        }
    }

    fn arguments(self, server: &Server) -> (Value, &'static [&'static str]) {
        let cap = server.settings.max_timeout;
        let timeout = |mode: Mode| {
            let (usual, cap) = (mode.default_timeout().min(cap).as_secs_f64(), cap.as_secs_f64());
            json!({"type": "number", "description": format!("Seconds; {usual} by default and at most {cap}.")})
        };
        let libraries =
            strings("Packages to install first, kept for the session, such as [\"pandas\"].");
        let workspace = choice(
            &["session", "persistent"],
            "`persistent` reaches sandbox_exec's persistent workspace.",
        );
        match self {
            Self::SandboxExec => (
                json!({
                    "code": text("The source to run."),
                    "language": choice(&["python", "javascript", "shell"], "The language of the source."),
                    "persistenceMode": choice(
                        &["ephemeral", "session", "persistent"],
                        "`ephemeral` is a new sandbox for this call, `session` keeps files under sessionId, and \
                         `persistent` is one lasting workspace that everyone shares.",
                    ),
                    "timeoutMs": {
                        "type": "integer",
                        "minimum": 1000,
                        "description": format!("Milliseconds; held to at most {}.", cap.as_millis()),
                    },
                }),
                &["code", "language"],
            ),
            Self::ExecuteCode => (
                json!({
                    "code": text("The program. Go needs `package main` and `func main`."),
                    "language": choice(&["python", "javascript", "go"], "The language of the program."),
                    "libraries": libraries,
                    "timeout": timeout(Mode::Script),
                }),
                &["code", "language"],
            ),
            Self::ExecuteCommand => (
                json!({"command": text("The command or script."), "timeout": timeout(Mode::Script)}),
                &["command"],
            ),
            Self::ExecutePython | Self::ExecuteJavascript => (
                json!({
                    "code": text("The cell."),
                    "reset": {"type": "boolean", "description": "Clear all variables first. Files and packages stay."},
                    "libraries": libraries,
                    "timeout": timeout(Mode::Cell { reset: false }),
                }),
                &["code"],
            ),
            Self::UploadFiles => {
                let file = json!({
                    "name": text("The file's name."),
                    "content": text("Its content."),
                    "encoding": choice(&["utf8", "base64"], "How the content is written; utf8 by default."),
                });
                let file =
                    json!({"type": "object", "properties": file, "required": ["name", "content"]});
                let mut properties = json!({
                    "file_ids": strings("Ids of files that the user stored on the bridge."),
                    "files": {"type": "array", "items": file, "description": "Small files, given inline."},
                    "persistenceMode": workspace,
                });
                if server.on_stdio {
                    properties["paths"] = strings(
                        "Files on the user's machine, in directories that the user allowed.",
                    );
                }
                (properties, &[])
            }
            Self::ExportFile => (
                json!({"file_path": text("A path in the workspace."), "persistenceMode": workspace}),
                &["file_path"],
            ),
        }
    }
}

impl settings::Value for Tool {
    fn parse(name: &str) -> Result<Self, String> {
        let unknown = || format!("{name:?} is not one of {}", Self::ALL.map(Self::name).join(", "));
        Self::ALL.into_iter().find(|tool| tool.name() == name).ok_or_else(unknown)
    }
}

fn place(server: &Server) -> String {
    let directory = match (server.abilities.own_filesystem, server.users_workspace) {
        (true, false) => {
            "The working and home directory is /workspace; /tmp does not last between calls."
        }
        (true, true) => {
            "The working directory, also at /workspace, is the user's own; /tmp does not last between calls."
        }
        (false, false) => {
            "There is no /workspace: use relative paths, or the WORKSPACE variable. Use $TMPDIR, not /tmp."
        }
        (false, true) => {
            "The working directory is the user's own. There is no /workspace. Use $TMPDIR, not /tmp."
        }
    };
    let life = server.settings.idle_limit().map_or_else(String::new, |idle| {
        format!(" A session ends after {} idle seconds.", idle.as_secs_f64())
    });
    format!("{directory}{life}")
}

fn network(server: &Server, installs: bool) -> &'static str {
    match (
        server.abilities.confined,
        server.settings.allow_network,
        installs && !server.settings.no_packages,
    ) {
        (false, ..) => {
            "There is no isolation: the code runs on the host machine, with its files and network."
        }
        (true, true, _) => "The network is available.",
        (true, false, true) => {
            "pip, uv, npm and go can download packages; there is no other network."
        }
        (true, false, false) => "There is no network, and packages cannot be installed.",
    }
}

fn mcp_servers(server: &Server) -> String {
    if server.mcp_servers.is_empty() {
        return String::new();
    }
    let names = server.mcp_servers.join(", ");
    format!(
        "mcp.call(server, tool, **arguments) calls the user's MCP servers ({}); mcp.help() lists their tools. ",
        crate::check::shortened(&names)
    )
}

fn text(description: &str) -> Value {
    json!({"type": "string", "description": description})
}

fn choice(options: &[&str], description: &str) -> Value {
    json!({"type": "string", "enum": options, "description": description})
}

fn strings(description: &str) -> Value {
    json!({"type": "array", "items": {"type": "string"}, "description": description})
}
