//! Receives a file or a directory into `files/` in the workspace: whole, or not at all.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufReader, Seek};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};
use http::Request;
use hyper::body::Incoming;
use sandbridge_protocol::guest::Refusal;
use tar::{Archive, EntryType};

use super::staging::{self, Staging};
use super::{Spool, Workspace, at, copy_body, declared_size, failure, in_thread, refuse_body};

/// The least disk space that a filesystem gives a file.
const BLOCK: u64 = 4096;
/// The largest file that is gathered in memory before it is written.
const HELD_IN_MEMORY: u64 = 256 << 10;

pub async fn receive(
    ours: &Workspace,
    name: &str,
    request: Request<Incoming>,
) -> Result<String, Refusal> {
    let path = Path::new("files").join(name);
    let (head, body) = request.into_parts();
    let size = declared_size(&head.headers);
    let _room = match ours.reserve(size, &path) {
        Ok(room) => room,
        Err(refusal) => return Err(refuse_body(body, refusal).await),
    };
    let writing = async {
        if size <= HELD_IN_MEMORY {
            let mut bytes = Vec::new();
            copy_body(&head.headers, body, &mut bytes).await?;
            return staging::put(ours, &path, &bytes);
        }
        let staging = Staging::new(ours)?;
        let mut file = staging.directory.open_with(Staging::NEW, &new_file(0o666))?;
        copy_body(&head.headers, body, &mut file).await?;
        staging.commit(&path)
    };
    writing.await.map_err(failure)?;
    Ok(ours.shown(&path))
}

/// Unpacks the request's body, a tar archive, into `files/NAME`. Existing files that are not in the archive stay.
pub async fn receive_directory(
    ours: &Workspace,
    name: &str,
    request: Request<Incoming>,
) -> Result<String, Refusal> {
    let path = Path::new("files").join(name);
    let (head, body) = request.into_parts();
    let spooling = async {
        let mut spool = Spool::new(ours, ours.max_file_size)?;
        copy_body(&head.headers, body, &mut spool.file).await?;
        let (mut archive, _) = spool.into_file()?;
        in_thread(move || Ok((unpacked_size(&mut archive)?, archive))).await
    };
    let (size, archive) = spooling.await.map_err(failure)?;
    let _room = ours.reserve(size, &path)?;
    let staging = Staging::new(ours).map_err(failure)?;
    let unpacking = in_thread(move || {
        staging.directory.create_dir(Staging::NEW)?;
        unpack(archive, &staging.directory.open_dir(Staging::NEW)?)?;
        Ok(staging)
    });
    unpacking.await.and_then(|staging| staging.commit(&path)).map_err(failure)?;
    Ok(ours.shown(&path) + "/")
}

fn unpacked_size(archive: &mut File) -> io::Result<u64> {
    let add = |total: u64, entry: io::Result<tar::Entry<_>>| {
        Ok(total.saturating_add(entry?.size().div_ceil(BLOCK).max(1).saturating_mul(BLOCK)))
    };
    let size: io::Result<u64> = Archive::new(&*archive).entries_with_seek()?.try_fold(0, add);
    archive.rewind()?;
    size.map_err(|error| io::Error::other(format!("it is not a tar archive: {error}")))
}

fn unpack(archive: File, into: &Dir) -> io::Result<()> {
    for entry in Archive::new(BufReader::with_capacity(256 << 10, archive)).entries()? {
        let mut entry = entry?;
        let path = entry.path()?.into_owned();
        let header = entry.header();
        let kind = header.entry_type();
        let mode = header.mode()? & 0o777;
        let modified = SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(header.mtime()?));
        let mut create = || match kind {
            EntryType::Directory => into.create_dir_all(&path),
            EntryType::Symlink => {
                let target = entry.link_name_bytes().unwrap_or_default();
                into.symlink_contents(OsStr::from_bytes(&target), &path)
            }
            EntryType::Regular => {
                let mut file = into.open_with(&path, &new_file(mode | 0o400))?.into_std();
                io::copy(&mut entry, &mut file)?;
                modified.map_or(Ok(()), |time| file.set_modified(time))
            }
            EntryType::XGlobalHeader => Ok(()),
            _ => Err(io::Error::other("it is not a file, a directory or a symbolic link")),
        };
        let created = match create() {
            // An archive need not list its directories, so missing parents are created here.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                into.create_dir_all(path.parent().unwrap_or(&path)).and_then(|()| create())
            }
            created => created,
        };
        created.map_err(at(&path))?;
    }
    Ok(())
}

fn new_file(mode: u32) -> OpenOptions {
    OpenOptions::new().write(true).create_new(true).mode(mode).clone()
}
