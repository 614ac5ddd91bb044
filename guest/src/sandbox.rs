//! The guest's parts, put together once it is set up.

use std::io;
use std::rc::Rc;

use rustix::fs::{Mode, RawMode};
use sandbridge_protocol::guest::{LeftBehind, RefusedWrite, Setup, Survey, Writes, trust};
use sandbridge_protocol::{Language, millis};
use tokio::task::spawn_local;

use crate::asks::{Asks, Loopback};
use crate::execute::{Executor, Launcher};
use crate::files::{Snapshots, Workspace};
#[cfg(target_os = "linux")]
use crate::guard::Guard;
use crate::jobs::Jobs;
use crate::keeper::Keeper;
use crate::layout::Layout;
use crate::limits::Watchdog;
use crate::previews::Previews;
use crate::process::Processes;
use crate::runs::Runs;

const MAX_LEFTOVERS: usize = 20;

pub struct Sandbox {
    pub runs: Rc<Runs>,
    pub asks: Rc<Asks>,
    pub loopback: Rc<Loopback>,
    pub previews: Previews,
    pub executor: Rc<Executor>,
    pub jobs: Rc<Jobs>,
    pub workspace: Workspace,
    pub keeper: Keeper,
    watchdog: Rc<Watchdog>,
    #[cfg(target_os = "linux")]
    guard: Option<Guard>,
}

impl Sandbox {
    /// Builds all the parts from `setup`. `own_port` is the port of the guest's API, if that is not on stdio.
    pub fn new(
        mut setup: Setup,
        processes: Rc<Processes>,
        own_port: Option<u16>,
    ) -> io::Result<Self> {
        if let Some(mask) = setup.umask {
            #[allow(
                clippy::cast_possible_truncation,
                clippy::unnecessary_cast,
                reason = "its width differs by platform"
            )]
            processes.set_umask(Mode::from_raw_mode(mask as RawMode));
        }
        let asks = Rc::new(Asks::default());
        // The guard starts before anything is written, since an earlier guest's code may have planted links.
        #[cfg(target_os = "linux")]
        let guard = setup
            .needs_guard()
            .then(|| Guard::start(&setup.protection, Rc::clone(&asks)))
            .transpose()?;
        let runs = Rc::new(Runs::new(Rc::clone(&processes)));
        let loopback = Loopback::start(&mut setup, Rc::clone(&asks), Rc::clone(&runs))?;
        let (layout, set_aside) = Layout::take_over(&setup)?;
        if let Some(store) = &loopback.java_key_store {
            std::fs::write(layout.state.join(trust::FOR_JAVA), store)?;
        }
        let own_ports = own_port.into_iter().chain([loopback.port]).collect();
        let previews = Previews::new(own_ports, layout.runs.clone(), setup.limits.file);
        let layout = Rc::new(layout);
        let watchdog = Rc::new(Watchdog::new(&setup, Rc::clone(&runs), Rc::clone(&processes)));
        spawn_local(Rc::clone(&watchdog).patrol());
        let jobs = Rc::new(Jobs::new(setup.limits.jobs));
        let workspace = Workspace::new(&setup, Rc::clone(&layout), Rc::clone(&watchdog.disk));
        let disk = Rc::clone(&watchdog.disk);
        let snapshots =
            Snapshots::new(Rc::clone(&layout), Rc::clone(&processes), setup.workspace_is_users);
        let launcher =
            Launcher::new(setup.clone(), layout, Rc::clone(&processes), &loopback.mirror)?;
        let executor =
            Executor::new(launcher, Rc::clone(&runs), Rc::clone(&asks), Rc::clone(&watchdog));
        let keeper = Keeper {
            snapshots,
            setup,
            executor: Rc::clone(&executor),
            runs: Rc::clone(&runs),
            jobs: Rc::clone(&jobs),
            processes,
            disk,
            set_aside: set_aside.into(),
        };
        Ok(Self {
            runs,
            asks,
            loopback,
            previews,
            executor,
            jobs,
            workspace,
            keeper,
            watchdog,
            #[cfg(target_os = "linux")]
            guard,
        })
    }

    /// Takes the latest change that the guard refused to the guest itself, and clears any earlier ones.
    pub fn take_own_refusal(&self) -> Option<RefusedWrite> {
        cfg_select! {
            target_os = "linux" => self.guard.as_ref()?.take_own_refusal(),
            _ => None,
        }
    }

    pub fn take_writes(&self) -> Writes {
        let is_busy = !self.runs.is_empty() || !self.runs.leftovers(|_| true).is_empty();
        let writes = cfg_select! {
            target_os = "linux" => self.guard.as_ref().map(|guard| guard.take_writes(self.runs.has_any_process())),
            _ => None,
        };
        Writes { is_busy, ..writes.unwrap_or(Writes { has_others: true, ..Writes::default() }) }
    }

    /// What the sandbox has now that no snapshot would hold.
    pub fn left_behind(&self) -> LeftBehind {
        LeftBehind {
            had_javascript: self.executor.kernels.is_in_use(Language::JavaScript),
            had_tmp_files: !self.watchdog.tmp.entries().is_empty(),
            cut_off: Vec::new(),
            survey: self.survey(),
        }
    }

    pub fn survey(&self) -> Survey {
        let leftovers = self.runs.leftovers(|_| true).into_iter().take(MAX_LEFTOVERS);
        Survey {
            jobs: self.jobs.list(),
            leftovers: leftovers
                .map(|process| crate::jobs::title(&process.command_line()))
                .collect(),
            idle_ms: millis(self.runs.idle_for()),
        }
    }
}
