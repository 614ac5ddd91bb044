//! Seatbelt, the sandbox of macOS. It filters what a process may touch, and remaps nothing.

mod ports;
mod protection;

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::Result;
use async_trait::async_trait;
use futures::FutureExt;
use sandbridge_protocol::Language;
use sandbridge_protocol::guest::{GivenFile, Setup};
use sandbridge_service::Emitter;
use tokio::sync::OnceCell;

use super::{Arguments, Directories, Launch, Launcher};
use crate::mac;
use crate::machine::Machine;
use crate::settings::{Mount, SeatbeltProfile};
use ports::Ports;

const SYSTEM_PATH: &str = "/opt/homebrew/bin:/usr/local/bin:/usr/bin:/bin";

pub struct Seatbelt {
    machine: Rc<Machine>,
    xcode: OnceCell<Option<PathBuf>>,
}

impl Seatbelt {
    pub fn new(machine: Rc<Machine>) -> Self {
        Self { machine, xcode: OnceCell::new() }
    }
}

#[async_trait(?Send)]
impl Launcher for Seatbelt {
    async fn launch(
        &self,
        directories: &Directories,
        _: Option<Language>,
        setup: &mut Setup,
        _: &Emitter,
    ) -> Result<Launch> {
        let machine = &self.machine;
        let toolchain = machine.toolchain().await?;
        directories.use_in_place(setup)?;
        toolchain.apply_to(setup, &toolchain.tools, SYSTEM_PATH);
        let python = toolchain.python.as_ref().map(|python| python.base.as_path());
        for (name, value) in variables(&setup.state, python) {
            setup.env.entry(name.to_owned()).or_insert(value);
        }
        // matplotlib would otherwise open a window, and AppKit aborts under Seatbelt.
        setup.files.push(GivenFile::new("cache/matplotlib/matplotlibrc", "backend: agg\n"));
        // The ports are chosen here, since the profile names them and cannot be widened later.
        setup.mirror_port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
        let ports = (!directories.grants.network).then(Ports::claim).flatten();
        if let Some(ports) = &ports {
            setup.env.insert("PORT".to_owned(), ports.numbers.start.to_string());
        }
        let guest = machine.guest()?;
        let xcode = self.xcode.get_or_init(|| selected_xcode(machine)).await;
        let readable = [&guest, &toolchain.tools, &directories.root].into_iter();
        let readable =
            readable.chain((directories.own != directories.root).then_some(&directories.own));
        let readable = readable.chain(&toolchain.readable).chain(xcode);
        let writable = [directories.workspace.clone(), setup.state.clone().into()];
        let writable = writable.into_iter().chain(setup.runs.clone().map(PathBuf::from));
        let paths = readable.map(|path| Mount { path: path.clone(), writable: false });
        let paths = paths.chain(writable.map(|path| Mount { path, writable: true }));
        let policy = Policy {
            profile: machine.config.shim.seatbelt_profile,
            paths: paths.chain(directories.grants.mounts.iter().cloned()).collect(),
            protection: protection::rules(&setup.protection),
            ports: ports
                .iter()
                .flat_map(|it| it.numbers.clone())
                .chain([setup.mirror_port])
                .collect(),
            network: directories.grants.network,
            guest,
        };
        let mut command = machine.command(&mac::path("/usr/bin/sandbox-exec"));
        command.env_clear().current_dir(&directories.root).args(policy.arguments().0);
        let cleanup = Some(async { drop(ports) }.boxed_local());
        Ok(Launch { advice, cleanup, ..command.into() })
    }
}

/// The selected Xcode's bundle, unless code can write to it.
/// `/usr/bin/git`, `cc` and `make` are stubs that need it all.
async fn selected_xcode(machine: &Machine) -> Option<PathBuf> {
    let developer =
        machine.ask(Path::new("/usr/bin/xcode-select"), &["--print-path"]).await.ok()?;
    let bundle = bundle_around(&Path::new(&developer).canonicalize().ok()?)?;
    (!machine.grants.exposes(&bundle)).then_some(bundle)
}

