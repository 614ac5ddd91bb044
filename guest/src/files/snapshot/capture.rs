//! Writes a snapshot of what has changed since an earlier one, reading only the files that may have changed.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use borsh::BorshSerialize;
use cap_std::fs::{Dir, Metadata, MetadataExt};
use lz4_flex::frame::FrameEncoder;
use rustix::io::Errno;

use super::format::{
    self, BLOCK, Blocks, Change, Contents, Entry, FileVersion, Header, Item, Kind, VERSION, bytes,
};
use super::{Index, Root};
use crate::files::{at, open_file, unless_gone, walk};
use crate::thread::in_parallel;

/// The precision of file times. A file can change again within this long and keep the same `FileVersion`.
const CLOCK_TICK: Duration = Duration::from_millis(20);

/// How many paths' small files are read at once. That holds up to 8 MB, which counts toward the sandbox's memory.
const READ_AHEAD: usize = 128;

type Listing = Vec<(PathBuf, Metadata)>;

/// Everything that is needed to write one snapshot.
pub struct Capture {
    pub roots: Vec<Root>,
    pub origin: PathBuf,
    pub parent: Option<Index>,
    /// The index of the last snapshot taken, even if the host did not store it. It saves reading unchanged files.
    pub latest: Index,
    pub limit: u64,
    /// The ids of the code's processes.
    pub processes: Vec<i32>,
}

/// The result of writing a snapshot.
pub struct Captured {
    pub index: Index,
    pub changes: u64,
    /// Whether files changed while the snapshot was being written, so that it may mix two moments.
    pub is_blurred: bool,
}

impl Capture {
    pub fn write(&self, file: &File) -> io::Result<Captured> {
        // The time is read before the mappings, so a file that is mapped later gets a newer change
        // time at its first write.
        let since = UNIX_EPOCH.elapsed().unwrap_or_default().saturating_sub(CLOCK_TICK);
        let mapped = mapped_inodes(&self.processes);
        let listings = self.list()?;
        if listings.iter().map(size_of_files).sum::<u64>() > self.limit {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let mut writer = Writer {
            file: format::encoder(file),
            changes: 0,
            recent: (since.as_secs().cast_signed(), since.subsec_nanos().into()),
            mapped,
            has_mapped_change: false,
        };
        let trees = self.roots.len().try_into().map_err(io::Error::other)?;
        let header =
            Header { has_parent: self.parent.is_some(), trees, origin: bytes(&self.origin) };
        (VERSION, header).serialize(&mut writer.file)?;
        let mut index = Vec::new();
        let nothing = Contents::new();
        for (number, (root, listing)) in self.roots.iter().zip(&listings).enumerate() {
            let parent = self.parent.as_ref().and_then(|parent| parent.get(number));
            let [parent, latest] =
                [parent, self.latest.get(number)].map(|it| it.unwrap_or(&nothing));
            index.push(writer.tree(&root.open()?, listing, parent, latest)?);
        }
        writer.file.finish()?;
        let is_blurred = writer.changes > 0
            && !self.processes.is_empty()
            && (writer.has_mapped_change || !stamps(&listings).eq(stamps(&self.list()?)));
        Ok(Captured { index: index.into(), changes: writer.changes, is_blurred })
    }

    fn list(&self) -> io::Result<Vec<Listing>> {
        let list = |root: &Root| walk(&root.open()?, |path, _| !root.leaves_out(path));
        self.roots.iter().map(list).collect()
    }
}

struct Writer<'a> {
    file: FrameEncoder<&'a File>,
    changes: u64,
    /// A file that has changed since this time, or that is mapped, could change again without a new `FileVersion`.
    recent: (i64, i64),
    mapped: HashSet<u64>,
    has_mapped_change: bool,
}

/// A block's number, and its bytes.
type Block = (u64, Vec<u8>);

