//! A sandbox's life on a simulated clock, with a process that can be restarted under it.

use futures::{FutureExt, stream};
use sandbridge_protocol::{FailureKind, Language, LiveSandbox, Mode, NoticeKind, Run, Signal, sse};
use tokio::task::spawn_local;
use tokio::time::{Instant, sleep, sleep_until};

use super::*;
use crate::fake::{Fake, body, exit, simulate};
use crate::{Settings, final_result};

const IDLE: Duration = Duration::from_mins(10);
const DAY: Duration = Duration::from_hours(24);
const SECOND: Duration = Duration::from_secs(1);

/// The state that survives a restart of the process.
struct World {
    guest: Rc<Fake>,
    record: RefCell<LifecycleRecord>,
    alarm: Cell<Option<Instant>>,
    is_leased: Cell<bool>,
    is_full: Cell<bool>,
    keep_for: Duration,
    on_disk: RefCell<Option<KeptSession>>,
    /// The total size of the user's other kept sessions.
    others: Cell<u64>,
}

/// The platform of one process, backed by the `World`.
struct Process {
    world: Rc<World>,
    services: Rc<Services>,
}

#[async_trait(?Send)]
impl KeptSessions for Process {
    async fn take(&self, _: &SandboxKey) -> Result<Option<KeptSession>, Failure> {
        Ok(self.world.on_disk.borrow().clone())
    }

    async fn put(&self, kept: &KeptSession) -> Result<(), Failure> {
        self.world.on_disk.replace(Some(kept.clone()));
        Ok(())
    }

    async fn remove(&self, _: &SandboxKey) {
        self.world.on_disk.take();
    }

    async fn size_without(&self, _: &SandboxKey) -> Result<u64, Failure> {
        Ok(self.world.others.get())
    }

    async fn list(&self) -> Result<Vec<LiveSandbox>, Failure> {
        Ok(Vec::new())
    }
}

#[async_trait(?Send)]
impl LifecyclePlatform for Process {
    fn record(&self) -> LifecycleRecord {
        self.world.record.borrow().clone()
    }

    fn save(&self, record: LifecycleRecord) {
        self.world.record.replace(record);
    }

    async fn set_alarm(&self, delay: Duration) {
        self.world.alarm.set(Some(Instant::now() + delay));
    }

    async fn forget(&self) {
        self.world.record.take();
        self.world.alarm.take();
    }

    async fn lease(&self, _: &SandboxKey) -> Result<(), Failure> {
        if self.world.is_full.get() {
            return Err(notices::too_many_sandboxes(1));
        }
        self.world.is_leased.set(true);
        Ok(())
    }

    async fn release(&self, _: &SandboxKey) {
        self.world.is_leased.set(false);
    }

    fn new_session(
        &self,
        _: &SandboxKey,
        _: Option<&Call>,
        _: Option<&KeptSession>,
    ) -> Result<Rc<Session>, Failure> {
        Ok(Session::new(Rc::clone(&self.services), Rc::new(Rc::clone(&self.world.guest)), None))
    }

    fn earlier_guest(&self) -> EarlierGuest {
        if self.world.guest.is_destroyed.get() {
            EarlierGuest::Stopped
        } else {
            EarlierGuest::Running
        }
    }

    async fn clean_up(&self) {
        self.world.guest.is_destroyed.set(true);
    }
}

/// A lifecycle under test, with its world.
struct Trial {
    world: Rc<World>,
    lifecycle: Rc<Lifecycle<Process>>,
}

impl Trial {
    /// Makes a trial in which sessions are not kept, and each run takes `duration`.
    fn new(duration: Duration) -> Self {
        Self::keeping(Duration::ZERO, duration)
    }

    fn keeping(keep_for: Duration, duration: Duration) -> Self {
        let end = move || sleep(duration).map(|()| sse::encode(&exit("")).into());
        let guest = Fake::new(move || body(stream::once(end())));
        Self::of(Rc::new(World {
            guest,
            record: RefCell::default(),
            alarm: Cell::default(),
            is_leased: Cell::default(),
            is_full: Cell::default(),
            keep_for,
            on_disk: RefCell::default(),
            others: Cell::default(),
        }))
    }

    fn of(world: Rc<World>) -> Self {
        let settings =
            Settings { keep_for: world.keep_for, ..Settings::read(|_| Vec::new()).unwrap() };
        let services = world.guest.services_with(settings);
        let process = Process { world: Rc::clone(&world), services: Rc::clone(&services) };
        Self { world, lifecycle: Lifecycle::new(services, process) }
    }

    fn restarted(self) -> Self {
        Self::of(self.world)
    }

    async fn perform(&self, call: Call) -> Result<Outcome, Failure> {
        let (events, work) = self.lifecycle.call(call.into()).await?;
        spawn_local(work);
        final_result(events).await
    }

