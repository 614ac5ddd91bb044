//! What a session needs from the backend that confines its code.

use std::io;
use std::rc::Rc;

use async_trait::async_trait;
use http::{Request, Response};
use sandbridge_protocol::guest::{LayerSpec, Registries, Registry, Setup};
use sandbridge_protocol::{Backend, Failure, Language, Notice, Run, SandboxKey, Uuid};

use crate::registries::{NameBudget, Sources};
use crate::{Body, Caller};

/// The connection to one guest.
#[async_trait(?Send)]
pub trait Link {
    /// Sends a request, which has a path and no host. [`io::ErrorKind::NotConnected`] promises that it was not delivered.
    async fn fetch(&self, request: Request<Body>) -> io::Result<Response<Body>>;

    fn is_alive(&self) -> bool;

    /// Ends the guest and all that it runs. Returns what its launcher had to say, if anything.
    async fn destroy(&self) -> String;
}

/// A backend's part in one sandbox: it starts confined guests, and nothing more.
#[async_trait(?Send)]
pub trait SandboxBackend {
    fn backend(&self) -> Backend;

    /// Where languages have images of their own over one workspace, the one that serves `run`.
    fn image_for(&self, _run: &Run) -> Option<Language> {
        None
    }

    /// Starts a guest, and fills in what only the backend knows of `setup`.
    async fn start(
        &self,
        image: Option<Language>,
        setup: &mut Setup,
        caller: &Caller,
    ) -> Result<Rc<dyn Link>, Failure>;

    /// Slow preparation for `language`, which must not use up a run's timeout.
    async fn prepare(&self, _language: Language, _caller: &Caller) {}

    /// What the session should know of the guest that has just been started.
    fn take_notices(&self) -> Vec<Notice> {
        Vec::new()
    }

    /// What to say when a shell cannot find a program.
    fn advice_on_missing_program(&self) -> Option<Notice> {
        None
    }

    /// What to say when a run that has failed speaks of an operation that is not permitted.
    fn advice_on_denial(&self) -> Option<Notice> {
        None
    }

    /// Told what a new guest's image recorded, before any code has run in it.
    async fn record_registries(&self, registries: Registries);

    /// Where the packages of `registry` come from. `chosen` is the address that a setting gives.
    async fn sources(&self, registry: Registry, chosen: Option<String>) -> Rc<Sources>;

    /// Shows the sandbox a layer, and returns its name. `None` leaves the work to the sandbox.
    async fn lend(
        &self,
        _spec: &LayerSpec,
        _caller: &Caller,
        _budget: Rc<NameBudget>,
    ) -> Option<String> {
        None
    }

    /// Whether the workspace is a directory of the user's.
    fn has_users_workspace(&self) -> bool {
        false
    }

    /// Has the lifecycle of `to` [adopt](crate::lifecycle::Lifecycle::adopt) `snapshot`, on this backend.
    async fn fork(&self, to: &SandboxKey, snapshot: Uuid) -> Result<Vec<Notice>, Failure>;
}
