//! Moves files into and out of the sandbox. Except in `anywhere`, a path must stay in one of the sandbox's own directories.

mod anywhere;
pub mod archive;
mod edit;
mod export;
mod read;
mod snapshot;
mod staging;
mod text;
mod upload;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use bytes::Bytes;
use cap_std::fs::{Dir, Metadata, OpenOptions, OpenOptionsExt};
use futures::stream;
use http::{HeaderMap, Response};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use sandbridge_protocol::Failure;
use sandbridge_protocol::guest::{Cause, FILE_SIZE, Refusal, Setup, WORKSPACE};
use tokio::sync::Mutex;

use crate::layout::{Layout, Scratch};
use crate::limits::{Disk, Reservation};
use crate::thread::in_thread;
use crate::web::{self, Body};
pub use anywhere::{read_bytes, write_bytes};
pub use edit::edit;
pub use export::send;
pub use read::read;
pub use snapshot::Snapshots;
pub use upload::{receive, receive_directory};

#[derive(Clone)]
pub struct Workspace {
    /// The directory that paths are relative to.
    root: PathBuf,
    layout: Rc<Layout>,
    disk: Rc<Disk>,
    /// Whether the workspace is a directory of the user's. If so, it does not count toward the disk limit.
    is_users: bool,
    max_file_size: u64,
    /// Whether the workspace can be reached at `/workspace`, perhaps as well as at other paths.
    has_usual_path: bool,
    /// Whether everything that the host had stored for this workspace has been restored.
    pub is_restored: Cell<bool>,
    /// A lock for each file that is being written whole, by its inode.
    writing: RefCell<HashMap<u64, Rc<Mutex<()>>>>,
}

impl Workspace {
    pub fn new(setup: &Setup, layout: Rc<Layout>, disk: Rc<Disk>) -> Self {
        staging::sweep(&layout.workspace);
        Self {
            root: layout.workspace.clone(),
            layout,
            disk,
            is_users: setup.workspace_is_users,
            max_file_size: setup.limits.file,
            has_usual_path: setup.own_tmp,
            is_restored: Cell::new(false),
            writing: RefCell::default(),
        }
    }

    fn root(&self) -> &Path {
        &self.root
    }

    /// The place that a caller's `path` is in: the workspace, or else the sandbox's own `/tmp` or private directory.
    fn holding(&self, path: &str) -> io::Result<Self> {
        let path = without_alias(path);
        let tmp = self.has_usual_path.then_some(Path::new("/tmp"));
        let own_places = [&*self.layout.state, &self.layout.runs].into_iter().chain(tmp);
        let mut holding =
            own_places.filter(|place| path.starts_with(place) && !path.starts_with(&self.root));
        let Some(place) = holding.next() else { return Ok(self.clone()) };
        // A path of the user's machine may begin with /tmp too, and must not be made anew here.
        if !path.parent().is_some_and(Path::is_dir) {
            return Err(io::Error::other(
                "it is outside the workspace, and the sandbox has no such directory",
            ));
        }
        Ok(Self { root: place.to_owned(), is_users: false, ..self.clone() })
    }

    /// Opens the workspace as a handle through which no path, link or `..` can lead outside it.
    fn open(&self) -> io::Result<Dir> {
        std::fs::create_dir_all(self.root())?;
        Dir::open_ambient_dir(self.root(), cap_std::ambient_authority())
    }

    /// Resolves a caller's `path` to one relative to the workspace. The file need not exist.
    fn locate(&self, path: &str) -> io::Result<PathBuf> {
        resolve(&self.root().canonicalize()?, without_alias(path))
    }

    /// Formats `path` for a caller: under `/workspace` if that really exists, and otherwise as a relative path.
    fn shown(&self, path: &Path) -> String {
        let workspace = Path::new(if self.has_usual_path { WORKSPACE } else { "" });
        let root = if self.root == self.layout.workspace { workspace } else { &self.root };
        root.join(path.strip_prefix(".").unwrap_or(path)).display().to_string()
    }

