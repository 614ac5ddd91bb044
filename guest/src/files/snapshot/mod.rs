//! Snapshots of a sandbox's files, for forks, checkpoints and hosts whose disks do not last.
//!
//! A snapshot holds the changes since its parent, or everything. The host stores them without reading them.

mod batch;
mod capture;
mod checkpoint;
mod format;
mod restore;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use cap_std::fs::Dir;
use http::{Request, Response};
use hyper::body::Incoming;
use sandbridge_protocol::Failure;
use sandbridge_protocol::guest::{self as wire, CHANGES, PARENT};
use tokio::sync::Mutex;

use super::{Spool, Workspace, copy_body, failure, file_response, in_thread};
use crate::dir_tree;
use crate::layout::{Layout, REMADE};
use crate::process::Processes;
use crate::web::Body;
use capture::{Capture, Captured};
use restore::Restoration;

/// What each directory tree held at one snapshot.
type Index = Arc<[format::Contents]>;

pub struct Snapshots {
    layout: Rc<Layout>,
    processes: Rc<Processes>,
    workspace_is_users: bool,
    memory: Mutex<Memory>,
}

/// What the guest remembers of the snapshots that it has taken or restored.
#[derive(Default)]
struct Memory {
    /// The snapshots that the host may still name as a parent, by id. Each has the id of the first in its chain.
    known: HashMap<u64, (u64, Index)>,
    latest: Index,
    /// The restore that is under way, with the ids of the first and the last snapshot applied.
    restoring: Option<(Restoration, u64, u64)>,
}

impl Snapshots {
    pub fn new(layout: Rc<Layout>, processes: Rc<Processes>, workspace_is_users: bool) -> Self {
        Self { layout, processes, workspace_is_users, memory: Mutex::default() }
    }

    pub async fn take(
        &self,
        ours: &Workspace,
        request: wire::Capture,
    ) -> Result<Response<Body>, Failure> {
        let mut memory = self.memory.lock().await;
        let parent = request.parent.and_then(|id| Some((id, memory.known.get(&id)?.clone())));
        let (parent_id, (first, parent)) = match parent {
            Some((id, (first, index))) => (Some(id), (first, Some(index))),
            None => (None, (request.id, None)),
        };
        let capture = Capture {
            parent,
            latest: Arc::clone(&memory.latest),
            ..self.plan(request.is_whole_session, request.limit)
        };
        let (Captured { index, changes, .. }, file) =
            self.capture(ours, capture).await.map_err(failure)?;
        let mut response = file_response(file);
        response.headers_mut().insert(CHANGES, changes.into());
        response.headers_mut().extend(parent_id.map(|id| (name(PARENT), id.into())));
        memory.known.retain(|id, _| *id == first || Some(*id) == parent_id);
        memory.known.insert(request.id, (first, Arc::clone(&index)));
        memory.latest = index;
        Ok(response)
    }

    /// Takes a snapshot of the whole session, for a fork. It is not remembered, so no other can build on it.
    pub async fn copy(&self, ours: &Workspace, limit: u64) -> Result<Response<Body>, Failure> {
        Ok(file_response(self.capture(ours, self.plan(true, limit)).await.map_err(failure)?.1))
    }

    pub async fn restore(
        &self,
        ours: &Workspace,
        id: u64,
        request: Request<Incoming>,
    ) -> Result<(), Failure> {
        let mut memory = self.memory.lock().await;
        let roots = self.roots();
        let (head, body) = request.into_parts();
        let restoring = async {
            // There is no size limit, since a snapshot that was saved under a higher limit must still open.
            let mut spool = Spool::new(ours, u64::MAX)?;
            copy_body(&head.headers, body, &mut spool.file).await?;
            let (file, _) = spool.into_file()?;
            let (mut restoration, first, _) = memory.restoring.take().unwrap_or_default();
            let (restoration, is_first) = in_thread(move || {
                let is_first = restoration.apply(&roots, file);
                let is_first = is_first.inspect_err(|_| restoration.undo(&roots))?;
                Ok((restoration, is_first))
            })
            .await?;
            if is_first {
                memory.known = [(id, (id, restoration.trees.as_slice().into()))].into();
            }
            memory.restoring = Some((restoration, if is_first { id } else { first }, id));
            Ok(())
        };
        restoring.await.map_err(failure)
    }

