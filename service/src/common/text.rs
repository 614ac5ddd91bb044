//! Text that came from a caller or a sandbox.

/// Cuts untrusted text to a length that can be quoted in a message.
pub(crate) fn shortened(text: &str) -> &str {
    &text[..text.floor_char_boundary(300)]
}
