//! Packs a directory of the user's as a tar archive: what Git would show, less keys and untracked hidden files.
//!
//! Each entry is opened through its open parent, since code may be swapping a directory for a link at that moment.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use rustix::fs::{AtFlags, CWD, Dir, FileType};
use sandbridge_guest::dir_tree::link_stays_inside;
use tar::{EntryType, Header};

use super::allowed::Allowed;
use crate::git::{Checkout, Tracked, open_planted, read_planted};
use crate::settings::Grants;

const MAX_DEPTH: usize = 100;
/// The most bytes of ignore rules that may apply in one directory, counting those from above it.
const MAX_RULES: u64 = 512 << 10;

/// How many entries were left out of an archive, for each reason. A directory counts as one.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct LeftOut {
    pub ignored: u64,
    pub hidden: u64,
    /// Pipes, devices, and links that lead outside.
    pub special: u64,
    /// The files that are named like keys, relative to the packed directory.
    pub keys: Vec<PathBuf>,
}

/// Why an entry is left out, unless Git tracks it.
#[derive(Clone, Copy)]
enum ExcludeReason {
    Ignored,
    Hidden,
}

/// The user's settings that decide what is packed.
pub struct UsersSettings {
    /// The ignore rules that apply to all the user's repositories.
    pub rules: String,
    pub grants: Grants,
    pub allowed: Allowed,
}

/// Packs `directory`, whose real path is `real`, into `archive`, and returns what was left out.
/// It fails with [`io::ErrorKind::FileTooLarge`] once `archive` would pass `limit`.
pub fn pack(
    directory: &File,
    real: &Path,
    users: &UsersSettings,
    mut archive: &File,
    limit: u64,
) -> io::Result<LeftOut> {
    let builder = tar::Builder::new(BufWriter::with_capacity(256 << 10, archive));
    let mut packer =
        Packer { builder, top: real, users, room: limit, left_out: LeftOut::default() };
    let mut scope = Scope::new(Checkout::around(real).as_ref(), real, users)?;
    let above: Vec<_> =
        real.ancestors().skip(1).take_while(|up| up.starts_with(&scope.root)).collect();
    for up in above.into_iter().rev() {
        scope.add_rules(up, read_planted(CWD, &up.join(".gitignore"), MAX_RULES))?;
    }
    packer.add_directory(directory, real, &mut scope, None)?;
    packer.builder.into_inner()?.into_inner()?;
    let left_out = packer.left_out;
    archive.rewind().map(|()| left_out)
}

/// Which files one repository tracks and ignores.
struct Scope {
    root: PathBuf,
    tracked: Tracked,
    /// The sets of ignore rules, each with the length of its text. Later ones win.
    rules: Vec<(Gitignore, u64)>,
}

impl Scope {
    fn new(
        checkout: Option<&Checkout>,
        otherwise: &Path,
        users: &UsersSettings,
    ) -> io::Result<Self> {
        let root = checkout.map_or(otherwise, |checkout| &checkout.root);
        let tracked = checkout
            .map(|checkout| Tracked::of(checkout, |path| users.grants.exposes(path)))
            .unwrap_or_default();
        let mut scope = Self { root: root.to_owned(), tracked, rules: Vec::new() };
        let own_rules =
            checkout.and_then(Checkout::shared_directory).map(|git| git.join("info/exclude"));
        scope.add_rules(root, Some(users.rules.clone().into()))?;
        scope.add_rules(root, own_rules.and_then(|file| read_planted(CWD, &file, MAX_RULES)))?;
        Ok(scope)
    }

    fn add_rules(&mut self, directory: &Path, text: Option<Vec<u8>>) -> io::Result<()> {
        let Some(text) = text else { return Ok(()) };
        let length = text.len() as u64;
        let mut builder = GitignoreBuilder::new(directory);
        if self.rules.iter().map(|(_, length)| length).sum::<u64>() + length >= MAX_RULES {
            return Err(io::Error::other("its .gitignore files are too large"));
        }
        for line in String::from_utf8_lossy(&text).trim_start_matches('\u{feff}').lines() {
            // A line that is not a valid pattern is skipped, as Git skips it.
            let _ = builder.add_line(None, line);
        }
        self.rules.push((builder.build().map_err(io::Error::other)?, length));
        Ok(())
    }

    fn ignores(&self, path: &Path, is_directory: bool) -> bool {
        let mut verdicts =
            self.rules.iter().rev().map(|(rules, _)| rules.matched(path, is_directory));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }

    fn tracks(&self, path: &Path) -> bool {
        path.strip_prefix(&self.root).is_ok_and(|path| self.tracked.has(path))
    }
}

