//! Which changes to a user's directory are refused. Every path here has its links resolved.

use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use rustix::fs::FileType;
use rustix::io::Errno;
use sandbridge_protocol::guest::protection::{SETTINGS, SETTINGS_SUFFIX};
use sandbridge_protocol::guest::{Protected, Protection, RefusedWrite};

use super::caller::{Entry, path_of};
use super::change::{Change, Failed};
use super::git;
use super::names::{folded, is_in_packages, is_package_directory};

pub struct WriteRules {
    directories: Vec<Directory>,
    allows_git: bool,
}

/// One of the user's directories, with the extra paths that are protected in it.
struct Directory {
    path: PathBuf,
    /// The protected paths, relative to `path` and normalised by `folded`.
    settings: Vec<PathBuf>,
}

impl WriteRules {
    pub fn new(protection: &Protection) -> Self {
        let directories = protection.directories.iter().map(|directory| Directory {
            path: directory.path.clone().into(),
            settings: directory.settings.iter().map(|path| folded(path.as_ref()).into()).collect(),
        });
        Self { directories: directories.collect(), allows_git: protection.allows_git }
    }

    /// Refuses to let `path` use up its disk's last free space, if it is in a user's directory.
    /// Other paths are allowed.
    pub fn check_use_of_last_space(&self, path: &Path) -> Result<(), RefusedWrite> {
        let Some((_, within)) = self.locate(path) else { return Ok(()) };
        Err(refused(within, Protected::FreeSpace))
    }

    pub fn is_users(&self, path: &Path) -> bool {
        self.locate(path).is_some()
    }

    /// Whether a directory of the user's is at `path` or below it.
    /// If that were moved, the rules would not recognise it.
    pub fn holds_directory(&self, path: &Path) -> bool {
        self.directories.iter().any(|directory| directory.path.starts_with(path))
    }

    pub fn check(&self, entry: &Entry, change: Change) -> Result<(), Failed> {
        let path = entry.path()?;
        let Some((directory, within)) = self.locate(&path) else { return Ok(()) };
        let is_open =
            |protected: &Protected| self.allows_git && *protected == Protected::GitHistory;
        match git::protection(entry, within, change)?.filter(|it| !is_open(it)) {
            Some(protected) => Err(refused(within, protected).into()),
            None => Ok(directory.check_settings(within, change)?),
        }
    }

    /// As [`Self::check`], for a file that is known by its descriptor.
    pub fn check_file(&self, file: &OwnedFd, change: Change) -> Result<(), Failed> {
        let path = path_of(file)?;
        if self.locate(&path).is_none() {
            return Ok(());
        }
        match Entry::of(file, &path) {
            Ok(entry) => self.check(&entry, change),
            // The kernel adds this suffix to a removed name.
            // The file was not protected, or code could not have removed it.
            Err(_) if path.as_os_str().as_encoded_bytes().ends_with(b" (deleted)") => Ok(()),
            Err(_) if path_of(file)? != path => Err(Failed::WouldBlock),
            Err(errno) => Err(errno.into()),
        }
    }

    pub fn check_move(&self, from: &Entry, to: &Entry) -> Result<(), Failed> {
        let kind = from.kind().ok_or(Errno::NOENT)?;
        if kind != FileType::Directory {
            self.check(from, Change::Remove)?;
            return self.check(to, Change::Add(kind));
        }
        self.check(from, Change::MoveDirectory)?;
        self.check(to, Change::MoveDirectory)?;
        let from = from.path()?;
        let to = to.path()?;
        let guarded = |path| self.locate(path).filter(|(_, within)| !is_in_packages(*within));
        match (guarded(&from), guarded(&to)) {
            (None, Some((directory, within))) => {
                directory.check_settings_below(within, &from)?;
                // Another sandbox could add settings to the directory after that check.
                // `EXDEV` makes programs copy it instead, so that each file is checked.
                Err(Errno::XDEV.into())
            }
            (Some((directory, within)), None) => directory.check_settings_below(within, &from),
            _ => Ok(()),
        }
    }

    fn locate<'a>(&self, path: &'a Path) -> Option<(&Directory, &'a Path)> {
        let mut directories = self.directories.iter();
        directories
            .find_map(|directory| Some((directory, path.strip_prefix(&directory.path).ok()?)))
    }
}

impl Directory {
    fn check_settings(&self, within: &Path, change: Change) -> Result<(), RefusedWrite> {
        let path = PathBuf::from(folded(within.as_os_str()));
        // Some changes are also refused for the ancestors of a setting.
        // A link or a directory put in an ancestor's place could bring a setting with it, and an unreadable ancestor
        // would hide the setting from the shim when it starts the next sandbox.
        let changes_way = matches!(
            change,
            Change::MoveDirectory | Change::CloseDirectory | Change::Add(FileType::Symlink)
        );
        let is_listed = |setting: &PathBuf| {
            path.starts_with(setting) || changes_way && setting.starts_with(&path)
        };
        let mut names = within.iter().take_while(|name| !is_package_directory(name)).map(folded);
        let is_protected = self.settings.iter().any(is_listed)
            || names.any(|name| SETTINGS.contains(&&*name) || name.ends_with(SETTINGS_SUFFIX));
        if is_protected { Err(refused(within, Protected::Settings)) } else { Ok(()) }
    }

