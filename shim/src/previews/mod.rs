//! Gives each preview a name and a loopback port of its own, wherever its sandbox is.

mod cookies;
mod site;
mod sources;

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::rc::Rc;

use futures::FutureExt;
use futures::future::join_all;
use sandbridge_protocol::{Backend, Notice, SandboxId, Uuid};
use tokio::net::TcpListener;
use tokio::task::spawn_local;
use tokio_util::task::AbortOnDropHandle;

use crate::router::Router;
use site::Site;
use sources::SessionSources;

const MAX_OPEN: usize = 32;
const MAX_TRIES: usize = 20;

#[derive(Default)]
pub struct Previews {
    /// The previews that are being served, newest first.
    open: RefCell<VecDeque<Open>>,
}

struct Open {
    site: Rc<Site>,
    port: u16,
    serving: AbortOnDropHandle<()>,
}

impl Previews {
    /// Serves the preview `id`, of the sandbox's `port`, and returns its address.
    pub async fn serve(
        &self,
        router: &Router,
        (sandbox, backend): (SandboxId, Backend),
        port: u16,
        id: Uuid,
    ) -> io::Result<String> {
        self.open.borrow_mut().retain(|open| !open.serving.is_finished());
        // An existing site for this port is reused, so that a page that the user has open goes on working.
        if let Some(open) =
            self.open.borrow().iter().find(|it| (&it.site.sandbox, it.port) == (&sandbox, port))
        {
            open.site.id.set(id);
            return Ok(open.site.url());
        }
        let (own_port, listeners) = listen().await?;
        let sources = self.sources_of(&sandbox).unwrap_or_default();
        let site =
            Rc::new(Site::new(router.clone(), sandbox, backend, id, own_port, sources).await);
        let serving =
            join_all(listeners.into_iter().map(|listener| Rc::clone(&site).serve(listener)));
        let url = site.url();
        let serving = AbortOnDropHandle::new(spawn_local(serving.map(drop)));
        let mut open = self.open.borrow_mut();
        open.push_front(Open { site, port, serving });
        open.truncate(MAX_OPEN);
        Ok(url)
    }

    /// The notice of what the pages of `sandbox` have been kept from since the last one, if anything.
    pub fn take_notice(&self, sandbox: &SandboxId) -> Option<Notice> {
        self.sources_of(sandbox)?.take_notice()
    }

    fn sources_of(&self, sandbox: &SandboxId) -> Option<Rc<SessionSources>> {
        let open = self.open.borrow();
        open.iter().find(|it| it.site.sandbox == *sandbox).map(|it| Rc::clone(&it.site.sources))
    }
}

/// Listens on one port of both loopback addresses. A browser may try either for a name under
/// `.localhost`, and would reveal that secret name to another user who listened on the other.
async fn listen() -> io::Result<(u16, Vec<TcpListener>)> {
    for _ in 0..MAX_TRIES {
        let first = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let port = first.local_addr()?.port();
        match TcpListener::bind((Ipv6Addr::LOCALHOST, port)).await {
            Err(error) if error.kind() == io::ErrorKind::AddrInUse => {}
            // Any other error means that nobody can listen on IPv6 loopback, so IPv4 alone is safe.
            second => return Ok((port, [first].into_iter().chain(second).collect())),
        }
    }
    Err(io::ErrorKind::AddrInUse.into())
}
