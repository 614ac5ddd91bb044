//! With `--keep-for`, an idle session sleeps, and its next call wakes it.

use sandbridge_tests::{Session, Sleeper, eventually};
use serde_json::json;

use crate::{ROOMY, drowsy};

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

#[test]
fn falling_asleep_keeps_what_a_normal_end_would() {
    let session = Session::with(&drowsy());
    let cell = "import atexit, csv, gzip, zipfile
writer = csv.writer(open('a.csv', 'w')); writer.writerow([1, 2])
packed = gzip.open('a.gz', 'wt'); packed.write('zipped')
archive = zipfile.ZipFile('a.zip', 'w'); archive.writestr('in', 'archived')
atexit.register(lambda: open('python', 'w').write('handled'))";
    session.js("process.on('exit', () => require('fs').writeFileSync('node', 'handled'))").ok();
    session.py(cell).ok();
    session
        .sh("(trap 'echo trapped > shell; exit' TERM; sleep 240 & wait) > /dev/null 2>&1 &")
        .ok();
    session.doze();
    let reading =
        "cat a.csv python node shell; gzip -dc a.gz; python3 -m zipfile -e a.zip . && cat in";
    assert_eq!(session.sh(reading).ok(), "1,2\r\nhandledhandledtrapped\nzippedarchived");
}

#[test]
fn a_job_that_ended_unread_can_be_read_after_any_number_of_sleeps() {
    let session = Session::with(&drowsy());
    let job = session.launch("sleep 1; echo result; echo warning >&2; exit 3");
    session.doze();
    session.sh("true").noticed("resumed", &[job.text("jobId"), "ended unread"]);
    session.doze();
    let page = session.job(&job, json!({}));
    assert_eq!(
        (page.failed(&["warning"]).text("stdout"), &page["exitCode"]),
        ("result\n", &json!(3))
    );
    session.doze();
    assert!(!session.sh("true").raw.contains("job"));
}

#[test]
fn a_variable_that_failed_to_load_comes_back_once_that_is_mended() {
    let session = Session::with(&drowsy());
    let module = "open(place + '/model.py', 'w').write('class Model: pass')";
    let cell = format!(
        "import os, sys; place = 'lib/site-packages'; os.makedirs(place); sys.path.append(place)\n{module}"
    );
    session.py(&cell).ok();
    session.py("m = __import__('model').Model(); m.weight = 5; open(place + '/model.py', 'w').write('a syntax error')").ok();
    session.doze();
    session.py(module).noticed("resumed", &["m (SyntaxError"]).ok();
    assert_eq!(session.py("m.weight").value(), Some("5"));
}

#[test]
fn a_million_small_dicts_are_saved_within_the_limit_on_memory() {
    let session = Session::with(ROOMY);
    session.py("rows = [{'id': n, 'name': f'row {n}', 'score': n / 7, 'tag': f't{n}'} for n in range(10**6)]").ok();
    session.doze();
    assert_eq!(session.py("len(rows), rows[-1]['name']").value(), Some("(1000000, 'row 999999')"));
}
