//! Builds a layer of packages in a sandbox that does nothing else, and tells when one is out of date.

use std::rc::Rc;

use futures::future::join_all;
use sandbridge_protocol::guest::{Input, LayerSpec, RunRequest, Task};
use sandbridge_protocol::{Budget, millis};

use super::asks::Asks;
use super::guest::MAX_DOWNLOADS;
use super::guests::{Guests, Start};
use super::pending::Pending;
use super::services::Services;
use super::watch::{End, Watch, WatchLimits};
use crate::Caller;
use crate::backend::SandboxBackend;
use crate::mirror::{Consultations, Consulted};
use crate::registries::NameBudget;

const MAX_OUTPUT: usize = 16 << 10;

/// Builds `layer` in the workspace of `builder`, a new sandbox, and ends that sandbox. `watcher` and `budget` belong to
/// the session that wants the layer.
///
/// Returns the index pages that determined the layer's contents, or `None` if it could not be built. The session that
/// wants it then runs the install itself, and so sees the error.
pub async fn build(
    services: &Rc<Services>,
    builder: Rc<dyn SandboxBackend>,
    spec: &LayerSpec,
    watcher: &Caller,
    budget: Rc<NameBudget>,
) -> Option<Vec<Consulted>> {
    let timeout_ms = millis(services.settings.install_timeout);
    let request = RunRequest {
        language: spec.language,
        task: Task::Layer,
        input: Input::Text(spec.terms.clone()),
        timeout_ms,
        output_limit: MAX_OUTPUT,
        whole_limit: None,
        value_limit: 0,
        budget: Budget::default(),
        keeps_output: false,
        packages: true,
        as_on_terminal: true,
        queue_timeout_ms: timeout_ms,
        libraries: Vec::new(),
        install_timeout_ms: 0,
        wait_ms: None,
        may_keep_waiting: false,
    };
    let pending = Rc::<Pending>::default();
    let consultations = Rc::<Consultations>::default();
    let mut asks = Asks::new(Rc::clone(services), Rc::clone(&builder), Rc::clone(&pending));
    asks.name_budget = budget;
    asks.consultations = Some(Rc::clone(&consultations));
    let guests = Guests::new(Rc::clone(services), builder, pending, None);

    let caller = Rc::new(Caller::new(watcher.events.clone(), false));
    let guest = guests
        .get(Start { image: None, expect: None, keeps_running: false }, &caller)
        .await
        .ok()?;
    let terms = WatchLimits { is_preparation: true, ..WatchLimits::of(&request) };
    let end = Watch::new(&Rc::new(asks), &guest, &caller, terms).follow(&request, || ()).await;
    guests.close(async |_| Ok(None)).await;
    if !matches!(end, Ok(End::Exit(exit)) if exit.code == Some(0)) {
        return None;
    }
    for notice in caller.take_notices() {
        watcher.notice(notice);
    }
    Some(consultations.take())
}

/// Whether the index `pages` that were read to build a layer are still unchanged in their registries.
pub async fn is_current(
    services: &Services,
    pages: &[Consulted],
    sandbox: &dyn SandboxBackend,
    caller: &Caller,
) -> bool {
    for batch in pages.chunks(MAX_DOWNLOADS) {
        let checks = batch.iter().map(|page| services.mirror.is_unchanged(page, sandbox, caller));
        if join_all(checks).await.contains(&false) {
            return false;
        }
    }
    true
}
