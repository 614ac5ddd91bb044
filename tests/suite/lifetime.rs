//! What expires does so and says so, and nothing outlives its shim.

use rustix::process::Signal;
use sandbridge_tests::{Host, Session, Sleeper, eventually, http, pause, target};
use serde_json::json;

use crate::{PAST_BRIEF, brief};

#[test]
fn an_idle_session_is_reset_and_the_next_call_says_so() {
    let session = Session::with(&brief());
    let job = Sleeper::default();
    session.sh(&format!("touch kept; {job} &")).ok();
    assert_eq!(session.sh("sleep 6; ls -A").quiet().ok(), "kept\n", "a busy session is not idle");
    assert!(job.is_running());
    eventually("the idle sandbox is gone", || !job.is_running());
    assert_eq!(session.sh("ls -A").noticed("session_expired", &["`sleep "]).ok(), "");
    session.sh("true").quiet();
}

#[test]
fn expired_links_and_uploads_are_refused() {
    let session = Session::with(&brief());
    let stored = session.host.bridge.map(|bridge| bridge.store("old.txt", "old"));
    session.sh("printf fresh > file").ok();
    let export = session.export("file");
    let upload = session.call("upload_files", json!({}));
    assert_eq!(export.download(), b"fresh");
    pause(PAST_BRIEF);
    for request in [http().get(export.text("url")), http().put(upload.text("url")).body("late")] {
        let status = request.send().unwrap().status().as_u16();
        assert!(matches!(status, 404 | 410), "an expired link answered {status}");
    }
    if let Some(id) = stored {
        session.call("upload_files", json!({"file_ids": [id]})).refused(&[&id]);
    }
}

/// Starts a job in the shim's own session, stops the shim, and waits for the job to end.
fn leaves_no_process(host: &Host, stop: impl FnOnce()) {
    let job = Sleeper::default();
    host.call("execute_command", json!({"command": format!("{job} &")})).ok();
    eventually("the job has begun", || job.is_running());
    stop();
    host.shim().unwrap().wait();
    eventually("the job has ended", || !job.is_running());
}

#[test]
fn nothing_is_left_when_the_host_hangs_up() {
    let host = Host::start(&[]);
    leaves_no_process(&host, || host.hang_up());
    assert!(host.shim().unwrap().wait().success());
    assert_eq!(host.machine.shim_directories(), [""; 0]);
}

#[test]
fn nothing_is_left_after_sigterm() {
    let host = Host::start(&[]);
    leaves_no_process(&host, || host.shim().unwrap().signal(Signal::TERM));
    assert_eq!(host.machine.shim_directories(), [""; 0]);
}

#[test]
fn no_process_is_left_after_sigkill() {
    // A bridge cannot know, so there it takes the idle timeout.
    let host = Host::start(&if target().is_remote() { brief() } else { Vec::new() });
    leaves_no_process(&host, || host.shim().unwrap().signal(Signal::KILL));
    eventually("the next shim has swept the rest", || {
        host.machine.sh(&["--backend", "host"], "true").ok();
        host.machine.shim_directories().is_empty()
    });
}

#[test]
fn whatever_code_made_can_be_exported_and_is_deleted() {
    let session = Session::start();
    session.sh("mkdir -p o/p locked/in && echo made > o/p/q && chmod 0 locked/in locked").ok();
    assert_eq!(session.export("o/p/q").download(), b"made\n");
    let machine = session.host.machine.clone();
    drop(session);
    assert_eq!(machine.shim_directories(), [""; 0]);
}

#[test]
fn a_paused_shim_takes_the_result_that_came_meanwhile() {
    let session = Session::start();
    session.py("kept = 1").ok();
    let cell = json!({"code": "import time; print('begun'); time.sleep(0.5); kept", "timeout": 1});
    let run = session.begin("execute_python", cell).showing("begun");
    session.host.shim().unwrap().signal(Signal::STOP);
    pause(19);
    session.host.shim().unwrap().signal(Signal::CONT);
    assert_eq!(run.reply().quiet().value(), Some("1"));
}
