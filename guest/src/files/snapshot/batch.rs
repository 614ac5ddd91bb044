//! Holds back the small new files of a snapshot, so that several threads can create them at once.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use cap_std::fs::{Dir, OpenOptions};

use super::format::{BLOCK, Change, Contents, Entry, Item, Kind, path};
use super::remove_any;
use crate::files::at;
use crate::thread::in_parallel;

/// How much a batch holds. It counts toward the sandbox's memory.
const MAX_BYTES: u64 = 4 << 20;
/// The least that a file counts toward that, since even an empty one takes memory for its name.
const LEAST_SIZE: u64 = 2 << 10;

#[derive(Default)]
pub struct Batch {
    files: Vec<SmallFile>,
    bytes: u64,
}

/// A file of at most one block.
struct SmallFile {
    name: PathBuf,
    size: u64,
    /// It is empty if the file is all zeros.
    content: Vec<u8>,
    item: Item,
}

impl Batch {
    /// Keeps `change` if it makes or fills a small file that `tree` lacks. Otherwise gives it back.
    pub fn offer(&mut self, change: Change, tree: &Contents) -> Option<Change> {
        let has_room = self.bytes < MAX_BYTES;
        match (change, self.files.last_mut()) {
            (
                Change::Put(name, entry @ Entry { kind: Kind::File { size: size @ ..=BLOCK }, .. }),
                _,
            ) if has_room && !tree.contains_key(path(&name)) => {
                let item = Item { entry, blocks: Arc::default(), stamp: None };
                let name = path(&name).to_owned();
                self.files.push(SmallFile { name, size, content: Vec::new(), item });
                self.bytes += size.max(LEAST_SIZE);
            }
            (Change::Write(name, 0, block), Some(last)) if last.name == path(&name) => {
                last.content = block;
            }
            (other, _) => return Some(other),
        }
        None
    }

    /// Creates the files, adds them to `tree`, and leaves the batch empty.
    pub fn create(&mut self, root: &Dir, tree: &mut Contents) -> io::Result<()> {
        let Self { mut files, .. } = std::mem::take(self);
        in_parallel(&mut files, |file| file.create(root).map_err(at(&file.name)))?;
        tree.extend(files.into_iter().map(|file| (file.name, file.item)));
        Ok(())
    }
}

impl SmallFile {
    fn create(&mut self, root: &Dir) -> io::Result<()> {
        let create = || root.open_with(&self.name, OpenOptions::new().write(true).create_new(true));
        let mut file = match create() {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                remove_any(root, &self.name).and_then(|()| create())
            }
            created => created,
        }?;
        Arc::make_mut(&mut self.item.blocks).set(0, &self.content);
        if (self.content.len() as u64) < self.size {
            file.set_len(self.size)?;
        }
        file.write_all(&self.content)
    }
}
