//! Download links that carry their own proof of having come from an index page.
//!
//! Nothing is remembered, so a page with a hundred thousand links costs no memory.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use hmac::{Hmac, Mac};
use sandbridge_protocol::Token;
use sandbridge_protocol::guest::Registry;
use sha2::Sha256;
use url::Url;

const TAG_BYTES: usize = 18;
/// What pip appends to a wheel's link to get only its dependencies.
const METADATA: &str = ".metadata";

#[derive(Clone)]
pub struct Signer(Hmac<Sha256>);

impl Signer {
    pub fn random() -> Self {
        let key = format!("{}{}", Token::random(), Token::random());
        Self(Hmac::new_from_slice(key.as_bytes()).expect("a key of any length will do"))
    }

    /// The mirror's path for `url`. It ends in the file's name and hash, which installers read.
    pub fn sign(&self, registry: Registry, mut url: Url) -> Option<String> {
        if !matches!(url.scheme(), "http" | "https") {
            return None;
        }
        super::strip_credentials(&mut url);
        let hash = url.fragment().map(|hash| format!("#{hash}")).unwrap_or_default();
        url.set_fragment(None);
        let kind = if registry == Registry::Npm { "npm" } else { "pip" };
        let target = URL_SAFE_NO_PAD.encode(url.as_str());
        let tag =
            URL_SAFE_NO_PAD.encode(&self.mac(kind, &target).finalize().into_bytes()[..TAG_BYTES]);
        Some(format!("/link/{kind}/{tag}/{target}/{}{hash}", url.path_segments()?.next_back()?))
    }

    pub fn verify(&self, path: &str) -> Option<(Registry, Url)> {
        let ["", "link", kind, tag, target, name] = path.split('/').collect::<Vec<_>>()[..] else {
            return None;
        };
        let tag = URL_SAFE_NO_PAD.decode(tag).ok().filter(|tag| tag.len() == TAG_BYTES)?;
        self.mac(kind, target).verify_truncated_left(&tag).ok()?;
        let mut url =
            Url::parse(str::from_utf8(&URL_SAFE_NO_PAD.decode(target).ok()?).ok()?).ok()?;
        if name.ends_with(METADATA) && !url.path().ends_with(METADATA) {
            url.set_path(&format!("{}{METADATA}", url.path()));
        }
        Some((if kind == "npm" { Registry::Npm } else { Registry::Pip }, url))
    }

    fn mac(&self, kind: &str, target: &str) -> Hmac<Sha256> {
        self.0.clone().chain_update(kind).chain_update("/").chain_update(target)
    }
}

#[test]
fn only_links_that_were_signed_here_are_honoured() {
    let (signer, url) = (Signer::random(), |text: &str| Url::parse(text).unwrap());
    let link =
        signer.sign(Registry::Pip, url("https://me:secret@files.test/a.whl#sha256=00")).unwrap();
    let path = link.strip_suffix("#sha256=00").unwrap();

    assert_eq!(signer.verify(path), Some((Registry::Pip, url("https://files.test/a.whl"))));
    let metadata = signer.verify(&format!("{path}.metadata"));
    assert_eq!(metadata, Some((Registry::Pip, url("https://files.test/a.whl.metadata"))));

    let [ours, other] =
        ["https://files.test/a.whl", "https://other.test/"].map(|url| URL_SAFE_NO_PAD.encode(url));
    assert_eq!(signer.verify(&path.replace(&ours, &other)), None);
    assert_eq!(signer.verify(&path.replace("/pip/", "/npm/")), None);
    assert_eq!(Signer::random().verify(path), None);
}
