//! A bounded log of one stream's output. It keeps the start, and a ring buffer of the end. The middle may be lost.
//!
//! It holds bytes, and is read by offset.

use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;

use tempfile::SpooledTempFile;

use super::text;
use crate::budget::marker;
use crate::fatal;

const WIDEST_CHARACTER: usize = 4;

pub struct Log {
    /// The stored bytes: first the start of the stream, and then the ring buffer.
    store: SpooledTempFile,
    start_size: u64,
    ring_size: u64,
    len: u64,
    /// The offset at which storing resumed after bytes were skipped. Nothing between the start and this is stored.
    stored_from: u64,
    /// Whether the stream has ended. Until then, an incomplete character at its end is held back from readers.
    is_closed: bool,
}

/// Text from a log.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Excerpt {
    /// The text. If bytes were left out, it begins with a line that says so.
    pub text: String,
    /// The offset at which the next excerpt starts.
    pub next: u64,
    pub omitted: u64,
}

impl Log {
    /// Makes a log in memory that keeps as much as a result of `limit` bytes can show.
    pub fn short(limit: usize) -> Self {
        Self::new(SpooledTempFile::new(usize::MAX), limit / 2, limit)
    }

    /// Makes a larger log, for a job. Once it has grown, it moves from memory to an unnamed file in `directory`.
    pub fn long(limit: usize, directory: &Path) -> Self {
        Self::new(
            SpooledTempFile::new_in(64 << 10, directory),
            limit.max(1 << 20),
            limit.max(8 << 20),
        )
    }

    /// Makes a log that keeps the first `limit` bytes, and nothing after them.
    pub fn whole(limit: u64, directory: &Path) -> Self {
        Self { start_size: limit, ring_size: 0, ..Self::long(0, directory) }
    }

    fn new(store: SpooledTempFile, start_size: usize, ring_size: usize) -> Self {
        let start_size = start_size as u64;
        let ring_size = ring_size.max(WIDEST_CHARACTER) as u64;
        Self { store, start_size, ring_size, len: 0, stored_from: 0, is_closed: false }
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn push(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let (piece, rest) = bytes.split_at(self.seek(self.len, bytes.len()));
            match self.store.write_all(piece) {
                Ok(()) if !piece.is_empty() => self.len += piece.len() as u64,
                _ => return self.skip(bytes.len() as u64),
            }
            bytes = rest;
        }
    }

    /// Appends everything that was written to `earlier`. Bytes that it had lost count as lost here too.
    pub fn append(&mut self, mut earlier: Self) {
        let gap = earlier.gap().unwrap_or(earlier.len..earlier.len);
        self.push(&earlier.bytes(0..gap.start));
        if !gap.is_empty() {
            self.skip(gap.end - gap.start);
        }
        self.push(&earlier.bytes(gap.end..earlier.len));
    }

    pub fn close(&mut self) {
        self.is_closed = true;
    }

    pub fn is_whole(&self) -> bool {
        self.gap().is_none()
    }

    /// How many bytes there are before the first that was lost.
    pub fn unbroken_len(&self) -> u64 {
        self.gap().map_or(self.len, |gap| gap.start)
    }

    /// Reads the text from `from` that fits in `room` bytes. It stops where bytes have been lost.
    pub fn read(&mut self, from: u64, room: usize) -> Excerpt {
        let end =
            self.gap().filter(|gap| from < gap.end).map_or(self.len, |gap| gap.start.max(from));
        let end = end.min(from.saturating_add(room as u64));
        let mut bytes = self.bytes(from..end);
        if end < self.len || !self.is_closed {
            bytes.truncate(bytes.len() - text::unfinished_character(&bytes));
        }
        let (text, used) = text::first(&bytes, room);
        Excerpt { text, next: from + used as u64, omitted: 0 }
    }

    /// Like [`Self::read`], but skips lost bytes if it starts at them.
    /// If more text follows, the page ends at the end of a line where it can.
    pub fn page(&mut self, from: u64, room: usize) -> Excerpt {
        let mut page = self.read(from, room.max(WIDEST_CHARACTER));
        let mut resumed = from;
        if let Some(gap) = self.gap().filter(|gap| page.text.is_empty() && from < gap.end) {
            resumed = self.character_at(gap.end);
            let room = room.saturating_sub(marker(resumed - from).len());
            page = self.read(resumed, room.max(WIDEST_CHARACTER));
        }
        if self.has_more(page.next)
            && let Some(last) = memchr::memrchr(b'\n', &self.bytes(resumed..page.next))
        {
            page.next = resumed + last as u64 + 1;
            page.text.truncate(page.text.rfind('\n').map_or(0, |last| last + 1));
        }
        page.after_omitting(resumed - from)
    }

