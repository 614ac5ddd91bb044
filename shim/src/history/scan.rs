//! Compares a directory with what the store knows of it, and stores what differs.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::io::Read;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rustix::fs::{Dir, FileType, readlinkat};

use super::state::{Change, Stamp, State, milliseconds};
use super::store::{Known, Store, now};
use super::tree::{Found, Tree, is_ignored, open_file};
use super::watch::Watcher;

/// The names of directories that a tool can make again.
#[rustfmt::skip]
const REMADE: [&str; 10] =
    ["node_modules", ".venv", ".tox", ".nox", ".gradle", ".next", ".nuxt", ".svelte-kit", ".turbo", ".parcel-cache"];
/// The files by which other such directories say so, as cargo's `target` and a virtual environment do.
const SIGNS_OF_REMADE: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];
const MAX_DEPTH: usize = 100;
/// How many bytes are stored between commits, which keeps SQLite's journal small.
const BATCH: u64 = 32 << 20;

/// Paths to look at, each with whether to look at all below it too.
#[derive(Default)]
pub struct Suspects(BTreeMap<PathBuf, bool>);

impl Suspects {
    pub fn everything() -> Self {
        Self([(PathBuf::new(), true)].into())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Extend<(PathBuf, bool)> for Suspects {
    fn extend<T: IntoIterator<Item = (PathBuf, bool)>>(&mut self, paths: T) {
        for (path, is_deep) in paths.into_iter().filter(|(path, _)| !path.iter().any(is_ignored)) {
            *self.0.entry(path).or_default() |= is_deep;
        }
    }
}

/// Which files a scan stores.
#[derive(Clone, Copy)]
pub struct Limits {
    pub max_file: u64,
    /// A file that is larger than this is left for a later scan.
    pub max_now: u64,
    /// How many more bytes may be stored.
    pub room: u64,
}

/// What a scan found and did not store.
#[derive(Default)]
pub struct Leftovers {
    pub put_off: Vec<PathBuf>,
    pub without_room: Vec<PathBuf>,
    /// The left-out directories in which something seems to have changed.
    pub left_out: BTreeSet<PathBuf>,
}

pub struct Scan<'a> {
    store: &'a Store,
    tree: &'a Tree,
    watcher: &'a mut Option<Watcher>,
    limits: Limits,
    /// Whether this is the first recording, in which nothing counts as a change.
    is_first: bool,
    unlisted: Vec<PathBuf>,
    uncommitted: u64,
    leftovers: Leftovers,
}

impl<'a> Scan<'a> {
    /// It must be made and run within [`Store::atomically`].
    pub fn new(
        store: &'a Store,
        tree: &'a Tree,
        watcher: &'a mut Option<Watcher>,
        limits: Limits,
    ) -> Result<Self> {
        let is_first = !is_recorded(store)?;
        Ok(Self {
            store,
            tree,
            watcher,
            limits,
            is_first,
            unlisted: Vec::new(),
            uncommitted: 0,
            leftovers: Leftovers::default(),
        })
    }

    pub fn run(mut self, suspects: &Suspects) -> Result<Leftovers> {
        if self.is_first {
            self.unlisted.push(PathBuf::new());
            self.list_all()?;
            // The root's own row is written last, and so shows that the first recording is whole.
            let mode = Found::of(&rustix::fs::fstat(self.tree.directory("".as_ref())?)?).mode;
            self.store.set_known(
                "".as_ref(),
                Some(&Known { state: State::Directory { mode }, stamp: None }),
            )?;
            return Ok(self.leftovers);
        }
        let mut covered = None;
        for (path, is_deep) in &suspects.0 {
            if covered.is_none_or(|covered| !path.starts_with(covered)) {
                covered = self.look_at(path, *is_deep)?;
            }
        }
        Ok(self.leftovers)
    }

