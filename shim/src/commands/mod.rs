//! The commands.

mod allow;
mod cache;
pub mod cli;
mod default_session;
mod doctor;
mod history;
mod install;
mod mcp;
mod run;
mod serve;
mod serve_parent;
mod sessions;
mod stand_in;
mod tokens;
mod upload;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;

use crate::settings::Config;

#[derive(Subcommand)]
pub enum Command {
    /// Run one snippet, stream its output and exit with its status
    Run(run::Arguments),
    /// Serve the tools to an MCP host on stdio
    Mcp,
    /// Add Sandbridge to an MCP host's settings, or list the hosts that are here
    Install(install::Arguments),
    /// Show the calls that were made from this directory, and what each changed
    Log(history::log::Arguments),
    /// Print what code has changed in this directory, as a patch
    Diff {
        /// Only what this entry of the log changed
        id: Option<i64>,
    },
    /// Take back the last call that changed files in this directory. Your own changes stay
    Undo {
        /// Take back this entry of the log, and all since
        id: Option<i64>,
        /// Take back your own changes since then too
        #[arg(long)]
        all: bool,
    },
    /// Let code that is run from this directory reach a host, at once
    Allow(allow::Arguments),
    /// Serve a bridge's HTTP routes over a local backend (needs a secret in the variable `BRIDGE_SECRET`)
    Serve {
        /// The address to listen on
        #[arg(
            long,
            value_name = "ADDRESS",
            default_value = "127.0.0.1:8787",
            env = "SANDBRIDGE_LISTEN"
        )]
        listen: String,
    },
    /// Serve the Python package, which starts this with a socket as its stdin
    #[command(hide = true)]
    ServeParent,
    /// Store files on a bridge, and print their ids
    Upload {
        #[arg(value_name = "FILE", required = true)]
        files: Vec<PathBuf>,
    },
    /// Manage a bridge's sandboxes, and the sessions that sleep on this machine
    #[command(subcommand)]
    Sessions(sessions::Sessions),
    /// Give out, replace and revoke a bridge's personal tokens (needs the bridge's secret)
    #[command(subcommand)]
    Tokens(tokens::Tokens),
    /// Manage the package cache
    #[command(subcommand)]
    Cache(cache::CacheCommand),
    /// Start each backend, and show what works and how to fix the rest
    Doctor {
        /// On the backend that would be used, try runs, limits, an install and the denials
        #[arg(long)]
        full: bool,
        /// Print the report as JSON
        #[arg(long)]
        json: bool,
    },
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

impl Command {
    pub async fn perform(self, config: Config) -> Result<ExitCode> {
        match self {
            Self::Run(arguments) => return run::run(arguments, config).await,
            Self::Doctor { full, json } => return doctor::doctor(config, full, json).await,
            Self::Mcp if stand_in::is_needed(&config) => return stand_in::stand_in().await,
            Self::Mcp => mcp::mcp(config).await?,
            Self::Serve { listen } => serve::serve(config, &listen).await?,
            Self::ServeParent => serve_parent::serve_parent(config).await?,
            Self::Upload { files } => upload::upload(config, &files).await?,
            Self::Sessions(command) => command.perform(config).await?,
            Self::Tokens(command) => command.perform(config).await?,
            Self::Install(arguments) => install::install(arguments, &config).await?,
            Self::Log(arguments) => history::log::log(arguments, &config)?,
            Self::Diff { id } => history::diff(id, &config)?,
            Self::Undo { id, all } => history::undo(id, all, &config)?,
            Self::Allow(arguments) => allow::allow(arguments, &config)?,
            Self::Cache(command) => command.perform(&config)?,
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut cli::definition(), "sandbridge", &mut script);
                io::stdout().write_all(&script)?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Writes a line to stdout. Unlike `println!`, it does not panic if stdout is closed.
fn print(line: impl std::fmt::Display) -> io::Result<()> {
    writeln!(io::stdout(), "{line}")
}
