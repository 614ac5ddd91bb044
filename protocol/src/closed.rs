//! The public enums again, closed.
//!
//! The client crate's enums may gain variants, so other crates can match them only with a wildcard,
//! which would swallow a new one. Each is converted here, once, and a `match` on the result fails
//! to compile until it handles every variant.

pub use crate::language::Lang;
pub use crate::mode::Rules;
use crate::{
    Action, Backend, EditFile, ManageJob, ManageSession, Preview, ReadFile, Run, SandboxId, Upload,
};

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
