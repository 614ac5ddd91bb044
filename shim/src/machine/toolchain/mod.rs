//! Finds the user's interpreters, and the least that a native sandbox must see to run them.

mod go_cache;
mod installations;
mod project_tools;
mod python;
mod rust;

use std::fs;
use std::io::Read;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::Result;
use sandbridge_protocol::Notice;
use sandbridge_protocol::guest::Setup;

use super::Machine;
use crate::mac;
use crate::settings::home;
use go_cache::GoCache;
pub use installations::on_path as trusted_python;
use python::Python;

/// The user's interpreters and tools, and what a native sandbox must be shown to run them.
#[derive(Default)]
pub struct Toolchain {
    /// A directory of links to the chosen programs, so that no other version hides one of them on `PATH`.
    pub tools: PathBuf,
    pub python: Option<Python>,
    /// Files and directories to show read-only.
    pub readable: Vec<PathBuf>,
    /// Links on the way to an interpreter, each with where it finally leads.
    pub aliases: Vec<(PathBuf, PathBuf)>,
    /// The project's own virtual environments, which need not exist yet.
    environments: Vec<PathBuf>,
    /// The entries of the user's `PATH` that the sandbox is shown anyway.
    path: Vec<PathBuf>,
    /// Where the user's tools keep packages, each with the path in the private directory that stands in for it.
    /// Those tools note such a path in a project, and object or start again if it changes.
    pub stores: Vec<(PathBuf, String)>,
    /// The variables that point the tools at `stores`.
    pub store_variables: Vec<(&'static str, PathBuf)>,
    has_rustup: bool,
    pub go_cache: Option<GoCache>,
    /// What a session is told at its start.
    pub notices: Vec<Notice>,
}

impl Toolchain {
    pub async fn find(machine: &Machine) -> Result<Self> {
        let mut toolchain = Self { tools: machine.root.join("tools"), ..Self::default() };
        fs::create_dir_all(&toolchain.tools)?;
        let (python, node, go) = tokio::join!(
            toolchain.add_python(machine),
            locate(machine, "node", &["-p", "process.execPath"], ""),
            locate(machine, "go", &["env", "GOROOT"], "bin/go"),
        );
        python?;
        if let Some(node) = node {
            toolchain.add_node(machine, &node);
        }
        if let Some(go) = go {
            toolchain.add_go(machine, &go);
        }
        toolchain.add_rust(machine)?;
        if let Some(uv) = machine
            .find("uv")
            .and_then(|uv| uv.canonicalize().ok())
            .filter(|uv| !is_wrapper(uv, "uv"))
        {
            toolchain.link("uv", &uv);
            toolchain.readable.push(uv);
        }
        if machine.grants.directories().next().is_some() {
            toolchain.add_project_tools(machine).await;
        }
        toolchain.environments = python::environments(machine);
        toolchain.readable.retain(|path| is_real(path) && !machine.grants.exposes(path));
        toolchain.readable.sort();
        toolchain.readable.dedup_by(|inner, outer| inner.starts_with(outer));
        Ok(toolchain)
    }

    /// Adds these programs to `setup`. `tools` is where the sandbox sees their links, and `system` ends its `PATH`.
    pub fn apply_to(&self, setup: &mut Setup, tools: &Path, system: &str) {
        let real = self.python.as_ref().and_then(|python| python.program.canonicalize().ok());
        // The Python's own `bin` goes on `PATH`, for the scripts of the packages that it already has.
        let scripts = real.as_deref().and_then(Path::parent).filter(|bin| !bin.starts_with("/usr"));
        let entries =
            [tools].into_iter().chain(scripts).chain(self.path.iter().map(PathBuf::as_path));
        let entries: Vec<_> = entries.map(|entry| format!("{}:", entry.display())).collect();
        setup.path = Some(entries.concat() + system);
        setup.environments =
            self.environments.iter().map(|root| root.display().to_string()).collect();
        setup.python = self.python.as_ref().map(|python| python.program.display().to_string());
        if self.has_rustup {
            let home = tools.join(rust::RUSTUP_HOME).display().to_string();
            setup.env.entry("RUSTUP_HOME".to_owned()).or_insert(home);
            setup.env.entry("RUSTUP_AUTO_INSTALL".to_owned()).or_insert("0".to_owned());
        }
        setup.go_cache =
            self.go_cache.as_ref().map(|cache| cache.directory().display().to_string());
    }

