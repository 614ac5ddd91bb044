//! Receives a file into `files/` in the workspace: whole, or not at all.

use std::io;
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, OpenOptions};
use http::{Request, Response};
use hyper::body::Incoming;
use sandbridge_protocol::Token;
use sandbridge_protocol::guest::{Cause, FILE_SIZE, Refusal, WORKSPACE};

use super::{Workspace, copy_body, failure};
use crate::web::{self, Body};

pub async fn receive(
    ours: &Workspace,
    name: &str,
    request: Request<Incoming>,
) -> Result<Response<Body>, Refusal> {
    let path = Path::new("files").join(name);
    let size = request.headers().get(FILE_SIZE).and_then(|size| size.to_str().ok()?.parse().ok());
    let replaced =
        ours.open().and_then(|root| root.symlink_metadata(&path)).map_or(0, |file| file.len());
    let room = ours.disk.as_ref().map(|disk| disk.reserve(size.unwrap_or(0), replaced));
    let room = room.transpose().map_err(failure)?;
    if let Some(None) = room {
        // A host that is still sending would see a broken connection instead of our refusal.
        let (head, body) = request.into_parts();
        let _ = copy_body(&head.headers, body, &mut io::sink()).await;
        return Err(Refusal::because(Cause::DiskFull, "the sandbox's disk has no room for it"));
    }
    write(ours, &path, request).await.map_err(failure)?;
    // Where there is no real `/workspace`, the model is told to use relative paths.
    let workspace = Some(ours.root()).filter(|root| *root == WORKSPACE);
    Ok(web::json(&workspace.unwrap_or(Path::new("")).join(path)))
}

async fn write(ours: &Workspace, path: &Path, request: Request<Incoming>) -> io::Result<()> {
    let workspace = ours.open()?;
    workspace.create_dir_all(path.parent().unwrap_or(path))?;
    let partial = Partial(&workspace, path.with_file_name(format!(".{}.part", Token::random())));
    let mut file =
        workspace.open_with(&partial.1, OpenOptions::new().write(true).create_new(true))?;
    let (head, body) = request.into_parts();
    copy_body(&head.headers, body, &mut file).await?;
    // Renaming replaces a link or a pipe of that name instead of writing through it.
    workspace.rename(&partial.1, &workspace, path)
}

/// Removes an unfinished file, also when the request is dropped.
struct Partial<'a>(&'a Dir, PathBuf);

impl Drop for Partial<'_> {
    fn drop(&mut self) {
        let _ = self.0.remove_file(&self.1);
    }
}
