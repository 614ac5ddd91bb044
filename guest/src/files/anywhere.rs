//! Reads and writes a whole file at any path, as the code itself could, with the system's own errors.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::rc::Rc;

use http::{Request, Response};
use hyper::body::Incoming;
use sandbridge_protocol::guest::{FILE_SIZE, Refusal};
use sandbridge_protocol::{Failure, ReadBytes};
use tokio::sync::Mutex;

use super::{Workspace, copy_body, declared_size, failure, file_response, refuse_body};
use crate::system_error::system_error;
use crate::web::{Body, reply};

/// A file that claims to be no larger than this is read to its end first. Those in `/proc` and `/sys` misstate their size.
const SMALL: u64 = 64 << 10;
const MAX_MISSTATED: u64 = 16 << 20;

pub fn read_bytes(
    ours: &Workspace,
    ReadBytes { path, max_size }: &ReadBytes,
) -> Result<Response<Body>, Failure> {
    let of_system = |error| system_error(&error, path);
    let (file, size) =
        open(&ours.root().join(path), File::options().read(true)).map_err(of_system)?;
    if size > ours.max_file_size {
        return Err(failure(io::ErrorKind::FileTooLarge.into()));
    }
    let too_large = || of_system(io::Error::from_raw_os_error(libc::EFBIG));
    let limit = max_size.unwrap_or(u64::MAX);
    if size > SMALL {
        return (size <= limit).then(|| file_response((file, size))).ok_or_else(too_large);
    }
    let mut bytes = Vec::new();
    if file.take(MAX_MISSTATED + 1).read_to_end(&mut bytes).map_err(of_system)? as u64
        > limit.min(MAX_MISSTATED)
    {
        return Err(too_large());
    }
    let size = bytes.len();
    let mut response = reply(http::StatusCode::OK, bytes);
    response.headers_mut().insert(FILE_SIZE, size.into());
    Ok(response)
}

/// Writes the file in place, as code would, so that its links, its mode and its watchers stay.
pub async fn write_bytes(
    ours: &Workspace,
    path: &str,
    request: Request<Incoming>,
) -> Result<(), Refusal> {
    let (head, body) = request.into_parts();
    let of_system = |error| system_error(&error, path);
    let place = ours.root().join(path);
    let opening = || {
        let is_users = ours.is_users && place.starts_with(ours.root());
        let replaced = place.metadata().map_or(0, |file| file.len());
        let room = ours.reserve_in(is_users, declared_size(&head.headers), replaced).map_err(
            |refusal| Refusal {
                failure: of_system(io::Error::from_raw_os_error(libc::ENOSPC)),
                ..refusal
            },
        )?;
        Ok::<_, Refusal>((create(&place).map_err(of_system)?, room))
    };
    let (mut file, _room) = match opening() {
        Ok(opened) => opened,
        Err(refusal) => return Err(refuse_body(body, refusal).await),
    };
    let lock = ours.lock_for(&file).map_err(of_system)?;
    let _turn = lock.lock().await;
    // It is emptied first, so that a transfer which is cut short cannot leave a mixture of old and new.
    file.set_len(0).map_err(of_system)?;
    Ok(copy_body(&head.headers, body, &mut file).await.map(drop).map_err(of_system)?)
}

impl Workspace {
    /// The lock by which writes to one file take turns, so that they are not mixed.
    fn lock_for(&self, file: &File) -> io::Result<Rc<Mutex<()>>> {
        let mut writing = self.writing.borrow_mut();
        writing.retain(|_, lock| Rc::strong_count(lock) > 1);
        Ok(Rc::clone(writing.entry(file.metadata()?.ino()).or_default()))
    }
}

fn create(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    options.write(true).create(true);
    let opened = open(path, &mut options).or_else(|error| match (error.kind(), path.parent()) {
        (io::ErrorKind::NotFound, Some(parent)) => {
            fs::create_dir_all(parent).and_then(|()| open(path, &mut options))
        }
        _ => Err(error),
    });
    Ok(opened?.0)
}

/// Opens a regular file, and gives its size. A pipe or a device is refused without waiting on it.
fn open(path: &Path, options: &mut OpenOptions) -> io::Result<(File, u64)> {
    let file = options.custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)?;
    let metadata = file.metadata()?;
    let errno = if metadata.is_dir() {
        libc::EISDIR
    } else if !metadata.is_file() {
        libc::EINVAL
    } else if metadata.nlink() == 0 || is_of_a_process(&file) {
        libc::EACCES
    } else {
        return Ok((file, metadata.len()));
    };
    Err(io::Error::from_raw_os_error(errno))
}

/// Whether `file` is one of a process's in `/proc`. The guest can open its own there, such as its memory, and code must
/// not reach those by planting a link. Its unnamed files are refused for the same reason.
fn is_of_a_process(file: &File) -> bool {
    let real = fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd())).unwrap_or_default();
    real.to_string_lossy()
        .strip_prefix("/proc/")
        .is_some_and(|rest| rest.starts_with(|it: char| it.is_ascii_digit()))
}
