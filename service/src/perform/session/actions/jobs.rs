//! Controls and reads the jobs that the guest holds, and reports those that have ended.

use std::rc::Rc;
use std::time::Duration;

use sandbridge_protocol::guest::{
    Endings, Endpoint, JobId, JobInfo, Page, PageRequest, Position, Steering, Survey, Until,
};
use sandbridge_protocol::{AnswerJob, Failure, Job, ManageJob, Outcome, millis};

use super::run::WHOLE_VALUE;
use super::{Context, results};
use crate::check::job_and_position;
use crate::session::asks::AllowedAsks;
use crate::session::guest::{Fault, Guest};
use crate::session::guests::Guests;
use crate::session::watch::{End, Watch, WatchLimits, out_of_turn};
use crate::{Caller, notices};

/// How long to wait for a job's response to input, or for a stopped job's end, when the caller has not asked to wait.
const BRIEF_WAIT: Duration = Duration::from_secs(10);
/// The most ended jobs that are reported at once. An honest guest cannot have so many between two calls.
const MAX_ENDINGS: usize = 100;

pub async fn manage(context: &Context<'_>, request: &ManageJob) -> Result<Outcome, Failure> {
    let Context { services, guests, caller, .. } = *context;
    let guest = guests.existing(caller).await?;
    let Some((job, position)) = job_and_position(request)? else { return list(guest).await };
    let guest = guest.ok_or_else(notices::no_such_job)?;
    let steering = steering(request, position);
    let mut watch = watch(context, &guest, &steering);
    let reading = async {
        if steering.wait_ms > 0 || steering.input.is_some() {
            steer(&mut watch, caller, job, &steering).await?;
        }
        let page = read_page(
            &mut watch,
            job,
            PageRequest { position, budget: context.budget, as_bytes: request.as_bytes },
        )
        .await?;
        if caller.is_cancelled() {
            guest.query::<()>(Endpoint::UnreadPage(job)).await?;
            return Err(cancelled());
        }
        Ok(page)
    };
    let mut outcome = match reading.await {
        Ok(page) => results::of_page(watch.into_outcome(), page, &services.settings)?,
        Err(fault) => return results::of_fault(guests, &guest, watch.into_outcome(), fault).await,
    };
    let lacks_line_end =
        request.input.as_ref().is_some_and(|input| !input.ends_with(char::is_control));
    if lacks_line_end && outcome.running == Some(true) {
        outcome.notices.push(notices::no_line_end());
    }
    Ok(results::with_advice(outcome, None, context))
}

/// Waits on a job, and passes its `mcp.call`s to the caller meanwhile.
pub async fn answer(context: &Context<'_>, request: &AnswerJob) -> Result<Outcome, Failure> {
    let Context { guests, caller, .. } = *context;
    let guest = guests.existing(caller).await?.ok_or_else(notices::no_such_job)?;
    let steering = Steering {
        input: None,
        stop: false,
        wait_ms: request.wait_ms,
        until: Until::End,
        position: None,
        carries_asks: true,
    };
    let mut watch = watch(context, &guest, &steering);
    match steer(&mut watch, caller, request.job_id.parse()?, &steering).await {
        Ok(is_running) => Ok(Outcome { running: Some(is_running), ..Outcome::succeeded() }),
        Err(fault) => results::of_fault(guests, &guest, Outcome::default(), fault).await,
    }
}

/// Queues a notice for each job that has ended with unread output. The guest reports each such job once.
pub async fn note_ended_jobs(guests: &Guests) {
    let Some(guest) = guests.main() else { return };
    let begun = guest.jobs_begun.get();
    if guest.jobs_settled.get() < begun
        && let Ok(Endings { ended, any_running }) = guest.query(Endpoint::TakeEndings).await
    {
        guests.pending.tell(ended.iter().take(MAX_ENDINGS).map(notices::job_ended));
        if !any_running {
            guest.jobs_settled.update(|settled| settled.max(begun));
        }
    }
}

