//! Jobs, which the guest holds: steers and reads them, and mentions those that have ended.

use std::rc::Rc;
use std::time::Duration;

use http::Request;
use http::request::Builder;
use sandbridge_protocol::guest::{
    Endings, JobId, JobInfo, Page, Position, Steering, Survey, Until,
};
use sandbridge_protocol::{Failure, Job, ManageJob, Outcome, Stream, millis};
use serde::de::DeserializeOwned;

use super::Session;
use super::asks::Rights;
use super::guest::{Fault, Guest};
use super::watch::{End, MARGIN, Terms, Watch, out_of_turn};
use crate::check::job_and_position;
use crate::notices::{self, Subject};
use crate::{Body, Caller};

/// How long the answer to input, or the end of a stopped job, is waited for without being asked.
const BRIEFLY: Duration = Duration::from_secs(10);
/// More than an honest guest can have ended between two calls.
const MAX_ENDINGS: usize = 100;

impl Session {
    pub(super) async fn manage_job(
        self: &Rc<Self>,
        request: &ManageJob,
        caller: &Rc<Caller>,
    ) -> Result<Outcome, Failure> {
        let guest = self.existing_guest(caller).await?;
        let Some((job, position)) = job_and_position(request)? else {
            let mut outcome = Outcome::succeeded();
            let survey = match guest {
                Some(guest) => self.query(&guest, Request::get("/jobs")).await?,
                None => Survey::default(),
            };
            outcome.jobs = Some(survey.jobs.iter().map(listed).collect());
            return Ok(outcome);
        };
        let guest = guest.ok_or_else(notices::no_such_job)?;
        let steering = steering(request, position);
        let mut watch = Watch::new(self, &guest, caller, self.terms(&steering));
        let managing = async {
            let mut is_running = true;
            if steering.wait_ms > 0 || steering.input.is_some() {
                let steered = caller.unless_cancelled(steer(&mut watch, job, &steering)).await;
                is_running = steered.ok_or_else(cancelled)??;
            }
            if request.attends {
                let mut outcome = Outcome::succeeded();
                outcome.running = Some(is_running);
                return Ok(Ok(outcome));
            }
            let path = format!("/pages/{job}");
            let events = watch.post(&path, &position).await?;
            let End::Page(page) = watch.read(events).await? else { return Err(out_of_turn()) };
            if caller.is_cancelled() {
                self.query::<()>(&guest, Request::delete(path)).await?;
                return Err(cancelled());
            }
            Ok(self.describe_page(std::mem::take(&mut watch.outcome), *page))
        };
        let mut outcome = match managing.await {
            Ok(result) => result?,
            Err(fault) => return self.give_up(&guest, watch.outcome, fault).await,
        };
        let lacks_line_end =
            request.input.as_ref().is_some_and(|input| !input.ends_with(char::is_control));
        outcome
            .notices
            .extend((lacks_line_end && outcome.running == Some(true)).then(notices::no_line_end));
        Ok(outcome)
    }

    pub(super) fn describe_page(
        &self,
        mut outcome: Outcome,
        page: Page,
    ) -> Result<Outcome, Failure> {
        let Page { job, start, lost, has_more, waiting, end } = page;
        let settings = &self.services.settings;
        let overruns = Stream::BOTH.into_iter().zip(lost).filter(|(_, bytes)| *bytes > 0);
        outcome.notices.extend(overruns.map(|(stream, bytes)| notices::log_overrun(stream, bytes)));
        outcome.notices.extend(waiting.map(notices::not_begun));
        outcome.success = true;
        outcome.duration_ms = Some(job.duration_ms);
        if let Some(end) = end {
            let exit = end.map_err(|refusal| notices::refusal(refusal, settings))?;
            let timeout = Duration::from_millis(job.timeout_ms);
            let subject =
                Subject { mode: job.mode, language: job.language, timeout, may_be_job: true };
            outcome = self.describe_exit(outcome, exit, subject);
        }
        outcome.job_id = Some(job.id.to_string());
        outcome.cursor = Some(Position::cursor(job.id, start));
        outcome.running = Some(job.is_running);
        outcome.more = has_more;
        Ok(outcome)
    }

