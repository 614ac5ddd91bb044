//! MCP hosts: where each keeps its servers, and how ours is written there.

mod edit;
mod file;
mod json;
#[cfg(test)]
mod tests;
mod toml;

use std::fs::File;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::ValueEnum;
use serde_json::{Map, Value};

use crate::mac;
use crate::settings::{config_directory, home, read_text, variable};
pub use file::SettingsFile;

/// Our server's name in an MCP host's list of servers.
const NAME: &str = "sandbridge";

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum McpHost {
    ClaudeCode,
    ClaudeDesktop,
    Codex,
    Cursor,
    #[value(alias = "vs-code")]
    Vscode,
    #[value(alias = "gemini-cli")]
    Gemini,
    Opencode,
}

impl McpHost {
    pub fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }

    /// The settings file in which this MCP host lists the user's servers for all projects.
    pub fn file(self) -> Result<PathBuf> {
        let chosen = |name| variable(name).map(PathBuf::from);
        let applications = || {
            if mac::is_this_machine() {
                Some(home()?.join("Library/Application Support"))
            } else {
                config_directory()
            }
        };
        let (directory, file) = match self {
            Self::ClaudeCode => (chosen("CLAUDE_CONFIG_DIR").or_else(home), ".claude.json"),
            Self::ClaudeDesktop => (applications(), "Claude/claude_desktop_config.json"),
            Self::Codex => {
                (chosen("CODEX_HOME").or_else(|| Some(home()?.join(".codex"))), "config.toml")
            }
            Self::Cursor => (home(), ".cursor/mcp.json"),
            Self::Vscode => match chosen("VSCODE_PORTABLE") {
                Some(portable) => (Some(portable), "user-data/User/mcp.json"),
                None => (chosen("VSCODE_APPDATA").or_else(applications), "Code/User/mcp.json"),
            },
            Self::Gemini => (chosen("GEMINI_CLI_HOME").or_else(home), ".gemini/settings.json"),
            Self::Opencode => {
                // opencode reads both files, and prefers this one.
                let commented = "opencode/opencode.jsonc";
                let has_it =
                    config_directory().is_some_and(|config| config.join(commented).exists());
                (config_directory(), if has_it { commented } else { "opencode/opencode.json" })
            }
        };
        Ok(directory.context("there is no home directory")?.join(file))
    }

    /// Whether this MCP host seems to be installed, judging by its settings file or directory.
    pub fn is_found(self) -> bool {
        self.file().is_ok_and(|file| {
            let own_directory = if self == Self::ClaudeCode { ".claude" } else { "." };
            file.exists() || file.with_file_name(own_directory).exists()
        })
    }

    /// Whether this MCP host would expand part of `argument` as a variable. None of them has a way to escape that.
    pub fn would_expand(self, argument: &str) -> bool {
        match self {
            Self::ClaudeDesktop | Self::Codex => false,
            Self::ClaudeCode | Self::Cursor | Self::Vscode => argument.contains("${"),
            Self::Gemini => argument.contains('$'),
            Self::Opencode => argument.contains("{env:") || argument.contains("{file:"),
        }
    }

    pub fn entry(self, command: &str, arguments: &[String]) -> Map<String, Value> {
        if self == Self::Opencode {
            let words = std::iter::once(command).chain(arguments.iter().map(String::as_str));
            return Map::from_iter([
                ("type".to_owned(), "local".into()),
                ("command".to_owned(), words.collect()),
            ]);
        }
        let kind = matches!(self, Self::ClaudeCode | Self::Cursor | Self::Vscode)
            .then(|| ("type", "stdio".into()));
        let fields =
            kind.into_iter().chain([("command", command.into()), ("args", arguments.into())]);
        fields.map(|(name, value)| (name.to_owned(), value)).collect()
    }

    /// How the user can tell this MCP host to stop asking before each call, where that is a setting.
    pub fn how_to_approve(self) -> Option<&'static str> {
        match self {
            Self::ClaudeCode => {
                Some(r#"add "mcp__sandbridge" to permissions.allow in its settings.json"#)
            }
            Self::Codex => Some(
                r#"put default_tools_approval_mode = "approve" under [mcp_servers.sandbridge]"#,
            ),
            Self::Gemini => Some(r#"put "trust": true in the server's entry"#),
            Self::ClaudeDesktop | Self::Cursor | Self::Vscode | Self::Opencode => None,
        }
    }

    /// Whether this MCP host has our plugin switched on, which gives it the same tools.
    pub fn has_plugin(self) -> bool {
        let directory = variable("CLAUDE_CONFIG_DIR")
            .map(PathBuf::from)
            .or_else(|| Some(home()?.join(".claude")));
        let is_on = |file: &str, list: &str| {
            let text = read_text(File::open(directory.as_ref()?.join(file)).ok()?).ok()?;
            let settings = self.syntax().read(&text).ok()?;
            let mut plugins = settings[list].as_object()?.iter();
            let (_, state) = plugins.find(|(id, _)| id.split('@').next() == Some(NAME))?;
            Some(*state != false)
        };
        let installed = || is_on("plugins/installed_plugins.json", "plugins");
        self == Self::ClaudeCode
            && is_on("settings.json", "enabledPlugins").or_else(installed) == Some(true)
    }

    fn section(self) -> &'static str {
        match self {
            Self::Codex => "mcp_servers",
            Self::Vscode => "servers",
            Self::Opencode => "mcp",
            Self::ClaudeCode | Self::ClaudeDesktop | Self::Cursor | Self::Gemini => "mcpServers",
        }
    }

    fn syntax(self) -> &'static dyn edit::Syntax {
        if self == Self::Codex { &toml::Toml } else { &json::Json }
    }
}
