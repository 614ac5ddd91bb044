//! Each language, declared once: how it runs, and where its packages go.

use sandbridge_protocol::Language;

/// How one language's code is run, and how its packages are installed.
pub struct Recipe {
    /// The program that runs a source file, and its first arguments.
    pub runner: &'static str,
    pub arguments: &'static [&'static str],
    /// The program to name as missing when `runner` is not found.
    pub needs: &'static str,
    /// The name of the source file.
    pub source: &'static str,
    pub gate: Option<Gate>,
    /// Our file that makes the runner a live interpreter.
    pub kernel: Option<&'static str>,
    pub installer: Option<Installer>,
    pub packages: Packages,
}

/// The arguments that make the runner install libraries. The libraries' names follow them.
pub struct Installer {
    pub arguments: &'static [&'static str],
    /// Our installer script, if the runner needs one. Its path follows `arguments`.
    pub file: Option<&'static str>,
}

/// A file of ours that makes a runner start up, and then wait for a byte before it opens its source.
#[derive(Clone, Copy)]
pub enum Gate {
    /// A `sitecustomize` module, whose directory goes first on `PYTHONPATH`.
    Site(&'static str),
    /// A script that is run in place of the source, and is given the source's path.
    Launcher(&'static str),
    /// A script that bash reads before the source, since `BASH_ENV` names it. Any other shell has no gate.
    BashEnv(&'static str),
}

/// Where a language's installed packages are. The paths are relative to the private directory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Packages {
    None,
    VirtualEnvironment,
    /// This directory has a subdirectory for each package.
    Directories(&'static str),
    /// This file lists the packages.
    Manifest(&'static str),
}

impl Recipe {
    pub const fn of(language: Language) -> Self {
        match language {
            Language::Python => Self {
                runner: "python3",
                // `-B` stops Python from writing bytecode, which would litter the workspace.
                arguments: &["-B"],
                needs: "python3",
                source: "main.py",
                gate: Some(Gate::Site("gate/sitecustomize.py")),
                kernel: Some("kernel.py"),
                installer: Some(Installer { arguments: &["-IB"], file: Some("install.py") }),
                packages: Packages::VirtualEnvironment,
            },
            Language::JavaScript => Self {
                runner: "node",
                arguments: &[],
                needs: "node",
                source: "main.js",
                gate: Some(Gate::Launcher("run.cjs")),
                kernel: Some("kernel.cjs"),
                installer: Some(Installer { arguments: &[], file: Some("install.cjs") }),
                packages: Packages::Directories("node_modules"),
            },
            Language::Go => Self {
                runner: "go-snippet",
                arguments: &["run"],
                needs: "go",
                source: "main.go",
                gate: None,
                kernel: None,
                installer: Some(Installer { arguments: &["get"], file: None }),
                packages: Packages::Manifest("go/module/go.mod"),
            },
            Language::Shell => Self {
                runner: "sh",
                arguments: &[],
                needs: "sh",
                source: "main.sh",
                gate: Some(Gate::BashEnv("gate.bash")),
                kernel: None,
                installer: None,
                packages: Packages::None,
            },
        }
    }
}
