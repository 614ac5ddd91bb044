//! Sends a run's output as the bytes that it wrote, for a caller that needs every one.
//!
//! The run writes to its logs as fast as it likes. They are read only as fast as the host takes them.

use std::sync::Arc;

use bytes::Bytes;
use sandbridge_protocol::Stream;
use sandbridge_protocol::guest::{GuestEvent, Offsets, PageRequest};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::runs::{Events, Run};

/// How many pieces may wait in memory for the host.
const UNSENT: u32 = 4;

/// A piece of output, which holds its place among the unsent until it has been written out.
struct Piece {
    bytes: Vec<u8>,
    _place: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for Piece {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// Sends what `run` has written so far, from `position` on, and moves that along. Safe to cancel.
pub async fn send_written(run: &Run, position: &mut Offsets, events: &Events) {
    let places = Arc::new(Semaphore::new(UNSENT as usize));
    for (stream, end) in Stream::BOTH.into_iter().zip(ends(run)) {
        let from = &mut position[stream as usize];
        while *from < end
            && let Ok(place) = Arc::clone(&places).acquire_owned().await
        {
            let bytes = take(run, stream, from, end.min(*from + GuestEvent::MAX_BYTES as u64));
            events.send(GuestEvent::Bytes {
                stream,
                data: Bytes::from_owner(Piece { bytes, _place: place }),
            });
        }
    }
    // This waits for the last piece to leave, so that the next batch does not pile up behind it.
    let _ = places.acquire_many(UNSENT).await;
}

/// Sends one page from `position` on, and moves that along.
pub fn send_page(run: &Run, position: &mut Offsets, events: &Events) {
    for (stream, end) in Stream::BOTH.into_iter().zip(ends(run)) {
        let from = &mut position[stream as usize];
        if *from < end {
            let data =
                take(run, stream, from, end.min(*from + PageRequest::MAX_BYTES as u64)).into();
            events.send(GuestEvent::Bytes { stream, data });
        }
    }
}

pub fn has_more(run: &Run, position: Offsets) -> bool {
    position.into_iter().zip(ends(run)).any(|(from, end)| from < end)
}

fn ends(run: &Run) -> Offsets {
    Stream::BOTH.map(|stream| run.transcript.whole(stream).unbroken_len())
}

fn take(run: &Run, stream: Stream, from: &mut u64, to: u64) -> Vec<u8> {
    run.transcript.whole(stream).bytes(std::mem::replace(from, to)..to)
}
