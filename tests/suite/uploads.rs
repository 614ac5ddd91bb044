//! `upload_files`, from each of its sources.

use std::io::Write;
use std::net::{Shutdown, TcpStream};
use std::os::unix::fs::symlink;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use sandbridge_tests::{Finished, Session, assert_mentions, eventually, http, pause, target};
use serde_json::{Value, json};

use crate::SMALL;

/// Every file in the workspace, by path, with its text.
fn contents(session: &Session) -> Value {
    let list = "import json, pathlib
print(json.dumps({str(p): p.read_bytes().decode() for p in pathlib.Path().rglob('*') if p.is_file()}))";
    serde_json::from_str(session.code("python", list).ok()).unwrap()
}

#[test]
fn any_bytes_survive_both_ways() {
    let session = Session::start();
    let bytes: Vec<u8> = (0..=255).cycle().take(1 << 20).collect();
    let file =
        json!({"name": "all.bin", "content": BASE64_STANDARD.encode(&bytes), "encoding": "base64"});
    let reply =
        session.call("upload_files", json!({"files": [file, {"name": "empty", "content": ""}]}));
    assert_eq!(
        reply["files"],
        json!(["files/all.bin", "files/empty"].map(|name| target().path(name))),
        "{reply}"
    );
    session
        .code("python", "assert open('files/all.bin', 'rb').read() == bytes(range(256)) * 4096")
        .ok();
    assert!(session.export("/workspace/files/all.bin").download() == bytes);
    assert_eq!(session.export("files/empty").download(), b"");
}

#[test]
fn any_name_survives_both_ways() {
    let session = Session::start();
    let names = [
        "two words.txt",
        "résumé 🦀.csv",
        "-rf",
        "$(touch x);'\"`",
        "a%2Fb?c#d&e+",
        "](x)[",
        "line\r\nbreak",
    ];
    for name in names {
        session.upload(name, name).ok();
        assert_eq!(session.export(&format!("files/{name}")).download(), name.as_bytes());
    }
    assert_eq!(
        contents(&session),
        names.iter().map(|name| (format!("files/{name}"), *name)).collect::<Value>()
    );
}

#[test]
fn a_name_or_a_link_cannot_lead_an_upload_outside() {
    let session = Session::start();
    let canary = session.host.machine.write("outside/canary", "untouched");
    for name in ["", "..", "../up", "../../up", "a\0b", &canary] {
        session.upload(name, "changed").refused(&[]);
    }
    session.sh(&format!("mkdir -p files; ln -s {canary} files/link; mkfifo files/pipe")).ok();
    // Replacing these and refusing them are both safe; following or waiting on them is not.
    session.upload("link", "changed");
    session.upload("pipe", "changed");
    session.sh(&format!("rm -r files; ln -s $(dirname {canary}) files")).ok();
    session.upload("canary", "changed").refused(&[]);
    assert_eq!(std::fs::read_to_string(canary).unwrap(), "untouched");
}

#[test]
fn an_upload_that_fails_part_way_says_what_it_wrote() {
    let session = Session::start();
    session.sh("mkdir -p files/second").ok();
    let files = ["first", "second"].map(|name| json!({"name": name, "content": "x"}));
    session.call("upload_files", json!({"files": files})).refused(&["\"second\"", "files/first"]);
    assert_eq!(contents(&session), json!({"files/first": "x"}));
}

#[test]
fn an_unknown_id_is_refused() {
    Session::start().call("upload_files", json!({"file_ids": ["../unknown"]})).refused(&[]);
}

#[test]
fn stored_files_arrive_by_id() {
    let session = Session::start();
    let bridge = session.host.bridge.expect("a bridge");
    let machine = bridge.client();
    let uploaded = machine.sandbridge(&["upload", &machine.write("work/by command.txt", "two")]);
    let ids =
        [&bridge.store("by pöst&.txt", "one"), uploaded.ok().split_whitespace().next().unwrap()];
    session.call("upload_files", json!({"file_ids": ids})).ok();
    assert_eq!(
        contents(&session),
        json!({"files/by pöst&.txt": "one", "files/by command.txt": "two"})
    );
}

#[test]
fn without_a_source_there_is_a_link_for_curl() {
    let session = Session::start();
    let reply = session.call("upload_files", json!({}));
    assert_mentions(&reply.object.to_string(), &["curl", "-T"]);
    let file = session.host.machine.write("work/sheet.csv", "a,b");
    Finished::run(Command::new("curl").args(["-fsS", "-T", &file, reply.text("url")]), "").ok();
    assert_eq!(contents(&session), json!({"files/sheet.csv": "a,b"}));
}

#[test]
fn an_upload_that_is_cut_or_too_large_leaves_the_old_file() {
    let session = Session::with(SMALL);
    session.upload("data", "old").ok();
    session.upload("data", &"x".repeat(1_000_001)).refused(&["max-file-size"]);

    let link = || {
        reqwest::Url::parse(session.call("upload_files", json!({})).text("url"))
            .unwrap()
            .join("data")
            .unwrap()
    };
    let response = http().put(link()).body(vec![0; 1_000_001]).send().unwrap();
    assert_eq!(response.status(), 413);
    assert_mentions(&response.text().unwrap(), &["max-file-size"]);

    let url = link();
    let mut socket = TcpStream::connect(url.authority()).unwrap();
    let path = url.path();
    let host = url.authority();
    write!(socket, "PUT {path} HTTP/1.1\r\nHost: {host}\r\nContent-Length: 900000\r\n\r\n")
        .unwrap();
    socket.write_all(&vec![b'x'; 300_000]).unwrap();
    pause(1);
    socket.shutdown(Shutdown::Both).unwrap();
    eventually("only the old file is there", || contents(&session) == json!({"files/data": "old"}));
}

#[test]
fn paths_are_refused_without_a_shim() {
    let session = Session::start();
    let file = session.host.machine.write("work/file", "text");
    session.call("upload_files", json!({"paths": [file]})).refused(&["paths"]);
}

#[test]
fn paths_reach_only_what_the_user_allowed() {
    let session = Session::start();
    let machine = &session.host.machine;
    let upload = |path: &str| session.call("upload_files", json!({"paths": [path]}));
    let absolute = machine.write("work/deep/absolute.txt", "one");
    machine.write("work/relative.txt", "two");
    upload(&absolute).ok();
    upload("relative.txt").ok();

    let outside = machine.write("outside/secret", "no");
    symlink(&outside, machine.path("work/link")).unwrap();
    symlink(machine.write("work/.env", "no"), machine.path("work/unhidden")).unwrap();
    machine.write("work/.git/config", "no");
    for path in [&outside, "../outside/secret", "link", ".env", "unhidden", ".git/config"] {
        upload(path).refused(&["upload-dir"]);
    }
    Finished::run(machine.program("mkfifo").arg("pipe"), "").ok();
    upload("pipe").refused(&["pipe"]);
    upload("missing").refused(&["missing"]);
    assert_eq!(
        contents(&session),
        json!({"files/absolute.txt": "one", "files/relative.txt": "two"})
    );
}

#[test]
fn a_file_where_a_directory_is_needed_is_named() {
    let session = Session::start();
    session.upload("notes", "kept").ok();
    session.upload("notes/more/today", "new").refused(&["a file is in the way, at files/notes"]);
    assert_eq!(session.sh("cat files/notes").ok(), "kept");
}
