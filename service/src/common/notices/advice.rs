//! Advice for a run that has tried what cannot work in its sandbox. The signs are words in its code and its output.

use sandbridge_protocol::guest::OWN_PORTS;
use sandbridge_protocol::{Backend, Language, Notice, NoticeKind, Outcome, Run};

use crate::settings::{Settings, name};

/// The exit code by which a shell says that it found no such program.
const COMMAND_NOT_FOUND: i32 = 127;
const SYSTEM_INSTALLERS: [&str; 7] = ["apt", "apt-get", "dnf", "yum", "apk", "pacman", "brew"];
const DENIALS: [&str; 4] = ["not permitted", "EPERM", "ermission denied", "EACCES"];
const OF_CHROMIUMS_SANDBOX: [&str; 4] =
    ["FATAL:sandbox/", "No usable sandbox", "SUID sandbox", "without --no-sandbox"];
/// How soon a server or a watcher must have ended, for that to seem a mistake.
const AT_ONCE_MS: u64 = 10_000;

/// A run that has ended, and where it ran.
pub(crate) struct Attempt<'a> {
    /// What was asked for. It is unknown for a job that ends in a later call.
    pub run: Option<&'a Run>,
    pub outcome: &'a Outcome,
    pub backend: Backend,
    pub settings: &'a Settings,
}

impl Attempt<'_> {
    /// One hint that says what will work, if any is known.
    pub fn advice(&self) -> Option<Notice> {
        let message = if self.outcome.success {
            self.on_early_end()
        } else {
            self.on_missing_program().or_else(|| self.on_paths()).or_else(|| self.on_confinement())
        };
        Some(Notice::new(NoticeKind::Hint, message?))
    }

    pub fn was_denied(&self) -> bool {
        !self.outcome.success && self.said(&DENIALS)
    }

    fn on_early_end(&self) -> Option<String> {
        let run = self.run.filter(|run| !run.interactive && run.stdin.is_none())?;
        let is_lasting = |word: &str| {
            let (flag, value) = word.split_once('=').unwrap_or((word, ""));
            ["--serve", "--servedir", "--watch"].contains(&flag) && value != "false"
        };
        let has_ended_at_once = self.outcome.duration_ms < Some(AT_ONCE_MS)
            && run.asks_for_job()
            && !run.code.split("&&").any(|part| part.contains(" &"));
        (has_ended_at_once && self.words().any(is_lasting)).then(|| {
            "Some servers and watchers, such as esbuild's, exit when their input ends. If this one was to keep \
             running, start it again with `interactive`."
                .to_owned()
        })
    }

    fn on_missing_program(&self) -> Option<String> {
        let abilities = self.backend.abilities();
        let has_root_and_network = !abilities.local && self.settings.allow_network;
        let wants_system_package = self.words().any(|word| SYSTEM_INSTALLERS.contains(&word));
        let problem = if !abilities.confined {
            return None;
        } else if wants_system_package && !has_root_and_network {
            "System packages cannot be installed from the sandbox."
        } else if self.outcome.exit_code == COMMAND_NOT_FOUND && self.said(&["not found"]) {
            "The sandbox lacks that program."
        } else {
            return None;
        };
        let by_model = if self.settings.no_packages && !self.settings.allow_network {
            ""
        } else {
            " Many programs have a package that pip or npm can install."
        };
        let by_user = if abilities.uses_image {
            "The user can add it to the sandbox's image.".to_owned()
        } else {
            format!(
                "The user can install it on their machine, for new sessions, or show one in their home with {}.",
                name("mount")
            )
        };
        Some(format!("{problem}{by_model} {by_user}"))
    }

    fn on_paths(&self) -> Option<String> {
        let mentions = |path| self.run.is_some_and(|run| run.code.contains(path));
        let is_in_place = !self.backend.abilities().own_filesystem;
        let is_refused = self.was_denied() || self.said(&["Read-only file system"]);
        let last_line = self.outcome.stderr.trim_end().lines().last().unwrap_or_default();
        let message = if is_in_place && mentions("/workspace") {
            "This backend has no /workspace directory. Use relative paths, or the environment variable $WORKSPACE."
        } else if is_refused && last_line.contains("/site-packages/") {
            "A package tried to change its own files, which are shared and read-only. For a copy that it can \
             change, run `pip install --force-reinstall --no-deps NAME`."
        } else if self.backend == Backend::Seatbelt && is_refused && mentions("/tmp") {
            "This backend has no /tmp. Use $TMPDIR."
        } else {
            return None;
        };
        Some(message.to_owned())
    }

    fn on_confinement(&self) -> Option<String> {
        let is_seatbelt = self.backend == Backend::Seatbelt;
        let message = if self.said(&OF_CHROMIUMS_SANDBOX) {
            "Chromium cannot make a sandbox of its own inside this one. Start it with --no-sandbox."
        } else if !is_seatbelt {
            return None;
        } else if self.said(&["ps: Operation not permitted", "sysmond", "Cannot get process list"])
        {
            "ps, pgrep and pkill cannot run under Seatbelt. Use manage_job, `$!` and kill, or Python's psutil."
        } else if self.said(&["temp file for here"]) {
            "macOS's shell writes a here-document in the working directory. Run it from one that can be written."
        } else if self.was_denied()
            && self.said(&["listen", "bind"])
            && !self.settings.allow_network
        {
            return Some(format!(
                "Here a server can listen only on $PORT and the {} ports after it. For others, the user must give {}.",
                OWN_PORTS - 1,
                name("allow_network")
            ));
        } else {
            return None;
        };
        Some(message.to_owned())
    }

    /// The words of the run's shell command.
    fn words(&self) -> impl Iterator<Item = &str> {
        let command = self.run.filter(|run| run.language == Language::Shell);
        command
            .into_iter()
            .flat_map(|run| run.code.split(|it: char| it.is_whitespace() || ";&|()".contains(it)))
    }

    fn said(&self, signs: &[&str]) -> bool {
        let Outcome { stdout, stderr, .. } = self.outcome;
        signs.iter().any(|sign| stderr.contains(sign) || stdout.contains(sign))
    }
}
