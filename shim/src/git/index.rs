//! Which files Git tracks. `git ls-files` would run whatever the checkout's configuration names.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::CWD;

use super::{Checkout, read_planted};

const LARGEST: usize = 128 << 20;
/// What an entry holds before its hash: times, device, inode, mode, owner and size.
const STATUS: usize = 40;
const HAS_MORE_FLAGS: u16 = 0x4000;
const NAME_LENGTH: u16 = 0xfff;

/// Paths relative to the checkout's root. It is empty if the index cannot be read.
#[derive(Default)]
pub struct Tracked(BTreeSet<Vec<u8>>);

impl Tracked {
    /// Code that can write an index but not its checkout, as from a worktree, could list a secret in it.
    pub fn of(checkout: &Checkout, is_writable: impl Fn(&Path) -> bool) -> Self {
        let index = checkout
            .own_directory()
            .filter(|own| is_writable(&checkout.root) || !is_writable(own))
            .and_then(|own| read_planted(CWD, &own.join("index"), LARGEST as u64));
        // The index does not say whether its hashes are SHA-1 or SHA-256.
        let paths =
            index.and_then(|index| [20, 32].into_iter().find_map(|hash| paths(&index, hash)));
        Self(paths.unwrap_or_default())
    }

    /// Whether `path` is tracked, or anything below it is.
    pub fn has(&self, path: &Path) -> bool {
        let path = path.as_os_str().as_bytes();
        let below = [path, b"/"].concat();
        self.0.contains(path)
            || self.0.range(below.clone()..).next().is_some_and(|next| next.starts_with(&below))
    }
}

/// Reads versions 2 to 4 of the format in gitformat-index(5).
fn paths(index: &[u8], hash: usize) -> Option<BTreeSet<Vec<u8>>> {
    let (version, rest) = index.strip_prefix(b"DIRC")?.split_first_chunk()?;
    let (count, mut rest) = rest.split_first_chunk()?;
    let mut paths = BTreeSet::new();
    let mut path = Vec::new();
    let mut room = LARGEST;
    for _ in 0..u32::from_be_bytes(*count) {
        let entry = rest;
        let (flags, after) = rest.get(STATUS + hash..)?.split_first_chunk()?;
        let flags = u16::from_be_bytes(*flags);
        rest = after.get(if flags & HAS_MORE_FLAGS == 0 { 0.. } else { 2.. })?;
        let is_abridged = u32::from_be_bytes(*version) == 4;
        let dropped = if is_abridged { number(&mut rest)? } else { path.len() };
        path.truncate(path.len().checked_sub(dropped)?);
        let length = rest.iter().position(|byte| *byte == 0)?;
        path.extend(&rest[..length]);
        let used = entry.len() - rest.len() + length + 1;
        rest = entry.get(if is_abridged { used } else { used.next_multiple_of(8) }..)?;
        room = room.checked_sub(path.len() + STATUS)?;
        (path.len().min(NAME_LENGTH.into()) == usize::from(flags & NAME_LENGTH)).then_some(())?;
        paths.insert(path.clone());
    }
    Some(paths)
}

/// Git's own kind of variable-length number.
fn number(bytes: &mut &[u8]) -> Option<usize> {
    let mut number = 0_usize;
    loop {
        let byte = *bytes.split_off_first()?;
        number += usize::from(byte & 0x7f);
        if byte < 0x80 {
            return Some(number);
        }
        number = number.checked_add(1)?.checked_mul(0x80)?;
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use proptest::prelude::*;
    use proptest::test_runner::{RngSeed, TestRunner};

    use super::*;

    #[test]
    fn every_index_that_git_writes_is_read_and_no_damage_to_it_panics() {
        let long = format!("deep/{}", "x".repeat(200));
        for (version, format) in
            [(2, "sha1"), (3, "sha1"), (4, "sha1"), (2, "sha256"), (4, "sha256")]
        {
            let root = tempfile::tempdir().unwrap();
            let script = format!(
                "git init -q --object-format={format} && mkdir deep deep-er && touch .a {long} deep-er/.b later .not &&
                 git add .a deep* && git add {} later && git update-index --index-version {version}",
                if version > 2 { "--intent-to-add" } else { "" }
            );
            assert!(
                Command::new("sh")
                    .args(["-c", &script])
                    .current_dir(&root)
                    .status()
                    .unwrap()
                    .success()
            );
            let tracked = Tracked::of(&Checkout::at(root.path()).unwrap(), |_| false);
            let found = [".a", &long, "deep", "deep-er/.b", "later", ".not", "dee"]
                .map(|path| tracked.has(path.as_ref()));
            assert_eq!(found, [true, true, true, true, true, false, false], "{version} {format}");

            let index = std::fs::read(root.path().join(".git/index")).unwrap();
            let damage = prop::collection::vec((0..index.len(), any::<u8>()), 1..9);
            let mut runner = TestRunner::new(ProptestConfig {
                rng_seed: RngSeed::Fixed(1),
                ..Default::default()
            });
            let survives = |damage: Vec<(usize, u8)>| {
                let mut index = index.clone();
                for (at, byte) in damage {
                    index[at] = byte;
                }
                prop_assert!(paths(&index, 20).is_none_or(|paths| paths.len() < index.len()));
                Ok(())
            };
            runner.run(&damage, survives).unwrap();
        }
    }
}
