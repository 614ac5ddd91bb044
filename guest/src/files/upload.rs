//! Receives a file into `files/` in the workspace: whole, or not at all.

use std::io;
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, OpenOptions};
use http::{Request, Response};
use hyper::body::Incoming;
use sandbridge_protocol::guest::WORKSPACE;
use sandbridge_protocol::{Failure, Token};

use super::{copy_body, failure, open_workspace};
use crate::api::{self, Body};
use crate::sandbox::Sandbox;

pub async fn receive(
    sandbox: &Sandbox,
    name: &str,
    request: Request<Incoming>,
) -> Result<Response<Body>, Failure> {
    let path = Path::new("files").join(name);
    write(sandbox, &path, request).await.map_err(failure)?;
    // Where there is no real `/workspace`, the model is told to use relative paths.
    let workspace = Some(sandbox.layout.workspace.as_path()).filter(|root| *root == WORKSPACE);
    Ok(api::json(&workspace.unwrap_or(Path::new("")).join(path)))
}

async fn write(sandbox: &Sandbox, path: &Path, request: Request<Incoming>) -> io::Result<()> {
    let workspace = open_workspace(sandbox)?;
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
