//! Whether this machine is a Mac, and where a Mac keeps its system's files.
//!
//! Tests can give a debug build on Linux the shape of a Mac, by naming a directory that stands in for its root.
//! A release build does not read that variable.

use std::path::{Path, PathBuf};

/// The programs that we run outside a sandbox, and that macOS has in `/usr/bin` only as stubs.
const STUBS: [&str; 2] = ["python3", "git"];
/// Where the developer tools are, or the link by which `xcode-select` has chosen others.
const DEVELOPER_TOOLS: [&str; 3] = [
    "/Library/Developer/CommandLineTools",
    "/Applications/Xcode.app/Contents/Developer",
    "/var/db/xcode_select_link",
];

pub fn is_this_machine() -> bool {
    cfg!(target_os = "macos") || made_up_root().is_some()
}

/// The place of `path`, which is an absolute path of macOS.
pub fn path(path: &str) -> PathBuf {
    made_up_root().map_or_else(|| path.into(), |root| root.join(path.trim_start_matches('/')))
}

/// Whether `program` is a stub with no developer tools behind it. Running one opens a dialog that offers them.
pub fn is_empty_stub(program: &Path) -> bool {
    is_this_machine()
        && STUBS.iter().any(|name| program == path("/usr/bin").join(name))
        && !DEVELOPER_TOOLS.iter().any(|tools| path(tools).join("usr/bin/git").exists())
}

fn made_up_root() -> Option<PathBuf> {
    cfg!(debug_assertions).then(|| std::env::var_os("SANDBRIDGE_TEST_MAC"))?.map(PathBuf::from)
}
