//! What a sandbox is told of a registry that its tools use under its real name.

use sandbridge_protocol::guest::HostPattern;
use url::Url;

use super::{is_web, strip_credentials};

/// `address` without its user, password and query. Gives `None` if it is malformed, since a secret could then be anywhere.
pub fn public_address(address: &str) -> Option<Url> {
    let mut url = Url::parse(address.trim_start_matches("sparse+")).ok().filter(is_web)?;
    strip_credentials(&mut url);
    url.set_query(None);
    // A password with a slash or a hash in it is parsed as a path or a fragment, and leaves an `@` there.
    (url.as_str().matches('@').count() == url.path().matches("/@").count()).then_some(url)
}

pub fn host_of(registry: &Url) -> Option<HostPattern> {
    Some(HostPattern { name: registry.host_str()?.to_owned(), port: registry.port() })
}

/// The lines of cargo's settings that make `index` stand in for its built-in registry. Lockfiles do not show it.
pub fn cargo_replacement(index: &Url) -> String {
    let index = serde_json::json!(format!("sparse+{}/", index.as_str().trim_end_matches('/')));
    format!("[source.crates-io]\nreplace-with = \"mirror\"\n[source.mirror]\nregistry = {index}\n")
}
