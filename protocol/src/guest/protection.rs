//! What code may not write in a directory of the user's, because programs outside the sandbox act on it.

use serde::{Deserialize, Serialize};

/// The names of the settings that make a program run a command by itself: as a folder is opened, an
/// agent is started, or a commit is made. They are protected at any depth, with all that is in them.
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
/// The same, for any name that ends so.
pub const SETTINGS_SUFFIX: &str = ".code-workspace";
/// The same, for paths that count only at the top of a project.
#[rustfmt::skip]
pub const SETTINGS_AT_TOP: &[&str] = &[
    ".github/hooks", "mise/config.toml", "mise/conf.d", ".config/mise", ".config/mise.toml",
    ".config/lefthook.yml", ".config/lefthook.yaml", ".config/lefthook.toml", ".config/lefthook.json",
];
/// Packages often ship their authors' settings, and could not be installed if those were refused here.
pub const PACKAGE_DIRECTORIES: &[&str] = &["node_modules", "site-packages", "vendor"];

/// How the paths start that `--allow-git` opens in a Git directory. Git reads settings and hooks from
/// many places there, so what is not listed stays closed.
#[rustfmt::skip]
pub const GIT_HISTORY: &[&str] = &[
    "objects/", "refs/", "logs", "reftable/", "packed-refs", "shallow", "lfs", "info/refs", "gc.",
    "index", "next-index-", "sharedindex", "rr-cache", "sequencer", "rebase-merge", "rebase-apply",
    "HEAD", "ORIG_HEAD", "FETCH_HEAD", "REBASE_HEAD", "REVERT_HEAD", "CHERRY_PICK_HEAD", "AUTO_MERGE",
    "MERGE_", "BISECT_", "NOTES_", "SQUASH_MSG", "COMMIT_EDITMSG", "TAG_EDITMSG",
];
/// The files among those that would have Git read objects from another repository.
pub const GIT_ALTERNATES: &[&str] = &["objects/info/alternates", "objects/info/http-alternates"];

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Protection {
    pub directories: Vec<ProtectedDirectory>,
    /// Whether code may change [`GIT_HISTORY`].
    pub allows_git: bool,
}

/// A writable directory of the user's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProtectedDirectory {
    /// Where the sandbox sees it.
    pub path: String,
    /// What is protected in it whatever its name, such as the directory in `core.hooksPath`. These are relative.
    pub settings: Vec<String>,
}

/// A change that was refused.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RefusedWrite {
    /// Relative to the user's directory.
    pub path: String,
    pub protected: Protected,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Protected {
    /// What `--allow-git` would open.
    GitHistory,
    /// The rest of a Git directory.
    GitSettings,
    /// A `.git` or a `HEAD`, either of which makes a directory a repository.
    NewRepository,
    Settings,
    /// The last of its disk's, which one call would have taken.
    FreeSpace,
}
