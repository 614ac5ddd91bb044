//! Copies or hard-links a tree of files, and computes a checksum by which later changes can be noticed.

use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use sandbridge_guest::dir_tree;
use serde::{Deserialize, Serialize};

/// A checksum of a tree's paths, sizes and times. It differs once a file has been added, removed or written to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TreeChecksum {
    pub size: u64,
    /// The sum of each file's hash. It is a sum so that the order of a directory's entries does not matter.
    check: u32,
}

impl TreeChecksum {
    fn add(&mut self, path: &Path, file: &Metadata) {
        let mut hash = crc32fast::Hasher::new();
        hash.update(path.as_os_str().as_encoded_bytes());
        hash.update(&file.len().to_le_bytes());
        if file.is_file() {
            hash.update(&file.mtime().to_le_bytes());
            hash.update(&file.mtime_nsec().to_le_bytes());
        }
        self.check = self.check.wrapping_add(hash.finalize());
        self.size += file.len();
    }
}

/// Copies the tree `from` to `to`, readable by anyone, and returns its checksum.
/// Fails if a symbolic link leads out of the tree.
///
/// With `may_link`, files are hard-linked if both trees are on one filesystem.
/// Untrusted code must then be unable to write to either.
pub fn replicate(from: &Path, to: &Path, may_link: bool) -> io::Result<TreeChecksum> {
    if !from.symlink_metadata()?.is_dir() {
        return Err(io::ErrorKind::NotADirectory.into());
    }
    let mut stamp = TreeChecksum::default();
    let mut pending = vec![PathBuf::new()];
    while let Some(directory) = pending.pop() {
        fs::create_dir(to.join(&directory))?;
        fs::set_permissions(to.join(&directory), Permissions::from_mode(0o755))?;
        for entry in fs::read_dir(from.join(&directory))? {
            let (entry, found) =
                entry.and_then(|entry| entry.metadata().map(|found| (entry, found)))?;
            let path = directory.join(entry.file_name());
            if found.is_dir() {
                pending.push(path);
            } else if found.is_file() {
                replicate_file(&entry.path(), &found, &to.join(&path), may_link)?;
                stamp.add(&path, &found);
            } else {
                let target = entry.path().read_link()?;
                if !dir_tree::link_stays_inside(&path, &target) {
                    return Err(io::ErrorKind::InvalidData.into());
                }
                symlink(target, to.join(&path))?;
                stamp.add(&path, &found);
            }
        }
    }
    Ok(stamp)
}

fn replicate_file(from: &Path, found: &Metadata, to: &Path, may_link: bool) -> io::Result<()> {
    if !may_link || fs::hard_link(from, to).is_err() {
        fs::copy(from, to)?;
        // The copy keeps the modification time, because Python's bytecode records the time of its source.
        File::open(to)?.set_modified(found.modified()?)?;
    }
    let mode = if found.mode() & 0o100 == 0 { 0o644 } else { 0o755 };
    if found.mode() & 0o7777 == mode {
        Ok(())
    } else {
        fs::set_permissions(to, Permissions::from_mode(mode))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_has_the_stamp_of_its_original_until_either_changes() {
        let root = tempfile::tempdir().unwrap();
        let at = |name: &str| root.path().join(name);
        fs::create_dir_all(at("first/bin")).unwrap();
        fs::write(at("first/file"), "one").unwrap();
        symlink("../file", at("first/bin/link")).unwrap();

        let stamp = replicate(&at("first"), &at("copied"), false).unwrap();
        assert_eq!(replicate(&at("copied"), &at("linked"), true).unwrap(), stamp);
        File::open(at("copied/file")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        assert_ne!(replicate(&at("copied"), &at("changed"), true).unwrap(), stamp);
        assert_eq!(replicate(&at("first"), &at("same"), true).unwrap(), stamp);

        symlink("../../secret", at("first/bin/out")).unwrap();
        assert!(replicate(&at("first"), &at("refused"), true).is_err());
    }
}
