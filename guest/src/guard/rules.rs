//! Which changes to a user's directory are refused. Every path here has its links resolved.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use rustix::fs::FileType;
use sandbridge_protocol::guest::protection::{
    GIT_ALTERNATES, GIT_HISTORY, PACKAGE_DIRECTORIES, SETTINGS, SETTINGS_SUFFIX,
};
use sandbridge_protocol::guest::{Protected, Protection, RefusedWrite};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Change {
    /// Of a file's contents or mode.
    Edit,
    /// A directory that is added is empty.
    Add(FileType),
    Remove,
    /// A directory comes or goes with all that is in it.
    MoveDirectory,
}

pub struct Rules {
    directories: Vec<Directory>,
    allows_git: bool,
}

struct Directory {
    path: PathBuf,
    /// Relative to it, and folded.
    settings: Vec<PathBuf>,
}

impl Rules {
    pub fn new(protection: &Protection) -> Self {
        let directories = protection.directories.iter().map(|directory| Directory {
            path: directory.path.clone().into(),
            settings: directory.settings.iter().map(|path| folded(path.as_ref()).into()).collect(),
        });
        Self { directories: directories.collect(), allows_git: protection.allows_git }
    }

    /// Only a disk of the user's has a floor.
    pub fn check_use_of_last_space(&self, path: &Path) -> Result<(), RefusedWrite> {
        let Some((_, within)) = self.locate(path) else { return Ok(()) };
        Err(RefusedWrite { path: within.display().to_string(), protected: Protected::FreeSpace })
    }

    /// Whether a directory of the user's is at `path` or below it. Moved, it would not be recognised.
    pub fn holds_directory(&self, path: &Path) -> bool {
        self.directories.iter().any(|directory| directory.path.starts_with(path))
    }

    pub fn check(&self, path: &Path, change: Change) -> Result<(), RefusedWrite> {
        let Some((directory, within)) = self.locate(path) else { return Ok(()) };
        let protected = match innermost_git_directory(&directory.path, path) {
            Some(git) => self.in_git_directory(git, path, change),
            None => is_head(within, change).then_some(Protected::NewRepository),
        };
        let protected =
            protected.or(directory.has_settings(within, change).then_some(Protected::Settings));
        match protected {
            Some(protected) => Err(RefusedWrite { path: within.display().to_string(), protected }),
            None => Ok(()),
        }
    }

    pub fn check_move(&self, from: &Path, to: &Path, kind: FileType) -> Result<(), RefusedWrite> {
        if kind != FileType::Directory {
            return self
                .check(from, Change::Remove)
                .and_then(|()| self.check(to, Change::Add(kind)));
        }
        self.check(from, Change::MoveDirectory)?;
        self.check(to, Change::MoveDirectory)?;
        let takes_settings =
            |path| self.locate(path).is_none_or(|(_, within)| is_in_packages(within));
        if takes_settings(from) == takes_settings(to) {
            Ok(())
        } else {
            self.check_contents(from, to)
        }
    }

    /// For a directory that moves to where other rules hold for what is in it.
    fn check_contents(&self, from: &Path, to: &Path) -> Result<(), RefusedWrite> {
        let mut unvisited = vec![PathBuf::new()];
        while let Some(directory) = unvisited.pop() {
            let unreadable = |_| RefusedWrite {
                path: directory.display().to_string(),
                protected: Protected::Settings,
            };
            for entry in from.join(&directory).read_dir().map_err(unreadable)? {
                let entry = entry.map_err(unreadable)?;
                let is_directory = entry.file_type().map_err(unreadable)?.is_dir();
                let kind = if is_directory { FileType::Directory } else { FileType::RegularFile };
                let path = directory.join(entry.file_name());
                self.check(&from.join(&path), Change::Remove)?;
                self.check(&to.join(&path), Change::Add(kind))?;
                if is_directory {
                    unvisited.push(path);
                }
            }
        }
        Ok(())
    }

    fn in_git_directory(&self, git: &Path, path: &Path, change: Change) -> Option<Protected> {
        if git.symlink_metadata().is_err() {
            return Some(Protected::NewRepository);
        }
        let within = path.strip_prefix(git).unwrap_or(path).to_string_lossy();
        let is_history = GIT_HISTORY.iter().any(|start| within.starts_with(start))
            && !folded(OsStr::new(&*within)).ends_with(GIT_ALTERNATES);
        let is_plain = match change {
            // Git would write through a link.
            Change::Add(kind) => matches!(kind, FileType::RegularFile | FileType::Directory),
            // Without it, a directory of another name would not be known for Git's.
            Change::Remove => within != "HEAD",
            Change::Edit => true,
            Change::MoveDirectory => false,
        };
        if is_history && is_plain {
            (!self.allows_git).then_some(Protected::GitHistory)
        } else {
            Some(Protected::GitSettings)
        }
    }

