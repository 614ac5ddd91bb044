//! The messages of a WebSocket to an allowed host, as they pass between the guest and its host.
//!
//! Each end of that hop has a WebSocket of its own. Only whole messages pass, so that each can be searched for keys.
//! A message is one byte for its kind, four for its length, and its data.

use std::io;

use futures::{Stream, TryStreamExt, stream};

const HEAD: usize = 5;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    pub kind: MessageKind,
    /// For [`MessageKind::Close`], two bytes of code and then the reason, or nothing.
    pub data: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MessageKind {
    Text,
    Binary,
    Close,
}

impl Message {
    pub const MAX_BYTES: usize = 4 << 20;

    pub fn close(code: u16, reason: &str) -> Self {
        Self { kind: MessageKind::Close, data: [&code.to_be_bytes(), reason.as_bytes()].concat() }
    }

    /// The code and the reason that a closing message gives, if it gives any.
    pub fn code_and_reason(&self) -> Option<(u16, String)> {
        let (code, reason) = self.data.split_first_chunk()?;
        Some((u16::from_be_bytes(*code), String::from_utf8_lossy(reason).into_owned()))
    }

    pub fn encoded(&self) -> Vec<u8> {
        let length = u32::try_from(self.data.len()).unwrap_or(u32::MAX);
        [&[self.kind as u8][..], &length.to_be_bytes(), &self.data].concat()
    }

    /// The messages that are encoded in `chunks`.
    pub fn all_in<C: AsRef<[u8]>>(
        chunks: impl Stream<Item = io::Result<C>> + Unpin,
    ) -> impl Stream<Item = io::Result<Self>> {
        stream::try_unfold((chunks, Vec::new()), async |(mut chunks, mut unread)| {
            loop {
                if let Some(message) = Self::take(&mut unread)? {
                    return Ok(Some((message, (chunks, unread))));
                }
                match chunks.try_next().await? {
                    Some(chunk) => unread.extend_from_slice(chunk.as_ref()),
                    None => return Ok(None),
                }
            }
        })
    }

    fn take(unread: &mut Vec<u8>) -> io::Result<Option<Self>> {
        let Some(&[kind, length @ ..]) = unread.first_chunk::<HEAD>() else { return Ok(None) };
        let length = u32::from_be_bytes(length) as usize;
        let kinds = [MessageKind::Text, MessageKind::Binary, MessageKind::Close];
        let kind = kinds.get(usize::from(kind)).filter(|_| length <= Self::MAX_BYTES);
        let kind = *kind.ok_or(io::ErrorKind::InvalidData)?;
        let is_whole = unread.len() >= HEAD + length;
        Ok(is_whole
            .then(|| Self { kind, data: unread.drain(..HEAD + length).skip(HEAD).collect() }))
    }
}

#[cfg(test)]
mod tests {
    use futures::{FutureExt, StreamExt};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn decode(bytes: &[u8], chunk: usize) -> io::Result<Vec<Message>> {
        Message::all_in(stream::iter(bytes.chunks(chunk)).map(Ok))
            .try_collect()
            .now_or_never()
            .unwrap()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn messages_come_out_as_they_went_in(all: Vec<Vec<u8>>, chunk in 1..40_usize) {
            let messages: Vec<_> = all.into_iter().map(|data| Message { kind: MessageKind::Binary, data }).collect();
            let bytes: Vec<_> = messages.iter().flat_map(Message::encoded).collect();
            prop_assert_eq!(decode(&bytes, chunk).unwrap(), messages);
        }

        #[test]
        fn an_unknown_kind_or_a_huge_length_is_refused(kind in 3..=255_u8, high in 2..=255_u8) {
            prop_assert!(decode(&[kind, 0, 0, 0, 0], 5).is_err() && decode(&[0, high, 0, 0, 0], 5).is_err());
        }
    }
}
