//! Removes API keys from a server's response, however they are encoded and however the bytes are split.
//!
//! A key is recognised in three spellings: plain, base64 and hexadecimal. In each of those, any character may be in
//! either case, or escaped as in a URL, in JSON or in HTML.

use std::rc::Rc;

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use sandbridge_protocol::guest::Message;

use crate::Body;
use crate::settings::Secret;

/// The byte that replaces each byte of a key, so that a body keeps the length that its header gives.
const MASK: u8 = b'*';
/// The shortest encoded key that is searched for. A shorter one would match by chance in any data.
const SHORTEST_ENCODING: usize = 8;
/// How many characters of a spelling must match for the bytes to be held back, whatever follows them. If they were held
/// only while they matched, code could learn a key from a server that echoes, one guess at a time.
const OPENING: usize = 3;
/// The most bytes that one character can take: `\u002b`, `&#x002b;`, `&percnt;`.
const LONGEST_ESCAPE: usize = 8;
const ESCAPES: [u8; 3] = *b"%\\&";
#[rustfmt::skip]
const ENTITIES: [(u8, &str); 10] = [
    (b'&', "amp"), (b'<', "lt"), (b'>', "gt"), (b'"', "quot"), (b'\'', "apos"), (b'/', "sol"), (b'+', "plus"),
    (b'=', "equals"), (b'%', "percnt"), (b'_', "lowbar"),
];

pub struct Redactor {
    spellings: Vec<Spelling>,
    /// Whether a text can be the start of a spelling, indexed by its first two bytes.
    may_start: Vec<bool>,
    /// The most bytes that a spelling can take.
    longest: usize,
    has_spaces: bool,
}

/// One encoding of a key. For each character in turn, it lists the texts that can stand for it, in lower case.
struct Spelling {
    characters: Vec<Vec<Vec<u8>>>,
    placeholder: String,
}

enum Match {
    /// A complete match, of this many bytes.
    Whole(usize),
    /// The text ended before the match could be decided.
    Unfinished,
    None,
}

impl Redactor {
    pub fn new(secrets: &[Secret]) -> Self {
        Self::of(secrets.iter().map(|secret| (&*secret.value, secret.placeholder())))
    }

    /// Makes one for `keys`, each with the text that stands for it.
    pub fn of<'a>(keys: impl IntoIterator<Item = (&'a str, String)>) -> Self {
        let keys: Vec<_> = keys.into_iter().collect();
        let spellings: Vec<_> =
            keys.iter().flat_map(|(key, placeholder)| spellings_of(key, placeholder)).collect();
        let mut may_start = vec![false; 1 << 16];
        for spelling in &spellings {
            for pair in spelling.first_pairs() {
                for first in [pair[0], pair[0].to_ascii_uppercase()] {
                    for second in [pair[1], pair[1].to_ascii_uppercase()] {
                        may_start[index_of(first, second)] = true;
                    }
                }
            }
        }
        let longest =
            spellings.iter().map(|it| it.characters.len() * LONGEST_ESCAPE).max().unwrap_or(0);
        let has_spaces = keys.iter().any(|(key, _)| key.contains([' ', '\t']));
        Self { spellings, may_start, longest, has_spaces }
    }

    /// Returns `text` with each key replaced by its placeholder, which still works if a client sends it back.
    pub fn in_header(&self, text: &str) -> String {
        let bytes = text.as_bytes();
        let mut redacted = Vec::new();
        let mut done = 0;
        while let Some((start, length, spelling)) = self.find(bytes, done) {
            redacted.extend(&bytes[done..start]);
            redacted.extend(spelling.placeholder.as_bytes());
            done = start + length;
        }
        redacted.extend(&bytes[done..]);
        String::from_utf8_lossy(&redacted).into_owned()
    }

    /// Masks each key as `body` streams by, and calls `on_found` if there is one.
    pub fn in_body(self: Rc<Self>, body: Body, on_found: impl Fn() + 'static) -> Body {
        let mut held = Vec::new();
        let ended = stream::iter([Ok(None)]);
        let chunks = body.map_ok(Some).chain(ended).map_ok(move |chunk: Option<Bytes>| {
            held.extend_from_slice(chunk.as_deref().unwrap_or_default());
            if self.mask(&mut held) {
                on_found();
            }
            let decided = if chunk.is_some() { self.undecided_from(&held) } else { held.len() };
            let undecided = held.split_off(decided);
            Bytes::from(std::mem::replace(&mut held, undecided))
        });
        Body::streamed(chunks.try_filter(|chunk| std::future::ready(!chunk.is_empty())))
    }

    /// The same for a WebSocket's encoded messages. Each is passed on whole and at once.
    pub fn in_messages(self: Rc<Self>, body: Body, on_found: impl Fn() + 'static) -> Body {
        Body::streamed(Message::all_in(body).map_ok(move |mut message| {
            if self.mask(&mut message.data) {
                on_found();
            }
            message.encoded().into()
        }))
    }

    /// Masks each key in `bytes`, and returns whether there was one.
    fn mask(&self, bytes: &mut [u8]) -> bool {
        let mut done = 0;
        while let Some((start, length, _)) = self.find(bytes, done) {
            done = start + length;
            bytes[start..done].fill(MASK);
        }
        done > 0
    }

    /// The start and length of the first whole spelling at or after `from`.
    fn find(&self, bytes: &[u8], mut from: usize) -> Option<(usize, usize, &Spelling)> {
        loop {
            let mut pairs = bytes.get(from..)?.array_windows();
            let start = from
                + pairs.position(|[first, second]| self.may_start[index_of(*first, *second)])?;
            for spelling in &self.spellings {
                if let Match::Whole(length) = match_at(&spelling.characters, &bytes[start..]) {
                    return Some((start, length, spelling));
                }
            }
            from = start + 1;
        }
    }

    /// The index from which `bytes` must be held back, because later bytes could complete a key. No spelling crosses
    /// the end of a line, so a stream of events or of lines is never held up.
    fn undecided_from(&self, bytes: &[u8]) -> usize {
        let earliest = bytes.len().saturating_sub(self.longest);
        let ends_word =
            |byte: &u8| b"\r\n".contains(byte) || !self.has_spaces && b" \t".contains(byte);
        let earliest = bytes[earliest..]
            .iter()
            .rposition(ends_word)
            .map_or(earliest, |end| earliest + end + 1);
        let opens_one = |start: &usize| {
            let rest = &bytes[*start..];
            let may_start = rest
                .first_chunk()
                .is_none_or(|[first, second]| self.may_start[index_of(*first, *second)]);
            may_start
                && self
                    .spellings
                    .iter()
                    .any(|it| !matches!(match_at(it.opening(), rest), Match::None))
        };
        (earliest..bytes.len()).find(opens_one).unwrap_or(bytes.len())
    }
}