struct Packer<'a> {
    builder: tar::Builder<BufWriter<&'a File>>,
    top: &'a Path,
    users: &'a UsersSettings,
    room: u64,
    left_out: LeftOut,
}

impl Packer<'_> {
    /// Adds a directory's entries to the archive. If the directory is `excluded`, so is all that is in it.
    fn add_directory(
        &mut self,
        directory: &File,
        path: &Path,
        scope: &mut Scope,
        excluded: Option<ExcludeReason>,
    ) -> io::Result<()> {
        let outer_rules = scope.rules.len();
        scope.add_rules(path, read_planted(directory, ".gitignore".as_ref(), MAX_RULES))?;
        for entry in Dir::read_from(directory)? {
            let entry = entry?;
            let name = entry.file_name().to_bytes();
            if [&b"."[..], b"..", b".git"].contains(&name) {
                continue;
            }
            let kind = match entry.file_type() {
                FileType::Unknown => FileType::from_raw_mode(
                    rustix::fs::statat(directory, entry.file_name(), AtFlags::SYMLINK_NOFOLLOW)?
                        .st_mode,
                ),
                kind => kind,
            };
            let path = path.join(OsStr::from_bytes(name));
            let is_ignored = scope.ignores(&path, kind == FileType::Directory);
            let excluded = (is_ignored.then_some(ExcludeReason::Ignored).or(excluded))
                .or(name.starts_with(b".").then_some(ExcludeReason::Hidden));
            match excluded.filter(|_| !scope.tracks(&path)) {
                None => self.add(directory, &path, kind, scope, excluded)?,
                Some(ExcludeReason::Ignored) => self.left_out.ignored += 1,
                Some(ExcludeReason::Hidden) => self.left_out.hidden += 1,
            }
        }
        scope.rules.truncate(outer_rules);
        Ok(())
    }

    fn add(
        &mut self,
        parent: &File,
        path: &Path,
        kind: FileType,
        scope: &mut Scope,
        excluded: Option<ExcludeReason>,
    ) -> io::Result<()> {
        let name = Path::new(path.file_name().unwrap_or_default());
        let within = path.strip_prefix(self.top).unwrap_or(path);
        let about = |error: io::Error| {
            io::Error::new(error.kind(), format!("{}: {error}", within.display()))
        };
        match kind {
            FileType::RegularFile if self.users.allowed.keeps_back(path) => {
                self.left_out.keys.push(within.to_owned());
                Ok(())
            }
            FileType::RegularFile => open_planted(parent, name)
                .and_then(|file| self.add_file(&file, within))
                .map_err(about),
            FileType::Directory if within.iter().count() > MAX_DEPTH => {
                Err(io::Error::other(format!("it is more than {MAX_DEPTH} directories deep")))
            }
            FileType::Directory => {
                let directory = open_planted(parent, name).map_err(about)?;
                let mut header = self.header(EntryType::Directory, 0)?;
                self.builder.append_data(&mut header, within, io::empty())?;
                match Checkout::at(path) {
                    Some(inner) => {
                        let mut scope = Scope::new(Some(&inner), path, self.users)?;
                        self.add_directory(&directory, path, &mut scope, None)
                    }
                    None => self.add_directory(&directory, path, scope, excluded),
                }
            }
            _ => {
                let target = rustix::fs::readlinkat(parent, name, Vec::new()).ok();
                let target =
                    target.as_ref().map(|target| Path::new(OsStr::from_bytes(target.to_bytes())));
                let Some(target) = target.filter(|target| link_stays_inside(within, target)) else {
                    self.left_out.special += 1;
                    return Ok(());
                };
                let mut header = self.header(EntryType::Symlink, 0)?;
                self.builder.append_link(&mut header, within, target)
            }
        }
    }

    fn add_file(&mut self, file: &File, within: &Path) -> io::Result<()> {
        let found = file.metadata()?;
        let mut header = self.header(EntryType::Regular, found.len())?;
        header.set_mode(found.mode() & 0o777);
        header.set_mtime(found.mtime().try_into().unwrap_or(0));
        let mut content = file.take(found.len());
        self.builder.append_data(&mut header, within, &mut content)?;
        if content.limit() > 0 {
            Err(io::Error::other("it changed while it was read"))
        } else {
            Ok(())
        }
    }

    fn header(&mut self, kind: EntryType, size: u64) -> io::Result<Header> {
        let mut header = Header::new_gnu();
        let needed = size.saturating_add(header.as_bytes().len() as u64);
        self.room = self.room.checked_sub(needed).ok_or(io::ErrorKind::FileTooLarge)?;
        header.set_entry_type(kind);
        header.set_size(size);
        header.set_mode(0o755);
        Ok(header)
    }
}
