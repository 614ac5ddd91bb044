//! The format in which a snapshot is stored, and the index of it that the guest keeps in memory.
//!
//! A snapshot is one LZ4 frame with checksums, which holds Borsh values: [`VERSION`], a [`Header`], and then for each
//! directory tree its [`Change`]s, up to an `End`.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use borsh::{BorshDeserialize, BorshSerialize};
use cap_std::fs::{Metadata, MetadataExt};
use lz4_flex::frame::{BlockSize, FrameEncoder, FrameInfo};

pub const VERSION: u32 = 2;
/// The size of the blocks in which files are compared and stored. Any change to a file stores at least one block.
pub const BLOCK: u64 = 64 << 10;

#[derive(BorshSerialize, BorshDeserialize)]
pub struct Header {
    pub has_parent: bool,
    /// How many directory trees follow. The first is the workspace, and the second is the private directory.
    pub trees: u8,
    /// The parent of the private directory when the snapshot was taken, so that paths can be corrected elsewhere.
    pub origin: Vec<u8>,
}

/// One change to a directory tree. The first field of a variant is a path in that tree.
#[derive(BorshSerialize, BorshDeserialize)]
pub enum Change {
    /// Creates or updates an entry. A path that was already a file keeps its content, as far as its new size allows.
    Put(Vec<u8>, Entry),
    /// Writes the block with this number. Empty bytes stand for a block of zeros.
    Write(Vec<u8>, u64, Vec<u8>),
    Remove(Vec<u8>),
    End,
}

/// The stored metadata of a file, a directory or a link.
#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Entry {
    pub kind: Kind,
    pub mode: u32,
    /// The modification time, in seconds and nanoseconds since the Unix epoch.
    pub modified: (i64, i64),
}

#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Kind {
    Directory,
    File {
        size: u64,
    },
    Symlink {
        target: Vec<u8>,
    },
    /// Another name for a file that comes earlier.
    HardLink {
        first: Vec<u8>,
    },
}

/// What a directory tree held at one snapshot.
pub type Contents = BTreeMap<PathBuf, Item>;

/// What the guest remembers of one path in a snapshot.
#[derive(Clone)]
pub struct Item {
    pub entry: Entry,
    pub blocks: Arc<Blocks>,
    /// The version of the file that `blocks` describes. `None` if the file could have changed without a new version.
    pub stamp: Option<FileVersion>,
}

/// The number and the hash of each block that is not all zeros, in order.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Blocks(Vec<(u64, u128)>);

impl Blocks {
    pub fn get(&self, number: u64) -> Option<u128> {
        self.find(number).ok().map(|index| self.0[index].1)
    }

    pub fn numbers(&self) -> impl Iterator<Item = u64> {
        self.0.iter().map(|(number, _)| *number)
    }

    /// Records `bytes` as the block `number`. Returns the block's hash, or `None` if it is all zeros.
    pub fn set(&mut self, number: u64, bytes: &[u8]) -> Option<u128> {
        static ZEROS: [u8; 64 << 10] = [0; _];
        let hash = (!ZEROS.starts_with(bytes)).then(|| twox_hash::XxHash3_128::oneshot(bytes));
        let place = self.find(number).map_or_else(|gap| gap..gap, |index| index..index + 1);
        self.0.splice(place, hash.map(|hash| (number, hash)));
        hash
    }

    pub fn truncate(&mut self, size: u64) {
        self.0.retain(|(number, _)| *number < size.div_ceil(BLOCK));
    }

    fn find(&self, number: u64) -> Result<usize, usize> {
        self.0.binary_search_by_key(&number, |(number, _)| *number)
    }
}

/// The metadata that shows whether a file has changed.
/// No program can set the change time, so this differs after every write, except one through a memory mapping.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct FileVersion {
    inode: u64,
    size: u64,
    modified: (i64, i64),
    pub changed: (i64, i64),
}

impl FileVersion {
    pub fn of(file: &Metadata) -> Self {
        Self {
            inode: file.ino(),
            size: file.len(),
            modified: (file.mtime(), file.mtime_nsec()),
            changed: (file.ctime(), file.ctime_nsec()),
        }
    }
}

pub fn encoder<W: Write>(file: W) -> FrameEncoder<W> {
    let frame = FrameInfo::new().block_size(BlockSize::Max256KB).block_checksums(true);
    FrameEncoder::with_frame_info(frame, file)
}

pub fn bytes(path: &Path) -> Vec<u8> {
    path.as_os_str().as_bytes().to_vec()
}

pub fn path(bytes: &[u8]) -> &Path {
    OsStr::from_bytes(bytes).as_ref()
}
