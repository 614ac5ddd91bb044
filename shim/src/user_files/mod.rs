//! What a call needs of the user's machine: uploads by path, exports as links and copies, and previews.

mod allowed;
mod keys;
mod pack;
mod staged;

use std::cell::RefCell;
use std::collections::VecDeque;
use std::future::pending;
use std::io;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sandbridge_protocol::{
    Action, Backend, Failure, Notice, NoticeKind, Outcome, SandboxKey, Uuid,
};
use sandbridge_service::routes::Secrets;
use sandbridge_service::{Emitter, ReceivedCall, Store};
use tokio::net::TcpListener;
use tokio::sync::OnceCell;
use tokio::task::spawn_local;

use crate::blobs::write_file;
use crate::kept::EXPORTS;
use crate::previews::Previews;
use crate::router::Router;
use crate::{body, bridge, server};
use allowed::Allowed;
use staged::Staged;

pub struct UserFiles {
    router: Router,
    allowed: Allowed,
    previews: Previews,
    /// The origin of the server for local sandboxes' links. That server starts when the first link is needed.
    origin: OnceCell<String>,
    /// The directories of copied exports, oldest first, each with its size.
    copies: RefCell<VecDeque<(PathBuf, u64)>>,
}

impl UserFiles {
    pub fn new(router: &Router) -> Result<Self> {
        let allowed = Allowed::new(&router.machine.config.mcp.upload_dir)?;
        Ok(Self {
            router: router.clone(),
            allowed,
            previews: Previews::default(),
            origin: OnceCell::new(),
            copies: RefCell::default(),
        })
    }

    /// Sends any call on to the router, with whatever it needs from this machine or leaves on it.
    pub async fn route(
        &self,
        mut received: ReceivedCall,
        emitter: &Emitter,
    ) -> Result<Outcome, Failure> {
        if let Action::Preview(preview) = &mut received.call.action {
            let port = preview.port;
            let id = *preview.id.insert(Uuid::random());
            let sandbox = received.call.sandbox.clone();
            let mut outcome = emitter.relay(self.router.call(received)).await?;
            let place = (sandbox, outcome.backend.unwrap_or(Backend::Bridge));
            let url = self.previews.serve(&self.router, place, port, id).await;
            outcome.url = Some(
                url.map_err(|error| Failure::refused(format!("it cannot be served: {error}")))?,
            );
            return Ok(outcome);
        }
        let sandbox = received.key();
        let mut staged = Staged::new(&self.router);
        if let Action::Upload(upload) = &mut received.call.action {
            staged.add_all(&received.local_paths, upload, &self.allowed).await?;
        }
        let mut outcome = emitter.relay(self.router.call(received)).await?;
        outcome.notices.append(&mut staged.notices);
        outcome.notices.extend(self.previews.take_notice(&sandbox.id));
        if outcome.url.as_ref().is_some_and(|url| url.starts_with('/')) {
            let origin = self.origin.get_or_try_init(|| self.serve_links()).await;
            let origin = origin
                .map_err(|error| Failure::refused(format!("links cannot be served: {error}")))?;
            Store::publish(&mut outcome, origin);
        }
        match self.copy_export(&sandbox, outcome.url.as_deref().unwrap_or_default()).await {
            Ok(path) => outcome.path = path,
            Err(error) => {
                let message =
                    format!("No copy was made on this machine ({error:#}). Use the link.");
                outcome.notices.push(Notice::new(NoticeKind::Hint, message));
            }
        }
        Ok(outcome)
    }

    async fn serve_links(&self) -> io::Result<String> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let origin = format!("http://{}", listener.local_addr()?);
        let bridge = bridge::over(&self.router, Secrets::default());
        spawn_local(server::serve(listener, bridge, pending::<()>()));
        Ok(origin)
    }

    /// Copies an exported file to the user's machine and returns its path, or `None` if `url` is not an export's.
    /// Copies last as long as their session, but this shim's oldest are deleted to stay within one sandbox's disk limit.
    async fn copy_export(&self, sandbox: &SandboxKey, url: &str) -> Result<Option<String>> {
        let Some((key, name)) = Store::download_of(url) else { return Ok(None) };
        let store = &self.router.store;
        let body = if let Some(blob) = store.blobs.get(&key).await? {
            blob.body
        } else {
            body::received(self.router.remote.connection.client()?.download(url).await?.into())
        };
        let machine = &self.router.machine;
        let lasting = machine.kept_sessions()?.and_then(|disk| disk.exports_of(sandbox));
        let directory =
            lasting.unwrap_or_else(|| machine.root.join(EXPORTS)).join(Uuid::random().to_string());
        // Only the name's last part is used, since a bridge chose it and it could hold a path.
        let path = directory.join(Path::new(&name).file_name().context("the export has no name")?);
        std::fs::create_dir_all(&directory)?;
        let written = write_file(&directory, body.at_most(store.settings.max_file_size.0)).await?;
        let size = written.metadata()?.len();
        written.persist(&path)?;
        let mut copies = self.copies.borrow_mut();
        while copies.iter().map(|(_, size)| size).sum::<u64>() + size > store.settings.max_disk.0
            && let Some((oldest, _)) = copies.pop_front()
        {
            let _ = std::fs::remove_dir_all(oldest);
        }
        copies.push_back((directory, size));
        Ok(Some(path.display().to_string()))
    }
}
