//! One local sandbox, as its session sees it.

use std::cell::RefCell;
use std::rc::Rc;

use async_trait::async_trait;
use sandbridge_protocol::guest::{Registries, Registry, Setup};
use sandbridge_protocol::{Backend, Failure, Language, Notice, Run};
use sandbridge_service::Caller;
use sandbridge_service::platform::{Link, SandboxBackend};

use super::link::ChildLink;
use super::{Directories, Launcher, Machine, inherited};
use crate::settings::variable;

pub struct LocalSandbox {
    pub backend: Backend,
    pub(super) launcher: Rc<dyn Launcher>,
    pub machine: Rc<Machine>,
    pub directories: Rc<Directories>,
    pub image_registries: RefCell<Registries>,
    pub notices: RefCell<Vec<Notice>>,
}

#[async_trait(?Send)]
impl SandboxBackend for LocalSandbox {
    fn backend(&self) -> Backend {
        self.backend
    }

    fn image_for(&self, run: &Run) -> Option<Language> {
        self.launcher.image_for(run)
    }

    async fn start(
        &self,
        image: Option<Language>,
        setup: &mut Setup,
        caller: &Caller,
    ) -> Result<Rc<dyn Link>, Failure> {
        let grants = &self.machine.grants;
        setup.workspace_is_users = grants.workspace.is_some();
        for name in ["GOSUMDB", "GONOSUMDB"] {
            // An address may follow, which can hold a password and which only the mirror can reach.
            if let Some(value) =
                variable(name).and_then(|value| Some(value.split_whitespace().next()?.to_owned()))
            {
                setup.env.entry(name.to_owned()).or_insert(value);
            }
        }
        self.notices.replace(self.machine.inherited().await.describe(setup, self.backend));
        setup.env.extend(grants.env.clone());
        let starting = async {
            let launch =
                self.launcher.launch(&self.directories, image, setup, &caller.events).await?;
            ChildLink::start(&self.machine, Rc::clone(&self.directories), launch).await
        };
        Ok(Rc::new(starting.await.map_err(|error| unavailable(&error))?))
    }

    async fn prepare(&self, language: Language, caller: &Caller) {
        if language == Language::Go
            && !self.backend.abilities().uses_image
            && let Ok(toolchain) = self.machine.toolchain().await
            && let Some(cache) = &toolchain.go_cache
        {
            cache.fill(&self.machine, &caller.events).await;
        }
    }

    fn take_notices(&self) -> Vec<Notice> {
        self.notices.take()
    }

    fn advice_on_missing_program(&self) -> Option<Notice> {
        let abilities = self.backend.abilities();
        let hides_programs = abilities.confined && !abilities.uses_image;
        (hides_programs && self.machine.grants.workspace.is_some()).then(inherited::missing_program)
    }

    async fn record_registries(&self, registries: Registries) {
        // A guest in one of ClawQL's images has none to report.
        if registries != Registries::default() {
            self.image_registries.replace(registries);
        }
    }

    async fn default_registry(&self, registry: Registry) -> Option<String> {
        let hosts = self.machine.registries.address(&self.machine, registry).await;
        hosts.or_else(|| self.image_registries.borrow().get(registry))
    }
}

pub fn unavailable(error: &anyhow::Error) -> Failure {
    Failure::unavailable(format!("{error:#}"))
}
