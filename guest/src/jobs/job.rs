//! One job: how far it has been read, and what a later call can do to it.

use std::cell::Cell;
use std::future::pending;
use std::rc::Rc;
use std::time::Duration;

use sandbridge_protocol::guest::{
    GuestEvent, JobId, JobInfo, Observation, Offsets, Page, Position, Refusal, Steering, Task,
    Until,
};
use sandbridge_protocol::{Failure, Stream};
use tokio::time::timeout;

use super::follow::Sent;
use super::{quiet, title};
use crate::runs::{Events, Run};

const CTRL_C: char = '\u{3}';

pub struct Job {
    pub id: JobId,
    pub run: Rc<Run>,
    read_to: Cell<Offsets>,
    /// Where the most recently read page began.
    read_from: Cell<Offsets>,
    /// Whether some result has reported that the job ended.
    is_reported: Cell<bool>,
    /// Whether the job's final page has been sent.
    is_read_out: Cell<bool>,
}

impl Job {
    pub(super) fn new(run: Rc<Run>) -> Self {
        let id = JobId::random();
        run.become_job(id);
        Self {
            id,
            run,
            read_to: Cell::default(),
            read_from: Cell::default(),
            is_reported: false.into(),
            is_read_out: false.into(),
        }
    }

    pub async fn steer(&self, steering: &Steering) -> Result<(), Refusal> {
        self.locate(steering.position)?;
        if let Some(text) = &steering.input {
            let reason = if self.is_running() {
                "takes no input: it was not started with `interactive`"
            } else {
                "has ended, so it takes no input. Leave `input` out to read its output"
            };
            let terminal = self
                .run
                .terminal()
                .ok_or_else(|| Failure::refused(format!("{} {reason}", self.id)))?;
            // An interpreter outlives each cell's terminal, so Ctrl-C there cannot signal it.
            // We send the signal ourselves.
            if self.run.request.rules().is_cell && text.contains(CTRL_C) {
                self.run.tree().inspect(|tree| tree.interrupt());
            } else {
                terminal.type_in(text).await?;
            }
        }
        if steering.stop && self.is_running() {
            self.run.stop(Observation::Stopped);
        }
        Ok(())
    }

    pub async fn wait(self: Rc<Self>, steering: Steering, events: Events) {
        let waiting = async {
            tokio::select! {
                _ = self.run.ended() => {}
                () = self.reaches(steering.until) => {}
                () = events.abandoned() => {}
            }
        };
        if steering.wait_ms > 0 {
            let _ = timeout(Duration::from_millis(steering.wait_ms), waiting).await;
        }
        events.send(GuestEvent::Ready { is_running: self.is_running() });
    }

    pub fn seek(&self, position: Option<Position>) -> Result<(), Refusal> {
        self.read_to.set(self.locate(position)?);
        Ok(())
    }

    pub fn send_page(&self, events: &Events) {
        self.send_rest_of_page(Sent { to: self.read_to.get(), ..Sent::default() }, events);
    }

    /// Marks the most recently read page as unread, because it never reached the caller.
    pub fn take_back_page(&self) {
        self.read_to.set(self.read_from.get());
        self.is_reported.set(false);
        self.is_read_out.set(false);
    }

    /// Marks the job as fully read, because its own call reported its end and as much output as fitted.
    pub(super) fn mark_as_read(&self) {
        self.is_reported.set(true);
        self.is_read_out.set(true);
    }

    /// Sends the rest of a page that began where the previous one ended. `sent` is what the reply already has of it.
    pub(super) fn send_rest_of_page(&self, mut sent: Sent, events: &Events) {
        let lost = Stream::BOTH.map(|stream| {
            let (from, room) = sent.rest(stream, self.run.request.output_limit);
            let page = self.run.transcript.whole(stream).page(from, room);
            let lost = page.omitted;
            sent.send(events, stream, page);
            lost
        });
        let start = self.read_to.replace(sent.to);
        self.read_from.set(start);
        let has_more = self.has_more();
        let end = self.run.ending().filter(|_| !has_more).cloned();
        if end.is_some() {
            self.is_read_out.set(true);
            self.run
                .images
                .borrow()
                .iter()
                .for_each(|image| events.send(GuestEvent::Image(image.clone())));
        }
        self.report_end();
        let page =
            Page { job: self.info(), start, lost, has_more, waiting: self.run.obstacle(), end };
        events.send(GuestEvent::Page(Box::new(page)));
    }

    pub(super) fn info(&self) -> JobInfo {
        let request = &self.run.request;
        JobInfo {
            id: self.id,
            mode: request.mode(),
            language: request.language,
            title: match &request.task {
                Task::Code { code, .. } => title(code),
                Task::Install { libraries } => title(&libraries.join(" ")),
                Task::Layer => String::new(),
            },
            timeout_ms: request.timeout_ms,
            duration_ms: self.run.duration_ms(),
            is_running: self.is_running(),
            exit_code: self.run.ending().and_then(|ending| ending.as_ref().ok()?.code),
            has_unread: if self.is_running() { self.has_more() } else { !self.is_read_out.get() },
        }
    }

    pub(super) fn is_running(&self) -> bool {
        self.run.ending().is_none()
    }

    /// Marks the job's end as reported. Returns whether the job has ended and that had not been reported before.
    pub(super) fn report_end(&self) -> bool {
        !self.is_running() && !self.is_reported.replace(true)
    }

    /// Ranks an ended job by how much is still unread or unreported. The lowest is dropped first.
    pub(super) fn worth(&self) -> impl Ord + use<> {
        (!self.is_read_out.get(), !self.is_reported.get())
    }

    fn has_more(&self) -> bool {
        Stream::BOTH.into_iter().any(|stream| self.is_unread(stream))
    }

    fn is_unread(&self, stream: Stream) -> bool {
        self.run.transcript.has_more(stream, self.read_to.get()[stream as usize])
    }

    fn locate(&self, position: Option<Position>) -> Result<Offsets, Failure> {
        let transcript = &self.run.transcript;
        let limit = self.run.request.output_limit;
        let is_written = |offsets: &Offsets| {
            Stream::BOTH
                .into_iter()
                .all(|stream| offsets[stream as usize] <= transcript.settled(stream).len())
        };
        match position {
            None => Ok(self.read_to.get()),
            Some(Position::End) => {
                Ok(Stream::BOTH.map(|stream| transcript.whole(stream).start_of_ending(0, limit)))
            }
            Some(Position::At(offsets)) => Some(offsets).filter(is_written).ok_or_else(|| {
                Failure::invalid(format!("cursor is past the end of the output of {}", self.id))
            }),
        }
    }

    async fn reaches(&self, until: Until) {
        let is_prompt = |stream| self.is_unread(stream) && self.run.transcript.is_mid_line(stream);
        match until {
            Until::End => pending().await,
            Until::Quiet => quiet::quiet(&self.run).await,
            Until::Prompt => loop {
                quiet::quiet(&self.run).await;
                if Stream::BOTH.into_iter().any(is_prompt) {
                    break;
                }
            },
        }
    }
}
