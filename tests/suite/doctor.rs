//! `sandbridge doctor --full`.

use sandbridge_tests::{Host, Machine, Package, Registries, target};
use serde_json::Value;

use crate::mirrored;

/// The checks that got `verdict`.
fn checks<'a>(report: &'a Value, verdict: &str) -> Vec<&'a str> {
    let rows = report["checks"].as_array().unwrap().iter().filter(|row| row["verdict"] == verdict);
    rows.map(|row| row["check"].as_str().unwrap()).collect()
}

fn machine() -> Machine {
    let command = Package::new("pyflakes", "1.0.0")
        .with("pyflakes/api.py", "def main(): pass")
        .with("INFO/entry_points.txt", "[console_scripts]\npyflakes = pyflakes.api:main");
    Registries::shared().shelf.publish(command);
    Host::configured(Host::machine(), &mirrored())
}

#[test]
fn every_promise_is_tried_and_holds() {
    let machine = machine();
    let finished = machine.sandbridge(&["doctor", "--full", "--json"]);
    let report = finished.json();
    // The stand-in for Seatbelt leaves `/proc` open and protects no name, and the checks must find that.
    let faults =
        if target().is_made_up_mac { &["your processes", "planted hook"][..] } else { &[] };
    assert_eq!(checks(&report, "failed"), faults, "{report:#}");
    assert_eq!(finished.code == Some(0), faults.is_empty());

    let denials =
        ["your files", "your processes", "your sockets", "your loopback", "other sessions' files"];
    let may_be_untried = |check: &&str| match *check {
        "the internet" => target().is_remote() || !target().has_own_filesystem(),
        "planted hook" | "planted environment" => {
            target().is_remote()
                || !target().is_confined()
                || machine.outside("command -v git").code != Some(0)
        }
        "your loopback" | "kept session" if target().is_remote() => true,
        // The tests' own index has only its name. `pictures::` tries the real one.
        "plotting script" => true,
        // The image has no git, and Debian's Node is too old to be worth installing in its virtual machine.
        "git" | "JavaScript cells" | "watcher" => {
            machine.sh(&[], "command -v git && command -v node").code == Some(1)
        }
        check => denials.contains(&check) && !target().is_confined(),
    };
    assert!(checks(&report, "untried").iter().all(may_be_untried), "{report:#}");
    assert!(checks(&report, "ok").len() >= 10, "{report:#}");
    assert_eq!(machine.shim_directories(), [""; 0]);
}
