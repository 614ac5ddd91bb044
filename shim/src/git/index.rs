//! Reads which files Git tracks from the index itself, since `git ls-files` would run any program that
//! the checkout's configuration names.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use filetime::FileTime;
use gix_hash::Kind;
use gix_index::State;
use gix_index::decode::Options;
use rustix::fs::CWD;

use super::{Checkout, read_planted};

const LARGEST: usize = 128 << 20;

/// The paths that Git tracks, relative to the checkout's root. The set is empty if the index cannot be read.
#[derive(Default)]
pub struct Tracked(BTreeSet<Vec<u8>>);

impl Tracked {
    /// Reads the index of `checkout`. The index is ignored if code can write to it but not to the
    /// checkout, as from a worktree, since that code could list a secret file in it.
    pub fn of(checkout: &Checkout, is_writable: impl Fn(&Path) -> bool) -> Self {
        let directory =
            checkout.own_directory().filter(|own| is_writable(&checkout.root) || !is_writable(own));
        // Both hashes are tried, since the index does not say whether it uses SHA-1 or SHA-256.
        let paths = directory.and_then(|directory| {
            [Kind::Sha1, Kind::Sha256].into_iter().find_map(|hash| paths(&directory, hash))
        });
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

/// The paths in the index of the Git directory `directory`.
fn paths(directory: &Path, hash: Kind) -> Option<BTreeSet<Vec<u8>>> {
    let index = read(&directory.join("index"), hash)?;
    let mut paths: BTreeSet<_> = paths_in(&index).collect();
    // A split index holds only its changes to a shared one.
    // We read the shared file ourselves, since the library would follow a link to it, or wait on a pipe.
    if let Some(link) = index.link() {
        let shared =
            read(&directory.join(format!("sharedindex.{}", link.shared_index_checksum)), hash)?;
        let mut shared: Vec<_> = paths_in(&shared).map(Some).collect();
        if let Some(bitmaps) = &link.bitmaps {
            bitmaps
                .delete
                .for_each_set_bit(|place| shared.get_mut(place).map(|path| *path = None))?;
        }
        paths.extend(shared.into_iter().flatten());
    }
    Some(paths)
}

fn read(file: &Path, hash: Kind) -> Option<State> {
    let bytes = read_planted(CWD, file, LARGEST as u64)?;
    let options = Options {
        thread_limit: Some(1),
        alloc_limit_bytes: Some(2 * LARGEST),
        ..Options::default()
    };
    State::from_bytes(&bytes, FileTime::zero(), hash, options).ok().map(|(index, _)| index)
}

fn paths_in(index: &State) -> impl Iterator<Item = Vec<u8>> {
    index.entries().iter().map(|entry| entry.path(index).to_vec())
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
        let kinds = [(2, "sha1"), (3, "sha1"), (4, "sha1"), (2, "sha256"), (4, "sha256")];
        for ((version, format), split) in
            kinds.into_iter().flat_map(|kind| [(kind, "--no-split-index"), (kind, "--split-index")])
        {
            let root = tempfile::tempdir().unwrap();
            let script = format!(
                "git init -q --object-format={format} && mkdir deep deep-er && touch .a {long} deep-er/.b later .not &&
                 git add .a deep* .not && git update-index --index-version {version} {split} &&
                 git config splitIndex.maxPercentChange 100 && git rm -q --cached .not && git add {} later",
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
            assert_eq!(
                found,
                [true, true, true, true, true, false, false],
                "{version} {format} {split}"
            );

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
                std::fs::write(root.path().join(".git/index"), &index).unwrap();
                let tracked = Tracked::of(&Checkout::at(root.path()).unwrap(), |_| false);
                prop_assert!(tracked.0.len() < index.len());
                Ok(())
            };
            runner.run(&damage, survives).unwrap();
        }
    }
}
