//! The `sandbridge` program: a command line and an MCP server over local and remote sandboxes.
//!
//! A [command](commands) gives calls to the [`router`], which sends each to a [`local`] sandbox or
//! to a [`remote`] bridge.

mod cache;
mod commands;
mod data_dir;
mod fleet;
mod git;
mod host_files;
mod hosts;
mod local;
mod machine;
mod mcp_servers;
mod platform;
mod previews;
mod private_dir;
mod recent;
mod remote;
mod roster;
mod router;
mod settings;
mod shelf;

use std::io;
use std::process::ExitCode;

/// The status for a failure of ours rather than the code's, as `env` and `docker` have it.
const COULD_NOT_RUN: u8 = 125;
/// As if by SIGPIPE, which is how `| head` ends other programs.
const READER_LEFT: u8 = 141;

fn main() -> ExitCode {
    // Inside a native sandbox this program is the guest.
    if std::env::args_os().nth(1).is_some_and(|first| first == "--stdio") {
        return sandbridge_guest::main(std::env::args_os().skip(1));
    }
    let (command, config) = commands::cli::parse();
    let result = platform::block_on(command.perform(config));
    platform::finish_log();
    result.unwrap_or_else(|error| {
        if error
            .downcast_ref()
            .is_some_and(|error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe)
        {
            return ExitCode::from(READER_LEFT);
        }
        platform::say(format_args!("sandbridge: {error:#}"));
        ExitCode::from(COULD_NOT_RUN)
    })
}
