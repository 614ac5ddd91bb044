//! Decides whose a change is. Each is the user's until an entry claims it.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use borsh::{BorshDeserialize, BorshSerialize};
use rustix::process::{Pid, test_kill_process};
use sandbridge_protocol::guest::Writes;

use super::state::{Change, State};
use super::store::{Id, Recorded, now};

/// What sandboxes have said that they wrote in one directory.
#[derive(Default)]
pub struct Written {
    paths: HashSet<PathBuf>,
    trees: HashSet<PathBuf>,
    pub has_others: bool,
}

impl Written {
    /// Picks out what is in the directory that sandboxes know by `names`. A guest is not trusted to give plain paths.
    pub fn of(writes: &Writes, names: &[&Path]) -> Self {
        let within = |path: &String| {
            let within = names.iter().find_map(|name| Path::new(path).strip_prefix(name).ok())?;
            let plain: PathBuf = within.components().collect();
            plain
                .iter()
                .all(|name| name != ".." && name != "." && !name.as_bytes().contains(&0))
                .then_some(plain)
        };
        let [paths, trees] =
            [&writes.paths, &writes.trees].map(|all| all.iter().filter_map(within).collect());
        Self { paths, trees, has_others: writes.has_others }
    }

    /// The paths, each with whether it stands for all below it. A name that is not UTF-8 has come altered, so all
    /// that is beside it is included.
    pub fn suspects(&self) -> impl Iterator<Item = (PathBuf, bool)> {
        let all = self
            .paths
            .iter()
            .map(|path| (path, false))
            .chain(self.trees.iter().map(|path| (path, true)));
        all.map(|(path, is_deep)| {
            let is_exact =
                |name: &&OsStr| !name.to_string_lossy().contains(char::REPLACEMENT_CHARACTER);
            let exact: PathBuf = path.iter().take_while(is_exact).collect();
            let is_deep = is_deep || exact != *path;
            (exact, is_deep)
        })
    }

    pub fn add(&mut self, paths: &[PathBuf]) {
        self.paths.extend(paths.iter().map(|path| PathBuf::from(&*path.to_string_lossy())));
    }

    pub fn covers(&self, path: &Path) -> bool {
        let path = PathBuf::from(&*path.to_string_lossy());
        self.paths.contains(&path) || path.ancestors().any(|ancestor| self.trees.contains(ancestor))
    }
}

/// A process whose sandboxes or undo may be changing files. It is stored so that, if the process is killed, the next
/// one can give those changes to their entry.
#[derive(Clone, Default, BorshSerialize, BorshDeserialize)]
pub struct Writer {
    /// The entry that is under way. It is `None` if only a job or a background process is running.
    pub entry: Option<Id>,
    pub session: String,
    /// The latest change whose owner has been decided.
    pub since: Id,
    /// A time by which the process will have written this again, if it is alive.
    pub until: i64,
    pub plan: Option<Plan>,
}

impl Writer {
    /// How long after `until` a process of this id is taken to be another one.
    const LONGEST_SILENCE: i64 = 3_600_000;

    pub fn has_died(&self, process: u32) -> bool {
        let is_there =
            Pid::from_raw(process.cast_signed()).is_some_and(|it| test_kill_process(it).is_ok());
        !is_there || now() > self.until + Self::LONGEST_SILENCE
    }

    pub fn has_made(&self, recorded: &Recorded) -> bool {
        self.plan
            .as_ref()
            .map_or(recorded.made_at <= self.until, |plan| plan.explains(&recorded.change))
    }

    /// This includes every deletion, since one may be older than the time that is stored for it.
    pub fn may_have_made(&self, recorded: &Recorded) -> bool {
        self.has_made(recorded) || self.plan.is_none() && recorded.change.after.is_none()
    }
}

/// What an undo is about to do.
#[derive(Clone, Default, BorshSerialize, BorshDeserialize)]
pub struct Plan {
    /// The state that each path is to have.
    pub targets: BTreeMap<Vec<u8>, Option<State>>,
    /// The paths that are being made readable, so that what they hold comes into view.
    pub opened: Vec<Vec<u8>>,
}

impl Plan {
    /// Whether `change` is a step of the plan. A path that changes its kind is absent for a moment, and a directory
    /// gets its mode last.
    pub fn explains(&self, change: &Change) -> bool {
        let is_on_the_way = |target: &Option<State>| {
            change.after == *target || change.after.as_ref().is_none_or(State::is_directory)
        };
        self.targets.get(change.path.as_os_str().as_bytes()).is_some_and(is_on_the_way)
            || self.opened.iter().any(|opened| change.path.starts_with(OsStr::from_bytes(opened)))
    }
}
