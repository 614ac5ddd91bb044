//! `sandbridge upload` and `sandbridge sessions`, which act on a bridge.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Subcommand;
use sandbridge_protocol::SandboxId;
use sandbridge_service::notices::file_too_large;
use sandbridge_service::platform::Runtime;

use super::print;
use crate::platform::Tokio;
use crate::remote::Connection;
use crate::settings::Config;

#[derive(Subcommand)]
pub enum Sessions {
    /// List the live sandboxes, each with its age
    List {
        /// Print the list as JSON
        #[arg(long)]
        json: bool,
    },
    /// End a sandbox. The persistent one keeps its files
    End {
        /// An id as `list` prints it
        sandbox: SandboxId,
    },
}

impl Sessions {
    pub async fn perform(self, config: Config) -> Result<()> {
        let bridge = Connection::new(config);
        let client = bridge.client()?;
        match self {
            Self::End { sandbox } => {
                let was_live =
                    client.end_session(&sandbox).await.map_err(|error| bridge.failure(error))?;
                ensure!(was_live, "{:?} is not live", sandbox.to_string());
            }
            Self::List { json } => {
                let live = client.sessions().await.map_err(|error| bridge.failure(error))?;
                if json {
                    return Ok(print(serde_json::to_string_pretty(&live)?)?);
                }
                for sandbox in live {
                    let age = Tokio.now().saturating_sub(sandbox.started_at) / 1000;
                    // Anyone with the secret can put a terminal's escapes in a session's name.
                    print(format_args!(
                        "{}\tstarted {age} s ago",
                        sandbox.sandbox_id.to_string().escape_debug()
                    ))?;
                }
            }
        }
        Ok(())
    }
}

pub async fn upload(config: Config, paths: &[PathBuf]) -> Result<()> {
    let bridge = Connection::new(config.clone());
    let client = bridge.client()?;
    for path in paths {
        let shown = path.display();
        let found = path.metadata().with_context(|| shown.to_string())?;
        ensure!(found.is_file(), "{shown} is not a regular file");
        ensure!(
            found.len() <= config.shared.max_file_size.0,
            file_too_large(&config.shared).about(shown)
        );
    }
    for path in paths {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let file = tokio::fs::File::open(path).await.with_context(|| path.display().to_string())?;
        let id = client
            .store_file(&name, file)
            .await
            .map_err(|error| bridge.failure(error).about(path.display()))?;
        print(format_args!("{id}\t{}", name.escape_debug()))?;
    }
    Ok(())
}
