//! When a container is lost the caller is told, nothing runs twice, and persistent files are whole.

use sandbridge_client::Uuid;
use sandbridge_tests::{Bridge, Host, Server, Session, Sleeper, kill_container, pause};
use serde_json::{Value, json};

use crate::{configured, wrapped_worker};

on_both_servers!(a_lost_session_is_reported_once, persistent_files_outlive_their_container);

/// A session behind a bridge whose sandboxes are Docker containers.
fn in_containers(server: Server) -> Session {
    let bridge = match server {
        Server::Worker => Bridge::shared(server, &[]),
        Server::Serve => Bridge::shared(server, &[("backend", "docker")]),
    };
    Session::on(Host::through(bridge))
}

fn a_lost_session_is_reported_once(server: Server) {
    let session = in_containers(server);
    let job = Sleeper::default();
    session.py("kept = 1").ok();
    session.sh(&format!("{job} &")).ok();
    kill_container(&job.container());
    let reply = session.py("'kept' in dir()");
    assert_eq!(reply.noticed("state_lost", &[]).value(), Some("False"));
    session.sh("true").quiet().ok();

    let run = session.begin("execute_command", json!({"command": job.to_string(), "timeout": 200}));
    kill_container(&job.container());
    let reply = run.reply();
    assert!(reply["success"] == false && reply.text("error").contains("unknown"), "{reply}");
    session.assert_alive();
    assert!(!job.is_running(), "the run was repeated");
}

fn persistent(code: &str) -> Value {
    json!({"language": "shell", "code": code, "persistenceMode": "persistent"})
}

fn persistent_files_outlive_their_container(server: Server) {
    // Not the default bridge, whose persistent sandbox other tests end.
    let bridge = match server {
        Server::Worker => configured(server),
        Server::Serve => Bridge::shared(server, &[("backend", "docker")]),
    };
    let host = Host::through(bridge);
    let job = Sleeper::default();
    let persist = |code: &str| host.call("sandbox_exec", persistent(code));
    persist(
        "mkdir -p d/empty; echo 'echo whole' > d/é; chmod +x d/é; ln -s d/é link; touch deleted",
    )
    .ok();
    persist(&format!("rm deleted; {job} &")).ok();
    let check =
        || assert_eq!(persist("./link; ls -d d/empty; ls").ok(), "whole\nd/empty\nd\nlink\n");
    kill_container(&job.container());
    check();

    let run = host.begin("sandbox_exec", persistent(&job.to_string()));
    kill_container(&job.container());
    run.reply().not_run(&["unknown"]);
    check();

    if server == Server::Worker {
        persist(&format!("head -c 2000000 /dev/urandom > big; {job} &"))
            .noticed("not_saved", &["max-file-size"]);
        kill_container(&job.container());
        check();
    }
}

#[test]
fn an_evicted_durable_object_finds_its_interpreter_again() {
    let session = in_containers(Server::Worker);
    session.py("kept = 1").ok();
    pause(25); // workerd evicts an object after ten idle seconds.
    assert_eq!(session.py("kept").quiet().value(), Some("1"));
}

#[test]
fn jobs_and_queued_cells_go_on_through_a_restart_of_their_object() {
    let bridge = wrapped_worker(include_str!("restartable-worker.js"), &[]);
    let session = Session::on(Host::stdio(&bridge.client(), &[]));
    let restart = || {
        let signal = json!({"sandbox": format!("session-{}", session.id), "signal": "cancel"});
        bridge
            .post(&format!("/v1/calls/{}/signal", Uuid::from_bytes([0; 16])))
            .json(&signal)
            .send()
            .unwrap();
    };
    let job = session.launch("seq 3; until [ -e go ]; do sleep 0.1; done; seq 4 6");
    let cell = "import time; print('begun'); time.sleep(20); order = ['first']";
    let lost = session.begin("execute_python", json!({"code": cell})).showing("begun");
    let before = session.job(&job, json!({}));
    restart();
    lost.reply().refused(&["unknown"]);

    let queued =
        session.call("execute_python", json!({"code": "order + ['second']", "timeout": 1}));
    assert_eq!(queued.quiet().value(), Some("['first', 'second']"));
    session.sh("touch go").ok();
    assert_eq!(job.running().to_owned() + &session.finish(&before).0, "1\n2\n3\n4\n5\n6\n");
}

#[test]
fn a_session_whose_object_cannot_reach_a_container_moves_to_another() {
    let bridge = wrapped_worker(include_str!("stuck-worker.js"), &[]);
    let session = Session::on(Host::stdio(&bridge.client(), &[]));
    session.py("kept = 0").refused(&["temporarily unavailable", "try again"]);
    session.py("kept = 1").quiet().ok();
    let endless = json!({"code": "print('begun')\nwhile True: pass"});
    session.begin("execute_python", endless).showing("begun").cancel();
    assert_eq!(session.py("kept").quiet().value(), Some("1"));

    let sandbox = format!("session-{}", session.id);
    assert_eq!(bridge.sandboxes(), [sandbox.as_str()]);
    bridge.end(&sandbox);
    session.py("kept").failed(&["NameError"]).noticed("session_expired", &[]);
}
