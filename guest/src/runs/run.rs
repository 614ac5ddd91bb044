//! One run: its input and output, what has been seen of it, and what stops it.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeSet;
use std::io;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use futures::FutureExt;
use sandbridge_protocol::guest::{
    Cause, Exit, GuestEvent, Hint, JobId, Observation, Obstacle, Refusal, RunRequest,
};
use sandbridge_protocol::{Image, Language, Uuid, millis};
use tokio::io::AsyncWriteExt;
use tokio::sync::{OwnedSemaphorePermit, SetOnce};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use super::input::Terminal;
use super::{Events, Input, Listener};
use crate::layout::Layout;
use crate::output::Transcript;
use crate::pictures;
use crate::process::ProcessTree;

/// The longest that a run waits behind a job, if it cannot become one itself.
/// A job can take hours, so the caller is told soon.
const BEHIND_JOB: Duration = Duration::from_secs(20);
const LOOK_AHEAD: Duration = Duration::from_millis(100);

pub struct Run {
    pub id: Uuid,
    pub request: RunRequest,
    pub transcript: Rc<Transcript>,
    pub input: RefCell<Input>,
    /// The images that are held until the run ends, because it may become a job.
    pub images: RefCell<Vec<Image>>,
    created: Instant,
    started: OnceCell<Instant>,
    obstacle: Cell<Option<Obstacle>>,
    waited_for: Cell<Option<JobId>>,
    job: OnceCell<JobId>,
    room: Cell<Option<OwnedSemaphorePermit>>,
    /// The reply to the call that started the run.
    follower: OnceCell<Listener>,
    /// The process tree in which the run's code runs.
    tree: OnceCell<Rc<ProcessTree>>,
    stop: CancellationToken,
    observed: RefCell<Vec<Observation>>,
    hints: RefCell<BTreeSet<Hint>>,
    ending: SetOnce<Result<Exit, Refusal>>,
}

impl Run {
    pub fn new(id: Uuid, request: RunRequest, layout: &Layout) -> io::Result<Self> {
        Ok(Self {
            id,
            transcript: Rc::new(Transcript::new(&request, &layout.state)),
            input: Input::new(&request, layout)?.into(),
            request,
            images: RefCell::default(),
            created: Instant::now(),
            started: OnceCell::new(),
            obstacle: Cell::new(None),
            waited_for: Cell::new(None),
            job: OnceCell::new(),
            room: Cell::new(None),
            follower: OnceCell::new(),
            tree: OnceCell::new(),
            stop: CancellationToken::new(),
            observed: RefCell::default(),
            hints: RefCell::default(),
            ending: SetOnce::new(),
        })
    }

    pub fn report_to(&self, events: &Events) {
        self.follower.get_or_init(|| events.listener());
    }

    /// Sends `event` to the call that started the run, if that call is still open.
    pub fn report(&self, event: GuestEvent) {
        if let Some(events) = self.follower.get().and_then(Listener::events) {
            events.send(event);
        }
    }

    /// Waits for `turn`, and meanwhile reports what the run is waiting for. Fails if the wait is too long.
    pub async fn queue<T>(
        &self,
        turn: impl Future<Output = T>,
        obstacle: impl Fn() -> Obstacle,
    ) -> Result<T, Refusal> {
        let mut turn = pin!(turn);
        let mut taken = turn.as_mut().now_or_never();
        let queue_timeout = Duration::from_millis(self.request.queue_timeout_ms);
        loop {
            if let Some(turn) = taken {
                return Ok(turn);
            }
            let behind = obstacle();
            let is_hurried = matches!(behind, Obstacle::Job(_)) && self.request.wait_ms.is_none();
            let limit = if is_hurried { BEHIND_JOB.min(self.timeout()) } else { queue_timeout };
            if self.created.elapsed() >= limit {
                return Err(Refusal::because(Cause::Waited { behind }, "its turn did not come"));
            }
            self.wait_behind(behind);
            taken = timeout(LOOK_AHEAD, &mut turn).await.ok();
        }
    }

    pub fn wait_behind(&self, obstacle: Obstacle) {
        if let Obstacle::Job(job) = obstacle {
            self.waited_for.set(Some(job));
        }
        if self.obstacle.replace(Some(obstacle)) != Some(obstacle) {
            self.report(GuestEvent::Waiting(obstacle));
        }
    }

    pub fn obstacle(&self) -> Option<Obstacle> {
        self.obstacle.get()
    }

    /// Keeps the permit to run a fresh process, unless this is a job.
    /// Jobs have their own limit, and could hold a permit for hours.
    pub fn hold_room(&self, room: OwnedSemaphorePermit) {
        self.room.set(self.job().is_none().then_some(room));
    }

    pub fn become_job(&self, id: JobId) {
        self.job.get_or_init(|| id);
        self.room.take();
    }

    pub fn job(&self) -> Option<JobId> {
        self.job.get().copied()
    }

