//! Which of the user's files a model may upload.

use std::fs::File;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use rustix::fs::{CWD, Mode, OFlags, openat};
use sandbridge_service::settings::name;

use crate::settings::home;

/// Directories and files, with their links resolved.
pub struct Allowed(Vec<PathBuf>);

impl Allowed {
    pub fn new(named: &[PathBuf]) -> Result<Self> {
        if named.is_empty() {
            let is_narrow = |here: &PathBuf| {
                here.parent().is_some() && home().is_none_or(|home| !home.starts_with(here))
            };
            return Ok(Self(Path::new(".").canonicalize().into_iter().filter(is_narrow).collect()));
        }
        let resolve = |path: &PathBuf| {
            path.canonicalize()
                .with_context(|| format!("{}: {}", name("upload_dir"), path.display()))
        };
        named.iter().map(resolve).collect::<Result<_>>().map(Self)
    }

    /// Also gives the file's size.
    pub fn open(&self, path: &Path) -> Result<(File, u64)> {
        let real = match path.canonicalize() {
            Ok(real) => real,
            // Whether a file exists elsewhere is not for the model to learn.
            Err(error) => {
                let absolute = std::path::absolute(path)?;
                let nearest = absolute.ancestors().find_map(|parent| parent.canonicalize().ok());
                self.locate(&nearest.unwrap_or_default())?;
                return Err(error.into());
            }
        };
        let (root, within) = self.locate(&real)?;
        // Step by step, since code may be swapping a directory for a link just now.
        let flags =
            OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC | OFlags::NOCTTY;
        let start = openat(CWD, root, flags, Mode::empty())?;
        let file = File::from(
            within
                .iter()
                .try_fold(start, |parent, step| openat(parent, step, flags, Mode::empty()))?,
        );
        match file.metadata()? {
            found if found.is_file() => Ok((file, found.len())),
            found if found.is_dir() => {
                bail!("it is a directory. Name its files, or upload an archive")
            }
            found if found.file_type().is_fifo() => bail!("it is a pipe"),
            _ => bail!("it is not a regular file"),
        }
    }

    fn locate<'a>(&self, real: &'a Path) -> Result<(&Path, &'a Path)> {
        let is_visible =
            |within: &Path| within.iter().all(|step| !step.as_encoded_bytes().starts_with(b"."));
        let mut places =
            self.0.iter().filter_map(|root| Some((root.as_path(), real.strip_prefix(root).ok()?)));
        places.find(|(_, within)| is_visible(within)).with_context(|| {
            format!("it is hidden, or outside the places that may be read. The user can allow it with {}", name("upload_dir"))
        })
    }
}
