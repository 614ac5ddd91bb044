//! Says where a project's commands will not do what they do outside, and which flag changes that.

use std::path::Path;

use sandbridge_protocol::{Notice, NoticeKind};
use sandbridge_service::settings::name;

use super::Machine;
use crate::git::{Checkout, Shape};
use crate::machine::git_settings::GitSettings;
use crate::settings::is_too_wide;

pub fn on_workspace(machine: &Machine) -> Option<Notice> {
    (machine.grants.workspace.is_none() && machine.config.shim.project).then(|| {
        hint(format!(
            "Sandbridge was started in the user's home directory, or above it, so --project has no project \
             and the workspace is an empty one. The user can start it in a project, or name one with {}.",
            name("workspace")
        ))
    })
}

pub fn on_checkout(
    machine: &Machine,
    checkout: Option<&Checkout>,
    git: &GitSettings,
) -> Option<Notice> {
    let grants = &machine.grants;
    let checkout = checkout?;
    let workspace = grants.workspace.as_ref()?;
    let is_shown = |path: &Path| grants.directories().any(|mount| path.starts_with(mount.path));
    let message = match (&checkout.shape, checkout.shared_directory()) {
        _ if checkout.root != *workspace && (is_too_wide(&checkout.root) || is_shown(&checkout.root)) => return None,
        // Mounting `.git` alone would not do, since Git would take the repository's other files for deleted.
        _ if checkout.root != *workspace => format!(
            "The workspace is one folder of a Git repository, whose history is outside the sandbox. For git to \
             work, the user must give --workspace {}.",
            checkout.root.display()
        ),
        (Shape::Unconfirmed, _) if grants.mounts.is_empty() => "The workspace's .git leads outside the sandbox, to a place that does not \
            point back at it. For git to work, the user must check where, and give --mount DIR:rw."
            .to_owned(),
        (_, Some(history)) if !is_shown(&history) => format!(
            "This checkout keeps its history outside the sandbox. For git to work, the user must give --mount {}:rw.",
            history.display()
        ),
        _ if machine.config.shim.allow_git && git.signs_commits() => "The user signs commits, and their key stays outside the sandbox, so commits made here are \
            unsigned. They can sign them afterwards, with git rebase --gpg-sign --force-rebase."
            .to_owned(),
        _ => return None,
    };
    Some(hint(message))
}

fn hint(message: String) -> Notice {
    Notice::new(NoticeKind::Hint, message)
}
