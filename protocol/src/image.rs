//! Pictures.

use base64::prelude::{BASE64_STANDARD, Engine};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A picture that a cell drew, or that was read from a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Image {
    pub mime_type: String,
    /// The image's bytes, in base64.
    pub data: String,
}

impl Image {
    /// The most base64 characters that MCP hosts are known to take in one image.
    pub const MAX_DATA: usize = 1_000_000;
    pub const MAX_PER_CALL: usize = 8;

    /// Whether `bytes` begin as a kind of picture that models can see.
    #[doc(hidden)]
    pub fn is_picture(bytes: &[u8]) -> bool {
        mime_type(bytes).is_some()
    }

    /// Makes an image of `bytes`, or gives `None` unless they start like a format that models can view.
    #[doc(hidden)]
    pub fn of(bytes: &[u8]) -> Option<Self> {
        Some(Self { mime_type: mime_type(bytes)?.to_owned(), data: BASE64_STANDARD.encode(bytes) })
    }

    /// Whether `data` really is an image of type `mime_type`. An MCP host rejects the whole conversation if one is not.
    #[doc(hidden)]
    pub fn is_genuine(&self) -> bool {
        BASE64_STANDARD
            .decode(&self.data)
            .is_ok_and(|bytes| mime_type(&bytes) == Some(&self.mime_type))
    }
}

fn mime_type(bytes: &[u8]) -> Option<&'static str> {
    Some(match bytes {
        [0x89, b'P', b'N', b'G', b'\r', b'\n', 0x1a, b'\n', ..] => "image/png",
        [0xff, 0xd8, 0xff, ..] => "image/jpeg",
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => "image/gif",
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "image/webp",
        _ => return None,
    })
}
