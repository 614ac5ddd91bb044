//! Which of the user's files a model may upload.

use std::fs::File;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use rustix::fs::CWD;
use sandbridge_service::settings::name;

use super::keys::is_named_like_a_key;
use crate::git::open_planted;
use crate::settings::is_too_wide;

/// The directories and files that may be uploaded, with their links resolved.
#[derive(Clone)]
pub struct Allowed(Vec<PathBuf>);

/// A file or a directory that has been opened for upload.
pub enum Opened {
    File { file: File, size: u64 },
    Directory { directory: File, real: PathBuf },
}

impl Allowed {
    pub fn new(named: &[PathBuf]) -> Result<Self> {
        if named.is_empty() {
            let here = Path::new(".").canonicalize().into_iter();
            return Ok(Self(here.filter(|here| !is_too_wide(here)).collect()));
        }
        let resolve = |path: &PathBuf| {
            path.canonicalize()
                .with_context(|| format!("{}: {}", name("upload_dir"), path.display()))
        };
        named.iter().map(resolve).collect::<Result<_>>().map(Self)
    }

    pub fn open(&self, path: &Path) -> Result<Opened> {
        let real = match path.canonicalize() {
            Ok(real) => real,
            // The place is checked first, so that the model cannot learn whether a file exists outside
            // the allowed ones.
            Err(error) => {
                let absolute = std::path::absolute(path)?;
                let nearest = absolute.ancestors().find_map(|parent| parent.canonicalize().ok());
                self.locate(&nearest.unwrap_or_default())?;
                return Err(error.into());
            }
        };
        let (root, within) = self.locate(&real)?;
        // The path is opened one step at a time, since code may be swapping a directory for a link at this moment.
        let file = within.iter().try_fold(open_planted(CWD, root)?, |parent, step| {
            open_planted(parent, step.as_ref())
        })?;
        match file.metadata()? {
            found if found.is_file() && self.keeps_back(&real) => bail!(
                "files of such a name usually hold keys. The user can allow this one by naming it with {}",
                name("upload_dir")
            ),
            found if found.is_file() => Ok(Opened::File { file, size: found.len() }),
            found if found.is_dir() => Ok(Opened::Directory { directory: file, real }),
            found if found.file_type().is_fifo() => bail!("it is a pipe"),
            _ => bail!("it is not a regular file"),
        }
    }

    /// Whether the file at `real` may hold a key, and the user has not named it.
    pub fn keeps_back(&self, real: &Path) -> bool {
        real.file_name().is_some_and(is_named_like_a_key)
            && !self.0.iter().any(|named| named == real)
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
