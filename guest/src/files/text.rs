//! A text file, which can be changed in one place and stay byte for byte the same in all others.

use std::ops::Range;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use memchr::memmem;
use sandbridge_protocol::Failure;
use sandbridge_protocol::guest::Excerpt;

const MARK: char = '\u{feff}';

pub struct Text {
    /// The text as UTF-8, or the file's own bytes if they are not valid text. Any byte order mark has been removed.
    bytes: Vec<u8>,
    /// The encoding that the file's byte order mark named, if it had one.
    marked_as: Option<&'static Encoding>,
    is_lossy: bool,
}

impl Text {
    pub fn decode(mut raw: Vec<u8>) -> Result<Self, Failure> {
        let (text, encoding, is_lossy) = UTF_8.decode(&raw);
        if text.contains('\0') || is_lossy && encoding != UTF_8 {
            return Err(Failure::refused("it is a binary file. Use code or a command on it"));
        }
        let (marked_as, length) = Encoding::for_bom(&raw).unzip();
        let bytes = if is_lossy {
            raw.split_off(length.unwrap_or(0))
        } else {
            text.into_owned().into_bytes()
        };
        Ok(Self { bytes, marked_as, is_lossy })
    }

    pub fn encode(self) -> Vec<u8> {
        let wide = |order: fn(u16) -> [u8; 2]| {
            format!("{MARK}{}", String::from_utf8_lossy(&self.bytes))
                .encode_utf16()
                .flat_map(order)
                .collect()
        };
        match self.marked_as {
            None => self.bytes,
            Some(encoding) if encoding == UTF_16LE => wide(u16::to_le_bytes),
            Some(encoding) if encoding == UTF_16BE => wide(u16::to_be_bytes),
            Some(_) => [MARK.to_string().into_bytes(), self.bytes].concat(),
        }
    }

    /// Returns as many whole lines, starting at line `first`, as `limit` and `max_bytes` allow.
    pub fn excerpt(&self, first: Option<u64>, limit: Option<u64>, max_bytes: usize) -> Excerpt {
        let first = first.unwrap_or(1).max(1);
        let wanted = first
            ..limit
                .filter(|limit| *limit > 0)
                .map_or(u64::MAX, |limit| first.saturating_add(limit));
        let mut excerpt = Excerpt { is_lossy: self.is_lossy, ..Excerpt::default() };
        for (number, line) in (1..).zip(String::from_utf8_lossy(&self.bytes).split_inclusive('\n'))
        {
            excerpt.lines = number;
            if !wanted.contains(&number) || excerpt.cut_at.is_some() {
                continue;
            }
            if excerpt.text.len() + line.len() <= max_bytes {
                excerpt.text += line;
                continue;
            }
            excerpt.cut_at = Some(number);
            if number == first {
                excerpt.text += &line[..line.floor_char_boundary(max_bytes)];
            }
        }
        excerpt
    }

    /// Replaces `old` with `new`, or the whole text if `old` is `None`.
    /// `new` gets the line endings of the text around it.
    pub fn replace(&mut self, old: Option<&str>, new: &str) -> Result<(), Failure> {
        if self.is_lossy && !new.is_ascii() {
            return Err(Failure::refused(
                "it is not UTF-8, so only ASCII can be put in it. Use code that knows its encoding",
            ));
        }
        let place = old.map_or(Ok(0..self.bytes.len()), |old| self.find(old))?;
        let new = match self.line_end_near(place.start) {
            // If the whole file is replaced by text with carriage returns, they are deliberate and are kept.
            Some(_) if old.is_none() && new.contains('\r') => new.to_owned(),
            Some(line_end) => new.replace("\r\n", "\n").replace('\n', line_end),
            None => new.to_owned(),
        };
        let new = new.strip_prefix(MARK).filter(|_| self.marked_as.is_some()).unwrap_or(&new);
        self.bytes.splice(place, new.bytes());
        Ok(())
    }

