//! What is particular to `sandbridge serve`.

use rustix::process::Signal;
use sandbridge_tests::{Bridge, Host, Server, Session, Sleeper, eventually};
use serde_json::json;

use crate::native;

#[test]
fn it_refuses_to_start_without_a_secret() {
    for machine in [native(), native().env("BRIDGE_SECRET", "")] {
        machine.sandbridge(&["serve", "--listen", "127.0.0.1:0"]).failed(&["BRIDGE_SECRET"]);
    }
}

#[test]
fn sigterm_lets_calls_finish_and_takes_no_new_ones() {
    let mut bridge = Bridge::private(Server::Serve, &[]);
    let session = Session::on(Host::stdio(&bridge.client(), &[]));
    let job = Sleeper::default();
    let command = format!("{job} & echo begun; sleep 5; echo finished");
    let run = session.begin("execute_command", json!({"command": command})).showing("begun");
    bridge.process().signal(Signal::TERM);
    eventually("new calls are refused", || session.neighbour().sh("true").is_error);
    assert_eq!(run.reply().ok(), "begun\nfinished\n");
    assert!(bridge.process.take().unwrap().wait().success());
    eventually("its sandboxes are gone", || !job.is_running());
}

#[test]
fn links_begin_with_the_public_url() {
    let bridge = Bridge::private(Server::Serve, &[("public-url", "https://sandbox.example/base/")]);
    let session = Session::on(Host::stdio(&bridge.client(), &[]));
    let reply = session.call("upload_files", json!({}));
    assert!(reply.text("url").starts_with("https://sandbox.example/base/"), "{reply}");
}
