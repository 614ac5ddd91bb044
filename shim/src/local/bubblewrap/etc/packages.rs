//! What the system's package manager has recorded of the files that it installed: dpkg's, rpm's or pacman's.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use md5::Md5;
use sha2::{Digest, Sha256};

use crate::machine::Machine;

/// The files in which Debian's tools list what they have put in `/etc`, with digests.
const DEBIAN: [&str; 2] = ["/var/lib/dpkg/status", "/var/lib/ucf/hashfile"];
const DPKG_LISTS: &str = "/var/lib/dpkg/info";
const PACMAN: &str = "/var/lib/pacman/local";
const RPM: [&str; 2] = ["/var/lib/rpm/rpmdb.sqlite", "/var/lib/rpm/Packages"];
/// NixOS's link to the system's current `/etc`.
const NIXOS: &str = "/etc/static";

/// A text that changes whenever a package is installed or removed.
pub fn stamp() -> String {
    let paths = DEBIAN.into_iter().chain(RPM).chain([PACMAN, NIXOS]);
    let found = paths.filter_map(|path| Path::new(path).metadata().ok());
    format!("{:?}", found.map(|it| (it.ino(), it.modified().ok())).collect::<Vec<_>>())
}

/// rpm's list of files, which only rpm can read.
pub async fn ask_rpm(machine: &Machine) -> Option<String> {
    let question = ["--query", "--all", "--queryformat", "[%{FILENAMES} %{FILEDIGESTS}\\n]"];
    machine.ask(&machine.find("rpm")?, &question).await.ok()
}

/// The others' lists. Like rpm's, each has lines with a path, and for a file in `/etc` a digest too.
pub fn read_lists() -> Vec<String> {
    let inside =
        |directory| fs::read_dir(directory).into_iter().flatten().flatten().map(|it| it.path());
    let of_dpkg = inside(DPKG_LISTS).filter(|path| path.extension().is_some_and(|it| it == "list"));
    let of_pacman = inside(PACMAN).map(|package| package.join("files"));
    let files = of_dpkg.chain(of_pacman).chain(DEBIAN.map(PathBuf::from));
    files.filter_map(|file| fs::read_to_string(file).ok()).collect()
}

pub struct Packages<'a> {
    /// Each file's path below `/etc`, with the digest that it had when it was installed.
    digests: BTreeSet<(&'a Path, &'a str)>,
    lists: &'a [String],
}

impl<'a> Packages<'a> {
    pub fn new(lists: &'a [String]) -> Self {
        let lines = lists.iter().filter(|list| list.contains("etc/")).flat_map(|list| list.lines());
        Self { digests: lines.filter_map(path_and_digest).collect(), lists }
    }

    pub fn has(&self, name: &Path) -> bool {
        self.digests_of(name).next().is_some()
    }

    pub fn is_as_shipped(&self, name: &Path, bytes: &[u8]) -> bool {
        self.digests_of(name).any(|digest| match digest.len() {
            32 => format!("{:x}", Md5::digest(bytes)) == digest,
            _ => format!("{:x}", Sha256::digest(bytes)) == digest,
        })
    }

    /// Whether a package has put a link of the same name to `file` among its program's files.
    pub fn links_to(&self, file: &Path) -> bool {
        let name = format!("/{}", file.file_name().unwrap_or_default().display());
        let lines =
            self.lists.iter().filter(|list| list.contains(&name)).flat_map(|list| list.lines());
        let paths = lines
            .filter_map(|line| line.split_whitespace().next().filter(|it| it.ends_with(&name)));
        let mut paths =
            paths.map(|path| Path::new("/").join(path)).filter(|path| !path.starts_with("/etc"));
        paths.any(|path| path.is_symlink() && path.canonicalize().is_ok_and(|real| real == file))
    }

    fn digests_of(&self, name: &'a Path) -> impl Iterator<Item = &str> {
        let from_name = self.digests.range((name, "")..);
        from_name.take_while(move |(path, _)| *path == name).map(|(_, digest)| *digest)
    }
}

/// The path below `/etc` and the digest that a line of a list has, in either order.
fn path_and_digest(line: &str) -> Option<(&Path, &str)> {
    let words = || line.split_whitespace();
    let is_digest = |word: &&str| {
        [32, 64].contains(&word.len()) && word.bytes().all(|it| it.is_ascii_hexdigit())
    };
    let path = line
        .contains("etc/")
        .then(words)?
        .find_map(|it| it.trim_start_matches('/').strip_prefix("etc/"))?;
    Some((Path::new(path), words().find(is_digest)?))
}
