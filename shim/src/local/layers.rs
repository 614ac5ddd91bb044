//! Lends a sandbox a layer of packages: from the cache, or newly built in a clean sandbox.
//!
//! A layer's key holds all that went into it, including the `LayerSpec` that the sandbox sent.
//! So a sandbox that lies in its spec can spoil only a layer that nobody else asks for.

use std::io;
use std::path::Path;
use std::rc::Rc;
use std::time::UNIX_EPOCH;

use futures::future::join_all;
use sandbridge_guest::dir_tree;
use sandbridge_protocol::Language;
use sandbridge_protocol::guest::{LayerSpec, Registry};
use sandbridge_service::backend::SandboxBackend;
use sandbridge_service::registries::NameBudget;
use sandbridge_service::{Caller, layer};
use serde_json::json;

use super::sandbox::LocalSandbox;
use crate::cache::{OpenCache, replicate, show_built};

impl LocalSandbox {
    pub(super) async fn lend_layer(
        &self,
        spec: &LayerSpec,
        caller: &Caller,
        budget: Rc<NameBudget>,
    ) -> Option<String> {
        let (cache, layers) = self.machine.cache.as_ref().zip(self.directories.layers.as_ref())?;
        // A second request is refused, not queued, since a build goes on even when its requester has gone.
        let _borrowing = self.borrowing.try_lock().ok()?;
        // Layers are outside the sandbox's own directories, so they get a disk limit of their own.
        let room = self.machine.config.shared.max_disk.0.checked_sub(size_of_all(layers))?;
        let key = self.key_of(spec).await?;
        // The layer is put where the sandbox cannot see it, until it is known to be whole and current.
        let draft = self.directories.own.join("layer");
        remove(cache, &draft).await;
        let mut size = self.show_kept(cache, &key, &draft, caller).await;
        if size.is_none() {
            remove(cache, &draft).await;
            size = self.build(cache, key, spec, &draft, caller, budget).await;
        }
        let Some(size) = size.filter(|size| *size <= room) else {
            remove(cache, &draft).await;
            return None;
        };
        let name = format!("{}-{size}", layers.read_dir().ok()?.count());
        std::fs::rename(draft, layers.join(&name)).ok().map(|()| name)
    }

    /// If this sandbox is a fork, gives it the layers that its original has been lent.
    pub(super) async fn inherit_layers(&self) -> io::Result<()> {
        let Some((theirs, ours)) =
            self.original_layers.take().zip(self.directories.layers.as_ref())
        else {
            return Ok(());
        };
        let may_link = self.may_link();
        let copies = theirs.read_dir()?.flatten().map(|layer| {
            let place = ours.join(layer.file_name());
            self.machine.tasks.spawn_blocking(move || replicate(&layer.path(), &place, may_link))
        });
        join_all(copies).await.into_iter().try_for_each(|copy| copy?.map(drop))
    }

    async fn key_of(&self, spec: &LayerSpec) -> Option<String> {
        let machine = &self.machine;
        let shim = &self.machine.config.shim;
        let registry = match spec.language {
            Language::Python => Registry::Uv,
            Language::JavaScript => Registry::Npm,
            Language::Shell | Language::Go => return None,
        };
        let programs = if self.backend.abilities().uses_image {
            // No layers are lent under ClawQL's settings, which can give a container a network and mounts.
            machine
                .config
                .clawql
                .is_none()
                .then(|| json!([shim.image, shim.image_build_arg, shim.guest_binary]))?
        } else {
            // A project's link can choose among the machine's Pythons, and each has layers of its own.
            let toolchain = machine.toolchain().await.ok()?;
            let tools =
                ["uv", "node", "npm"].map(|name| toolchain.tools.join(name).read_link().ok());
            json!([toolchain.base_python(machine), tools])
        };
        let sources =
            self.sources(registry, machine.config.shared.registries().get(registry)).await;
        let roots: Vec<_> = sources.all().map(|source| source.root.as_str()).collect();
        let limits = &machine.inherited().await.version_limits;
        // The key includes the day, since a version limit such as "7 days" moves with the calendar.
        let day = UNIX_EPOCH.elapsed().ok()?.as_secs() / 86_400;
        let limits = (!limits.is_empty()).then_some((limits, day));
        let release = env!("CARGO_PKG_VERSION");
        Some(
            json!([
                release,
                self.backend.name(),
                programs,
                roots,
                sources.identity(),
                limits,
                spec
            ])
            .to_string(),
        )
    }

    async fn show_kept(
        &self,
        cache: &OpenCache,
        key: &str,
        place: &Path,
        caller: &Caller,
    ) -> Option<u64> {
        let layer = cache.cache.layer(key)?;
        let shown = layer.clone();
        let place = place.to_owned();
        let may_link = self.may_link();
        let (size, is_current) = tokio::join!(
            cache.blocking(move |_| shown.show(&place, may_link)),
            layer::is_current(&self.services, layer.consulted(), self, caller),
        );
        size.ok().filter(|_| is_current)
    }

    async fn build(
        &self,
        cache: &Rc<OpenCache>,
        key: String,
        spec: &LayerSpec,
        place: &Path,
        caller: &Caller,
        budget: Rc<NameBudget>,
    ) -> Option<u64> {
        let builder = Rc::new(self.clean_twin().ok()?);
        let built = builder.directories.workspace.join("layer");
        // `builder` must outlive the copying below, since its directories go with it.
        let consulted = layer::build(&self.services, builder.clone(), spec, caller, budget).await?;
        let source = built.clone();
        let place = place.to_owned();
        let may_link = self.may_link();
        // A failure to cache the layer is ignored, since this sandbox can still use it.
        let (size, _) = tokio::join!(
            cache.blocking(move |_| show_built(&source, &place, may_link)),
            cache.blocking(move |cache| cache.keep_layer(&key, &built, consulted)),
        );
        cache.note_growth();
        size.ok()
    }

    /// Whether layers may be hard-linked, which is so where code cannot write through a link.
    /// Beside saving a copy, that spares macOS from checking each native library again in every session.
    fn may_link(&self) -> bool {
        self.backend.abilities().confined && !self.machine.config.leaves_files_open(self.backend)
    }
}

/// The total size of the layers in a directory, read from the end of each one's name.
fn size_of_all(layers: &Path) -> u64 {
    let names = layers.read_dir().into_iter().flatten().flatten().map(|layer| layer.file_name());
    names.filter_map(|name| name.to_str()?.rsplit('-').next()?.parse::<u64>().ok()).sum()
}

async fn remove(cache: &OpenCache, path: &Path) {
    let path = path.to_owned();
    let _ = cache.blocking(move |_| dir_tree::remove(&path)).await;
}
