//! What code may not write in a directory of the user's, because programs outside the sandbox act on it.

use serde::{Deserialize, Serialize};

/// The names of settings files and folders that make a program run a command unprompted: when a folder is opened, an
/// agent is started, or a commit is made. They are protected at any depth, with all their contents.
#[rustfmt::skip]
pub const SETTINGS: &[&str] = &[
    // MCP hosts and agents.
    ".mcp.json", ".claude", ".claude.json", ".codex", ".cursor", ".gemini", ".opencode", "opencode.json",
    "opencode.jsonc", ".agents", ".aider.conf.yml", ".amazonq", ".clinerules", ".continue", ".kiro", ".roo",
    ".windsurf",
    // Editors.
    ".vscode", ".devcontainer", ".devcontainer.json", ".idea", ".zed", ".helix", ".exrc", ".nvimrc", ".nvim.lua",
    ".lazy.lua", ".dir-locals.el",
    // Shells.
    ".envrc", ".direnv", "mise.toml", "mise.local.toml", ".mise.toml", ".mise.local.toml", ".mise",
    // Managers of Git's hooks.
    ".husky", ".githooks", ".pre-commit-config.yaml", ".lefthook", ".lefthook-local",
    "lefthook.yml", ".lefthook.yml", "lefthook-local.yml", ".lefthook-local.yml",
    "lefthook.yaml", ".lefthook.yaml", "lefthook-local.yaml", ".lefthook-local.yaml",
    "lefthook.toml", ".lefthook.toml", "lefthook-local.toml", ".lefthook-local.toml",
    "lefthook.json", ".lefthook.json", "lefthook-local.json", ".lefthook-local.json",
];
/// Any name with this ending is protected like those in `SETTINGS`.
pub const SETTINGS_SUFFIX: &str = ".code-workspace";
/// Paths that are protected like those in `SETTINGS`, but only at the top of a project.
#[rustfmt::skip]
pub const SETTINGS_AT_TOP: &[&str] = &[
    ".github/hooks", "mise/config.toml", "mise/conf.d", ".config/mise", ".config/mise.toml",
    ".config/lefthook.yml", ".config/lefthook.yaml", ".config/lefthook.toml", ".config/lefthook.json",
];
/// Directories in which those names are not protected.
/// Packages often ship their authors' settings, and could not otherwise be installed.
pub const PACKAGE_DIRECTORIES: &[&str] = &["node_modules", "site-packages", "vendor"];

/// The prefixes of the paths in a Git directory that `--allow-git` makes writable.
/// Git reads settings and hooks from many places there, so anything that is not listed stays protected.
#[rustfmt::skip]
pub const GIT_HISTORY: &[&str] = &[
    "objects/", "refs/", "logs", "reftable/", "packed-refs", "shallow", "lfs", "info/refs", "gc.",
    "index", "next-index-", "sharedindex", "rr-cache", "sequencer", "rebase-merge", "rebase-apply",
    "HEAD", "ORIG_HEAD", "FETCH_HEAD", "REBASE_HEAD", "REVERT_HEAD", "CHERRY_PICK_HEAD", "AUTO_MERGE",
    "MERGE_", "BISECT_", "NOTES_", "SQUASH_MSG", "COMMIT_EDITMSG", "TAG_EDITMSG",
];
/// Files under `GIT_HISTORY` that stay protected, since they would make Git read objects from another repository.
pub const GIT_ALTERNATES: &[&str] = &["objects/info/alternates", "objects/info/http-alternates"];

/// Which of the user's directories are guarded, and whether Git's history in them may be changed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Protection {
    pub directories: Vec<ProtectedDirectory>,
    /// Whether code may change [`GIT_HISTORY`].
    pub allows_git: bool,
}

/// A writable directory of the user's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProtectedDirectory {
    /// The directory's path inside the sandbox.
    pub path: String,
    /// Relative paths in it that are protected whatever their names, such as the directory in `core.hooksPath`.
    pub settings: Vec<String>,
}

/// A change that was refused.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RefusedWrite {
    /// The path that would have changed, relative to the user's directory.
    pub path: String,
    pub protected: Protected,
}

/// What kind of protected thing a refused change would have touched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Protected {
    /// A part of a Git directory that `--allow-git` would make writable.
    GitHistory,
    /// The rest of a Git directory.
    GitSettings,
    /// A `.git` or a `HEAD`, either of which makes a directory a repository.
    NewRepository,
    Settings,
    /// The free space that must be left on the user's disk, which a single system call would have taken.
    FreeSpace,
}
