//! Sends a file, or a directory as ZIP.

use std::fs::File;
use std::io::{self, BufWriter, Read};
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, MetadataExt};
use http::Response;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use sandbridge_protocol::Failure;
use sandbridge_protocol::guest::{FILE_NAME, FILES_SKIPPED, WORKSPACE};
use zip::write::SimpleFileOptions;
use zip::{DateTime, ZipWriter};

use super::{Spool, Workspace, at, failure, file_response, in_thread, open_file, walk};
use crate::web::Body;

/// A directory this many times the limit is refused without trying to compress it.
const BEST_COMPRESSION: u64 = 10;

pub async fn send(ours: &Workspace, requested: &str) -> Result<Response<Body>, Failure> {
    export(ours, Path::new(requested)).await.map_err(failure)
}

async fn export(ours: &Workspace, requested: &Path) -> io::Result<Response<Body>> {
    let (workspace, limit) = (ours.open()?, ours.max_file_size);
    let root = ours.root().canonicalize()?;
    let aliases = [WORKSPACE, "~", "$WORKSPACE"];
    let requested =
        aliases.iter().find_map(|alias| requested.strip_prefix(alias).ok()).unwrap_or(requested);
    let path = resolve(&root, requested)?;
    let mut name = requested.file_name().map_or("workspace".into(), |name| name.to_string_lossy());
    let (content, skipped) = if workspace.is_dir(&path) {
        name += ".zip";
        let spool = Spool::new(ours, limit)?;
        in_thread(move || zip(&workspace, &root, &path, spool)).await?
    } else {
        (open_file(&workspace, &path)?, 0)
    };
    if content.1 > limit {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    let mut response = file_response(content);
    let name = utf8_percent_encode(&name, NON_ALPHANUMERIC).to_string();
    response.headers_mut().insert(FILE_NAME, name.try_into().map_err(io::Error::other)?);
    response.headers_mut().insert(FILES_SKIPPED, skipped.into());
    Ok(response)
}

/// Where `path` really leads, relative to the workspace at `root`.
fn resolve(root: &Path, path: &Path) -> io::Result<PathBuf> {
    let (outside, path) =
        (|| io::Error::other("it is outside the workspace; write it there"), root.join(path));
    let real = path
        .canonicalize()
        .map_err(|error| if path.starts_with(root) { error } else { outside() })?;
    let inside = real.strip_prefix(root).map_err(|_| outside())?;
    Ok(Path::new(".").join(inside))
}

/// Also returns how many entries were left out: pipes, devices, and links to anything but a file
/// in the workspace.
fn zip(
    workspace: &Dir,
    root: &Path,
    directory: &Path,
    spool: Spool,
) -> io::Result<((File, u64), u64)> {
    let entries = walk(&workspace.open_dir(directory)?)?;
    let total = entries.iter().fold(0, |total: u64, (_, entry)| total.saturating_add(entry.len()));
    if total / BEST_COMPRESSION > spool.limit {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    let mut archive = ZipWriter::new(BufWriter::new(&spool.file));
    let mut skipped = 0;
    for (path, metadata) in entries {
        let name = path.to_string_lossy();
        let options = SimpleFileOptions::default().last_modified_time(zip_time(metadata.mtime()));
        if metadata.is_dir() {
            archive.add_directory(name, options)?;
            continue;
        }
        let source = directory.join(&path);
        let (file, size) = if metadata.is_file() {
            open_file(workspace, &source).map_err(at(&path))?
        } else if let Ok(linked) =
            resolve(root, &source).and_then(|real| open_file(workspace, &real))
        {
            linked
        } else {
            skipped += 1;
            continue;
        };
        let mode = std::os::unix::fs::MetadataExt::mode(&file.metadata()?);
        let options = options.compression_level(Some(2)).unix_permissions(mode & 0o777);
        archive.start_file(name, options.large_file(size >= u32::MAX.into()))?;
        let mut rest = file.take(size);
        while io::copy(&mut rest.by_ref().take(1 << 20), &mut archive)? > 0 {
            if Spool::is_overfull(&spool.file, spool.limit) {
                return Err(io::ErrorKind::FileTooLarge.into());
            }
        }
    }
    archive.finish()?.into_inner()?;
    Ok((spool.into_file()?, skipped))
}

fn zip_time(unix_seconds: i64) -> DateTime {
    let convert = || {
        let time =
            jiff::tz::Offset::UTC.to_datetime(jiff::Timestamp::from_second(unix_seconds).ok()?);
        let [month, day, hour, minute, second] =
            [time.month(), time.day(), time.hour(), time.minute(), time.second()]
                .map(i8::cast_unsigned);
        DateTime::from_date_and_time(time.year().cast_unsigned(), month, day, hour, minute, second)
            .ok()
    };
    convert().unwrap_or_default()
}
