//! Starts processes so that each, with all its descendants, can be found and ended.

mod bystanders;
mod supervisor;
mod table;
mod tree;

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus, Stdio};
use std::rc::Rc;
use std::time::Duration;

use rustix::fs::Mode;
use rustix::process::WaitOptions;
use tokio::net::UnixStream;
use tokio::net::unix::pipe;
use tokio::sync::SetOnce;
use tokio::task::spawn_local;
use tokio::time::sleep;

use crate::layout::Scratch;
pub use bystanders::Bystanders;
use supervisor::Report;
pub use supervisor::become_user;
pub use table::{Process, Table};
pub use tree::ProcessTree;
use tree::kill_until_gone;

/// A short delay that lets a reply be sent before follow-up work occupies the guest's one thread.
pub const AFTER_REPLY: Duration = Duration::from_millis(2);

/// A process that has yet to be started.
pub struct Launch {
    pub command: Command,
    /// The process's own directory, which is kept until it and all its descendants have ended.
    pub scratch: Scratch,
    pub stdin: Stdin,
    /// Whether the process gets a socket to the guest as descriptor 3.
    pub has_control: bool,
    pub may_download: bool,
    pub max_file_size: Option<u64>,
}

pub enum Stdin {
    Empty,
    File(File),
    /// A pseudo-terminal, which takes the process's output too. The process gets the `far` end.
    Terminal {
        near: OwnedFd,
        far: File,
    },
}

pub struct Child {
    pub tree: Rc<ProcessTree>,
    /// Our ends of its stdout and stderr, or of just its terminal.
    pub outputs: Vec<OwnedFd>,
    /// Our end of the socket that is its descriptor 3.
    pub control: Option<UnixStream>,
}

/// Every tree of processes in the sandbox.
pub struct Processes {
    trees: RefCell<Vec<Rc<ProcessTree>>>,
    /// The scratch directories of trees that have ended, waiting to be removed.
    spent: RefCell<Vec<Scratch>>,
    /// Our open `oom_score_adj` file and its value. It cannot be opened once the guest has hidden its memory.
    oom_score: Option<(File, String)>,
    /// The umask to set in each new process. It cannot be inherited, since the guard briefly changes the guest's own.
    umask: Cell<Option<Mode>>,
}

impl Processes {
    /// Adopts orphans, and hides this process's memory and descriptors from the code.
    pub fn take_charge() -> io::Result<Self> {
        let oom_score = File::options().read(true).write(true).open("/proc/self/oom_score_adj");
        let oom_score = oom_score.and_then(|file| io::read_to_string(&file).map(|own| (file, own)));
        supervisor::adopt_orphans_and_hide()?;
        Ok(Self {
            trees: RefCell::default(),
            spent: RefCell::default(),
            oom_score: oom_score.ok(),
            umask: Cell::new(None),
        })
    }

    /// Sets the umask for the guest, and for every process that it starts.
    pub fn set_umask(&self, mask: Mode) {
        rustix::process::umask(mask);
        self.umask.set(Some(mask));
    }

    pub fn spawn(self: &Rc<Self>, launch: Launch) -> io::Result<Child> {
        let Launch { mut command, scratch, stdin, has_control, may_download, max_file_size } =
            launch;
        let on_terminal = matches!(stdin, Stdin::Terminal { .. });
        let outputs = connect(&mut command, stdin)?;
        let (mut reports, reporter) = io::pipe()?;
        let control = has_control.then(std::os::unix::net::UnixStream::pair).transpose()?;
        let (control, theirs) = control.map(|(ours, theirs)| (ours, theirs.into())).unzip();
        let umask = self.umask.get();
        let program = supervisor::Program { control: theirs, on_terminal, max_file_size, umask };
        supervisor::interpose(&mut command, reporter.into(), program);
        let supervisor = self.first_to_die(|| command.spawn())?.id().cast_signed();
        drop(command);

        let mut leader = [0; 4];
        reports.read_exact(&mut leader)?;
        let tree = Rc::new(ProcessTree {
            supervisor,
            leader: i32::from_ne_bytes(leader),
            status: SetOnce::new(),
            report: Cell::default(),
            supervised: Cell::new(true),
            may_download,
            has_run_code: Cell::new(false),
            interrupts: Cell::new(0),
        });
        self.trees.borrow_mut().push(Rc::clone(&tree));
        let reports = pipe::Receiver::from_owned_fd(reports.into())?;
        spawn_local(Rc::clone(self).follow(Rc::clone(&tree), reports, scratch));
        let control = control.map(|socket| socket.set_nonblocking(true).and(socket.try_into()));
        Ok(Child { tree, outputs, control: control.transpose()? })
    }

