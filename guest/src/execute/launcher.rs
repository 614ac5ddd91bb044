//! Starts any of the code's processes, with its environment and its limits.

use std::ffi::{OsStr, OsString};
use std::process::Command;
use std::rc::Rc;
use std::{fs, io};

use sandbridge_protocol::Failure;
use sandbridge_protocol::guest::{Cause, Refusal, Setup};

use super::environment;
use crate::asks::Mirror;
use crate::layout::{Layout, Scratch, image_registries};
use crate::process::{Child, Launch, Processes, Stdin};
use crate::runs::Input;

pub struct Launcher {
    pub setup: Setup,
    pub layout: Rc<Layout>,
    pub processes: Rc<Processes>,
    /// The environment variables that point package managers at the mirror.
    mirror: Vec<(&'static str, OsString)>,
    /// Further variables about the mirror, which only our own installers are given.
    pub for_installers: Vec<(&'static str, String)>,
    /// Whether those variables take the place of a registry that a project names.
    pub overrides_projects: bool,
}

impl Launcher {
    pub fn new(
        setup: Setup,
        layout: Rc<Layout>,
        processes: Rc<Processes>,
        mirror: &Mirror,
    ) -> io::Result<Self> {
        let tools = [&setup.at_mirrors_address[..], &image_registries().changed].concat();
        let variables = mirror.variables(&tools, &setup).into_iter();
        let mut variables: Vec<_> = variables.map(|(name, value)| (name, value.into())).collect();
        if setup.workspace_is_users {
            variables.push(("XDG_CONFIG_DIRS", mirror.offer_to_uv_pip(&setup)?.into()));
        }
        let overrides_projects = !tools.is_empty();
        let for_installers = mirror.own_variables(&setup);
        Ok(Self { setup, layout, processes, mirror: variables, for_installers, overrides_projects })
    }

    /// Prepares to start `program` with the code's environment. With `packages`, it is also pointed at the mirror.
    pub fn prepare(
        &self,
        program: impl AsRef<OsStr>,
        packages: bool,
        input: &mut Input,
    ) -> Result<Launch, Refusal> {
        let scratch = Scratch::create(&self.layout).map_err(cannot_start)?;
        let stdin = input.take_stdin(&scratch).map_err(cannot_start)?;
        let mut command = Command::new(program);
        environment::reset(&mut command, &self.setup, &self.layout, &scratch);
        if packages {
            command.envs(self.mirror.iter().cloned());
        }
        if let Stdin::Terminal { .. } = stdin {
            command.envs(environment::ON_TERMINAL);
        }
        command.envs(&self.setup.env);
        let max_file_size = (!self.setup.workspace_is_users).then_some(self.setup.limits.disk);
        Ok(Launch {
            command,
            scratch,
            stdin,
            has_control: false,
            may_download: packages,
            max_file_size,
        })
    }

    pub fn spawn(&self, launch: Launch) -> Result<Child, Refusal> {
        self.try_spawn(launch).map_err(cannot_start)
    }

    pub fn try_spawn(&self, launch: Launch) -> io::Result<Child> {
        // The workspace is made again if need be: unless it is a mount point, earlier code may have removed it.
        let _ = fs::create_dir(&self.layout.workspace);
        self.processes.spawn(launch)
    }
}

#[expect(clippy::needless_pass_by_value, reason = "made for `map_err`")]
pub fn cannot_start(error: io::Error) -> Refusal {
    let words = format!("the code could not be started: {error}");
    match error.kind() {
        io::ErrorKind::WouldBlock => Refusal::because(Cause::TooManyProcesses, words),
        _ => Failure::refused(words).into(),
    }
}
