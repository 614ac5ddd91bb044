//! The one port through which code reaches its host: the package mirror, and the proxy.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::rc::Rc;
use std::time::Duration;

use futures::FutureExt;
use http::Request;
use hyper::body::Incoming;
use sandbridge_protocol::guest::{self as wire, GuestEvent, Setup};
use tokio::task::spawn_local;
use tokio::time::timeout;

use super::proxy::Proxy;
use super::{Asks, Carrier, Mirror, trust};
use crate::runs::{Events, Runs};
use crate::web;

/// How long an `Endpoint::Asks` request stays open after the last run, so that a burst of calls needs only one.
const LINGER: Duration = Duration::from_secs(2);

/// The server on the sandbox's loopback port, which is both the package mirror and the proxy.
pub struct Loopback {
    pub port: u16,
    pub mirror: Rc<Mirror>,
    pub java_key_store: Option<Vec<u8>>,
    asks: Rc<Asks>,
    runs: Rc<Runs>,
}

impl Loopback {
    /// Starts the server, and adds the proxy's environment variables to `setup`.
    pub fn start(setup: &mut Setup, asks: Rc<Asks>, runs: Rc<Runs>) -> io::Result<Rc<Self>> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, setup.mirror_port))?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        let mirror = Rc::new(Mirror::new(address, setup, Rc::clone(&asks), Rc::clone(&runs)));
        let proxy = Proxy::new(setup, Rc::clone(&mirror), Rc::clone(&asks))?;
        proxy.iter().try_for_each(|proxy| proxy.announce(address, setup))?;
        let has_hosts =
            proxy.is_some() && setup.proxy.as_ref().is_some_and(wire::Proxy::may_have_hosts);
        asks.may_have_hosts.set(has_hosts);
        let java_key_store = proxy.as_ref().map(|it| trust::java_key_store(&it.authority));
        let serving = Rc::clone(&mirror);
        let handle = move |request: Request<Incoming>| match &proxy {
            // A request that is meant for the proxy has the destination host in its target.
            // The mirror's have only a path.
            Some(proxy)
                if request.uri().authority().is_some_and(|to| *to != *address.to_string()) =>
            {
                Rc::clone(proxy).handle(request).boxed_local()
            }
            _ => Rc::clone(&serving).relay(request).boxed_local(),
        };
        spawn_local(web::serve_http1(listener.try_into()?, handle));
        Ok(Rc::new(Self { port: address.port(), mirror, java_key_store, asks, runs }))
    }

    /// Delivers asks through `events` between calls, for as long as any process could make one.
    pub async fn carry(self: Rc<Self>, events: Events) {
        self.asks.add(Carrier { listener: events.listener(), run: None, takes_packages: true });
        while timeout(LINGER, events.abandoned()).await.is_err() {
            let is_needed = self.mirror.is_open()
                || self.asks.may_have_hosts.get() && self.runs.has_any_process();
            if self.runs.idle_for() >= LINGER && !is_needed {
                return events.send(GuestEvent::Ready { is_running: false });
            }
        }
    }
}
