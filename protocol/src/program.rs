//! What a program needs, and a model does not: an argument list, what a run used, and errors as data.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A process to start from an argument list. No shell reads the arguments.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Program {
    /// The program, which is looked up on `PATH`, and then its arguments.
    pub argv: Vec<String>,
    /// The directory to start in, if not the workspace. A relative path starts from there.
    pub cwd: Option<String>,
    /// Variables to add to the sandbox's.
    pub env: BTreeMap<String, String>,
    /// The most bytes of memory that it and its descendants may hold, if that is less than the sandbox has.
    pub max_memory: Option<u64>,
}

impl Program {
    pub fn new(argv: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { argv: argv.into_iter().map(Into::into).collect(), ..Self::default() }
    }
}

/// What a [`Program`] used, with those of its descendants that ended before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    /// Processor time in microseconds, the kernel's included.
    pub cpu_micros: u64,
    /// The most bytes that any one of its processes had in memory.
    pub peak_memory: u64,
}

/// What a cell raised, or threw.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Exception {
    /// The name of its class, such as `KeyError`.
    pub name: String,
    pub message: String,
    /// The whole report, as it was also written to stderr.
    pub traceback: String,
}
