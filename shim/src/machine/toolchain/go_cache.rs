//! Go's standard library, compiled once on the host so that no sandbox has to.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use sandbridge_service::Emitter;
use tokio::task::spawn_blocking;

use super::Machine;
use crate::settings::user_directory;

pub struct GoCache {
    /// It exists from the start, so that sandboxes which are already running see it fill.
    pub directory: PathBuf,
    go: PathBuf,
}

impl GoCache {
    pub fn open(go: &Path, root: &Path) -> Option<Self> {
        let version = fs::read_to_string(root.join("VERSION")).ok()?;
        let name = format!("{}{}", version.lines().next()?, root.display());
        let name = name
            .replace(|character: char| !character.is_ascii_alphanumeric() && character != '.', "-");
        let directory = user_directory("XDG_CACHE_HOME", ".cache", "Library/Caches")?.join(name);
        fs::create_dir_all(&directory).ok()?;
        Some(Self { directory: directory.canonicalize().ok()?, go: go.to_owned() })
    }

    pub async fn fill(&self, machine: &Machine, progress: &Emitter) {
        let complete = self.directory.join("complete");
        if complete.exists() {
            return;
        }
        progress.progress("Compiling Go's standard library, once for this machine");
        if let Err(error) = self.build(machine, &complete).await {
            progress
                .progress(format!("Each sandbox will compile what it needs instead: {error:#}"));
        }
    }

    async fn build(&self, machine: &Machine, complete: &Path) -> Result<()> {
        let lock = File::create(self.directory.with_added_extension("lock"))?;
        let _lock = spawn_blocking(move || lock.lock().map(|()| lock)).await??;
        if !complete.exists() {
            let mut build = machine.command(&self.go);
            // The settings of the guest, or its Go would find nothing here that fits.
            build
                .env_clear()
                .env("GOCACHE", &self.directory)
                .env("CGO_ENABLED", "0")
                .env("GOTOOLCHAIN", "local");
            let output = build.env("HOME", &machine.root).args(["build", "std"]).output().await?;
            ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
            File::create(complete)?;
        }
        Ok(())
    }
}