    /// Marks the run as started in `tree`. Its timeout counts from this moment.
    pub fn begin_in(&self, tree: &Rc<ProcessTree>) {
        tree.has_run_code.set(true);
        self.tree.get_or_init(|| Rc::clone(tree));
        self.started.get_or_init(Instant::now);
        if self.obstacle.take().is_some() {
            self.report(GuestEvent::Started);
        }
    }

    pub fn is_python_cell(&self) -> bool {
        self.request.rules().is_cell && self.request.language == Language::Python
    }

    pub fn tree(&self) -> Option<Rc<ProcessTree>> {
        self.tree.get().cloned()
    }

    /// The run's terminal, if it has one and has not ended.
    pub fn terminal(&self) -> Option<Rc<Terminal>> {
        let Input::Terminal { terminal, .. } = &*self.input.borrow() else { return None };
        Some(Rc::clone(terminal))
    }

    /// Writes `bytes` to the run's pipe or, if there are none, closes it. What the run will never read is dropped.
    pub async fn feed(&self, bytes: &[u8]) {
        let Some(writer) = self.input.borrow_mut().writer(bytes.is_empty()) else { return };
        tokio::select! {
            _ = async { writer.lock().await.write_all(bytes).await } => {}
            _ = self.ended() => {}
        }
    }

    /// Adds a picture to the run's result, scaled down if need be.
    pub async fn show(&self, image: Image) {
        if self.images.borrow().len() >= Image::MAX_PER_CALL {
            return self.observe(Observation::ImagesDropped);
        }
        match async { pictures::fit(pictures::bytes_of(&image)?, Image::MAX_DATA).await }.await {
            Ok(picture) => self.images.borrow_mut().push(picture.image),
            Err(_) => self.observe(Observation::ImageUnreadable),
        }
    }

    /// Scales the run's pictures down to fit its budget together.
    pub async fn fit_pictures(&self) {
        let Some(room) = self.request.budget.pictures else { return };
        match pictures::fit_together(self.images.take(), room).await {
            Ok(fitted) => *self.images.borrow_mut() = fitted,
            Err(_) => self.observe(Observation::ImagesDropped),
        }
    }

    pub fn observe(&self, observation: Observation) {
        if !self.has_observed(observation) {
            self.observed.borrow_mut().push(observation);
        }
    }

    pub fn has_observed(&self, observation: Observation) -> bool {
        self.observed.borrow().contains(&observation)
    }

    pub fn hint(&self, hint: Hint) {
        self.hints.borrow_mut().insert(hint);
    }

    pub fn stop(&self, reason: Observation) {
        if !self.is_stopped() {
            self.observe(reason);
            self.stop.cancel();
        }
    }

    pub fn is_stopped(&self) -> bool {
        self.stop.is_cancelled()
    }

    /// Waits until the run is stopped by a cancellation, a limit or, if it has begun, its timeout or its output. Safe to cancel.
    pub async fn stopped(&self) {
        let Some(started) = self.started.get() else { return self.stop.cancelled().await };
        tokio::select! {
            () = self.stop.cancelled() => {}
            () = sleep_until(*started + self.timeout()) => self.stop(Observation::TimedOut),
            () = self.transcript.until(|| self.output_fault().is_some()), if self.request.whole_limit.is_some() => {
                self.output_fault().into_iter().for_each(|fault| self.stop(fault));
            }
        }
    }

    /// What is wrong with output that must be whole, if anything is.
    fn output_fault(&self) -> Option<Observation> {
        let limit = self.request.whole_limit.filter(|_| self.transcript.has_lost_bytes())?;
        Some(Observation::OutputNotWhole { limit })
    }

    pub fn duration_ms(&self) -> u64 {
        match self.ending() {
            Some(ending) => ending.as_ref().map_or(0, |exit| exit.duration_ms),
            None => self.started.get().map_or(0, |started| millis(started.elapsed())),
        }
    }

    pub fn end(&self, result: Result<Exit, Refusal>) {
        self.transcript.close();
        self.output_fault().into_iter().for_each(|fault| self.observe(fault));
        self.input.take();
        self.room.take();
        self.obstacle.take();
        let _ = self.ending.set(result.map(|exit| Exit {
            duration_ms: self.duration_ms(),
            observed: self.observed.take(),
            hints: self.hints.take(),
            waited_for: self.waited_for.get().filter(|_| self.started.get().is_some()),
            ..exit
        }));
    }

    /// Ends a run that stands for one of an earlier guest, exactly as that ended.
    pub fn end_as(&self, exit: Exit) {
        self.transcript.close();
        let _ = self.ending.set(Ok(exit));
    }

    pub fn ending(&self) -> Option<&Result<Exit, Refusal>> {
        self.ending.get()
    }

    /// Waits for the run to end, and returns how it ended. Safe to cancel.
    pub async fn ended(&self) -> &Result<Exit, Refusal> {
        self.ending.wait().await
    }

    fn timeout(&self) -> Duration {
        Duration::from_millis(self.request.timeout_ms.min(u32::MAX.into()))
    }
}
