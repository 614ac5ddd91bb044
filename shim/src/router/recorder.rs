//! Records each local call in the history, and says in its result what has changed.

use std::cell::{Cell, RefCell};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures::{FutureExt, StreamExt};
use sandbridge_protocol::{
    Action, Event, Failure, ManageSession, Notice, NoticeKind, Outcome, Uuid,
};
use sandbridge_service::egress::Redactor;
use sandbridge_service::settings::name;
use sandbridge_service::{Emitter, Events, ReceivedCall};
use tokio::sync::{Mutex, OwnedMutexGuard, Semaphore};
use tokio::task::spawn_blocking;
use tokio::time::sleep;
use tokio_util::task::TaskTracker;

use crate::history::record::Record;
use crate::history::reports::Reports;
use crate::history::{Folder, Histories, Report, Urgency};
use crate::machine::Machine;
use crate::platform::log;
use crate::settings::{Audience, variable};

/// The shortest pause between two looks at the files while code is running.
const PAUSE: Duration = Duration::from_secs(1);
/// How many times as long as the last look took that pause is at least.
const PAUSE_FACTOR: u32 = 20;
/// The most calls that may be ahead of their entries. Each holds memory until its entry is stored.
const MAX_BACKLOG: usize = 256;
/// Variables of `--env` whose values are kept out of the record, by a part of their name.
const SIGNS_OF_KEY: [&str; 6] = ["KEY", "TOKEN", "SECRET", "PASS", "CREDENTIAL", "AUTH"];

pub struct Recorder {
    machine: Rc<Machine>,
    /// The user's directories that code can write.
    writable: Vec<PathBuf>,
    redactor: Option<Redactor>,
    /// The histories, which are opened on first use. Calls acquire the lock in the order in which they arrived.
    histories: Arc<Mutex<Option<Histories>>>,
    /// Each call holds one of these permits until its entry has been added.
    backlog: Arc<Semaphore>,
    is_looking: Cell<bool>,
    has_complained: Cell<bool>,
    tasks: TaskTracker,
}

/// The lock on the histories, which are open.
struct Turn(Option<OwnedMutexGuard<Option<Histories>>>);

impl Turn {
    /// Does `work` on another thread. If this future is dropped, the lock is held until that has ended.
    async fn work<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&mut Histories) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.work_on_slot(|slot| work(slot.as_mut().context("it is not open")?)).await
    }

    async fn work_on_slot<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&mut Option<Histories>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let mut guard = self.0.take().context("an earlier step was cut off")?;
        let (done, guard) = spawn_blocking(move || (work(&mut guard), guard)).await?;
        self.0 = Some(guard);
        done
    }
}

/// A call whose entry has yet to be completed. If it is dropped, as when its caller hangs up, that is done later.
struct OpenCall {
    recorder: Rc<Recorder>,
    id: Uuid,
    record: Rc<RefCell<Option<Record>>>,
}

impl Drop for OpenCall {
    fn drop(&mut self) {
        if let Some(mut record) = self.record.take() {
            if record.outcome.is_none() {
                record.end(&Failure::unknown("it was cancelled").into());
            }
            let (recorder, id) = (Rc::clone(&self.recorder), self.id);
            self.recorder
                .in_background(async move { recorder.end(id, record, false).await.map(drop) });
        }
    }
}

impl Recorder {
    pub fn new(machine: Rc<Machine>) -> Rc<Self> {
        let Machine { config, grants, .. } = &*machine;
        let is_gits = |path: &Path| path.join("HEAD").is_file() && path.join("objects").is_dir();
        let writable = grants.writable().filter(|path| !is_gits(path)).collect();
        let is_key =
            |name: &&String| SIGNS_OF_KEY.iter().any(|sign| name.to_uppercase().contains(sign));
        let names = config
            .shared
            .secret
            .iter()
            .map(|it| &it.variable)
            .chain(grants.env.keys().filter(is_key));
        let keys: Vec<_> = names
            .filter_map(|name| Some((variable(name).filter(|it| it.len() > 3)?, name)))
            .collect();
        let redactor = (!keys.is_empty())
            .then(|| Redactor::of(keys.iter().map(|(key, name)| (&**key, format!("${name}")))));
        let (histories, is_looking, has_complained, tasks) = Default::default();
        let backlog = Arc::new(Semaphore::new(MAX_BACKLOG));
        Rc::new(Self {
            machine,
            writable,
            redactor,
            histories,
            backlog,
            is_looking,
            has_complained,
            tasks,
        })
    }

