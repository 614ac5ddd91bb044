//! Why a write to a directory of the user's was refused.

use sandbridge_protocol::guest::{Protected, RefusedWrite};
use sandbridge_protocol::{Notice, NoticeKind};

use crate::settings::name;
use crate::text::shortened;

pub(crate) fn write_refused(refused: &RefusedWrite) -> Notice {
    let message = format!("A change was refused: {}.", why_protected(refused));
    let is_limit = refused.protected == Protected::FreeSpace;
    Notice::new(if is_limit { NoticeKind::Limit } else { NoticeKind::Blocked }, message)
}

pub(super) fn why_protected(RefusedWrite { path, protected }: &RefusedWrite) -> String {
    let path = shortened(path);
    let allow_git = name("allow_git");
    match protected {
        Protected::GitHistory => format!(
            "{path:?} is in a Git directory, and those are read-only here. status, diff and log work. To let \
             code commit, the user can give {allow_git}"
        ),
        Protected::GitSettings => format!(
            "{path:?} is among Git's settings and hooks, which run programs outside the sandbox. They are \
             read-only even with {allow_git}, which lets code commit"
        ),
        Protected::NewRepository => format!(
            "{path:?} would make a Git repository in the user's directory, and its settings would run programs \
             outside the sandbox. Not even {allow_git} allows that. Make it under $TMPDIR, or ask the user to"
        ),
        Protected::Settings => format!(
            "{path:?} is among the settings from which an editor, an agent or a hook runs programs outside the \
             sandbox. No flag allows that under --project or --workspace. Show the user the change instead. A project \
             generator can run under $TMPDIR, and its other files be copied"
        ),
        Protected::FreeSpace => super::runs::USERS_DISK_FULL.to_owned(),
    }
}

/// A general explanation, for a backend that refuses protected writes without reporting which ones.
pub fn write_may_be_protected() -> Notice {
    let message = format!(
        "In the user's directory, Git's directories are read-only, and so are the settings of editors and \
         agents, such as .vscode and .mcp.json. To let code commit, the user can give {}.",
        name("allow_git")
    );
    Notice::new(NoticeKind::Blocked, message)
}