impl Spelling {
    /// Makes the spelling of `text`. `alike` gives any other character that may stand for a given one.
    fn new(text: &[u8], alike: fn(u8) -> Option<u8>, placeholder: &str) -> Self {
        let texts_for = |byte: &u8| {
            [Some(*byte), alike(*byte)].into_iter().flatten().flat_map(escapes_of).collect()
        };
        Self {
            characters: text.iter().map(texts_for).collect(),
            placeholder: placeholder.to_owned(),
        }
    }

    fn opening(&self) -> &[Vec<Vec<u8>>] {
        &self.characters[..OPENING.min(self.characters.len())]
    }

    fn first_pairs(&self) -> Vec<[u8; 2]> {
        let seconds: Vec<u8> = match self.characters.get(1) {
            Some(texts) => texts.iter().map(|text| text[0]).collect(),
            None => (0..=u8::MAX).collect(),
        };
        let pairs_for = |text: &Vec<u8>| match text[..] {
            [only] => seconds.iter().map(|second| [only, *second]).collect(),
            _ => Vec::from_iter(text.first_chunk().copied()),
        };
        self.characters.iter().take(1).flatten().flat_map(pairs_for).collect()
    }
}

fn spellings_of(key: &str, placeholder: &str) -> Vec<Spelling> {
    let key = key.as_bytes();
    let mut spellings =
        vec![Spelling::new(key, |byte| (byte == b' ').then_some(b'+'), placeholder)];
    let hexadecimal: Vec<_> = key.iter().map(|byte| format!("{byte:02x}")).collect();
    // Within a longer text, such as a Basic pair, a key can start at any of three offsets in a base64 group.
    let base64 = (0..3).map(|before| {
        let encoded = BASE64_STANDARD_NO_PAD.encode([&[0; 2][..before], key].concat());
        // The characters at each end also depend on the neighbouring bytes, so they are left out.
        encoded
            .get((before * 4).div_ceil(3)..(before + key.len()) * 4 / 3)
            .unwrap_or_default()
            .to_owned()
    });
    let in_addresses = |byte| match byte {
        b'+' => Some(b'-'),
        b'/' => Some(b'_'),
        _ => None,
    };
    let encodings =
        base64.chain([hexadecimal.concat()]).filter(|text| text.len() >= SHORTEST_ENCODING);
    spellings
        .extend(encodings.map(|text| Spelling::new(text.as_bytes(), in_addresses, placeholder)));
    spellings
}

/// The ways to write `byte`. The longest come first, so that `%25` is matched whole rather than as its `%`.
fn escapes_of(byte: u8) -> Vec<Vec<u8>> {
    let mut texts = vec![
        format!("\\u{byte:04x}"),
        format!("\\x{byte:02x}"),
        format!("%25{byte:02x}"),
        format!("%{byte:02x}"),
        format!("&#x{byte:04x};"),
        format!("&#x{byte:02x};"),
        format!("&#{byte:03};"),
        format!("&#{byte};"),
    ];
    texts
        .extend(ENTITIES.iter().filter(|(it, _)| *it == byte).map(|(_, name)| format!("&{name};")));
    let mut texts: Vec<_> = texts.into_iter().map(String::into_bytes).collect();
    if byte.is_ascii_punctuation() {
        texts.extend([
            vec![b'\\', b'\\', b'\\', byte],
            vec![b'\\', b'\\', byte],
            vec![b'\\', byte],
        ]);
    }
    texts.push(vec![byte.to_ascii_lowercase()]);
    texts
}