/// Returns what is running in the sandbox, and when it was last at work. `last_used` is when the last call ended.
pub async fn survey(guests: &Guests, last_used: u64) -> (Survey, u64) {
    let Some(guest) = guests.main().filter(|guest| guest.link.is_alive()) else {
        return (Survey::default(), last_used);
    };
    // A guest that is too busy to answer counts as at work.
    let survey: Survey = guest.query(Endpoint::Survey).await.unwrap_or_default();
    // The guest's claim to be at work is believed only for as long as a job could queue, install and run.
    let settings = &guests.services.settings;
    let jobs = if guest.jobs_begun.get() > 0 { 2 * settings.job_time() } else { Duration::ZERO };
    let latest = last_used + millis(jobs + settings.install_timeout);
    let claimed = guests.services.runtime.now().saturating_sub(survey.idle_ms);
    (survey, claimed.clamp(last_used, latest))
}

async fn list(guest: Option<Rc<Guest>>) -> Result<Outcome, Failure> {
    let survey = match guest {
        Some(guest) => guest.query(Endpoint::Survey).await?,
        None => Survey::default(),
    };
    Ok(Outcome { jobs: Some(survey.jobs.iter().map(listed).collect()), ..Outcome::succeeded() })
}

fn listed(info: &JobInfo) -> Job {
    Job {
        job_id: info.id.to_string(),
        tool: info.mode.tool(info.language).to_owned(),
        code: notices::title(&info.title).to_owned(),
        running: info.is_running,
        exit_code: (!info.is_running).then(|| info.exit_code.unwrap_or(-1)),
        duration_ms: info.duration_ms,
        unread: info.has_unread,
    }
}

fn steering(request: &ManageJob, position: Option<Position>) -> Steering {
    let (wait_ms, until) = match request.wait_ms {
        wait_ms if request.stop => (wait_ms.unwrap_or(0).max(millis(BRIEF_WAIT)), Until::End),
        None if request.input.is_some() => (millis(BRIEF_WAIT), Until::Quiet),
        wait_ms => {
            (wait_ms.unwrap_or(0), if request.as_bytes { Until::Output } else { Until::Prompt })
        }
    };
    Steering {
        input: request.input.clone(),
        stop: request.stop,
        wait_ms,
        until,
        position,
        carries_asks: false,
    }
}

fn watch<'a>(context: &Context<'a>, guest: &'a Rc<Guest>, steering: &Steering) -> Watch<'a> {
    let settings = &context.services.settings;
    let limits = WatchLimits {
        output_limit: settings.max_output().bytes().max(settings.max_exec_output.bytes()),
        byte_limit: PageRequest::MAX_BYTES as u64,
        value_limit: settings.max_value.bytes().max(WHOLE_VALUE),
        allowed_asks: AllowedAsks { packages: false, mcp: steering.carries_asks },
        time: Duration::from_millis(steering.wait_ms),
        waiting_time: Duration::ZERO,
        libraries: Vec::new(),
        is_preparation: false,
    };
    Watch::new(context.asks, guest, context.caller, limits)
}

/// Sends `steering` to a job, and waits as it says. Returns whether the job is still running.
async fn steer(
    watch: &mut Watch<'_>,
    caller: &Caller,
    job: JobId,
    steering: &Steering,
) -> Result<bool, Fault> {
    let waiting = async {
        let events = watch.post(Endpoint::SteerJob(job), steering).await?;
        watch.read(events).await
    };
    match caller.unless_cancelled(waiting).await.ok_or_else(cancelled)?? {
        End::Ready { is_running } => Ok(is_running),
        End::Exit(_) | End::Page(_) => Err(out_of_turn()),
    }
}

async fn read_page(watch: &mut Watch<'_>, job: JobId, request: PageRequest) -> Result<Page, Fault> {
    let events = watch.post(Endpoint::ReadPage(job), &request).await?;
    match watch.read(events).await? {
        End::Page(page) => Ok(*page),
        End::Exit(_) | End::Ready { .. } => Err(out_of_turn()),
    }
}

fn cancelled() -> Fault {
    Fault::Refused(Failure::refused("the call was cancelled"))
}
