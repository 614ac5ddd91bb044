//! The ports on which a sandbox with no network may listen.
//!
//! Seatbelt gives a sandbox no loopback of its own. Leave to use any port would open the user's own servers to it,
//! so it gets a few that nothing else is using.

use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpListener, UdpSocket};
use std::ops::Range;

use sandbridge_protocol::Uuid;
use sandbridge_protocol::guest::OWN_PORTS;

/// Ports that the system never hands out by itself, and that no common server prefers.
const QUIET: Range<u16> = 20_100..21_900;

pub struct Ports {
    pub numbers: Range<u16>,
    /// The first number is held for UDP, which tells other shims that all are taken, and leaves them free for TCP.
    _claim: UdpSocket,
}

impl Ports {
    pub fn claim() -> Option<Self> {
        let firsts = QUIET.step_by(OWN_PORTS.into());
        // The search starts anywhere, so that a new sandbox seldom gets the ports of one that has just ended.
        let start =
            Uuid::random().to_string().bytes().map(usize::from).sum::<usize>() % firsts.len();
        firsts.clone().skip(start).chain(firsts.take(start)).find_map(|first| {
            let claim = UdpSocket::bind((Ipv4Addr::LOCALHOST, first)).ok()?;
            let numbers = first..first + OWN_PORTS;
            (!numbers.clone().any(is_in_use)).then_some(Self { numbers, _claim: claim })
        })
    }
}

/// Each address is tried, since macOS lets one be bound while a server has another.
fn is_in_use(port: u16) -> bool {
    let addresses: [IpAddr; 4] = [
        Ipv4Addr::LOCALHOST.into(),
        Ipv4Addr::UNSPECIFIED.into(),
        Ipv6Addr::LOCALHOST.into(),
        Ipv6Addr::UNSPECIFIED.into(),
    ];
    addresses.into_iter().any(|address| {
        TcpListener::bind((address, port)).is_err_and(|error| error.kind() == ErrorKind::AddrInUse)
    })
}
