//! A run's stdout and stderr: the rows that may yet change, and the logs of the rest.

use std::cell::{RefCell, RefMut};
use std::mem;
use std::path::Path;

use sandbridge_protocol::guest::{GuestEvent, RunRequest};
use sandbridge_protocol::{Run, Stream};
use tokio::sync::watch;
use tokio::time::Instant;

use super::log::Log;
use super::screen::Screen;

pub struct Transcript {
    streams: [RefCell<Written>; 2],
    last_write: watch::Sender<Instant>,
}

/// What has been written to one stream.
struct Written {
    /// The rows that may still be drawn over. `None` if the bytes are kept exactly as written.
    screen: Option<Screen>,
    log: Log,
    has_new_draft: bool,
    is_mid_line: bool,
}

impl Transcript {
    /// Makes the transcript of a run. Its larger logs move to files in `directory`.
    pub fn new(request: &RunRequest, directory: &Path) -> Self {
        Self::of_logs(request, || match request.whole_limit {
            Some(limit) => Log::whole(limit, directory),
            None if request.keeps_output => Log::long(request.output_limit, directory),
            None => Log::short(request.output_limit),
        })
    }

    /// Makes the transcript of what an interpreter writes after the cell `last`, which the next cell takes over.
    pub fn between_cells(last: &RunRequest, directory: &Path) -> Self {
        Self::of_logs(last, || match last.whole_limit {
            // The next cell may have a higher limit.
            Some(limit) => Log::whole(limit.max(Run::USUAL_MAX_OUTPUT), directory),
            None => Log::short(last.output_limit),
        })
    }

    fn of_logs(request: &RunRequest, log: impl Fn() -> Log) -> Self {
        let written = |_| {
            let screen = request.as_on_terminal.then(Screen::default);
            RefCell::new(Written { screen, log: log(), has_new_draft: false, is_mid_line: false })
        };
        Self { streams: Stream::BOTH.map(written), last_write: watch::Sender::new(Instant::now()) }
    }

    pub fn write(&self, stream: Stream, bytes: &[u8]) {
        let written = &mut *self.of(stream);
        match &mut written.screen {
            Some(screen) => written.log.push(&screen.write(bytes)),
            None => written.log.push(bytes),
        }
        written.has_new_draft = true;
        written.is_mid_line = !bytes.ends_with(b"\n");
        self.last_write.send_replace(Instant::now());
    }

    /// Takes over all the output in `earlier`. This transcript must have nothing in its screens.
    pub fn continue_from(&self, earlier: &Self) {
        for stream in Stream::BOTH {
            let mut ours = self.of(stream);
            let mut theirs = earlier.of(stream);
            if theirs.has_new_draft {
                ours.log.append(mem::replace(&mut theirs.log, Log::short(0)));
                match (ours.screen.is_some(), theirs.screen.take()) {
                    (true, Some(screen)) => ours.screen = Some(screen),
                    (_, screen) => ours.log.push(&screen.map(Screen::finish).unwrap_or_default()),
                }
                self.last_write.send_replace(Instant::now());
            }
        }
    }

    pub fn close(&self) {
        for stream in Stream::BOTH {
            let written = &mut *self.of(stream);
            written.log.push(&written.screen.take().map(Screen::finish).unwrap_or_default());
            written.log.close();
        }
    }

    /// The log of `stream`, after moving into it the rows that are unlikely to be drawn over.
    pub fn settled(&self, stream: Stream) -> RefMut<'_, Log> {
        self.log_after(stream, Screen::settled)
    }

    /// The log of `stream`, after moving into it every row as it stands.
    pub fn whole(&self, stream: Stream) -> RefMut<'_, Log> {
        self.log_after(stream, Screen::flush)
    }

    /// Takes the end of the rows that may still change. Gives `None` if nothing has been written since the last draft.
    pub fn take_draft(&self, stream: Stream) -> Option<String> {
        let written = &mut *self.of(stream);
        let is_new = mem::take(&mut written.has_new_draft);
        let held =
            written.screen.as_ref().map(Screen::held).filter(|held| is_new && !held.is_empty())?;
        let held = String::from_utf8_lossy(held);
        let start = held.ceil_char_boundary(held.len().saturating_sub(GuestEvent::MAX_DRAFT));
        Some(held[start..].to_owned())
    }

    /// Whether anything has been written past `offset`.
    pub fn has_more(&self, stream: Stream, offset: u64) -> bool {
        let written = &mut *self.of(stream);
        written.log.has_more(offset) || written.screen.as_ref().is_some_and(Screen::has_more)
    }

    pub fn has_lost_bytes(&self) -> bool {
        Stream::BOTH.into_iter().any(|stream| !self.of(stream).log.is_whole())
    }

    /// Waits until `holds`, which is asked again after each write. Safe to cancel.
    pub async fn until(&self, holds: impl Fn() -> bool) {
        let _ = self.writes().wait_for(|_| holds()).await;
    }

    pub fn is_mid_line(&self, stream: Stream) -> bool {
        self.of(stream).is_mid_line
    }

    /// Subscribes to the time of the latest write.
    pub fn writes(&self) -> watch::Receiver<Instant> {
        self.last_write.subscribe()
    }

    fn log_after(&self, stream: Stream, hand_on: fn(&mut Screen) -> Vec<u8>) -> RefMut<'_, Log> {
        RefMut::map(self.of(stream), |written| {
            written.log.push(&written.screen.as_mut().map(hand_on).unwrap_or_default());
            &mut written.log
        })
    }

    fn of(&self, stream: Stream) -> RefMut<'_, Written> {
        self.streams[stream as usize].borrow_mut()
    }
}
