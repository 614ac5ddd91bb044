//! One directory's history on disk: an SQLite database, which several processes can share and no kill can break.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use borsh::{BorshDeserialize, BorshSerialize};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, Params, Row, params};
use sha2::{Digest, Sha256};

use super::record::Record;
use super::state::{Change, Hash, Stamp, State};

const SCHEMA: &str = "
    PRAGMA auto_vacuum = FULL;
    PRAGMA journal_mode = WAL;
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS entries (
        id INTEGER PRIMARY KEY AUTOINCREMENT, time INTEGER, since INTEGER, undoes INTEGER, record TEXT);
    CREATE TABLE IF NOT EXISTS changes (
        id INTEGER PRIMARY KEY AUTOINCREMENT, entry INTEGER, time INTEGER, made_at INTEGER, path BLOB, states BLOB);
    CREATE INDEX IF NOT EXISTS changes_by_entry ON changes (entry);
    CREATE INDEX IF NOT EXISTS changes_by_path ON changes (path);
    CREATE TABLE IF NOT EXISTS files (directory BLOB, name BLOB, known BLOB, PRIMARY KEY (directory, name)) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS contents (hash BLOB UNIQUE, data BLOB);
    CREATE TABLE IF NOT EXISTS writers (process INTEGER PRIMARY KEY, writer BLOB);
    PRAGMA user_version = 1;
    COMMIT";
/// How long to wait for another process, which may be making the first recording of a large directory.
const LOCK_TIMEOUT: Duration = Duration::from_mins(10);

/// The number of an entry, or of a change. Later ones are larger.
pub type Id = i64;

/// A call, an undo, or what happened in the background.
pub struct Entry {
    pub id: Id,
    /// When it began, in milliseconds since the Unix epoch.
    pub time: i64,
    /// The latest change before it.
    pub since: Id,
    /// For an undo that has finished, the first entry that it took back.
    pub undoes: Option<Id>,
    pub record: Record,
}

/// What a path held when it was last looked at.
#[derive(Clone, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Known {
    pub state: State,
    /// It is `None` if the file must be read again in any case.
    pub stamp: Option<Stamp>,
}

/// A change as it is stored.
pub struct Recorded {
    pub id: Id,
    /// It is `None` for a change of the user's. Every change begins so, until an entry claims it.
    pub entry: Option<Id>,
    /// When the file was changed, in milliseconds since the Unix epoch, or 0 for a deletion.
    pub made_at: i64,
    pub change: Change,
}

pub struct Store(Connection);

impl Store {
    pub fn open(file: &Path) -> Result<Self> {
        let connection = Connection::open(file)?;
        connection.busy_timeout(LOCK_TIMEOUT)?;
        connection.set_prepared_statement_cache_capacity(32);
        // Otherwise every `sandbridge run` would wait for the disk as it exits.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        connection
            .execute_batch("PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 4000000")?;
        if connection.pragma_query_value(None, "user_version", |row| row.get::<_, i64>(0))? == 0 {
            // SQLite does not wait for another process that is changing the journal's mode.
            let lock = std::fs::File::open(file.with_file_name(""))?;
            lock.lock()?;
            connection.execute_batch(SCHEMA)?;
        }
        Ok(Self(connection))
    }

    /// Makes each later commit outlast a power cut, and not only a kill.
    pub fn wait_for_disk(&self) -> Result<()> {
        Ok(self.0.execute_batch("PRAGMA synchronous = FULL")?)
    }

