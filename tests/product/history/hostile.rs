//! Code that works against its history.

use sandbridge_tests::{NATIVE, assert_mentions, unique};

use super::{agent, project, tree, tree_at};

#[test]
fn it_cannot_reach_the_history() {
    let machine = project(NATIVE.name());
    let look = format!("ls {}/sandbridge/history", machine.path("data"));
    agent(&machine).sh(&look).failed(&["No such file"]);
    machine.outside(&look).ok();
    machine
        .sh(&["--project", "--data-dir", "inner"], "true")
        .failed(&["nothing was run", "--data-dir"]);
}

#[test]
fn a_link_that_it_swaps_in_is_neither_read_nor_written_through() {
    let machine = project(NATIVE.name());
    let secret = unique();
    machine.write("outside/a.md", &secret);
    machine.outside("git init -q").ok();
    let (outside, before) = (machine.path("outside"), tree(&machine));
    let untouched = tree_at(&outside);
    let session = agent(&machine);
    for target in [&*outside, ".git"] {
        session.sh(&format!("rm -r notes; ln -s {target} notes; ln -s {outside}/a.md file")).ok();
        machine.sandbridge(&["undo"]).ok();
        assert_eq!(tree(&machine), before);
    }
    session.sh("echo changed > notes/a.md").ok();
    let id = super::last_id(&machine);
    session.launch(&format!("ln -s {outside} other; while :; do mv -T notes held; mv -T other notes; mv -T notes other; mv -T held notes; done"));
    for _ in 0..15 {
        session.sh("true").ok();
        machine.sandbridge(&["undo", &id]);
    }
    assert_eq!(tree_at(&outside), untouched);
    machine.outside(&format!("grep -rq {secret} ../data")).failed(&[]);
    machine.outside("grep -rq KEY=1 ../data").ok();
}

#[test]
fn it_cannot_hide_a_change_or_block_its_undoing() {
    let machine = project(NATIVE.name()).set(&[("max-file-size", "1000")]);
    machine.outside("mkdir node_modules").ok();
    let session = agent(&machine);
    session.sh("ln src/main.py node_modules/second").ok();
    session.py("import mmap; file = open('.env', 'r+b'); mapped = mmap.mmap(file.fileno(), 0); file.close()").ok();
    let before = tree(&machine);
    session.sh("echo more >> node_modules/second").ok();
    assert_eq!(session.py("mapped[0] = 65")["changes"]["modified"][0], ".env");
    for _ in 0..2 {
        machine.sandbridge(&["undo"]).ok();
    }
    machine.outside("sed -i 3d node_modules/second").ok();
    assert_eq!(tree(&machine), before);
    for trick in [
        "touch notes/CACHEDIR.TAG; echo > notes/a.md",
        "echo > notes/a.md; chmod 0 notes/a.md notes; chmod 555 .",
        "cp -p notes/a.md /tmp/time; echo IDEA > notes/a.md; touch -r /tmp/time notes/a.md",
        "rm notes/a.md; mkfifo notes/a.md; mkdir notes/.sandbridge-undo",
    ] {
        assert!(session.sh(trick)["changes"].is_object(), "{trick}");
        machine.sandbridge(&["undo"]).ok();
        assert_eq!(tree(&machine), before, "{trick}");
    }
    session.launch("mv src t; exec 3>> t/main.py; mv t src; until [ -e go ]; do sleep 0.05; done; echo late >&3; sleep 100");
    session.sh("sleep 1.5; touch go; sleep 0.3").ok();
    assert!(machine.sandbridge(&["diff"]).ok().contains("+late"));
    session.sh("seq 1000 > notes/a.md").ok();
    assert_mentions(
        machine.sandbridge(&["undo", "--max-file-size", "1000"]).ok(),
        &["is now before-undo"],
    );
    assert_eq!(machine.read("work/notes/a.md").unwrap(), "idea\n");
}

#[test]
fn its_text_stays_text_in_a_terminal() {
    let machine = project(NATIVE.name());
    agent(&machine).sh("echo '\u{1b}]0;title\u{7}\u{202e}\r' > '\u{1b}[2J\u{9b}\nname'").ok();
    for command in ["log", "diff", "undo"] {
        let in_terminal = format!(
            "NO_COLOR=1 script -qec '{} {command}' /dev/null",
            sandbridge_tests::binary().display()
        );
        let shown = machine.outside(&in_terminal).ok().replace("\r\n", "\n");
        assert!(
            shown.contains("name")
                && !shown.contains(['\u{1b}', '\u{7}', '\u{9b}', '\u{202e}', '\r']),
            "{shown:?}"
        );
    }
}
