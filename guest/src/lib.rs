//! The agent inside every Sandbridge sandbox: processes, deadlines, output, files and kernels.
//!
//! This crate is internal. Its API is described in [`sandbridge_protocol::guest`].

mod api;
mod capture;
mod environment;
mod fatal;
mod files;
mod install;
mod kernel;
mod layout;
mod limits;
mod mirror;
mod output;
mod process;
mod run;
mod sandbox;
mod screen;
mod script;
mod server;
pub mod tree;

use std::ffi::OsString;
use std::process::ExitCode;

use server::Options;

/// Runs the guest until its host goes away.
pub fn main(arguments: impl Iterator<Item = OsString>) -> ExitCode {
    match Options::parse(arguments).and_then(|options| server::run(&options)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("sandbridge-guest: {error}");
            ExitCode::FAILURE
        }
    }
}
