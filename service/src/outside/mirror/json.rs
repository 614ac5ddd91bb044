//! Rewrites the download links of a JSON index page.
//!
//! Only strings at one exact place are links. A package's author writes most of an npm page, and
//! must not be able to have an address of their choice signed.

use super::pages::{MAX_LINK, Rewrite};

/// The path of JSON keys that leads to a link. `None` matches any key, or any item of an array.
pub type Place = &'static [Option<&'static str>];

pub const NPM_TARBALLS: Place = &[Some("versions"), None, Some("dist"), Some("tarball")];
/// The link's place on npm's page for a single version.
pub const NPM_TARBALL: Place = &[Some("dist"), Some("tarball")];
pub const PIP_FILES: Place = &[Some("files"), None, Some("url")];

pub struct Rewriter<F> {
    place: Place,
    relink: F,
    depth: usize,
    /// How many of the enclosing containers, from the top, are on the way to `place`.
    matched: usize,
    after_colon: bool,
    in_string: bool,
    escaped: bool,
    /// The current or last string, quotes included.
    text: Vec<u8>,
}

impl<F> Rewriter<F> {
    pub fn new(place: Place, relink: F) -> Self {
        let after_colon = false;
        let in_string = false;
        let escaped = false;
        Self {
            place,
            relink,
            depth: 0,
            matched: 0,
            after_colon,
            in_string,
            escaped,
            text: Vec::new(),
        }
    }

    fn is_at_link(&self) -> bool {
        self.after_colon && self.depth == self.place.len() && self.matched == self.depth
    }

    /// Notes that what follows is under `key` in the innermost container.
    fn enter(&mut self, is_key: impl FnOnce(&[u8], &str) -> bool) {
        let Some(level) = self.depth.checked_sub(1) else { return };
        self.matched = self.matched.min(level);
        let fits = |&wanted: &Option<_>| wanted.is_none_or(|wanted| is_key(&self.text, wanted));
        if self.matched == level && self.place.get(level).is_some_and(fits) {
            self.matched += 1;
        }
    }
}

impl<F: Fn(&str) -> Option<String>> Rewrite for Rewriter<F> {
    fn rewrite(&mut self, chunk: &[u8]) -> Vec<u8> {
        let mut output = Vec::with_capacity(chunk.len());
        for &byte in chunk {
            self.push(byte, &mut output);
        }
        output
    }
}

impl<F: Fn(&str) -> Option<String>> Rewriter<F> {
    fn push(&mut self, byte: u8, output: &mut Vec<u8>) {
        let is_text = self.in_string || byte == b'"';
        if is_text {
            if !self.in_string {
                self.text.clear();
            }
            self.text.extend((self.text.len() < MAX_LINK).then_some(byte));
            self.in_string ^= byte == b'"' && !self.escaped;
            self.escaped = byte == b'\\' && !self.escaped;
        }
        if is_text && self.is_at_link() {
            if !self.in_string {
                let link = serde_json::from_slice::<String>(&self.text).ok();
                let new = link.and_then(|link| (self.relink)(&link)).unwrap_or_default();
                output.extend(serde_json::Value::from(new).to_string().bytes());
            }
            return;
        }
        output.push(byte);
        match byte {
            _ if is_text => {}
            b':' => {
                self.after_colon = true;
                self.enter(|text, key| {
                    text.get(1..text.len().saturating_sub(1)) == Some(key.as_bytes())
                });
            }
            b'{' | b'[' => {
                self.depth += 1;
                self.after_colon = false;
                self.enter(|_, _| false);
            }
            b'}' | b']' => {
                self.depth = self.depth.saturating_sub(1);
                self.matched = self.matched.min(self.depth);
            }
            b',' => self.after_colon = false,
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::{Value, json};

    use super::*;

    fn rewrite(place: Place, page: &[u8], chunk: usize) -> Vec<u8> {
        let mut rewriter = Rewriter::new(place, |link: &str| Some(format!("signed:{link}")));
        page.chunks(chunk).flat_map(|chunk| rewriter.rewrite(chunk)).collect()
    }

    fn any_json() -> impl Strategy<Value = Value> {
        let key = "versions|dist|tarball|files|url|[\"\\\\{:]";
        let leaf = prop_oneof![Just(Value::Null), "[a\"\\\\{}:,é]{0,4}".prop_map(Value::from)];
        leaf.prop_recursive(6, 200, 5, move |inner| {
            prop_oneof![
                1 => prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
                5 => prop::collection::vec((key, inner), 0..6).prop_map(Value::from_iter),
            ]
        })
    }

    /// Does the same rewriting on parsed JSON, as a reference.
    fn sign(value: &mut Value, place: &[Option<&str>]) {
        match (place.split_first(), value) {
            (None, Value::String(link)) => *link = format!("signed:{link}"),
            (Some((None, rest)), Value::Array(items)) => {
                for item in items {
                    sign(item, rest);
                }
            }
            (Some((wanted, rest)), Value::Object(fields)) => fields
                .iter_mut()
                .filter(|(key, _)| wanted.is_none_or(|wanted| wanted == *key))
                .for_each(|(_, field)| sign(field, rest)),
            _ => {}
        }
    }

    #[test]
    fn an_author_cannot_plant_a_link() {
        let page = |tarball| {
            let planted = json!({"dist": {"tarball": "b"}, "tarball": "c"});
            json!({"versions": {"1": {"extra": planted, "dist": {"tarball": tarball}, "readme": "\"tarball\":\"d\""}}})
        };
        let rewritten = rewrite(NPM_TARBALLS, page("a").to_string().as_bytes(), 7);
        assert_eq!(serde_json::from_slice::<Value>(&rewritten).unwrap(), page("signed:a"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn it_agrees_with_a_parser(inner in any_json(), chunk in 1..30_usize) {
            for place in [NPM_TARBALLS, PIP_FILES] {
                let mut page = json!({"files": inner, "versions": inner, "other": inner});
                let rewritten = rewrite(place, format!("{page:#}").as_bytes(), chunk);
                sign(&mut page, place);
                prop_assert_eq!(serde_json::from_slice::<Value>(&rewritten).unwrap(), page);
            }
        }

        #[test]
        fn what_is_not_json_passes_unchanged(page in "[\\[\\]{}:,\"\\\\a]{0,60}") {
            prop_assert_eq!(rewrite(PIP_FILES, page.as_bytes(), 3), page.as_bytes());
        }
    }
}