    /// Has the next result mention each job that has ended unread. The guest gives each once.
    pub(super) async fn note_endings(&self) {
        let Some(guest) = self.main_guest() else { return };
        let begun = guest.jobs_begun.get();
        if guest.jobs_settled.get() < begun
            && let Ok(Endings { ended, any_running }) =
                self.query(&guest, Request::post("/endings")).await
        {
            ended.iter().take(MAX_ENDINGS).for_each(|job| self.tell(notices::job_ended(job)));
            if !any_running {
                guest.jobs_settled.update(|settled| settled.max(begun));
            }
        }
    }

    /// What is going on in the sandbox, and until when it was last at work. The last call ended at `last_used`.
    pub(crate) async fn survey(&self, last_used: u64) -> (Survey, u64) {
        let guest = self.main_guest().filter(|guest| guest.link.is_alive());
        let Some(guest) = guest else { return (Survey::default(), last_used) };
        // One that is too busy to answer counts as at work.
        let survey: Survey = self.query(&guest, Request::get("/jobs")).await.unwrap_or_default();
        let settings = &self.services.settings;
        let now = self.services.runtime.now();
        // It is believed for only as long as a job could queue, install and run.
        let jobs =
            if guest.jobs_begun.get() > 0 { 2 * settings.job_time() } else { Duration::ZERO };
        let latest = last_used + millis(jobs + settings.install_timeout);
        let worked_until = now.saturating_sub(survey.idle_ms).clamp(last_used, latest);
        (survey, worked_until)
    }

    async fn query<T: DeserializeOwned>(
        &self,
        guest: &Guest,
        request: Builder,
    ) -> Result<T, Fault> {
        let answer = self
            .services
            .runtime
            .deadline(MARGIN, guest.request_json(request, Body::empty()))
            .await;
        answer.unwrap_or_else(|| Err(Fault::broken("it took too long")))
    }

    fn terms(&self, steering: &Steering) -> Terms {
        let settings = &self.services.settings;
        Terms {
            output_limit: settings.max_output.bytes().max(settings.max_exec_output.bytes()),
            value_limit: settings.max_value.bytes(),
            rights: Rights { packages: false, mcp: steering.carries_asks },
            time: Duration::from_millis(steering.wait_ms),
            waiting_time: Duration::ZERO,
            libraries: Vec::new(),
            is_preparation: false,
        }
    }
}

fn cancelled() -> Fault {
    Fault::Refused(Failure::refused("the call was cancelled"))
}

/// Returns whether the job is still running.
async fn steer(watch: &mut Watch<'_>, job: JobId, steering: &Steering) -> Result<bool, Fault> {
    let events = watch.post(&format!("/jobs/{job}"), steering).await?;
    match watch.read(events).await? {
        End::Ready { is_running } => Ok(is_running),
        End::Exit(_) | End::Page(_) => Err(out_of_turn()),
    }
}

fn steering(request: &ManageJob, position: Option<Position>) -> Steering {
    let (wait_ms, until) = match request.wait_ms {
        wait_ms if request.stop => (wait_ms.unwrap_or(0).max(millis(BRIEFLY)), Until::End),
        wait_ms if request.attends => (wait_ms.unwrap_or(0), Until::End),
        None if request.input.is_some() => (millis(BRIEFLY), Until::Quiet),
        wait_ms => (wait_ms.unwrap_or(0), Until::Prompt),
    };
    let input = request.input.clone();
    let stop = request.stop;
    Steering { input, stop, wait_ms, until, position, carries_asks: request.attends }
}

fn listed(info: &JobInfo) -> Job {
    let mut job = Job::default();
    job.job_id = info.id.to_string();
    info.mode.tool(info.language).clone_into(&mut job.tool);
    notices::title(&info.title).clone_into(&mut job.code);
    job.running = info.is_running;
    job.exit_code = (!info.is_running).then(|| info.exit_code.unwrap_or(-1));
    job.duration_ms = info.duration_ms;
    job.unread = info.has_unread;
    job
}
