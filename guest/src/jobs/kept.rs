//! Jobs that had not been read to their end when their session fell asleep. They can be read once it wakes.

use std::rc::Rc;

use sandbridge_protocol::guest::{
    Exit, Input, JobId, JobInfo, Observation, Offsets, RunRequest, Task,
};
use sandbridge_protocol::{Budget, Image, Language, Mode, Stream, Uuid};
use serde::{Deserialize, Serialize};

use super::{Job, Jobs, KEPT};
use crate::layout::Layout;
use crate::runs::Run;

/// The most that is kept of each stream. It is the end.
const MAX_OUTPUT: usize = 1 << 20;

/// An ended job as it is stored. Its fields are part of the stored format.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct KeptJob {
    id: JobId,
    mode: Mode,
    language: Language,
    title: String,
    timeout_ms: u64,
    output_limit: usize,
    duration_ms: u64,
    exit_code: Option<i32>,
    signal: Option<i32>,
    value: Option<String>,
    observed: Vec<Observation>,
    images: Vec<Image>,
    output: [String; 2],
    read_to: Offsets,
}

impl Jobs {
    pub fn unread(&self) -> Vec<KeptJob> {
        let all = self.all.borrow();
        all.iter().filter(|job| job.info().has_unread).filter_map(|job| KeptJob::of(job)).collect()
    }

    /// Makes `kept` jobs readable again, and returns them.
    pub fn restore(&self, kept: Vec<KeptJob>, layout: &Layout) -> Vec<JobInfo> {
        let jobs: Vec<_> =
            kept.into_iter().take(2 * KEPT).filter_map(|kept| kept.into_job(layout)).collect();
        let restored = jobs.iter().map(Job::info).collect();
        self.all.borrow_mut().extend(jobs.into_iter().map(Rc::new));
        restored
    }
}

impl KeptJob {
    fn of(job: &Job) -> Option<Self> {
        let exit = job.run.ending()?.as_ref().ok()?.clone();
        let JobInfo { id, mode, language, title, timeout_ms, duration_ms, exit_code, .. } =
            job.info();
        let mut read_to = job.read_to.get();
        let output = Stream::BOTH.map(|stream| {
            let mut log = job.run.transcript.whole(stream);
            let kept = log.ending(0, MAX_OUTPUT);
            if kept.omitted == 0 && kept.text.len() as u64 == log.len() {
                return kept.text;
            }
            // The offsets no longer hold, so only what is unread is kept.
            log.ending(std::mem::take(&mut read_to[stream as usize]), MAX_OUTPUT).text
        });
        let Exit { signal, value, observed, .. } = exit;
        let output_limit = job.run.request.output_limit;
        let images = job.run.images.borrow().clone();
        Some(Self {
            id,
            mode,
            language,
            title,
            timeout_ms,
            output_limit,
            duration_ms,
            exit_code,
            signal,
            value,
            observed,
            images,
            output,
            read_to,
        })
    }

    fn into_job(self, layout: &Layout) -> Option<Job> {
        let request = RunRequest {
            language: self.language,
            task: Task::Code { mode: self.mode, code: self.title },
            timeout_ms: self.timeout_ms,
            output_limit: self.output_limit.min(16 * MAX_OUTPUT),
            whole_limit: None,
            value_limit: 0,
            budget: Budget::default(),
            keeps_output: true,
            packages: false,
            as_on_terminal: false,
            queue_timeout_ms: 0,
            libraries: Vec::new(),
            install_timeout_ms: 0,
            input: Input::Empty,
            wait_ms: None,
            may_keep_waiting: false,
        };
        let run = Run::new(Uuid::random(), request, layout).ok()?;
        let mut read_to = self.read_to;
        for (stream, text) in Stream::BOTH.into_iter().zip(&self.output) {
            run.transcript.write(stream, text.as_bytes());
            read_to[stream as usize] = read_to[stream as usize].min(text.len() as u64);
        }
        run.images.replace(self.images);
        let Self { exit_code: code, signal, value, observed, duration_ms, .. } = self;
        run.end_as(Exit { code, signal, duration_ms, value, observed, ..Exit::default() });
        let job = Job::new(self.id, Rc::new(run));
        job.read_to.set(read_to);
        job.report_end();
        Some(job)
    }
}
