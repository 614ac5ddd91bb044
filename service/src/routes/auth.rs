//! The bearer check.

use http::HeaderMap;
use http::header::AUTHORIZATION;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

/// Digests of the accepted `Authorization` headers. Being of one length, they hide the secret's.
#[derive(Default)]
pub struct Secrets(Vec<(&'static str, [u8; 32])>);

impl Secrets {
    /// Reads both secrets through `variable`. One that is blank admits nobody.
    pub fn read(variable: impl Fn(&str) -> Option<String>) -> Self {
        let names = [("current", "BRIDGE_SECRET"), ("previous", "BRIDGE_SECRET_PREVIOUS")];
        let digests = names.into_iter().filter_map(|(label, name)| {
            let secret = variable(name).filter(|secret| !secret.trim().is_empty())?;
            Some((label, Sha256::digest(format!("Bearer {}", secret.trim())).into()))
        });
        Self(digests.collect())
    }

    pub fn has_current(&self) -> bool {
        self.0.iter().any(|(label, _)| *label == "current")
    }

    /// Which secret the request carries.
    pub(super) fn admit(&self, headers: &HeaderMap) -> Option<&'static str> {
        let offered = Sha256::digest(headers.get(AUTHORIZATION)?.as_bytes());
        self.0.iter().find(|(_, digest)| digest.ct_eq(&offered).into()).map(|(label, _)| *label)
    }
}

#[test]
fn a_blank_secret_admits_nobody() {
    let admit = |current: &str, header: &'static str| {
        let secrets = Secrets::read(|name| (name == "BRIDGE_SECRET").then(|| current.to_owned()));
        secrets.admit(&HeaderMap::from_iter([(AUTHORIZATION, header.try_into().unwrap())]))
    };
    assert_eq!(admit("key\n", "Bearer key"), Some("current"));
    assert_eq!(admit("key", "bearer key"), None);
    assert_eq!(admit("", "Bearer "), None);
    assert_eq!(admit(" ", "Bearer "), None);
}