    /// Makes the call `received` with `start`, and relays its events.
    pub async fn call(
        self: &Rc<Self>,
        received: ReceivedCall,
        emitter: &Emitter,
        start: impl AsyncFnOnce(ReceivedCall) -> Result<Events, Failure>,
    ) -> Result<Outcome, Failure> {
        let action = &received.call.action;
        let restores = *action == Action::ManageSession(ManageSession::Restore);
        let has_files = !self.writable.is_empty();
        let is_marking = restores || *action == Action::ManageSession(ManageSession::Checkpoint);
        if self.machine.reports.is_none() && has_files && is_marking {
            return Err(Failure::refused(
                "the user's files cannot be restored here, since no history of them is kept",
            ));
        }
        if self.machine.reports.is_none()
            || matches!(action, Action::AnswerJob(_) | Action::ManageSession(ManageSession::List))
        {
            return emitter.relay(start(received).await?).await;
        }

        let permit = Arc::clone(&self.backlog).acquire_owned().await;
        let mut record = Record::of(&received.call);
        self.redactor.iter().for_each(|redactor| record.remove_keys(redactor));
        let id = Uuid::random();
        let call = OpenCall {
            recorder: Rc::clone(self),
            id,
            record: Rc::new(Some(record.clone()).into()),
        };
        let beginning = Rc::clone(self).begin(id, record).inspect(|_| drop(permit));
        if has_files {
            with_progress(beginning, emitter).await.map_err(|error| unrecorded(&error))?;
        } else {
            // Nothing depends on the entry, so the call does not wait for it.
            self.in_background(beginning);
        }
        let shown = Rc::clone(&call.record);
        let note = move |event: &Event| {
            shown.borrow_mut().iter_mut().for_each(|record| record.note(event));
        };
        let mut result =
            async { emitter.relay(start(received).await?.inspect(note).boxed_local()).await }.await;
        if let Some(record) = &mut *call.record.borrow_mut() {
            record.requests = self.reports().take_requests();
            record.end(&result.clone().unwrap_or_else(Outcome::from));
        }
        if let Some(record) = has_files.then(|| call.record.take()).flatten() {
            let ending =
                self.tasks.spawn_local(Rc::clone(self).end(id, record, restores && result.is_ok()));
            let Report { changes, notices } = ending.await.map_err(Into::into).flatten().unwrap_or_else(|error| {
                let message = format!("This call's changes could not be recorded, so undo may miss them: {error:#}.");
                Report { changes: None, notices: vec![Notice::new(NoticeKind::NotSaved, message)] }
            });
            match &mut result {
                Ok(outcome) => {
                    outcome.changes = changes;
                    outcome.notices.extend(notices);
                }
                Err(failure) => failure.notices.extend(notices),
            }
        }
        result
    }

    /// Records what the sandboxes did as they ended, and waits until all is stored.
    pub async fn close(&self) {
        self.tasks.close();
        self.tasks.wait().await;
        let is_open = self.histories.lock().await.is_some();
        if is_open && !self.writable.is_empty() {
            self.complain(self.look(Urgency::Usual).await.err());
        }
    }

    fn reports(&self) -> Rc<Reports> {
        self.machine.reports.clone().unwrap_or_default()
    }

    async fn turn(&self) -> Result<Turn> {
        let guard = Arc::clone(&self.histories).lock_owned().await;
        let is_open = guard.is_some();
        let mut turn = Turn(Some(guard));
        if !is_open {
            let Machine { config, grants, .. } = &*self.machine;
            let folder = Folder::open(config, grants)?;
            let (writable, workspace, started_in) =
                (self.writable.clone(), grants.workspace.clone(), config.directory.clone());
            // For a single call, watching would cost more than it saves.
            let watches = config.audience == Audience::Model;
            let open = move |slot: &mut Option<_>| {
                slot.insert(Histories::open(
                    &folder,
                    &writable,
                    workspace.as_deref(),
                    &started_in,
                    watches,
                )?)
                .next_look = 2 * PAUSE;
                Ok(())
            };
            turn.work_on_slot(open).await?;
        }
        Ok(turn)
    }

