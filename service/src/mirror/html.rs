//! Rewrites the links of a Python index page.
//!
//! Only the `href` of an `<a>` counts. Other attributes and the text hold what packages' authors
//! wrote, and a link signed there would let a sandbox fetch from anywhere.

use super::{MAX_LINK, Rewrite};

const ATTRIBUTE: &[u8] = b" href=";

enum State {
    Text,
    /// In a tag's name; `is_anchor` is unknown until its first letter.
    Name {
        is_anchor: Option<bool>,
    },
    /// Among attributes. This many bytes of [`ATTRIBUTE`] have just gone by.
    Tag {
        is_anchor: bool,
        matched: usize,
    },
    Quoted {
        is_anchor: bool,
        quote: u8,
    },
    InLink {
        quote: Option<u8>,
        link: Vec<u8>,
    },
}

impl State {
    /// Outside a link, the state after `byte`.
    fn after(&self, byte: u8) -> Self {
        let is_space = byte.is_ascii_whitespace();
        match (self, byte) {
            (Self::Text, b'<') => Self::Name { is_anchor: None },
            (&Self::Quoted { is_anchor, quote }, _) if byte == quote => {
                Self::Tag { is_anchor, matched: 0 }
            }
            (&Self::Quoted { is_anchor, quote }, _) => Self::Quoted { is_anchor, quote },
            (Self::Text | Self::InLink { .. }, _) | (_, b'>') => Self::Text,
            (Self::Name { is_anchor }, _) if is_space => {
                Self::Tag { is_anchor: *is_anchor == Some(true), matched: 1 }
            }
            (Self::Name { is_anchor }, _) => Self::Name {
                is_anchor: Some(is_anchor.is_none() && byte.eq_ignore_ascii_case(&b'a')),
            },
            (&Self::Tag { is_anchor, .. }, b'"' | b'\'') => Self::Quoted { is_anchor, quote: byte },
            (&Self::Tag { is_anchor, matched }, _) => {
                let goes_on = ATTRIBUTE.get(matched) == Some(&byte.to_ascii_lowercase());
                Self::Tag {
                    is_anchor,
                    matched: if goes_on { matched + 1 } else { is_space.into() },
                }
            }
        }
    }
}

pub struct Rewriter<F> {
    relink: F,
    state: State,
}

impl<F> Rewriter<F> {
    pub fn new(relink: F) -> Self {
        Self { relink, state: State::Text }
    }
}

impl<F: Fn(&str) -> Option<String>> Rewrite for Rewriter<F> {
    fn push(&mut self, byte: u8, output: &mut Vec<u8>) {
        match &mut self.state {
            State::Tag { is_anchor: true, matched } if *matched == ATTRIBUTE.len() => {
                let quote = matches!(byte, b'"' | b'\'').then_some(byte);
                let link = if quote.is_some() { Vec::new() } else { vec![byte] };
                self.state = State::InLink { quote, link };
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
                let tag = State::Tag { is_anchor: true, matched: 0 };
                self.state = if quote.is_some() { tag } else { tag.after(byte) };
            }
            state => {
                output.push(byte);
                *state = state.after(byte);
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
        fn an_author_cannot_plant_a_link(words in "( href=|<a |[<>'\" a=])*", chunk in 1..30_usize) {
            let (value, text) = (html_escape::encode_double_quoted_attribute(&words), html_escape::encode_text(&words));
            let page = |link| format!("<a data-yanked=\"{value}\" href=\"{link}\">{text}</a><base href=\"b\">");
            prop_assert_eq!(rewrite(page("real").as_bytes(), chunk), page("/real").into_bytes());
        }

        #[test]
        fn bytes_without_links_pass_unchanged(page: Vec<u8>, chunk in 1..30_usize) {
            prop_assert_eq!(rewrite(&page, chunk), page);
        }
    }
}