    /// Removes the scratch directories of ended trees at once. They would otherwise be removed a moment later.
    pub fn remove_spent_directories(&self) {
        self.spent.take();
    }

    /// Calls `spawn` with our OOM score raised. The child inherits the score, so the kernel kills it before the guest.
    fn first_to_die<T>(&self, spawn: impl FnOnce() -> T) -> T {
        let Some((file, own)) = &self.oom_score else { return spawn() };
        let _ = file.write_at(b"1000", 0);
        let spawned = spawn();
        let _ = file.write_at(own.as_bytes(), 0);
        spawned
    }

    async fn follow(
        self: Rc<Self>,
        tree: Rc<ProcessTree>,
        mut reports: pipe::Receiver,
        scratch: Scratch,
    ) {
        while let Some(report) = Report::read(&mut reports).await {
            tree.report.set(report);
            let _ = tree.status.set(report.status());
        }
        // The supervisor always reports a status, unless the code has killed it.
        let _ = tree.status.set(ExitStatus::from_raw(libc::SIGKILL));
        tree.supervised.set(false);
        while !table::ORPHANS_ARE_ADOPTED && !tree.living().is_empty() {
            sleep(Duration::from_secs(1)).await;
        }
        self.trees.borrow_mut().retain(|other| !Rc::ptr_eq(other, &tree));
        self.spent.borrow_mut().push(scratch);
        sleep(AFTER_REPLY).await;
        self.remove_spent_directories();
    }

    pub fn trees(&self) -> Vec<Rc<ProcessTree>> {
        self.trees.borrow().clone()
    }

    /// Pauses every tree until the result is dropped.
    pub fn pause(&self) -> impl Drop + use<> {
        struct Paused(Vec<Rc<ProcessTree>>);
        impl Drop for Paused {
            fn drop(&mut self) {
                self.0.iter().for_each(|tree| tree.resume());
            }
        }
        let trees = self.trees();
        // Each tree is paused twice, to catch processes that were forked during the first pass.
        trees.iter().chain(&trees).for_each(|tree| tree.pause());
        Paused(trees)
    }

    pub fn table(&self) -> Table {
        Table::read(self.trees.borrow().iter().map(|tree| tree.leader))
    }

    pub async fn reap(self: Rc<Self>, mut child_exits: tokio::signal::unix::Signal) {
        while child_exits.recv().await.is_some() {
            let mut supervisor_killed = false;
            while let Ok(Some((_, status))) = rustix::process::wait(WaitOptions::NOHANG) {
                supervisor_killed |= status.signaled();
            }
            if supervisor_killed {
                kill_until_gone(async || self.strays()).await;
            }
        }
    }

    /// The processes that the guest has inherited from a killed supervisor. They belong to no run.
    fn strays(&self) -> Vec<Process> {
        let us = rustix::process::getpid().as_raw_pid();
        let trees = self.trees.borrow();
        self.table().families(|process| {
            process.parent == us && trees.iter().all(|tree| tree.supervisor != process.id)
        })
    }

    pub async fn kill_all(&self) {
        // If the guest is its namespace's first process, its exit kills all the others anyway.
        if !rustix::process::getpid().is_init() {
            for tree in self.trees() {
                tree.kill().await;
            }
            kill_until_gone(async || self.strays()).await;
        }
    }
}

/// Gives `command` its three streams, and returns our ends of its output.
fn connect(command: &mut Command, stdin: Stdin) -> io::Result<Vec<OwnedFd>> {
    match stdin {
        Stdin::Empty => command.stdin(Stdio::null()),
        Stdin::File(file) => command.stdin(file),
        Stdin::Terminal { near, far } => {
            command.stdin(far.try_clone()?).stdout(far.try_clone()?).stderr(far);
            return Ok(vec![near]);
        }
    };
    let (stdout, stdout_writer) = io::pipe()?;
    let (stderr, stderr_writer) = io::pipe()?;
    command.stdout(stdout_writer).stderr(stderr_writer);
    Ok(vec![stdout.into(), stderr.into()])
}