    fn locate<'a>(&self, path: &'a Path) -> Option<(&Directory, &'a Path)> {
        let mut directories = self.directories.iter();
        directories
            .find_map(|directory| Some((directory, path.strip_prefix(&directory.path).ok()?)))
    }
}

impl Directory {
    fn has_settings(&self, within: &Path, change: Change) -> bool {
        let path = PathBuf::from(folded(within.as_os_str()));
        // A link or another directory, put on the way to a setting, would bring a setting with it.
        let redirects = matches!(change, Change::MoveDirectory | Change::Add(FileType::Symlink));
        let is_listed = |setting: &PathBuf| {
            path.starts_with(setting) || redirects && setting.starts_with(&path)
        };
        let mut names = within.iter().take_while(|name| !is_package_directory(name)).map(folded);
        self.settings.iter().any(is_listed)
            || names.any(|name| SETTINGS.contains(&&*name) || name.ends_with(SETTINGS_SUFFIX))
    }
}

/// The nearest that holds `path` or is it, and is not above `root`.
fn innermost_git_directory<'a>(root: &Path, path: &'a Path) -> Option<&'a Path> {
    // Git knows a bare repository, a submodule's and a worktree's by what is in them.
    let looks_like_one = |directory: &Path| {
        let has = |name: &str| directory.join(name).symlink_metadata().is_ok();
        has("HEAD") && (has("commondir") || has("objects") && has("refs"))
    };
    let is_named_so =
        |directory: &Path| directory.file_name().is_some_and(|name| folded(name) == ".git");
    let mut directories = path.ancestors().take_while(|directory| directory.starts_with(root));
    directories.find(|directory| is_named_so(directory) || looks_like_one(directory))
}

/// Whether the change makes a `HEAD`, with which Git could take its directory for a bare repository.
fn is_head(within: &Path, change: Change) -> bool {
    let name = within.file_name().unwrap_or_default();
    matches!(change, Change::Add(kind) if kind != FileType::Directory)
        && (name == "HEAD" || name.eq_ignore_ascii_case("HEAD") && !is_in_packages(within))
}

fn is_in_packages(within: &Path) -> bool {
    within.iter().any(is_package_directory)
}

fn is_package_directory(name: &OsStr) -> bool {
    PACKAGE_DIRECTORIES.iter().any(|directory| name == *directory)
}

/// One spelling for all the names that some filesystem takes for the same: in any case, and with or
/// without the invisible characters that HFS+ ignores.
fn folded(name: &OsStr) -> String {
    let name = name.to_string_lossy();
    if name.is_ascii() {
        return name.to_ascii_lowercase();
    }
    let is_ignored = |character| matches!(character, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}');
    name.replace(is_ignored, "").to_uppercase().to_lowercase()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use sandbridge_protocol::guest::ProtectedDirectory;

    use super::*;

    const NEW_FILE: Change = Change::Add(FileType::RegularFile);

    fn rules(root: &Path, allows_git: bool) -> Rules {
        let directory = ProtectedDirectory {
            path: root.display().to_string(),
            settings: vec!["tools/Hooks".into()],
        };
        Rules::new(&Protection { directories: vec![directory], allows_git })
    }

    #[test]
    fn each_path_is_refused_for_its_own_reason() {
        use Protected::{GitHistory, GitSettings, NewRepository, Settings};
        let root = tempfile::tempdir().unwrap();
        let script =
            "git init -q && git init -q --bare .git/modules/library && git init -q --bare store";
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
            let verdict = |allows_git| {
                let refused =
                    rules(root.path(), allows_git).check(&root.path().join(path), NEW_FILE).err();
                refused.map(|refused| refused.protected)
            };
            assert_eq!([false, true].map(verdict), [closed, with_git], "{path}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn nothing_below_a_refused_path_is_allowed_and_nothing_elsewhere_is_refused(
            path in r"((a|\.git|\.GIT|\.claude|node_modules|tools|hooks|é)/){1,4}",
            below in "(a|node_modules|objects)",
        ) {
            let rules = rules(Path::new("/absent/project"), true);
            let is_refused = |path: String| rules.check(path.as_ref(), NEW_FILE).is_err();
            let inside = format!("/absent/project/{path}");
            prop_assert!(!is_refused(inside.clone()) || is_refused(inside + &below));
            let outside = format!("/absent/project-other/{path}");
            prop_assert!(!is_refused(outside));
        }
    }
}
