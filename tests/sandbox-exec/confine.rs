//! Holds this process and its children to a profile's allowances, with Landlock.

use std::error::Error;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, AccessNet, BitFlags, NetPort, Ruleset, RulesetAttr, RulesetCreatedAttr,
    RulesetStatus, Scope, path_beneath_rules,
};
use regex::Regex;

use crate::profile::Allowance;

const VERSION: ABI = ABI::V9;
/// Where Linux has what a Mac has among its system's libraries and headers, or gives by sysctl.
const LINUX_READS: [&str; 5] = ["/lib", "/lib64", "/usr/include", "/proc", "/sys"];
/// Where Linux has what the profile allows as semaphores, shared memory and terminals.
const LINUX_WRITES: [&str; 2] = ["/dev/shm", "/dev/pts"];

pub fn to(allowances: &[Allowance]) -> Result<(), Box<dyn Error>> {
    let has = |operation: &str, filter: &[&str]| {
        allowances.iter().any(|it| it.0 == operation && it.1 == filter)
    };
    let mut ruleset = Ruleset::default();
    let hides_files = !has("default", &[]);
    let is_offline = !has("network*", &[]) && !has("network-outbound", &["remote", "ip", "*:*"]);
    if hides_files {
        ruleset =
            ruleset.handle_access(AccessFs::from_all(VERSION))?.scope(Scope::from_all(VERSION))?;
    }
    if is_offline {
        ruleset = ruleset.handle_access(AccessNet::BindTcp | AccessNet::ConnectTcp)?;
    } else if !hides_files {
        return Ok(());
    }
    let mut ruleset = ruleset.create()?;
    if hides_files {
        ruleset =
            ruleset.add_rules(path_beneath_rules(LINUX_READS, AccessFs::from_read(VERSION)))?;
        ruleset =
            ruleset.add_rules(path_beneath_rules(LINUX_WRITES, AccessFs::from_all(VERSION)))?;
    }
    for (operation, filter) in allowances {
        if let Some(access) = on_files(operation).filter(|_| hides_files) {
            ruleset = ruleset.add_rules(path_beneath_rules(paths(filter)?, access))?;
        }
        if let Some((access, port)) = on_ports(operation).zip(port(filter)).filter(|_| is_offline) {
            ruleset = ruleset.add_rule(NetPort::new(port, access))?;
        }
    }
    match ruleset.restrict_self()?.ruleset {
        RulesetStatus::NotEnforced => Err("this kernel has no Landlock".into()),
        _ => Ok(()),
    }
}

fn on_files(operation: &str) -> Option<BitFlags<AccessFs>> {
    Some(match operation {
        "file-read*" => AccessFs::from_read(VERSION),
        "file-write*" => AccessFs::from_write(VERSION) & !AccessFs::ResolveUnix,
        "file-write-data" => AccessFs::WriteFile | AccessFs::Truncate,
        "file-ioctl" => AccessFs::IoctlDev.into(),
        "network-outbound" => AccessFs::ResolveUnix.into(),
        _ => return None,
    })
}

fn on_ports(operation: &str) -> Option<AccessNet> {
    match operation {
        "network-bind" => Some(AccessNet::BindTcp),
        "network-outbound" => Some(AccessNet::ConnectTcp),
        _ => None,
    }
}

fn port(filter: &[String]) -> Option<u16> {
    filter.last()?.strip_prefix("localhost:")?.parse().ok()
}

fn paths(filter: &[String]) -> Result<Vec<PathBuf>, regex::Error> {
    let [kind, value] = filter else { return Ok(Vec::new()) };
    let on_linux = Path::new(value.strip_prefix("/private").unwrap_or(value));
    Ok(match kind.as_str() {
        "subpath" => vec![on_linux.to_owned()],
        // Landlock would open all that is below a directory.
        "literal" if !on_linux.is_dir() => vec![on_linux.to_owned()],
        // Of the patterns, only Homebrew's open anything new.
        "regex" => {
            let pattern = Regex::new(value)?;
            let entries = Path::new("/usr/local").read_dir().into_iter().flatten().flatten();
            entries
                .map(|it| it.path())
                .filter(|it| pattern.is_match(&it.to_string_lossy()))
                .collect()
        }
        _ => Vec::new(),
    })
}
