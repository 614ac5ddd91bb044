//! Reads a process's output for as long as anything can write it, whether or not a run keeps it.

mod full_screen;
mod log;
mod screen;
mod text;
mod transcript;

use std::cell::RefCell;
use std::io;
use std::os::fd::OwnedFd;
use std::rc::Rc;

use rustix::buffer::spare_capacity;
use sandbridge_protocol::Stream;
use tokio::net::unix::pipe;
use tokio::task::{spawn_local, yield_now};
use tokio_util::task::TaskTracker;

pub use full_screen::{COLUMNS, ROWS};
pub use log::Excerpt;
pub use transcript::Transcript;

const CHUNK: usize = 64 << 10;

/// Reads one process's stdout and stderr into a `Transcript`.
pub struct Output {
    sources: Vec<(Stream, pipe::Receiver)>,
    /// Where the output goes.
    /// If `None`, it is still read and dropped, or a background process would die of a broken pipe.
    transcript: RefCell<Option<Rc<Transcript>>>,
    readers: TaskTracker,
}

impl Output {
    /// Starts reading `sources`, which are stdout and stderr, or just one terminal.
    pub fn start(sources: Vec<OwnedFd>, transcript: Rc<Transcript>) -> io::Result<Rc<Self>> {
        let watched = Stream::BOTH.into_iter().zip(sources).map(|(stream, source)| {
            rustix::io::ioctl_fionbio(&source, true)?;
            Ok((stream, pipe::Receiver::from_owned_fd_unchecked(source)?))
        });
        let sources = watched.collect::<io::Result<_>>()?;
        let output = Rc::new(Self {
            sources,
            transcript: Some(transcript).into(),
            readers: TaskTracker::new(),
        });
        for index in 0..output.sources.len() {
            spawn_local(output.readers.track_future(Rc::clone(&output).read_to_end(index)));
        }
        output.readers.close();
        Ok(output)
    }

    /// Waits until every writer has gone.
    pub async fn closed(&self) {
        self.readers.wait().await;
    }

    /// Sends later output to `next`. Returns the transcript that received the output so far.
    pub fn redirect(&self, next: Option<Rc<Transcript>>) -> Option<Rc<Transcript>> {
        for (stream, source) in &self.sources {
            // Drain only what is in the pipe already, so that a fast writer cannot keep us here.
            if let Ok(waiting @ 1..) = rustix::io::ioctl_fionread(source) {
                let _ = self.read(
                    *stream,
                    source,
                    &mut Vec::with_capacity(waiting.try_into().unwrap_or(CHUNK)),
                );
            }
        }
        self.transcript.replace(next)
    }

    async fn read_to_end(self: Rc<Self>, index: usize) {
        let (stream, source) = &self.sources[index];
        let mut buffer = Vec::with_capacity(CHUNK);
        while source.readable().await.is_ok() {
            match source.try_io(|| self.read(*stream, source, &mut buffer)) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                // A terminal reports the end of its output as an error.
                Ok(0) | Err(_) => return,
                Ok(_) => yield_now().await,
            }
        }
    }

    fn read(
        &self,
        stream: Stream,
        source: &pipe::Receiver,
        buffer: &mut Vec<u8>,
    ) -> io::Result<usize> {
        buffer.clear();
        let count = rustix::io::read(source, spare_capacity(buffer))?;
        if let (1.., Some(transcript)) = (count, &*self.transcript.borrow()) {
            transcript.write(stream, buffer);
        }
        Ok(count)
    }
}
