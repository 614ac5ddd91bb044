//! `sandbridge doctor --full`.

use sandbridge_tests::{Host, Machine, target};
use serde_json::Value;

use crate::mirrored;

/// The checks that got `verdict`.
fn checks<'a>(report: &'a Value, verdict: &str) -> Vec<&'a str> {
    let rows = report["checks"].as_array().unwrap().iter().filter(|row| row["verdict"] == verdict);
    rows.map(|row| row["check"].as_str().unwrap()).collect()
}

fn machine() -> Machine {
    Host::configured(Host::machine(), &mirrored())
}

#[test]
fn every_promise_is_tried_and_holds() {
    let machine = machine();
    let finished = machine.sandbridge(&["doctor", "--full", "--json"]);
    let report = finished.json();
    assert_eq!(checks(&report, "failed"), [""; 0], "{report:#}");
    finished.ok();

    let denials =
        ["your files", "your processes", "your sockets", "your loopback", "other sessions' files"];
    let may_be_untried = |check: &&str| match *check {
        "the internet" => target().is_remote() || !target().has_own_filesystem(),
        "planted hook" | "planted environment" => {
            target().is_remote()
                || !target().is_confined()
                || machine.outside("command -v git").code != Some(0)
        }
        "your loopback" if target().is_remote() => true,
        // The image has no git, and Debian's Node is too old to be worth installing in its virtual machine.
        "git" | "JavaScript cells" => {
            machine.sh(&[], "command -v git && command -v node").code == Some(1)
        }
        check => denials.contains(&check) && !target().is_confined(),
    };
    assert!(checks(&report, "untried").iter().all(may_be_untried), "{report:#}");
    assert!(checks(&report, "ok").len() >= 10, "{report:#}");
    assert_eq!(machine.shim_directories(), [""; 0]);
}
