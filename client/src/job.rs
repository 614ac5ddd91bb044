//! A job as a stream. The bridge gives its output in pages, each of which is one call.

use std::collections::VecDeque;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures::future::BoxFuture;
use futures::{FutureExt, Stream};
use sandbridge_protocol::{ManageJob, Notice, Outcome};

use crate::results::Exit;
use crate::{Error, Sandbox};

/// How long each request for a page waits for the job to end. Output is therefore at most this late.
const PAGE_WAIT: Duration = Duration::from_millis(500);

/// Something that a [`RunningJob`] has done.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum JobEvent {
    Stdout(String),
    Stderr(String),
    /// What the sandbox observed beside the output, such as a limit that was reached.
    Notice(Notice),
    /// The last event.
    Exit(Exit),
}

/// A [`Stream`] of a job's output, and then of its exit. It also ends after an error.
///
/// Dropping it leaves the job running.
pub struct RunningJob {
    sandbox: Sandbox,
    /// The job's id, or `None` once there is no page left to ask for.
    id: Option<String>,
    unread: VecDeque<JobEvent>,
    next_page: Option<BoxFuture<'static, Result<Outcome, Error>>>,
    is_stop_wanted: bool,
}

impl RunningJob {
    pub(crate) fn new(sandbox: Sandbox, first_page: Outcome) -> Self {
        let mut job = Self {
            sandbox,
            id: None,
            unread: VecDeque::new(),
            next_page: None,
            is_stop_wanted: false,
        };
        job.take_in(first_page);
        job
    }

    /// Stops the job, and returns the events not yet read. Its processes get SIGTERM, and are killed after two seconds.
    pub async fn stop(mut self) -> Result<Vec<JobEvent>, Error> {
        self.is_stop_wanted = true;
        futures::TryStreamExt::try_collect(self).await
    }

    fn take_in(&mut self, page: Outcome) {
        let exit = (!page.is_partial()).then(|| Exit::of(&page));
        self.id = page.job_id.filter(|_| exit.is_none());
        if !page.stdout.is_empty() {
            self.unread.push_back(JobEvent::Stdout(page.stdout));
        }
        if !page.stderr.is_empty() {
            self.unread.push_back(JobEvent::Stderr(page.stderr));
        }
        self.unread.extend(page.notices.into_iter().map(JobEvent::Notice));
        self.unread.extend(exit.map(JobEvent::Exit));
    }
}

impl Stream for RunningJob {
    type Item = Result<JobEvent, Error>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let job = self.get_mut();
        while job.unread.is_empty() {
            let Some(id) = &job.id else { return Poll::Ready(None) };
            let asking = job.next_page.get_or_insert_with(|| {
                let read = ManageJob::read(id).wait(PAGE_WAIT);
                let request = if job.is_stop_wanted { read.stop() } else { read };
                let sandbox = job.sandbox.clone();
                async move { sandbox.call(request).await }.boxed()
            });
            let page = ready!(asking.poll_unpin(context));
            job.next_page = None;
            job.id = None;
            job.take_in(page?);
        }
        Poll::Ready(job.unread.pop_front().map(Ok))
    }
}

impl fmt::Debug for RunningJob {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("RunningJob").field("id", &self.id).finish_non_exhaustive()
    }
}
