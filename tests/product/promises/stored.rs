//! What each release stored.

use std::fs::File;

use reqwest::Method;
use sandbridge_tests::{Bridge, Host, Machine, NATIVE, Reply, Server, Session, assert_mentions};
use serde_json::{Value, json};

use super::{fixture, path};
use crate::native;

/// Looks at every entry of a workspace that `record.py` filled, and then changes it.
fn assert_whole(call: impl Fn(&str) -> Reply) {
    let look = r"ls -A | wc -l; od -An -tx1 link; od -An -tx1 binary; ./script; stat -c %a script
        readlink link; stat -c %Y binary; cat 0* .hidden; ls 'a folder'; echo more >> .hidden";
    let expected = "6\n 63 61 66 c3 a9 0d 0a\n 00 ff 0a\nruns\n750\na folder/é.txt\n1700000000\n\
        long\nhidden\nempty\né.txt\n";
    assert_eq!(call(look).ok(), expected);
    assert_eq!(call("cat .hidden").quiet().ok(), "hidden\nmore\n");
}

fn persistently(host: &Host, code: &str) -> Reply {
    let arguments = json!({"language": "shell", "code": code, "persistenceMode": "persistent"});
    host.call("sandbox_exec", arguments)
}

/// Unpacks a fixture as `machine`'s `--data-dir`, and returns that.
fn data_dir(machine: &Machine, name: &str) -> String {
    let mut archive =
        tar::Archive::new(flate2::read::GzDecoder::new(File::open(path(name)).unwrap()));
    archive.set_preserve_ownerships(rustix::process::geteuid().is_root());
    let directory = machine.directory("data/sandbridge");
    archive.unpack(&directory).unwrap();
    directory
}

/// A Worker whose R2 and Durable Objects, in `machine`, hold `stored`.
fn worker_on(machine: &Machine, stored: &Value) -> Bridge {
    let storage = machine.directory("storage");
    let storage = ("STORAGE_DIRECTORY", storage.as_str());
    let loader = Bridge::worker_with(&[storage, ("WORKER_DIRECTORY", &path("storage"))]);
    assert_eq!(loader.anonymous(Method::PUT, "/").json(stored).send().unwrap().status(), 200);
    drop(loader);
    Bridge::worker_with(&[storage, ("SANDBRIDGE_KEEP_FOR", "600")])
}

/// Wakes a session that `record.py` left asleep. `id` is null for that of calls which name none.
fn assert_wakes(host: &Host, id: &Value) {
    let code = "prices.append(decimal.Decimal(2)); same";
    let woken = host.call("execute_python", json!({"code": code, "sessionId": id}));
    assert_eq!(woken.noticed("resumed", &[]).value(), Some("[Decimal('1.10'), 'é', Decimal('2')]"));
    assert_whole(|command| {
        host.call("execute_command", json!({"command": command, "sessionId": id}))
    });
}

/// Looks at all that the user of `record.py` keeps, with the token that they had or else with a new one.
fn assert_user_carries_over(bridge: &Bridge, token: &str, is_rotated: bool) {
    let holding = |token: &str| Host::stdio(&bridge.client().set(&[("token", token)]), &[]);
    let mut host = holding(token);
    if is_rotated {
        let rotated = bridge.client().sandbridge(&["tokens", "rotate", "ann"]);
        persistently(&host, "true").not_run(&["token"]);
        host = holding(rotated.ok().trim_end());
    }
    assert_whole(|code| persistently(&host, code));
    assert_wakes(&host, &json!("analysis"));
}

#[test]
fn the_local_persistent_workspace_opens_whole() {
    for release in ["57e1eb0", "638cb90"] {
        let machine = native();
        data_dir(&machine, &format!("{release}/data-dir.tar.gz"));
        assert_whole(|code| persistently(&Host::stdio(&machine, &[]), code));
    }
}