    /// Reserves disk space for `size` bytes that will replace what is at `path`.
    fn reserve(&self, size: u64, path: &Path) -> Result<Option<Reservation<'_>>, Refusal> {
        let replaced = self.open().and_then(|root| root.symlink_metadata(path));
        self.reserve_in(self.is_users, size, replaced.map_or(0, |file| file.len()))
    }

    /// Reserves space for `size` bytes in place of `replaced`. A user's workspace is only checked for room, and gives `None`.
    fn reserve_in(
        &self,
        is_users: bool,
        size: u64,
        replaced: u64,
    ) -> Result<Option<Reservation<'_>>, Refusal> {
        let disk = &self.disk;
        if is_users {
            let full =
                || Refusal::because(Cause::UsersDiskFull, "the user's disk has no room for it");
            return disk.fits_users_workspace(size).then_some(None).ok_or_else(full);
        }
        let room = disk.reserve(size, replaced).map_err(failure)?;
        let full = || Refusal::because(Cause::DiskFull, "the sandbox's disk has no room for it");
        room.map(Some).ok_or_else(full)
    }
}

fn without_alias(path: &str) -> &Path {
    let path = Path::new(path);
    let aliases = [WORKSPACE, "~", "$WORKSPACE"];
    aliases.iter().find_map(|alias| path.strip_prefix(alias).ok()).unwrap_or(path)
}

/// Where `path` really leads, relative to the workspace at `root`.
fn resolve(root: &Path, path: &Path) -> io::Result<PathBuf> {
    let outside = || io::Error::other("it is outside the workspace. Use a command to reach it");
    let path = root.join(path);
    let present = path.ancestors().find(|up| up.symlink_metadata().is_ok()).unwrap_or(root);
    let absent = path.strip_prefix(present).map_err(|_| outside())?;
    let real =
        present.canonicalize().map_err(|_| io::Error::other("it is a link that leads nowhere"))?;
    let inside = real.strip_prefix(root).map_err(|_| outside())?;
    if absent.components().any(|step| step == Component::ParentDir) {
        return Err(io::ErrorKind::NotFound.into());
    }
    Ok(Path::new(".").components().chain(inside.components()).chain(absent.components()).collect())
}

/// Opens a regular file. A pipe or a device is refused without waiting on it.
fn open_file(directory: &Dir, path: &Path) -> io::Result<(File, u64)> {
    let flags = libc::O_NONBLOCK | libc::O_NOCTTY;
    let file = directory.open_with(path, OpenOptions::new().read(true).custom_flags(flags))?;
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::other(if metadata.is_dir() {
            "it is a directory"
        } else {
            "it is not a regular file"
        }));
    }
    Ok((file.into_std(), metadata.len()))
}

/// Lists the entries below `root` that `is_wanted` accepts, each directory before its contents. Links are not followed.
fn walk(
    root: &Dir,
    is_wanted: impl Fn(&Path, &Metadata) -> bool,
) -> io::Result<Vec<(PathBuf, Metadata)>> {
    let mut found = Vec::new();
    let mut unvisited = vec![PathBuf::new()];
    while let Some(directory) = unvisited.pop() {
        // A directory that a background job removes during the walk is skipped.
        let entries = unless_gone(root.read_dir(Path::new(".").join(&directory)));
        let Some(entries) = entries.map_err(at(&directory))? else { continue };
        for entry in entries.flatten() {
            let Ok(metadata) = entry.metadata() else { continue };
            let path = directory.join(entry.file_name());
            if staging::is_ours(&path) || !is_wanted(&path, &metadata) {
                continue;
            }
            if metadata.is_dir() {
                unvisited.push(path.clone());
            }
            found.push((path, metadata));
        }
    }
    found.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
    Ok(found)
}

fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    use io::ErrorKind::{NotADirectory, NotFound};
    match result {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(None),
        result => result.map(Some),
    }
}

/// Makes a function for `map_err` that puts `path` before an error's message.
fn at(path: &Path) -> impl FnOnce(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

#[expect(clippy::needless_pass_by_value, reason = "made for `map_err`")]
fn failure(error: io::Error) -> Failure {
    match error.kind() {
        io::ErrorKind::NotFound => Failure::not_found("there is no such file or directory"),
        io::ErrorKind::FileTooLarge => Failure::too_large(error.to_string()),
        _ if snapshot::is_damage(&error) => Failure::invalid(error.to_string()),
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

fn declared_size(headers: &HeaderMap) -> u64 {
    headers.get(FILE_SIZE).and_then(|size| size.to_str().ok()?.parse().ok()).unwrap_or(0)
}

/// Reads `body` to its end, or a host that is still sending would see a broken connection and not the `refusal`.
async fn refuse_body(mut body: Incoming, refusal: Refusal) -> Refusal {
    while let Some(Ok(_)) = body.frame().await {}
    refusal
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
