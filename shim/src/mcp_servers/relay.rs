//! Answers the `mcp.call`s of one cell: during its call, and for as long as it goes on as a job.

use std::rc::Rc;
use std::time::Duration;

use futures::StreamExt;
use sandbridge_protocol::{
    Action, AnswerJob, Call, Event, FailureKind, Language, SandboxId, Signal, Uuid, millis,
};
use sandbridge_service::final_result;
use tokio::task::spawn_local;
use tokio::time::sleep;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::McpServers;
use crate::router::Router;

/// How long each call that waits on a job lasts.
const JOB_WAIT: Duration = Duration::from_mins(4);
/// How many times in a row such a call may fail before we give up. A bridge fails calls while it restarts.
const RETRIES: u32 = 5;
const RETRY: Duration = Duration::from_secs(1);

/// Passes one call's `mcp.call` requests to the user's MCP servers, and their answers back.
pub struct McpCallRelay {
    router: Router,
    servers: Rc<McpServers>,
    sandbox: SandboxId,
    call: Uuid,
    may_ask: bool,
    /// A guard that cancels the answers still being worked on, once its last clone is dropped.
    over: Rc<DropGuard>,
}

impl McpCallRelay {
    pub fn new(router: &Router, servers: &Rc<McpServers>, call: &Call) -> Self {
        let is_python_cell = matches!(&call.action,
            Action::Run(run) if run.mode.rules().is_cell && run.language == Language::Python);
        Self {
            router: router.clone(),
            servers: Rc::clone(servers),
            sandbox: call.sandbox.clone(),
            call: call.id,
            may_ask: call.answers_asks && is_python_cell,
            over: Rc::new(CancellationToken::new().drop_guard()),
        }
    }

    /// Answers any ask in `event`, and goes on answering if the cell becomes a job.
    /// Call it for each of the call's events.
    pub fn observe(&self, event: &Event) {
        match event {
            Event::Ask { id, request } => self.answer(*id, request.clone()),
            Event::Done(outcome) if self.may_ask && outcome.running == Some(true) => {
                let answering =
                    self.for_call(self.call).answer_job(outcome.job_id.clone().unwrap_or_default());
                spawn_local(
                    self.router.machine.closing.clone().run_until_cancelled_owned(answering),
                );
            }
            _ => {}
        }
    }

    /// Makes a relay for a later call about the same cell.
    fn for_call(&self, call: Uuid) -> Self {
        let router = self.router.clone();
        let servers = Rc::clone(&self.servers);
        let over = Rc::clone(&self.over);
        Self { router, servers, sandbox: self.sandbox.clone(), call, may_ask: false, over }
    }

    fn answer(&self, ask: u64, request: String) {
        let router = self.router.clone();
        let servers = Rc::clone(&self.servers);
        let sandbox = self.sandbox.clone();
        let call = self.call;
        spawn_local(self.over.token().clone().run_until_cancelled_owned(async move {
            let result = servers.answer(&request).await.map(|value| value.to_string());
            // A failure is ignored, since the call's own deadline ends it if the answer is lost.
            let _ = router.signal(&sandbox, call, Signal::Answer { ask, result }).await;
        }));
    }

    async fn answer_job(self, job: String) {
        let mut failures = 0;
        while failures < RETRIES {
            let request = AnswerJob { job_id: job.clone(), wait_ms: millis(JOB_WAIT) };
            let call = Call { answers_asks: true, ..Call::new(self.sandbox.clone(), request) };
            let relay = self.for_call(call.id);
            let events = self.router.call(call).inspect(move |event| relay.observe(event));
            match final_result(events.boxed_local()).await {
                Ok(outcome) if outcome.running == Some(true) => failures = 0,
                Err(failure)
                    if failure.kind == FailureKind::Unknown || failure.kind.never_started() =>
                {
                    failures += 1;
                    sleep(RETRY).await;
                }
                _ => return,
            }
        }
    }
}
