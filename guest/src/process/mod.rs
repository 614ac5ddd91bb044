//! Starts processes so that each, with all its descendants, can be found and ended.

mod bystanders;
mod supervisor;
mod table;

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus, Stdio};
use std::rc::Rc;
use std::time::Duration;

use rustix::process::{Pid, Signal, WaitOptions};
use tokio::io::AsyncReadExt;
use tokio::net::UnixStream;
use tokio::net::unix::pipe;
use tokio::sync::SetOnce;
use tokio::task::spawn_local;
use tokio::time::{Instant, sleep};

pub use bystanders::Bystanders;
pub use supervisor::become_user;
pub use table::{Process, Table};

/// A process stuck in the kernel cannot be killed, and must not hold up the reply.
const KILL_PATIENCE: Duration = Duration::from_secs(3);

pub struct Child {
    pub tree: Rc<Tree>,
    /// stdout and stderr.
    pub pipes: [pipe::Receiver; 2],
    /// The other end of its descriptor 3.
    pub control: Option<UnixStream>,
}

/// Every tree of processes in the sandbox.
pub struct Processes {
    trees: RefCell<Vec<Rc<Tree>>>,
    /// Our `oom_score_adj` and its value. Hiding ourselves makes it impossible to open later.
    oom_score: Option<(File, String)>,
}

impl Processes {
    /// Adopts orphans, and hides this process's memory and descriptors from the code.
    pub fn take_charge() -> io::Result<Self> {
        let oom_score = File::options().read(true).write(true).open("/proc/self/oom_score_adj");
        let oom_score = oom_score.and_then(|file| io::read_to_string(&file).map(|own| (file, own)));
        supervisor::adopt_orphans_and_hide()?;
        Ok(Self { trees: RefCell::default(), oom_score: oom_score.ok() })
    }

    pub fn spawn(
        self: &Rc<Self>,
        mut command: Command,
        with_control: bool,
        max_file_size: Option<u64>,
    ) -> io::Result<Child> {
        let (stdout, stdout_writer) = io::pipe()?;
        let (stderr, stderr_writer) = io::pipe()?;
        let (mut reports, reporter) = io::pipe()?;
        let control = with_control.then(std::os::unix::net::UnixStream::pair).transpose()?;
        let (control, theirs) = control.map(|(ours, theirs)| (ours, theirs.into())).unzip();
        command.stdin(Stdio::null()).stdout(stdout_writer).stderr(stderr_writer);
        supervisor::interpose(&mut command, reporter.into(), theirs, max_file_size);
        let supervisor = self.first_to_die(|| command.spawn())?.id().cast_signed();
        drop(command);

        let mut leader = [0; 4];
        reports.read_exact(&mut leader)?;
        let tree = Rc::new(Tree {
            supervisor,
            leader: i32::from_ne_bytes(leader),
            status: SetOnce::new(),
            supervised: Cell::new(true),
        });
        self.trees.borrow_mut().push(Rc::clone(&tree));
        let receiver = |pipe: io::PipeReader| pipe::Receiver::from_owned_fd(OwnedFd::from(pipe));
        spawn_local(Rc::clone(self).follow(Rc::clone(&tree), receiver(reports)?));
        let control = control.map(|socket| socket.set_nonblocking(true).and(socket.try_into()));
        Ok(Child {
            tree,
            pipes: [receiver(stdout)?, receiver(stderr)?],
            control: control.transpose()?,
        })
    }

    /// Has what `spawn` starts inherit the score that makes the kernel kill it before us.
    fn first_to_die<T>(&self, spawn: impl FnOnce() -> T) -> T {
        let Some((file, own)) = &self.oom_score else { return spawn() };
        let _ = file.write_at(b"1000", 0);
        let spawned = spawn();
        let _ = file.write_at(own.as_bytes(), 0);
        spawned
    }

