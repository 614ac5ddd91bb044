//! The names by which a machine reaches itself.

use std::net::IpAddr;

/// Whether `host`, a name or an address as a URL writes it, is this machine's loopback. Nothing is resolved.
pub fn is_loopback(host: &str) -> bool {
    if let Ok(address) = host.trim_matches(['[', ']']).parse::<IpAddr>() {
        return address.to_canonical().is_loopback();
    }
    // RFC 6761 sets aside every name under `localhost`.
    let top_level = host.trim_end_matches('.').rsplit('.').next();
    top_level.is_some_and(|label| label.eq_ignore_ascii_case("localhost"))
}

#[test]
fn look_alikes_are_not_loopback() {
    for host in ["localhost", "a.LOCALHOST.", "127.0.0.2", "[::1]", "::1", "[::ffff:127.0.0.1]"] {
        assert!(is_loopback(host), "{host}");
    }
    for host in ["localhost.test", "127.0.0.1.test", "notlocalhost", "10.0.0.1", ""] {
        assert!(!is_loopback(host), "{host}");
    }
}