    /// Makes a call in the session, and returns the kinds of its notices.
    async fn notices(&self) -> Vec<NoticeKind> {
        let outcome = self.perform(call()).await.unwrap();
        outcome.notices.iter().map(|notice| notice.kind).collect()
    }

    async fn pass(&self, time: Duration) {
        let end = Instant::now() + time;
        while let Some(alarm) = self.world.alarm.get().filter(|alarm| *alarm <= end) {
            sleep_until(alarm).await;
            self.world.alarm.take();
            self.lifecycle.alarm().await;
        }
        sleep_until(end).await;
    }

    async fn end(&self) -> bool {
        self.lifecycle.end_on_request(&SandboxKey::of_operator(&call().sandbox)).await.unwrap()
    }

    fn state(&self) -> Option<State> {
        self.world.on_disk.borrow().as_ref().map(|kept| kept.state)
    }

    fn is_live(&self) -> bool {
        let is_live = self.world.record.borrow().live.is_some();
        assert_eq!(self.world.is_leased.get(), is_live);
        assert_eq!(self.world.guest.is_destroyed.get(), !is_live);
        is_live
    }

    fn has_left_nothing(&self) -> bool {
        *self.world.record.borrow() == LifecycleRecord::default()
            && self.world.alarm.get().is_none()
    }
}

fn call() -> Call {
    let run = Run::new(Mode::Script, Language::Shell, "true").timeout(3 * IDLE);
    Call::new(SandboxId::session("a").unwrap(), run)
}

#[test]
fn a_session_ends_when_idle_and_tells_its_next_call_once() {
    simulate(async {
        let trial = Trial::new(SECOND);
        for _ in 0..3 {
            assert_eq!(trial.notices().await, []);
            trial.pass(IDLE.saturating_sub(SECOND)).await;
            assert!(trial.is_live());
        }
        trial.pass(2 * SECOND).await;
        assert!(!trial.is_live());
        assert_eq!(trial.notices().await, [NoticeKind::SessionExpired]);
        assert_eq!(trial.notices().await, []);
    });
}

#[test]
fn a_long_call_is_not_idleness() {
    simulate(async {
        let trial = Trial::new(2 * IDLE);
        let (result, ()) =
            tokio::join!(trial.perform(call()), trial.pass((3 * IDLE).saturating_sub(SECOND)));
        assert!(result.unwrap().success && trial.is_live());
    });
}

#[test]
fn the_reason_for_an_end_is_kept_for_a_week() {
    simulate(async {
        let trial = Trial::new(SECOND);
        trial.notices().await;
        assert!(trial.end().await && !trial.end().await);
        trial.pass(REASON_LIFE.saturating_sub(SECOND)).await;
        assert!(!trial.is_live() && !trial.has_left_nothing());
        trial.pass(2 * SECOND).await;
        assert!(trial.has_left_nothing());
    });
}

#[test]
fn an_ephemeral_sandbox_frees_its_place_before_it_replies() {
    simulate(async {
        let trial = Trial::new(SECOND);
        let once = Call::new(SandboxId::ephemeral(), call().action);
        assert!(trial.perform(once).await.unwrap().success && !trial.world.is_leased.get());
        trial.pass(SECOND).await;
        assert!(!trial.is_live() && trial.has_left_nothing());
    });
}

#[test]
fn a_full_bridge_runs_nothing_and_keeps_nothing() {
    simulate(async {
        let trial = Trial::new(SECOND);
        trial.world.is_full.set(true);
        assert_eq!(trial.perform(call()).await.unwrap_err().kind, FailureKind::Busy);
        assert!(trial.world.guest.requests.get() == 0 && trial.has_left_nothing());
    });
}

#[test]
fn a_restart_keeps_the_guest_and_the_idle_clock() {
    simulate(async {
        let trial = Trial::new(SECOND);
        trial.notices().await;
        trial.pass(IDLE / 2).await;
        let trial = trial.restarted();
        assert_eq!(trial.notices().await, []);
        trial.pass(IDLE / 2).await;
        let trial = trial.restarted();
        trial.pass((IDLE / 2).saturating_sub(SECOND)).await;
        assert!(trial.is_live());
        trial.pass(2 * SECOND).await;
        assert!(!trial.is_live());
    });
}

#[test]
fn a_guest_that_stopped_during_a_restart_is_reported() {
    simulate(async {
        let trial = Trial::new(SECOND);
        trial.notices().await;
        trial.world.guest.is_destroyed.set(true);
        assert_eq!(trial.restarted().notices().await, [NoticeKind::StateLost]);
    });
}

#[test]
fn an_id_is_refused_only_while_its_call_is_under_way() {
    simulate(async {
        let trial = Trial::new(SECOND);
        let call = call();
        let (first, twin) = tokio::join!(trial.perform(call.clone()), trial.perform(call.clone()));
        assert!(first.unwrap().success && twin.unwrap_err().message.contains("under way"));
        assert!(trial.perform(call).await.unwrap().success);
    });
}

