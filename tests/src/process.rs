//! Processes that tests start, and a way to recognise those that sandboxes start.

use std::fs;
use std::io::{Seek, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::assert_mentions;

/// Long enough to build an image or a Worker on a busy machine.
const PROCESS_TIMEOUT: Duration = Duration::from_mins(10);
const TICK: Duration = Duration::from_millis(20);

/// A running program. It is stopped when dropped, and its log is shown if the test failed.
pub struct Process {
    child: Child,
    log: NamedTempFile,
}

impl Process {
    /// Starts a program with both its outputs going to the log.
    pub fn logged(command: &mut Command) -> Self {
        let log = NamedTempFile::new().expect("a log file");
        let stdout = log.as_file().try_clone().expect("a second handle");
        Self::spawn(command.stdin(Stdio::null()).stdout(stdout), log)
    }

    /// Starts a program to talk to, in a process group apart from the test's.
    pub fn piped(command: &mut Command) -> (Self, ChildStdin, ChildStdout) {
        command.process_group(0);
        let log = NamedTempFile::new().expect("a log file");
        let mut process = Self::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()), log);
        let stdin = process.child.stdin.take().expect("a pipe");
        let stdout = process.child.stdout.take().expect("a pipe");
        (process, stdin, stdout)
    }

    fn spawn(command: &mut Command, log: NamedTempFile) -> Self {
        command.stderr(log.as_file().try_clone().expect("a second handle"));
        let child = command.spawn().unwrap_or_else(|error| {
            panic!("cannot start {}: {error}", command.get_program().display())
        });
        Self { child, log }
    }

    /// The process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// All that it has logged so far.
    pub fn log(&self) -> String {
        read(&self.log)
    }

    pub(crate) fn log_path(&self) -> &std::path::Path {
        self.log.path()
    }

    /// Waits for a log line that holds `words`, and returns what follows them.
    pub fn announced(&mut self, words: &str) -> String {
        let deadline = Instant::now() + PROCESS_TIMEOUT;
        loop {
            let log = self.log();
            if let Some((rest, _)) = log.split_once(words).and_then(|(_, on)| on.split_once('\n')) {
                return rest.trim().into();
            }
            let ended = self.wait_up_to(5 * TICK);
            assert!(ended.is_none() && Instant::now() < deadline, "{words:?} was never logged");
        }
    }

    /// Sends it a signal.
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).expect("a live process");
    }

    /// Waits for it to end.
    pub fn wait(&mut self) -> ExitStatus {
        self.wait_up_to(PROCESS_TIMEOUT).expect("the process ends")
    }

    fn wait_up_to(&mut self, limit: Duration) -> Option<ExitStatus> {
        let deadline = Instant::now() + limit;
        loop {
            let status = self.child.try_wait().expect("our own child");
            if status.is_some() || Instant::now() > deadline {
                return status;
            }
            std::thread::sleep(TICK);
        }
    }

    /// The most memory that it has held, in bytes. Only Linux says.
    pub fn peak_memory(&self) -> Option<u64> {
        cfg!(target_os = "linux").then(|| {
            let status = fs::read_to_string(format!("/proc/{}/status", self.id())).expect("status");
            let peak = status.split_whitespace().skip_while(|word| *word != "VmHWM:").nth(1);
            peak.and_then(|kib| kib.parse::<u64>().ok()).expect("a peak") * 1024
        })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.wait_up_to(Duration::ZERO).is_none() {
            self.signal(Signal::TERM);
            if self.wait_up_to(Duration::from_secs(30)).is_none() {
                self.signal(Signal::KILL);
                self.wait();
            }
        }
        if std::thread::panicking() {
            eprintln!("--- log of process {} ---\n{}", self.id(), self.log());
        }
    }
}

fn read(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file).expect("our own file")).into()
}

/// How a command ended.
#[derive(Debug, PartialEq, Eq)]
pub struct Finished {
    /// Its exit status, unless a signal ended it.
    pub code: Option<i32>,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Finished {
    /// Runs `command` to its end, with `input` on its stdin.
    pub fn run(command: &mut Command, input: &str) -> Self {
        let mut stdin = tempfile::tempfile().expect("a file");
        stdin.write_all(input.as_bytes()).and_then(|()| stdin.rewind()).expect("a written file");
        let [stdout, log] = [(); 2].map(|()| NamedTempFile::new().expect("a file"));
        command.stdin(stdin).stdout(stdout.reopen().expect("a second handle"));
        let mut process = Process::spawn(command, log);
        let code = process.wait().code();
        Self { code, stdout: read(&stdout), stderr: process.log() }
    }

    /// Asserts success, and returns stdout.
    #[track_caller]
    pub fn ok(&self) -> &str {
        self.exited(0, &[]);
        &self.stdout
    }

    /// Asserts the exit status, and that stderr has all of `words`.
    #[track_caller]
    pub fn exited(&self, code: i32, words: &[&str]) {
        assert_eq!(self.code, Some(code), "{self:#?}");
        assert_mentions(&self.stderr, words);
    }

    /// Asserts any failure, and that stderr has all of `words`.
    #[track_caller]
    pub fn failed(&self, words: &[&str]) {
        assert!(!matches!(self.code, Some(0 | 101) | None), "not a clean failure: {self:#?}");
        assert_mentions(&self.stderr, words);
    }

    /// stdout as JSON.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON: {self:#?}"))
    }
}

/// A long `sleep` whose odd duration identifies it in the process table. Displays as its command.
pub struct Sleeper(String);

impl Default for Sleeper {
    fn default() -> Self {
        Self(format!("sleep 240.{:09}", fastrand::u32(..1_000_000_000)))
    }
}

impl std::fmt::Display for Sleeper {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.0)
    }
}

fn commands() -> String {
    Finished::run(Command::new("ps").args(["-A", "-ww", "-o", "args="]), "").ok().to_owned()
}

impl Sleeper {
    /// Whether it is running on this computer, in any sandbox or none.
    pub fn is_running(&self) -> bool {
        commands().lines().any(|line| line.trim() == self.0)
    }

    /// The name of the Docker container that it runs in, once it has begun.
    pub fn container(&self) -> String {
        crate::eventually("the job has begun", || self.is_running());
        let running = docker(&["ps", "--format", "{{.Names}}"]);
        let holds_it = |id: &&str| docker(&["top", id]).stdout.contains(&self.0);
        running.ok().lines().find(holds_it).expect("its container").to_owned()
    }
}

/// Kills a Docker container, as a failing platform would.
pub fn kill_container(name: &str) {
    docker(&["kill", name]).ok();
    // Until `docker run` has exited nobody can know, and a call's outcome is rightly unknown.
    crate::eventually("its launcher has ended", || !commands().contains(&format!("--name {name}")));
}

fn docker(args: &[&str]) -> Finished {
    Finished::run(Command::new("docker").args(args), "")
}
