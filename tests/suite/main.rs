//! What the tools must do on every target. `SANDBRIDGE_TEST_TARGET` chooses one.
//!
//! No test skips itself. `skips.txt` lists those that do not apply to a target, and `parts.txt`
//! the shorter selections; `scripts/test` reads both.

mod background;
mod bystanders;
mod checkpoints;
mod confinement;
mod deadlines;
mod directories;
mod doctor;
mod edits;
mod exports;
mod fidelity;
mod forks;
mod fresh;
mod input;
mod javascript;
mod jobs;
mod libraries;
mod lifetime;
mod limits;
mod mcp_call;
mod network;
mod output;
mod pictures;
mod previews;
mod programs;
mod protection;
mod python;
mod registry;
mod sessions;
mod sleep;
mod typing;
mod uploads;
mod workers;
mod workflows;

use sandbridge_tests::{Registries, Settings};

// Each set of settings costs a Worker of its own, so the suite has only these few.

/// Limits on size that are cheap to reach.
const SMALL: &Settings = &[
    ("max-code-size", "4096"),
    ("max-file-size", "1MB"),
    ("max-output", "1000"),
    ("max-value", "500"),
    ("max-exec-output", "3000"),
    ("max-memory", "256MiB"),
    ("max-processes", "64"),
    ("max-disk", "32MiB"),
    ("max-jobs", "2"),
    ("no-packages", "true"),
    ("fresh-tmp", "true"),
];

/// Limits on time, all of which have passed after [`PAST_BRIEF`] seconds.
fn brief() -> Vec<(&'static str, &'static str)> {
    let times =
        ["idle-timeout", "link-ttl", "upload-ttl", "install-timeout"].map(|name| (name, "4"));
    [&times[..], &[("max-timeout", "10"), ("max-job-time", "15"), ("keep-for", "0")], &mirrored()]
        .concat()
}

/// Sessions soon fall asleep, and saving their variables has limits that are cheap to reach.
fn drowsy() -> Vec<(&'static str, &'static str)> {
    let limits = [("variables-timeout", "12"), ("max-variables-size", "5MB")];
    [&[("keep-for", "3600"), ("idle-timeout", "3")], &limits[..], &mirrored()].concat()
}

/// Sessions soon fall asleep, with room for real data and with the real registries.
const ROOMY: &Settings = &[("keep-for", "3600"), ("idle-timeout", "3"), ("max-memory", "1GiB")];

const PAST_BRIEF: u64 = 8;

/// Packages come from the tests' own registries.
fn mirrored() -> Vec<(&'static str, &'static str)> {
    Registries::shared().settings()
}

/// Shell that prints a dot to `beat` ten times a second, for two minutes.
const HEARTBEAT: &str = "for i in $(seq 1200); do echo . >> beat; sleep 0.1; done";

/// Shell that holds a run open until the test makes the file `go`.
const AWAIT_GO: &str = "until [ -e go ]; do sleep 0.1; done";

/// Whether a [`HEARTBEAT`] that has begun goes on.
fn is_beating(session: &sandbridge_tests::Session) -> bool {
    let sizes = session.sh("set -e; wc -c < beat; sleep 1; wc -c < beat");
    let (before, after) = sizes.ok().trim_end().split_once('\n').expect("two sizes");
    before != after
}
