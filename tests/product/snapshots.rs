//! What the Worker saves in R2, and what it says when it cannot.

use std::sync::Arc;

use reqwest::Method;
use sandbridge_tests::{Bridge, Host, Reply, Session, Sleeper, eventually, kill_container};
use serde_json::json;

use crate::wrapped_worker;

const PERSISTENT: &str = "persistent/snapshots/";

struct Worker {
    host: Arc<Host>,
    bridge: Bridge,
}

impl Worker {
    fn start(variables: &[(&str, &str)]) -> Self {
        let bridge = wrapped_worker(include_str!("strict-worker.js"), variables);
        Self { host: Host::stdio(&bridge.client(), &[]), bridge }
    }

    fn persist(&self, language: &str, code: &str) -> Reply {
        let call = json!({"language": language, "code": code, "persistenceMode": "persistent"});
        self.host.call("sandbox_exec", call)
    }

    fn sh(&self, code: &str) -> Reply {
        self.persist("shell", code)
    }

    /// Ends the persistent sandbox, and runs `code` in the next.
    fn afterwards(&self, code: &str) -> Reply {
        self.bridge.end("clawql-persistent");
        self.sh(code)
    }

    /// Gives each key with its size.
    fn bucket(&self, order: &str, value: &str) -> Vec<(String, u64)> {
        let request = self.bridge.anonymous(Method::GET, "/bucket").query(&[(order, value)]);
        request.send().unwrap().json().unwrap()
    }
}

/// One test, since a Worker has one persistent workspace.
#[test]
fn the_persistent_workspace_is_saved_truly_and_cheaply() {
    let worker = Worker::start(&[("SANDBRIDGE_MAX_FILE_SIZE", "10MB")]);
    a_damaged_archive_of_the_first_release_is_set_aside(&worker);
    quick_calls_are_each_saved_at_the_cost_of_their_changes(&worker);
    files_are_kept_as_they_are(&worker);
    a_write_through_a_mapping_is_seen(&worker);
    a_database_in_use_is_saved_whole(&worker);
    what_was_not_saved_is_said_to_be_lost(&worker);
    a_damaged_snapshot_is_set_aside_for_the_one_before(&worker);
}

fn a_damaged_archive_of_the_first_release_is_set_aside(worker: &Worker) {
    worker.bucket("damage", "persistent/workspace.tar");
    worker.sh("touch new").noticed("state_lost", &["set aside", "persistent/workspace.tar"]);
    assert_eq!(worker.afterwards("ls; rm new").ok(), "new\n");
    assert_eq!(worker.bucket("prefix", "persistent/workspace.tar").len(), 1);
}

fn quick_calls_are_each_saved_at_the_cost_of_their_changes(worker: &Worker) {
    let control = worker.bridge.anonymous(Method::GET, "/bucket?twice").send().unwrap();
    assert_eq!(control.status(), 429);
    worker.sh("head -c 6000000 /dev/urandom > large").quiet().ok();
    for number in 0..40 {
        worker.sh(&format!("echo {number} >> log")).quiet().ok();
    }
    let sum = worker.sh("printf x | dd of=large bs=1 seek=3000000 conv=notrunc; cksum large log");
    let stored = worker.bucket("prefix", PERSISTENT);
    let changes: u64 = stored[1..].iter().map(|(_, size)| size).sum();
    assert!(stored.len() <= 32 && changes < 100_000, "{stored:?}");
    assert_eq!(worker.afterwards("cksum large log").ok(), sum.ok());
    assert_eq!(worker.bucket("prefix", PERSISTENT), stored);
}

fn files_are_kept_as_they_are(worker: &Worker) {
    let look = "stat -c '%n %a %h %s %y' large link* sparse team; du -m sparse; tail -c 3 sparse";
    let make = "ln large link1; ln large link2; truncate -s 1G sparse; printf end >> sparse; mkdir -m 2775 team";
    let before = worker.sh(&format!("{make}; {look}"));
    assert_eq!(worker.afterwards(&format!("{look}; rm -r *")).ok(), before.quiet().ok());
}

fn a_write_through_a_mapping_is_seen(worker: &Worker) {
    let program = "import mmap, os, time
with open('mapped', 'w+b') as file:
    file.truncate(2); memory = mmap.mmap(file.fileno(), 2); memory[:] = b'v1'
time.sleep(0.2)
if not os.fork():
    while not os.path.exists('/tmp/go'): time.sleep(0.05)
    memory[:] = b'v2'";
    worker.persist("python", program).quiet().ok();
    worker.sh("touch /tmp/go; until grep -q v2 mapped; do sleep 0.1; done; sleep 0.3").ok();
    assert_eq!(worker.afterwards("cat mapped").ok(), "v2");
}

