//! Keeps one directory's history up to date, and gives each change to its entry.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use sandbridge_protocol::millis;

use super::claims::{Plan, Writer, Written};
use super::folder::{Folder, IN_USE, LIFE};
use super::record::{BACKGROUND, Record, UNCERTAIN};
use super::scan::{Limits, Scan, Suspects, is_recorded};
use super::state::Change;
use super::store::{Id, Recorded, Store, now};
use super::tree::Tree;
use super::watch::Watcher;

const DATABASE: &str = "history.sqlite";
/// The largest file that is stored while code runs. A database that is in use would otherwise be copied each second.
const MAX_FILE_IN_PASSING: u64 = 1 << 20;
const TIDY_EVERY: i64 = 3_600_000;

/// Why the history is being brought up to date.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Urgency {
    /// Code is running, and large files can wait.
    InPassing,
    Usual,
    /// Files are about to be replaced, so they are stored even past the limit on all history.
    BeforeUndo,
}

/// What this process's sandboxes are doing.
#[derive(Clone, Default)]
pub struct Doing {
    /// The entry of the call that is under way.
    pub entry: Option<Id>,
    pub session: String,
    /// Whether a job or a background process is running.
    pub is_busy: bool,
    /// How soon the process will store this again, at the latest.
    pub next_look: Duration,
}

pub struct History {
    pub root: PathBuf,
    pub store: Store,
    pub(super) folder: Folder,
    _in_use: File,
    watcher: Option<Watcher>,
    /// The paths that must be looked at, besides those that the watcher names.
    suspects: Suspects,
    /// The latest change whose owner this process has decided.
    decided: Id,
    /// The large files that each session has written and that are not stored yet.
    put_off: HashMap<String, Vec<PathBuf>>,
    tidied_at: i64,
    /// Whether all history had reached its limit when it was last tidied.
    pub is_full: bool,
    /// The files that could not be stored, for want of room.
    pub without_room: BTreeSet<PathBuf>,
    /// The left-out directories in which something has changed.
    pub left_out: BTreeSet<PathBuf>,
    /// What entries have claimed, for whoever reports it.
    pub claimed: Vec<Change>,
}

impl History {
    /// Opens or begins the history of `root`. With `watches`, later changes are learnt from the kernel where possible.
    pub fn open(folder: Folder, root: PathBuf, watches: bool) -> Result<Self> {
        let place = folder.place_of(&root);
        let open = || {
            fs::create_dir_all(&place)?;
            let name = place.join(IN_USE);
            if !name.exists() {
                fs::write(&name, root.as_os_str().as_encoded_bytes())?;
            }
            let in_use = File::open(name)?;
            in_use.lock_shared()?;
            anyhow::Ok((in_use, Store::open(&place.join(DATABASE))?))
        };
        let (in_use, store) = open().with_context(|| place.display().to_string())?;
        Ok(Self {
            root,
            decided: store.latest_change()?,
            store,
            folder,
            _in_use: in_use,
            watcher: watches.then(Watcher::new).flatten(),
            suspects: Suspects::everything(),
            put_off: HashMap::new(),
            tidied_at: 0,
            is_full: false,
            without_room: BTreeSet::new(),
            left_out: BTreeSet::new(),
            claimed: Vec::new(),
        })
    }

    /// Opens the history of `directory`, or of the nearest one above it that has one.
    pub fn find(folder: Folder, directory: &Path) -> Result<Option<Self>> {
        let mut places = directory.ancestors();
        let Some(root) = places.find(|it| folder.place_of(it).join(DATABASE).exists()) else {
            return Ok(None);
        };
        let mut history = Self::open(folder, root.to_owned(), false)?;
        history.tidy()?;
        // A live process records its own changes, so the files are looked at only if one has been killed.
        if !history.dead_writers()?.is_empty() {
            history.update(Urgency::Usual)?;
        }
        Ok(Some(history))
    }

    pub fn has_files(&self) -> Result<bool> {
        is_recorded(&self.store)
    }

