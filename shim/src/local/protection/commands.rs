//! Finds the project's own scripts that an MCP host runs as it starts: its hooks and its MCP servers.

use std::path::{Path, PathBuf};

use jsonc_parser::{CollectOptions, ParseOptions, parse_to_ast};
use rustix::fs::CWD;
use serde_json::Value;

use crate::git::read_planted;
use crate::settings::planted::is_dependencies_bin;

#[rustfmt::skip]
const SETTINGS: &[&str] = &[
    ".mcp.json", ".claude/settings.json", ".claude/settings.local.json", ".cursor/mcp.json", ".cursor/hooks.json",
    ".gemini/settings.json", ".vscode/mcp.json", "opencode.json", "opencode.jsonc", ".codex/config.toml",
];
const MAX_SIZE: u64 = 1 << 20;

/// The files that are named by the commands in the `SETTINGS` files of `project`.
pub fn run_by_agents(project: &Path) -> Vec<PathBuf> {
    let mut commands = Vec::new();
    for settings in SETTINGS.iter().filter_map(|name| read(&project.join(name))) {
        collect_commands(&settings, false, &mut commands);
    }
    let is_separator = |mark: char| mark.is_whitespace() || ";&|=".contains(mark);
    let words = commands.iter().flat_map(|command| command.split(is_separator).chain([&**command]));
    let paths = words.map(|word| project.join(path_in(word)));
    paths.filter(|path| path.is_file() && !is_installed(path)).collect()
}

/// Whether `path` is a dependency's file. Those are not protected: an install could not replace them,
/// and the files that they import would stay writable anyway.
fn is_installed(path: &Path) -> bool {
    path.iter().any(|name| name == "node_modules") || path.parent().is_some_and(is_dependencies_bin)
}

fn read(path: &Path) -> Option<Value> {
    let bytes = read_planted(CWD, &path.canonicalize().ok()?, MAX_SIZE)?;
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    if path.extension()? == "toml" {
        return toml::from_str(&text).ok();
    }
    let parsed = parse_to_ast(&text, &CollectOptions::default(), &ParseOptions::default()).ok()?;
    Some(parsed.value?.into())
}

fn collect_commands(value: &Value, is_command: bool, commands: &mut Vec<String>) {
    match value {
        Value::String(text) if is_command => commands.push(text.clone()),
        Value::Array(items) => {
            for item in items {
                collect_commands(item, is_command, commands);
            }
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                collect_commands(field, name == "command" || name == "args", commands);
            }
        }
        _ => {}
    }
}

/// The path in one word of a command.
/// A leading variable, as in `"$CLAUDE_PROJECT_DIR"/check.sh`, is taken to mean the project.
fn path_in(word: &str) -> String {
    let word = word.replace(['"', '\''], "");
    word.strip_prefix('$')
        .and_then(|rest| rest.split_once('/'))
        .map_or(&*word, |(_, path)| path)
        .to_owned()
}
