//! The body of a request or a response, on every platform.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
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

    /// Fails with [`io::ErrorKind::FileTooLarge`] as soon as it passes `limit` bytes.
    #[must_use]
    pub fn at_most(self, limit: u64) -> Self {
        let mut room = limit;
        Self::streamed(self.map(move |chunk| {
            let chunk = chunk?;
            room = room.checked_sub(chunk.len() as u64).ok_or(io::ErrorKind::FileTooLarge)?;
            Ok(chunk)
        }))
    }

    /// Also fails if it ends early, which some transports report as a clean end.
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

    pub async fn read(self, limit: u64) -> io::Result<Vec<u8>> {
        let (mut body, mut bytes) = (self.at_most(limit), Vec::new());
        while let Some(chunk) = body.try_next().await? {
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    }

    pub async fn read_json<T: DeserializeOwned>(self, limit: u64) -> io::Result<T> {
        Ok(serde_json::from_slice(&self.read(limit).await?)?)
    }

    /// Reads it as server-sent events of at most `max_event` bytes each.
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
