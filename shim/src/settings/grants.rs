//! What the user has let sandboxed code use on their machine.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use sandbridge_service::settings::name;

use super::planted::{
    holds_sandboxes, link_out_of_project, nearby_projects, passes_through, steps,
};
use super::{Config, Mount, is_too_wide};
use crate::git::Checkout;

/// The directories, variables, Python and network access that the user has given the code.
/// Every path is absolute, and every directory has its links resolved.
#[derive(Clone, Debug, Default)]
pub struct Grants {
    pub workspace: Option<PathBuf>,
    /// The mounted directories, outer ones first.
    pub mounts: Vec<Mount>,
    pub env: BTreeMap<String, String>,
    pub python: Option<PathBuf>,
    pub network: bool,
    /// The directories that an earlier shim may have let code write to, whether or not this one does.
    pub nearby_projects: Vec<PathBuf>,
}

impl Grants {
    /// Resolves and checks what `config` grants. `private` is the shim's own directory, which holds every sandbox.
    pub fn resolve(config: &Config, private: &Path) -> Result<Self> {
        let shim = &config.shim;
        let workspace =
            shim.workspace.as_deref().map(|path| directory(path, "workspace")).transpose()?;
        let mounts = shim
            .mount
            .iter()
            .map(|mount| Ok(Mount { path: directory(&mount.path, "mount")?, ..*mount }));
        let mut mounts = mounts.collect::<Result<Vec<_>>>()?;
        let history = workspace.as_deref().filter(|_| shim.project).and_then(history_elsewhere);
        mounts.extend(
            history
                .filter(|history| mounts.iter().all(|mount| !overlap(&mount.path, history)))
                .map(|path| Mount { path, writable: true }),
        );
        mounts.sort_by(|one, other| one.path.cmp(&other.path));
        mounts.dedup();
        let env = shim.env.iter().map(|wanted| passed_variable(wanted)).collect::<Result<_>>()?;
        let python = shim.python.as_deref().map(python).transpose()?;
        let network = config.shared.allow_network;
        let grants =
            Self { workspace, mounts, env, python, network, nearby_projects: nearby_projects() };
        grants.check_nesting(private)?;
        let named = (shim.workspace.iter().map(|path| ("workspace", path.as_path())))
            .chain(shim.mount.iter().map(|mount| ("mount", mount.path.as_path())))
            .chain(config.mcp.upload_dir.iter().map(|path| ("upload_dir", path.as_path())))
            .chain(shim.python.iter().filter_map(|path| Some(("python", path.parent()?))));
        for (setting, path) in named {
            grants.check_links(path, setting)?;
        }
        Ok(grants)
    }

    /// The workspace and the mounts.
    pub fn directories(&self) -> impl Iterator<Item = Mount> {
        let workspace =
            self.workspace.iter().map(|path| Mount { path: path.clone(), writable: true });
        workspace.chain(self.mounts.iter().cloned())
    }

    /// The workspace and the writable mounts.
    pub fn writable(&self) -> impl Iterator<Item = PathBuf> {
        self.directories().filter(|mount| mount.writable).map(|mount| mount.path)
    }

    /// Whether this shim's code could change what `path` leads to, at any step of the way.
    pub fn exposes(&self, path: &Path) -> bool {
        // A link planted in a mount can lead on into the directories of any shim's sandboxes.
        let leads_into_a_sandbox = || steps(path).iter().any(|step| holds_sandboxes(step));
        self.writable().next().is_some() && (self.is_in_writable(path) || leads_into_a_sandbox())
    }

    /// As [`Self::exposes`], but also for the code of earlier shims.
    pub fn may_be_planted(&self, path: &Path) -> bool {
        let steps = steps(path);
        self.exposes(path) || self.nearby_projects.iter().any(|it| passes_through(&steps, it))
    }

    /// A link on the way to `path` by which code may have chosen where it leads.
    pub fn planted_link(&self, path: &Path) -> Option<PathBuf> {
        let projects: Vec<_> = self.writable().chain(self.nearby_projects.clone()).collect();
        link_out_of_project(path, &projects)
    }