fn match_at(characters: &[Vec<Vec<u8>>], bytes: &[u8]) -> Match {
    // The offsets at which the characters so far can end. There are several only if the key contains one of `ESCAPES`.
    let mut ends = vec![0];
    let mut next = Vec::new();
    let mut is_unfinished = false;
    for texts in characters {
        for end in ends.drain(..) {
            let rest = &bytes[end..];
            let is_escaped = rest.first().is_none_or(|first| ESCAPES.contains(first));
            for text in texts.iter().filter(|text| is_escaped || text.len() == 1) {
                let shared = text.len().min(rest.len());
                if !rest[..shared].eq_ignore_ascii_case(&text[..shared]) {
                    continue;
                }
                if shared < text.len() {
                    is_unfinished = true;
                } else if !next.contains(&(end + shared)) {
                    next.push(end + shared);
                }
            }
        }
        if next.is_empty() {
            return if is_unfinished { Match::Unfinished } else { Match::None };
        }
        std::mem::swap(&mut ends, &mut next);
    }
    Match::Whole(ends.into_iter().max().unwrap_or(0))
}

fn index_of(first: u8, second: u8) -> usize {
    u16::from_be_bytes([first, second]).into()
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE};
    use futures::FutureExt;
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::settings::Value;

    fn redactor(key: &str) -> Rc<Redactor> {
        let mut secret = Secret::parse("KEY@a.test").unwrap();
        secret.load(|_| Some(key.to_owned())).unwrap();
        Rc::new(Redactor::new(&[secret]))
    }

    fn streamed(redactor: &Rc<Redactor>, text: &[u8], chunk_size: usize) -> Vec<u8> {
        let chunks: Vec<_> =
            text.chunks(chunk_size).map(|chunk| Ok(Bytes::copy_from_slice(chunk))).collect();
        let body = Rc::clone(redactor).in_body(Body::streamed(stream::iter(chunks)), || ());
        body.read(u64::MAX).now_or_never().unwrap().unwrap()
    }

    #[test]
    fn what_is_held_back_says_nothing_of_the_key_past_its_opening() {
        let redactor = redactor("sk-real-key-0123");
        let held = |text: &str| text.len() - redactor.undecided_from(text.as_bytes());
        assert_eq!(
            [held("a sk-rea"), held("a sk-xyz"), held("a sk-rea\n"), held("data: done")],
            [6, 6, 0, 0]
        );
        assert_eq!(
            redactor.in_header("/in?k=sk%2Dreal-key-0123&a"),
            "/in?k=sandbridge-placeholder-KEY-0&a"
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 100, ..Default::default() })]

        #[test]
        fn no_spelling_gets_through_wherever_it_is_cut(
            key in "[a-zA-Z0-9][!-~]{11,30}[a-z+/=%&\\\\]",
            before in "[a-z:]{0,4}",
            chunk_size in 1..40_usize,
        ) {
            let redactor = redactor(&key);
            let pair = format!("{before}{key}:");
            let percent = |text: &str| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string();
            let json = serde_json::to_string(&key).unwrap();
            // Each spelling comes with how many of its characters may stay unmasked, since they are not the key's.
            for (spelling, others) in [
                (key.clone(), 0),
                (key.to_uppercase(), 0),
                (percent(&key), 0),
                (percent(&percent(&key)), 0),
                (url::form_urlencoded::byte_serialize(key.as_bytes()).collect(), 0),
                (json.replace('/', "\\/").replace('+', "\\u002B"), 2),
                (html_escape::encode_safe(&key).into_owned(), 0),
                (key.bytes().map(|byte| format!("{byte:02X}")).collect::<Vec<_>>().concat(), 0),
                (BASE64_STANDARD.encode(&pair), 12),
                (BASE64_URL_SAFE.encode(&pair), 12),
                (percent(&BASE64_STANDARD.encode(&pair)), 24),
            ] {
                let text = format!("[ {spelling} ]");
                let passed = streamed(&redactor, text.as_bytes(), chunk_size);
                let left = passed.iter().filter(|byte| **byte != MASK).count();
                // An escape of the key's last character can be cut after the part that is that character.
                prop_assert!(passed.len() == text.len() && left <= 4 + others + 4, "{}", passed.escape_ascii());
            }
        }

        #[test]
        fn other_bytes_pass_as_they_are(text in "(sk-|real|%2|&#|\\\\u|[ -~\n]){0,60}", chunk_size in 1..20_usize) {
            prop_assert_eq!(streamed(&redactor("sk-real-key-0123"), text.as_bytes(), chunk_size), text.as_bytes());
        }
    }
}
