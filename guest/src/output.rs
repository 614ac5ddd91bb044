//! Reads a process's stdout and stderr, and passes them to its run.

use std::future::pending;
use std::mem;
use std::time::Duration;

use sandbridge_protocol::Stream;
use sandbridge_protocol::guest::{GuestEvent, Observation, RunRequest};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::task::spawn_local;
use tokio::time::{Instant, sleep_until};

use crate::capture::Capture;
use crate::run::Run;
use crate::screen::Screen;

/// Output is gathered for this long, so that many small writes make few events.
const BATCH: Duration = Duration::from_millis(20);
/// A row that is still being drawn is shown this often, as a draft.
const DRAFTS: Duration = Duration::from_millis(500);
const CHUNK: usize = 64 << 10;

pub struct Output {
    channels: [Channel; 2],
    limit: usize,
    /// When what has been read is to be passed on.
    send_at: Option<Instant>,
    next_draft: Instant,
}

struct Channel {
    stream: Stream,
    /// `None` once every writer has closed it.
    pipe: Option<pipe::Receiver>,
    buffer: Vec<u8>,
    /// `None` where the bytes are kept as written.
    screen: Option<Screen>,
    has_new_draft: bool,
    capture: Capture,
}

impl Output {
    pub fn new([stdout, stderr]: [pipe::Receiver; 2], request: &RunRequest) -> Self {
        let limit = request.output_limit;
        let channel = |stream, pipe| Channel {
            stream,
            pipe: Some(pipe),
            buffer: Vec::with_capacity(CHUNK),
            screen: request.as_on_terminal.then(Screen::default),
            has_new_draft: false,
            capture: Capture::new(limit),
        };
        let channels = [channel(Stream::Stdout, stdout), channel(Stream::Stderr, stderr)];
        Self { channels, limit, send_at: None, next_draft: Instant::now() + DRAFTS }
    }

    /// Puts what a process that has ended left unread before all that ours writes.
    pub fn begin_with(&mut self, earlier: Self) {
        for (ours, mut theirs) in self.channels.iter_mut().zip(earlier.channels) {
            theirs.drain();
            (ours.screen, ours.capture) = (theirs.screen, theirs.capture);
        }
        self.send_at = Some(Instant::now() + BATCH);
    }

    /// Takes in one chunk. Safe to cancel.
    pub async fn read(&mut self) {
        let [stdout, stderr] = &mut self.channels;
        tokio::select! {
            () = stdout.read() => {}
            () = stderr.read() => {}
        }
        let soon = Instant::now() + BATCH;
        self.send_at = Some(self.send_at.map_or(soon, |planned| planned.min(soon)));
    }

    /// Takes in one chunk, or sends `run` a batch that is due. Safe to cancel.
    pub async fn forward(&mut self, run: &Run) {
        let Some(send_at) = self.send_at else { return self.read().await };
        tokio::select! {
            biased;
            () = sleep_until(send_at) => {}
            () = self.read() => return,
        }
        let may_draft = Instant::now() >= self.next_draft;
        if may_draft {
            self.next_draft = Instant::now() + DRAFTS;
        }
        self.channels.iter_mut().for_each(|channel| channel.pass_on(run, may_draft));
        let owes_draft = self.channels.iter().any(|channel| channel.has_new_draft);
        self.send_at = owes_draft.then_some(self.next_draft);
    }

    pub fn is_closed(&self) -> bool {
        self.channels.iter().all(|channel| channel.pipe.is_none())
    }

    /// Sends `run` all that has been written so far, and starts afresh for the next one.
    pub fn finish(&mut self, run: &Run) {
        self.send_at = None;
        for channel in &mut self.channels {
            channel.drain();
            if let Some(screen) = &mut channel.screen {
                channel.capture.push(&mem::take(screen).finish());
            }
            let (text, bytes) =
                mem::replace(&mut channel.capture, Capture::new(self.limit)).finish();
            send(run, channel.stream, text);
            if bytes > 0 {
                run.observe(Observation::OutputCut { stream: channel.stream, bytes });
            }
        }
    }

    /// Keeps reading for nobody, or a background job would die of a broken pipe.
    pub fn discard(self) {
        for mut pipe in self.channels.into_iter().filter_map(|channel| channel.pipe) {
            spawn_local(async move { tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await });
        }
    }
}

fn send(run: &Run, stream: Stream, text: String) {
    if !text.is_empty() {
        run.send(GuestEvent::Output { stream, text });
    }
}

impl Channel {
    async fn read(&mut self) {
        let Some(pipe) = &mut self.pipe else { return pending().await };
        self.buffer.clear();
        match pipe.read_buf(&mut self.buffer).await {
            Ok(1..) => self.take_in(),
            Ok(0) | Err(_) => self.pipe = None,
        }
    }

    /// Reads what is in the pipe now and no more, however fast something is filling it.
    fn drain(&mut self) {
        let Some(pipe) = &self.pipe else { return };
        let waiting = rustix::io::ioctl_fionread(pipe).unwrap_or(0);
        if let Ok(waiting @ 1..) = usize::try_from(waiting) {
            self.buffer.resize(waiting, 0);
            let count = rustix::io::read(pipe, &mut self.buffer[..]).unwrap_or(0);
            self.buffer.truncate(count);
            self.take_in();
        }
    }

    fn take_in(&mut self) {
        match &mut self.screen {
            Some(screen) => self.capture.push(&screen.write(&self.buffer)),
            None => self.capture.push(&self.buffer),
        }
        self.has_new_draft = true;
    }

    fn pass_on(&mut self, run: &Run, may_draft: bool) {
        if let Some(screen) = &mut self.screen {
            self.capture.push(&screen.settled());
        }
        send(run, self.stream, self.capture.take_ready());
        let held = self.screen.as_ref().map_or(&[][..], Screen::held);
        self.has_new_draft &= !held.is_empty();
        if may_draft && mem::take(&mut self.has_new_draft) {
            let held = String::from_utf8_lossy(held);
            let start = held.ceil_char_boundary(held.len().saturating_sub(GuestEvent::MAX_DRAFT));
            run.send(GuestEvent::Draft { text: held[start..].to_owned() });
        }
    }
}
