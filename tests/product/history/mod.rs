//! `changes`, `log`, `diff` and `undo`.

mod hostile;
mod kills;
mod random;
mod record;

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use sandbridge_tests::{
    Host, Machine, NATIVE, Session, assert_mentions, eventually, plugin_flags, walk,
};
use serde_json::{Value, json};

use crate::free_space::SmallDisk;

const FILES: &str = "mkdir -p notes/empty src; echo idea > notes/a.md; echo KEY=1 > .env; chmod 600 .env; ln -s a.md notes/link
    printf 'one\ntwo\n' > src/main.py; echo .env > .gitignore";

fn project(backend: &str) -> Machine {
    let machine = Machine::of_plain_user().set(&[("backend", backend)]);
    machine.outside(FILES).ok();
    machine
}

fn agent(machine: &Machine) -> Session {
    Session::on(Host::stdio(machine, &plugin_flags()))
}

/// Each path's mode, with its bytes or its link.
type Tree = BTreeMap<PathBuf, String>;

fn tree(machine: &Machine) -> Tree {
    tree_at(&machine.path("work"))
}

fn tree_at(root: &str) -> Tree {
    let describe = |path: PathBuf| {
        let mode = path.symlink_metadata().unwrap().mode();
        let bytes = path
            .read_link()
            .map(|it| it.into_os_string().into_encoded_bytes())
            .or_else(|_| std::fs::read(&path));
        (
            path.strip_prefix(root).unwrap().to_owned(),
            format!("{mode:o} {}", bytes.unwrap_or_default().escape_ascii()),
        )
    };
    walk(root).into_iter().map(describe).collect()
}

fn log(machine: &Machine) -> Vec<Value> {
    machine.sandbridge(&["log", "--json"]).json().as_array().unwrap().clone()
}

fn last_id(machine: &Machine) -> String {
    log(machine).last().unwrap()["id"].to_string()
}

#[test]
fn a_deletion_is_reported_shown_and_undone_and_so_is_the_undo() {
    for backend in [NATIVE.name(), "docker", "host"] {
        let machine = project(backend);
        machine.outside("git init -q").ok();
        let before = tree(&machine);
        let session = agent(&machine);
        assert_eq!(session.sh("cat .env")["changes"], Value::Null);
        let reply = session.sh("rm -r notes .env; sed -i s/two/three/ src/main.py; echo > new");
        let deleted = [".env", "notes/a.md", "notes/empty/", "notes/link"];
        assert_eq!(
            reply.quiet()["changes"],
            json!({"added": ["new"], "modified": ["src/main.py"], "deleted": deleted})
        );
        session.sh("ls").ok();
        let after = tree(&machine);
        assert_mentions(
            machine.sandbridge(&["log"]).ok(),
            &["execute_command", "rm -r notes", "deleted   notes/a.md"],
        );
        assert_mentions(machine.sandbridge(&["diff"]).ok(), &["-two\n+three\n", "-KEY=1"]);

        assert_mentions(machine.sandbridge(&["undo"]).ok(), &["rm -r notes", "notes/a.md"]);
        assert_eq!(tree(&machine), before, "{backend}");
        assert_eq!(machine.sandbridge(&["diff"]).ok(), "");
        machine.sandbridge(&["undo"]).failed(&["nothing to undo"]);
        machine.sandbridge(&["undo", &last_id(&machine)]).ok();
        assert_eq!(tree(&machine), after, "{backend}");
        assert_eq!(session.sh("true")["changes"], Value::Null);
        machine.sandbridge(&["undo", "99"]).failed(&["no entry 99"]);
    }
}

#[test]
fn each_undo_goes_one_call_further_back_with_no_shim_running() {
    let machine = project(NATIVE.name());
    for word in ["first", "second"] {
        machine.sh(&["--project"], &format!("echo {word} >> notes/a.md")).ok();
    }
    for left in ["idea\nfirst\n", "idea\n"] {
        machine.clone().in_directory("work/src").sandbridge(&["undo"]).ok();
        assert_eq!(machine.read("work/notes/a.md").unwrap(), left);
    }
}

