//! Tells public addresses from private ones.

use std::net::{IpAddr, Ipv4Addr};

use sandbridge_protocol::is_loopback;
use url::Host;

/// Whether `host` is evidently not on the public internet. Names are not resolved.
pub fn is_private<S: AsRef<str>>(host: &Host<S>) -> bool {
    match host {
        Host::Domain(name) => is_loopback(name.as_ref()),
        Host::Ipv4(address) => !is_public((*address).into()),
        Host::Ipv6(address) => !is_public((*address).into()),
    }
}

pub fn is_public(address: IpAddr) -> bool {
    let embedded =
        |high: u16, low: u16| Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)).into();
    match address.to_canonical() {
        IpAddr::V4(address) => !matches!(
            address.octets(),
            [0 | 10 | 127 | 224..=255, ..]
                | [100, 64..=127, ..]
                | [169, 254, ..]
                | [172, 16..=31, ..]
                | [192, 168, ..]
                | [192, 0, 0, _]
        ),
        IpAddr::V6(address) => match address.segments() {
            // NAT64 and 6to4 addresses embed an IPv4 address, so that one is checked.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                is_public(embedded(high, low))
            }
            [first, ..] => (0x2000..0x4000).contains(&first),
        },
    }
}
