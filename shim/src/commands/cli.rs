//! Builds the command line from the commands and the settings' declarations.

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, FromArgMatches, Subcommand};
use sandbridge_service::Settings;
use sandbridge_service::settings::Declaration;

use super::Command;
use crate::settings::{Audience, Config, McpSettings, ShimSettings};

pub fn definition() -> clap::Command {
    let root = Command::augment_subcommands(clap::Command::new("sandbridge"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .version(env!("CARGO_PKG_VERSION"))
        .subcommand_required(true)
        .arg_required_else_help(true);
    root.mut_subcommands(|command| {
        let groups = [
            ("MCP", McpSettings::DECLARATIONS),
            ("Backend", ShimSettings::DECLARATIONS),
            ("Limits and packages", Settings::DECLARATIONS),
        ];
        let groups = match command.get_name() {
            "completions" => &[],
            "mcp" | "install" => &groups[..],
            _ => &groups[1..],
        };
        let name = command.get_name().to_owned();
        groups.iter().fold(command, |command, (heading, settings)| {
            let shown =
                |setting| flag(setting).help_heading(heading).hide(!applies(setting.field, &name));
            command.args(settings.iter().map(shown))
        })
    })
}

const TO_REACH_A_BRIDGE: &[&str] = &["bridge_url", "token_file", "allow_http"];
const TO_BE_A_BRIDGE: &[&str] =
    &["max_user_sandboxes", "upload_ttl", "allowed_origins", "public_url"];
/// The settings for cells, jobs, files or many sandboxes, none of which apply to running one snippet.
const FOR_TOOLS: &[&str] = &[
    "max_job_time",
    "max_jobs",
    "wait",
    "max_file_size",
    "max_stored_size",
    "max_output",
    "max_value",
    "max_sandboxes",
    "idle_timeout",
    "link_ttl",
    "spares",
    "no_previews",
];
const FOR_SLEEP: &[&str] =
    &["keep_for", "max_kept_size", "max_variables_size", "variables_timeout", "data_dir", "scope"];

/// Whether a command's help shows a setting. The command accepts the hidden settings too.
fn applies(field: &str, command: &str) -> bool {
    let is_in = |lists: &[&[&str]]| lists.iter().any(|list| list.contains(&field));
    match command {
        "mcp" => !is_in(&[TO_BE_A_BRIDGE]),
        "serve" => !is_in(&[TO_REACH_A_BRIDGE, &["no_history"]]),
        "run" => !is_in(&[TO_BE_A_BRIDGE, FOR_TOOLS]),
        "doctor" => !is_in(&[TO_BE_A_BRIDGE, FOR_TOOLS, FOR_SLEEP, &["no_history"]]),
        "upload" => is_in(&[TO_REACH_A_BRIDGE, &["max_file_size"]]),
        "sessions" => is_in(&[TO_REACH_A_BRIDGE, &["data_dir", "scope"]]),
        "tokens" => is_in(&[TO_REACH_A_BRIDGE]),
        "allow" | "log" | "diff" | "undo" => field == "data_dir",
        "cache" => field == "cache_dir",
        _ => false,
    }
}

/// Reads the command and its settings. Ends the program with a message if an argument or a variable is wrong.
pub fn parse() -> (Command, Config) {
    let matches = definition().get_matches();
    let command = Command::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let flags = matches.subcommand().map_or(&matches, |(_, flags)| flags);
    let audience = match command {
        Command::Mcp => Audience::Model,
        Command::Serve { .. } => Audience::Team,
        Command::ServeParent => Audience::Parent,
        _ => Audience::User,
    };
    match Config::read(audience, |setting| values(flags, setting)) {
        Ok(config) => (command, config),
        Err(reason) => clap::Error::raw(ErrorKind::InvalidValue, reason + "\n").exit(),
    }
}

fn flag(setting: &Declaration) -> Arg {
    let default = match setting.default {
        "" | "false" => String::new(),
        default => format!(" [default: {default}]"),
    };
    let flag = Arg::new(setting.field)
        .long(setting.flag())
        .help(format!("{}{default} [env: {}]", setting.help, setting.variable()))
        .action(ArgAction::Append)
        .global(true);
    if setting.is_switch() {
        return flag.num_args(0).default_missing_value("true");
    }
    flag.value_name(setting.placeholder)
        .value_delimiter((setting.is_list && !setting.is_path()).then_some(','))
}

fn values(flags: &ArgMatches, setting: &Declaration) -> Vec<String> {
    flags.try_get_many(setting.field).ok().flatten().into_iter().flatten().cloned().collect()
}

#[test]
fn the_definition_is_consistent() {
    definition().debug_assert();
}

#[test]
fn help_is_chosen_by_names_that_exist() {
    let all = [ShimSettings::DECLARATIONS, Settings::DECLARATIONS].concat();
    for field in [TO_REACH_A_BRIDGE, TO_BE_A_BRIDGE, FOR_TOOLS, FOR_SLEEP].concat() {
        assert!(all.iter().any(|setting| setting.field == field), "{field}");
    }
}
