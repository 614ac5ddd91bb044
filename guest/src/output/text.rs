//! Turns any bytes into valid text of a bounded size.

/// The text at the start of `bytes` that fits in `room`, and how many bytes it stands for.
pub fn first(bytes: &[u8], room: usize) -> (String, usize) {
    let mut text = String::new();
    let mut used = 0;
    for chunk in bytes.utf8_chunks() {
        let fitting = &chunk.valid()[..chunk.valid().floor_char_boundary(room - text.len())];
        text += fitting;
        used += fitting.len();
        let has_room = text.len() + char::REPLACEMENT_CHARACTER.len_utf8() <= room;
        if fitting.len() < chunk.valid().len() || chunk.invalid().is_empty() || !has_room {
            break;
        }
        text.push(char::REPLACEMENT_CHARACTER);
        used += chunk.invalid().len();
    }
    (text, used)
}

/// How many bytes must be dropped from the start of `bytes` for its text to fit in `room`.
pub fn surplus(bytes: &[u8], room: usize) -> usize {
    // Replacement characters can make the text longer than its bytes.
    let mut excess = String::from_utf8_lossy(bytes).len().saturating_sub(room);
    let dropped = characters(bytes).map_while(|(character, width)| {
        let is_needed = excess > 0;
        excess = excess.saturating_sub(character.len_utf8());
        is_needed.then_some(width)
    });
    dropped.sum()
}

/// How many of the first bytes are the rest of a character that began before them.
pub fn orphaned(bytes: &[u8]) -> usize {
    bytes.iter().take(3).take_while(|byte| **byte & 0xC0 == 0x80).count()
}

/// Each character of `bytes`, with the number of bytes that it stands for.
fn characters(bytes: &[u8]) -> impl Iterator<Item = (char, usize)> {
    bytes.utf8_chunks().flat_map(|chunk| {
        let invalid = (char::REPLACEMENT_CHARACTER, chunk.invalid().len());
        let valid = chunk.valid().chars().map(|character| (character, character.len_utf8()));
        valid.chain((invalid.1 > 0).then_some(invalid))
    })
}

/// How many of the last bytes begin a character that later bytes could complete.
pub fn unfinished_character(bytes: &[u8]) -> usize {
    let is_unfinished = |length: &usize| {
        str::from_utf8(&bytes[bytes.len() - length..])
            .is_err_and(|error| error.valid_up_to() == 0 && error.error_len().is_none())
    };
    (1..=bytes.len().min(3)).find(is_unfinished).unwrap_or(0)
}
