//! Reads a process's stdout and stderr, and passes them to its run.

use std::future::pending;
use std::mem;
use std::time::Duration;

use sandbridge_protocol::Stream;
use sandbridge_protocol::guest::{GuestEvent, Observation};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::task::spawn_local;
use tokio::time::{Instant, sleep_until};

use crate::capture::Capture;
use crate::run::Run;

/// Output is gathered for this long, so that many small writes make few events.
const BATCH: Duration = Duration::from_millis(20);
const CHUNK: usize = 64 << 10;

pub struct Output {
    channels: [Channel; 2],
    limit: usize,
    send_at: Option<Instant>,
}

struct Channel {
    stream: Stream,
    /// `None` once every writer has closed it.
    pipe: Option<pipe::Receiver>,
    buffer: Vec<u8>,
    capture: Capture,
}

impl Output {
    pub fn new([stdout, stderr]: [pipe::Receiver; 2], limit: usize) -> Self {
        let channel = |stream, pipe| Channel {
            stream,
            pipe: Some(pipe),
            buffer: Vec::with_capacity(CHUNK),
            capture: Capture::new(limit),
        };
        let channels = [channel(Stream::Stdout, stdout), channel(Stream::Stderr, stderr)];
        Self { channels, limit, send_at: None }
    }

    /// Takes in one chunk. Safe to cancel.
    pub async fn read(&mut self) {
        let [stdout, stderr] = &mut self.channels;
        tokio::select! {
            () = stdout.read() => {}
            () = stderr.read() => {}
        }
    }

    /// Takes in one chunk, or sends `run` a batch that is due. Safe to cancel.
    pub async fn forward(&mut self, run: &Run) {
        if self.channels.iter().any(|channel| channel.capture.has_ready()) {
            let send_at = *self.send_at.get_or_insert_with(|| Instant::now() + BATCH);
            tokio::select! {
                biased;
                () = sleep_until(send_at) => {}
                () = self.read() => return,
            }
            self.send_at = None;
            for channel in &mut self.channels {
                send(run, channel.stream, channel.capture.take_ready());
            }
        } else {
            self.read().await;
        }
    }

    pub fn is_closed(&self) -> bool {
        self.channels.iter().all(|channel| channel.pipe.is_none())
    }

    /// Sends `run` all that has been written so far, and starts afresh for the next one.
    pub fn finish(&mut self, run: &Run) {
        self.send_at = None;
        for channel in &mut self.channels {
            channel.drain();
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
            Ok(1..) => self.capture.push(&self.buffer),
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
            self.capture.push(&self.buffer[..count]);
        }
    }
}
