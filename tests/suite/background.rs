//! What a plain `&` leaves running, and runs that crowd each other.

use sandbridge_tests::{Registries, Session, eventually, target, unique};
use serde_json::json;

use crate::{AWAIT_GO, SMALL, mirrored};

#[test]
fn a_process_keeps_its_scratch_for_as_long_as_it_runs() {
    let session = Session::start();
    let sort = "seq 300000 | sort -S 100K -T \"$TMPDIR\" > part && mv part out";
    let scratch = session.sh(&format!("({AWAIT_GO}; {sort}) >log 2>&1 & printf %s \"$TMPDIR\""));
    session.sh("touch go").ok();
    eventually("it has sorted", || session.sh("test -s log || test -e out")["success"] == true);
    assert_eq!(session.sh("cat log; echo $(wc -l < out)").ok(), "300000\n");
    eventually("its scratch is gone", || {
        session.sh(&format!("test -e '{}'", scratch.ok()))["success"] == false
    });
}

#[test]
fn tmp_lasts_between_calls() {
    let session = Session::start();
    let file = format!("/tmp/{}", unique());
    session.sh(&format!("echo up > {file}")).ok();
    session.exec("shell", "true").ok();
    assert_eq!(session.sh(&format!("cat {file} && rm {file}")).ok(), "up\n");
}

#[test]
fn a_process_can_install_while_no_call_is_open() {
    let session = Session::with(&mirrored());
    let names = [unique(), unique()];
    let fetch = |name: &str| format!("sleep 5; npm view {name} >/dev/null");
    session.sh(&format!("({}) &", fetch(&names[0]))).ok();
    let cell = session.neighbour();
    cell.py(&format!("import subprocess; subprocess.Popen({:?}, shell=True)", fetch(&names[1])))
        .ok();
    for name in &names {
        eventually("the registry has been asked", || {
            !Registries::shared().requests_for(name).is_empty()
        });
    }
}

#[test]
fn a_burst_of_calls_queues_within_the_limit_on_processes() {
    let session = Session::with(SMALL);
    session.assert_alive();
    let count = if target().is_remote() { 60 } else { 200 };
    let command = |number| json!({"command": format!("sleep 0.3; echo {number}")});
    let runs: Vec<_> =
        (0..count).map(|number| session.begin("execute_command", command(number))).collect();
    for (number, run) in runs.into_iter().enumerate() {
        assert_eq!(run.reply().quiet().ok(), format!("{number}\n"));
    }
}