fn bundle_around(path: &Path) -> Option<PathBuf> {
    path.ancestors().find(|up| up.extension().is_some_and(|kind| kind == "app")).map(Path::to_owned)
}

/// Variables that keep programs away from files that the profile denies, and their caches out of the workspace.
fn variables(state: &str, python: Option<&Path>) -> Vec<(&'static str, String)> {
    let mut variables = vec![
        // Homebrew's git stops if it may not read its system files, which name the keychain helper.
        ("GIT_CONFIG_NOSYSTEM", "1".to_owned()),
        ("GIT_ATTR_NOSYSTEM", "1".to_owned()),
        ("xcrun_db", format!("{state}/xcrun_db")),
    ];
    // Apple's Python keeps bytecode under $HOME. With any other, this would hide its standard library's bytecode.
    if python.is_some_and(|python| python.iter().any(|part| part == "Python3.framework")) {
        variables.push(("PYTHONPYCACHEPREFIX", format!("{state}/cache/bytecode")));
    }
    variables
}

/// All that decides the arguments of `sandbox-exec` for one sandbox.
struct Policy {
    profile: SeatbeltProfile,
    paths: Vec<Mount>,
    protection: Vec<protection::Rule>,
    ports: Vec<u16>,
    network: bool,
    guest: PathBuf,
}

impl Policy {
    /// The arguments of `sandbox-exec`. Paths are passed as parameters, so that none can change the profile's meaning.
    fn arguments(&self) -> Arguments {
        let mut arguments = Arguments::default();
        let mut profile = vec![String::from(match self.profile {
            SeatbeltProfile::Strict => include_str!("strict.sb"),
            SeatbeltProfile::Clawql => include_str!("clawql.sb"),
        })];
        for (index, port) in self.ports.iter().enumerate() {
            arguments.set("-D", format!("PORT_{index}=localhost:{port}"));
            profile.push(format!("(own-port \"PORT_{index}\")"));
        }
        for (index, Mount { path, writable }) in self.paths.iter().enumerate() {
            arguments.set("-D", format!("PATH_{index}={}", path.display()));
            profile.push(format!(
                "({} \"PATH_{index}\")",
                if *writable { "writable" } else { "readable" }
            ));
        }
        let is_strict = self.profile == SeatbeltProfile::Strict;
        for (index, (rule, pattern)) in self.protection.iter().enumerate().filter(|_| is_strict) {
            arguments.set("-D", format!("PATTERN_{index}={pattern}"));
            profile.push(format!("({rule} \"PATTERN_{index}\")"));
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
        let protection = vec![("protected", r"^/private/tmp/s/workspace/\.git(/|$)".to_owned())];
        Policy {
            profile,
            paths,
            protection,
            ports: vec![50000],
            network,
            guest: "/bin/sandbridge".into(),
        }
        .arguments()
        .listing()
    }

    #[test]
    fn only_apples_python_has_its_bytecode_moved() {
        let is_moved = |python: &str| {
            variables("/s", Some(Path::new(python)))
                .iter()
                .any(|(name, _)| *name == "PYTHONPYCACHEPREFIX")
        };
        assert!(is_moved(
            "/Library/Developer/CommandLineTools/Library/Frameworks/Python3.framework/Versions/3.9/bin/python3.9"
        ));
        assert!(!is_moved("/Library/Frameworks/Python.framework/Versions/3.13/bin/python3.13"));
    }

    #[test]
    fn xcode_is_shown_whole_whatever_its_name() {
        let bundle = bundle_around(Path::new("/Applications/Xcode_16.4.app/Contents/Developer"));
        assert_eq!(bundle, Some("/Applications/Xcode_16.4.app".into()));
        assert_eq!(bundle_around(Path::new("/Library/Developer/CommandLineTools")), None);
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
