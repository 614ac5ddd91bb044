//! No isolation at all: the guest is an ordinary child process.

use std::rc::Rc;

use anyhow::Result;
use async_trait::async_trait;
use sandbridge_protocol::Language;
use sandbridge_protocol::guest::Setup;
use sandbridge_service::Emitter;

use super::{Directories, Launch, Launcher};
use crate::machine::Machine;

pub struct Unconfined(pub Rc<Machine>);

#[async_trait(?Send)]
impl Launcher for Unconfined {
    async fn launch(
        &self,
        directories: &Directories,
        _: Option<Language>,
        setup: &mut Setup,
        _: &Emitter,
    ) -> Result<Launch> {
        let toolchain = self.0.toolchain().await?;
        directories.use_in_place(setup)?;
        toolchain.apply_to(setup, &toolchain.tools, &self.0.path.to_string_lossy());
        let mut command = self.0.command(&self.0.guest()?);
        command.arg("--stdio").env_clear();
        Ok(command.into())
    }
}
