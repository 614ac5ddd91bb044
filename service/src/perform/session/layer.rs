//! Builds a layer of packages in a sandbox that does nothing else, and tells when one is out of date.

use std::rc::Rc;

use futures::future::join_all;
use sandbridge_protocol::guest::{Input, Order, RunRequest, Task};
use sandbridge_protocol::millis;

use super::watch::{End, Terms};
use super::{Services, Session, Start};
use crate::Caller;
use crate::backend::SandboxBackend;
use crate::mirror::Consulted;
use crate::registries::NameBudget;

const MAX_OUTPUT: usize = 16 << 10;

impl Session {
    /// Leaves `layer` in the workspace, and ends the session. `None` if it could not be built; the
    /// sandbox that ordered it then tries for itself, and finds out why.
    pub async fn build_layer(
        self: &Rc<Self>,
        order: &Order,
        watcher: &Caller,
        budget: Rc<NameBudget>,
    ) -> Option<Vec<Consulted>> {
        let request = RunRequest {
            language: order.language,
            task: Task::Layer,
            input: Input::Text(order.terms.clone()),
            timeout_ms: millis(self.services.settings.install_timeout),
            output_limit: MAX_OUTPUT,
            value_limit: 0,
            packages: true,
            as_on_terminal: true,
            patience_ms: None,
            libraries: Vec::new(),
            install_timeout_ms: 0,
            wait_ms: None,
            may_keep_waiting: false,
        };
        let caller = Rc::new(Caller::new(watcher.events.clone(), false));
        let consultations = self.consultations.get_or_init(Rc::default);
        self.name_budget.replace(budget);
        let start = Start { image: None, expect: None, keeps_running: false };
        let guest = self.guest(start, &caller).await.ok()?;
        let terms = Terms { is_preparation: true, ..Terms::of(&request) };
        let (_, end) = self.follow(&guest, &request, terms, &caller, || ()).await;
        self.close(async |_| Ok(None)).await;
        matches!(end, Ok(End::Exit(exit)) if exit.code == Some(0)).then_some(())?;
        caller.take_notices().into_iter().for_each(|notice| watcher.notice(notice));
        Some(consultations.take())
    }
}

impl Services {
    /// Whether the registries still say what they said when a layer was built.
    pub async fn still_hold(
        &self,
        pages: &[Consulted],
        sandbox: &dyn SandboxBackend,
        caller: &Caller,
    ) -> bool {
        for batch in pages.chunks(super::guest::MAX_DOWNLOADS) {
            let checks = batch.iter().map(|page| self.mirror.is_unchanged(page, sandbox, caller));
            if join_all(checks).await.contains(&false) {
                return false;
            }
        }
        true
    }
}
