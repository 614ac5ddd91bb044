//! Finds the links of a Python index page, and replaces them.
//!
//! Only the `href` of an `<a>` or a `<base>` counts. Other attributes and the text hold what packages' authors
//! wrote, and a link found there would let a sandbox fetch from anywhere.

use std::cell::RefCell;
use std::rc::Rc;

use lol_html::html_content::Element;
use lol_html::{HtmlRewriter, Settings, element};
use url::Url;

use super::pages::{MAX_LINK, Rewrite};

type Sink = Box<dyn FnMut(&[u8])>;

pub struct Rewriter {
    /// It is `None` once the page has proved unreadable. Nothing more of it is then passed on.
    parser: Option<HtmlRewriter<'static, Sink>>,
    output: Rc<RefCell<Vec<u8>>>,
}

impl Rewriter {
    /// `shown_base` is the address that is written into any `<base>`.
    pub fn new(
        page: Url,
        shown_base: &str,
        relink: impl Fn(Url) -> Option<String> + 'static,
    ) -> Self {
        let shown_base = shown_base.to_owned();
        let mut base = page;
        // Only a page's first `<base>` counts, and only if it comes before the links.
        let mut is_first = true;
        let handle = move |element: &mut Element| {
            let link = element.get_attribute("href").filter(|link| link.len() < MAX_LINK);
            let url =
                link.and_then(|link| base.join(&html_escape::decode_html_entities(&link)).ok());
            let new = if element.tag_name() == "a" {
                url.and_then(&relink).unwrap_or_default()
            } else {
                base = url.filter(|_| is_first).unwrap_or_else(|| base.clone());
                shown_base.clone()
            };
            is_first = false;
            Ok(element.set_attribute("href", &new.replace('&', "&amp;"))?)
        };
        let settings =
            Settings::new().append_element_content_handler(element!("a[href], base[href]", handle));
        let output = Rc::<RefCell<Vec<u8>>>::default();
        let written = Rc::clone(&output);
        let sink: Sink = Box::new(move |bytes| written.borrow_mut().extend_from_slice(bytes));
        Self { parser: Some(HtmlRewriter::new(settings, sink)), output }
    }
}

impl Rewrite for Rewriter {
    fn rewrite(&mut self, chunk: &[u8]) -> Vec<u8> {
        self.parser.take_if(|parser| parser.write(chunk).is_err());
        self.output.take()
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
            let expected = "<a x=\">=3\" href=\"/a?b&amp;c\">1</a><A HREF=\"/d\">2</A><a href=\"/e\">href=3</a>";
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
        fn text_without_tags_passes_unchanged(page in "[^<]*", chunk in 1..30_usize) {
            prop_assert_eq!(rewrite(page.as_bytes(), chunk), page.as_bytes());
        }
    }
}
