//! Runs the language's installer for `libraries`, one install at a time.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, SystemTime};

use sandbridge_protocol::guest::{Cause, Exit, GuestEvent, Obstacle, Refusal};
use sandbridge_protocol::{Failure, Language, Stream};
use tokio::sync::{Mutex, MutexGuard};
use tokio::time::timeout;

use super::{Launcher, cannot_start, script};
use crate::layout::Recipe;
use crate::runs::Run;

const PROGRESS: Duration = Duration::from_millis(100);
/// The bytes to leave for the line that says how much output was left out.
const MARKER: usize = 50;

/// The lock that lets one install run at a time, with the record of what has been installed.
#[derive(Default)]
pub struct Installer(Mutex<InstalledByLanguage>);

type InstalledByLanguage = HashMap<Language, Installed>;

/// The libraries that we have installed for one language. The list is valid until something else changes the packages.
#[derive(Default)]
pub struct Installed {
    libraries: HashSet<String>,
    stamp: Option<SystemTime>,
}

impl Installer {
    pub async fn turn(&self) -> MutexGuard<'_, InstalledByLanguage> {
        self.0.lock().await
    }
}

pub async fn ensure(
    records: &mut InstalledByLanguage,
    launcher: &Launcher,
    run: &Run,
    libraries: &[String],
) -> Result<Exit, Refusal> {
    let layout = &launcher.layout;
    let language = run.request.language;
    layout.runtime(language)?;
    let mut record = records.remove(&language).unwrap_or_default();
    if record.stamp != layout.packages_stamp(language) {
        record.libraries.clear();
    }
    let is_there = |library: &String| {
        record.libraries.contains(library) || layout.has_package(language, library)
    };
    let wanted: Vec<_> =
        libraries.iter().filter(|library| !is_there(library)).map(String::as_str).collect();
    let mut exit = Exit { code: Some(0), ..Exit::default() };
    if !wanted.is_empty() {
        exit = install(launcher, run, &wanted).await?;
        // This install may have replaced a version that we remember, so only plain names stay on the list.
        record.libraries.retain(|library| library.chars().all(char::is_alphanumeric));
    }
    if exit.code == Some(0) {
        record.libraries.extend(libraries.iter().cloned());
        record.stamp = layout.packages_stamp(language);
        records.insert(language, record);
    }
    Ok(exit)
}

/// Builds a layer for the host. The layer's terms are the run's input.
pub async fn build_layer(launcher: &Launcher, run: &Run) -> Result<Exit, Refusal> {
    install(launcher, run, &["--layer"]).await
}

async fn install(launcher: &Launcher, run: &Run, arguments: &[&str]) -> Result<Exit, Refusal> {
    let layout = &launcher.layout;
    let language = run.request.language;
    let installer = Recipe::of(language).installer;
    let installer =
        installer.ok_or_else(|| Failure::invalid(format!("{language} has no libraries")))?;
    let program = layout.runtime(language)?;
    let mut launch =
        launcher.prepare(program, run.request.packages, &mut run.input.borrow_mut())?;
    launch.command.args(installer.arguments);
    if let Some(file) = installer.file {
        launch.command.arg(layout.runtime_file(language, file).map_err(cannot_start)?);
    }
    if run.request.packages {
        launch.command.envs(launcher.for_installers.iter().cloned());
    }
    // Libraries go into the session's environment, even if the project has its own, so `VIRTUAL_ENV` is unset.
    launch.command.args(arguments).env_remove("VIRTUAL_ENV");
    script::attend(run, launcher.spawn(launch)?).await
}

/// Makes `run` wait until its `install` has succeeded, and reports the installer's progress to the run's caller.
pub async fn follow(install: &Run, run: &Run) -> Result<(), Refusal> {
    run.wait_behind(Obstacle::Install);
    let tail = |stream, from, room| install.transcript.settled(stream).ending(from, room - MARKER);
    let mut shown = [0; 2];
    let ending = loop {
        let ending = timeout(PROGRESS, install.ended()).await;
        for (stream, shown) in Stream::BOTH.into_iter().zip(&mut shown) {
            let latest = tail(stream, *shown, GuestEvent::MAX_DRAFT);
            *shown = latest.next;
            if !latest.text.trim().is_empty() {
                run.report(GuestEvent::Draft { text: latest.text.trim().to_owned() });
            }
        }
        if let Ok(ending) = ending {
            break ending;
        }
    };
    let (observed, said) = match ending {
        Ok(Exit { code: Some(0), .. }) => return Ok(()),
        Ok(exit) => {
            let said = [Stream::Stderr, Stream::Stdout]
                .map(|stream| tail(stream, 0, Cause::MAX_SAID).text);
            let said = said.iter().map(|text| text.trim()).find(|text| !text.is_empty());
            (exit.observed.clone(), said.unwrap_or_default().to_owned())
        }
        Err(refusal) if refusal.cause.is_some() => return Err(refusal.clone()),
        Err(refusal) => (Vec::new(), refusal.failure.message.clone()),
    };
    let libraries = run.request.libraries.clone();
    Err(Refusal::because(Cause::Install { libraries, observed, said }, "the install failed"))
}