    /// Reads the last `room` bytes or fewer of the text after `from`.
    pub fn ending(&mut self, from: u64, room: usize) -> Excerpt {
        let start = self.start_of_ending(from, room);
        self.read(start, room).after_omitting(start - from)
    }

    fn start_of_ending(&mut self, from: u64, room: usize) -> u64 {
        let earliest =
            self.gap().map_or(0, |gap| gap.end).max(self.len.saturating_sub(room as u64));
        let start = if earliest > from { self.character_at(earliest) } else { from };
        start + text::surplus(&self.bytes(start..self.len), room) as u64
    }

    /// Whether a page from `from` would hold anything.
    pub fn has_more(&mut self, from: u64) -> bool {
        let is_lost = self.gap().is_some_and(|gap| from < gap.end);
        is_lost || !self.read(from, WIDEST_CHARACTER).text.is_empty()
    }

    fn skip(&mut self, count: u64) {
        self.start_size = self.start_size.min(self.len);
        self.len += count;
        self.stored_from = self.len;
    }

    fn gap(&self) -> Option<Range<u64>> {
        let end = self.stored_from.max(self.len.saturating_sub(self.ring_size));
        (end > self.start_size).then_some(self.start_size..end)
    }

    /// The first offset from `offset` that is not in the middle of a character.
    fn character_at(&mut self, offset: u64) -> u64 {
        let bytes = self.bytes(offset..self.len.min(offset + WIDEST_CHARACTER as u64));
        offset + text::orphaned(&bytes) as u64
    }

    /// Reads the bytes in `range`, which must not overlap the lost bytes.
    pub fn bytes(&mut self, range: Range<u64>) -> Vec<u8> {
        let mut bytes = vec![0; range.end.saturating_sub(range.start).try_into().unwrap_or(0)];
        let mut filled = 0;
        while filled < bytes.len() {
            let count = self.seek(range.start + filled as u64, bytes.len() - filled);
            if let Err(error) = self.store.read_exact(&mut bytes[filled..][..count]) {
                // The reply then ends with this cause, before it can pass on the zeros.
                fatal::end_sandbox(format!("a run's output could not be read back: {error}"));
            }
            filled += count;
        }
        bytes
    }

    /// Seeks to where `offset` is stored, and returns how many of `wanted` bytes fit there before the ring wraps.
    fn seek(&mut self, offset: u64, wanted: usize) -> usize {
        let into_ring =
            offset.checked_sub(self.start_size).map(|beyond| beyond % self.ring_size.max(1));
        let place = into_ring.map_or(offset, |into_ring| self.start_size + into_ring);
        let _ = self.store.seek(SeekFrom::Start(place));
        let together = self.start_size.saturating_add(self.ring_size) - place;
        together.try_into().map_or(wanted, |together| wanted.min(together))
    }
}

