//! Text in a shell's command.

/// `text` as one word, whatever it holds.
pub fn quoted(text: impl std::fmt::Display) -> String {
    format!("'{}'", text.to_string().replace('\'', r"'\''"))
}
