//! Where the user's own package managers get their packages, and how.
//!
//! Their files are read here rather than by the tools, which would follow a link into a place that
//! code can write. A tool is asked only for its built-in registry.

mod go;
mod limits;
mod netrc;
mod npm;
mod pip;
mod reader;
mod uv;

use std::rc::Rc;

use sandbridge_protocol::guest::Registry;
use sandbridge_service::mirror::Sources;
use tokio::sync::OnceCell;

use super::Machine;
pub use go::variables as go_variables;
pub use limits::version_limits;
pub use reader::Reader;
pub use uv::UvSettings;

/// Each is read once, when a sandbox first wants a package from it.
#[derive(Default)]
pub struct HostRegistries([OnceCell<Rc<Sources>>; 5]);

impl HostRegistries {
    pub async fn sources(
        &self,
        machine: &Machine,
        registry: Registry,
        chosen: Option<String>,
    ) -> Rc<Sources> {
        let read = async || {
            let (mut reader, is_chosen) = (Reader::new(machine), chosen.is_some());
            match registry {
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
