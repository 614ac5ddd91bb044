//! The `sandbridge` program: a command line and an MCP server over local and remote sandboxes.
//!
//! A command gives calls to the router, which sends each to a local sandbox or to a remote bridge.
//! Each part uses only those below it:
//!
//! | Part | Job |
//! |---|---|
//! | [`commands`] | The command line, and what each command does |
//! | [`mcp_hosts`] | The settings files of MCP hosts, for `install` |
//! | [`user_files`] | Every call of `mcp` passes here, for uploads by path, copies of exports, and previews |
//! | [`previews`], [`mcp_servers`] | Serving a preview to the browser; the other MCP servers that code may call |
//! | [`bridge`] | The local sandboxes, as a bridge's routes see them |
//! | [`router`] | Choosing a backend for each call |
//! | [`local`], [`remote`] | The backends on this machine, and their sandboxes; a bridge |
//! | [`roster`] | The personal tokens of `serve` |
//! | [`machine`] | The user's programs, and their tools' settings |
//! | [`kept`], [`cache`], [`allowed`] | Kept sessions; downloaded packages; the hosts that are allowed for a directory |
//! | [`history`] | The record of calls, and what is needed to undo their changes |
//! | [`data_dir`], [`private_dir`] | The directory that outlasts a shim, and the one that does not |
//! | [`settings`] | Flags and variables, and what they grant |
//! | [`git`] | Reading a checkout that code may have written |
//! | [`server`], [`internet`], [`blobs`] | Our HTTP server, our HTTP clients, and stored files |
//! | [`platform`], [`mac`], [`body`], [`atomic`], [`recent`], [`shell`] | This process; what a Mac has; bodies of HTTP; writing a file whole; a map that forgets; quoting |

mod allowed;
mod atomic;
mod blobs;
mod body;
mod bridge;
mod cache;
mod commands;
mod data_dir;
mod git;
mod history;
mod internet;
mod kept;
mod local;
mod mac;
mod machine;
mod mcp_hosts;
mod mcp_servers;
mod platform;
mod previews;
mod private_dir;
mod recent;
mod remote;
mod roster;
mod router;
mod server;
mod settings;
mod shell;
mod user_files;

use std::io;
use std::process::ExitCode;

/// The exit status when Sandbridge itself fails, rather than the code. `env` and `docker` use the same one.
const COULD_NOT_RUN: u8 = 125;
/// The exit status when our output's reader has gone. It is that of SIGPIPE, by which `| head` ends other programs.
const READER_LEFT: u8 = 141;

fn main() -> ExitCode {
    // Inside a native sandbox this program is the guest.
    if std::env::args_os().nth(1).is_some_and(|first| first == "--stdio") {
        return sandbridge_guest::main(std::env::args_os().skip(1));
    }
    #[cfg(target_os = "linux")]
    if std::env::args_os().nth(1).is_some_and(|first| first == local::template::FLAG) {
        return local::template::main();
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
