//! Gives each preview a loopback port of its own, wherever its sandbox is.

mod site;

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io;
use std::net::Ipv4Addr;
use std::rc::Rc;

use sandbridge_protocol::{Backend, SandboxId, Token};
use tokio::net::TcpListener;
use tokio::task::spawn_local;
use tokio_util::task::AbortOnDropHandle;

use crate::router::Router;
use site::Site;

const MAX_OPEN: usize = 32;

#[derive(Default)]
pub struct Previews {
    /// Newest first.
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
        id: Token,
    ) -> io::Result<String> {
        self.open.borrow_mut().retain(|open| !open.serving.is_finished());
        // A page that the user has open goes on working.
        if let Some(open) =
            self.open.borrow().iter().find(|it| (&it.site.sandbox, it.port) == (&sandbox, port))
        {
            open.site.id.set(id);
            return Ok(open.site.url());
        }
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let site =
            Rc::new(Site::new(router.clone(), sandbox, backend, id, listener.local_addr()?.port()));
        let (url, serving) =
            (site.url(), AbortOnDropHandle::new(spawn_local(Rc::clone(&site).serve(listener))));
        let mut open = self.open.borrow_mut();
        open.push_front(Open { site, port, serving });
        open.truncate(MAX_OPEN);
        Ok(url)
    }
}
