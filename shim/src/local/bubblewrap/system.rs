//! The parts of the operating system that every sandbox gets.

use std::path::{Path, PathBuf};
use std::{fs, io};

use sandbridge_protocol::guest::{STATE, WORKSPACE};

use crate::machine::{Machine, User};

/// Where programs are installed for every user.
pub const PROGRAMS: [&str; 7] =
    ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/nix/store", "/home/linuxbrew/.linuxbrew"];
/// What the system writes in `/etc` about those programs, fonts and certificates, and so no package ships.
const GENERATED: [&str; 9] = [
    "/etc/alternatives",
    "/etc/ld.so.cache",
    "/etc/localtime",
    "/etc/fonts",
    "/etc/ssl/certs",
    "/etc/ssl/cert.pem",
    "/etc/pki/tls/certs",
    "/etc/pki/ca-trust",
    "/etc/ca-certificates/extracted",
];
/// The processors and the memory. The rest of `/sys` identifies the machine, its disks and its network.
const HARDWARE: &str = "/sys/devices/system";
const NETWORK: [&str; 3] = ["/etc/hosts", "/etc/resolv.conf", "/etc/nsswitch.conf"];

pub struct System {
    /// The read-only mounts, each as its source and its path in the sandbox.
    pub readable: Vec<(PathBuf, PathBuf)>,
    /// The symbolic links, each as its target and its path in the sandbox.
    pub links: Vec<(PathBuf, PathBuf)>,
}

impl System {
    /// Finds which of those parts the user's machine has.
    pub fn survey(machine: &Machine) -> io::Result<Self> {
        let network = machine.grants.network;
        let mut system = Self { readable: Vec::new(), links: Vec::new() };
        let wanted = PROGRAMS.into_iter().chain(GENERATED).chain([HARDWARE]);
        let wanted = wanted.chain(NETWORK.into_iter().filter(|_| network));
        for path in wanted.map(PathBuf::from).filter(|path| path.exists()) {
            match fs::read_link(&path) {
                Ok(target) if !path.starts_with("/etc") => system.links.push((target, path)),
                _ => system.readable.push((path.clone(), path)),
            }
        }
        let directory = machine.root.join("names");
        fs::create_dir_all(&directory)?;
        for (name, text) in own_names(machine) {
            if name != "hosts" || !network {
                fs::write(directory.join(name), text)?;
                system.readable.push((directory.join(name), Path::new("/etc").join(name)));
            }
        }
        Ok(system)
    }
}

/// The sandbox's own files for `/etc`. The real ones would name the machine's users and neighbours.
fn own_names(machine: &Machine) -> [(&'static str, String); 3] {
    let User { uid, gid } = machine.user;
    let home =
        if machine.grants.workspace.is_some() { &format!("{STATE}/home") } else { WORKSPACE };
    [
        ("passwd", format!("sandbox:x:{uid}:{gid}::{home}:/bin/sh\n")),
        ("group", format!("sandbox:x:{gid}:\n")),
        ("hosts", "127.0.0.1 localhost sandbox\n::1 localhost\n".to_owned()),
    ]
}
