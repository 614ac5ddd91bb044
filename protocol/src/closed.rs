//! The public enums again, closed.
//!
//! The client crate's enums may gain variants, so other crates can match them only with a wildcard,
//! which would swallow a new one. Each is converted here, once, and a `match` on the result fails
//! to compile until it handles every variant.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    Action, Backend, EditFile, Language, ManageJob, ManageSession, Mode, Preview, ReadFile, Run,
    SandboxId, Upload,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Lang {
    Python,
    JavaScript,
    Shell,
    Go,
}

impl Lang {
    pub const fn of(language: Language) -> Self {
        match language {
            Language::Python => Self::Python,
            Language::JavaScript => Self::JavaScript,
            Language::Shell => Self::Shell,
            Language::Go => Self::Go,
        }
    }

    pub const fn name(self) -> &'static str {
        match self {
            Self::Python => "python",
            Self::JavaScript => "javascript",
            Self::Shell => "shell",
            Self::Go => "go",
        }
    }
}

impl fmt::Display for Lang {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

/// What a [`Mode`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(clippy::struct_excessive_bools, reason = "a row of a table")]
pub struct Rules {
    /// The code runs in the session's live interpreter, and not as a fresh process.
    pub is_cell: bool,
    /// The interpreter's variables are cleared first.
    pub resets: bool,
    /// Shell code gets bash where there is one, and not `sh`.
    pub prefers_bash: bool,
    /// The code may use the package mirror.
    pub packages: bool,
    /// Output is kept as a terminal would show it, and not as the bytes written.
    pub as_on_terminal: bool,
    /// Output is for a program rather than a model, so more is kept.
    pub long_output: bool,
    /// A timeout outside the limits is brought within them, and not refused.
    pub clamps_timeout: bool,
    pub default_timeout: Duration,
}

impl Rules {
    pub const fn of(mode: Mode) -> Self {
        let script = Self {
            is_cell: false,
            resets: false,
            prefers_bash: true,
            packages: true,
            as_on_terminal: true,
            long_output: false,
            clamps_timeout: false,
            default_timeout: Duration::from_secs(30),
        };
        let patient = Self { default_timeout: Duration::from_mins(2), ..script };
        let raw = Self { as_on_terminal: false, long_output: true, ..patient };
        match mode {
            Mode::Script => script,
            Mode::Cell { reset } => Self { is_cell: true, resets: reset, ..patient },
            Mode::Terminal => raw,
            Mode::Exec => {
                Self { prefers_bash: false, packages: false, clamps_timeout: true, ..raw }
            }
        }
    }
}

/// An [`Action`].
pub enum Work<'a> {
    Run(&'a mut Run),
    Upload(&'a Upload),
    Export { path: &'a str, exclude: &'a [String] },
    ReadFile(&'a ReadFile),
    EditFile(&'a EditFile),
    ManageJob(&'a ManageJob),
    Preview(Preview),
    ListSessions,
    Restart,
    End,
    Fork { to: &'a SandboxId },
}

impl<'a> Work<'a> {
    pub fn of(action: &'a mut Action) -> Self {
        match action {
            Action::Run(run) => Self::Run(run),
            Action::Upload(upload) => Self::Upload(upload),
            Action::Export(path) => Self::Export { path, exclude: &[] },
            Action::ExportExcept { path, exclude } => Self::Export { path, exclude },
            Action::ReadFile(request) => Self::ReadFile(request),
            Action::EditFile(request) => Self::EditFile(request),
            Action::ManageJob(request) => Self::ManageJob(request),
            Action::Preview(request) => Self::Preview(*request),
            Action::ManageSession(ManageSession::List) => Self::ListSessions,
            Action::ManageSession(ManageSession::Restart) => Self::Restart,
            Action::ManageSession(ManageSession::End) => Self::End,
            Action::ManageSession(ManageSession::Fork { to }) => Self::Fork { to },
        }
    }
}

/// How a [`Backend`] confines code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Confinement {
    Seatbelt,
    Bubblewrap,
    Container,
    Remote,
    None,
}

impl Confinement {
    pub const fn of(backend: Backend) -> Self {
        match backend {
            Backend::Seatbelt => Self::Seatbelt,
            Backend::Bubblewrap => Self::Bubblewrap,
            Backend::Docker | Backend::Podman => Self::Container,
            Backend::Bridge => Self::Remote,
            Backend::Host => Self::None,
        }
    }
}