fn a_database_in_use_is_saved_whole(worker: &Worker) {
    let program = "import os, sqlite3
with sqlite3.connect('db') as db:
    db.execute('create table t (n, pad)'); db.executemany('insert into t values (0, ?)', [[os.urandom(3000)]] * 600)
db.close()
if not os.fork():
    db = sqlite3.connect('db'); db.execute('pragma synchronous = off')
    while True: db.execute('update t set n = n + 1'); db.commit()";
    let job = Sleeper::default();
    worker.persist("python", program).quiet().ok();
    for _ in 0..30 {
        worker.sh("true").quiet().ok();
    }
    worker.sh(&format!("{job} &")).quiet().ok();
    kill_container(&job.container());
    let check = "import sqlite3; db = sqlite3.connect('db')
print(*db.execute('pragma integrity_check'), *db.execute('select count(distinct n), max(n) > 0 from t'))";
    let reply = worker.persist("python", check);
    assert_eq!(reply.noticed("state_lost", &["last saved, at 20"]).ok(), "('ok',) (1, 1)\n");
}

fn what_was_not_saved_is_said_to_be_lost(worker: &Worker) {
    worker.sh("rm -r *; touch saved").quiet().ok();
    worker.sh("head -c 11000000 /dev/urandom > large").noticed("not_saved", &["max-file-size"]);
    worker.sh("touch unsaved").noticed("not_saved", &["last saved, at 20"]);
    let reply = worker.afterwards("ls");
    reply.noticed("session_expired", &["last saved, at 20", "later changes"]);
    assert_eq!(reply.noticed("not_saved", &["max-file-size"]).ok(), "saved\n");

    worker.bucket("down", "true");
    worker.sh("touch late").noticed("not_saved", &["internal error"]);
    worker.bucket("down", "false");
    assert_eq!(
        worker.afterwards("ls").noticed("session_expired", &["are kept"]).ok(),
        "late\nsaved\n"
    );
}

fn a_damaged_snapshot_is_set_aside_for_the_one_before(worker: &Worker) {
    worker.sh("touch last").quiet().ok();
    worker.bridge.end("clawql-persistent");
    let (key, _) = worker.bucket("prefix", PERSISTENT).pop().unwrap();
    worker.bucket("damage", &key);
    let reply = worker.sh("ls; touch next");
    assert_eq!(
        reply.noticed("state_lost", &["set aside", &key, "as they were at 20"]).ok(),
        "late\nsaved\n"
    );
    assert_eq!(worker.afterwards("ls").ok(), "late\nnext\nsaved\n");
    assert_eq!(worker.bucket("prefix", &key).len(), 1);
}

#[test]
fn a_guest_of_another_release_is_refused_and_costs_no_stored_file() {
    let worker = Worker::start(&[]);
    worker.sh("touch a").quiet().ok();
    worker.bucket("older", "true");
    worker.afterwards("rm a").not_run(&["another release", "Build the image again"]);
    worker.bucket("older", "false");
    assert_eq!(worker.afterwards("ls").ok(), "a\n");
}

#[test]
fn a_kept_session_is_saved_soon_after_a_change_within_its_limit_and_deleted_with_it() {
    let worker =
        Worker::start(&[("SANDBRIDGE_KEEP_FOR", "3600"), ("SANDBRIDGE_MAX_KEPT_SIZE", "3MB")]);
    let session = Session::on(worker.host.clone());
    let job = Sleeper::default();
    let stored = || worker.bucket("prefix", "sessions/").iter().map(|(_, size)| size).sum::<u64>();
    session.py("value = 1").ok();
    session.sh(&format!("head -c 1000000 /dev/urandom > saved; {job} &")).ok();
    eventually("it is saved", || stored() > 1_000_000);

    session.sh("head -c 3000000 /dev/urandom > large").ok();
    eventually("it hears that it does not fit", || session.sh("true").notices() == ["not_saved"]);
    session.sh("true").noticed("not_saved", &["--max-kept-size"]);
    kill_container(&job.container());
    assert_eq!(session.sh("ls").noticed("state_lost", &["last saved, at 20"]).ok(), "saved\n");
    session.py("value").failed(&["NameError"]);

    session.manage("end").ok();
    eventually("its snapshots are deleted", || stored() == 0);
}

#[test]
fn a_sleeping_session_expires_from_the_bucket() {
    let worker = Worker::start(&[("SANDBRIDGE_KEEP_FOR", "3"), ("SANDBRIDGE_IDLE_TIMEOUT", "1")]);
    let session = Session::on(worker.host.clone());
    session.sh("touch file").ok();
    eventually("it is saved", || !worker.bucket("prefix", "sessions/").is_empty());
    eventually("its snapshots are deleted", || worker.bucket("prefix", "sessions/").is_empty());
    assert_eq!(session.sh("ls").noticed("session_expired", &["--keep-for"]).ok(), "");
}