#[test]
fn local_sessions_wake_with_their_files_and_variables() {
    for backend in [NATIVE.name(), "docker"] {
        let machine = Machine::on(backend).in_directory("/");
        data_dir(&machine, "638cb90/data-dir.tar.gz");
        assert_wakes(&Host::stdio(&machine, &["--keep-for", "600"]), &Value::Null);
        assert_wakes(
            &Host::stdio(&machine.in_directory("work"), &["--keep-for", "600"]),
            &json!("analysis"),
        );
    }
}

#[test]
fn a_macs_sessions_wake_where_they_are() {
    let machine = Machine::like_a_mac();
    let data = data_dir(&machine, "638cb90/data-dir.tar.gz");
    let owning = std::process::Command::new("chown")
        .args(["-hR", "--reference", &machine.path("work"), &data])
        .status();
    assert!(owning.unwrap().success());
    machine.outside(&format!("mkdir -p ~/Library/'Application Support'; mv {data} \"$_\"")).ok();
    assert_wakes(&Host::stdio(&machine, &[]), &json!("analysis"));
}

#[test]
fn the_users_of_serve_carry_over() {
    for is_rotated in [false, true] {
        let machine = native();
        let data = data_dir(&machine, "638cb90/serve-data-dir.tar.gz");
        let bridge = Bridge::private(Server::Serve, &[("data-dir", &data), ("keep-for", "600")]);
        let token = &fixture("638cb90/serve.json")["token"];
        assert_user_carries_over(&bridge, token.as_str().unwrap(), is_rotated);
    }
}

#[test]
fn the_users_of_a_worker_carry_over_with_their_files_and_links() {
    let machine = native();
    let stored = fixture("638cb90/worker-storage.json");
    let bridge = worker_on(&machine, &stored);
    let given = |name: &str| stored["given"][name].as_str().unwrap();
    let download = || bridge.anonymous(Method::GET, given("download")).send().unwrap();
    assert_eq!(download().text().unwrap(), "#!/bin/sh\necho runs\n");
    assert_user_carries_over(&bridge, given("token"), false);

    let link = format!("{}sent.txt", given("upload"));
    assert_eq!(bridge.anonymous(Method::PUT, &link).body("sent").send().unwrap().status(), 200);
    let rotated = bridge.client().sandbridge(&["tokens", "rotate", "ann"]);
    assert_eq!(download().status(), 404);
    let host = Host::stdio(&bridge.client().set(&[("token", rotated.ok().trim_end())]), &[]);
    let session = Session { host, id: "analysis".into() };
    session.call("upload_files", json!({"file_ids": [given("fileId")]})).ok();
    assert_eq!(session.sh("cat files/stored.json files/sent.txt").ok(), "[1, 2]sent");
}

#[test]
fn a_workers_objects_and_records_open_whole() {
    let machine = native();
    let stored = fixture("57e1eb0/worker-storage.json");
    let bridge = worker_on(&machine, &stored);
    let given = |name: &str| stored["given"][name].as_str().unwrap();
    assert_eq!(bridge.sandboxes(), ["clawql-persistent", "session-live"]);
    let download = bridge.anonymous(Method::GET, given("download")).send().unwrap();
    assert_mentions(download.headers()["content-disposition"].to_str().unwrap(), &["a.txt"]);
    assert_eq!(download.text().unwrap(), "a");
    let again = bridge.post("/exec").header("Idempotency-Key", "recorded");
    assert_eq!(again.json(&json!({"code": "1"})).send().unwrap().status(), 409);

    let host = Host::stdio(&bridge.client(), &[]);
    assert_whole(|code| persistently(&host, code));
    let session = |id: &str| Session { host: host.clone(), id: id.into() };
    session("frozen").sh("true").noticed("session_expired", &["on request"]);
    let live = session("live");
    live.call("upload_files", json!({"file_ids": [given("fileId")]})).noticed("state_lost", &[]);
    let link = format!("{}sent.txt", given("upload"));
    assert_eq!(bridge.anonymous(Method::PUT, &link).body("sent").send().unwrap().status(), 200);
    assert_eq!(live.sh("cat files/stored.json files/sent.txt").ok(), "[1, 2]sent");
}
