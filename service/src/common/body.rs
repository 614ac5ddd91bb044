//! The body of a request or a response, on every platform.

use std::io::{self, Write};
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use flate2::write::MultiGzDecoder;
use futures::stream::{self, LocalBoxStream, Stream, StreamExt, TryStreamExt};
use sandbridge_protocol::sse::Decoder;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub enum Body {
    Whole(Bytes),
    Streamed(LocalBoxStream<'static, io::Result<Bytes>>),
}

impl Body {
    pub fn empty() -> Self {
        Self::Whole(Bytes::new())
    }

    pub fn json(value: &impl Serialize) -> Self {
        Self::Whole(serde_json::to_vec(value).unwrap_or_default().into())
    }

    pub fn streamed(chunks: impl Stream<Item = io::Result<Bytes>> + 'static) -> Self {
        Self::Streamed(chunks.boxed_local())
    }

    /// Limits the body's size: reading fails with [`io::ErrorKind::FileTooLarge`] once it passes `limit` bytes.
    #[must_use]
    pub fn at_most(self, limit: u64) -> Self {
        let mut room = limit;
        Self::streamed(self.map(move |chunk| {
            let chunk = chunk?;
            room = room.checked_sub(chunk.len() as u64).ok_or(io::ErrorKind::FileTooLarge)?;
            Ok(chunk)
        }))
    }

    /// Requires the body to be exactly `size` bytes, since some transports report a truncation as a clean end.
    #[must_use]
    pub fn exactly(self, size: u64) -> Self {
        Self::streamed(stream::try_unfold(
            (self.at_most(size), size),
            |(mut body, missing)| async move {
                match body.try_next().await? {
                    Some(chunk) => {
                        let missing = missing - chunk.len() as u64;
                        Ok(Some((chunk, (body, missing))))
                    }
                    None if missing == 0 => Ok(None),
                    None => Err(io::Error::new(
                        io::ErrorKind::UnexpectedEof,
                        "the transfer was cut short",
                    )),
                }
            },
        ))
    }

    /// Joins small chunks, so that each but the last has at least `size` bytes.
    #[must_use]
    pub fn in_pieces(self, size: usize) -> Self {
        Self::streamed(stream::try_unfold(self.fuse(), move |mut body| async move {
            let mut piece = Vec::new();
            while piece.len() < size
                && let Some(chunk) = body.try_next().await?
            {
                piece.extend_from_slice(&chunk);
            }
            Ok((!piece.is_empty()).then(|| (piece.into(), body)))
        }))
    }

    /// Decompresses a gzip body as it arrives. An empty body, as in the reply to HEAD, stays empty.
    #[must_use]
    pub fn gunzipped(self) -> Self {
        /// How many bytes the decoder is fed at a time. So few can expand to at most a few megabytes.
        const PIECE: usize = 4096;
        let pieces = self.map_ok(|mut chunk| {
            stream::iter(std::iter::from_fn(move || {
                (!chunk.is_empty()).then(|| Ok(chunk.split_to(PIECE.min(chunk.len()))))
            }))
        });
        let pieces = Self::streamed(pieces.try_flatten());
        Self::streamed(stream::try_unfold((pieces, None), async |(mut pieces, decoder)| {
            Ok(match (pieces.try_next().await?, decoder) {
                (Some(piece), decoder) => {
                    let mut decoder: MultiGzDecoder<Vec<u8>> =
                        Option::unwrap_or_else(decoder, || MultiGzDecoder::new(Vec::new()));
                    decoder.write_all(&piece).and_then(|()| decoder.flush())?;
                    Some((std::mem::take(decoder.get_mut()).into(), (pieces, Some(decoder))))
                }
                (None, Some(decoder)) => Some((decoder.finish()?.into(), (Self::empty(), None))),
                (None, None) => None,
            })
        }))
    }

    pub async fn read(self, limit: u64) -> io::Result<Vec<u8>> {
        let mut body = self.at_most(limit);
        let mut bytes = Vec::new();
        while let Some(chunk) = body.try_next().await? {
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    }

    pub async fn read_json<T: DeserializeOwned>(self, limit: u64) -> io::Result<T> {
        Ok(serde_json::from_slice(&self.read(limit).await?)?)
    }

    /// Reads the body as server-sent events of at most `max_event` bytes each.
    pub fn events<T: DeserializeOwned + 'static>(
        mut self,
        max_event: usize,
    ) -> LocalBoxStream<'static, io::Result<T>> {
        let mut decoder = Decoder::new(max_event);
        let events = stream::poll_fn(move |context| {
            loop {
                if let Some(event) = decoder.pop().map_err(io::Error::other).transpose() {
                    return Poll::Ready(Some(event));
                }
                match std::task::ready!(self.poll_next_unpin(context)?) {
                    Some(chunk) => decoder.push(&chunk),
                    None => return Poll::Ready(None),
                }
            }
        });
        events.boxed_local()
    }
}

impl Stream for Body {
    type Item = io::Result<Bytes>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        match self.get_mut() {
            Self::Whole(bytes) => {
                Poll::Ready((!bytes.is_empty()).then(|| Ok(std::mem::take(bytes))))
            }
            Self::Streamed(chunks) => chunks.poll_next_unpin(context),
        }
    }
}