    async fn begin(self: Rc<Self>, id: Uuid, record: Record) -> Result<()> {
        let mut turn = self.turn().await?;
        let begin = move |histories: &mut Histories| histories.begin(id, &record);
        let unless_undecided = move |histories: &mut Histories| {
            if histories.update(Urgency::Usual)? {
                Ok(Some(begin))
            } else {
                begin(histories).map(|()| None)
            }
        };
        if let Some(begin) = turn.work(unless_undecided).await? {
            let writes = self.reports().take_writes().await;
            turn.work(move |histories| {
                histories.settle(&writes, Urgency::Usual).and_then(|()| begin(histories))
            })
            .await?;
        }
        if !self.writable.is_empty() && !self.is_looking.replace(true) {
            let looking = Rc::clone(&self).keep_looking();
            self.tasks.spawn_local(self.machine.closing.clone().run_until_cancelled_owned(looking));
        }
        Ok(())
    }

    async fn end(self: Rc<Self>, id: Uuid, mut record: Record, restores: bool) -> Result<Report> {
        self.redactor.iter().for_each(|redactor| record.remove_keys(redactor));
        let mut turn = self.turn().await?;
        let writes = self.reports().take_writes().await;
        turn.work(move |histories| histories.end(id, &record, &writes, restores)).await
    }

    /// Looks at the files for as long as code is running. So a job's changes can be seen before the next call, and
    /// the user's are stored before that job can destroy them.
    async fn keep_looking(self: Rc<Self>) {
        let mut pause = PAUSE;
        loop {
            sleep(pause).await;
            if !self.histories.lock().await.as_ref().is_some_and(Histories::is_anything_running) {
                return self.is_looking.set(false);
            }
            // The look is a task of its own, so that what a guest has reported is never dropped.
            let this = Rc::clone(&self);
            let looked =
                self.tasks.spawn_local(async move { this.look(Urgency::InPassing).await }).await;
            let looked = looked.map_err(Into::into).flatten();
            pause = *looked.as_ref().unwrap_or(&pause);
            self.complain(looked.err());
        }
    }

    /// Stores what has changed, and decides whose it is. Returns how long to pause before the next look.
    async fn look(&self, urgency: Urgency) -> Result<Duration> {
        let mut turn = self.turn().await?;
        let began = Instant::now();
        if urgency == Urgency::InPassing {
            turn.work(move |histories| histories.update(urgency)).await?;
        }
        let writes = self.reports().take_writes().await;
        turn.work(move |histories| {
            histories.settle(&writes, urgency)?;
            let pause = PAUSE.max(began.elapsed() * PAUSE_FACTOR);
            histories.next_look = pause + PAUSE;
            histories.announce().map(|()| pause)
        })
        .await
    }

    fn in_background(self: &Rc<Self>, work: impl Future<Output = Result<()>> + 'static) {
        let this = Rc::clone(self);
        self.tasks.spawn_local(async move { this.complain(work.await.err()) });
    }

    /// Logs the first error that no result can carry.
    fn complain(&self, error: Option<anyhow::Error>) {
        if let Some(error) = error.filter(|_| !self.has_complained.replace(true)) {
            log(format_args!("sandbridge: calls are not being recorded: {error:#}"));
        }
    }
}

/// Does `recording`, and says why the call is waiting if that takes long.
async fn with_progress<T>(recording: impl Future<Output = T>, emitter: &Emitter) -> T {
    let saying = async {
        sleep(2 * PAUSE).await;
        emitter.progress("Recording your files, so that changes can be undone");
        std::future::pending().await
    };
    tokio::select! {
        done = recording => done,
        never = saying => never,
    }
}

fn unrecorded(error: &anyhow::Error) -> Failure {
    Failure::refused(format!(
        "nothing was run, since its changes could not be undone: {error:#}. The user can turn history off with {}",
        name("no_history")
    ))
}