    /// Does `work` while no other process writes. All of it is stored or, if it fails, none since its last [`Self::commit`].
    pub fn atomically<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.run("BEGIN IMMEDIATE", [])?;
        let done = work().and_then(|done| self.run("COMMIT", []).map(|()| done));
        // This fails if SQLite has rolled back already, as it does on a full disk.
        done.inspect_err(|_| drop(self.run("ROLLBACK", [])))
    }

    /// Stores the work so far, within [`Self::atomically`]. Another process may write before this returns.
    pub fn commit(&self) -> Result<()> {
        Ok(self.0.execute_batch("COMMIT; BEGIN IMMEDIATE")?)
    }

    pub fn known(&self, path: &Path) -> Result<Option<Known>> {
        let sql = "SELECT known FROM files WHERE directory = ? AND name = ?";
        Ok(self.rows(sql, key(path), |row| decoded(row, 0))?.pop())
    }

    pub fn known_in(&self, directory: &Path) -> Result<HashMap<OsString, Known>> {
        let sql = "SELECT name, known FROM files WHERE directory = ? AND name != x''";
        let rows = self.rows(sql, [bytes(directory)], |row| {
            Ok((OsString::from_vec(row.get(0)?), decoded(row, 1)?))
        })?;
        Ok(rows.into_iter().collect())
    }

    pub fn set_known(&self, path: &Path, known: Option<&Known>) -> Result<()> {
        let [directory, name] = key(path);
        match known {
            Some(known) => self.run(
                "REPLACE INTO files VALUES (?, ?, ?)",
                params![directory, name, borsh::to_vec(known)?],
            ),
            None => {
                self.run("DELETE FROM files WHERE directory = ? AND name = ?", [directory, name])
            }
        }
    }

    pub fn add_content(&self, content: &[u8]) -> Result<Hash> {
        let hash = Sha256::digest(content).into();
        if self.rows("SELECT 1 FROM contents WHERE hash = ?", [hash], |_| Ok(()))?.is_empty() {
            self.run(
                "INSERT INTO contents VALUES (?, ?)",
                params![hash, lz4_flex::block::compress_prepend_size(content)],
            )?;
        }
        Ok(hash)
    }

    pub fn content(&self, hash: &Hash) -> Result<Vec<u8>> {
        let read =
            |row: &Row| Ok(lz4_flex::block::decompress_size_prepended(row.get_ref(0)?.as_blob()?)?);
        let content = self.rows("SELECT data FROM contents WHERE hash = ?", [hash], read)?.pop();
        let content = content.context("its bytes are missing from the history")?;
        ensure!(*Sha256::digest(&content) == *hash, "its bytes in the history are damaged");
        Ok(content)
    }

    pub fn add_change(&self, change: &Change, made_at: i64) -> Result<()> {
        let states = borsh::to_vec(&(&change.before, &change.after))?;
        let sql = "INSERT INTO changes (time, made_at, path, states) VALUES (?, ?, ?, ?)";
        self.run(sql, params![now(), made_at, bytes(&change.path), states])
    }

    /// If the latest change to `path` ended in `unstored`, makes it end in `stored`, which is the same file.
    pub fn complete_change(&self, path: &Path, unstored: &State, stored: &State) -> Result<()> {
        let sql = "SELECT id, entry, made_at, path, states FROM changes WHERE path = ? ORDER BY id DESC LIMIT 1";
        let latest = self.rows(sql, [bytes(path)], recorded)?.pop();
        let Some(Recorded { id, change, .. }) =
            latest.filter(|it| it.change.after.as_ref() == Some(unstored))
        else {
            return Ok(());
        };
        self.run(
            "UPDATE changes SET states = ? WHERE id = ?",
            params![borsh::to_vec(&(change.before, Some(stored)))?, id],
        )
    }

    pub fn latest_change(&self) -> Result<Id> {
        Ok(self
            .rows("SELECT max(id) FROM changes", [], |row| Ok(row.get::<_, Option<Id>>(0)?))?
            .pop()
            .flatten()
            .unwrap_or(0))
    }

    pub fn changes_after(&self, since: Id) -> Result<Vec<Recorded>> {
        self.rows(
            "SELECT id, entry, made_at, path, states FROM changes WHERE id > ? ORDER BY id",
            [since],
            recorded,
        )
    }

    pub fn changes_of(&self, entry: Id) -> Result<Vec<Change>> {
        let sql =
            "SELECT id, entry, made_at, path, states FROM changes WHERE entry = ? ORDER BY id";
        self.rows(sql, [entry], |row| Ok(recorded(row)?.change))
    }

    pub fn claim(&self, change: Id, entry: Id) -> Result<()> {
        self.run("UPDATE changes SET entry = ? WHERE id = ?", [entry, change])
    }

    /// Adds an entry for what happens after the change `since`.
    pub fn add_entry(&self, record: &Record, since: Id) -> Result<Id> {
        let sql = "INSERT INTO entries (time, since, record) VALUES (?, ?, ?)";
        self.run(sql, params![now(), since, serde_json::to_string(record)?])?;
        Ok(self.0.last_insert_rowid())
    }

    pub fn end_entry(&self, id: Id, record: &Record, undoes: Option<Id>) -> Result<()> {
        self.run(
            "UPDATE entries SET record = ?, undoes = ? WHERE id = ?",
            params![serde_json::to_string(record)?, undoes, id],
        )
    }

    /// The latest entry whose id is at most `id`.
    pub fn entry_up_to(&self, id: Id) -> Result<Option<Entry>> {
        let sql = "SELECT id, time, since, undoes, record FROM entries WHERE id <= ? ORDER BY id DESC LIMIT 1";
        Ok(self.rows(sql, [id], entry)?.pop())
    }

    pub fn entries_from(&self, first: Id) -> Result<Vec<Entry>> {
        self.rows(
            "SELECT id, time, since, undoes, record FROM entries WHERE id >= ? ORDER BY id",
            [first],
            entry,
        )
    }

    pub fn writers<W: BorshDeserialize>(&self) -> Result<Vec<(u32, W)>> {
        self.rows("SELECT process, writer FROM writers", [], |row| {
            Ok((row.get(0)?, decoded(row, 1)?))
        })
    }

    pub fn set_writer(&self, process: u32, writer: Option<&impl BorshSerialize>) -> Result<()> {
        match writer {
            Some(writer) => self.run(
                "REPLACE INTO writers VALUES (?, ?)",
                params![process, borsh::to_vec(writer)?],
            ),
            None => self.run("DELETE FROM writers WHERE process = ?", [process]),
        }
    }

    /// Deletes the entries and changes from before `time`, and the contents that only they needed.
    pub fn forget_before(&self, time: i64) -> Result<()> {
        self.run("DELETE FROM entries WHERE time < ?", [time])?;
        self.run("DELETE FROM changes WHERE time < ?", [time])?;
        if self.0.changes() == 0 {
            return Ok(());
        }
        let known =
            self.rows("SELECT known FROM files", [], |row| Ok(decoded::<Known>(row, 0)?.state))?;
        let changes = self.changes_after(0)?;
        let states = known.iter().chain(changes.iter().flat_map(|it| it.change.states()));
        let needed: HashSet<_> = states
            .filter_map(
                |it| if let State::File { content, .. } = it { Some(content) } else { None },
            )
            .collect();
        let stored =
            self.rows("SELECT hash FROM contents", [], |row| Ok(row.get::<_, Hash>(0)?))?;
        let mut unneeded = stored.iter().filter(|hash| !needed.contains(hash));
        unneeded.try_for_each(|hash| self.run("DELETE FROM contents WHERE hash = ?", [hash]))
    }

    fn run(&self, sql: &str, values: impl Params) -> Result<()> {
        Ok(self.0.prepare_cached(sql)?.execute(values).map(drop)?)
    }

    fn rows<T>(
        &self,
        sql: &str,
        values: impl Params,
        read: impl FnMut(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.0.prepare_cached(sql)?.query_and_then(values, read)?.collect()
    }
}

/// The time in milliseconds since the Unix epoch.
pub fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

pub fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

fn key(path: &Path) -> [&[u8]; 2] {
    [bytes(path.parent().unwrap_or(path)), path.file_name().map_or(&[], OsStr::as_bytes)]
}

fn decoded<T: BorshDeserialize>(row: &Row, column: usize) -> Result<T> {
    Ok(borsh::from_slice(row.get_ref(column)?.as_blob()?)?)
}

fn recorded(row: &Row) -> Result<Recorded> {
    let (before, after) = decoded(row, 4)?;
    let path = PathBuf::from(OsString::from_vec(row.get(3)?));
    Ok(Recorded {
        id: row.get(0)?,
        entry: row.get(1)?,
        made_at: row.get(2)?,
        change: Change { path, before, after },
    })
}

fn entry(row: &Row) -> Result<Entry> {
    let record = serde_json::from_str(row.get_ref(4)?.as_str()?)?;
    Ok(Entry {
        id: row.get(0)?,
        time: row.get(1)?,
        since: row.get(2)?,
        undoes: row.get(3)?,
        record,
    })
}
