//! Restores version 1 of the persistent workspace, which is one tar archive.

use std::io::BufReader;

use http::Request;
use hyper::body::Incoming;
use sandbridge_protocol::Failure;

use super::snapshot::{damaged, empty};
use super::{Spool, Workspace, copy_body, failure, in_thread};

pub async fn restore(workspace: &Workspace, request: Request<Incoming>) -> Result<(), Failure> {
    let (head, body) = request.into_parts();
    let restoring = async {
        // There is no size limit, since a workspace that was saved under a higher limit must still open.
        let mut spool = Spool::new(workspace, u64::MAX)?;
        copy_body(&head.headers, body, &mut spool.file).await?;
        let root = workspace.root().to_owned();
        in_thread(move || {
            let mut archive = tar::Archive::new(BufReader::new(spool.into_file()?.0));
            archive.set_preserve_permissions(true);
            archive.unpack(&root).map_err(damaged).inspect_err(|_| empty(&root, &[]))
        })
        .await
    };
    restoring.await.map_err(failure)?;
    workspace.is_restored.set(true);
    Ok(())
}
