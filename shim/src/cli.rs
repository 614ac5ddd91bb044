//! Builds the command line from the commands and the settings' declarations.

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, FromArgMatches, Subcommand};
use sandbridge_service::Settings;
use sandbridge_service::settings::Declaration;

use crate::commands::Command;
use crate::settings::{Config, McpSettings, ShimSettings};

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
            "mcp" => &groups[..],
            _ => &groups[1..],
        };
        groups.iter().fold(command, |command, (heading, settings)| {
            command.args(settings.iter().map(|setting| flag(setting).help_heading(heading)))
        })
    })
}

/// Ends the program with a message if its arguments or variables are wrong.
pub fn parse() -> (Command, Config) {
    let matches = definition().get_matches();
    let command = Command::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let flags = matches.subcommand().map_or(&matches, |(_, flags)| flags);
    match Config::read(|setting| values(flags, setting)) {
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
    let is_path = ["DIR", "PATH"].iter().any(|word| setting.placeholder.starts_with(word));
    flag.value_name(setting.placeholder)
        .value_delimiter((setting.is_list && !is_path).then_some(','))
}

fn values(flags: &ArgMatches, setting: &Declaration) -> Vec<String> {
    flags.try_get_many(setting.field).ok().flatten().into_iter().flatten().cloned().collect()
}

#[test]
fn the_definition_is_consistent() {
    definition().debug_assert();
}