/// One path of a listing, with what is known of it.
struct Candidate<'a> {
    path: &'a Path,
    found: &'a Metadata,
    /// What the parent snapshot has at this path.
    before: Option<&'a Item>,
    /// Whether it is a file whose content is known to be as in the parent.
    is_unchanged: bool,
    /// The content of a small file, if that has been read ahead.
    content: Option<Vec<Block>>,
}

impl Candidate<'_> {
    fn read_ahead(&mut self, root: &Dir) {
        if self.found.is_file() && self.found.len() <= BLOCK && !self.is_unchanged {
            // After an error the file is read again in its turn, which reports it.
            self.content = self.blocks(root).and_then(Iterator::collect).ok();
        }
    }

    /// Opens the file, and gives its blocks that are not holes.
    fn blocks(&self, root: &Dir) -> io::Result<impl Iterator<Item = io::Result<Block>> + use<>> {
        let (mut file, _) = open_file(root, self.path)?;
        let (mut next, size) = (0, self.found.len());
        Ok(std::iter::from_fn(move || {
            let block = next_block(&mut file, next, size).transpose()?;
            Some(block.inspect(|(number, _)| next = number + 1))
        }))
    }
}

impl Writer<'_> {
    fn tree(
        &mut self,
        root: &Dir,
        listing: &Listing,
        parent: &Contents,
        latest: &Contents,
    ) -> io::Result<Contents> {
        let mut items = Vec::new();
        let mut first_names = HashMap::new();
        for part in listing.chunks(READ_AHEAD) {
            let mut candidates: Vec<_> = part
                .iter()
                .map(|(path, found)| {
                    self.candidate(path, found, parent.get(path), latest.get(path))
                })
                .collect();
            in_parallel(&mut candidates, |candidate| {
                candidate.read_ahead(root);
                Ok(())
            })?;
            for candidate in candidates {
                let path = candidate.path;
                let item = self.item(root, candidate, &mut first_names).map_err(at(path))?;
                items.extend(item.map(|item| (path.to_owned(), item)));
            }
        }
        let tree = Contents::from_iter(items);
        for path in parent.keys().filter(|path| !tree.contains_key(*path)) {
            self.change(&Change::Remove(bytes(path)))?;
        }
        Change::End.serialize(&mut self.file)?;
        Ok(tree)
    }

    fn candidate<'a>(
        &self,
        path: &'a Path,
        found: &'a Metadata,
        before: Option<&'a Item>,
        latest: Option<&Item>,
    ) -> Candidate<'a> {
        let is_unchanged = before.zip(latest).is_some_and(|(before, latest)| {
            latest.stamp == Some(FileVersion::of(found))
                && latest.blocks == before.blocks
                && !self.mapped.contains(&found.ino())
        });
        Candidate { path, found, before, is_unchanged, content: None }
    }

    /// Writes the changes to one path. Gives `None` if it has gone, or is of a kind that is not kept.
    /// `first_names` has the first path of each file with several, by inode.
    fn item<'a>(
        &mut self,
        root: &Dir,
        candidate: Candidate<'a>,
        first_names: &mut HashMap<u64, &'a Path>,
    ) -> io::Result<Option<Item>> {
        let Candidate { path, found, before, .. } = candidate;
        let kind = if found.is_dir() {
            Kind::Directory
        } else if found.is_symlink() {
            let Ok(target) = root.read_link_contents(path) else { return Ok(None) };
            Kind::Symlink { target: bytes(&target) }
        } else if !found.is_file() {
            return Ok(None);
        } else if let Some(first) = first_names.get(&found.ino()) {
            Kind::HardLink { first: bytes(first) }
        } else {
            Kind::File { size: found.len() }
        };
        let modified = (found.mtime(), found.mtime_nsec());
        let entry = Entry { kind, mode: found.mode() & 0o7777, modified };
        let mut item = Item { entry, blocks: Arc::default(), stamp: None };
        if let Kind::File { .. } = item.entry.kind {
            if unless_gone(self.file(root, candidate, &mut item))?.is_none() {
                return Ok(None);
            }
            first_names.extend((found.nlink() > 1).then(|| (found.ino(), path)));
        } else {
            self.put(path, &item, before)?;
        }
        Ok(Some(item))
    }

    /// Writes the changes to one regular file, and fills in the `blocks` and `stamp` of `item`.
    fn file(&mut self, root: &Dir, candidate: Candidate, item: &mut Item) -> io::Result<()> {
        let Candidate { path, found, before, .. } = candidate;
        let stamp = FileVersion::of(found);
        let is_mapped = self.mapped.contains(&found.ino());
        item.stamp = (stamp.changed < self.recent && !is_mapped).then_some(stamp);
        let stored = before.map(|before| Arc::clone(&before.blocks)).unwrap_or_default();
        if candidate.is_unchanged {
            item.blocks = stored;
            return self.put(path, item, before);
        }

        let unread = candidate.content.is_none().then(|| candidate.blocks(root)).transpose()?;
        let read = candidate.content.into_iter().flatten().map(Ok);
        self.put(path, item, before)?;
        let mut blocks = Blocks::default();
        for block in read.chain(unread.into_iter().flatten()) {
            let (number, block) = block?;
            if blocks.set(number, &block).is_some_and(|hash| stored.get(number) != Some(hash)) {
                self.change(&Change::Write(bytes(path), number, block))?;
            }
        }
        let is_zeroed =
            |number: &u64| number * BLOCK < found.len() && blocks.get(*number).is_none();
        for number in stored.numbers().filter(is_zeroed) {
            self.change(&Change::Write(bytes(path), number, Vec::new()))?;
        }
        self.has_mapped_change |= is_mapped && blocks != *stored;
        item.blocks = blocks.into();
        Ok(())
    }

    fn put(&mut self, path: &Path, item: &Item, before: Option<&Item>) -> io::Result<()> {
        if before.is_some_and(|before| before.entry == item.entry) {
            return Ok(());
        }
        self.change(&Change::Put(bytes(path), item.entry.clone()))
    }

    fn change(&mut self, change: &Change) -> io::Result<()> {
        self.changes += 1;
        change.serialize(&mut self.file)
    }
}

