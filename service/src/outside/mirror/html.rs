//! Rewrites the links of a Python index page.
//!
//! Only the `href` of an `<a>` or a `<base>` counts. Other attributes and the text hold what packages' authors
//! wrote, and a link signed there would let a sandbox fetch from anywhere.

use url::Url;

use super::pages::{MAX_LINK, Rewrite};

const ATTRIBUTE: &[u8] = b" href=";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Element {
    Anchor,
    Base,
    Other,
}

/// Where in the HTML the rewriter is.
enum State {
    Text,
    /// In a tag's name. The number holds the last eight bytes that were read.
    Name(u64),
    /// In a comment, where quotes have no meaning. `dashes` counts the dashes that were just read.
    Comment {
        dashes: u8,
    },
    /// Among a tag's attributes. `matched` counts the bytes of [`ATTRIBUTE`] that were just read.
    Tag {
        element: Element,
        matched: usize,
    },
    Quoted {
        element: Element,
        quote: u8,
    },
    InLink {
        element: Element,
        quote: Option<u8>,
        link: Vec<u8>,
    },
}

impl State {
    /// The state after reading `byte`, when not inside a link.
    fn after(&self, byte: u8) -> Self {
        let is_space = byte.is_ascii_whitespace();
        match (self, byte) {
            (Self::Text, b'<') => Self::Name(b'<'.into()),
            (&Self::Quoted { element, quote }, _) if byte == quote => {
                Self::Tag { element, matched: 0 }
            }
            (&Self::Quoted { element, quote }, _) => Self::Quoted { element, quote },
            (&Self::Comment { dashes }, b'-') => Self::Comment { dashes: dashes.saturating_add(1) },
            (Self::Comment { dashes: 2.. }, b'>') => Self::Text,
            (Self::Comment { .. }, _) => Self::Comment { dashes: 0 },
            (Self::Name(name), b'-') if name.to_be_bytes() == *b"\0\0\0\0\0<!-" => {
                Self::Comment { dashes: 2 }
            }
            (Self::Text | Self::InLink { .. }, _) | (_, b'>') => Self::Text,
            (Self::Name(name), _) if is_space => {
                let element = match &name.to_be_bytes() {
                    b"\0\0\0\0\0\0<a" => Element::Anchor,
                    b"\0\0\0<base" => Element::Base,
                    _ => Element::Other,
                };
                Self::Tag { element, matched: 1 }
            }
            (Self::Name(name), _) => Self::Name(name << 8 | u64::from(byte.to_ascii_lowercase())),
            (&Self::Tag { element, .. }, b'"' | b'\'') => Self::Quoted { element, quote: byte },
            (&Self::Tag { element, matched }, _) => {
                let goes_on = ATTRIBUTE.get(matched) == Some(&byte.to_ascii_lowercase());
                Self::Tag { element, matched: if goes_on { matched + 1 } else { is_space.into() } }
            }
        }
    }
}

pub struct Rewriter<F> {
    /// What links are relative to.
    base: Url,
    /// Whether `base` is final. Only a page's first `<base>` counts, and only if it comes before the links.
    is_base_settled: bool,
    /// The address that is written into any `<base>`.
    shown_base: String,
    relink: F,
    state: State,
}

impl<F: Fn(Url) -> Option<String>> Rewriter<F> {
    pub fn new(page: Url, shown_base: &str, relink: F) -> Self {
        Self {
            base: page,
            is_base_settled: false,
            shown_base: shown_base.to_owned(),
            relink,
            state: State::Text,
        }
    }

    fn replace(&mut self, element: Element, link: &[u8]) -> Option<String> {
        let text = str::from_utf8(link).ok().filter(|text| text.len() < MAX_LINK);
        let url =
            text.and_then(|text| self.base.join(&html_escape::decode_html_entities(text)).ok());
        let was_settled = std::mem::replace(&mut self.is_base_settled, true);
        if element == Element::Anchor {
            return (self.relink)(url?);
        }
        if let Some(url) = url.filter(|_| !was_settled) {
            self.base = url;
        }
        Some(self.shown_base.clone())
    }
}

impl<F: Fn(Url) -> Option<String>> Rewrite for Rewriter<F> {
    fn push(&mut self, byte: u8, output: &mut Vec<u8>) {
        match &mut self.state {
            &mut State::Tag { element, matched }
                if element != Element::Other && matched == ATTRIBUTE.len() =>
            {
                let quote = matches!(byte, b'"' | b'\'').then_some(byte);
                let link = if quote.is_some() { Vec::new() } else { vec![byte] };
                self.state = State::InLink { element, quote, link };
            }
            &mut State::InLink { element, quote, ref mut link } => {
                let is_end =
                    quote.map_or(byte == b'>' || byte.is_ascii_whitespace(), |quote| byte == quote);
                if !is_end {
                    link.extend((link.len() < MAX_LINK).then_some(byte));
                    return;
                }
                let link = std::mem::take(link);
                let new = self.replace(element, &link).unwrap_or_default();
                output.extend(
                    format!("\"{}\"", html_escape::encode_double_quoted_attribute(&new)).bytes(),
                );
                output.extend(quote.is_none().then_some(byte));
                let tag = State::Tag { element, matched: 0 };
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
        let mut rewriter =
            Rewriter::new("https://index.test".parse().unwrap(), "ours", |link: Url| {
                Some(link[url::Position::BeforePath..].to_owned())
            });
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
        fn a_comment_neither_hides_a_link_nor_holds_one(chunk in 1..30_usize) {
            let page = |link| format!("<!-- don't edit -> <a href='old'> --><!--><a href=\"{link}\">");
            prop_assert_eq!(rewrite(page("a").as_bytes(), chunk), page("/a").into_bytes());
        }

        #[test]
        fn links_are_relative_to_the_first_base(chunk in 1..30_usize) {
            let page = "<BASE href=/b/><base href='/c/'><a href=a>";
            let expected = "<BASE href=\"ours\"><base href=\"ours\"><a href=\"/b/a\">";
            prop_assert_eq!(rewrite(page.as_bytes(), chunk), expected.as_bytes());
        }

        #[test]
        fn an_author_cannot_plant_a_link(words in "( href=|<a |[<>'\" a=])*", chunk in 1..30_usize) {
            let value = html_escape::encode_double_quoted_attribute(&words);
            let text = html_escape::encode_text(&words);
            let page = |link| format!("<a data-yanked=\"{value}\" href=\"{link}\">{text}</a><abbr href=\"b\">");
            prop_assert_eq!(rewrite(page("real").as_bytes(), chunk), page("/real").into_bytes());
        }

        #[test]
        fn bytes_without_links_pass_unchanged(page: Vec<u8>, chunk in 1..30_usize) {
            prop_assert_eq!(rewrite(&page, chunk), page);
        }
    }
}
