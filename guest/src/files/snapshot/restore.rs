//! Applies a chain of snapshots to the disk.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use borsh::BorshDeserialize;
use cap_std::fs::{Dir, MetadataExt, OpenOptions, Permissions};
use lz4_flex::frame::FrameDecoder;
use rustix::fs::{AtFlags, Timespec, Timestamps, utimensat};

use super::batch::Batch;
use super::format::{
    BLOCK, Change, Contents, Entry, FileVersion, Header, Item, Kind, VERSION, bytes, path,
};
use super::{Root, damaged, remove_any};
use crate::files::at;
use crate::thread::in_parallel;

/// What has been restored so far. Modes and times are set last, since modes could block writes and writes change times.
#[derive(Default)]
pub struct Restoration {
    pub trees: Vec<Contents>,
    origin: PathBuf,
}

impl Restoration {
    /// Applies one snapshot. Returns whether it begins a chain, which means that it has no parent.
    pub fn apply(&mut self, roots: &[Root], file: File) -> io::Result<bool> {
        let mut file = FrameDecoder::new(BufReader::new(file));
        let version = u32::deserialize_reader(&mut file).map_err(damaged)?;
        if version > VERSION {
            return Err(io::Error::other(format!(
                "it was stored in format {version}, by a newer Sandbridge. Upgrade the image to open it"
            )));
        }
        self.apply_changes(roots, &mut file).map_err(damaged)
    }

    fn apply_changes(&mut self, roots: &[Root], file: &mut impl Read) -> io::Result<bool> {
        let header = Header::deserialize_reader(file)?;
        if !header.has_parent {
            self.undo(roots);
            self.trees.resize_with(header.trees.into(), Contents::new);
        }
        self.origin = path(&header.origin).into();
        for (root, tree) in roots.iter().zip(&mut self.trees) {
            apply_to_tree(&root.open()?, tree, file)?;
        }
        Ok(!header.has_parent)
    }

    pub fn undo(&mut self, roots: &[Root]) {
        roots.iter().zip(self.trees.drain(..)).for_each(|(root, _)| root.empty());
    }

    /// Sets modes and times, and corrects paths if the sandbox has moved.
    /// `origin` is the parent of its private directory.
    pub fn finish(&mut self, roots: &[Root], origin: &Path) -> io::Result<()> {
        for (root, tree) in roots.iter().zip(&mut self.trees) {
            let root = root.open()?;
            let finish = |(name, item): &mut (&PathBuf, &mut Item)| {
                if self.origin != origin {
                    relocate(&root, name, &item.entry, &self.origin, origin).map_err(at(name))?;
                }
                settle(&root, name, item).map_err(at(name))
            };
            let (mut directories, mut others): (Vec<_>, Vec<_>) =
                tree.iter_mut().partition(|(_, item)| item.entry.kind == Kind::Directory);
            in_parallel(&mut others, finish)?;
            // In reverse order, each directory is handled after everything in it.
            directories.iter_mut().rev().try_for_each(finish)?;
        }
        Ok(())
    }
}

fn apply_to_tree(root: &Dir, tree: &mut Contents, file: &mut impl Read) -> io::Result<()> {
    let mut batch = Batch::default();
    loop {
        let Some(change) = batch.offer(Change::deserialize_reader(file)?, tree) else { continue };
        // A later change may depend on the files that are held back, unless it only begins another directory.
        if !matches!(change, Change::Put(_, Entry { kind: Kind::Directory, .. })) {
            batch.create(root, tree)?;
        }
        match change {
            Change::Put(name, entry) => put(root, tree, path(&name), entry),
            Change::Write(name, number, block) => write(root, tree, path(&name), number, block),
            // The path may already have been removed with its directory, whose name may since have become a link.
            Change::Remove(name) if !tree.contains_key(path(&name)) => Ok(()),
            Change::Remove(name) => remove(root, tree, path(&name)),
            Change::End => return Ok(()),
        }?;
    }
}

