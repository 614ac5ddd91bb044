//! Sends a run's output, value and pictures in one reply, within the limit on each stream and the reply's budget.

use sandbridge_protocol::guest::{Exit, GuestEvent, Observation, Offsets, Refusal};
use sandbridge_protocol::{Budget, Stream};

use crate::budget::{MARKER_ROOM, divide, end_within, json_size, marker, start_within};
use crate::output::Excerpt;
use crate::runs::{Events, Run};

/// The part of the budget that each stream may use while it is still being written. With three parts that want
/// it all, each stream then has as much left for its end.
const START_SHARE: usize = 6;
/// A smaller budget could leave a page no room to make progress.
const LEAST_BUDGET: usize = 1000;

/// One reply, and how far it has come in each stream.
pub struct Reply<'a> {
    run: &'a Run,
    events: &'a Events,
    budget: Option<usize>,
    /// The offset in each stream's log at which the next text starts.
    pub position: Offsets,
    /// The text that has been sent of each stream: its bytes, and its size as JSON.
    sent_bytes: [usize; 2],
    sent_json: [usize; 2],
}

/// The room, as JSON, that is left for each part of a reply.
struct Shares {
    streams: [usize; 2],
    value: usize,
}

impl<'a> Reply<'a> {
    pub fn new(run: &'a Run, events: &'a Events, budget: Budget, position: Offsets) -> Self {
        let budget = budget.text.map(|budget| budget.max(LEAST_BUDGET));
        Self { run, events, budget, position, sent_bytes: [0; 2], sent_json: [0; 2] }
    }

    /// Sends the output that has settled, as long as it is within the start that a result keeps.
    pub fn send_start(&mut self) {
        for stream in Stream::BOTH {
            let room = (self.run.request.output_limit / 2)
                .saturating_sub(self.sent_bytes[stream as usize]);
            let read = |room| self.run.transcript.settled(stream).read(self.from(stream), room);
            let mut start = read(room);
            if let Some(budget) = self.budget {
                let share = (budget / START_SHARE).saturating_sub(self.sent_json[stream as usize]);
                if json_size(&start.text) > share {
                    start = read(start_within(&start.text, share).len());
                }
            }
            self.send(stream, start);
        }
    }

    /// Sends the end of each stream, and notes in `exit` what is left out. Returns whether anything is.
    pub fn send_ends(&mut self, exit: &mut Exit) -> bool {
        let (ends, shares) = self.ends();
        let mut is_cut = false;
        for (stream, end) in Stream::BOTH.into_iter().zip(ends) {
            if end.omitted > 0 {
                exit.observed.push(Observation::OutputCut { stream, bytes: end.omitted });
                is_cut = true;
            }
            self.send(stream, end);
        }
        cut_value(exit, shares.value) || is_cut
    }

    /// Skips to where the last page starts.
    pub fn skip_to_last_page(&mut self) {
        let (ends, _) = self.ends();
        for (position, end) in self.position.iter_mut().zip(ends) {
            *position += end.omitted;
        }
    }

    /// Sends as much of each stream as fits, with nothing left out. Returns how many bytes the logs had lost, and
    /// the run's exit if it has ended, unless its value would not fit beside this page and so needs the next.
    pub fn send_page(&mut self) -> (Offsets, Option<Result<Exit, Refusal>>) {
        let page = |stream, room| self.run.transcript.whole(stream).page(self.from(stream), room);
        let mut pages = Stream::BOTH.map(|stream| page(stream, self.room(stream)));
        let shares = self.shares(&pages);
        for (stream, excerpt) in Stream::BOTH.into_iter().zip(&mut pages) {
            let share = shares.streams[stream as usize];
            if json_size(&excerpt.text) > share {
                *excerpt = page(stream, start_within(&excerpt.text, share).len());
            }
        }
        let lost = pages.each_ref().map(|page| page.omitted);
        for (stream, page) in Stream::BOTH.into_iter().zip(pages) {
            self.send(stream, page);
        }
        let mut ending = self.run.ending().cloned();
        if let Some(Ok(exit)) = &mut ending
            && cut_value(exit, shares.value)
            && self.sent_bytes != [0; 2]
        {
            ending = None;
        }
        (lost, ending)
    }

    pub fn send_pictures(&self) {
        for image in self.run.images.borrow().iter() {
            self.events.send(GuestEvent::Image(image.clone()));
        }
    }

    /// As much of the end of each stream as fits.
    fn ends(&self) -> ([Excerpt; 2], Shares) {
        let end = |stream, room| self.run.transcript.whole(stream).ending(self.from(stream), room);
        let mut ends = Stream::BOTH.map(|stream| end(stream, self.room(stream)));
        let shares = self.shares(&ends);
        for (stream, excerpt) in Stream::BOTH.into_iter().zip(&mut ends) {
            let share = shares.streams[stream as usize];
            if json_size(&excerpt.text) > share {
                *excerpt =
                    end(stream, end_within(&excerpt.text, share.saturating_sub(MARKER_ROOM)).len());
            }
        }
        (ends, shares)
    }

    /// Divides the budget among the run's value and its two streams, which have `wanted` left to send.
    fn shares(&self, wanted: &[Excerpt; 2]) -> Shares {
        let Some(budget) = self.budget else {
            return Shares { streams: [usize::MAX; 2], value: usize::MAX };
        };
        let value = self.run.ending().and_then(|ending| ending.as_ref().ok()?.value.as_deref());
        let [stdout, stderr] =
            [0, 1].map(|stream| self.sent_json[stream] + json_size(&wanted[stream].text));
        let shares = divide(budget, &[stdout, stderr, value.map_or(0, json_size)]);
        Shares {
            streams: [0, 1].map(|stream| shares[stream].saturating_sub(self.sent_json[stream])),
            value: shares[2],
        }
    }

    fn from(&self, stream: Stream) -> u64 {
        self.position[stream as usize]
    }

    /// The bytes that the limit on `stream` has left.
    fn room(&self, stream: Stream) -> usize {
        self.run.request.output_limit.saturating_sub(self.sent_bytes[stream as usize])
    }

    fn send(&mut self, stream: Stream, Excerpt { text, next, .. }: Excerpt) {
        self.position[stream as usize] = next;
        self.sent_bytes[stream as usize] += text.len();
        if self.budget.is_some() {
            self.sent_json[stream as usize] += json_size(&text);
        }
        if !text.is_empty() {
            self.events.send(GuestEvent::Output { stream, text });
        }
    }
}

/// Cuts the middle out of a cell's value, if it takes more than `room` bytes of JSON. Returns whether it did.
fn cut_value(exit: &mut Exit, room: usize) -> bool {
    let Some(value) = exit.value.as_mut().filter(|value| json_size(value) > room) else {
        return false;
    };
    let half = room.saturating_sub(MARKER_ROOM) / 2;
    let start = start_within(value, half);
    let end = end_within(value, half);
    let mut omitted = (value.len() - start.len() - end.len()) as u64;
    // The interpreter may have cut it already, at the same place.
    exit.observed.retain(|observation| match observation {
        Observation::ValueCut { bytes } => {
            omitted += bytes;
            false
        }
        _ => true,
    });
    exit.observed.push(Observation::ValueCut { bytes: omitted });
    *value = [start, &marker(omitted), end].concat();
    true
}
