//! Recognises paths that sandboxed code may have planted, under this shim or an earlier one.
//!
//! Nothing records what earlier shims were given, so these go by the shape of a path. They are the
//! second line of defence. The first is that a file in a project only ever selects among things
//! that the shim has found by itself.

use std::path::{Component, Path, PathBuf};

use super::{is_too_wide, variable};

/// The most links that are followed in one path. No system follows more than 40.
const MAX_LINKS: usize = 64;
/// System directories. Package managers and etckeeper keep Git repositories in them, which are nobody's project.
const SYSTEM: [&str; 6] =
    ["/etc", "/usr", "/nix", "/opt/homebrew", "/home/linuxbrew", "/private/etc"];

/// The file that marks a shim's private directory, made once its lock is held.
/// It also tells our directories from others of a similar name.
pub const PRIVATE_MARKER: &str = ".sandbridge-private";

/// The file that marks each part of the data directory, and holds the version of its layout.
pub const DATA_MARKER: &str = "sandbridge-format";

/// Whether sandboxed code can write to directories inside `directory`.
pub fn holds_sandboxes(directory: &Path) -> bool {
    [PRIVATE_MARKER, DATA_MARKER].iter().any(|marker| directory.join(marker).exists())
}

/// Each place that the system passes as it resolves `path`, links included. The last is where it leads.
pub fn steps(path: &Path) -> Vec<PathBuf> {
    let mut steps = Vec::new();
    let mut links_left = MAX_LINKS;
    let path = std::path::absolute(path).unwrap_or_default();
    let end = walk(PathBuf::new(), &path, &mut steps, &mut links_left);
    steps.push(end);
    steps
}

fn walk(
    mut here: PathBuf,
    path: &Path,
    steps: &mut Vec<PathBuf>,
    links_left: &mut usize,
) -> PathBuf {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => _ = here.pop(),
            Component::RootDir | Component::Prefix(_) => here.push(component),
            Component::Normal(name) => {
                let next = here.join(name);
                steps.push(next.clone());
                here = match next.read_link() {
                    Ok(target) if *links_left > 0 => {
                        *links_left -= 1;
                        walk(here, &target, steps, links_left)
                    }
                    _ => next,
                };
            }
        }
    }
    here
}

/// Whether whoever can write inside `directory` can change what the path with these `steps` holds.
pub fn passes_through(steps: &[PathBuf], directory: &Path) -> bool {
    steps.iter().any(|step| step.starts_with(directory) && step != directory)
        || steps.last().is_some_and(|end| end == directory)
}

/// The directories that an earlier shim here was most likely given: the project around the working
/// directory, and the virtual environment that is active.
pub fn nearby_projects() -> Vec<PathBuf> {
    let here = Path::new(".").canonicalize().ok();
    let checkout = here.as_deref().and_then(checkout_around).map(Path::to_owned);
    let all = [here, checkout, active_environment()];
    all.into_iter().flatten().filter(|it| could_be_project(it)).collect()
}

pub fn active_environment() -> Option<PathBuf> {
    Path::new(&variable("VIRTUAL_ENV")?).canonicalize().ok()
}

/// A link on the way to `path` that stands in a Git checkout or one of `projects`, and leads out of it.
pub fn link_out_of_project(path: &Path, projects: &[PathBuf]) -> Option<PathBuf> {
    steps(path).into_iter().filter(|step| step.is_symlink()).find(|link| {
        let target = steps(link).pop().unwrap_or_default();
        let checkout = link.parent().and_then(checkout_around);
        let mut around = projects.iter().map(PathBuf::as_path).chain(checkout);
        around.any(|project| link.starts_with(project) && !target.starts_with(project))
    })
}

/// Whether `directory` holds the programs of some project's dependencies.
pub fn is_dependencies_bin(directory: &Path) -> bool {
    ["node_modules/.bin", ".venv/bin", "venv/bin"].iter().any(|end| directory.ends_with(end))
        || directory.with_file_name("pyvenv.cfg").exists()
}

fn checkout_around(directory: &Path) -> Option<&Path> {
    let is_checkout = |root: &&Path| root.join(".git").symlink_metadata().is_ok();
    directory.ancestors().filter(is_checkout).filter(|root| could_be_project(root)).last()
}

fn could_be_project(directory: &Path) -> bool {
    let is_system = |system: &&str| {
        directory.starts_with(system)
            && !["/usr/src", "/usr/local/src"].iter().any(|it| directory.starts_with(it))
    };
    !is_too_wide(directory) && !SYSTEM.iter().any(is_system)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn every_link_on_the_way_is_a_step_and_a_loop_ends() {
        let root = tempfile::tempdir().unwrap();
        let at = |name: &str| root.path().canonicalize().unwrap().join(name);
        fs::create_dir_all(at("project/.git")).unwrap();
        fs::create_dir(at("private")).unwrap();
        for (link, target) in
            [("first", "project/hop"), ("project/hop", "../private"), ("loop", "loop")]
        {
            symlink(target, at(link)).unwrap();
        }

        let way = steps(&at("first/key"));
        assert_eq!(way.last(), Some(&at("private/key")));
        assert!(passes_through(&way, &at("project")));
        assert!(!passes_through(&steps(&at("project/../private")), &at("project")));
        assert_eq!(link_out_of_project(&at("first/key"), &[]), Some(at("project/hop")));
        assert_eq!(link_out_of_project(&at("private/key"), &[]), None);
        assert_eq!(steps(&at("loop")).last(), Some(&at("loop")));
    }
}
