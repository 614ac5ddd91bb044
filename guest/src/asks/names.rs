//! A name server that leads every name to the proxy, so that a program needs no setting. No lookup leaves the sandbox.
//!
//! Even a name that is not allowed leads there, since only a request's path shows whether it is a package's download.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::net::{Ipv4Addr, SocketAddr};
use std::rc::Rc;
use std::{fs, io};

use sandbridge_protocol::guest::RESOLV_CONF;
use simple_dns::rdata::RData;
use simple_dns::{CLASS, Packet, PacketFlag, QTYPE, RCODE, ResourceRecord, TYPE};
use tokio::net::{TcpListener, UdpSocket};
use tokio::task::spawn_local;

use super::direct::is_local;
use super::proxy::Proxy;
use crate::web;

const PORT: u16 = 53;
/// The address that names lead to. It is not that of `localhost`, whose ports are the code's own.
const ADDRESS: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 2);
const WEB_PORTS: [u16; 2] = [80, 443];

pub struct NameServer {
    socket: UdpSocket,
    proxy: Rc<Proxy>,
    /// The ports of [`ADDRESS`] that are open. Each is opened on first need, so that the code's own servers can have it.
    ports: RefCell<BTreeSet<u16>>,
}

impl NameServer {
    /// Fails if this user may not have a port as low as that of DNS.
    pub fn start(proxy: Rc<Proxy>) -> io::Result<()> {
        let socket = std::net::UdpSocket::bind((Ipv4Addr::LOCALHOST, PORT))?;
        socket.set_nonblocking(true)?;
        // This is for the Worker's containers. Elsewhere the file is read-only, and says so already.
        let _ = fs::write("/etc/resolv.conf", RESOLV_CONF);
        let server = Rc::new(Self { socket: socket.try_into()?, proxy, ports: RefCell::default() });
        spawn_local(async move {
            let mut query = [0; 512];
            loop {
                if let Ok((length, asker)) = server.socket.recv_from(&mut query).await {
                    spawn_local(Rc::clone(&server).answer(query[..length].to_vec(), asker));
                }
            }
        });
        Ok(())
    }

    async fn answer(self: Rc<Self>, query: Vec<u8>, asker: SocketAddr) -> Option<usize> {
        let query = Packet::parse(&query).ok()?;
        let question = query.questions.first()?;
        let mut reply = Packet::new_reply(query.id());
        reply.set_flags(
            PacketFlag::AUTHORITATIVE_ANSWER
                | PacketFlag::RECURSION_DESIRED
                | PacketFlag::RECURSION_AVAILABLE,
        );
        reply.questions.push(question.clone());
        if question.qtype == QTYPE::TYPE(TYPE::A) {
            match self.address_of(&question.qname.to_string().to_ascii_lowercase()).await {
                Some(address) => {
                    let record = ResourceRecord::new(
                        question.qname.clone(),
                        CLASS::IN,
                        0,
                        RData::A(address.into()),
                    );
                    reply.answers.push(record);
                }
                None => *reply.rcode_mut() = RCODE::NameError,
            }
        }
        self.socket.send_to(&reply.build_bytes_vec().ok()?, asker).await.ok()
    }

    async fn address_of(&self, name: &str) -> Option<Ipv4Addr> {
        if is_local(name) {
            return Some(Ipv4Addr::LOCALHOST);
        }
        let allowed = self.proxy.asks.ports_of(name).await;
        // Programs try names such as `wpad` of their own accord.
        if allowed.is_empty() && !name.contains('.') {
            return None;
        }
        if allowed.is_empty() {
            self.proxy.asks.expect_request(name, 443);
        }
        for port in allowed.into_iter().chain(WEB_PORTS) {
            // This fails if a server of the code's has the port on every address. The next lookup tries again.
            let _ = self.listen(port);
        }
        Some(ADDRESS)
    }

    fn listen(&self, port: u16) -> io::Result<()> {
        if self.ports.borrow().contains(&port) {
            return Ok(());
        }
        let listener = std::net::TcpListener::bind((ADDRESS, port))?;
        listener.set_nonblocking(true)?;
        let proxy = Rc::clone(&self.proxy);
        let serve = move |socket| Rc::clone(&proxy).serve(socket, None, port);
        spawn_local(web::accept_each(TcpListener::from_std(listener)?, serve));
        self.ports.borrow_mut().insert(port);
        Ok(())
    }
}
