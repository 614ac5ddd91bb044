//! The rules of the profile that protect Git's directories and the settings in a directory of the user's.

use std::path::{Path, PathBuf};

use sandbridge_protocol::guest::protection::{
    GIT_ALTERNATES, GIT_HISTORY, PACKAGE_DIRECTORIES, SETTINGS, SETTINGS_SUFFIX,
};
use sandbridge_protocol::guest::{ProtectedDirectory, Protection};

/// How deep submodules' and worktrees' directories are looked for in a Git directory.
const MAX_DEPTH: usize = 8;

/// A function that `strict.sb` defines, and the regular expression that it is called with.
pub type Rule = (&'static str, String);

/// The rules for all the protected directories. Their order matters: the last rule that matches a path decides.
pub fn rules(protection: &Protection) -> Vec<Rule> {
    protection.directories.iter().flat_map(|it| rules_for(it, protection.allows_git)).collect()
}

fn rules_for(directory: &ProtectedDirectory, allows_git: bool) -> Vec<Rule> {
    let root = Path::new(&directory.path);
    let top = format!("^{}/", exact(&directory.path));
    let anywhere = format!("^{}/(.*/)?", exact(&directory.path));
    let names: Vec<_> = SETTINGS.iter().map(|name| in_any_case(name)).collect();
    let settings = format!("({}|[^/]*{})(/|$)", names.join("|"), in_any_case(SETTINGS_SUFFIX));
    let mut rules = vec![
        ("protected", format!("{anywhere}{settings}")),
        ("unprotected", format!("{anywhere}({})/", PACKAGE_DIRECTORIES.join("|"))),
        ("protected", format!("{top}{settings}")),
        ("protected", format!("{anywhere}{}(/|$)", in_any_case(".git"))),
        ("no-new-file", format!("{anywhere}{}$", in_any_case("HEAD"))),
    ];
    let history: Vec<_> = GIT_HISTORY.iter().map(|start| exact(start)).collect();
    for git in git_directories(root) {
        let git = exact(&git.to_string_lossy());
        rules.push(("protected", format!("^{git}(/|$)")));
        if allows_git {
            rules.push(("unprotected", format!("^{git}/({})", history.join("|"))));
            let alternates: Vec<_> = GIT_ALTERNATES.iter().map(|path| in_any_case(path)).collect();
            rules.push(("protected", format!("^{git}/({})$", alternates.join("|"))));
            rules.push(("no-new-link", format!("^{git}/")));
        }
    }
    for setting in &directory.settings {
        rules.push(("protected", format!("{top}{}(/|$)", in_any_case(setting))));
        let way = Path::new(setting).ancestors().skip(1).filter_map(Path::to_str);
        rules.extend(
            way.filter(|up| !up.is_empty())
                .map(|up| ("fixed", format!("{top}{}$", in_any_case(up)))),
        );
    }
    rules
}

/// The Git directory that `root` has or is, and those of its submodules and worktrees. Outer ones come first.
fn git_directories(root: &Path) -> Vec<PathBuf> {
    let is_git = |path: &Path| {
        path.join("HEAD").is_file()
            && ["objects", "commondir"].iter().any(|it| path.join(it).exists())
    };
    let subdirectories = |path: PathBuf| {
        let entries = path.read_dir().into_iter().flatten().flatten();
        entries
            .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
            .map(|entry| entry.path())
    };
    let mut found = Vec::new();
    let mut level: Vec<_> =
        [root.to_owned(), root.join(".git")].into_iter().filter(|it| is_git(it)).collect();
    for _ in 0..MAX_DEPTH {
        let mut below = Vec::new();
        for path in level {
            if is_git(&path) {
                below.extend(
                    ["modules", "worktrees"]
                        .into_iter()
                        .flat_map(|it| subdirectories(path.join(it))),
                );
                found.push(path);
            } else {
                below.extend(subdirectories(path));
            }
        }
        level = below;
    }
    found
}

fn exact(text: &str) -> String {
    text.chars().map(escaped).collect()
}

fn in_any_case(text: &str) -> String {
    let either = |letter: char| match letter {
        'a'..='z' | 'A'..='Z' => {
            format!("[{}{}]", letter.to_ascii_lowercase(), letter.to_ascii_uppercase())
        }
        other => escaped(other),
    };
    text.chars().map(either).collect()
}

fn escaped(character: char) -> String {
    if r".^$*+?()[]{}|\".contains(character) { format!(r"\{character}") } else { character.into() }
}

#[test]
fn the_last_rule_that_matches_a_path_says_whether_it_is_protected() {
    let root = tempfile::Builder::new().prefix("a (b)+").tempdir().unwrap();
    let script = "git init -q && git init -q --bare .git/modules/libs/logs";
    assert!(
        std::process::Command::new("sh")
            .args(["-c", script])
            .current_dir(&root)
            .status()
            .unwrap()
            .success()
    );
    let directory = ProtectedDirectory {
        path: root.path().display().to_string(),
        settings: vec!["tools/hooks".into()],
    };
    for (path, closed, with_git) in [
        ("src/main.rs", false, false),
        (".gitignore", false, false),
        ("node_modules/a/.vscode/tasks.json", false, false),
        (".git/index.lock", true, false),
        (".git/HEAD", true, false),
        (".git/modules/libs/logs/refs/heads/a", true, false),
        (".git/modules/libs/logs/config", true, true),
        (".git/commondir", true, true),
        (".git/objects/info/alternates", true, true),
        ("node_modules/a/.git", true, true),
        ("a/HEAD", true, true),
        ("a/b/.VSCode/tasks.json", true, true),
        (".claude/node_modules/a", true, true),
        ("a.code-workspace", true, true),
        ("tools/hooks/pre-commit", true, true),
    ] {
        let whole = format!("{}/{path}", directory.path);
        let is_protected = |allows_git| {
            let mut rules = rules_for(&directory, allows_git)
                .into_iter()
                .filter(|(rule, _)| *rule != "no-new-link");
            let last =
                rules.rfind(|(_, pattern)| regex::Regex::new(pattern).unwrap().is_match(&whole));
            last.is_some_and(|(rule, _)| rule != "unprotected")
        };
        assert_eq!([false, true].map(is_protected), [closed, with_git], "{path}");
    }
}
