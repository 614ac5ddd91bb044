//! Quoting for shell commands.

/// Quotes `text` so that a shell reads it as one word, whatever it holds.
pub fn quoted(text: impl std::fmt::Display) -> String {
    format!("'{}'", text.to_string().replace('\'', r"'\''"))
}