#[test]
fn the_users_edits_are_neither_shown_nor_taken_back() {
    let machine = project(NATIVE.name());
    let session = agent(&machine);
    session.sh("echo agent >> notes/a.md; echo agent >> .env").ok();
    machine.outside("echo user >> notes/a.md; echo user > mine").ok();
    let call = session.begin(
        "execute_command",
        json!({"command": "echo waiting; until [ -e go ]; do sleep 0.05; done"}),
    );
    let call = call.showing("waiting");
    machine.outside("echo user >> src/main.py; touch go").ok();
    assert_eq!(call.reply()["changes"], Value::Null);
    assert!(!machine.sandbridge(&["diff"]).ok().contains("user"));

    assert_mentions(machine.sandbridge(&["undo"]).ok(), &["notes/a.md: you have changed it"]);
    let read = || machine.outside("cat notes/a.md .env src/main.py").ok().replace('\n', " ");
    assert_eq!(read(), "idea agent user KEY=1 one two user ");
    machine.sandbridge(&["undo", "1", "--all"]).ok();
    assert_eq!(read(), "idea KEY=1 one two ");
}

#[test]
fn a_jobs_changes_are_told_from_the_users_and_seen_before_the_next_call() {
    for backend in [NATIVE.name(), "docker"] {
        let machine = project(backend);
        let session = agent(&machine);
        session.launch("exec 3>> .env; until [ -e go ]; do sleep 0.05; done; echo job >&3; rm -r notes; sleep 100");
        machine.outside("echo user > notes/late; echo user >> src/main.py; sleep 3; touch go").ok();
        eventually("it is logged", || machine.sandbridge(&["diff"]).ok().contains("notes/a.md"));
        let changes = session.sh("true")["changes"].clone();
        assert_eq!((&changes["modified"], &changes["added"]), (&json!([".env"]), &json!([])));
        machine.sandbridge(&["undo"]).ok();
        assert_eq!(
            machine.outside("cat notes/late .env src/main.py").ok(),
            "user\nKEY=1\none\ntwo\nuser\n"
        );
    }
}

#[test]
fn all_that_a_long_call_writes_is_its_own() {
    let machine = project(NATIVE.name());
    let before = tree(&machine);
    let writing = "import os, time\nend, n = time.time() + 3, 0\nwhile time.time() < end:\n    n += 1; os.makedirs(f'many/{n // 3000}', exist_ok=True); open(f'many/{n // 3000}/{n}', 'w').close()";
    agent(&machine).py(writing).ok();
    machine.sandbridge(&["undo"]).ok();
    assert_eq!(tree(&machine), before);
}

#[test]
fn with_no_guard_what_changes_beside_a_job_is_undone_only_by_its_id() {
    let machine = project("host");
    let session = agent(&machine);
    session.launch("until [ -e go ]; do sleep 0.05; done; rm .env; sleep 100");
    machine.outside("touch go").ok();
    eventually("it is logged", || machine.sandbridge(&["log"]).ok().contains("deleted   .env"));
    assert_eq!(log(&machine).last().unwrap()["tool"], "background or you");
    machine.sandbridge(&["undo"]).failed(&["nothing to undo"]);
    machine.sandbridge(&["undo", &last_id(&machine)]).ok();
    assert!(machine.read("work/.env").is_some());
}

#[test]
fn what_is_left_out_is_named_when_it_changes() {
    let machine = project(NATIVE.name());
    machine
        .outside(
            "mkdir -p node_modules/a/b; touch node_modules/a/b/c; head -c 2000 /dev/zero > large",
        )
        .ok();
    let session = agent(&machine.clone().set(&[("max-file-size", "1000")]));
    session.sh("python3 -m compileall -q src").quiet().ok();
    session
        .sh("echo > node_modules/a/b/c")
        .noticed("not_saved", &["node_modules", "cannot be undone"]);
    session.sh("rm -r large node_modules .env").noticed("not_saved", &["large", "node_modules"]);
    assert_mentions(
        machine.sandbridge(&["undo"]).ok(),
        &["large: history has no copy", "node_modules: history leaves"],
    );
    assert!(machine.read("work/.env").is_some());
}

