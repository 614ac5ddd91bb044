//! Where the user's own package managers get their packages, and how.
//!
//! Their files are read here rather than by the tools, which would follow a link into a place that
//! code can write. A tool is asked only for its built-in registry.

mod cargo;
mod files;
mod go;
mod limits;
mod netrc;
mod npm;
mod pip;
mod reader;
mod uv;
pub mod yarn;

use std::rc::Rc;

use sandbridge_protocol::guest::Registry;
use sandbridge_service::registries::Sources;
use tokio::sync::OnceCell;

use super::Machine;
use super::toolchain::trusted_python;
use crate::settings::Audience;
pub use cargo::{CargoSettings, cargo_home};
pub use files::PackageSettings;
pub use go::variables as go_variables;
pub use limits::version_limits;
pub use pip::PipSettings;
pub use reader::Reader;
pub use uv::UvSettings;

/// The user's sources for each kind of registry. Each is read once, when a sandbox first wants a package from it.
#[derive(Default)]
pub struct UserRegistries([OnceCell<Rc<Sources>>; Registry::ALL.len()]);

impl UserRegistries {
    pub async fn sources(
        &self,
        machine: &Machine,
        registry: Registry,
        chosen: Option<String>,
    ) -> Rc<Sources> {
        let read = async || {
            let mut reader = Reader::new(machine);
            let is_chosen = chosen.is_some();
            match registry {
                _ if machine.config.audience == Audience::Team => {
                    read_flag(&mut reader, registry, chosen).await;
                }
                Registry::Poetry => read_flag(&mut reader, registry, chosen).await,
                Registry::Yarn => yarn::read(&mut reader, chosen).await,
                Registry::Cargo => cargo::read(&mut reader, chosen).await,
                Registry::Pip => pip::read(&mut reader, chosen).await,
                Registry::Uv => uv::read(&mut reader, chosen).await,
                Registry::Npm => npm::read(&mut reader, chosen).await,
                Registry::Go => go::read_proxies(&mut reader, chosen).await,
                Registry::Sumdb => go::read_sumdb(&mut reader, chosen).await,
            }
            if !is_chosen {
                reader.close_if_incomplete();
            }
            Rc::new(reader.finish())
        };
        Rc::clone(self.0[registry as usize].get_or_init(read).await)
    }
}

/// Reads a registry from its flag, or else from the tool's built-in default.
/// That is all for `serve`, since a bridge serves other people, and so uses none of its own user's settings.
async fn read_flag(reader: &mut Reader<'_>, registry: Registry, chosen: Option<String>) {
    let machine = reader.machine;
    let setting = match (chosen, registry) {
        (Some(chosen), _) => Some(chosen),
        (None, Registry::Pip | Registry::Uv | Registry::Poetry) => {
            pip::built_in(machine, trusted_python(machine).await.as_deref()).await
        }
        (None, Registry::Npm | Registry::Yarn) => npm::built_in(machine).await,
        (None, Registry::Cargo) => cargo::built_in(machine).await,
        (None, Registry::Go) => go::built_in(machine, "GOPROXY").await,
        (None, Registry::Sumdb) => go::built_in(machine, "GOSUMDB").await,
    };
    let Some(setting) = setting.or_else(|| reader.miss_built_in()) else { return };
    let tiers = match registry {
        Registry::Go => go::tiers(&setting),
        Registry::Sumdb => {
            go::sumdb_address(&setting).into_iter().map(|address| vec![address]).collect()
        }
        _ => vec![vec![setting]],
    };
    for tier in tiers {
        let tier =
            tier.iter().filter_map(|address| reader.source(address, false, "registry")).collect();
        reader.sources.tiers.push(tier);
    }
}