/// Reads the first block from `number` on that is not a hole, and returns it with its number. It stops at `size`.
fn next_block(file: &mut File, number: u64, size: u64) -> io::Result<Option<Block>> {
    if number * BLOCK >= size {
        return Ok(None);
    }
    let number = match rustix::fs::seek(&*file, rustix::fs::SeekFrom::Data(number * BLOCK)) {
        Err(Errno::NXIO) => return Ok(None),
        data => data.map_or(number, |start| start / BLOCK),
    };
    let length = size.saturating_sub(file.seek(SeekFrom::Start(number * BLOCK))?).min(BLOCK);
    let mut block = Vec::with_capacity(length.try_into().unwrap_or(0));
    file.take(length).read_to_end(&mut block)?;
    Ok((!block.is_empty()).then_some((number, block)))
}

/// The total size of the files in `listing`. Holes are not counted, and a file with several names counts once.
fn size_of_files(listing: &Listing) -> u64 {
    let mut seen = HashSet::new();
    let files = listing.iter().filter(|(_, file)| file.is_file() && seen.insert(file.ino()));
    files.map(|(_, file)| file.len().min(file.blocks() * 512)).sum()
}

fn stamps(listings: &[Listing]) -> impl Iterator<Item = FileVersion> {
    listings.iter().flatten().map(|(_, found)| FileVersion::of(found))
}

/// The inode numbers of the files that `processes` have mapped into memory as shared.
fn mapped_inodes(processes: &[i32]) -> HashSet<u64> {
    let mut inodes = HashSet::new();
    for maps in processes.iter().filter_map(|id| std::fs::read(format!("/proc/{id}/maps")).ok()) {
        inodes.extend(String::from_utf8_lossy(&maps).lines().filter_map(|line| {
            let mut fields = line.split_whitespace();
            fields.nth(1).filter(|rights| rights.ends_with('s'))?;
            fields.nth(2)?.parse::<u64>().ok()
        }));
    }
    inodes
}
