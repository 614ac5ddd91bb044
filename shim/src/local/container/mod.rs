//! Docker and Podman: a locked-down container whose entry point is the guest.

mod dialect;
mod engine;
mod lent_guest;
mod policy;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::rc::Rc;

use anyhow::{Result, bail, ensure};
use async_trait::async_trait;
use sandbridge_protocol::guest::{RESOLV_CONF, Setup};
use sandbridge_protocol::{Backend, Language, Run};
use sandbridge_service::Emitter;
use sandbridge_service::settings::name;
use tokio::sync::OnceCell;

use super::directories::{check_mount_points, short_name};
use super::{Directories, Launch, Launcher};
use crate::machine::Machine;
use crate::settings::Cpus;
use dialect::Dialect;
use engine::{Engine, Stage};
use lent_guest::LentGuest;
use policy::Policy;

pub struct Containers {
    machine: Rc<Machine>,
    engine: Engine,
    lent_guest: OnceCell<LentGuest>,
}

impl Containers {
    pub fn new(backend: Backend, machine: Rc<Machine>) -> Result<Self> {
        let engine = Engine::find(backend, &machine)?;
        ensure!(
            machine.grants.python.is_none(),
            "a container has its image's Python, so it cannot honour {}",
            name("python")
        );
        check_mount_points(&machine.grants)?;
        Ok(Self { machine, engine, lent_guest: OnceCell::new() })
    }
}

#[async_trait(?Send)]
impl Launcher for Containers {
    fn image_for(&self, run: &Run) -> Option<Language> {
        (self.machine.config.clawql.is_some() && run.suits_clawql()).then_some(run.language)
    }

    async fn launch(
        &self,
        directories: &Directories,
        language: Option<Language>,
        setup: &mut Setup,
        progress: &Emitter,
    ) -> Result<Launch> {
        let machine = &self.machine;
        let config = &self.machine.config;
        let user = self.machine.user;
        let clawqls =
            config.clawql.as_ref().zip(language).map(|(clawql, language)| clawql.image(language));
        let image = async {
            match clawqls.or(config.shim.image.as_deref()) {
                Some(image) => self.engine.pull(image, progress).await,
                None => self.engine.build(Stage::Whole, progress).await,
            }
        };
        let (image, dialect) = tokio::join!(image, self.engine.dialect());
        let image = image?;
        let dialect = dialect?;
        let guest = if language.is_some() || config.shim.guest_binary.is_some() {
            let prepare = || LentGuest::prepare(machine, &self.engine, progress);
            Some(self.lent_guest.get_or_try_init(prepare).await?)
        } else {
            None
        };
        let variant = language.map_or("all", Language::name);
        let tmp = directories.fresh_directory(&format!("tmp-{variant}"), user)?;
        // The engine would make these mount points as root, and then we could not remove them.
        for mount in directories.grants.directories() {
            if let Ok(within) = mount.path.strip_prefix("/tmp") {
                fs::create_dir_all(tmp.join(within))?;
            }
        }
        directories.use_own_path(setup);
        let name = format!("{}-{}", machine.owner, short_name());
        if let Some((proxy, clawql)) = setup.proxy.as_mut().zip(config.clawql.as_ref()) {
            let is_named = |flag: &str| flag.starts_with("--net");
            proxy.has_network |=
                clawql.network().is_some_and(|it| it != "none") || clawql.run_flags().any(is_named);
        }
        let resolv_conf = directories.root.join("resolv.conf");
        fs::write(&resolv_conf, RESOLV_CONF)?;
        fs::set_permissions(&resolv_conf, Permissions::from_mode(0o644))?;
        let is_offline = setup.proxy.as_ref().is_some_and(|proxy| !proxy.has_network);
        let policy = Policy {
            resolv_conf: is_offline.then_some(&resolv_conf),
            name: &name,
            owner: &machine.owner,
            image: &image,
            guest,
            dialect,
            user,
            grants: &directories.grants,
            layers: directories.layers.as_deref(),
            clawql: config.clawql.as_ref(),
            limits: setup.limits,
            cpus: cpus(dialect, config.shim.max_cpus)?,
            workspace: directories.workspace_for(user)?,
            state: &directories.state(language, user)?,
            tmp: &tmp,
        };
        setup.in_cgroup = true;
        let mut command = self.engine.command();
        let mut force = self.engine.command();
        command.args(policy.arguments().0);
        force.args(["rm", "--force", &name]);
        Ok(Launch { force: Some(force), advice, ..command.into() })
    }
}

fn cpus(dialect: Dialect, wanted: Option<Cpus>) -> Result<Option<f64>> {
    match (dialect.cores, wanted) {
        (Some(cores), _) => Ok(Some(wanted.map_or(2.0, |cpus| cpus.0).min(cores.into()))),
        // Docker would ignore the limit. Podman refuses by itself, and may have a controller that it does not list.
        (None, Some(_)) if !dialect.is_podman => {
            bail!("this engine has no cpu controller, so it cannot honour {}", name("max_cpus"))
        }
        (None, _) => Ok(wanted.map(|cpus| cpus.0)),
    }
}

fn advice(complaint: &str) -> Option<&'static str> {
    if complaint.contains("bind source path does not exist") {
        Some("The engine's machine does not share this directory. Point TMPDIR at one that it does")
    } else if complaint.contains("cpu.max") || complaint.contains("controller `cpu`") {
        Some("Drop --max-cpus: before version 252, systemd does not let users limit processor time")
    } else {
        None
    }
}