    async fn follow(self: Rc<Self>, tree: Rc<Tree>, mut reports: pipe::Receiver) {
        let mut status = [0; 4];
        // Only a supervisor that the code has killed reports nothing.
        let reported = reports.read_exact(&mut status).await.is_ok();
        let status = if reported { i32::from_ne_bytes(status) } else { libc::SIGKILL };
        let _ = tree.status.set(ExitStatus::from_raw(status));
        let _ = reports.read_u8().await;
        tree.supervised.set(false);
        while !table::ORPHANS_ARE_ADOPTED && !tree.members(&tree.table()).is_empty() {
            sleep(Duration::from_secs(1)).await;
        }
        self.trees.borrow_mut().retain(|other| !Rc::ptr_eq(other, &tree));
    }

    pub fn trees(&self) -> Vec<Rc<Tree>> {
        self.trees.borrow().clone()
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

    /// What a killed supervisor has left to us. No run answers for these.
    fn strays(&self) -> Vec<Process> {
        let (us, trees) = (rustix::process::getpid().as_raw_pid(), self.trees.borrow());
        self.table().families(|process| {
            process.parent == us && trees.iter().all(|tree| tree.supervisor != process.id)
        })
    }

    pub async fn kill_all(&self) {
        // The end of a namespace's first process ends all the others.
        if !rustix::process::getpid().is_init() {
            for tree in self.trees() {
                tree.kill().await;
            }
            kill_until_gone(async || self.strays()).await;
        }
    }
}

/// One process, the leader, with all that it starts.
pub struct Tree {
    supervisor: i32,
    leader: i32,
    status: SetOnce<ExitStatus>,
    /// Once false, the supervisor's id may be another process's.
    supervised: Cell<bool>,
}

impl Tree {
    /// Waits for the leader to exit. Safe to cancel.
    pub async fn exited(&self) -> ExitStatus {
        *self.status.wait().await
    }

    pub fn is_running(&self) -> bool {
        !self.status.initialized()
    }

    pub fn members(&self, table: &Table) -> Vec<Process> {
        table.families(|process| {
            self.supervised.get() && process.parent == self.supervisor
                || !table::ORPHANS_ARE_ADOPTED && process.group == self.leader
        })
    }

    fn table(&self) -> Table {
        Table::read([self.leader])
    }

    pub fn interrupt(&self) {
        if self.is_running() {
            signal(self.leader, Signal::INT);
        }
    }

    pub async fn kill(&self) {
        if self.is_running() {
            // One blow for the whole group, so that no member sees another die and carries on.
            let group = Pid::from_raw(self.leader);
            group.map(|group| rustix::process::kill_process_group(group, Signal::KILL));
        }
        kill_until_gone(async || self.members(&self.table())).await;
        if self.supervised.get() {
            // The code may have stopped it.
            signal(self.supervisor, Signal::CONT);
        }
    }

    /// Kills what the leader has started, bar `bystanders` and their descendants. Returns whether there was any.
    pub async fn kill_all_but(&self, bystanders: &Bystanders) -> bool {
        kill_until_gone(async || {
            let table = self.table();
            let mut members = self.members(&table);
            members.retain(|member| member.id != self.leader);
            if members.iter().any(|member| !bystanders.has(member.id)) {
                bystanders.catch_up().await;
            }
            let spared =
                table.families(|process| bystanders.has(process.id) && members.contains(process));
            members.retain(|member| !spared.contains(member));
            members
        })
        .await
    }
}

/// Kills again and again, since a victim can fork between being listed and being killed.
async fn kill_until_gone(victims: impl AsyncFn() -> Vec<Process>) -> bool {
    let give_up = Instant::now() + KILL_PATIENCE;
    let mut killed = false;
    loop {
        let victims = victims().await;
        if victims.is_empty() || Instant::now() > give_up {
            return killed;
        }
        victims.iter().for_each(Process::kill);
        killed = true;
        sleep(Duration::from_millis(1)).await;
    }
}

fn signal(id: i32, signal: Signal) {
    if let Some(id) = Pid::from_raw(id) {
        // It may just have exited.
        let _ = rustix::process::kill_process(id, signal);
    }
}
