//! Installs `libraries` with the language's own package manager.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::time::SystemTime;

use sandbridge_protocol::guest::Exit;
use sandbridge_protocol::{Failure, Language};

use crate::layout::{self, Scratch};
use crate::run::Run;
use crate::sandbox::Sandbox;
use crate::{environment, script};

/// What we have installed, for as long as nothing else has touched the packages.
#[derive(Default)]
pub struct Installed(RefCell<HashMap<Language, Record>>);

#[derive(Default)]
struct Record {
    libraries: HashSet<String>,
    stamp: Option<SystemTime>,
}

impl Installed {
    pub async fn ensure(
        &self,
        sandbox: &Sandbox,
        run: &Run,
        libraries: &[String],
    ) -> Result<Exit, Failure> {
        let (layout, language) = (&sandbox.layout, run.request.language);
        layout.runtime(language)?;
        let mut record = self.0.borrow_mut().remove(&language).unwrap_or_default();
        if record.stamp != layout.packages_stamp(language) {
            record.libraries.clear();
        }
        let is_there = |library: &String| {
            // pip sees for itself what is there; npm would ask the registry again.
            let manifest = layout.state.join("node_modules").join(library).join("package.json");
            record.libraries.contains(library)
                || language == Language::JavaScript && manifest.exists()
        };
        let wanted: Vec<_> = libraries.iter().filter(|library| !is_there(library)).collect();
        let mut exit = Exit { code: Some(0), ..Exit::default() };
        if !wanted.is_empty() {
            exit = install(sandbox, run, &wanted).await?;
            // Another version may have displaced one that we remember.
            record.libraries.retain(|library| library.chars().all(char::is_alphanumeric));
        }
        if exit.code == Some(0) {
            record.libraries.extend(libraries.iter().cloned());
            record.stamp = layout.packages_stamp(language);
            self.0.borrow_mut().insert(language, record);
        }
        Ok(exit)
    }
}

async fn install(sandbox: &Sandbox, run: &Run, libraries: &[&String]) -> Result<Exit, Failure> {
    let (layout, language) = (&sandbox.layout, run.request.language);
    let (installer, arguments): (_, &[&str]) = match language {
        Language::Python => ("pip", &["install", "--progress-bar=off", "--"]),
        Language::JavaScript => ("npm", &["--prefix", &sandbox.setup.state, "install", "--"]),
        Language::Go => ("go-snippet", &["get"]),
        _ => return Err(Failure::invalid(format!("{language} has no libraries"))),
    };
    let program = layout.find(installer).ok_or_else(|| layout::missing(installer, language))?;
    let scratch = Scratch::create(layout).map_err(script::cannot_start)?;
    let mut command = environment::command(sandbox, program, &scratch, run.request.packages);
    command.args(arguments).args(libraries);
    Ok(script::attend(run, script::spawn(sandbox, command, false)?).await)
}
