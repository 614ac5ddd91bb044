//! Edits one file.
//!
//! A file that exists is changed in place, so that watchers go on seeing it and its hard links stay one file.
//! It is locked meanwhile, so that two sandboxes which share it cannot undo each other's edits.

use std::fs::{File, Metadata, TryLockError};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::time::{Duration, Instant};

use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};
use sandbridge_protocol::guest::Refusal;
use sandbridge_protocol::{EditFile, Failure};
use tokio::time::sleep;

use super::read::load;
use super::staging;
use super::text::Text;
use super::{Workspace, failure, open_file};

/// How long to go on trying while other programs have the file locked, or keep changing it.
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_millis(2);

/// Makes `edit`, and returns the path that was written.
pub async fn edit(ours: &Workspace, edit: &EditFile) -> Result<String, Refusal> {
    let ours = &ours.holding(&edit.path).map_err(failure)?;
    let began = Instant::now();
    loop {
        let path = ours.locate(&edit.path).map_err(failure)?;
        if try_edit(ours, &path, edit)? {
            return Ok(ours.shown(&path));
        }
        if began.elapsed() > BUSY_TIMEOUT {
            return Err(Failure::refused(
                "another program has it locked, or keeps changing it. Nothing was changed",
            )
            .into());
        }
        sleep(RETRY).await;
    }
}

/// Returns whether the edit was made. If another program is using the file, nothing is changed.
fn try_edit(ours: &Workspace, path: &Path, edit: &EditFile) -> Result<bool, Refusal> {
    let root = ours.open().map_err(failure)?;
    let file = match open_file(&root, path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound && edit.old_text.is_none() => {
            let _room = reserve(ours, path, edit.new_text.as_bytes())?;
            return Ok(staging::put(ours, path, edit.new_text.as_bytes())
                .map(|()| true)
                .map_err(failure)?);
        }
        opened => opened.map_err(failure)?.0,
    };
    // Any other error means a filesystem without locks, where the check for a change below must do.
    if let Err(TryLockError::WouldBlock) = file.try_lock() {
        return Ok(false);
    }
    let before = file.metadata().map_err(failure)?;
    if before.permissions().readonly() {
        return Err(Failure::refused("it is read-only. Use chmod first").into());
    }
    let old = load(ours, &file).map_err(failure)?;
    let mut text = Text::decode(old.clone())?;
    text.replace(edit.old_text.as_deref(), &edit.new_text)?;
    let new = text.encode();
    let _room = reserve(ours, path, &new)?;
    let writable = open_to_write(&root, path).map_err(failure)?;
    if version(&writable.metadata().map_err(failure)?) != version(&before) {
        return Ok(false);
    }
    overwrite(&writable, &old, &new).map_err(failure)?;
    if path.extension().is_some_and(|extension| extension == "py") {
        outdate_bytecode(&writable, &before).map_err(failure)?;
    }
    Ok(true)
}

fn reserve<'a>(
    ours: &'a Workspace,
    path: &Path,
    bytes: &[u8],
) -> Result<impl Sized + use<'a>, Refusal> {
    if bytes.len() as u64 > ours.max_file_size {
        return Err(failure(io::ErrorKind::FileTooLarge.into()).into());
    }
    ours.reserve(bytes.len() as u64, path)
}

fn open_to_write(root: &Dir, path: &Path) -> io::Result<File> {
    let flags = libc::O_NONBLOCK | libc::O_NOCTTY;
    Ok(root.open_with(path, OpenOptions::new().write(true).custom_flags(flags))?.into_std())
}

/// What differs once a file has been written to or replaced.
fn version(file: &Metadata) -> impl PartialEq + use<> {
    (file.dev(), file.ino(), file.len(), file.ctime(), file.ctime_nsec())
}

/// Turns a file that holds `old` into one that holds `new`. A reader never finds it emptied, and a failed write is undone.
fn overwrite(file: &File, old: &[u8], new: &[u8]) -> io::Result<()> {
    let unchanged = old.iter().zip(new).take_while(|(old, new)| old == new).count();
    let write = |bytes: &[u8], is_shorter: bool| {
        file.write_all_at(&bytes[unchanged..], unchanged as u64)?;
        if is_shorter { file.set_len(bytes.len() as u64) } else { Ok(()) }
    };
    write(new, new.len() < old.len()).map_err(|error| match write(old, true) {
        Ok(()) => error,
        Err(_) => {
            io::Error::other(format!("{error}. It could not be put back, so it may be damaged"))
        }
    })
}

/// Python trusts its bytecode while the source has the same size and the same second, so that second is moved on.
fn outdate_bytecode(file: &File, before: &Metadata) -> io::Result<()> {
    let after = file.metadata()?;
    let is_recent = (0..5).contains(&(before.mtime() - after.mtime()));
    if is_recent && after.len() == before.len() {
        file.set_modified(before.modified()? + Duration::from_secs(1))?;
    }
    Ok(())
}
