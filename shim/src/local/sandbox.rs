//! One local sandbox, as its session sees it.

use std::cell::{Cell, RefCell};
use std::path::PathBuf;
use std::rc::{Rc, Weak};

use anyhow::{Context, bail};
use async_trait::async_trait;
use reqwest::Url;
use sandbridge_protocol::guest::{LAYERS, LayerSpec, Registries, Registry, Setup};
use sandbridge_protocol::{Backend, Failure, Language, Notice, Run, SandboxId, SandboxKey, Uuid};
use sandbridge_service::backend::{Link, SandboxBackend};
use sandbridge_service::registries::{NameBudget, Sources};
use sandbridge_service::settings::Permissions;
use sandbridge_service::{Caller, Services, notices};
use tokio::sync::Mutex;

use super::link::ChildLink;
use super::protection::protection;
use super::{Directories, Launcher, Pool};
use crate::history::record::session_name;
use crate::history::reports::SessionName;
use crate::machine::Machine;

pub struct LocalSandbox {
    pub(super) backend: Backend,
    launcher: Rc<dyn Launcher>,
    pub(super) machine: Rc<Machine>,
    pub(super) services: Rc<Services>,
    pub(super) directories: Rc<Directories>,
    /// Whether this sandbox builds a layer for others, and so takes nothing from a project.
    is_clean: bool,
    /// A lock that is held while a layer is fetched or built for this sandbox.
    pub(super) borrowing: Mutex<()>,
    /// For a fork that has yet to start, the layers of the sandbox that it copies.
    pub(super) original_layers: Cell<Option<PathBuf>>,
    /// The pool in which this sandbox's forks begin.
    pub(super) pool: Weak<Pool>,
    image_registries: RefCell<Registries>,
    notices: RefCell<Vec<Notice>>,
    session: SessionName,
}

impl LocalSandbox {
    pub(super) fn new(
        backend: Backend,
        launcher: Rc<dyn Launcher>,
        machine: Rc<Machine>,
        services: Rc<Services>,
        directories: Directories,
    ) -> Self {
        let directories = directories.into();
        let (borrowing, original_layers, pool, image_registries, notices, session) =
            Default::default();
        Self {
            backend,
            launcher,
            machine,
            services,
            directories,
            is_clean: false,
            borrowing,
            original_layers,
            pool,
            image_registries,
            notices,
            session,
        }
    }

    /// Makes another sandbox with the same interpreters, in which nobody's code has run.
    pub(super) fn clean_twin(&self) -> anyhow::Result<Self> {
        let launcher = Rc::clone(&self.launcher);
        let machine = Rc::clone(&self.machine);
        let services = Rc::clone(&self.services);
        Ok(Self {
            is_clean: true,
            ..Self::new(
                self.backend,
                launcher,
                machine,
                services,
                Directories::clean(&self.machine)?,
            )
        })
    }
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
        let grants = &self.directories.grants;
        setup.workspace_is_users = grants.workspace.is_some();
        setup.has_uv_index = true;
        setup.layers = self.directories.layers.as_ref().map(|_| LAYERS.to_owned());
        let inherited = self.machine.inherited().await;
        if !self.is_clean {
            let has_alias = self.backend.abilities().own_filesystem;
            let protection = protection(&self.machine, grants, has_alias).await;
            setup.protection =
                protection.map_err(|error| Failure::refused(format!("{error:#}")))?;
            self.notices.replace(inherited.apply_to(setup, self.backend));
        }
        // In a user's workspace, the usual variables for version limits would override the project's own settings.
        // So there the limits come in files, and in prefixed variables for `libraries`, whose installer reads no file.
        let prefix = if setup.workspace_is_users { "SANDBRIDGE_LIBRARIES_" } else { "" };
        let limits = inherited.version_limits.iter();
        setup.env.extend(limits.map(|(name, value)| (format!("{prefix}{name}"), value.clone())));
        setup.env.extend(grants.env.clone());
        let starting = async {
            let is_native = !self.backend.abilities().uses_image;
            let toolchain = if is_native { Some(self.machine.toolchain().await?) } else { None };
            let tools = toolchain.iter().flat_map(|toolchain| toolchain.readable.iter().cloned());
            check_unmoved(grants.directories().map(|mount| mount.path).chain(tools))?;
            let launch =
                self.launcher.launch(&self.directories, image, setup, &caller.events).await?;
            match toolchain {
                Some(toolchain) if self.is_clean => {
                    let base = toolchain.base_python(&self.machine);
                    setup.python = base.map(|base| base.display().to_string());
                    setup.environments.clear();
                }
                Some(toolchain) => self.notices.borrow_mut().extend(toolchain.notices.clone()),
                None => {}
            }
            ChildLink::start(&self.machine, Rc::clone(&self.directories), launch).await
        };
        let (link, layers) = tokio::join!(starting, self.inherit_layers());
        let link = layers.context("its packages could not be copied").and(link);
        let link = Rc::new(link.map_err(|error| unavailable(&error))?);
        Ok(match self.machine.reports.as_ref().filter(|_| grants.writable().next().is_some()) {
            Some(reports) => reports.follow(link, Rc::clone(&self.session)),
            None => link,
        })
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