fn put(root: &Dir, tree: &mut Contents, name: &Path, entry: Entry) -> io::Result<()> {
    match (tree.get_mut(name), &entry.kind) {
        (Some(item), Kind::File { size }) if matches!(item.entry.kind, Kind::File { .. }) => {
            open(root, name)?.set_len(*size)?;
            Arc::make_mut(&mut item.blocks).truncate(*size);
            item.entry = entry;
        }
        (Some(item), kind) if item.entry.kind == *kind => item.entry = entry,
        (_, kind) => {
            match create(root, name, kind) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                    remove(root, tree, name).and_then(|()| create(root, name, kind))
                }
                created => created,
            }
            .map_err(at(name))?;
            tree.insert(name.to_owned(), Item { entry, blocks: Arc::default(), stamp: None });
        }
    }
    Ok(())
}

fn create(root: &Dir, name: &Path, kind: &Kind) -> io::Result<()> {
    match kind {
        Kind::Directory => root.create_dir(name),
        Kind::File { size } => {
            root.open_with(name, OpenOptions::new().write(true).create_new(true))?.set_len(*size)
        }
        Kind::Symlink { target } => root.symlink_contents(path(target), name),
        Kind::HardLink { first } => root.hard_link(path(first), root, name),
    }
}

fn write(
    root: &Dir,
    tree: &mut Contents,
    name: &Path,
    number: u64,
    mut block: Vec<u8>,
) -> io::Result<()> {
    let file = open(root, name)?;
    let start = number.saturating_mul(BLOCK);
    if block.is_empty() {
        let length = file.metadata()?.len().saturating_sub(start).min(BLOCK);
        block.resize(length.try_into().unwrap_or(0), 0);
    }
    let item = tree.get_mut(name).ok_or(io::ErrorKind::InvalidData)?;
    Arc::make_mut(&mut item.blocks).set(number, &block);
    file.write_all_at(&block, start).map_err(at(name))
}

fn remove(root: &Dir, tree: &mut Contents, name: &Path) -> io::Result<()> {
    let within = tree.range(name.to_owned()..).map(|(inner, _)| inner.clone());
    for inner in within.take_while(|inner| inner.starts_with(name)).collect::<Vec<_>>() {
        tree.remove(&inner);
    }
    remove_any(root, name)
}

fn open(root: &Dir, name: &Path) -> io::Result<File> {
    let file = root.open_with(name, OpenOptions::new().read(true).write(true));
    Ok(file.map_err(at(name))?.into_std())
}

/// Points a link, or a script that starts with `#!`, at `to` instead of `from`. Where a sandbox's directories have
/// their paths on the host, a fork's links and scripts would otherwise lead to the original's files.
fn relocate(root: &Dir, name: &Path, entry: &Entry, from: &Path, to: &Path) -> io::Result<()> {
    const LONGEST_SCRIPT: u64 = 1 << 20;
    match &entry.kind {
        Kind::Symlink { target } => path(target).strip_prefix(from).map_or(Ok(()), |within| {
            root.remove_file(name).and_then(|()| root.symlink_contents(to.join(within), name))
        }),
        Kind::File { size: ..LONGEST_SCRIPT } if entry.mode & 0o100 != 0 => {
            let [from, to] = [from, to].map(|it| bytes(&it.join("")));
            let script = root.read(name)?;
            match memchr::memmem::find(&script, &from).filter(|_| script.starts_with(b"#!")) {
                Some(at) => {
                    root.write(name, [&script[..at], &to, &script[at + from.len()..]].concat())
                }
                None => Ok(()),
            }
        }
        _ => Ok(()),
    }
}

fn settle(root: &Dir, name: &Path, item: &mut Item) -> io::Result<()> {
    let Entry { kind, mode, modified } = &item.entry;
    if matches!(kind, Kind::HardLink { .. }) {
        return Ok(());
    }
    let time = Timespec { tv_sec: modified.0, tv_nsec: modified.1 };
    let times = Timestamps { last_access: time, last_modification: time };
    utimensat(root, name, &times, AtFlags::SYMLINK_NOFOLLOW)?;
    if !matches!(kind, Kind::Symlink { .. }) {
        let mut found = root.symlink_metadata(name)?;
        if found.mode() & 0o7777 != *mode {
            root.set_permissions(name, Permissions::from_std(PermissionsExt::from_mode(*mode)))?;
            found = root.symlink_metadata(name)?;
        }
        item.stamp = Some(FileVersion::of(&found));
    }
    Ok(())
}
