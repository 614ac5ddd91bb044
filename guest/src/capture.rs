//! Turns a stream of any bytes into valid text of bounded size, keeping its start and its end.

use std::mem;

/// The start is handed on as it arrives. The end is known only when the stream is over.
pub struct Capture {
    limit: usize,
    /// Bytes of text that the start has taken.
    taken: usize,
    start_is_full: bool,
    ready: String,
    /// Bytes not yet decoded: part of a character, or the candidates for the end.
    rest: Vec<u8>,
    omitted: u64,
}

impl Capture {
    pub fn new(limit: usize) -> Self {
        let (ready, rest) = (String::new(), Vec::new());
        Self { limit, taken: 0, start_is_full: false, ready, rest, omitted: 0 }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.rest.extend_from_slice(bytes);
        if !self.start_is_full {
            self.extend_start();
        }
        // Dropping only once there is a surplus keeps the copying linear.
        if self.rest.len() > self.limit.saturating_mul(2).max(64) {
            self.omit(self.rest.len() - self.limit);
        }
    }

    pub fn take_ready(&mut self) -> String {
        mem::take(&mut self.ready)
    }

    /// The text not yet taken, and how many bytes were left out of it.
    pub fn finish(mut self) -> (String, u64) {
        let room = self.limit - self.taken;
        self.omit(self.rest.len().saturating_sub(room));
        // Replacement characters can still make the text longer than its bytes.
        let mut excess = String::from_utf8_lossy(&self.rest).len().saturating_sub(room);
        let surplus = characters(&self.rest).map_while(|(character, width)| {
            let needed = excess > 0;
            excess = excess.saturating_sub(character.len_utf8());
            needed.then_some(width)
        });
        self.omit(surplus.sum());
        if self.omitted > 0 {
            self.ready += &omission_marker(self.omitted);
        }
        self.ready += &String::from_utf8_lossy(&self.rest);
        (self.ready, self.omitted)
    }

    fn extend_start(&mut self) {
        let whole = &self.rest[..self.rest.len() - unfinished_character(&self.rest)];
        let mut used = 0;
        for (character, width) in characters(whole) {
            if self.taken + character.len_utf8() > self.limit / 2 {
                self.start_is_full = true;
                break;
            }
            self.ready.push(character);
            self.taken += character.len_utf8();
            used += width;
        }
        self.rest.drain(..used);
    }

    /// Drops `count` bytes from the front of the rest, and the remainder of a character so cut.
    fn omit(&mut self, count: usize) {
        if count > 0 {
            let is_continuation = |byte: &&u8| **byte & 0xC0 == 0x80;
            let count =
                count + self.rest[count..].iter().take(3).take_while(is_continuation).count();
            self.rest.drain(..count);
            self.omitted += count as u64;
        }
    }
}

fn omission_marker(bytes: u64) -> String {
    format!("\n[... {bytes} bytes omitted ...]\n")
}

/// Each character of `bytes`, with the number of bytes that it stands for.
fn characters(bytes: &[u8]) -> impl Iterator<Item = (char, usize)> {
    bytes.utf8_chunks().flat_map(|chunk| {
        let invalid = (char::REPLACEMENT_CHARACTER, chunk.invalid().len());
        let valid = chunk.valid().chars().map(|character| (character, character.len_utf8()));
        valid.chain((invalid.1 > 0).then_some(invalid))
    })
}

/// How many of the last bytes begin a character that later bytes could complete.
pub fn unfinished_character(bytes: &[u8]) -> usize {
    let is_unfinished = |length: &usize| {
        str::from_utf8(&bytes[bytes.len() - length..])
            .is_err_and(|error| error.valid_up_to() == 0 && error.error_len().is_none())
    };
    (1..=bytes.len().min(3)).find(is_unfinished).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn capture(bytes: &[u8], chunk: usize, limit: usize) -> (String, u64) {
        let mut capture = Capture::new(limit);
        let mut text = String::new();
        for piece in bytes.chunks(chunk) {
            capture.push(piece);
            text += &capture.take_ready();
        }
        let (end, omitted) = capture.finish();
        (text + &end, omitted)
    }

    #[test]
    fn half_a_character_waits_for_the_other_half() {
        let mut capture = Capture::new(100);
        capture.push(b"a\xF0\x9F");
        assert_eq!(capture.take_ready(), "a");
        capture.push(b"\xA6\x80");
        assert_eq!(capture.take_ready(), "🦀");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn what_fits_is_kept_whole(bytes: Vec<u8>, chunk in 1..9_usize) {
            let text = String::from_utf8_lossy(&bytes).into_owned();
            prop_assert_eq!(capture(&bytes, chunk, text.len()), (text, 0));
        }

        #[test]
        fn cut_text_keeps_both_ends_and_counts_the_rest(
            text in "[a-zé€🦀]{100,400}", chunk in 1..200_usize, limit in 0..100_usize,
        ) {
            let (kept, omitted) = capture(text.as_bytes(), chunk, limit);
            let (start, end) = kept.split_once(&omission_marker(omitted)).unwrap();
            prop_assert!(text.starts_with(start) && text.ends_with(end));
            prop_assert_eq!((start.len() + end.len()) as u64 + omitted, text.len() as u64);
            prop_assert!((limit.saturating_sub(3)..=limit).contains(&(start.len() + end.len())));
        }

        #[test]
        fn any_bytes_stay_within_the_limit(bytes: Vec<u8>, chunk in 1..9_usize, limit in 0..60_usize) {
            let (kept, omitted) = capture(&bytes, chunk, limit);
            prop_assert!(kept.replace(&omission_marker(omitted), "").len() <= limit);
        }
    }
}
