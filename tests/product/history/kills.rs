//! A kill at any moment of recording or undoing loses nothing.

use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use sandbridge_tests::{Machine, NATIVE, Process, eventually};

use super::{last_id, log, project, tree};
use crate::kills::{kills, moment};

const DESTROY: &str = "rm -r many/[0-4]; sed -i s/1/one/ many/[5-9]/*; rm -r notes; touch notes";

fn kill_during(machine: &Machine, arguments: &[&str], pause: Duration) {
    let mut process = Process::logged(&mut machine.command(arguments));
    sleep(pause);
    process.signal(Signal::KILL);
    process.wait();
}

#[test]
fn the_history_opens_and_the_undo_can_be_finished() {
    let machine = project(NATIVE.name());
    machine
        .outside("mkdir -p many/{0..9}; for n in {10..409}; do seq $n > many/${n: -1}/$n; done")
        .ok();
    let before = tree(&machine);
    let run = ["run", "--project", "-l", "shell", "-c", DESTROY];
    let [running, undoing] = [&run[..], &["undo"]].map(|arguments| {
        let began = Instant::now();
        machine.sandbridge(arguments).ok();
        began.elapsed()
    });
    for round in 0..kills() {
        if round % 2 == 0 {
            machine.outside("rm -rf ../data/sandbridge/history").ok();
        }
        kill_during(&machine, &run, moment(round, running));
        // The sandbox takes a moment to notice.
        sleep(Duration::from_millis(300));
        log(&machine);
        kill_during(&machine, &["undo"], moment(round + 1000, undoing));
        let finishing = machine.sandbridge(&["undo"]);
        assert!(
            finishing.code == Some(0) || finishing.stderr.contains("nothing to undo"),
            "{finishing:?}"
        );
        assert!(tree(&machine) == before, "round {round}: {}", machine.sandbridge(&["log"]).ok());
    }
}

#[test]
fn what_the_user_deletes_after_a_kill_is_not_the_calls() {
    let machine = project(NATIVE.name());
    let run = ["run", "--project", "-l", "shell", "-c", "rm src/main.py; sleep 60"];
    let mut process = Process::logged(&mut machine.command(&run));
    eventually("the call has deleted it", || machine.read("work/src/main.py").is_none());
    process.signal(Signal::KILL);
    process.wait();
    // The call is taken to have lasted until its next look at the files was due.
    sleep(Duration::from_secs(4));
    machine.outside("rm notes/a.md").ok();

    let uncertain = last_id(&machine);
    machine.sandbridge(&["undo"]).ok();
    assert_eq!(machine.read("work/src/main.py").unwrap(), "one\ntwo\n");
    assert_eq!(machine.read("work/notes/a.md"), None);
    machine.sandbridge(&["undo", &uncertain]).ok();
    assert_eq!(machine.read("work/notes/a.md").unwrap(), "idea\n");
}
