//! Timeouts, cancellation and background jobs of fresh processes.

use sandbridge_tests::{Era, Host, Session, Sleeper, eventually};
use serde_json::json;

use crate::{HEARTBEAT, brief, is_beating};

#[test]
fn a_timeout_keeps_the_output_so_far() {
    let session = Session::start();
    let python = "import threading; print('at', 9); threading.Event().wait()";
    for (tool, arguments) in [
        (
            "sandbox_exec",
            json!({"language": "shell", "code": "echo at 9; sleep 100", "timeoutMs": 1000}),
        ),
        ("execute_code", json!({"language": "python", "code": python, "timeout": 3})),
    ] {
        let reply = session.call(tool, arguments);
        reply.failed(&[]).noticed("timeout", &[]);
        assert_eq!((reply.text("stdout"), &reply["exitCode"]), ("at 9\n", &json!(-1)));
    }
    session.assert_alive();
}

#[test]
fn a_timeout_ends_a_child_that_ignores_sigterm() {
    let session = Session::start();
    let command = format!(r#"sh -c 'trap "" TERM; {HEARTBEAT}' & wait"#);
    session
        .call("execute_command", json!({"command": command, "timeout": 1}))
        .noticed("timeout", &[]);
    assert!(!is_beating(&session));
}

#[test]
fn a_timeout_ends_a_daemon_of_that_run_and_no_other() {
    let session = Session::start();
    let bystander = Sleeper::default();
    session.sh(&format!("{bystander} &")).ok();
    let command =
        format!("(setsid env -i PATH=$PATH sh -c '{HEARTBEAT}' >/dev/null 2>&1 &); sleep 100");
    session
        .call("execute_command", json!({"command": command, "timeout": 2}))
        .noticed("timeout", &[]);
    assert!(!is_beating(&session));
    assert!(bystander.is_running());
}

#[test]
fn cancelling_ends_the_run_in_either_era() {
    for era in [Era::Stateless, Era::Legacy] {
        let session = Session::on(Host::connect(Host::machine(), &[], era));
        let command = format!("touch beat; ({HEARTBEAT}) & echo begun; wait");
        let run = session.begin("execute_command", json!({"command": command, "timeout": 200}));
        run.showing("begun").cancel();
        eventually(&format!("the {era:?} run has stopped"), || !is_beating(&session));
    }
}

#[test]
fn a_background_job_lives_on_and_keeps_out_of_later_output() {
    let session = Session::start();
    let job = "for i in $(seq 1200); do echo tick; echo . >> beat; sleep 0.1; done";
    let launch = session.sh(&format!("touch beat; ({job}) & echo launched"));
    assert_eq!(launch.quiet().ok().replace("tick\n", ""), "launched\n");
    assert_eq!(session.sh("sleep 0.5; echo second").ok(), "second\n");
    assert!(is_beating(&session));
}

#[test]
fn code_that_kills_its_process_group_ends_only_itself() {
    let session = Session::start();
    session.py("kept = 1").ok();
    session.sh("kill -KILL 0").failed(&[]);
    assert_eq!(session.py("kept").value(), Some("1"));
}

#[test]
fn only_clawqls_tool_clamps_a_timeout_past_the_limit() {
    let session = Session::without_wait(&brief());
    session
        .call("execute_command", json!({"command": "true", "timeout": 11}))
        .refused(&["max-timeout"]);
    let arguments =
        json!({"language": "shell", "code": "sleep 60", "timeoutMs": (1_u64 << 53) - 1});
    session.call("sandbox_exec", arguments).failed(&[]).noticed("timeout", &[]);
}
