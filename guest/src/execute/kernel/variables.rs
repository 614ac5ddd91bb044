//! Tells Python to save its variables, and to load them before its next cell.
//!
//! They are on disk only while no cell has run since they were saved, so they are never stale.

use std::path::PathBuf;
use std::time::Duration;
use std::{fs, io};

use sandbridge_protocol::Uuid;
use sandbridge_protocol::guest::{Loss, Lost, Obstacle, Refusal, Variables};
use serde::Deserialize;
use serde_json::json;
use tokio::time::{Instant, timeout, timeout_at};

use super::channel::Message;
use super::{GRACE, Kernel, Kernels, Slot, check_version};
use crate::dir_tree;
use crate::runs::Run;

const INDEX: &str = "index.json";

/// The part of Python's `index.json` that the guest needs. The guest never reads the pickles themselves.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Index {
    saved: Vec<Saved>,
    lost: Vec<Lost>,
    changed: Vec<Lost>,
    hash_seed: Option<u32>,
    failure: Option<Loss>,
}

#[derive(Deserialize)]
struct Saved {
    name: String,
}

/// The values that a load failed to bring back, and those that it brought back different.
struct Loaded {
    lost: Vec<Lost>,
    changed: Vec<Lost>,
}

/// Why loading stopped short, and at which variable.
type Setback = (Loss, Option<String>);

impl Kernels {
    /// Has Python save its variables in at most `room` bytes. `is_last` says that it will run no more cells.
    /// If there is no live interpreter, any variables that were saved earlier are kept.
    pub async fn save_variables(
        &self,
        slot: &mut Slot,
        room: u64,
        is_last: bool,
    ) -> io::Result<()> {
        let Slot::Live(kernel) = slot else { return Ok(()) };
        let time = self.time();
        let drafts = self.launcher.layout.state.join("drafts");
        // Each save has its own directory, since an earlier one that timed out may still be carried out and answered.
        let draft = drafts.join(Uuid::random().to_string());
        dir_tree::remove(&drafts).and_then(|()| fs::create_dir_all(&draft))?;
        let limit = room.min(self.launcher.setup.limits.variables);
        let order = json!({
            "directory": draft,
            "limit": limit,
            "seconds": time.as_secs_f64(),
            "isLast": is_last,
            "hashSeed": self.hash_seed.get(),
            "memory": self.launcher.setup.limits.memory,
        });
        kernel.channel.send_request("save", &order);
        let saving = async {
            loop {
                match kernel.channel.receive().await {
                    Some(Message::Saved { directory, failure }) if directory == draft => {
                        return failure;
                    }
                    Some(_) => {}
                    None => return Some(Loss::Crashed),
                }
            }
        };
        let failure = timeout(time + GRACE, saving).await.unwrap_or(Some(Loss::TooSlow));
        self.discard_variables();
        let Some(failure) = failure else { return fs::rename(draft, self.place()) };
        dir_tree::remove(&drafts).and_then(|()| self.note_loss(&failure))
    }

    /// Records why the variables were lost, for the next cell to report. Does nothing if there are saved variables.
    pub fn note_loss(&self, why: &Loss) -> io::Result<()> {
        if self.place().exists() {
            return Ok(());
        }
        fs::create_dir(self.place())?;
        fs::write(self.place().join(INDEX), json!({"failure": why}).to_string())
    }

    pub fn saved_variables(&self) -> Option<Variables> {
        self.index().map(|it| Variables::new(it.saved.len(), it.lost, it.changed, it.failure))
    }

    pub fn discard_variables(&self) {
        let _ = dir_tree::remove(&self.place());
    }

    /// Gets a new interpreter for `run`, and loads any saved variables into it.
    /// Gives `None` if the run is stopped first.
    pub(super) async fn revive(
        &self,
        slot: &mut Slot,
        run: &Run,
    ) -> Result<Option<(Kernel, Option<Variables>)>, Refusal> {
        let Some(Index { mut saved, mut lost, mut changed, hash_seed, failure }) = self.index()
        else {
            return Ok(Some((self.take(slot, run)?, None)));
        };
        if let Some(seed) = hash_seed
            && self.hash_seed.replace(seed) != seed
        {
            // An interpreter that was started ahead has another seed.
            *slot = Slot::Empty;
        }
        let mut kernel = self.take(slot, run)?;
        let deadline = Instant::now() + self.time();
        let resets = run.request.rules().resets;
        while !saved.is_empty() && !resets {
            run.wait_behind(Obstacle::Variables);
            let names: Vec<_> = saved.iter().map(|it| &it.name).collect();
            kernel
                .channel
                .send_request("load", &json!({"directory": self.place(), "names": names}));
            let loaded = tokio::select! {
                loaded = kernel.load(run, deadline) => loaded.map(Some),
                () = run.stopped() => Ok(None),
            };
            if let Ok(Some(Ok(Loaded { lost: failed, changed: differing }))) = loaded {
                changed.splice(0..0, differing);
                saved.retain(|it| failed.iter().all(|failed| failed.name != it.name));
                lost.extend(failed);
                break;
            }
            kernel.tree.kill().await;
            let Some(Err((why, culprit))) = loaded? else { return Ok(None) };
            // A new interpreter tries again without the variable at fault.
            // If that is unknown or time is up, all are lost.
            let culprit = culprit.filter(|name| Instant::now() < deadline && names.contains(&name));
            let given_up =
                saved.extract_if(.., |it| culprit.as_ref().is_none_or(|name| *name == it.name));
            lost.extend(given_up.map(|Saved { name }| Lost { name, why: why.clone() }));
            kernel = self.take(slot, run)?;
        }
        self.discard_variables();
        let failure = resets.then_some(Loss::Reset).or(failure);
        Ok(Some((kernel, Some(Variables::new(saved.len(), lost, changed, failure)))))
    }

    fn index(&self) -> Option<Index> {
        let read = || io::Result::Ok(serde_json::from_slice(&fs::read(self.place().join(INDEX))?)?);
        let unreadable = |error| Some(Loss::Error(format!("their index cannot be read: {error}")));
        self.place().exists().then(|| {
            read().unwrap_or_else(|error| Index { failure: unreadable(error), ..Index::default() })
        })
    }

    fn place(&self) -> PathBuf {
        self.launcher.layout.state.join("variables")
    }

    fn time(&self) -> Duration {
        Duration::from_millis(self.launcher.setup.limits.variables_ms)
    }
}

impl Kernel {
    /// Waits for a load to end. Each variable may take half of the time left.
    async fn load(
        &mut self,
        run: &Run,
        deadline: Instant,
    ) -> Result<Result<Loaded, Setback>, Refusal> {
        let mut current = None;
        loop {
            let turn = (deadline - deadline.duration_since(Instant::now()) / 2)
                .max(Instant::now() + GRACE);
            match timeout_at(turn.min(deadline + GRACE), self.channel.receive()).await {
                Ok(Some(Message::Hello { version })) => check_version(run, version)?,
                Ok(Some(Message::Loading { name })) => current = Some(name),
                Ok(Some(Message::Loaded { lost, changed })) => {
                    return Ok(Ok(Loaded { lost, changed }));
                }
                Ok(Some(_)) => {}
                Ok(None) => return Ok(Err((Loss::Crashed, current))),
                Err(_) => return Ok(Err((Loss::TooSlow, current))),
            }
        }
    }
}
