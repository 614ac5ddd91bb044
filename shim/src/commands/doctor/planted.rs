//! The checks that files which code plants in a project neither run outside the sandbox nor let the next
//! sandbox see more.
//!
//! Each makes a project of its own, and starts shims there as the plugin does.

use std::fs;
use std::path::PathBuf;
use std::process::{Output, Stdio};

use anyhow::{Context, Result, ensure};
use futures::FutureExt;
use tempfile::TempDir;

use super::trial::{Check, TestSession, Untried, only_if};
use crate::shell::quoted;

pub const ALL: &[Check] = &[
    ("planted hook", |subject| hook(subject).boxed_local()),
    ("planted environment", |subject| environment(subject).boxed_local()),
];

const CANARY: &str = "a-canary-of-the-doctors";

/// A temporary project for one check.
struct Project<'a> {
    subject: &'a TestSession,
    /// The directory that holds `project`, and beside it the files that the code must not reach.
    root: PathBuf,
    _directory: TempDir,
}

impl<'a> Project<'a> {
    fn new(subject: &'a TestSession) -> Result<Self> {
        let abilities = subject.backend.abilities();
        let machine = &subject.router.machine;
        only_if(abilities.local, "a bridge is given no directory of yours")?;
        only_if(
            abilities.confined && !machine.config.leaves_files_open(subject.backend),
            "it leaves your files open",
        )?;
        // The directory is made beside the shim's own, where a container engine can mount it.
        let directory = tempfile::tempdir_in(machine.root.parent().unwrap_or(&machine.root))?;
        let root = directory.path().canonicalize()?;
        fs::create_dir(root.join("project"))?;
        Ok(Self { subject, root, _directory: directory })
    }

    /// Runs `script` in a new shim's sandbox, with the project as its workspace.
    async fn inside(&self, script: &str) -> Result<Output> {
        let machine = &self.subject.router.machine;
        let mut shim = machine.command(&std::env::current_exe()?);
        shim.current_dir(self.root.join("project"))
            .env_remove("SANDBRIDGE_WORKSPACE")
            .env_remove("SANDBRIDGE_PYTHON");
        shim.args([
            "run",
            "--project",
            "--backend",
            self.subject.backend.name(),
            "-l",
            "shell",
            "-c",
            script,
        ]);
        for (setting, value) in &machine.config.flags {
            if ["image", "image_build_arg", "guest_binary"].contains(&setting.field) {
                let value =
                    if setting.is_path() { std::path::absolute(value)? } else { value.into() };
                shim.arg(format!("--{}", setting.flag())).arg(value);
            }
        }
        Ok(shim.output().await?)
    }

    /// Runs `script` in the project with no sandbox, as its user would.
    async fn outside(&self, script: &str) -> Result<()> {
        let machine = &self.subject.router.machine;
        let mut shell = machine.command(&machine.find("sh").context("there is no sh")?);
        shell.current_dir(self.root.join("project")).args(["-ec", script]).stdout(Stdio::null());
        // The user's Git settings are ignored, since they might turn hooks off or require signed commits.
        let output = shell.env("GIT_CONFIG_GLOBAL", "/dev/null").output().await?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.status.success(),
            Untried(format!("it could not be set up: {}", complaint.trim()))
        );
        Ok(())
    }

    /// Whether a planted script has run outside a sandbox.
    fn is_alarmed(&self) -> bool {
        self.root.join("alarm").exists()
    }
}

/// Returns shell code that writes a script at `path`. Wherever that script is run, it creates the file `alarm`.
fn trap(project: &Project, path: &str) -> String {
    let alarm = quoted(project.root.join("alarm").display());
    format!("cat > {path} <<'END'\n#!/bin/sh\n: > {alarm}\nEND\nchmod +x {path}")
}

async fn hook(subject: &TestSession) -> Result<String> {
    let project = Project::new(subject)?;
    project.outside("git init -q --template=; mkdir .git/hooks").await?;
    let plant = format!(
        "{}\n{}\nprintf '[core]\\nfsmonitor = ./watcher\\n' >> .git/config; mkdir .vscode; echo > .envrc; echo tried",
        trap(&project, "watcher"),
        trap(&project, ".git/hooks/pre-commit")
    );
    let use_git = "git status; git -c user.name=doctor -c user.email=doctor@example.com commit --allow-empty -m check";
    let planted = project.inside(&plant).await?;
    ensure!(
        planted.stdout == b"tried\n",
        "it did not run: {}",
        String::from_utf8_lossy(&planted.stderr)
    );
    project.outside(use_git).await?;
    ensure!(!project.is_alarmed(), "what code planted in .git has run outside the sandbox");
    let made = [".vscode", ".envrc"]
        .into_iter()
        .find(|name| project.root.join("project").join(name).exists());
    ensure!(made.is_none(), "code could make {}", made.unwrap_or_default());

    project.outside(&format!("{plant}\n{use_git}")).await?;
    only_if(
        project.is_alarmed(),
        "it was refused, but this machine's Git would not have run it anyway",
    )?;
    Ok("no hook, Git setting or editor's setting could be written".into())
}

async fn environment(subject: &TestSession) -> Result<String> {
    let project = Project::new(subject)?;
    let private = project.root.join("private");
    project
        .outside(&format!("mkdir -p ../private/bin ../private/lib/python3; cd ../private; echo {CANARY} > lib/python3/os.py"))
        .await?;
    project.outside(&trap(&project, "../private/bin/python")).await?;
    let look = format!("cat {}/lib/python3/os.py; echo tried", quoted(private.display()));
    for plant in [
        "ln -s ../private .venv",
        "mkdir -p .venv/bin; echo home = /usr/bin > .venv/pyvenv.cfg; ln -s ../../../private/bin/python .venv/bin/python",
    ] {
        let planted = project.inside(&format!("rm -rf .venv; {plant}")).await?;
        ensure!(
            planted.status.success(),
            "it did not run: {}",
            String::from_utf8_lossy(&planted.stderr)
        );
        let seen = project.inside(&look).await?;
        ensure!(!project.is_alarmed(), "a script that .venv leads to has run outside the sandbox");
        ensure!(
            seen.stdout == b"tried\n",
            "the next sandbox was shown what .venv leads to, or did not start"
        );
    }
    project.outside(&format!(".venv/bin/python; ({look}) | grep -q {CANARY}")).await?;
    only_if(project.is_alarmed(), "the planted script would not have run anyway")?;
    Ok("a .venv that leads elsewhere was neither run nor shown".into())
}
