//! Download links that carry their own proof of having come from an index page.
//!
//! Nothing is remembered, so a page with a hundred thousand links costs no memory. The target is
//! encrypted as well, since some registries keep a credential in its path or query.

use aes_gcm_siv::aead::{Aead, KeyInit, Payload};
use aes_gcm_siv::{Aes256GcmSiv, Nonce};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use sandbridge_protocol::Uuid;
use sandbridge_protocol::guest::Registry;
use sha2::{Digest, Sha256};
use url::Url;

use crate::registries::strip_credentials;

/// What pip appends to a wheel's link to get only its dependencies.
const METADATA: &str = ".metadata";
const KINDS: [(&str, Registry); 3] =
    [("pip", Registry::Pip), ("uv", Registry::Uv), ("npm", Registry::Npm)];

/// Signs and verifies download links. With its cipher, a fixed nonce reveals only which links are equal, and
/// installers' caches need equal links.
#[derive(Clone)]
pub struct Signer(Aes256GcmSiv);

impl Signer {
    pub fn new(secret: Uuid) -> Self {
        Self(Aes256GcmSiv::new(&Sha256::digest(secret.to_string())))
    }

    /// The mirror's path for `url`. It ends in the file's name and hash, which installers read.
    pub fn sign(&self, registry: Registry, mut url: Url) -> Option<String> {
        strip_credentials(&mut url);
        let hash = url.fragment().map(|hash| format!("#{hash}")).unwrap_or_default();
        let (kind, _) = KINDS.into_iter().find(|(_, of)| *of == registry)?;
        let target = Payload { msg: url.as_str().as_bytes(), aad: kind.as_bytes() };
        let sealed = URL_SAFE_NO_PAD.encode(self.0.encrypt(&Nonce::default(), target).ok()?);
        Some(format!("/link/{kind}/{sealed}/{}{hash}", url.path_segments()?.next_back()?))
    }

    pub fn verify(&self, path: &str) -> Option<(Registry, Url)> {
        let ["", "link", kind, sealed, name] = path.split('/').collect::<Vec<_>>()[..] else {
            return None;
        };
        let sealed = Payload { msg: &URL_SAFE_NO_PAD.decode(sealed).ok()?, aad: kind.as_bytes() };
        let target = self.0.decrypt(&Nonce::default(), sealed).ok()?;
        let mut url = Url::parse(str::from_utf8(&target).ok()?).ok()?;
        if name.ends_with(METADATA) && !url.path().ends_with(METADATA) {
            url.set_path(&format!("{}{METADATA}", url.path()));
        }
        Some((KINDS.into_iter().find(|(name, _)| *name == kind)?.1, url))
    }
}

#[test]
fn only_links_that_were_signed_here_are_honoured_and_they_hide_their_targets() {
    let signer = Signer::new(Uuid::random());
    let url = |text: &str| Url::parse(text).unwrap();
    let link = signer
        .sign(Registry::Pip, url("https://me:secret@files.test/KEY/a.whl#sha256=00"))
        .unwrap();
    let path = link.strip_suffix("#sha256=00").unwrap();

    assert_eq!(
        signer.verify(path),
        Some((Registry::Pip, url("https://files.test/KEY/a.whl#sha256=00")))
    );
    let metadata = signer.verify(&format!("{path}.metadata"));
    assert_eq!(
        metadata,
        Some((Registry::Pip, url("https://files.test/KEY/a.whl.metadata#sha256=00")))
    );

    let sealed = path.split('/').nth(3).unwrap();
    assert!(!String::from_utf8_lossy(&URL_SAFE_NO_PAD.decode(sealed).unwrap()).contains("/KEY/"));
    assert_eq!(signer.verify(&path.replace(sealed, &sealed[4..])), None);
    assert_eq!(signer.verify(&path.replace("/pip/", "/npm/")), None);
    assert_eq!(Signer::new(Uuid::random()).verify(path), None);
}
