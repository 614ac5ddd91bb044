//! Sandboxes on this machine. A backend here is a [`Launcher`]: a way to start a confined guest.

#[cfg(target_os = "linux")]
mod bubblewrap;
mod container;
mod directories;
mod layers;
mod lifecycle;
mod link;
mod pool;
mod process;
mod protection;
mod sandbox;
mod seatbelt;
mod spares;
mod unconfined;

use std::ffi::{OsStr, OsString};
use std::rc::Rc;

use anyhow::{Result, bail};
use async_trait::async_trait;
use futures::future::LocalBoxFuture;
use sandbridge_protocol::guest::Setup;
use sandbridge_protocol::{Backend, Language, Run};
use sandbridge_service::Emitter;
use tokio::process::Command;

#[cfg(target_os = "linux")]
pub use bubblewrap::template;
use directories::Directories;
pub use pool::Pool;
use process::Started;

use crate::mac;
use crate::machine::Machine;

/// One local backend's way of starting a guest.
#[async_trait(?Send)]
trait Launcher {
    fn image_for(&self, _run: &Run) -> Option<Language> {
        None
    }

    /// Readies one guest in `directories`, and fills in what only this backend knows of `setup`.
    async fn launch(
        &self,
        directories: &Directories,
        image: Option<Language>,
        setup: &mut Setup,
        progress: &Emitter,
    ) -> Result<Launch>;
}

/// How one guest is started, and what is done when it ends.
struct Launch {
    start: LocalBoxFuture<'static, Result<Started>>,
    /// Given the stderr of a guest that failed, returns the fix if one is known.
    advice: fn(&str) -> Option<&'static str>,
    /// A command to run if the guest has to be killed, for backends where killing its process is not enough.
    force: Option<Command>,
    /// Work to do once the process has ended.
    cleanup: Option<LocalBoxFuture<'static, ()>>,
}

impl From<Command> for Launch {
    fn from(command: Command) -> Self {
        let start = Box::pin(async { Started::by(command) });
        Self { start, advice: |_| None, force: None, cleanup: None }
    }
}

fn launcher(backend: Backend, machine: &Rc<Machine>) -> Result<Rc<dyn Launcher>> {
    let machine = Rc::clone(machine);
    Ok(match backend {
        Backend::Host => Rc::new(unconfined::Unconfined(machine)),
        Backend::Docker | Backend::Podman => Rc::new(container::Containers::new(backend, machine)?),
        Backend::Seatbelt if mac::is_this_machine() => Rc::new(seatbelt::Seatbelt::new(machine)),
        Backend::Seatbelt => bail!("Seatbelt requires macOS (darwin)"),
        #[cfg(target_os = "linux")]
        Backend::Bubblewrap => Rc::new(bubblewrap::Bubblewrap::new(machine)?),
        #[cfg(not(target_os = "linux"))]
        Backend::Bubblewrap => bail!("{backend} requires Linux"),
        Backend::Bridge => bail!("a bridge's sandboxes are not on this machine"),
    })
}

/// Removes what the killed shim called `owner` left outside its directory.
pub fn sweep(owner: &str) {
    #[cfg(target_os = "linux")]
    bubblewrap::sweep(owner);
    #[cfg(not(target_os = "linux"))]
    let _ = owner;
}

/// A launcher's arguments. Building them starts nothing, so they can be tested on any system.
#[derive(Default)]
struct Arguments(Vec<OsString>);

impl Arguments {
    fn add(&mut self, flag: &str) -> &mut Self {
        self.extend([flag])
    }

    fn set(&mut self, flag: &str, value: impl AsRef<OsStr>) -> &mut Self {
        self.add(flag).extend([value])
    }

    fn extend(&mut self, words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> &mut Self {
        self.0.extend(words.into_iter().map(|word| word.as_ref().to_owned()));
        self
    }

    /// The arguments as text, one flag to a line, for snapshot tests.
    #[cfg(test)]
    fn listing(&self) -> String {
        self.0.join(OsStr::new(" ")).display().to_string().replace(" -", "\n-")
    }
}
