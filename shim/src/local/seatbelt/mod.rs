//! Seatbelt, the sandbox of macOS. It filters what a process may touch, and remaps nothing.

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::Result;
use async_trait::async_trait;
use sandbridge_protocol::Language;
use sandbridge_protocol::guest::Setup;
use sandbridge_service::Emitter;

use super::{Arguments, Launch, Launcher, Machine, Place};
use crate::settings::{Mount, SeatbeltProfile};

const SYSTEM_PATH: &str = "/opt/homebrew/bin:/usr/local/bin:/usr/bin:/bin";

pub struct Seatbelt(pub Rc<Machine>);

#[async_trait(?Send)]
impl Launcher for Seatbelt {
    async fn launch(
        &self,
        place: &Place,
        _: Option<Language>,
        setup: &mut Setup,
        _: &Emitter,
    ) -> Result<Launch> {
        let machine = &self.0;
        let toolchain = machine.toolchain().await?;
        place.use_in_place(setup)?;
        toolchain.describe(setup, &toolchain.tools, SYSTEM_PATH);
        // The profile cannot be widened later, so the port is chosen now.
        setup.mirror_port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
        let guest = machine.guest()?;
        let readable =
            [&guest, &toolchain.tools, &place.root].into_iter().chain(&toolchain.readable);
        let writable = [place.workspace.clone(), setup.state.clone().into()];
        let paths = readable.map(|path| Mount { path: path.clone(), writable: false });
        let paths = paths.chain(writable.map(|path| Mount { path, writable: true }));
        let policy = Policy {
            profile: machine.config.shim.seatbelt_profile,
            paths: paths.chain(machine.grants.mounts.iter().cloned()).collect(),
            mirror_port: setup.mirror_port,
            network: machine.grants.network,
            guest,
        };
        let mut command = machine.command(Path::new("/usr/bin/sandbox-exec"));
        command.env_clear().current_dir(&place.root).args(policy.arguments().0);
        Ok(Launch { advice, ..command.into() })
    }
}

struct Policy {
    profile: SeatbeltProfile,
    paths: Vec<Mount>,
    mirror_port: u16,
    network: bool,
    guest: PathBuf,
}

impl Policy {
    /// The profile's text names only parameters, so no path can change its meaning.
    fn arguments(&self) -> Arguments {
        let mut arguments = Arguments::default();
        let mut profile = vec![String::from(match self.profile {
            SeatbeltProfile::Strict => include_str!("strict.sb"),
            SeatbeltProfile::Clawql => include_str!("clawql.sb"),
        })];
        arguments.set("-D", format!("MIRROR=localhost:{}", self.mirror_port));
        for (index, Mount { path, writable }) in self.paths.iter().enumerate() {
            arguments.set("-D", format!("PATH_{index}={}", path.display()));
            profile.push(format!(
                "({} \"PATH_{index}\")",
                if *writable { "writable" } else { "readable" }
            ));
        }
        profile.extend(self.network.then(|| "(online)".to_owned()));
        arguments.set("-p", profile.join("\n")).set("--", &self.guest).add("--stdio");
        arguments
    }
}

fn advice(complaint: &str) -> Option<&'static str> {
    complaint
        .contains("sandbox_apply")
        .then_some("Seatbelt cannot start inside another sandbox. Choose another backend")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn policy(profile: SeatbeltProfile, network: bool) -> String {
        let paths = [("/Users/a/\")(allow default)", false), ("/private/tmp/s/workspace", true)];
        let paths = paths.map(|(path, writable)| Mount { path: path.into(), writable }).into();
        Policy { profile, paths, mirror_port: 50000, network, guest: "/bin/sandbridge".into() }
            .arguments()
            .listing()
    }

    #[test]
    fn the_strict_profile() {
        insta::assert_snapshot!(policy(SeatbeltProfile::Strict, false));
    }

    #[test]
    fn clawqls_profile_with_the_network() {
        insta::assert_snapshot!(policy(SeatbeltProfile::Clawql, true));
    }
}
