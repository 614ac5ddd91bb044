//! The engine's command line, for everything but running a sandbox.

use std::collections::{HashSet, VecDeque};
use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use sandbridge_protocol::Backend;
use sandbridge_service::Emitter;
use sha2::{Digest, Sha256};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::unix::pipe;
use tokio::process::Command;
use tokio::sync::{Mutex, OnceCell};
use tokio::time::error::Elapsed;

use super::dialect::Dialect;
use crate::machine::Machine;
use crate::settings::Clawql;

pub const IMAGE_GUEST: &str = "/usr/local/bin/sandbridge-guest";
const SOURCES: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/image-sources.tar"));
/// How many of the last lines of output are reported when a pull or a build fails.
const REASON_LINES: usize = 6;

pub struct Engine {
    machine: Rc<Machine>,
    program: PathBuf,
    is_podman: bool,
    dialect: OnceCell<Dialect>,
    /// The images that the engine is known to have. The lock is held during a fetch, so each is fetched once.
    present: Mutex<HashSet<String>>,
}

/// How much of our Dockerfile to build.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Guest,
    Whole,
}

impl Engine {
    pub fn find(backend: Backend, machine: &Rc<Machine>) -> Result<Self> {
        let chosen = machine
            .config
            .clawql
            .as_ref()
            .and_then(Clawql::engine)
            .filter(|_| backend == Backend::Docker);
        let name = chosen.unwrap_or(backend.name());
        let program = machine
            .find(name)
            .with_context(|| format!("{name} not found. Install it, or put it on PATH"))?;
        // Some systems have a `docker` that is a link to Podman.
        let is_podman = program
            .canonicalize()?
            .file_name()
            .is_some_and(|file| file.to_string_lossy().contains("podman"));
        let is_podman = is_podman || backend == Backend::Podman;
        let machine = Rc::clone(machine);
        Ok(Self {
            machine,
            program,
            is_podman,
            dialect: OnceCell::new(),
            present: Mutex::default(),
        })
    }

    pub fn command(&self) -> Command {
        self.machine.command(&self.program)
    }

    pub async fn dialect(&self) -> Result<Dialect> {
        let dialect = self.dialect.get_or_try_init(|| async {
            let answer = self.ask(&["info", "--format", Dialect::question(self.is_podman)]).await?;
            // Podman lists the controllers that are in use, but systemd may have delegated more.
            let delegated =
                self.is_podman.then(delegated_controllers).flatten().unwrap_or_default();
            anyhow::Ok(Dialect::parse(self.is_podman, &format!("{answer} {delegated}")))
        });
        dialect.await.copied()
    }

    pub async fn pull(&self, image: &str, progress: &Emitter) -> Result<String> {
        let pulling = async {
            progress.progress(format!("Pulling {image}"));
            let mut command = self.command();
            command.args(["pull", "--", image]);
            follow(command, progress)
                .await
                .with_context(|| format!("the image {image} could not be pulled"))
        };
        self.provide(image, pulling).await
    }

    /// Builds our image unless it exists, and returns its tag.
    /// The tag holds a hash of the sources, so a new version of Sandbridge builds a new image.
    pub async fn build(&self, stage: Stage, progress: &Emitter) -> Result<String> {
        let variables = &self.machine.config.shim.image_build_arg;
        let digest = Sha256::digest(format!("{} {variables:?}", env!("IMAGE_SOURCES_DIGEST")));
        let name = if stage == Stage::Guest { "sandbridge-guest" } else { "sandbridge" };
        let tag = format!("localhost/{name}:{:.12}", format!("{digest:x}"));
        let building = async {
            progress.progress(format!(
                "The first use builds the image {tag}, which takes some minutes"
            ));
            let context = tempfile::tempdir_in(&self.machine.root)?;
            tar::Archive::new(SOURCES).unpack(&context)?;
            let mut command = self.command();
            command.current_dir(&context).args([
                "build",
                "--force-rm",
                "--tag",
                &tag,
                "--file",
                "guest/Dockerfile",
            ]);
            let bases = self.is_podman.then(bases_by_transport).unwrap_or_default();
            command.args(
                bases.iter().chain(variables).map(|variable| format!("--build-arg={variable}")),
            );
            command.args((stage == Stage::Guest).then_some("--target=guest")).arg(".");
            follow(command, progress).await.context("the sandbox's image could not be built")
        };
        self.provide(&tag, building).await
    }

    pub async fn copy_guest(&self, image: &str, copy: &Path) -> Result<()> {
        let file =
            File::options().write(true).create(true).truncate(true).mode(0o755).open(copy)?;
        let mut command = self.command();
        command.args([
            "run",
            "--rm",
            "--network=none",
            "--log-driver=none",
            "--entrypoint=cat",
            "--",
            image,
            IMAGE_GUEST,
        ]);
        let output =
            command.stdout(file).stderr(Stdio::piped()).spawn()?.wait_with_output().await?;
        ensure!(
            output.status.success(),
            "{image} has no guest to copy: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        );
        Ok(())
    }

    async fn provide(
        &self,
        image: &str,
        fetching: impl Future<Output = Result<()>>,
    ) -> Result<String> {
        let mut present = self.present.lock().await;
        if !present.contains(image) {
            if let Err(error) =
                self.ask(&["image", "inspect", "--format={{.Id}}", "--", image]).await
            {
                // If the engine timed out, the image may well be there, so do not fetch it.
                ensure!(!error.is::<Elapsed>(), error);
                let program = self.program.display();
                let engine = self.ask(&["version"]).await;
                engine.with_context(|| format!("{program} has no engine that answers; start it, or get permission to use it"))?;
                fetching.await?;
            }
            present.insert(image.to_owned());
        }
        Ok(image.to_owned())
    }

    async fn ask(&self, arguments: &[&str]) -> Result<String> {
        self.machine.ask(&self.program, arguments).await
    }
}

fn delegated_controllers() -> Option<String> {
    let user = rustix::process::geteuid().as_raw();
    let manager = format!("/sys/fs/cgroup/user.slice/user-{user}.slice/user@{user}.service");
    std::fs::read_to_string(format!("{manager}/cgroup.controllers")).ok()
}

/// Build arguments that name the Dockerfile's base images as `docker://NAME`.
/// The Dockerfile uses short names, of which Podman resolves only those that its release has heard of.
fn bases_by_transport() -> Vec<String> {
    let dockerfile = include_str!("../../../../guest/Dockerfile");
    let defaults =
        dockerfile.lines().filter_map(|line| line.strip_prefix("ARG ")?.split_once("_IMAGE="));
    defaults.map(|(name, image)| format!("{name}_IMAGE=docker://{image}")).collect()
}

/// Runs a slow command, and passes on each line of its output as progress.
async fn follow(mut command: Command, progress: &Emitter) -> Result<()> {
    let (reader, writer) = std::io::pipe()?;
    let mut child = command.stdout(writer.try_clone()?).stderr(writer).spawn()?;
    // The command holds the pipe's writing end, so the output would never end while it lived.
    drop(command);
    let mut lines = BufReader::new(pipe::Receiver::from_owned_fd(reader.into())?).split(b'\n');
    let mut last = VecDeque::new();
    while let Some(line) = lines.next_segment().await? {
        let line = String::from_utf8_lossy(&line).trim_end().to_owned();
        progress.progress(&line);
        last.push_back(line);
        last.drain(..last.len().saturating_sub(REASON_LINES));
    }
    ensure!(child.wait().await?.success(), "{}", last.make_contiguous().join("\n"));
    Ok(())
}
