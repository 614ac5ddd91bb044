//! A text file, which can be changed in one place and stay byte for byte the same in all others.

use std::ops::Range;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use memchr::memmem;
use sandbridge_protocol::Failure;
use sandbridge_protocol::guest::{Excerpt, Reading};

use crate::budget::{json_size, start_within};

const MARK: char = '\u{feff}';
/// Kinds of file that people take for readable: how each starts, what it is, and how to read it.
const DOCUMENTS: [(&[u8], &str, &str); 6] = [
    (b"%PDF-", "a PDF", "in Python, with pypdf in `libraries`"),
    (
        b"PK\x03\x04",
        "a ZIP archive or an Office document",
        "in Python, with zipfile, openpyxl or python-docx",
    ),
    (b"\xd0\xcf\x11\xe0", "an old Office document", "in Python, with xlrd or olefile"),
    (b"SQLite format 3\0", "an SQLite database", "in Python, with sqlite3"),
    (b"PAR1\x15", "a Parquet table", "in Python, with pandas and pyarrow"),
    (b"\x1f\x8b", "compressed with gzip", "with zcat"),
];
/// In ISO 2022, ASCII bytes that follow this stand for other characters.
const SHIFT_TO_WIDE: &[u8] = b"\x1b$";

pub struct Text {
    /// The text as UTF-8, or the file's own bytes if they are not valid text. Any byte order mark has been removed.
    bytes: Vec<u8>,
    /// The encoding that the file's byte order mark named, if it had one.
    marked_as: Option<&'static Encoding>,
    is_lossy: bool,
}

impl Text {
    pub fn decode(mut raw: Vec<u8>) -> Result<Self, Failure> {
        if let Some((_, what, how)) = DOCUMENTS.iter().find(|(start, ..)| raw.starts_with(start)) {
            return Err(Failure::refused(format!(
                "it is {what}, which is a binary file. Read it {how}"
            )));
        }
        let (text, encoding, is_lossy) = UTF_8.decode(&raw);
        let controls = raw.iter().filter(|byte| matches!(byte, 1..=6 | 0x0e..=0x19)).count();
        if text.contains('\0') || is_lossy && (encoding != UTF_8 || controls > raw.len() / 50) {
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

    /// The whole lines that `reading` asks for, as many as fit. Of a first line that does not, it gives what does.
    pub fn excerpt(&self, Reading { file, max_bytes, budget }: &Reading) -> Excerpt {
        let first = file.offset.unwrap_or(1).max(1);
        let end = file
            .limit
            .filter(|limit| *limit > 0)
            .map_or(u64::MAX, |limit| first.saturating_add(limit));
        let skipped =
            usize::try_from(file.column.unwrap_or(1).saturating_sub(1)).unwrap_or(usize::MAX);
        let mut json_room = budget.text.unwrap_or(usize::MAX);
        let mut excerpt = Excerpt { is_lossy: self.is_lossy, ..Excerpt::default() };
        for (number, mut line) in
            (1..).zip(String::from_utf8_lossy(&self.bytes).split_inclusive('\n'))
        {
            excerpt.lines = number;
            if !(first..end).contains(&number) || excerpt.cut_at.is_some() {
                continue;
            }
            if number == first {
                line = line.char_indices().nth(skipped).map_or("", |(start, _)| &line[start..]);
            }
            let fitting = start_within(
                &line[..line.floor_char_boundary(max_bytes - excerpt.text.len())],
                json_room,
            );
            if fitting.len() == line.len() {
                excerpt.text += line;
                json_room -= json_size(line);
            } else if number == first {
                excerpt.text += fitting;
                excerpt.cut_at = Some((number, (skipped + fitting.chars().count()) as u64 + 1));
            } else {
                excerpt.cut_at = Some((number, 1));
            }
        }
        excerpt
    }

    /// Replaces `old` with `new`, which gets the line endings of the text around it.
    /// Without `old`, the whole text becomes `new`, with the line endings that it has.
    pub fn replace(&mut self, old: Option<&str>, new: &str) -> Result<(), Failure> {
        let needs_code = |why: &str| {
            Failure::refused(format!("it is not UTF-8, {why}. Use code that knows its encoding"))
        };
        let is_shifted = memmem::find(&self.bytes, SHIFT_TO_WIDE).is_some();
        if (self.is_lossy || is_shifted) && !new.is_ascii() {
            return Err(needs_code("so only ASCII can be put in it"));
        }
        let Some(old) = old else {
            let new = new.strip_prefix(MARK).filter(|_| self.marked_as.is_some()).unwrap_or(new);
            self.bytes = new.into();
            return Ok(());
        };
        let place = self.find(old)?;
        if self.may_split_character(place.start) {
            return Err(needs_code(
                "and old_text may begin in the middle of one of its characters",
            ));
        }
        let new = match self.line_end_near(place.start) {
            Some(line_end) => new.replace("\r\n", "\n").replace('\n', line_end),
            None => new.to_owned(),
        };
        self.bytes.splice(place, new.bytes());
        Ok(())
    }

    /// Whether the ASCII byte at `at` could be a part of a wider character, as it can in Shift JIS, GBK, Big5 and ISO 2022.
    fn may_split_character(&self, at: usize) -> bool {
        let before = &self.bytes[..at];
        let follows_lead_byte =
            before.last().is_some_and(|last| !last.is_ascii()) && self.bytes[at] >= b'0';
        let last_shift = memchr::memrchr(0x1b, before).map(|escape| &self.bytes[escape..]);
        self.is_lossy && follows_lead_byte
            || last_shift.is_some_and(|shift| shift.starts_with(SHIFT_TO_WIDE))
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
    use sandbridge_protocol::{Budget, ReadFile};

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
        fn excerpts_that_follow_each_other_add_up_to_the_file(
            whole in "([aé\"]{0,30}\n){0,5}a?", max_bytes in 7..40_usize, budget in 7..40_usize,
        ) {
            let text = Text::decode(whole.clone().into()).unwrap();
            let mut read = String::new();
            let mut next = Some((1, 1));
            while let Some((line, column)) = next {
                let file = ReadFile { offset: Some(line), column: Some(column), ..ReadFile::new("") };
                let excerpt = text.excerpt(&Reading { file, max_bytes, budget: Budget { text: Some(budget), pictures: None } });
                prop_assert!(excerpt.text.len() <= max_bytes && json_size(&excerpt.text) <= budget);
                read += &excerpt.text;
                next = excerpt.cut_at;
            }
            prop_assert_eq!(read, whole);
        }
    }
}
