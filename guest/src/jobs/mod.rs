//! Jobs: runs that their calls have stopped following, kept so that later calls can read them.

mod follow;
mod job;
mod kept;
mod quiet;
mod reply;
mod whole;

use std::cell::RefCell;
use std::rc::Rc;

use sandbridge_protocol::guest::{
    Cause, Endings, Input, JobId, JobInfo, Refusal, RunRequest, Task,
};

use crate::runs::Run;
pub use follow::follow;
use job::Job;
pub use kept::KeptJob;

/// How many ended jobs are kept. Those that have been read are dropped first.
const KEPT: usize = 32;
/// The most jobs of any kind, since those whose output must be whole are kept until they have been read.
const MOST: usize = 1000;

pub struct Jobs {
    /// The most jobs that may be running at once.
    limit: u64,
    /// Every job, running or ended, oldest first.
    all: RefCell<Vec<Rc<Job>>>,
}

impl Jobs {
    pub fn new(limit: u64) -> Self {
        Self { limit, all: RefCell::default() }
    }

    /// Refuses a run that is certain to become a job, if there is no room for another job.
    pub fn check_room_for(&self, request: &RunRequest) -> Result<(), Refusal> {
        let is_sure = request.wait_ms == Some(0) || request.input == Input::Terminal;
        if is_sure && !request.may_keep_waiting && self.is_full() {
            return Err(Refusal::because(Cause::TooManyJobs, "too many jobs are running"));
        }
        Ok(())
    }

    pub fn find(&self, id: JobId) -> Result<Rc<Job>, Refusal> {
        let job = self.all.borrow().iter().find(|job| job.id == id).cloned();
        job.ok_or_else(|| Refusal::because(Cause::NoSuchJob, "there is no such job"))
    }

    pub fn list(&self) -> Vec<JobInfo> {
        self.all.borrow().iter().map(|job| job.info()).collect()
    }

    /// Lists the jobs whose end a model should be told of. A program asks for its own.
    pub fn take_endings(&self) -> Endings {
        let all = self.all.borrow();
        Endings {
            ended: all
                .iter()
                .filter(|job| job.report_end() && job.run.request.whole_limit.is_none())
                .map(|job| job.info())
                .collect(),
            any_running: all.iter().any(|job| job.is_running()),
        }
    }

    fn is_full(&self) -> bool {
        let all = self.all.borrow();
        all.len() >= MOST || all.iter().filter(|job| job.is_running()).count() as u64 >= self.limit
    }

    fn adopt(&self, run: &Rc<Run>) -> Rc<Job> {
        let mut all = self.all.borrow_mut();
        let ended = |all: &[Rc<Job>]| all.iter().filter(|job| job.is_expendable()).count();
        while ended(&all) >= KEPT {
            let ended = all.iter().enumerate().filter(|(_, job)| job.is_expendable());
            let Some((index, _)) = ended.min_by_key(|(_, job)| job.worth()) else { break };
            all.remove(index);
        }
        let job = Rc::new(Job::new(JobId::random(), Rc::clone(run)));
        all.push(Rc::clone(&job));
        job
    }
}

/// The start of what `run` runs.
pub fn title_of(run: &Run) -> String {
    match &run.request.task {
        Task::Code { code, .. } => title(code),
        Task::Program(program) => title(&program.argv.join(" ")),
        Task::Install { libraries } => title(&libraries.join(" ")),
        Task::Layer => String::new(),
    }
}

/// The start of `code`, on one line.
pub fn title(code: &str) -> String {
    let start = &code[..code.floor_char_boundary(4 * JobInfo::MAX_TITLE)];
    let title = start.split_whitespace().collect::<Vec<_>>().join(" ");
    title[..title.floor_char_boundary(JobInfo::MAX_TITLE)].to_owned()
}
