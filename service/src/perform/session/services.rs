//! What all the sessions of one process share.

use std::rc::Rc;
use std::time::Duration;

use sandbridge_protocol::{Failure, Uuid};

use crate::egress::{Redactor, WebClient};
use crate::mirror::{DownloadCache, Mirror};
use crate::platform::Runtime;
use crate::registries::RegistryClient;
use crate::{Callers, Settings, Store};

/// How long moving a file may take. A guest that stalls must not hold a call for ever.
pub const TRANSFER_TIMEOUT: Duration = Duration::from_mins(5);

pub struct Services {
    pub runtime: Rc<dyn Runtime>,
    pub settings: Rc<Settings>,
    pub store: Store,
    pub callers: Callers,
    pub(super) mirror: Mirror,
    pub(super) web: Rc<dyn WebClient>,
    /// Removes API keys from responses. `None` if there are no secrets.
    pub(super) redactor: Option<Rc<Redactor>>,
}

impl Services {
    /// Makes the services. `web` and `registries` are the only ways in which a sandbox's requests reach a network. The
    /// mirror's links work for as long as `link_secret` stays the same.
    pub fn new(
        store: Store,
        web: Rc<dyn WebClient>,
        registries: Rc<dyn RegistryClient>,
        cache: Option<Rc<dyn DownloadCache>>,
        link_secret: Uuid,
    ) -> Rc<Self> {
        let runtime = Rc::clone(&store.runtime);
        let settings = Rc::clone(&store.settings);
        let callers = Callers::new(Rc::clone(&runtime));
        let mirror =
            Mirror::new(registries, cache, Rc::clone(&runtime), Rc::clone(&settings), link_secret);
        let redactor =
            (!settings.secret.is_empty()).then(|| Rc::new(Redactor::new(&settings.secret)));
        Rc::new(Self { runtime, settings, store, callers, mirror, web, redactor })
    }

    /// Limits `transfer` to [`TRANSFER_TIMEOUT`].
    pub(super) async fn in_time<T, E: Into<Failure>>(
        &self,
        transfer: impl Future<Output = Result<T, E>>,
    ) -> Result<T, Failure> {
        match self.runtime.deadline(TRANSFER_TIMEOUT, transfer).await {
            Some(result) => result.map_err(Into::into),
            None => Err(Failure::unknown("the transfer stalled")),
        }
    }
}
