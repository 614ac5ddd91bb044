//! The reply to the call that started a run: its output, until it ends or becomes a job.
//!
//! Output is sent as it is written, up to half of the output limit.
//! The rest is sent when the run ends, since only then is it known what must be left out.

use std::future::pending;
use std::rc::Rc;
use std::time::Duration;

use sandbridge_protocol::Stream;
use sandbridge_protocol::guest::{Exit, GuestEvent, Observation, Offsets};
use tokio::time::{Instant, sleep, timeout};

use super::{Jobs, quiet};
use crate::output::Excerpt;
use crate::runs::{Events, Run};

/// Output is gathered for this long, so that many small writes make few events.
const BATCH: Duration = Duration::from_millis(20);
/// How often a row that is still being drawn is sent as a draft.
const DRAFTS: Duration = Duration::from_millis(500);

/// How much of each stream a reply has sent: the offset that it has reached, and the bytes of text.
#[derive(Default)]
pub(super) struct Sent {
    pub to: Offsets,
    pub text: [usize; 2],
}

impl Sent {
    pub fn send(&mut self, events: &Events, stream: Stream, Excerpt { text, next, .. }: Excerpt) {
        self.to[stream as usize] = next;
        self.text[stream as usize] += text.len();
        if !text.is_empty() {
            events.send(GuestEvent::Output { stream, text });
        }
    }

    /// Where the next excerpt starts, and how much of `limit` is left for it.
    pub fn rest(&self, stream: Stream, limit: usize) -> (u64, usize) {
        (self.to[stream as usize], limit.saturating_sub(self.text[stream as usize]))
    }
}

pub async fn follow(run: Rc<Run>, jobs: Rc<Jobs>, events: Events) {
    let mut sent = Sent::default();
    tokio::select! {
        biased;
        _ = run.ended() => {}
        () = outlasts_call(&run, &jobs) => {
            if !jobs.is_full() {
                return jobs.adopt(&run).send_rest_of_page(sent, &events);
            }
            run.stop(Observation::TooManyJobs);
        }
        () = send_start(&run, &mut sent, &events) => {}
    }
    let mut exit = match run.ended().await {
        Ok(exit) => exit.clone(),
        Err(refusal) => return events.send(GuestEvent::Failed(refusal.clone())),
    };
    send_start_so_far(&run, &mut sent, &events);
    let is_cut = send_end(&run, &mut sent, &events, &mut exit);
    run.images.take().into_iter().for_each(|image| events.send(GuestEvent::Image(image)));
    if is_cut && run.request.wait_ms.is_some() {
        let job = jobs.adopt(&run);
        job.mark_as_read();
        exit.kept_as = Some(job.id);
    }
    events.send(GuestEvent::Exit(exit));
}

async fn outlasts_call(run: &Run, jobs: &Jobs) {
    match run.request.wait_ms {
        None => pending().await,
        Some(0) => {}
        Some(wait) => drop(timeout(Duration::from_millis(wait), quiet::quiet(run)).await),
    }
    while run.request.may_keep_waiting && jobs.is_full() {
        sleep(DRAFTS).await;
    }
}

/// Sends the first half of the output limit as it is written, and drafts. It loops until it is dropped.
async fn send_start(run: &Run, sent: &mut Sent, events: &Events) {
    let mut writes = run.transcript.writes();
    let mut next_draft = Instant::now() + DRAFTS;
    writes.mark_changed();
    loop {
        // This wakes even without a new write, since a draft of the last write may still be due.
        let _ = timeout(DRAFTS, writes.changed()).await;
        sleep(BATCH).await;
        send_start_so_far(run, sent, events);
        if Instant::now() >= next_draft {
            next_draft = Instant::now() + DRAFTS;
            let drafts =
                Stream::BOTH.into_iter().filter_map(|stream| run.transcript.take_draft(stream));
            drafts.for_each(|text| events.send(GuestEvent::Draft { text }));
        }
    }
}

fn send_start_so_far(run: &Run, sent: &mut Sent, events: &Events) {
    for stream in Stream::BOTH {
        let (from, room) = sent.rest(stream, run.request.output_limit / 2);
        sent.send(events, stream, run.transcript.settled(stream).read(from, room));
    }
}

/// Sends the end of each stream. Returns whether any output was left out.
fn send_end(run: &Run, sent: &mut Sent, events: &Events, exit: &mut Exit) -> bool {
    let observed = exit.observed.len();
    for stream in Stream::BOTH {
        let (from, room) = sent.rest(stream, run.request.output_limit);
        let end = run.transcript.whole(stream).ending(from, room);
        if end.omitted > 0 {
            exit.observed.push(Observation::OutputCut { stream, bytes: end.omitted });
        }
        sent.send(events, stream, end);
    }
    exit.observed.len() > observed
}