    fn advice_on_denial(&self) -> Option<Notice> {
        let is_protected = self.directories.grants.writable().next().is_some();
        (self.backend == Backend::Seatbelt && is_protected).then(notices::write_may_be_protected)
    }

    async fn record_registries(&self, registries: Registries) {
        // An empty report, as from a guest in one of ClawQL's images, must not replace an earlier one.
        if registries != Registries::default() {
            self.image_registries.replace(registries);
        }
    }

    async fn sources(&self, registry: Registry, chosen: Option<String>) -> Rc<Sources> {
        let machine = &self.machine;
        // Outside a project nothing needs the public index by name, and the user may have chosen others to avoid it.
        if registry == Registry::Poetry && !self.has_users_workspace() {
            return Rc::default();
        }
        let images = self.image_registries.borrow().get(registry);
        let hosts = machine.registries.sources(machine, registry, chosen).await;
        match images {
            Some(address) if hosts.lacks_built_in => {
                let mut sources = Sources::clone(&hosts);
                let source = sources.admit(&address, false);
                sources.tiers.extend(source.map(|source| vec![source]));
                sources.into()
            }
            _ => hosts,
        }
    }

    async fn lend(
        &self,
        spec: &LayerSpec,
        caller: &Caller,
        budget: Rc<NameBudget>,
    ) -> Option<String> {
        self.machine.closing.run_until_cancelled(self.lend_layer(spec, caller, budget)).await?
    }

    fn permissions(&self) -> Option<Permissions> {
        self.machine.permissions().filter(|_| !self.is_clean)
    }

    fn note_call(&self, sandbox: &SandboxId) {
        self.session.get_or_init(|| session_name(sandbox));
    }

    fn note_request(&self, method: &str, url: &Url) {
        if let Some(reports) = &self.machine.reports {
            reports.note_request(
                method,
                url.authority().rsplit('@').next().unwrap_or_default(),
                url.path(),
            );
        }
    }

    fn has_users_workspace(&self) -> bool {
        self.directories.grants.workspace.is_some()
    }

    async fn fork(&self, to: &SandboxKey, snapshot: Uuid) -> Result<Vec<Notice>, Failure> {
        let pool = self.pool.upgrade().ok_or_else(|| Failure::refused("Sandbridge is exiting"))?;
        let lifecycle = pool.lifecycle(to, self.backend);
        lifecycle.platform.original_layers.set(self.directories.layers.clone());
        let adopted = lifecycle.adopt(to, snapshot).await;
        lifecycle.platform.original_layers.take();
        adopted
    }
}

/// Fails if a path in `shown` has come to pass through a link since it was resolved. Another shim's code could do that.
fn check_unmoved(mut shown: impl Iterator<Item = PathBuf>) -> anyhow::Result<()> {
    match shown.find(|path| path.canonicalize().is_ok_and(|real| real != *path)) {
        Some(path) => bail!("{} has been replaced by a link, so it is not shown", path.display()),
        None => Ok(()),
    }
}

pub fn unavailable(error: &anyhow::Error) -> Failure {
    Failure::unavailable(format!("{error:#}"))
}