#[test]
fn what_was_moved_out_of_a_left_out_directory_is_not_deleted() {
    let machine = project(NATIVE.name());
    let install = "mkdir -p node_modules/a node_modules/b; echo a > node_modules/a/index.js
        echo b > node_modules/b/index.js; echo c > node_modules/c.js; echo d > d; echo e > e; sleep 2.1";
    machine.outside(install).ok();
    agent(&machine).sh("mkdir new; echo > new/file; mv src moved; rm -r notes").ok();
    agent(&machine).sh("mv node_modules/c.js .; mv d edited; echo >> edited; ln e linked").ok();
    agent(&machine).sh("mkdir vendor; mv node_modules/a vendor; mv node_modules notes").ok();
    assert_mentions(
        machine.sandbridge(&["undo", "1"]).ok(),
        &["notes: it seems", "vendor: it seems", "c.js: it seems"],
    );
    let left = machine
        .outside("cat vendor/a/index.js notes/b/index.js notes/a.md c.js d; ls -d moved new edited linked src 2>/dev/null || true");
    assert_eq!(left.ok(), "a\nb\nidea\nc\nd\nsrc\n");
}

#[test]
fn a_writable_mount_has_a_history_of_its_own() {
    let machine = project(NATIVE.name());
    let elsewhere = machine.clone().in_directory("elsewhere");
    let work = machine.path("work");
    let session = Session::on(Host::stdio(&elsewhere, &["--mount", &format!("{work}:rw")]));
    assert_eq!(
        session.sh(&format!("rm {work}/.env"))["changes"]["deleted"],
        json!([format!("{work}/.env")])
    );
    machine.sandbridge(&["undo"]).ok();
    assert!(machine.read("work/.env").is_some());
}

#[test]
fn with_no_room_nothing_runs_unawares() {
    let machine = Machine::on(NATIVE.name());
    let _disk = SmallDisk::at(machine.directory("data"));
    machine.outside("head -c 20000000 /dev/urandom > data.bin; echo > small; fallocate -l 470M ../data/filler").ok();
    let session = agent(&machine);
    session.sh("rm data.bin").refused(&["nothing was run", "no room", "--no-history"]);
    assert!(std::path::Path::new(&machine.path("work/data.bin")).exists());
    session.sh("cat data.bin >> small; rm data.bin").noticed("not_saved", &["data.bin"]).ok();
    machine.sandbridge(&["undo"]).ok();
    assert_eq!(machine.read("work/small").unwrap(), "\n");

    machine.outside("cat /dev/zero >> ../data/filler || true").ok();
    machine.sh(&["--project"], "rm small").failed(&["nothing was run", "full"]);
    machine.sh(&["--project", "--no-history"], "rm small").ok();
}

#[test]
fn restore_takes_back_the_sessions_changes_with_its_variables() {
    let machine = project(NATIVE.name());
    let session = agent(&machine);
    session.py("x = 1; open('kept', 'w').close()").ok();
    session.manage("checkpoint").ok();
    session.py("x = 2; import shutil; shutil.rmtree('notes')").ok();
    let neighbour = session.neighbour();
    neighbour.launch("until [ -e mine ]; do sleep 0.05; done; touch others; sleep 100");
    session.write("checkpoint", "").ok();
    machine.outside("touch mine").ok();
    session.sh("until [ -e others ]; do sleep 0.05; done").ok();
    assert_eq!(
        session.manage("restore")["changes"]["added"],
        json!(["notes/a.md", "notes/empty/", "notes/link"])
    );
    assert_eq!(session.py("x").value(), Some("1"));
    assert_eq!(machine.outside("echo *").ok(), "kept mine notes others src\n");

    let unrecorded = Session::on(Host::stdio(&machine, &["--project", "--no-history"]));
    unrecorded.manage("checkpoint").refused(&["no history"]);
}
