//! The reply to the call that started a run: its output, until it ends or becomes a job.
//!
//! The start of the output is sent as it is written. Which part of the rest to keep is known only at the end.

use std::future::pending;
use std::rc::Rc;
use std::time::Duration;

use sandbridge_protocol::Stream;
use sandbridge_protocol::guest::{GuestEvent, Observation};
use tokio::time::{Instant, sleep, timeout};

use super::reply::Reply;
use super::{Jobs, quiet, whole};
use crate::runs::{Events, Run};

/// Output is gathered for this long, so that many small writes make few events.
const BATCH: Duration = Duration::from_millis(20);
/// A row that is still being drawn is shown this often, as a draft.
const DRAFTS: Duration = Duration::from_millis(500);

/// How often a run that waits to become a job looks for room.
const ROOM_POLL: Duration = Duration::from_millis(500);

pub async fn follow(run: Rc<Run>, jobs: Rc<Jobs>, events: Events) {
    let is_whole = run.request.whole_limit.is_some();
    let mut reply = Reply::new(&run, &events, run.request.budget, [0, 0]);
    tokio::select! {
        biased;
        _ = run.ended() => {}
        () = outlasts_call(&run, &jobs) => {
            if !jobs.is_full() {
                return jobs.adopt(&run).send_rest_of_page(reply, is_whole, &events);
            }
            run.stop(Observation::TooManyJobs);
        }
        () = stream_start(&run, &mut reply, &events) => {}
    }
    let mut exit = match run.ended().await {
        Ok(exit) => exit.clone(),
        Err(refusal) => return events.send(GuestEvent::Failed(refusal.clone())),
    };
    let is_cut = if is_whole {
        whole::send_written(&run, &mut reply.position, &events).await;
        false
    } else {
        reply.send_start();
        reply.send_ends(&mut exit)
    };
    reply.send_pictures();
    if is_cut && run.request.keeps_output {
        let job = jobs.adopt(&run);
        job.mark_as_read();
        run.images.take();
        exit.kept_as = Some(job.id);
    }
    events.send(GuestEvent::Exit(exit));
}

/// Waits until the run should become a job.
async fn outlasts_call(run: &Run, jobs: &Jobs) {
    match run.request.wait_ms {
        None => pending().await,
        Some(0) => {}
        // Only a run on a terminal can go quiet. Any other waits out the whole time.
        Some(wait) => drop(timeout(Duration::from_millis(wait), quiet::quiet(run)).await),
    }
    while run.request.may_keep_waiting && jobs.is_full() {
        sleep(ROOM_POLL).await;
    }
}

/// Sends the start of the output, and drafts of its last rows, as they are written. It never ends.
async fn stream_start(run: &Run, reply: &mut Reply<'_>, events: &Events) {
    let mut writes = run.transcript.writes();
    let mut next_draft = Instant::now() + DRAFTS;
    writes.mark_changed();
    loop {
        // The wait is bounded because a draft may be owed for the last write.
        let _ = timeout(DRAFTS, writes.changed()).await;
        sleep(BATCH).await;
        if run.request.whole_limit.is_some() {
            whole::send_written(run, &mut reply.position, events).await;
        } else {
            reply.send_start();
        }
        if Instant::now() >= next_draft {
            next_draft = Instant::now() + DRAFTS;
            for text in
                Stream::BOTH.into_iter().filter_map(|stream| run.transcript.take_draft(stream))
            {
                events.send(GuestEvent::Draft { text });
            }
        }
    }
}