    /// Stores all that has changed. Returns whether there are changes whose owner is undecided.
    pub fn update(&mut self, urgency: Urgency) -> Result<bool> {
        let dead = self.dead_writers()?;
        let mut suspects = std::mem::take(&mut self.suspects);
        match &mut self.watcher {
            Some(watcher) => suspects.extend(watcher.take()),
            None => suspects = Suspects::everything(),
        }
        suspects.extend(self.without_room.iter().map(|path| (path.clone(), false)));
        self.without_room.clear();
        self.scan(&suspects, urgency)?;
        for (process, writer) in dead {
            self.store.atomically(|| {
                if let Some(entry) = writer.entry {
                    self.claim(writer.since, |it| writer.has_made(it), || Ok(entry))?;
                }
                let record = Record::between_calls(UNCERTAIN, &writer.session);
                let uncertain = || self.store.add_entry(&record, writer.since);
                self.claim(writer.since, |it| writer.may_have_made(it), uncertain)?;
                self.store.set_writer(process, None::<&Writer>)
            })?;
        }
        Ok(self.store.latest_change()? > self.decided)
    }

    /// Stores what sandboxes have written, and decides who owns each change since the last time. Each of `authors` has
    /// what one session wrote, and whether a job or a background process may have been running meanwhile.
    pub fn settle(&mut self, mut authors: Vec<(Written, Doing)>, urgency: Urgency) -> Result<()> {
        let seen_before = self.store.latest_change()?;
        let mut suspects = Suspects::default();
        for (written, doing) in &mut authors {
            written.add(&self.put_off.remove(&doing.session).unwrap_or_default());
            suspects.extend(written.suspects());
        }
        let put_off = self.scan(&suspects, urgency)?;
        let is_all_reported = authors.iter().all(|(written, _)| !written.has_others);
        if !is_all_reported {
            self.update(urgency)?;
        }
        // A change that no guard has explained goes to a call if there is one, and only otherwise is uncertain.
        authors.sort_by_key(|(written, doing)| (written.has_others, doing.entry.is_none()));
        let mut claimed = Vec::new();
        self.store.atomically(|| {
            authors.iter().try_for_each(|(written, doing)| {
                let owner = |tool| {
                    doing.entry.map_or_else(|| self.entry_between_calls(tool, &doing.session), Ok)
                };
                let is_its = |it: &Recorded| {
                    written.covers(&it.change.path) || written.has_others && doing.entry.is_some()
                };
                claimed.extend(self.claim(self.decided, is_its, || owner(BACKGROUND))?);
                self.claim(
                    self.decided,
                    |_| written.has_others && doing.is_busy,
                    || owner(UNCERTAIN),
                )
                .map(drop)
            })
        })?;
        self.claimed.extend(claimed);
        // Code's file that has been put off may not be reported again.
        for (written, doing) in authors {
            self.put_off.insert(
                doing.session,
                put_off.iter().filter(|path| written.covers(path)).cloned().collect(),
            );
        }
        self.put_off.retain(|_, paths| !paths.is_empty());
        // What this scan has found unreported may have been written since the report, and so be in the next.
        let found = self.store.changes_after(seen_before)?;
        let decided = found.iter().take_while(|it| it.entry.is_some() || !is_all_reported).last();
        self.decided = decided.map_or(seen_before, |it| it.id);
        Ok(())
    }

    /// Adds the entry of a call that is about to begin.
    pub fn begin(&self, record: &Record) -> Result<Id> {
        self.store.add_entry(record, self.decided)
    }

    /// Stores what this process is `doing`, for the next one to find if it is killed.
    pub fn announce(&self, doing: &Doing, plan: Option<Plan>) -> Result<()> {
        let writer = Writer {
            entry: doing.entry,
            session: doing.session.clone(),
            since: self.decided,
            until: now() + millis(doing.next_look).cast_signed(),
            plan,
        };
        self.store.set_writer(
            std::process::id(),
            (doing.entry.is_some() || doing.is_busy).then_some(&writer),
        )
    }

