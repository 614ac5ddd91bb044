//! The parts of the operating system that every sandbox gets.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use sandbridge_protocol::guest::{RESOLV_CONF, STATE, WORKSPACE, trust};

use crate::machine::{Machine, User};

/// Where programs are installed for every user.
pub const PROGRAMS: [&str; 7] =
    ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/nix/store", "/home/linuxbrew/.linuxbrew"];
/// What the system writes in `/etc` about those programs and its fonts, and so no package ships.
const GENERATED: [&str; 4] =
    ["/etc/alternatives", "/etc/ld.so.cache", "/etc/localtime", "/etc/fonts"];
/// The processors and the memory. The rest of `/sys` identifies the machine, its disks and its network.
const HARDWARE: &str = "/sys/devices/system";
/// What only a sandbox with the user's network needs: how to find names, and whose certificates to trust.
#[rustfmt::skip]
const NETWORK: [&str; 8] = [
    "/etc/hosts", "/etc/resolv.conf", "/etc/nsswitch.conf",
    "/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/pki/tls/certs", "/etc/pki/ca-trust", "/etc/ca-certificates/extracted",
];

/// Something in the sandbox's `/etc` that is not a copy of the user's.
#[derive(Clone, Debug)]
pub enum Entry {
    File(String),
    Link(PathBuf),
    Directory,
}

pub struct System {
    /// The read-only mounts, each as its source and its path in the sandbox.
    pub readable: Vec<(PathBuf, PathBuf)>,
    /// The symbolic links, each as its target and its path in the sandbox.
    pub links: Vec<(PathBuf, PathBuf)>,
    pub etc: BTreeMap<PathBuf, Entry>,
}

impl System {
    /// Finds which of those parts the user's machine has.
    pub fn survey(machine: &Machine) -> Self {
        let network = machine.grants.network;
        let mut system =
            Self { readable: Vec::new(), links: Vec::new(), etc: own_entries(machine) };
        let wanted = PROGRAMS.into_iter().chain(GENERATED).chain([HARDWARE]);
        let wanted = wanted.chain(NETWORK.into_iter().filter(|_| network));
        for path in wanted.map(PathBuf::from).filter(|path| path.exists()) {
            match fs::read_link(&path) {
                Ok(target) if !path.starts_with("/etc") => system.links.push((target, path)),
                _ => system.readable.push((path.clone(), path)),
            }
        }
        let given = machine.grants.directories().map(|mount| mount.path);
        let mounted = system.readable.iter().map(|(_, path)| path.clone()).chain(given);
        for path in mounted.filter(|path| path.starts_with("/etc")) {
            let mount_point =
                if path.is_dir() { Entry::Directory } else { Entry::File(String::new()) };
            system.etc.insert(path, mount_point);
        }
        system
    }
}

/// The sandbox's own files in `/etc`. The real ones would name the machine's users and neighbours, and would not lead
/// programs to the guest's proxy.
fn own_entries(machine: &Machine) -> BTreeMap<PathBuf, Entry> {
    let User { uid, gid } = machine.user;
    let home =
        if machine.grants.workspace.is_some() { &format!("{STATE}/home") } else { WORKSPACE };
    let file =
        |name: &str, text: &str| (Path::new("/etc").join(name), Entry::File(text.to_owned()));
    let links = |paths: &'static [&str], to: &str| {
        let target = Path::new(STATE).join(to);
        paths.iter().map(move |path| (PathBuf::from(path), Entry::Link(target.clone())))
    };
    let mut entries = BTreeMap::from([
        file("passwd", &format!("sandbox:x:{uid}:{gid}::{home}:/bin/sh\n")),
        file("group", &format!("sandbox:x:{gid}:\n")),
    ]);
    entries.extend(links(&trust::CHROMIUM_POLICIES, trust::FOR_CHROMIUM));
    if !machine.grants.network {
        entries.extend([
            file("hosts", "127.0.0.1 localhost sandbox\n::1 localhost\n"),
            file("resolv.conf", RESOLV_CONF),
            file("nsswitch.conf", "hosts: files dns\n"),
        ]);
        entries.extend(links(&trust::SYSTEM_BUNDLES, trust::BUNDLE));
        entries.extend(links(&trust::JAVA_STORES, trust::FOR_JAVA));
    }
    entries
}
