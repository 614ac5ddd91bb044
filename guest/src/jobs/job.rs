//! One job: how far it has been read, and what a later call can do to it.

use std::cell::Cell;
use std::future::pending;
use std::rc::Rc;
use std::time::Duration;

use sandbridge_protocol::guest::{
    GuestEvent, JobId, JobInfo, Observation, Offsets, Page, PageRequest, Position, Refusal,
    Steering, Until,
};
use sandbridge_protocol::{Failure, Stream};
use tokio::time::timeout;

use super::reply::Reply;
use super::{quiet, title_of, whole};
use crate::runs::{Events, Run};

const CTRL_C: char = '\u{3}';

pub struct Job {
    pub id: JobId,
    pub run: Rc<Run>,
    pub(super) read_to: Cell<Offsets>,
    /// Where the most recently read page began.
    read_from: Cell<Offsets>,
    /// Whether some result has reported that the job ended.
    is_reported: Cell<bool>,
    /// Whether the job's final page has been sent.
    is_read_out: Cell<bool>,
}

impl Job {
    pub(super) fn new(id: JobId, run: Rc<Run>) -> Self {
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
        self.check(steering.position)?;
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
                () = self.reaches(&steering) => {}
                () = events.abandoned() => {}
            }
        };
        if steering.wait_ms > 0 {
            let _ = timeout(Duration::from_millis(steering.wait_ms), waiting).await;
        }
        events.send(GuestEvent::Ready { is_running: self.is_running() });
    }

    /// Sends the page that `request` asks for, which must have been [checked](Self::check_page).
    pub fn send_page(&self, request: PageRequest, events: &Events) {
        let from = self.start_of(request.position);
        let mut reply = Reply::new(&self.run, events, request.budget, from);
        if request.position == Some(Position::End) {
            reply.skip_to_last_page();
        }
        self.read_to.set(reply.position);
        self.send_rest_of_page(reply, request.as_bytes, events);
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

    /// Completes a page that began where the last one ended. `reply` may have sent its start.
    pub(super) fn send_rest_of_page(&self, mut reply: Reply, as_bytes: bool, events: &Events) {
        let (lost, ending) = if as_bytes {
            whole::send_page(&self.run, &mut reply.position, events);
            ([0, 0], self.run.ending().cloned())
        } else {
            reply.send_page()
        };
        let start = self.read_to.replace(reply.position);
        self.read_from.set(start);
        let is_exit_left = ending.is_none() && !self.is_running();
        let has_more = if as_bytes {
            whole::has_more(&self.run, reply.position)
        } else {
            self.has_more() || is_exit_left
        };
        let end = ending.filter(|_| !has_more);
        if end.is_some() {
            self.is_read_out.set(true);
            reply.send_pictures();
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
            title: title_of(&self.run),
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

    /// Whether this job has ended, and may be forgotten. A program is owed all of its job's output.
    pub(super) fn is_expendable(&self) -> bool {
        !self.is_running() && (self.is_read_out.get() || self.run.request.whole_limit.is_none())
    }

    /// Ranks an ended job by how much is still unread or unreported. The lowest is dropped first.
    pub(super) fn worth(&self) -> impl Ord + use<> {
        (!self.is_read_out.get(), !self.is_reported.get())
    }

    fn has_more(&self) -> bool {
        Stream::BOTH.into_iter().any(|stream| self.is_unread(stream))
    }

    fn start_of(&self, position: Option<Position>) -> Offsets {
        match position {
            None => self.read_to.get(),
            Some(Position::At(offsets)) => offsets,
            Some(Position::End) => [0, 0],
        }
    }

    fn is_unread(&self, stream: Stream) -> bool {
        self.run.transcript.has_more(stream, self.read_to.get()[stream as usize])
    }

    /// Refuses a page that this job cannot give.
    pub fn check_page(&self, request: PageRequest) -> Result<(), Failure> {
        if request.as_bytes && self.run.request.whole_limit.is_none() {
            return Err(Failure::refused(format!(
                "{} has only text to give: it was not started for its whole output, or its session has slept since",
                self.id
            )));
        }
        self.check(request.position)
    }

    /// Refuses a position that is past the end of the output.
    fn check(&self, position: Option<Position>) -> Result<(), Failure> {
        let Some(Position::At(offsets)) = position else { return Ok(()) };
        let is_written =
            |stream| offsets[stream as usize] <= self.run.transcript.settled(stream).len();
        if !Stream::BOTH.into_iter().all(is_written) {
            return Err(Failure::invalid(format!(
                "cursor is past the end of the output of {}",
                self.id
            )));
        }
        Ok(())
    }

    async fn reaches(&self, steering: &Steering) {
        let is_prompt = |stream| self.is_unread(stream) && self.run.transcript.is_mid_line(stream);
        match steering.until {
            Until::End => pending().await,
            Until::Output => {
                let from = self.start_of(steering.position);
                self.run.transcript.until(|| whole::has_more(&self.run, from)).await;
            }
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
