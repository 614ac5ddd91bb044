//! A run that takes too much is ended with the reason; its session and its neighbour go on.

use sandbridge_tests::{Reply, Session, target};

use crate::SMALL;

/// Takes 1 GB and holds it long enough for any watchdog to notice.
const HOG: &str = "import time; hoard = [b'x' * 10**7 for _ in range(100)]; time.sleep(20)";

fn survived(excess: impl FnOnce(&Session) -> Reply) -> Reply {
    let session = Session::with(SMALL);
    let neighbour = session.neighbour();
    session.sh("echo kept > file").ok();
    neighbour.py("kept = 1").ok();
    let reply = excess(&session);
    assert_eq!(session.sh("cat file").quiet().ok(), "kept\n");
    assert_eq!(neighbour.py("kept").quiet().value(), Some("1"));
    reply
}

/// On Cloudflare the instance's size sets the limits, not our settings.
fn has_limits() -> bool {
    target().abilities().confined && target().abilities().local
}

#[test]
fn a_memory_hog_is_ended() {
    if has_limits() {
        survived(|session| session.code("python", HOG))
            .failed(&[])
            .noticed("out_of_memory", &["max-memory"]);
    }
}

#[test]
fn a_cell_that_runs_out_of_memory_loses_only_its_variables() {
    if has_limits() {
        survived(|session| {
            let reply = session.py(HOG);
            assert_eq!(session.py("'hoard' in dir()").value(), Some("False"));
            reply
        })
        .noticed("out_of_memory", &["max-memory"])
        .noticed("state_lost", &[]);
    }
}

#[test]
fn a_burst_of_processes_is_ended() {
    let burst = "import subprocess
children = []
try:
    for _ in range(200): children.append(subprocess.Popen(['sleep', '20']))
    children[0].wait()
finally:
    for child in children: child.kill(); child.wait()";
    if has_limits() {
        survived(|session| session.code("python", burst))
            .failed(&[])
            .noticed("limit", &["max-processes"]);
    }
}

#[test]
fn a_full_disk_can_be_cleared() {
    if has_limits() {
        survived(|session| {
            let reply = session.sh(
                "mkdir -m 300 closed; for n in $(seq 12); do head -c 8000000 /dev/zero > closed/$n || exit; done; sleep 20",
            );
            session.sh("chmod 700 closed; rm -r closed").ok();
            reply
        })
        .failed(&[])
        .noticed("limit", &["max-disk"]);
    }
}
