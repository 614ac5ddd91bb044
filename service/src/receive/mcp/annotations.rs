//! What an MCP host is told of each tool: its title, and the hints by which it decides whether to ask the user.
//!
//! The hints are about the world outside the sandbox, so they depend on the settings.

use serde_json::{Value, json};

use super::{Server, Tool};

pub fn title(tool: Tool) -> &'static str {
    match tool {
        Tool::SandboxExec => "Run a snippet",
        Tool::ExecuteCode => "Run a program",
        Tool::ExecuteCommand => "Run a command",
        Tool::ExecutePython => "Run Python",
        Tool::ExecuteJavascript => "Run JavaScript",
        Tool::UploadFiles => "Upload files",
        Tool::ExportFile => "Export a file",
        Tool::ManageJob => "Manage a job",
        Tool::ReadFile => "Read a file",
        Tool::EditFile => "Edit a file",
        Tool::ManageSession => "Manage sessions",
        Tool::PreviewPort => "Preview a web app",
    }
}

pub fn hints(tool: Tool, server: &Server) -> Value {
    let conditions = &server.conditions;
    let escapes = !server.abilities.confined || !server.mcp_servers.is_empty();
    let reaches_out = escapes
        || conditions.network
        || !conditions.allowed_hosts.is_empty()
        || !server.describes_network;
    let (destructive, open_world) = match tool {
        Tool::ReadFile => return json!({"readOnlyHint": true, "openWorldHint": false}),
        Tool::SandboxExec
        | Tool::ExecuteCode
        | Tool::ExecuteCommand
        | Tool::ExecutePython
        | Tool::ExecuteJavascript
        | Tool::ManageJob => (escapes || conditions.changes_users_files, reaches_out),
        Tool::UploadFiles => (conditions.users_workspace, false),
        Tool::EditFile => (conditions.changes_users_files, false),
        Tool::ExportFile | Tool::PreviewPort => (false, false),
        Tool::ManageSession => (true, false),
    };
    json!({"destructiveHint": destructive, "openWorldHint": open_world})
}