    /// Whether `entry` is under way in a process that is alive.
    pub fn is_running(&self, entry: Id) -> Result<bool> {
        let writers = self.store.writers::<Writer>()?;
        Ok(writers
            .iter()
            .any(|(process, writer)| writer.entry == Some(entry) && !writer.has_died(*process)))
    }

    /// Deletes what has expired, here and in other histories, at most once an hour.
    pub fn tidy(&mut self) -> Result<()> {
        if now() - self.tidied_at < TIDY_EVERY {
            return Ok(());
        }
        self.tidied_at = now();
        self.folder.sweep();
        self.store.atomically(|| self.store.forget_before(now() - millis(LIFE).cast_signed()))?;
        self.is_full = self.folder.room_within_limit() == 0;
        Ok(())
    }

    /// Takes all changes so far for the user's, does `work`, and gives `entry` the changes that `plan` explains.
    pub(super) fn carry_out(
        &mut self,
        plan: &Plan,
        entry: Id,
        work: impl FnOnce(&Self),
    ) -> Result<()> {
        self.decided = self.store.latest_change()?;
        self.announce(&Doing { entry: Some(entry), ..Doing::default() }, Some(plan.clone()))?;
        work(self);
        self.update(Urgency::BeforeUndo)?;
        let claimed = self.store.atomically(|| {
            self.claim(self.decided, |it| plan.explains(&it.change), || Ok(entry))
        })?;
        self.claimed.extend(claimed);
        self.decided = self.store.latest_change()?;
        Ok(())
    }

    /// Stores what has changed among `suspects`, and returns the files that it has put off.
    fn scan(&mut self, suspects: &Suspects, urgency: Urgency) -> Result<Vec<PathBuf>> {
        if suspects.is_empty() {
            return Ok(Vec::new());
        }
        // If this scan fails, the next must not rely on what the watcher has said.
        let waiting = std::mem::replace(&mut self.suspects, Suspects::everything());
        let limits = Limits {
            max_file: self.folder.max_file,
            max_now: if urgency == Urgency::InPassing { MAX_FILE_IN_PASSING } else { u64::MAX },
            room: if urgency == Urgency::BeforeUndo { u64::MAX } else { self.folder.room()? },
        };
        let tree = Tree::open(&self.root)?;
        let leftovers = self.store.atomically(|| {
            Scan::new(&self.store, &tree, &mut self.watcher, limits)?.run(suspects)
        })?;
        self.suspects = waiting;
        self.suspects.extend(leftovers.put_off.iter().map(|path| (path.clone(), false)));
        self.without_room.extend(leftovers.without_room);
        self.left_out.extend(leftovers.left_out);
        Ok(leftovers.put_off)
    }

    /// Gives `owner` each unclaimed change after `since` that `is_its` accepts. `owner` is asked only if there is one.
    fn claim(
        &self,
        since: Id,
        is_its: impl Fn(&Recorded) -> bool,
        owner: impl FnOnce() -> Result<Id>,
    ) -> Result<Vec<Change>> {
        let mut changes = self.store.changes_after(since)?;
        changes.retain(|it| it.entry.is_none() && is_its(it));
        if !changes.is_empty() {
            let entry = owner()?;
            changes.iter().try_for_each(|it| self.store.claim(it.id, entry))?;
        }
        Ok(changes.into_iter().map(|it| it.change).collect())
    }

    /// The latest entry if it is of `tool`, so that one entry holds all that happens between two calls. Otherwise a new one.
    fn entry_between_calls(&self, tool: &str, session: &str) -> Result<Id> {
        let latest = self
            .store
            .entry_up_to(Id::MAX)?
            .filter(|it| it.record.tool == tool && it.record.session == session);
        latest
            .map_or_else(|| self.begin(&Record::between_calls(tool, session)), |entry| Ok(entry.id))
    }

    fn dead_writers(&self) -> Result<Vec<(u32, Writer)>> {
        let mut writers = self.store.writers::<Writer>()?;
        writers.retain(|(process, writer)| {
            *process != std::process::id() && writer.has_died(*process)
        });
        Ok(writers)
    }
}
