//! A snapshot as it is stored, and what is remembered of one.
//!
//! It is one LZ4 frame with checksums, which holds Borsh values: [`VERSION`], a [`Header`], and then for
//! each tree its [`Change`]s, up to an `End`.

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
/// A change to a file costs this much.
pub const BLOCK: u64 = 64 << 10;

#[derive(BorshSerialize, BorshDeserialize)]
pub struct Header {
    pub has_parent: bool,
    /// The workspace is the first, and the private directory the second.
    pub trees: u8,
    /// The directory that held the sandbox's own.
    pub origin: Vec<u8>,
}

/// Each names a path in its tree.
#[derive(BorshSerialize, BorshDeserialize)]
pub enum Change {
    /// A file that was one already keeps its content, as far as its new size allows.
    Put(Vec<u8>, Entry),
    /// The block of this number. Without bytes, it is all zeros.
    Write(Vec<u8>, u64, Vec<u8>),
    Remove(Vec<u8>),
    End,
}

#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Entry {
    pub kind: Kind,
    pub mode: u32,
    /// Seconds and nanoseconds.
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

/// What a tree held at one snapshot.
pub type Contents = BTreeMap<PathBuf, Item>;

#[derive(Clone)]
pub struct Item {
    pub entry: Entry,
    pub blocks: Arc<Blocks>,
    /// While a file has this stamp, it has those blocks. `None` if that is not certain.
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

    /// Returns the block's hash, or `None` if it is all zeros.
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

/// No program can set a change time, so this changes with every write but one through a mapping.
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
