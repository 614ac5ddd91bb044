//! Writes a result as the text that a model reads.
//!
//! Each MCP host cuts a long result in its own way, and some keep only its start or its first line. So a result is one
//! line that none of them cuts, and what matters most comes first.

use sandbridge_protocol::{Budget, Notice, NoticeKind, Outcome};
use serde_json::{Map, Value, json};

use super::Tool;
use crate::Settings;

/// The most bytes in a result's text.
const MAX_TEXT: usize = 32_000;
/// The part of that for output, which leaves room for the other fields and the usual notices.
const MAX_OUTPUT: usize = 29_000;
/// The most base64 in a result's pictures. Claude Desktop drops a result of over 1 MB.
const MAX_PICTURES: usize = 900_000;

/// A notice of at most this many bytes is never cut.
const SHORT_NOTICE: usize = 600;

const FIRST_FIELDS: [&str; 8] =
    ["success", "exitCode", "error", "running", "jobId", "timeoutSeconds", "more", "notices"];
const LAST_FIELDS: [&str; 4] = ["value", "stderr", "stdout", "content"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// Indented and whole, as ClawQL's `sandbox_exec` gives it.
    Clawql,
    Bounded,
    /// As long as the user's own `--max-output` allows.
    Unbounded,
}

impl Style {
    pub fn of(tool: Tool, settings: &Settings) -> Self {
        match (tool, settings.max_output) {
            (Tool::SandboxExec, _) => Self::Clawql,
            (_, None) => Self::Bounded,
            (_, Some(_)) => Self::Unbounded,
        }
    }

    /// What the sandbox must keep to. It does the cutting, since it can keep the rest to be read later.
    pub fn budget(self) -> Budget {
        Budget {
            text: (self == Self::Bounded).then_some(MAX_OUTPUT),
            pictures: (self != Self::Clawql).then_some(MAX_PICTURES),
        }
    }

    pub fn write(self, outcome: &Outcome) -> String {
        if outcome.exception.is_some() {
            // A model has the same in `stderr`.
            return self.write(&Outcome { exception: None, ..outcome.clone() });
        }
        if self == Self::Clawql {
            return serde_json::to_string_pretty(outcome).unwrap_or_default();
        }
        let text = serde_json::to_string(&ordered(outcome)).unwrap_or_default();
        if self == Self::Bounded && text.len() > MAX_TEXT {
            shortened(outcome.clone())
        } else {
            text
        }
    }
}

fn ordered(outcome: &Outcome) -> Map<String, Value> {
    let Value::Object(fields) = json!(outcome) else { return Map::new() };
    let mut fields: Vec<_> = fields.into_iter().collect();
    fields.sort_by_key(|(name, _)| {
        let first = FIRST_FIELDS.iter().position(|field| field == name);
        let last = LAST_FIELDS.iter().position(|field| field == name);
        (last, first.unwrap_or(FIRST_FIELDS.len()))
    });
    fields.into_iter().collect()
}

/// Cuts the longest fields of a result that is too long despite its budget, as one with thousands of files is.
/// Notices give way first, since a page of output that was cut here could not be read again.
fn shortened(mut outcome: Outcome) -> String {
    while serde_json::to_string(&ordered(&outcome)).is_ok_and(|text| text.len() > MAX_TEXT) {
        let longest = outcome.notices.iter_mut().max_by_key(|notice| notice.message.len());
        match longest.filter(|notice| notice.message.len() > SHORT_NOTICE) {
            Some(notice) => cut_middle(&mut notice.message, SHORT_NOTICE / 2),
            None => return with_fields_cut(outcome),
        }
    }
    serde_json::to_string(&ordered(&outcome)).unwrap_or_default()
}

fn with_fields_cut(mut outcome: Outcome) -> String {
    let message = "This result was too long, so the middle of its longest text or the end of its longest list is left out.";
    outcome.notices.insert(0, Notice::new(NoticeKind::Truncated, message));
    let mut fields = ordered(&outcome);
    loop {
        let text = serde_json::to_string(&fields).unwrap_or_default();
        let excess = text.len().saturating_sub(MAX_TEXT);
        match fields.values_mut().max_by_key(|value| value.to_string().len()) {
            Some(longest) if excess > 0 => shrink(longest, excess),
            _ => return text,
        }
    }
}

/// Takes about `excess` bytes out of `value`, but no more than half, since another field may then be the longest.
fn shrink(value: &mut Value, excess: usize) {
    match value {
        Value::String(text) => cut_middle(text, excess),
        Value::Array(items) => items.truncate(items.len() * 9 / 10),
        _ => *value = json!({}),
    }
}

fn cut_middle(text: &mut String, excess: usize) {
    const MARKER: &str = "[...]";
    let kept = text.len().saturating_sub(excess + MARKER.len()).max(text.len() / 2);
    let middle = text.floor_char_boundary(kept / 2)..text.ceil_char_boundary(text.len() - kept / 2);
    text.replace_range(middle, MARKER);
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn long_text() -> impl Strategy<Value = String> {
        ("[a\"\n\x01é🦀]{0,4}", 0..12_000_usize).prop_map(|(part, times)| part.repeat(times))
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_result_fits_with_its_status_first(
            stdout in long_text(), error in long_text(), notice in long_text(), files in 0..4000_usize,
        ) {
            let text = Style::Bounded.write(&Outcome {
                stdout,
                error: Some(error),
                notices: vec![Notice::new(NoticeKind::Hint, notice)],
                files: Some(vec!["files/a.txt".to_owned(); files]),
                ..Outcome::default()
            });
            prop_assert!(text.len() <= MAX_TEXT);
            let status = r#"{"success":false,"exitCode":-1,"error":"#;
            prop_assert!(text.starts_with(status));
            prop_assert!(!serde_json::from_str::<Outcome>(&text).unwrap().notices.is_empty());
        }
    }
}
