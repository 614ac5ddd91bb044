//! Shows code's text in a terminal, where it must stay text.

use std::io::IsTerminal;

use anstyle::{AnsiColor, Style};

use crate::settings::variable;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const RED: Style = AnsiColor::Red.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();

pub fn is_terminal() -> bool {
    std::io::stdout().is_terminal()
}

/// One line of `text` in `style`, if the output takes colours. All that could act on a terminal, or change the
/// direction of writing, is spelt out.
pub fn styled(style: Style, text: impl std::fmt::Display) -> String {
    let mut shown = String::new();
    for character in text.to_string().chars() {
        match character {
            '\t' => shown.push(character),
            '\u{61c}'
            | '\u{200e}'
            | '\u{200f}'
            | '\u{2028}'..='\u{202e}'
            | '\u{2066}'..='\u{2069}' => {
                shown.extend(character.escape_unicode());
            }
            _ if character.is_control() => shown.extend(character.escape_default()),
            _ => shown.push(character),
        }
    }
    if is_terminal() && variable("NO_COLOR").is_none() {
        format!("{style}{shown}{style:#}")
    } else {
        shown
    }
}
