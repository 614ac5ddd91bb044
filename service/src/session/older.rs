//! Runs code in a guest of the first release, which has no jobs, input or queue of its own.
//!
//! A Worker meets one in each container that outlives an upgrade, and a shim in a user's own image.

use std::rc::Rc;

use sandbridge_protocol::guest::{Cause, Refusal, RunRequest};
use sandbridge_protocol::{Feature, Outcome, Run};

use super::guest::{Fault, Guest};
use super::watch::{End, Terms};
use super::{Caller, Session};
use crate::notices;

impl Session {
    pub(super) async fn execute_on_older(
        self: &Rc<Self>,
        guest: &Rc<Guest>,
        run: &Run,
        request: RunRequest,
        caller: &Rc<Caller>,
    ) -> (Outcome, Result<End, Fault>) {
        if run.needs_jobs() {
            return (Outcome::default(), Err(Fault::Refused(notices::guest_lacks(Feature::Jobs))));
        }
        let request = RunRequest { wait_ms: None, ..request };
        if !request.libraries.is_empty() {
            caller.events.progress(format!("Installing {}", request.libraries.join(", ")));
            let install = request.install();
            let terms = Terms { is_preparation: true, ..Terms::of(&install) };
            match self.follow(guest, &install, terms, caller, || ()).await {
                (_, Ok(End::Exit(exit))) if exit.code == Some(0) && !caller.is_cancelled() => {}
                (Outcome { stdout, stderr, .. }, Ok(End::Exit(exit))) => {
                    let said =
                        if stderr.trim().is_empty() { stdout } else { stderr }.trim().to_owned();
                    let cause = Cause::Install {
                        libraries: request.libraries,
                        observed: exit.observed,
                        said,
                    };
                    let refusal = caller.with_real_cause(Refusal::because(cause, ""));
                    return (Outcome::default(), Err(guest.refusal(refusal)));
                }
                (_, other) => return (Outcome::default(), other),
            }
        }
        self.follow(guest, &request, Terms::of(&request), caller, || ()).await
    }
}
