//! Text that came from a caller or a sandbox.

/// As much of someone else's text as belongs in a message.
pub(crate) fn shortened(text: &str) -> &str {
    &text[..text.floor_char_boundary(300)]
}
