//! Rewrites the `href` attributes of a Python index page.

use super::{MAX_LINK, Rewrite};

const ATTRIBUTE: &[u8] = b" href=";

enum State {
    /// This many bytes of [`ATTRIBUTE`] have just gone by.
    Seeking(usize),
    InLink {
        quote: Option<u8>,
        link: Vec<u8>,
    },
}

pub struct Rewriter<F> {
    relink: F,
    state: State,
}

impl<F> Rewriter<F> {
    pub fn new(relink: F) -> Self {
        Self { relink, state: State::Seeking(0) }
    }
}

impl<F: Fn(&str) -> Option<String>> Rewrite for Rewriter<F> {
    fn push(&mut self, byte: u8, output: &mut Vec<u8>) {
        match &mut self.state {
            State::Seeking(matched) if *matched == ATTRIBUTE.len() => {
                let quote = matches!(byte, b'"' | b'\'').then_some(byte);
                let link = if quote.is_some() { Vec::new() } else { vec![byte] };
                self.state = State::InLink { quote, link };
            }
            State::Seeking(matched) => {
                output.push(byte);
                *matched = match byte.to_ascii_lowercase() {
                    space if space.is_ascii_whitespace() => 1,
                    letter if letter == ATTRIBUTE[*matched] => *matched + 1,
                    _ => 0,
                };
            }
            State::InLink { quote, link } => {
                let is_end =
                    quote.map_or(byte == b'>' || byte.is_ascii_whitespace(), |quote| byte == quote);
                if !is_end {
                    link.extend((link.len() < MAX_LINK).then_some(byte));
                    return;
                }
                let text = str::from_utf8(link).ok().filter(|text| text.len() < MAX_LINK);
                let new =
                    text.and_then(|text| (self.relink)(&html_escape::decode_html_entities(text)));
                let new = new.unwrap_or_default();
                output.extend(
                    format!("\"{}\"", html_escape::encode_double_quoted_attribute(&new)).bytes(),
                );
                output.extend(quote.is_none().then_some(byte));
                self.state = State::Seeking(0);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn rewrite(page: &[u8], chunk: usize) -> Vec<u8> {
        let mut rewriter = Rewriter::new(|link: &str| Some(format!("/{link}")));
        page.chunks(chunk).flat_map(|chunk| rewriter.rewrite(chunk)).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn every_spelling_of_a_link_is_rewritten(chunk in 1..30_usize) {
            let page = "<a x=\">=3\" href=\"a?b&amp;c\">1</a><A\nHREF='d'>2</A><a href=e>href=3</a>";
            let expected = "<a x=\">=3\" href=\"/a?b&amp;c\">1</a><A\nHREF=\"/d\">2</A><a href=\"/e\">href=3</a>";
            prop_assert_eq!(rewrite(page.as_bytes(), chunk), expected.as_bytes());
        }

        #[test]
        fn bytes_without_links_pass_unchanged(page: Vec<u8>, chunk in 1..30_usize) {
            prop_assert_eq!(rewrite(&page, chunk), page);
        }
    }
}
