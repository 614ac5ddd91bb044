//! Server-sent events that each hold one JSON value: the framing of every stream in Sandbridge.

use serde::Serialize;
use serde::de::DeserializeOwned;

pub const CONTENT_TYPE: &str = "text/event-stream";
/// An event-stream comment, which readers skip. Writing it is how a server learns that its client has left.
pub const KEEP_ALIVE: &[u8] = b": keep-alive\n\n";

/// Encodes `value` as one event.
///
/// # Panics
/// If `value` cannot be written as JSON, which no wire type allows.
pub fn encode(value: &impl Serialize) -> Vec<u8> {
    let mut frame = b"data: ".to_vec();
    serde_json::to_writer(&mut frame, value).expect("wire types are JSON");
    frame.extend_from_slice(b"\n\n");
    frame
}

#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    #[error("an event is longer than {0} bytes")]
    TooLong(usize),
    #[error("an event is malformed: {0}")]
    Malformed(#[from] serde_json::Error),
}

/// Reads what [`encode`] writes, however it was cut into chunks, in bounded memory.
#[derive(Debug)]
pub struct Decoder {
    buffer: Vec<u8>,
    /// Where the current line starts.
    start: usize,
    /// The offset up to which `buffer` has been searched for the end of that line.
    scanned: usize,
    max_event: usize,
}

impl Decoder {
    pub fn new(max_event: usize) -> Self {
        Self { buffer: Vec::new(), start: 0, scanned: 0, max_event }
    }

    /// Adds a chunk. Call [`Self::pop`] until it gives `None` before adding another.
    pub fn push(&mut self, chunk: &[u8]) {
        self.buffer.drain(..self.start);
        self.scanned -= self.start;
        self.start = 0;
        self.buffer.extend_from_slice(chunk);
    }

    /// The next whole event, if one has arrived.
    pub fn pop<T: DeserializeOwned>(&mut self) -> Result<Option<T>, DecodeError> {
        loop {
            let newline = self.buffer[self.scanned..].iter().position(|&byte| byte == b'\n');
            let end = newline.map_or(self.buffer.len(), |offset| self.scanned + offset);
            let line = &self.buffer[self.start..end];
            if line.len() > self.max_event {
                return Err(DecodeError::TooLong(self.max_event));
            }
            if newline.is_none() {
                self.scanned = end;
                return Ok(None);
            }
            self.start = end + 1;
            self.scanned = end + 1;
            if let Some(data) = line.strip_prefix(b"data:") {
                return Ok(Some(serde_json::from_slice(data)?));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn an_endless_line_is_refused() {
        let mut decoder = Decoder::new(8);
        decoder.push(b"data: 12");
        assert!(matches!(decoder.pop::<u8>(), Ok(None)));
        decoder.push(b"3");
        assert!(matches!(decoder.pop::<u8>(), Err(DecodeError::TooLong(8))));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn events_survive_any_chunking(events: Vec<String>, size in 1..40_usize) {
            let wire: Vec<u8> =
                events.iter().flat_map(|event| [encode(event), KEEP_ALIVE.to_vec()].concat()).collect();
            let mut decoder = Decoder::new(1 << 10);
            let mut decoded = Vec::<String>::new();
            for chunk in wire.chunks(size) {
                decoder.push(chunk);
                while let Some(event) = decoder.pop().unwrap() {
                    decoded.push(event);
                }
            }
            prop_assert_eq!(decoded, events);
        }
    }
}
