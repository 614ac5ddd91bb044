//! Makes the code's programs trust the sandbox's certificate authority.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use sandbridge_protocol::guest::{GivenFile, Setup, trust};
use serde_json::json;

use super::authority::Authority;

#[rustfmt::skip]
const VARIABLES: [&str; 9] = [
    "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS",
    "CARGO_HTTP_CAINFO", "DENO_CERT", "AWS_CA_BUNDLE",
];

/// Adds the files and variables that name `authority` to `setup`. With `has_network`, the usual authorities stay.
pub fn announce(authority: &Authority, has_network: bool, setup: &mut Setup) {
    let mut trusted = authority.pem();
    if has_network {
        trusted.extend(trust::SYSTEM_BUNDLES.iter().find_map(|path| fs::read_to_string(path).ok()));
        let is_trust =
            |file: &&GivenFile| file.variables.iter().any(|it| VARIABLES.contains(&&**it));
        trusted.extend(setup.files.iter().filter(is_trust).map(|file| format!("\n{}", file.text)));
    }
    let bundle = format!("{}/{}", setup.state, trust::BUNDLE);
    let policy = json!({"CACertificates": [BASE64_STANDARD.encode(authority.der())]});
    setup.files.extend([
        GivenFile::new(trust::BUNDLE, trusted),
        GivenFile::new(trust::FOR_CHROMIUM, policy.to_string()),
        GivenFile {
            variables: vec!["SYSTEM_WGETRC".to_owned()],
            ..GivenFile::new("real/wgetrc", format!("ca_certificate = {bundle}\n"))
        },
    ]);
    setup.env.extend(VARIABLES.map(|name| (name.to_owned(), bundle.clone())));
}

/// A key store in Java's JKS format that holds only `authority`.
/// Its closing digest is left blank, since Java checks that only when it is given a password.
pub fn java_key_store(authority: &Authority) -> Vec<u8> {
    let text = |text: &str| [&[0, u8::try_from(text.len()).unwrap_or(0)], text.as_bytes()].concat();
    let length = u32::try_from(authority.der().len()).unwrap_or(0);
    // The magic number, the version, the count of entries, and the tag of a trusted certificate.
    let head = [0xFEED_FEED_u32, 2, 1, 2].map(u32::to_be_bytes).concat();
    let date = [0; 8];
    [
        &head,
        &text("sandbox")[..],
        &date,
        &text("X.509"),
        &length.to_be_bytes(),
        authority.der(),
        &[0; 20],
    ]
    .concat()
}
