//! This program's file, which native sandboxes run as their guest.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use crate::settings::Grants;

/// This program's file. It is held open, because an upgrade or sandboxed code may replace it while we run.
pub struct OwnBinary {
    path: PathBuf,
    file: File,
    copy: PathBuf,
}

impl OwnBinary {
    pub fn open(private: &Path) -> io::Result<Self> {
        let path = std::env::current_exe()?.canonicalize()?;
        Ok(Self { file: File::open(&path)?, path, copy: private.join("sandbridge") })
    }

    pub fn path(&self, grants: &Grants) -> io::Result<PathBuf> {
        let identity = |file: fs::Metadata| (file.dev(), file.ino());
        if self.path.metadata().map(identity).ok() == Some(identity(self.file.metadata()?))
            && !grants.exposes(&self.path)
        {
            return Ok(self.path.clone());
        }
        if !self.copy.exists() {
            let mut original = &self.file;
            let partial = self.copy.with_extension("partial");
            original.rewind()?;
            io::copy(
                &mut original,
                &mut File::options()
                    .write(true)
                    .create(true)
                    .truncate(true)
                    .mode(0o755)
                    .open(&partial)?,
            )?;
            fs::rename(partial, &self.copy)?;
        }
        Ok(self.copy.clone())
    }
}