    pub async fn finish_restoring(&self) -> Result<(), Failure> {
        let mut memory = self.memory.lock().await;
        let roots = self.roots();
        let origin = self.origin();
        let Some((mut restoration, first, last)) = memory.restoring.take() else { return Ok(()) };
        let finishing = in_thread(move || {
            let finished = restoration.finish(&roots, &origin);
            finished.map_err(damaged).inspect_err(|_| restoration.undo(&roots))?;
            Ok(Index::from(restoration.trees))
        });
        let index = finishing.await.map_err(failure)?;
        memory.known.insert(last, (first, Arc::clone(&index)));
        memory.latest = index;
        Ok(())
    }

    fn plan(&self, is_whole_session: bool, limit: u64) -> Capture {
        let mut roots = self.roots();
        roots.truncate(if is_whole_session { 2 } else { 1 });
        let trees = self.processes.trees().into_iter().filter(|tree| tree.has_run_code.get());
        let processes = trees.flat_map(|tree| tree.living()).map(|it| it.id).collect();
        Capture {
            roots,
            origin: self.origin(),
            parent: None,
            latest: Index::default(),
            limit,
            processes,
        }
    }

    /// Writes a snapshot. If the code was changing files meanwhile, it is paused for a second try, so that a database
    /// is saved in a state that a crash could have left.
    async fn capture(
        &self,
        ours: &Workspace,
        capture: Capture,
    ) -> io::Result<(Captured, (File, u64))> {
        let capture = Arc::new(capture);
        let attempt = async || {
            let spool = Spool::new(ours, capture.limit)?;
            let capture = Arc::clone(&capture);
            in_thread(move || Ok((capture.write(&spool.file)?, spool.into_file()?))).await
        };
        match attempt().await {
            Err(error) if error.kind() == io::ErrorKind::FileTooLarge => Err(error),
            sharp @ Ok((Captured { is_blurred: false, .. }, _)) => sharp,
            _ => {
                let _paused = self.processes.pause();
                attempt().await
            }
        }
    }

    fn roots(&self) -> Vec<Root> {
        vec![
            Root { path: self.layout.workspace.clone(), left_out: Vec::new() },
            Root { path: self.layout.state.clone(), left_out: REMADE.into() },
        ]
    }

    fn origin(&self) -> PathBuf {
        self.layout.state.parent().map(Path::to_owned).unwrap_or_default()
    }
}

fn name(header: &'static str) -> http::HeaderName {
    http::HeaderName::from_static(header)
}

/// A directory that snapshots cover, with the names in it that they leave out.
struct Root {
    path: PathBuf,
    left_out: Vec<&'static str>,
}

impl Root {
    fn open(&self) -> io::Result<Dir> {
        std::fs::create_dir_all(&self.path)?;
        Dir::open_ambient_dir(&self.path, cap_std::ambient_authority())
    }

    fn leaves_out(&self, path: &Path) -> bool {
        self.left_out.iter().any(|name| path == Path::new(name))
    }

    fn empty(&self) {
        empty(&self.path, &self.left_out);
    }
}

/// Removes everything in `directory` except the names in `spared`.
pub(super) fn empty(directory: &Path, spared: &[&str]) {
    for entry in directory.read_dir().into_iter().flatten().flatten() {
        if spared.iter().all(|name| entry.file_name() != *name) {
            let _ = dir_tree::remove(&entry.path());
        }
    }
}

fn remove_any(root: &Dir, name: &Path) -> io::Result<()> {
    if root.symlink_metadata(name)?.is_dir() {
        root.remove_dir_all(name)
    } else {
        root.remove_file(name)
    }
}

/// An error that is the fault of the stored data, so that trying again would not help.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
struct Damage(io::Error);

/// Marks `error` as `Damage` if its kind points to bad data.
/// A full or failing disk is not damage, and must not cause a good copy to be set aside.
pub(super) fn damaged(error: io::Error) -> io::Error {
    use io::ErrorKind as Kind;
    match error.kind() {
        Kind::InvalidData
        | Kind::InvalidInput
        | Kind::InvalidFilename
        | Kind::UnexpectedEof
        | Kind::NotFound
        | Kind::AlreadyExists
        | Kind::NotADirectory
        | Kind::IsADirectory
        | Kind::PermissionDenied
        | Kind::Other => io::Error::other(Damage(error)),
        _ => error,
    }
}

pub(super) fn is_damage(error: &io::Error) -> bool {
    error.get_ref().is_some_and(<dyn std::error::Error + Send + Sync>::is::<Damage>)
}
