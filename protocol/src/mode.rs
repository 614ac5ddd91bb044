//! The ways to run code, and the rules of each.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Language;

/// A way to run code. `Rules` spells out what each one means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Mode {
    /// A fresh process under ClawQL's rules: `sh`, no packages, and a timeout that is clamped.
    Exec,
    /// A fresh process that can install packages. The shell is bash where there is one.
    Script,
    /// As `Script`, but for a program: the output is the bytes written, with the limit and the default timeout of `Exec`.
    #[serde(rename = "terminal")]
    Raw,
    /// A cell of the session's live interpreter.
    Cell { reset: bool },
}

impl Mode {
    pub const fn rules(self) -> Rules {
        Rules::of(self)
    }

    pub const fn default_timeout(self) -> Duration {
        self.rules().default_timeout
    }

    /// The MCP tool, or the command, that runs `language` this way.
    pub fn tool(self, language: Language) -> &'static str {
        match (self, language) {
            (Self::Exec, _) => "sandbox_exec",
            (Self::Raw, _) => "run",
            (Self::Script, Language::Shell) => "execute_command",
            (Self::Script, Language::Python | Language::JavaScript | Language::Go) => {
                "execute_code"
            }
            (Self::Cell { .. }, Language::Python) => "execute_python",
            (Self::Cell { .. }, Language::JavaScript | Language::Shell | Language::Go) => {
                "execute_javascript"
            }
        }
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
    /// Output is for a program rather than a model, so more of it is kept.
    pub long_output: bool,
    /// A timeout outside the limits is clamped to them, rather than refused.
    pub clamps_timeout: bool,
    pub default_timeout: Duration,
}

impl Rules {
    const fn of(mode: Mode) -> Self {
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
            Mode::Raw => raw,
            Mode::Exec => {
                Self { prefers_bash: false, packages: false, clamps_timeout: true, ..raw }
            }
        }
    }
}