impl Excerpt {
    fn after_omitting(mut self, omitted: u64) -> Self {
        if omitted > 0 {
            self.text.insert_str(0, &marker(omitted));
        }
        Self { omitted, ..self }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Returns the text as a call shows it, the start as it arrives and then the end, and how many bytes were omitted.
    fn shown(bytes: &[u8], chunk: usize, limit: usize) -> (String, u64) {
        let mut log = Log::short(limit);
        let mut text = String::new();
        let mut next = 0;
        for piece in bytes.chunks(chunk) {
            log.push(piece);
            let start = log.read(next, limit / 2 - text.len());
            text.push_str(&start.text);
            next = start.next;
        }
        log.close();
        let end = log.ending(next, limit - text.len());
        (text + &end.text, end.omitted)
    }

    fn pages(log: &mut Log, from: &mut u64, limit: usize) -> Vec<Excerpt> {
        let next = || {
            let page = log.has_more(*from).then(|| log.page(*from, limit))?;
            *from = page.next;
            Some(page)
        };
        std::iter::from_fn(next).collect()
    }

    #[test]
    fn half_a_character_waits_for_the_other_half() {
        let mut log = Log::short(100);
        log.push(b"a\xF0\x9F");
        assert_eq!(log.read(0, 50), Excerpt { text: "a".into(), next: 1, omitted: 0 });
        assert!(!log.has_more(1));
        log.push(b"\xA6\x80");
        assert_eq!(log.read(1, 50).text, "🦀");
    }

    #[test]
    fn a_page_that_is_not_the_last_ends_with_a_line() {
        let mut log = Log::short(100);
        log.push(b"one\ntwo\nthree");
        let texts: Vec<_> = pages(&mut log, &mut 0, 10).into_iter().map(|page| page.text).collect();
        assert_eq!(texts, ["one\ntwo\n", "three"]);
    }

    #[test]
    fn what_could_not_be_stored_is_counted_as_omitted() {
        let mut log = Log::long(0, Path::new("/no/such/directory"));
        log.push(b"kept\n");
        log.push(&vec![b'x'; 100_000]);
        let pages = pages(&mut log, &mut 0, 50);
        assert_eq!((&*pages[0].text, pages[1].omitted, pages.len()), ("kept\n", 100_000, 2));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn what_fits_is_kept_whole(bytes: Vec<u8>, chunk in 1..9_usize) {
            let text = String::from_utf8_lossy(&bytes).into_owned();
            prop_assert_eq!(shown(&bytes, chunk, text.len()), (text, 0));
        }

        #[test]
        fn cut_text_keeps_both_ends_and_counts_the_rest(
            text in "[a-zé€🦀]{100,400}", chunk in 1..200_usize, limit in 0..100_usize,
        ) {
            let (kept, omitted) = shown(text.as_bytes(), chunk, limit);
            let (start, end) = kept.split_once(&marker(omitted)).unwrap();
            prop_assert!(text.starts_with(start) && text.ends_with(end));
            prop_assert_eq!((start.len() + end.len()) as u64 + omitted, text.len() as u64);
            prop_assert!((limit.saturating_sub(3)..=limit).contains(&(start.len() + end.len())));
        }

        #[test]
        fn any_bytes_stay_within_the_limit(bytes: Vec<u8>, chunk in 1..9_usize, limit in 0..60_usize) {
            let (kept, omitted) = shown(&bytes, chunk, limit);
            prop_assert!(kept.replace(&marker(omitted), "").len() <= limit);
        }

        #[test]
        fn a_reader_that_keeps_up_gets_every_byte_once(
            bytes: Vec<u8>, chunk in 1..20_usize, limit in 4..30_usize,
        ) {
            let mut log = Log::short(24);
            let mut from = 0;
            let mut read = Vec::new();
            for piece in bytes.chunks(chunk) {
                log.push(piece);
                read.extend(pages(&mut log, &mut from, limit));
            }
            log.close();
            read.extend(pages(&mut log, &mut from, limit));
            prop_assert!(read.iter().all(|page| page.text.len() <= limit));
            let text: String = read.into_iter().map(|page| page.text).collect();
            prop_assert_eq!(text, String::from_utf8_lossy(&bytes));
        }

        #[test]
        fn a_late_reader_gets_both_ends_and_the_size_of_the_gap(
            text in "[a-zé€🦀\n]{200,400}", kept in 8..100_usize, limit in 40..90_usize, is_carried: bool,
        ) {
            let mut log = Log::short(kept);
            log.push(text.as_bytes());
            if is_carried {
                let earlier = std::mem::replace(&mut log, Log::short(1000));
                log.append(earlier);
            }
            let pages = pages(&mut log, &mut 0, limit);
            prop_assert!(pages.iter().all(|page| page.text.len() <= limit));
            let omitted: u64 = pages.iter().map(|page| page.omitted).sum();
            let read: String = pages.into_iter().map(|page| page.text).collect();
            let (start, end) = read.split_once(&marker(omitted)).unwrap();
            prop_assert!(text.starts_with(start) && text.ends_with(end));
            prop_assert!(start.len() + 3 >= kept / 2 && end.len() + 3 >= kept);
            prop_assert_eq!((start.len() + end.len()) as u64 + omitted, text.len() as u64);
        }
    }
}
