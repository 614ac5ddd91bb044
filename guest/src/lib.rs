//! The agent inside every Sandbridge sandbox: processes, deadlines, output, files and kernels.
//!
//! This crate is internal. Its API is described in [`sandbridge_protocol::guest`].
//!
//! Each part uses only those below it:
//!
//! | Part | Job |
//! |---|---|
//! | `api`, `sandbox` | The handler of each `Endpoint`, and the parts that those use |
//! | `previews` | A browser's requests to the code's servers |
//! | `keeper` | Sleeping, waking, forking and restarting |
//! | `files` | Uploads, exports, reads, edits and snapshots |
//! | `jobs` | Following a run, and reading it later as a job |
//! | `execute` | Queues, installs, fresh processes and live interpreters |
//! | `guard` | What code may not write in a directory of the user's |
//! | `limits` | Memory, processes and disk |
//! | `asks` | What the sandbox asks of its host, through the package mirror or the proxy |
//! | `runs` | What is known of each run, and its input |
//! | `output` | Pipes, the terminal's view of them, and their logs |
//! | `pictures`, `budget` | Scaling pictures; sharing a result's room among its parts |
//! | `process` | Starting, finding and ending trees of processes |
//! | `layout` | The private directory, and each language's programs |
//! | `web`, `fatal`, `thread`, `system_error` | Bodies and servers of HTTP; ending the sandbox on a panic; blocking work; errors by name |
//! | [`locked`], [`dir_tree`], [`websocket`] | Locked directories; removing and measuring directories; relaying a WebSocket. The shim uses these too. |

mod api;
mod asks;
mod budget;
pub mod dir_tree;
mod execute;
mod fatal;
mod files;
#[cfg(target_os = "linux")]
mod guard;
mod jobs;
mod keeper;
mod layout;
mod limits;
pub mod locked;
mod output;
mod pictures;
mod previews;
mod process;
mod runs;
mod sandbox;
mod system_error;
mod thread;
mod web;
pub mod websocket;

use std::ffi::OsString;
use std::process::ExitCode;

use api::server::{self, Options};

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
