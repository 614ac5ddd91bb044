//! With `--keep-for`, an idle session sleeps, and its next call wakes it.

use sandbridge_tests::{Session, Sleeper, eventually};
use serde_json::json;

use crate::drowsy;

#[test]
fn files_packages_and_variables_come_back_and_the_rest_is_named() {
    let session = Session::with(&drowsy());
    let job = Sleeper::default();
    let cell = format!(
        "import tiny, subprocess
log = open('log', 'w'); log.write('unflushed')
rows = [1]; same = rows
subprocess.Popen('{job}', shell=True)"
    );
    session
        .call("execute_javascript", json!({"code": "let script = 1", "libraries": ["tiny"]}))
        .ok();
    session.call("execute_python", json!({"code": cell, "libraries": ["tiny"]})).ok();
    eventually("the process has begun", || job.is_running());
    session.doze();
    assert!(!job.is_running());

    let reply = session.py("rows.append(2); same, tiny.__name__, open('log').read()");
    assert_eq!(reply.value(), Some("([1, 2], 'tiny', 'unflushed')"));
    assert_eq!(
        reply.noticed("resumed", &["gone: log (", "JavaScript", &job.to_string()]).notices(),
        ["resumed"]
    );
    session.js("require('tiny'); script").failed(&["ReferenceError"]);

    // Through a waking in which Python is not needed.
    session.doze();
    session.sh("true").noticed("resumed", &["next cell"]);
    session.doze();
    let woken = session.sh("true");
    assert!(
        !["JavaScript", "/tmp", "job"].iter().any(|absent| woken.raw.contains(absent)),
        "{woken}"
    );
    session.doze();
    assert_eq!(session.py("same").value(), Some("[1, 2]"));
}

#[test]
fn variables_are_never_stale() {
    let session = Session::with(&drowsy());
    session.py("value = 'old'").ok();
    session.doze();
    session.py("value = 'new'; import os; os._exit(1)").failed(&[]);
    session.doze();
    session.py("value").failed(&["NameError"]);

    session.py("value = 'before a restart'").ok();
    session.doze();
    session.manage("restart").noticed("resumed", &[]);
    session.py("value").failed(&["NameError"]);
}

#[test]
fn a_sleeping_session_can_be_forked_and_ended_but_not_overwritten() {
    let session = Session::with(&drowsy());
    session.py("value = open('file', 'w').write('x')").ok();
    session.doze();
    assert!(session.listed().unwrap()["expiresInSeconds"].as_u64().unwrap() > 3000);
    let (fork, _) = session.fork();
    fork.doze();
    session.call("manage_session", json!({"action": "fork", "to": fork.id})).refused(&["exists"]);
    session.doze();
    session.manage("end").ok();
    assert_eq!(session.listed(), None);
    assert_eq!(session.sh("ls").noticed("session_expired", &["on request"]).ok(), "");
    assert_eq!(fork.py("value, open('file').read()").value(), Some("(1, 'x')"));
}
