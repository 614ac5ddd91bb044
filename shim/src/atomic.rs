//! Writes a file so that it is whole or not there, even after a power cut.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use tempfile::NamedTempFile;

/// Makes or replaces the file at `path`. Only the user can read it.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    replace_with(path, bytes, |_| Ok(()))
}

/// As [`replace`], but `prepare` can give the new file another mode or owner before it takes its place.
pub fn replace_with(
    path: &Path,
    bytes: &[u8],
    prepare: impl FnOnce(&File) -> io::Result<()>,
) -> io::Result<()> {
    let file = write_beside(path, bytes)?;
    prepare(file.as_file())?;
    file.persist(path)?;
    sync_parent(path)
}

/// As [`replace`], but it fails with [`io::ErrorKind::AlreadyExists`] if a file is at `path` already.
pub fn create(path: &Path, bytes: &[u8]) -> io::Result<()> {
    write_beside(path, bytes)?.persist_noclobber(path)?;
    sync_parent(path)
}

/// Removes the file at `path`, if there is one, so that no power cut brings it back.
pub fn remove(path: &Path) -> io::Result<()> {
    sandbridge_guest::dir_tree::remove(path)?;
    sync_parent(path)
}

fn write_beside(path: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let mut file = NamedTempFile::new_in(parent(path))?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    Ok(file)
}

fn sync_parent(path: &Path) -> io::Result<()> {
    File::open(parent(path))?.sync_all()
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
