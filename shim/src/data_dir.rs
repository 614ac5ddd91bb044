//! The user's data directory. Each part of it has a file that holds the version of its layout.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use sandbridge_service::settings::name;
use sha2::{Digest, Sha256};

use crate::atomic;
use crate::settings::planted::DATA_MARKER;
use crate::settings::{Config, Grants, user_directory};

/// One subdirectory of the data directory, with the version of its layout.
#[derive(Clone, Copy)]
pub struct Part {
    name: &'static str,
    format: &'static str,
    /// An earlier format whose files are also valid in this one. Opening such a directory marks it with this format.
    upgrades: Option<&'static str>,
}

pub const PERSISTENT: Part = Part { name: "persistent", format: "1", upgrades: None };
pub const ALLOWED: Part = Part { name: "allowed", format: "1", upgrades: None };
#[cfg(target_os = "linux")]
pub const ETC: Part = Part { name: "etc", format: "1", upgrades: None };
pub const HISTORY: Part = Part { name: "history", format: "1", upgrades: None };
pub const TEAM: Part = Part { name: "team", format: "2", upgrades: Some("1") };
pub const SESSIONS: Part = Part { name: "sessions", format: "3", upgrades: Some("2") };

impl Part {
    pub fn exists(self, config: &Config) -> bool {
        self.path(config).is_ok_and(|path| path.exists())
    }

    /// Makes the directory if need be, checks its format, and returns its real path.
    pub fn open(self, config: &Config, grants: &Grants) -> Result<PathBuf> {
        let directory = self.path(config)?;
        let shown = directory.display();
        let version = directory.join(DATA_MARKER);
        ensure!(
            !grants.is_in_writable(&directory),
            "{shown} is in a writable mount; move it with {}",
            name("data_dir")
        );
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&directory)
            .with_context(|| shown.to_string())?;
        match fs::read_to_string(&version).unwrap_or_default().trim() {
            format if format.is_empty() || Some(format) == self.upgrades => {
                atomic::replace(&version, self.format.as_bytes())
                    .with_context(|| shown.to_string())?;
            }
            format => ensure!(
                format == self.format,
                "{shown} has format {format:?}, from a newer Sandbridge. Upgrade to open it"
            ),
        }
        Ok(directory.canonicalize()?)
    }

    fn path(self, config: &Config) -> Result<PathBuf> {
        let usual =
            || user_directory("XDG_DATA_HOME", ".local/share", "Library/Application Support");
        let data = config.shim.data_dir.clone().or_else(usual);
        let data =
            data.with_context(|| format!("there is no home directory; set {}", name("data_dir")))?;
        Ok(std::path::absolute(data)?.join(self.name))
    }
}

/// The name under which a part keeps what belongs to the user's `directory`.
pub fn name_for(directory: &Path) -> String {
    format!("{:x}", Sha256::digest(directory.as_os_str().as_encoded_bytes()))
}