    /// Finds `old`, which must occur exactly once. `\n` and `\r\n` match each other.
    fn find(&self, old: &str) -> Result<Range<usize>, Failure> {
        let bytes = &self.bytes;
        // The offset in `bytes` of each byte of `plain`, in which `\r\n` counts as a single line feed.
        let starts = || (0..bytes.len()).filter(|&at| !bytes[..=at].ends_with(b"\r\n"));
        let plain: Vec<u8> = starts()
            .map(|at| if bytes[at..].starts_with(b"\r\n") { b'\n' } else { bytes[at] })
            .collect();
        let old = old.replace("\r\n", "\n");
        let next = |from: usize| Some(from + memmem::find(plain.get(from..)?, old.as_bytes())?);
        let Some(found) = next(0) else {
            let caveat =
                if self.is_lossy { " It is not UTF-8, so only ASCII can be found." } else { "" };
            return Err(Failure::refused(format!(
                "old_text was not found. Read the file, and copy the text exactly, with its spaces.{caveat}"
            )));
        };
        if let Some(again) = next(found + 1) {
            let [one, other] =
                [found, again].map(|at| memchr::memchr_iter(b'\n', &plain[..at]).count() + 1);
            return Err(Failure::refused(format!(
                "old_text occurs more than once, first on lines {one} and {other}. Add some of the text around it"
            )));
        }
        let [start, end] =
            [found, found + old.len()].map(|at| starts().nth(at).unwrap_or(bytes.len()));
        Ok(start..end)
    }

    /// The line ending of the line that holds `at`, or of the line before if that one has none.
    fn line_end_near(&self, at: usize) -> Option<&'static str> {
        let after = memchr::memchr(b'\n', &self.bytes[at..]).map(|distance| at + distance);
        let end = after.or_else(|| memchr::memrchr(b'\n', &self.bytes))?;
        Some(if self.bytes[..end].ends_with(b"\r") { "\r\n" } else { "\n" })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn saved(text: &str, line_end: &str, encoding: usize) -> Vec<u8> {
        let text = text.replace('\n', line_end);
        let marked = format!("{MARK}{text}");
        match encoding {
            0 => text.into(),
            1 => marked.into(),
            2 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            _ => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn an_edit_gives_the_same_text_however_the_file_was_saved(
            [before, old, after, new] in prop::array::uniform4("[aé🦀\n]{0,4}"),
            line_end in prop::sample::select(&["\n", "\r\n"][..]),
            encoding in 0..4_usize,
        ) {
            prop_assume!(!old.is_empty());
            let whole = format!("b\n{before}{old}{after}");
            let mut text = Text::decode(saved(&whole, line_end, encoding)).unwrap();
            let is_once = whole.find(&old) == whole.rfind(&old);
            prop_assert_eq!(text.replace(Some(&old), &new).is_ok(), is_once);
            let expected = if is_once { format!("b\n{before}{new}{after}") } else { whole };
            prop_assert_eq!(text.encode(), saved(&expected, line_end, encoding));
        }

        #[test]
        fn any_bytes_are_refused_or_come_back_whole(raw in prop::collection::vec(
            prop::sample::select(&[0_u8, b'a', b'\r', b'\n', 0xbb, 0xbf, 0xd8, 0xe9, 0xef, 0xfe, 0xff][..]), 0..8,
        )) {
            if let Ok(text) = Text::decode(raw.clone()) {
                prop_assert_eq!(text.encode(), raw);
            }
        }

        #[test]
        fn excerpts_that_follow_each_other_add_up_to_the_file(whole in "([aé]{0,3}\n){0,9}a?", max_bytes in 7..20_usize) {
            let text = Text::decode(whole.clone().into()).unwrap();
            let mut read = String::new();
            let mut next = Some(1);
            while next.is_some() {
                let excerpt = text.excerpt(next, None, max_bytes);
                prop_assert!(excerpt.text.len() <= max_bytes);
                read += &excerpt.text;
                next = excerpt.cut_at;
            }
            prop_assert_eq!(read, whole);
        }
    }
}
