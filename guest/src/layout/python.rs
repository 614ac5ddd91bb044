//! The session's virtual environment, and the project's.
//!
//! Cells and programs run in the session's environment, which holds `libraries` and can also import the project's
//! packages. Shell commands get the project's environment itself.

use std::ffi::OsStr;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;
use std::{fs, io};

use super::Layout;
use crate::dir_tree;

/// A `.pth` line that moves the import finders of editable installs to the front.
/// setuptools puts them last, where a copy of the same package on the host would win.
const EDITABLE_FIRST: &str = "import sys; sys.meta_path.sort(key=lambda finder: \
    not getattr(finder, '__module__', '').startswith('__editable__'))\n";

/// How the names start of the `.pth` files whose code only an installer changes, and then along with the file.
const INSTALLERS_LISTS: [&str; 4] =
    ["project.pth", "_virtualenv.pth", "distutils-precedence.pth", "__editable__"];

impl Layout {
    /// Makes a virtual environment by hand, which takes microseconds where `venv` takes seconds.
    pub(super) fn add_python(&mut self, python: &Path, projects: &[String]) -> io::Result<()> {
        let outer = python.ancestors().nth(2).filter(|root| root.join("pyvenv.cfg").exists());
        let real = python.canonicalize()?;
        let Some(name) = versioned_name(&real)? else { return Ok(()) };
        let library = Path::new("lib").join(name).join("site-packages");
        let root = self.state.join("python");
        let site_packages = root.join(&library);
        fs::create_dir_all(&site_packages)?;
        fs::create_dir_all(root.join("bin"))?;

        let mut home = real.parent().unwrap_or(&real).display().to_string();
        let mut system_packages = "true".to_owned();
        let mut beneath: Vec<_> = projects.iter().map(PathBuf::from).collect();
        if let Some(outer) = outer {
            let config = fs::read_to_string(outer.join("pyvenv.cfg"))?;
            let value = |wanted: &str| {
                let mut entries = config.lines().filter_map(|line| line.split_once('='));
                entries.find(|(key, _)| key.trim() == wanted).map(|entry| entry.1.trim().to_owned())
            };
            home = value("home").filter(|_| real.starts_with(outer)).unwrap_or(home);
            system_packages = value("include-system-site-packages").unwrap_or(system_packages);
            beneath = vec![outer.to_owned()];
            self.path = format!("{}/bin:{}", outer.display(), self.path);
        }
        // An environment that is made from ours must point at the real Python, by the name `python3` if it has that.
        let usual = Some(real.with_file_name("python3"))
            .filter(|usual| usual.canonicalize().is_ok_and(|it| it == real));
        let base = serde_json::to_string(usual.as_ref().unwrap_or(&real))?;
        let mut start_up = format!("import sys; sys._base_executable = {base}\n");
        self.other_sites = beneath.iter().map(|environment| environment.join(&library)).collect();
        for site in &self.other_sites {
            let literal = serde_json::to_string(site)?;
            let _ = writeln!(start_up, "import site; site.addsitedir({literal})");
        }
        fs::write(site_packages.join("project.pth"), start_up + EDITABLE_FIRST)?;
        let config = format!("home = {home}\ninclude-system-site-packages = {system_packages}\n");
        fs::write(root.join("pyvenv.cfg"), config)?;
        self.link("python/bin/python", &real)?;
        self.link("python/bin/python3", &real)?;
        self.add_tool("pip", include_str!("../../tools/pip"))?;
        self.link("bin/pip3", Path::new("pip"))?;
        if self.find("uv").is_none() {
            self.add_tool("uv", include_str!("../../tools/uv"))?;
        }
        self.site_packages = Some(site_packages);
        Ok(())
    }

    /// The files of the environments that Python reads as it starts, each with the time of its last change.
    /// A directory that one of them names is listed too while it is missing, since Python leaves it off the path.
    ///
    /// Gives `None` if one of them has Python run code that may be edited, since that could read any file.
    pub fn python_start_up_files(&self) -> Option<Vec<(PathBuf, Option<SystemTime>)>> {
        let with_time = |file: PathBuf| {
            let changed = file.metadata().and_then(|it| it.modified()).ok();
            (file, changed)
        };
        let has_own_code = |directory: &Path| directory.join("sitecustomize.py").exists();
        let mut found = vec![with_time(self.state.join("python/pyvenv.cfg"))];
        for site in self.site_packages.iter().chain(&self.other_sites) {
            (!has_own_code(site)).then_some(())?;
            let files = site.read_dir().into_iter().flatten().flatten().map(|it| it.path());
            for file in files.filter(|file| file.extension().is_some_and(|it| it == "pth")) {
                // Code may have made it a pipe, or enormous.
                file.metadata().ok().filter(|it| it.is_file() && it.len() < 1 << 20)?;
                let name = file.file_name()?.to_str()?;
                let is_installers = INSTALLERS_LISTS.iter().any(|it| name.starts_with(it));
                for line in fs::read_to_string(&file).ok()?.lines() {
                    let named = site.join(line.trim_end());
                    match line.split([' ', '\t']).next() {
                        Some("import") if is_installers => {}
                        Some("import") => return None,
                        _ if has_own_code(&named) => return None,
                        _ => found.extend((!named.exists()).then_some((named, None))),
                    }
                }
                found.push(with_time(file));
            }
        }
        Some(found)
    }

    /// Removes the packages that were installed for another Python or another backend, and returns their names.
    pub fn remove_stale_packages(&self) -> Vec<String> {
        let list =
            |path: &Path| path.read_dir().into_iter().flatten().flatten().map(|it| it.path());
        let mut removed = Vec::new();
        for library in list(&self.state.join("python/lib")) {
            let site = library.join("site-packages");
            let records: Vec<_> = list(&site)
                .filter(|it| it.extension().is_some_and(|it| it == "dist-info"))
                .collect();
            let is_ours = self.site_packages.as_ref().is_none_or(|ours| *ours == site);
            let is_dangling = |record: &PathBuf| {
                record.join("METADATA").is_symlink() && !record.join("METADATA").exists()
            };
            if is_ours && !records.iter().any(is_dangling) {
                continue;
            }
            let names = records.iter().filter_map(|it| it.file_name()?.to_str()?.split('-').next());
            removed.extend(names.map(str::to_owned));
            let _ = dir_tree::remove(&library);
        }
        removed.sort();
        removed
    }
}

/// Whether the environment at `root` has a Python here, of the version that it was made for.
pub fn works(root: &Path) -> bool {
    root.join("bin/python").canonicalize().is_ok_and(|real| {
        version_in_name(&real).is_none_or(|name| root.join("lib").join(name).is_dir())
    })
}

pub fn has_foreign_environment(workspace: &Path) -> bool {
    let root = workspace.join(".venv");
    root.join("pyvenv.cfg").exists() && !works(&root)
}

fn version_in_name(python: &Path) -> Option<&str> {
    python.file_name().and_then(OsStr::to_str).filter(|name| name.starts_with("python3."))
}

/// The interpreter's name with its version, such as `python3.12`. An environment's package directory is named after it.
/// It is `None` if `python` does not run, as Apple's stub does not without the developer tools.
fn versioned_name(python: &Path) -> io::Result<Option<String>> {
    const ASK: &str = "import sys; print('python%d.%d' % sys.version_info[:2], end='')";
    if let Some(name) = version_in_name(python) {
        return Ok(Some(name.to_owned()));
    }
    let answer = Command::new(python).args(["-BISc", ASK]).output()?;
    Ok(answer.status.success().then(|| String::from_utf8_lossy(&answer.stdout).into_owned()))
}
