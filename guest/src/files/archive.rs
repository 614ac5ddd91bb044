//! The workspace as the first release stored it, in one tar archive. Its hosts still ask for that.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufReader, BufWriter, Read};
use std::path::PathBuf;

use cap_std::fs::{Dir, Metadata, MetadataExt};
use http::{HeaderMap, Request, Response};
use hyper::body::Incoming;
use sandbridge_protocol::Failure;
use sandbridge_protocol::guest::FINGERPRINT;
use tar::{EntryType, Header};

use super::snapshot::{damaged, empty};
use super::{Spool, Workspace, at, copy_body, failure, file_response, in_thread, open_file, walk};
use crate::web::{self, Body};

const LONGEST_PATH: usize = 4000;

type Entries = [(PathBuf, Metadata)];

pub async fn save(ours: &Workspace, headers: &HeaderMap) -> Result<Response<Body>, Failure> {
    let saved = headers.get(FINGERPRINT).and_then(|value| value.to_str().ok()?.parse().ok());
    let workspace = ours.open().map_err(failure)?;
    let spool = Spool::new(ours, ours.max_file_size).map_err(failure)?;
    let archiving = in_thread(move || {
        let entries = walk(&workspace, |_, _| true)?;
        let current = fingerprint(&entries);
        let archive = (Some(current) != saved).then(|| archive(&workspace, &entries, spool));
        Ok((current, archive.transpose()?))
    });
    let (current, archive) = archiving.await.map_err(failure)?;
    // Not a 304, after which workerd breaks the next request on the connection.
    let mut response = archive.map_or_else(|| web::json(&()), file_response);
    response.headers_mut().insert(FINGERPRINT, current.into());
    Ok(response)
}

pub async fn restore(
    ours: &Workspace,
    request: Request<Incoming>,
) -> Result<Response<Body>, Failure> {
    let (head, body) = request.into_parts();
    let restoring = async {
        // What was saved under a higher limit must still open.
        let mut spool = Spool::new(ours, u64::MAX)?;
        copy_body(&head.headers, body, &mut spool.file).await?;
        let (workspace, root) = (ours.open()?, ours.root().to_owned());
        in_thread(move || {
            let mut archive = tar::Archive::new(BufReader::new(spool.into_file()?.0));
            archive.set_preserve_permissions(true);
            archive.unpack(&root).map_err(damaged).inspect_err(|_| empty(&root, &[]))?;
            Ok(fingerprint(&walk(&workspace, |_, _| true)?))
        })
        .await
    };
    let current = restoring.await.map_err(failure)?;
    ours.is_restored.set(true);
    let mut response = web::json(&());
    response.headers_mut().insert(FINGERPRINT, current.into());
    Ok(response)
}

/// Changes with any file, since no program can set a change time.
fn fingerprint(entries: &Entries) -> u64 {
    let mut hasher = DefaultHasher::new();
    for (path, entry) in entries {
        (path, entry.ino(), entry.len(), entry.ctime(), entry.ctime_nsec()).hash(&mut hasher);
    }
    hasher.finish()
}

fn archive(workspace: &Dir, entries: &Entries, spool: Spool) -> io::Result<(File, u64)> {
    let files = entries.iter().filter(|(_, entry)| entry.is_file());
    if files.fold(0, |total: u64, (_, file)| total.saturating_add(file.len())) > spool.limit {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    let mut builder = tar::Builder::new(BufWriter::new(&spool.file));
    for (path, entry) in entries {
        if path.as_os_str().len() > LONGEST_PATH {
            return Err(io::Error::other("it holds a path that is too long to restore"));
        }
        let mut header = Header::new_gnu();
        header.set_mode(entry.mode() & 0o777);
        header.set_mtime(entry.mtime().try_into().unwrap_or(0));
        header.set_size(0);
        if entry.is_dir() {
            header.set_entry_type(EntryType::Directory);
            builder.append_data(&mut header, path, io::empty())?;
        } else if entry.is_symlink() {
            header.set_entry_type(EntryType::Symlink);
            builder.append_link(&mut header, path, workspace.read_link_contents(path)?)?;
        } else if entry.is_file() {
            // The header's size must hold even if a background job is changing the file.
            let (file, _) = open_file(workspace, path).map_err(at(path))?;
            header.set_size(entry.len());
            builder.append_data(&mut header, path, file.chain(io::repeat(0)).take(entry.len()))?;
        }
    }
    builder.into_inner()?.into_inner()?;
    spool.into_file()
}
