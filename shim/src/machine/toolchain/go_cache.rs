//! Go's standard library, compiled once on the user's machine so that no sandbox has to.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use sandbridge_service::Emitter;
use tokio::task::spawn_blocking;

use super::Machine;
use crate::cache::GoBuilds;

pub struct GoCache {
    builds: GoBuilds,
    go: PathBuf,
}

impl GoCache {
    /// The cache for the program `go`, which is installed at `root`. `None` if the package cache is off.
    pub fn open(machine: &Machine, go: &Path, root: &Path) -> Option<Self> {
        let version = fs::read_to_string(root.join("VERSION")).ok()?;
        let builds =
            machine.cache.as_ref()?.cache.go_builds(&format!("{version}{}", root.display()))?;
        Some(Self { builds, go: go.to_owned() })
    }

    pub fn directory(&self) -> &Path {
        &self.builds.directory
    }

    pub async fn fill(&self, machine: &Machine, progress: &Emitter) {
        if self.builds.is_complete() {
            return;
        }
        progress.progress("Compiling Go's standard library, once for this machine");
        if let Err(error) = self.build(machine).await {
            progress
                .progress(format!("Each sandbox will compile what it needs instead: {error:#}"));
        }
        if let Some(cache) = &machine.cache {
            cache.note_growth();
        }
    }

    async fn build(&self, machine: &Machine) -> Result<()> {
        // The lock is on the parent directory, since code in a sandbox could hold a lock on the cache itself.
        let lock = File::open(self.directory().join(".."))?;
        let _lock = spawn_blocking(move || lock.lock().map(|()| lock)).await??;
        if self.builds.is_complete() {
            return Ok(());
        }
        let mut build = machine.command(&self.go);
        // These settings must match the guest's, or its Go could use nothing in this cache.
        build
            .env_clear()
            .env("GOCACHE", self.directory())
            .env("CGO_ENABLED", "0")
            .env("GOTOOLCHAIN", "local");
        let output = build.env("HOME", &machine.root).args(["build", "std"]).output().await?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
        Ok(self.builds.mark_complete()?)
    }
}
