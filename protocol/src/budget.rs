//! How large a result may be, for a caller that cannot take every size.

use serde::{Deserialize, Serialize};

/// Limits on one result as a whole, beside the sandbox's own limit on each stream. The default has none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Budget {
    /// The bytes that stdout, stderr, a cell's value and a file's content may take together, once written as JSON.
    pub text: Option<usize>,
    /// The characters of base64 that all the pictures may take together. They are scaled down to fit.
    pub pictures: Option<usize>,
}

/// How many bytes `character` takes in a JSON string.
pub fn json_width(character: char) -> usize {
    match character {
        '"' | '\\' | '\n' | '\r' | '\t' | '\u{8}' | '\u{c}' => 2,
        '\0'..' ' => 6,
        _ => character.len_utf8(),
    }
}

#[test]
fn widths_are_those_that_the_serialiser_gives() {
    for character in ('\0'..'\u{300}').chain(['\u{2028}', '🦀']) {
        assert_eq!(json_width(character) + 2, serde_json::to_string(&character).unwrap().len());
    }
}
