//! The record of calls, with or without a directory of the user's.

use std::path::Path;

use sandbridge_tests::{Api, Host, Session, assert_mentions, eventually, unique};
use serde_json::json;

use super::log;
use crate::native;

#[test]
fn it_has_each_call_and_request_and_no_key() {
    let (key, token) = (unique(), unique());
    let machine = native().env("API_KEY", &key).env("MY_TOKEN", &token);
    let secret = format!("API_KEY@api.test={}", Api::shared().plain);
    let session = Session::on(Host::stdio(&machine, &["--secret", &secret, "--env", "MY_TOKEN"]));
    let command = format!(
        "echo $MY_TOKEN {key}; curl -s -d 1 -H \"x-api-key: $API_KEY\" https://api.test/orders?private; exit 3"
    );
    session.sh(&command).failed(&[]);
    session.neighbour().py("6 * 7").ok();
    eventually("both are logged", || {
        log(&machine).get(1).is_some_and(|it| it["outcome"]["value"] == "42")
    });
    let first = &log(&machine)[0];
    assert_eq!(
        first["requests"],
        json!([{"method": "POST", "host": "api.test", "path": "/orders"}])
    );
    assert_eq!(first["outcome"]["stdout"], "$MY_TOKEN $API_KEY\nhello");
    machine.outside(&format!("grep -rq -e {key} -e {token} ../data")).failed(&[]);
    let shown = machine.sandbridge(&["log", "--session", &session.id]);
    assert_mentions(shown.ok(), &["exit 3", "POST", "api.test/orders"]);
    assert!(!shown.ok().contains("6 * 7"));
    machine.sandbridge(&["log", "--session", "absent"]).failed(&["absent"]);
    machine.sandbridge(&["undo"]).failed(&["nothing to undo"]);
}

#[test]
fn calls_do_not_get_far_ahead_of_their_entries() {
    let machine = native();
    let session = Session::on(Host::stdio(&machine, &[]));
    session.py("0").ok();
    eventually("the history is open", || log(&machine).len() == 1);
    let hold_lock = "import glob, sqlite3, time
db = sqlite3.connect(*glob.glob('../data/sandbridge/history/*/history.sqlite'))
db.execute('BEGIN IMMEDIATE'); open('locked', 'x'); time.sleep(8); open('released', 'x')";
    let exists = |name: &str| Path::new(&machine.path("work")).join(name).exists();
    std::thread::scope(|scope| {
        scope.spawn(|| machine.outside(&format!("python3 -c \"{hold_lock}\"")).ok().to_owned());
        eventually("another program has locked the history", || exists("locked"));
        for number in 1..300 {
            session.py(&number.to_string()).ok();
        }
        assert!(exists("released"), "every call ran while none could be recorded");
    });
    eventually("all are logged", || log(&machine).len() == 300);
    let logged: Vec<_> = log(&machine).iter().map(|it| it["code"].clone()).collect();
    assert_eq!(logged, (0..300).map(|it| it.to_string()).collect::<Vec<_>>());
}

#[test]
fn nothing_is_stored_without_history() {
    let machine = native();
    machine.sh(&["--project", "--no-history"], "touch a").ok();
    machine.outside("ls ../data/sandbridge/history").failed(&[]);
    machine.sh(&["--project"], "touch b").ok();
    assert_eq!(log(&machine).len(), 1);
    assert_eq!(machine.outside("stat -c %a ../data/sandbridge/history").ok(), "700\n");
}

#[test]
fn jupyter_validates_and_runs_its_notebook() {
    let machine = native();
    let session = Session::on(Host::stdio(&machine, &["--project", "--wait", "200"]));
    session.py("x = 6; print('six')").ok();
    session.py("1 / 0").failed(&[]);
    let picture = "class Dot:\n    def _repr_png_(self): return PICTURE\nDot()";
    session
        .py(&picture
            .replace("PICTURE", &format!("bytes({:?})", sandbridge_tests::picture("png", 1, 1))))
        .ok();
    let job = session
        .call("execute_python", json!({"code": "import time; time.sleep(2); x * 7", "wait": 1}));
    session.finish(&job);
    machine.sandbridge(&["log", "--notebook", "session.ipynb"]).ok();

    let check = "import nbclient, nbformat
book = nbformat.read('session.ipynb', 4); nbformat.validate(book)
def show(): print([book.cells[0].outputs[0].text, book.cells[3].outputs[-1].data['text/plain']], 'image/png' in book.cells[2].outputs[0].data)
show(); nbclient.execute(book); show()";
    let libraries = ["nbformat", "nbclient", "ipykernel"];
    let reply = session
        .neighbour()
        .call("execute_code", json!({"language": "python", "code": check, "libraries": libraries}));
    assert_eq!(reply.ok(), "['six\\n', '42'] True\n".repeat(2));
}
