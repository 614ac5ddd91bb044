//! The histories that one shim writes to, and what its results say of them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use sandbridge_protocol::guest::WORKSPACE;
use sandbridge_protocol::{Changes, Notice, NoticeKind, Uuid};
use sandbridge_service::settings::name;

use super::claims::Written;
use super::directory::{Doing, History, Urgency};
use super::folder::Folder;
use super::record::Record;
use super::reports::BySession;
use super::state::{State, joined};
use super::store::Id;
use super::summary::summary;
use super::undo::{Selection, last_checkpoint, take_back};

/// The most paths in one list of a result.
const MAX_LISTED: usize = 15;

/// One directory's history, as a shim uses it.
struct Directory {
    history: History,
    /// Whether code can write the directory. Otherwise only calls are recorded there.
    is_writable: bool,
    is_workspace: bool,
    /// The calls that are under way, oldest first.
    calls: Vec<RunningCall>,
    /// The paths that are not stored, and that the model has been told of.
    told: HashSet<PathBuf>,
    /// The unstored paths that code has made itself, so that nothing of the user's is lost with them.
    made_by_code: HashSet<PathBuf>,
}

struct RunningCall {
    id: Uuid,
    session: String,
    entry: Id,
}

pub struct Histories {
    all: Vec<Directory>,
    /// The session of the latest call.
    session: String,
    /// Whether a job or a background process was running, when sandboxes last reported.
    is_busy: bool,
    /// How soon the sandboxes will be asked again, while anything is running.
    pub next_look: Duration,
}

/// What a result gains from the histories.
#[derive(Default)]
pub struct Report {
    pub changes: Option<Changes>,
    pub notices: Vec<Notice>,
}

impl Histories {
    /// Calls are recorded in each of the `writable` directories and, if there is no `workspace`, in `started_in`.
    pub fn open(
        folder: &Folder,
        writable: &[PathBuf],
        workspace: Option<&Path>,
        started_in: &Path,
        watches: bool,
    ) -> Result<Self> {
        let own =
            Some(started_in.to_owned()).filter(|it| workspace.is_none() && !writable.contains(it));
        let open = |root: &PathBuf| {
            let is_writable = writable.contains(root);
            let history = History::open(folder.clone(), root.clone(), watches && is_writable)?;
            Ok(Directory {
                history,
                is_writable,
                is_workspace: Some(&**root) == workspace,
                calls: Vec::new(),
                told: HashSet::new(),
                made_by_code: HashSet::new(),
            })
        };
        let all = writable.iter().chain(&own).map(open).collect::<Result<_>>()?;
        Ok(Self { all, session: String::new(), is_busy: false, next_look: Duration::ZERO })
    }

    pub fn is_anything_running(&self) -> bool {
        self.is_busy || self.all.iter().any(|it| !it.calls.is_empty())
    }

    /// Stores all that has changed. Returns whether the sandboxes must be asked which of it is theirs.
    pub fn update(&mut self, urgency: Urgency) -> Result<bool> {
        let mut has_undecided = false;
        for Directory { history, calls, .. } in self.all.iter_mut().filter(|it| it.is_writable) {
            let earlier = history.left_out.clone();
            has_undecided |=
                history.update(urgency).with_context(|| history.root.display().to_string())?;
            // Between calls, a change in a left-out directory is the user's, unless a sandbox reports it.
            if calls.is_empty() {
                history.left_out = earlier;
            }
        }
        Ok(has_undecided)
    }

    /// Stores what each session has reported. That goes to its latest call that is under way, if it has one.
    pub fn settle(&mut self, writes: &BySession, urgency: Urgency) -> Result<()> {
        let was_busy = std::mem::replace(&mut self.is_busy, writes.values().any(|it| it.is_busy));
        for Directory { history, is_workspace, calls, .. } in
            self.all.iter_mut().filter(|it| it.is_writable)
        {
            let names: Vec<_> = std::iter::once(&*history.root)
                .chain(is_workspace.then_some(Path::new(WORKSPACE)))
                .collect();
            let authors = writes.iter().map(|(session, writes)| {
                let entry =
                    calls.iter().rfind(|call| call.session == *session).map(|call| call.entry);
                (
                    Written::of(writes, &names),
                    Doing {
                        entry,
                        session: session.clone(),
                        is_busy: was_busy,
                        ..Doing::default()
                    },
                )
            });
            history
                .settle(authors.collect(), urgency)
                .with_context(|| history.root.display().to_string())?;
        }
        Ok(())
    }