    /// Looks at `path`, or at the ancestor where the way to it has changed. Returns that, if all below it is now known.
    fn look_at<'p>(&mut self, path: &'p Path, is_deep: bool) -> Result<Option<&'p Path>> {
        for step in path.ancestors() {
            let parent = step.parent().map(|parent| self.store.known(parent)).transpose()?;
            let is_in_recorded =
                parent.is_none_or(|known| known.is_some_and(|it| it.state.is_directory()));
            let Some((directory, name)) =
                is_in_recorded.then(|| self.tree.place(step).ok()).flatten()
            else {
                continue;
            };
            let known = self.store.known(step)?;
            if step != path && known.as_ref().is_some_and(|it| it.state == State::LeftOut) {
                self.leftovers.left_out.insert(step.to_owned());
            }
            let is_deep = is_deep || step != path;
            self.compare(&directory, name, step, known, is_deep)?;
            self.list_all()?;
            return Ok(is_deep.then_some(step));
        }
        Ok(None)
    }

    fn list_all(&mut self) -> Result<()> {
        while let Some(path) = self.unlisted.pop() {
            let mut known = self.store.known_in(&path)?;
            // What is in a directory that cannot be read is as good as gone.
            if let Ok(directory) = self.tree.directory(&path) {
                self.watcher.take_if(|watcher| watcher.watch(&directory, &path).is_none());
                for entry in Dir::read_from(&directory).into_iter().flatten().map_while(Result::ok)
                {
                    let name = OsStr::from_bytes(entry.file_name().to_bytes());
                    if name != "." && name != ".." && !is_ignored(name) {
                        self.compare(&directory, name, &path.join(name), known.remove(name), true)?;
                    }
                }
            }
            for (name, known) in known {
                self.record_absent(&path.join(name), Some(known))?;
            }
            if self.is_first && self.uncommitted > BATCH {
                self.uncommitted = 0;
                self.store.commit()?;
                self.is_first = !is_recorded(self.store)?;
            }
        }
        Ok(())
    }

    fn compare(
        &mut self,
        directory: &OwnedFd,
        name: &OsStr,
        path: &Path,
        known: Option<Known>,
        is_deep: bool,
    ) -> Result<()> {
        let Some(found) = Found::at(directory, name)? else {
            return self.record_absent(path, known);
        };
        let was = known.as_ref().map(|known| &known.state);
        let has_same_stamp = known.as_ref().is_some_and(|known| known.stamp == Some(found.stamp));
        let mut stamp = Some(found.stamp);
        let state = match found.kind {
            // A directory that has been recorded stays so, or code could hide it by planting a sign.
            FileType::Directory
                if was.is_some_and(State::is_directory) || !self.is_remade(path) =>
            {
                let state = State::Directory { mode: found.mode };
                self.unlisted.extend((is_deep || was != Some(&state)).then(|| path.to_owned()));
                stamp = None;
                state
            }
            FileType::Directory => {
                self.leftovers
                    .left_out
                    .extend((was.is_some() && !has_same_stamp).then(|| path.to_owned()));
                State::LeftOut
            }
            FileType::Symlink => match readlinkat(directory, name, Vec::new()) {
                Ok(target) => State::Link { target: target.into_bytes() },
                Err(_) => return self.record_absent(path, known),
            },
            FileType::RegularFile if has_same_stamp && was.is_some_and(State::is_stored) => {
                return Ok(());
            }
            FileType::RegularFile
                if (self.limits.max_now..=self.limits.max_file).contains(&found.stamp.size) =>
            {
                self.leftovers.put_off.push(path.to_owned());
                return Ok(());
            }
            FileType::RegularFile => {
                // The time is read first, so that a write during the reading is never older.
                stamp = stamp.filter(has_settled);
                let state = self.read(directory, name, path, found)?;
                // A file that could not be stored before has not changed by being stored now.
                if was == Some(&unstored(found)) && state.is_stored() {
                    self.store.complete_change(path, &unstored(found), &state)?;
                    return self.store.set_known(path, Some(&Known { state, stamp }));
                }
                state
            }
            _ => return self.record_absent(path, known),
        };
        self.record(path, known, Some(Known { state, stamp }), milliseconds(found.stamp.changed))
    }

    fn is_remade(&self, path: &Path) -> bool {
        let has_sign = |directory: OwnedFd| {
            SIGNS_OF_REMADE
                .iter()
                .any(|sign| Found::at(&directory, sign.as_ref()).is_ok_and(|it| it.is_some()))
        };
        REMADE.iter().any(|name| path.ends_with(name))
            || path.iter().count() > MAX_DEPTH
            || self.tree.directory(path).is_ok_and(has_sign)
    }

    fn read(
        &mut self,
        directory: &OwnedFd,
        name: &OsStr,
        path: &Path,
        found: Found,
    ) -> Result<State> {
        let size = found.stamp.size;
        if size > self.limits.max_file {
            return Ok(unstored(found));
        }
        if size > self.limits.room {
            self.leftovers.without_room.push(path.to_owned());
            return Ok(unstored(found));
        }
        let mut content = Vec::with_capacity(usize::try_from(size)?);
        // No more than `size` is read, since the file may be growing, or have been swapped for an endless one.
        if open_file(directory, name)
            .and_then(|file| file.take(size).read_to_end(&mut content))
            .is_err()
        {
            return Ok(unstored(found));
        }
        self.limits.room -= size;
        self.uncommitted += size;
        Ok(State::File { mode: found.mode, content: self.store.add_content(&content)? })
    }

    /// A deletion leaves no time of its own, so it gets its directory's. That may be later, but is never earlier.
    fn record_absent(&mut self, path: &Path, known: Option<Known>) -> Result<()> {
        let directory = path.parent().and_then(|parent| self.tree.find(parent));
        self.record(path, known, None, directory.map_or(0, |it| milliseconds(it.stamp.changed)))
    }

    fn record(
        &mut self,
        path: &Path,
        before: Option<Known>,
        after: Option<Known>,
        made_at: i64,
    ) -> Result<()> {
        if before == after {
            return Ok(());
        }
        self.store.set_known(path, after.as_ref())?;
        let change = Change {
            path: path.to_owned(),
            before: before.map(|it| it.state),
            after: after.map(|it| it.state),
        };
        let is_directory = |state: &Option<State>| state.as_ref().is_some_and(State::is_directory);
        if is_directory(&change.before) && !is_directory(&change.after) {
            for (name, known) in self.store.known_in(path)? {
                self.record(&path.join(name), Some(known), None, made_at)?;
            }
        }
        if self.is_first || change.before == change.after {
            Ok(())
        } else {
            self.store.add_change(&change, made_at)
        }
    }
}

/// Whether the directory's files have been recorded, and not only its calls.
pub fn is_recorded(store: &Store) -> Result<bool> {
    Ok(store.known("".as_ref())?.is_some())
}

fn unstored(Found { mode, stamp, .. }: Found) -> State {
    State::Unstored { mode, size: stamp.size, modified: stamp.modified }
}

/// Whether a later write would change `stamp`. It need not, within one tick of the filesystem's clock.
fn has_settled(stamp: &Stamp) -> bool {
    let tick = if stamp.changed.1 == 0 { 2000 } else { 20 };
    now() - milliseconds(stamp.changed) > tick
}
