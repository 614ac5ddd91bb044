//! Interpreters outside the supported versions.

use sandbridge_tests::{Host, Session, provided};

use crate::native;

#[test]
fn an_old_interpreter_is_refused_with_the_supported_versions() {
    let machine = native().first_on_path(&provided("OLD_INTERPRETERS"));
    let session = Session::on(Host::stdio(&machine, &[]));
    for _ in 0..2 {
        session.py("1").refused(&["Python 3.9 to 3.15", "3.8", "execute_code"]);
        session.js("1").refused(&["Node 20.6 to 26", "12."]);
    }
    assert_eq!(session.code("python", "print(1)").quiet().ok(), "1\n");
    session.code("javascript", "console.log(1)").failed(&["Node 12.", "Node 20.6 to 26"]);
}

#[test]
fn a_newer_interpreter_is_used_and_pointed_out_once() {
    let machine = native();
    let future = "Object.defineProperty(process.versions, 'node', { value: '99.0.0' })";
    let options = format!("--require {}", machine.write("future/node.cjs", future));
    let machine = machine.env("NODE_OPTIONS", options);
    let flags = ["--env", "NODE_OPTIONS", "--mount", &machine.path("future")];
    let session = Session::on(Host::stdio(&machine, &flags));
    assert_eq!(session.js("6 * 7").noticed("hint", &["Node 20.6 to 26"]).value(), Some("42"));
    session.js("1").quiet();
}