    /// Adds the entry of a call. The first time that a file cannot be stored, it fails instead, so that nothing runs unawares.
    pub fn begin(&mut self, call: Uuid, record: &Record) -> Result<()> {
        for Directory { history, told, .. } in &mut self.all {
            let untold =
                history.without_room.iter().filter(|path| told.insert((*path).clone())).count();
            if untold > 0 {
                bail!(
                    "there is no room for {} of the files in {}: the disk is nearly full, or history has reached {}. \
                     If the user accepts that changes to those cannot be undone, repeat the call",
                    history.without_room.len(),
                    history.root.display(),
                    name("max_kept_size"),
                );
            }
        }
        self.session.clone_from(&record.session);
        for Directory { history, calls, .. } in &mut self.all {
            history.tidy()?;
            calls.push(RunningCall {
                id: call,
                session: record.session.clone(),
                entry: history.begin(record)?,
            });
        }
        self.announce()
    }

    /// Stores what `call` has written, and completes its entry. With `restores`, it also takes back what the session
    /// has changed since its checkpoint.
    pub fn end(
        &mut self,
        call: Uuid,
        record: &Record,
        writes: &BySession,
        restores: bool,
    ) -> Result<Report> {
        for Directory { calls, .. } in &mut self.all {
            calls.sort_by_key(|it| it.id == call);
        }
        let settled = self.settle(writes, Urgency::Usual);
        let entries: Vec<_> =
            self.all.iter_mut().map(|it| it.calls.pop_if(|it| it.id == call)).collect();
        settled?;
        let mut report = Report::default();
        for (directory, RunningCall { entry, .. }) in self
            .all
            .iter_mut()
            .zip(entries)
            .filter_map(|(directory, call)| Some((directory, call?)))
        {
            if restores && directory.is_writable {
                report.notices.extend(directory.restore(&record.session, entry)?);
            }
            directory.history.store.end_entry(
                entry,
                &record.shortened(directory.history.is_full),
                None,
            )?;
            directory.add_to(&mut report);
        }
        self.announce().map(|()| report)
    }

    /// Stores what is running, in case this process is killed.
    pub fn announce(&mut self) -> Result<()> {
        self.all.iter().filter(|it| it.is_writable).try_for_each(
            |Directory { history, calls, .. }| {
                let entry = calls.last().map(|call| call.entry);
                history.announce(
                    &Doing {
                        entry,
                        session: self.session.clone(),
                        is_busy: self.is_busy,
                        next_look: self.next_look,
                    },
                    None,
                )
            },
        )
    }
}

impl Directory {
    fn restore(&mut self, session: &str, entry: Id) -> Result<Option<Notice>> {
        let root = self.history.root.display().to_string();
        let Some(first) = last_checkpoint(&self.history.store, session)? else {
            let message = format!(
                "The files in {root} were not restored: its history does not have that checkpoint."
            );
            return Ok(Some(Notice::new(NoticeKind::StateLost, message)));
        };
        let selection =
            Selection { first, session: Some(session.to_owned()), includes_users: false };
        let remarks = take_back(&mut self.history, &selection, entry)?;
        let paths = listed(remarks.into_keys().map(|path| self.prefix().join(path)));
        let message = format!(
            "These were not simply put back, since somebody else has changed them or history has no copy: {paths}."
        );
        Ok((!paths.is_empty()).then(|| Notice::new(NoticeKind::StateLost, message)))
    }

    fn add_to(&mut self, report: &mut Report) {
        let claimed = joined(std::mem::take(&mut self.history.claimed));
        if !claimed.is_empty() {
            let Changes { added, modified, deleted } = summary(&claimed, self.prefix(), MAX_LISTED);
            let all = report.changes.get_or_insert_default();
            all.added.extend(added);
            all.modified.extend(modified);
            all.deleted.extend(deleted);
        }
        // A loss is always told, and a change within is told once, since installs and builds go on all the time.
        let is_unstored = |state: &Option<State>| state.as_ref().is_some_and(|it| !it.is_stored());
        let made = claimed.iter().filter(|it| it.before.is_none() && is_unstored(&it.after));
        self.made_by_code.extend(made.map(|it| it.path.clone()));
        let mut paths = std::mem::take(&mut self.history.left_out);
        paths.retain(|path| self.told.insert(path.clone()));
        paths.extend(claimed.into_iter().filter(|it| is_unstored(&it.before)).map(|it| it.path));
        paths.retain(|path| !self.made_by_code.contains(path));
        if !paths.is_empty() {
            let message = format!(
                "The changes to {} cannot be undone. History leaves out dependencies, build output, files past {}, and \
                 what it has no room for.",
                listed(paths.into_iter().map(|path| self.prefix().join(path))),
                name("max_file_size"),
            );
            report.notices.push(Notice::new(NoticeKind::NotSaved, message));
        }
    }

    fn prefix(&self) -> &Path {
        if self.is_workspace { Path::new("") } else { &self.history.root }
    }
}

fn listed(paths: impl ExactSizeIterator<Item = PathBuf>) -> String {
    let rest = paths
        .len()
        .checked_sub(MAX_LISTED)
        .filter(|rest| *rest > 0)
        .map(|rest| format!("and {rest} more"));
    let names = paths.take(MAX_LISTED).map(|path| format!("{:?}", path.to_string_lossy()));
    names.chain(rest).collect::<Vec<_>>().join(", ")
}