    /// The granted directories that hold `directory` or are inside it.
    pub fn overlapping(&self, directory: &Path) -> impl Iterator<Item = Mount> {
        // `directory` may not exist yet, so links are resolved in its nearest ancestor that does.
        let resolve =
            |up: &Path| Some(up.canonicalize().ok()?.join(directory.strip_prefix(up).ok()?));
        let real = directory.ancestors().find_map(resolve).unwrap_or_default();
        self.directories().filter(move |mount| overlap(&mount.path, &real))
    }

    /// Whether a step of the way to `path` is in the workspace or a writable mount.
    pub fn is_in_writable(&self, path: &Path) -> bool {
        let steps = steps(path);
        self.writable().any(|directory| passes_through(&steps, &directory))
    }

    /// Whether `text` holds the path of the workspace or of a writable mount.
    pub fn is_named_in(&self, text: &str) -> bool {
        let is_whole = |rest: &str| {
            !rest.starts_with(|next: char| next.is_alphanumeric() || "-_.".contains(next))
        };
        self.writable().any(|path| text.split(&*path.to_string_lossy()).skip(1).any(is_whole))
    }

    /// Refuses a path of the user's that code may have redirected.
    fn check_links(&self, path: &Path, setting: &str) -> Result<()> {
        let Some(link) = self.planted_link(path) else { return Ok(()) };
        bail!(
            "{}: {} is a link that leads out of its project, so sandboxed code may have planted it. If you \
             mean {}, give that path",
            name(setting),
            link.display(),
            steps(path).pop().unwrap_or_default().display()
        )
    }

    /// Refuses a granted directory that holds `private`, or that is inside a writable one.
    /// Code could swap the inner directory for a link, and so choose what is mounted next.
    fn check_nesting(&self, private: &Path) -> Result<()> {
        for (index, outer) in self.directories().enumerate() {
            let shown = outer.path.display();
            ensure!(
                !private.starts_with(&outer.path),
                "{shown} holds the sandboxes' own directory. Give a narrower one, or point TMPDIR elsewhere"
            );
            let mut others = self.directories().enumerate().filter(|(other, _)| *other != index);
            if let Some((_, inner)) =
                others.find(|(_, inner)| outer.writable && inner.path.starts_with(&outer.path))
            {
                bail!(
                    "{} is inside {shown}, which is writable. Give only one of them",
                    inner.path.display()
                );
            }
        }
        Ok(())
    }
}

/// The Git directory of a worktree or a submodule, if it is outside `project` and safe to mount.
fn history_elsewhere(project: &Path) -> Option<PathBuf> {
    let history = Checkout::at(project)?.shared_directory()?;
    let is_apart = !overlap(project, &history) && !history.ancestors().any(holds_sandboxes);
    (is_apart && !is_too_wide(&history) && history.to_str().is_some()).then_some(history)
}

fn overlap(one: &Path, other: &Path) -> bool {
    one.starts_with(other) || other.starts_with(one)
}

fn directory(path: &Path, setting: &str) -> Result<PathBuf> {
    let context = || format!("{}: {}", name(setting), path.display());
    let real = path.canonicalize().with_context(context)?;
    ensure!(real.is_dir(), "{} is not a directory", context());
    ensure!(real.to_str().is_some(), "{} is not named in UTF-8", context());
    Ok(real)
}

/// Resolves the path of `--python`. A final link is not followed, since it is what selects a virtual environment.
fn python(path: &Path) -> Result<PathBuf> {
    let context = || format!("{}: {}", name("python"), path.display());
    let path = std::path::absolute(path).with_context(context)?;
    let (true, Some(directory), Some(file)) = (path.is_file(), path.parent(), path.file_name())
    else {
        bail!("{} is not a file. Give a path such as .venv/bin/python", context());
    };
    Ok(directory.canonicalize().with_context(context)?.join(file))
}

fn passed_variable(wanted: &str) -> Result<(String, String)> {
    ensure!(!wanted.contains('='), "{} takes a variable's name, without its value", name("env"));
    let value = std::env::var(wanted).with_context(|| format!("{}: {wanted}", name("env")))?;
    Ok((wanted.to_owned(), value))
}
