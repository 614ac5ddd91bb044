//! `sandbridge upload`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use sandbridge_service::notices::file_too_large;

use super::print;
use crate::remote::Connection;
use crate::settings::Config;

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
