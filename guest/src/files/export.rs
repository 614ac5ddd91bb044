//! Sends a file, or a directory as ZIP.

use std::fs::File;
use std::io::{self, BufWriter, Read};
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use cap_std::fs::{Dir, MetadataExt};
use http::Response;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use sandbridge_protocol::Failure;
use sandbridge_protocol::guest::{FILE_NAME, FILES_SKIPPED};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, DateTime, ZipWriter};

use super::{
    Spool, Workspace, at, failure, file_response, in_thread, open_file, resolve, walk,
    without_alias,
};
use crate::dir_tree;
use crate::web::Body;

/// The best compression ratio to hope for. A directory this many times the size limit is refused without trying.
const BEST_COMPRESSION: u64 = 10;

pub async fn send(
    ours: &Workspace,
    requested: &str,
    exclude: &[String],
) -> Result<Response<Body>, Failure> {
    let mut globs = GitignoreBuilder::new("");
    let globs = exclude.iter().try_fold(&mut globs, |globs, glob| {
        globs.add_line(
            None,
            glob.strip_prefix('.').filter(|rest| rest.starts_with('/')).unwrap_or(glob),
        )
    });
    let exclude = globs.and_then(|globs| globs.build());
    let exclude = exclude.map_err(|error| Failure::invalid(format!("exclude: {error}")))?;
    export(ours, requested, exclude).await.map_err(failure)
}

async fn export(
    ours: &Workspace,
    requested: &str,
    exclude: Gitignore,
) -> io::Result<Response<Body>> {
    let ours = &ours.holding(requested)?;
    let workspace = ours.open()?;
    let limit = ours.max_file_size;
    let root = ours.root().canonicalize()?;
    let path = ours.locate(requested)?;
    let mut name = without_alias(requested)
        .file_name()
        .map_or("workspace".into(), |name| name.to_string_lossy());
    let (content, skipped) = if workspace.is_dir(&path) {
        name += ".zip";
        let spool = Spool::new(ours, limit)?;
        in_thread(move || zip(&workspace, &root, &path, &exclude, spool)).await?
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

/// Zips `directory`. A link that leads out of it is stored as a copy, if its target is a file in the workspace.
/// Also returns how many entries were left out: other such links, pipes and devices.
fn zip(
    workspace: &Dir,
    root: &Path,
    directory: &Path,
    exclude: &Gitignore,
    spool: Spool,
) -> io::Result<((File, u64), u64)> {
    let entries = walk(&workspace.open_dir(directory)?, |path, entry| {
        !exclude.matched(path, entry.is_dir()).is_ignore()
    })?;
    let total = entries.iter().fold(0, |total: u64, (_, entry)| total.saturating_add(entry.len()));
    if total / BEST_COMPRESSION > spool.limit {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    let mut archive = ZipWriter::new(BufWriter::new(&spool.file));
    let mut skipped = 0;
    for (path, metadata) in entries {
        let source = directory.join(&path);
        let mut name = path.clone().into_os_string().into_vec();
        name.extend(metadata.is_dir().then_some(b'/'));
        let options =
            SimpleFileOptions::default().last_modified_time(zip_time(metadata.mtime())).name(&name);
        let target =
            metadata.is_symlink().then(|| workspace.read_link_contents(&source)).transpose()?;
        let target = target.filter(|target| dir_tree::link_stays_inside(&path, target));
        if metadata.is_dir() || target.is_some() {
            let options = options.external_attributes(attributes(metadata.mode()));
            archive
                .start_file_with_options(options.compression_method(CompressionMethod::Stored))?;
            io::Write::write_all(
                &mut archive,
                &target.unwrap_or_default().into_os_string().into_vec(),
            )?;
            continue;
        }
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
        let options = options.compression_level(Some(2)).external_attributes(attributes(mode));
        archive.start_file_with_options(options.large_file(size >= u32::MAX.into()))?;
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

/// Converts a Unix mode to ZIP's external attributes, dropping the setuid, setgid and sticky bits.
fn attributes(mode: u32) -> u32 {
    (mode & !0o7000) << 16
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