#[test]
fn an_early_cancellation_counts_once_and_a_late_one_never() {
    simulate(async {
        let trial = Trial::new(SECOND);
        let early = call();
        let stale = call();
        let cancel = |call: &Call| {
            trial.lifecycle.services.callers.signal(None, call.id, &Signal::Cancel).now_or_never();
        };
        cancel(&early);
        cancel(&stale);
        assert!(trial.perform(early.clone()).await.unwrap().has_notice(NoticeKind::Cancelled));
        cancel(&early);
        assert!(trial.perform(early).await.unwrap().success);
        trial.pass(HEARTBEAT).await;
        assert!(trial.perform(stale).await.unwrap().success);
    });
}

#[test]
fn a_job_keeps_its_session_awake_through_a_restart() {
    simulate(async {
        let trial = Trial::new(SECOND);
        trial.notices().await;
        trial.pass(IDLE / 2).await;
        trial.world.guest.works_until.set(Instant::now() + 6 * IDLE);
        let trial = trial.restarted();
        trial.pass((7 * IDLE).saturating_sub(SECOND)).await;
        assert!(trial.is_live());
        trial.pass(2 * SECOND).await;
        assert!(!trial.is_live());
        let outcome = trial.perform(call()).await.unwrap();
        assert!(outcome.notices[0].message.contains("`serve`"), "{outcome:?}");
    });
}

#[test]
fn a_guest_cannot_stay_awake_by_saying_that_it_works() {
    let ends_within = |time, may_have_jobs| {
        simulate(async {
            let trial = Trial::new(SECOND);
            trial.notices().await;
            trial.pass(HEARTBEAT).await;
            trial.world.guest.works_until.set(Instant::now() + Duration::from_hours(1000));
            let trial = if may_have_jobs { trial.restarted() } else { trial };
            trial.pass(time).await;
            !trial.is_live()
        })
    };
    assert!(ends_within(2 * IDLE, false));
    assert!(
        !ends_within(Duration::from_hours(24), true) && ends_within(Duration::from_hours(49), true)
    );
}

#[test]
fn a_kept_session_sleeps_when_idle_and_wakes_until_it_expires() {
    simulate(async {
        let trial = Trial::keeping(DAY, SECOND);
        assert_eq!(trial.notices().await, []);
        for _ in 0..2 {
            trial.pass((IDLE + DAY).saturating_sub(SECOND)).await;
            assert!(!trial.is_live() && trial.has_left_nothing());
            assert_eq!(trial.state(), Some(State::Asleep));
            assert_eq!(trial.notices().await, [NoticeKind::Resumed]);
            assert_eq!(trial.notices().await, []);
        }
        trial.pass(IDLE + DAY + SECOND).await;
        assert_eq!(trial.notices().await, [NoticeKind::SessionExpired]);
    });
}

#[test]
fn a_session_in_use_does_not_expire() {
    simulate(async {
        let trial = Trial::keeping(SECOND, 2 * IDLE);
        let watching = async {
            trial.pass(IDLE + IDLE / 2).await;
            trial.world.on_disk.borrow().as_ref().unwrap().has_expired(trial.lifecycle.now())
        };
        assert!(!tokio::join!(trial.notices(), watching).1);
    });
}

#[test]
fn a_session_that_could_not_wake_sleeps_on() {
    simulate(async {
        let trial = Trial::keeping(DAY, SECOND);
        trial.notices().await;
        trial.lifecycle.sleep_if_kept().await;
        let asleep = trial.world.on_disk.borrow().clone();
        trial.pass(IDLE).await;
        trial.world.guest.cannot_start.set(true);
        assert_eq!(trial.perform(call()).await.unwrap_err().kind, FailureKind::Unavailable);
        assert_eq!((&*trial.world.on_disk.borrow(), trial.is_live()), (&asleep, false));
    });
}

#[test]
fn a_kept_session_whose_guest_has_gone_is_not_taken_for_whole() {
    simulate(async {
        let trial = Trial::keeping(DAY, SECOND);
        trial.notices().await;
        trial.world.guest.is_destroyed.set(true);
        let trial = trial.restarted();
        trial.pass(2 * IDLE).await;
        assert_eq!(trial.state(), Some(State::Interrupted));
        assert!(trial.end().await && !trial.end().await);
        assert_eq!(trial.notices().await, [NoticeKind::SessionExpired]);
    });
}

#[test]
fn at_the_limit_a_new_session_runs_and_is_told_that_it_is_not_kept() {
    simulate(async {
        let trial = Trial::keeping(DAY, SECOND);
        trial.world.others.set(u64::MAX);
        assert_eq!(trial.notices().await, [NoticeKind::NotSaved]);
        trial.pass(2 * IDLE).await;
        assert_eq!(trial.state(), None);
    });
}
