//! Moves files into and out of the workspace, and nowhere else.

mod export;
mod snapshot;
mod upload;

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use bytes::Bytes;
use cap_std::fs::{Dir, Metadata, OpenOptions, OpenOptionsExt};
use futures::stream;
use http::{HeaderMap, Response};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use sandbridge_protocol::Failure;
use sandbridge_protocol::guest::{FILE_SIZE, Setup};
use tokio::sync::oneshot;

use crate::layout::{Layout, Scratch};
use crate::limits::Disk;
use crate::web::{self, Body};
pub use export::send;
pub use snapshot::{restore, save};
pub use upload::receive;

pub struct Workspace {
    layout: Rc<Layout>,
    /// `None` if it is the user's own directory, which has no limit.
    disk: Option<Rc<Disk>>,
    max_file_size: u64,
    is_restored: Cell<bool>,
}

impl Workspace {
    pub fn new(setup: &Setup, layout: Rc<Layout>, disk: Rc<Disk>) -> Self {
        let disk = (!setup.workspace_is_users).then_some(disk);
        Self { layout, disk, max_file_size: setup.limits.file, is_restored: Cell::new(false) }
    }

    pub fn is_restored(&self) -> bool {
        self.is_restored.get()
    }

    fn root(&self) -> &Path {
        &self.layout.workspace
    }

    /// A handle through which no path, link or `..` leads out of it.
    fn open(&self) -> io::Result<Dir> {
        std::fs::create_dir_all(self.root())?;
        Dir::open_ambient_dir(self.root(), cap_std::ambient_authority())
    }
}

/// Opens a regular file. A pipe or a device is refused without waiting on it.
fn open_file(directory: &Dir, path: &Path) -> io::Result<(File, u64)> {
    let flags = libc::O_NONBLOCK | libc::O_NOCTTY;
    let file = directory.open_with(path, OpenOptions::new().read(true).custom_flags(flags))?;
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file or a directory"));
    }
    Ok((file.into_std(), metadata.len()))
}

/// Everything below `root`, each directory before its contents. Links are not followed.
fn walk(root: &Dir) -> io::Result<Vec<(PathBuf, Metadata)>> {
    let mut found = Vec::new();
    let mut unvisited = vec![PathBuf::new()];
    while let Some(directory) = unvisited.pop() {
        let entries = root.read_dir(Path::new(".").join(&directory)).map_err(at(&directory))?;
        // What a background job removes meanwhile is simply not there.
        for entry in entries.flatten() {
            let Ok(metadata) = entry.metadata() else { continue };
            let path = directory.join(entry.file_name());
            if metadata.is_dir() {
                unvisited.push(path.clone());
            }
            found.push((path, metadata));
        }
    }
    found.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
    Ok(found)
}

/// Names the file that an error is about.
fn at(path: &Path) -> impl FnOnce(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

#[expect(clippy::needless_pass_by_value, reason = "made for `map_err`")]
fn failure(error: io::Error) -> Failure {
    match error.kind() {
        io::ErrorKind::NotFound => Failure::not_found(error.to_string()),
        io::ErrorKind::FileTooLarge => Failure::too_large(error.to_string()),
        _ => Failure::refused(error.to_string()),
    }
}

/// A temporary file that has no name and refuses to grow past a limit.
struct Spool {
    file: File,
    limit: u64,
}

impl Spool {
    fn new(workspace: &Workspace, limit: u64) -> io::Result<Self> {
        let scratch = Scratch::create(&workspace.layout)?;
        Ok(Self { file: File::create_new(scratch.join("spool"))?, limit })
    }

    fn into_file(mut self) -> io::Result<(File, u64)> {
        self.file.rewind()?;
        let size = self.file.metadata()?.len();
        if size > self.limit {
            Err(io::ErrorKind::FileTooLarge.into())
        } else {
            Ok((self.file, size))
        }
    }

    fn is_overfull(file: &File, limit: u64) -> bool {
        file.metadata().is_ok_and(|file| file.len() > limit)
    }
}

/// Copies a request's body to `file`, and checks that all of it came.
async fn copy_body(
    headers: &HeaderMap,
    mut body: Incoming,
    file: &mut impl Write,
) -> io::Result<u64> {
    let mut size = 0;
    while let Some(frame) = body.frame().await {
        let chunk = frame.map_err(io::Error::other)?.into_data().unwrap_or_default();
        file.write_all(&chunk)?;
        size += chunk.len() as u64;
    }
    if headers.get(FILE_SIZE).is_some_and(|promised| *promised == size.to_string()) {
        Ok(size)
    } else {
        Err(io::Error::other("the transfer was cut short"))
    }
}

fn file_response((file, size): (File, u64)) -> Response<Body> {
    const CHUNK: u64 = 128 << 10;
    let mut rest = file.take(size);
    let chunks = std::iter::from_fn(move || {
        let mut chunk = Vec::with_capacity(CHUNK.min(rest.limit()).try_into().ok()?);
        match rest.by_ref().take(CHUNK).read_to_end(&mut chunk) {
            Ok(0) => None,
            read => Some(read.map(|_| Bytes::from(chunk))),
        }
    });
    let mut response = web::streamed(stream::iter(chunks));
    response.headers_mut().insert(FILE_SIZE, size.into());
    response
}

/// Like tokio's `spawn_blocking`, but an error rather than a panic at the limit on processes.
async fn in_thread<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    let (sender, result) = oneshot::channel();
    std::thread::Builder::new().spawn(move || sender.send(work()).is_ok())?;
    result.await.map_err(io::Error::other)?
}
