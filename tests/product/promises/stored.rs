//! Version 1 of the stored formats.

use std::fs::File;

use reqwest::Method;
use sandbridge_tests::{Bridge, Host, Reply, Session, assert_mentions};
use serde_json::json;

use super::{fixture, path};
use crate::native;

/// Looks at every entry of the persistent workspace that `record.py` filled, and then changes it.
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

#[test]
fn the_local_persistent_workspace_opens_whole() {
    let machine = native();
    let gzip = flate2::read::GzDecoder::new(File::open(path("57e1eb0/data-dir.tar.gz")).unwrap());
    let mut archive = tar::Archive::new(gzip);
    archive.set_preserve_ownerships(rustix::process::geteuid().is_root());
    archive.unpack(machine.directory("data/sandbridge")).unwrap();
    assert_whole(|code| persistently(&Host::stdio(&machine, &[]), code));
}

#[test]
fn a_workers_objects_and_records_open_whole() {
    let (machine, stored) = (native(), fixture("worker-storage.json"));
    let storage = machine.directory("storage");
    let storage = ("STORAGE_DIRECTORY", storage.as_str());
    let loader = Bridge::worker_with(&[storage, ("WORKER_DIRECTORY", &path("storage"))]);
    assert_eq!(loader.anonymous(Method::PUT, "/").json(&stored).send().unwrap().status(), 200);
    drop(loader);

    let bridge = Bridge::worker_with(&[storage]);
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