    /// The base Python, outside any virtual environment. Returns `None` if code could have changed it.
    pub fn base_python(&self, machine: &Machine) -> Option<PathBuf> {
        Some(self.python.as_ref()?.base.clone()).filter(|base| !machine.grants.exposes(base))
    }

    fn add_node(&mut self, machine: &Machine, node: &Path) {
        self.link("node", node);
        self.show_installation(node);
        for name in ["npm", "npx"] {
            let candidates = [Some(node.with_file_name(name)), machine.find(name)];
            let mut scripts = candidates.into_iter().filter_map(|path| path?.canonicalize().ok());
            if let Some(script) =
                scripts.find(|script| script.ends_with(format!("bin/{name}-cli.js")))
            {
                self.link(name, &script);
                self.readable.extend(prefix(&script).map(Path::to_owned));
            }
        }
    }

    fn add_go(&mut self, machine: &Machine, go: &Path) {
        self.link("go", go);
        self.link("gofmt", &go.with_file_name("gofmt"));
        if let Some(root) = go.ancestors().find(|root| root.join("src/runtime").is_dir()) {
            self.readable.push(root.to_owned());
            self.go_cache = GoCache::open(machine, go, root);
            self.readable.extend(self.go_cache.iter().map(|cache| cache.directory().to_owned()));
        } else {
            self.show_installation(go);
        }
    }

    /// Makes the installation of `program` readable. Only the parts that hold programs are shown, since
    /// private files such as `.condarc` and `etc/npmrc` lie beside them.
    fn show_installation(&mut self, program: &Path) {
        self.readable.push(program.to_owned());
        let Some(prefix) = prefix(program) else { return };
        // A macOS framework is shown whole. It holds only its program, and some parts are named after the framework.
        if prefix
            .ancestors()
            .nth(2)
            .and_then(Path::extension)
            .is_some_and(|kind| kind == "framework")
        {
            return self.readable.push(prefix.to_owned());
        }
        let is_personal =
            home().is_some_and(|home| home.starts_with(prefix) || prefix == home.join(".local"));
        let parts: &[_] = if is_personal {
            &["lib"]
        } else {
            &["bin", "include", "lib", "lib64", "share", "ssl"]
        };
        self.readable.extend(parts.iter().map(|part| prefix.join(part)));
    }

    fn link(&self, name: &str, program: &Path) {
        // An error is ignored, since the link exists already if an earlier search failed partway.
        let _ = symlink(program, self.tools.join(name));
    }
}

/// Whether `path` exists, with no link on the way to it. A mount would follow such a link.
fn is_real(path: &Path) -> bool {
    path.canonicalize().is_ok_and(|real| real == path)
}

/// The directory above a program's `bin`.
fn prefix(program: &Path) -> Option<&Path> {
    program.ancestors().nth(2)
}

/// Finds the real file of the program `name`. If `PATH` has only a version manager's wrapper, that is
/// run with the arguments `question`, and `rest` is joined to the path that it prints.
async fn locate(machine: &Machine, name: &str, question: &[&str], rest: &str) -> Option<PathBuf> {
    let found = machine.find(name)?;
    let real = found.canonicalize().ok()?;
    if !is_wrapper(&real, name) {
        return Some(real);
    }
    let mut answer = PathBuf::from(machine.ask(&found, question).await.ok()?);
    answer.extend(Path::new(rest));
    answer.canonicalize().ok().filter(|real| !machine.grants.exposes(real))
}

/// Whether `real` is only a wrapper for another program, as pyenv's scripts, mise's links and Apple's stubs are.
fn is_wrapper(real: &Path, name: &str) -> bool {
    let mut start = [0; 2];
    let is_script = fs::File::open(real).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == *b"#!";
    let has_its_name =
        real.file_name().is_some_and(|file| file.as_encoded_bytes().starts_with(name.as_bytes()));
    is_script || !has_its_name || mac::is_this_machine() && real.starts_with(mac::path("/usr/bin"))
}

#[test]
fn a_framework_python_is_shown_whole() {
    let mut toolchain = Toolchain::default();
    let prefix = Path::new("/opt/local/Python.framework/Versions/3.13");
    toolchain.show_installation(&prefix.join("bin/python3.13"));
    assert_eq!(toolchain.readable, [&prefix.join("bin/python3.13"), prefix]);
}
