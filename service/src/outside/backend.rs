//! What a session needs from the backend that confines its code.

use std::io;
use std::rc::Rc;

use async_trait::async_trait;
use http::{Request, Response};
use sandbridge_protocol::guest::{LayerSpec, Registries, Registry, Setup};
use sandbridge_protocol::{Backend, Failure, Language, Notice, Run, SandboxId, SandboxKey, Uuid};
use url::Url;

use crate::registries::{NameBudget, Sources};
use crate::settings::Permissions;
use crate::{Body, Caller};

/// The connection to one guest.
#[async_trait(?Send)]
pub trait Link {
    /// Sends a request, whose address is only a path. [`io::ErrorKind::NotConnected`] means that it was not delivered.
    async fn fetch(&self, request: Request<Body>) -> io::Result<Response<Body>>;

    fn is_alive(&self) -> bool;

    /// Ends the guest and all its processes. Returns any final message from its launcher.
    async fn destroy(&self) -> String;
}

/// What a backend provides for one sandbox. Its main job is to start confined guests.
#[async_trait(?Send)]
pub trait SandboxBackend {
    fn backend(&self) -> Backend;

    /// The language whose image serves `run`, where languages have separate images over one workspace.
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

    /// Does any slow preparation for `language` in advance, so that it does not use up a run's timeout.
    async fn prepare(&self, _language: Language, _caller: &Caller) {}

    /// Takes any notices about the guest that has just been started.
    fn take_notices(&self) -> Vec<Notice> {
        Vec::new()
    }

    /// The notice to add when a failed run has said that it was refused something.
    fn advice_on_denial(&self) -> Option<Notice> {
        None
    }

    /// Receives the registries that a new guest's image recorded, before any code has run in that guest.
    async fn record_registries(&self, registries: Registries);

    /// Where the packages of `registry` come from. `chosen` is the address that a setting gives.
    async fn sources(&self, registry: Registry, chosen: Option<String>) -> Rc<Sources>;

    /// Makes a layer available in the sandbox, and returns its name. With `None`, the sandbox builds it itself.
    async fn lend(
        &self,
        _spec: &LayerSpec,
        _caller: &Caller,
        _budget: Rc<NameBudget>,
    ) -> Option<String> {
        None
    }

    /// What the user has allowed for this sandbox's directory. It is `None` where they cannot, as on a bridge.
    fn permissions(&self) -> Option<Permissions> {
        None
    }

    /// Learns of a call to this sandbox, and so which it is.
    fn note_call(&self, _sandbox: &SandboxId) {}

    /// Learns of a request that is being sent to an allowed host.
    fn note_request(&self, _method: &str, _url: &Url) {}

    /// Whether the workspace is a directory of the user's.
    fn has_users_workspace(&self) -> bool {
        false
    }

    /// Asks the lifecycle of `to` to [adopt](crate::lifecycle::Lifecycle::adopt) `snapshot`, on this backend.
    async fn fork(&self, to: &SandboxKey, snapshot: Uuid) -> Result<Vec<Notice>, Failure>;
}
