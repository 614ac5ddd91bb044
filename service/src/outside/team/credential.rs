//! The tokens that a bridge gives out.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use sandbridge_protocol::random_bytes;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

/// A token's SHA-256, encoded as PKCE encodes its challenges. Tokens are random, so no slow hash is needed.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Digest(String);

impl Digest {
    pub(crate) fn of(text: &str) -> Self {
        Self(BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(text)))
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(text).ok()?;
        (bytes.len() == Sha256::output_size()).then(|| Self(text.to_owned()))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Personal,
    Code,
    Access,
    Refresh,
}

impl Kind {
    /// The prefix of such a token. It tells a secret scanner what has leaked, and lets most wrong guesses be refused
    /// without reading the roster.
    fn prefix(self) -> &'static str {
        match self {
            Self::Personal => "sbp_",
            Self::Code => "sbc_",
            Self::Access => "sba_",
            Self::Refresh => "sbr_",
        }
    }

    pub fn matches(self, text: &str) -> bool {
        text.strip_prefix(self.prefix()).is_some_and(|digits| digits.len() == 64)
    }
}

/// A new token. It is shown once, and only its digest is kept.
pub struct Credential {
    pub text: String,
    pub digest: Digest,
}

impl Credential {
    pub fn new(kind: Kind) -> Self {
        let [high, low] = [(); 2].map(|()| u128::from_le_bytes(random_bytes()));
        let text = format!("{}{high:032x}{low:032x}", kind.prefix());
        Self { digest: Digest::of(&text), text }
    }
}

#[test]
fn a_digest_is_the_challenge_of_rfc_7636() {
    let challenge = Digest::parse("E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM");
    assert_eq!(challenge, Some(Digest::of("dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk")));
}
