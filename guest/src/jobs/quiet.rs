//! Guesses when a program with a terminal is waiting for input, since no operating system reports that directly.

use std::future::pending;
use std::time::Duration;

use sandbridge_protocol::Stream;
use sandbridge_protocol::guest::Input;
use tokio::time::{Instant, sleep};

use crate::runs::Run;

const LOOK: Duration = Duration::from_millis(25);
/// How long a program must neither write nor compute to count as quiet, after output that looks like a prompt.
/// `ELSEWHERE` is the same after any other output.
const AT_PROMPT: Duration = Duration::from_millis(100);
const ELSEWHERE: Duration = Duration::from_millis(400);
/// A program counts as quiet once a prompt has been its last output for this long, even if its other threads are busy.
const BUSY_AT_PROMPT: Duration = Duration::from_secs(2);

/// Waits until `run` seems to be waiting for input. It never completes for a run that has no terminal.
pub async fn quiet(run: &Run) {
    if run.request.input != Input::Terminal {
        return pending().await;
    }
    let began = Instant::now();
    let writes = run.transcript.writes();
    let mut last_work = began;
    let mut last_time = None;
    loop {
        sleep(LOOK).await;
        let members = run.tree().map(|tree| tree.living());
        let time = members.and_then(|members| {
            members.iter().map(|member| member.resting_at).sum::<Option<u64>>()
        });
        if time.is_none() || time != last_time {
            last_work = Instant::now();
            last_time = time;
        }
        let silence = began.max(*writes.borrow()).elapsed();
        let rest = silence.min(last_work.elapsed());
        let is_at_prompt =
            Stream::BOTH.into_iter().any(|stream| run.transcript.is_mid_line(stream));
        if rest >= ELSEWHERE || is_at_prompt && (rest >= AT_PROMPT || silence >= BUSY_AT_PROMPT) {
            return;
        }
    }
}