    /// Checks everything in `source`, as if `source` were at `within`.
    fn check_settings_below(&self, within: &Path, source: &Path) -> Result<(), Failed> {
        let mut unvisited = vec![PathBuf::new()];
        while let Some(directory) = unvisited.pop() {
            for entry in source.join(&directory).read_dir().map_err(|_| Errno::ACCESS)? {
                let entry = entry.map_err(|_| Errno::ACCESS)?;
                let path = directory.join(entry.file_name());
                self.check_settings(&within.join(&path), Change::Edit)?;
                unvisited.extend(entry.file_type().is_ok_and(|kind| kind.is_dir()).then_some(path));
            }
        }
        Ok(())
    }
}

fn refused(within: &Path, protected: Protected) -> RefusedWrite {
    RefusedWrite { path: within.display().to_string(), protected }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use sandbridge_protocol::guest::ProtectedDirectory;

    use super::*;

    const NEW_FILE: Change = Change::Add(FileType::RegularFile);

    fn rules(root: &Path, allows_git: bool) -> WriteRules {
        let directory = ProtectedDirectory {
            path: root.display().to_string(),
            settings: vec!["tools/Hooks".into()],
        };
        WriteRules::new(&Protection { directories: vec![directory], allows_git })
    }

    #[test]
    fn each_path_is_refused_for_its_own_reason() {
        use Protected::{GitHistory, GitSettings, NewRepository, Settings};
        let root = tempfile::tempdir().unwrap();
        let script = "git init -q && git init -q --bare .git/modules/library && git init -q --bare store; mkdir half; touch half/HEAD; mkdir -p false/HEAD false/objects false/refs";
        assert!(
            std::process::Command::new("sh")
                .args(["-c", script])
                .current_dir(&root)
                .status()
                .unwrap()
                .success()
        );
        for (path, closed, with_git) in [
            ("src/main.rs", None, None),
            (".gitignore", None, None),
            ("node_modules/a/.vscode/tasks.json", None, None),
            ("tools/other", None, None),
            (".git/index.lock", Some(GitHistory), None),
            (".git/modules/library/refs/heads/a", Some(GitHistory), None),
            ("store/objects/ab/cd", Some(GitHistory), None),
            (".git/refs/heads/alternates", Some(GitHistory), None),
            ("false/logs/config", None, None),
            ("half/other", None, None),
            ("half/Refs", Some(NewRepository), Some(NewRepository)),
            ("false/logs/HEAD", Some(NewRepository), Some(NewRepository)),
            (".git/commondir", Some(GitSettings), Some(GitSettings)),
            (".git/CONFIG", Some(GitSettings), Some(GitSettings)),
            (".git/objects/info/Alternates", Some(GitSettings), Some(GitSettings)),
            (".git/modules/library/config", Some(GitSettings), Some(GitSettings)),
            ("store/hooks/update", Some(GitSettings), Some(GitSettings)),
            ("node_modules/a/.git", Some(NewRepository), Some(NewRepository)),
            ("a/.G\u{200c}it", Some(NewRepository), Some(NewRepository)),
            ("a/HEAD", Some(NewRepository), Some(NewRepository)),
            ("a/b/.V\u{17f}code/tasks.json", Some(Settings), Some(Settings)),
            (".claude/node_modules/a", Some(Settings), Some(Settings)),
            ("a.code-workspace", Some(Settings), Some(Settings)),
            ("tools/hooks/pre-commit", Some(Settings), Some(Settings)),
        ] {
            let whole = root.path().join(path);
            let directory = whole.parent().unwrap();
            let name = whole.file_name().unwrap().to_owned();
            std::fs::create_dir_all(directory).unwrap();
            let entry = Entry { directory: std::fs::File::open(directory).unwrap().into(), name };
            let verdict = |allows_git| match rules(root.path(), allows_git).check(&entry, NEW_FILE)
            {
                Ok(()) => None,
                Err(Failed::Refused(refused)) => Some(refused.protected),
                Err(Failed::System(_) | Failed::WouldBlock) => {
                    panic!("{path} could not be checked")
                }
            };
            assert_eq!([false, true].map(verdict), [closed, with_git], "{path}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn nothing_below_a_setting_is_allowed(
            path in r"((a|\.claude|\.CLAUDE|node_modules|tools|hooks|é)/){1,4}",
            below in "(a|node_modules|objects)",
        ) {
            let rules = rules(Path::new("/absent/project"), true);
            let is_refused = |path: String| rules.directories[0].check_settings(path.as_ref(), NEW_FILE).is_err();
            prop_assert!(!is_refused(path.clone()) || is_refused(path + &below));
        }
    }
}
