//! A run that takes too much is ended with the reason; its session and its neighbour go on.

use sandbridge_protocol::Backend;
use sandbridge_tests::{Reply, Session, Sleeper, assert_mentions, eventually, target};
use serde_json::json;

use crate::{AWAIT_GO, ROOMY, SMALL};

/// Takes 1 GB and holds it long enough for any watchdog to notice.
const HOG: &str = "import time; hoard = [b'x' * 10**7 for _ in range(100)]; time.sleep(20)";

/// Too slow for the look at a run's end to be what catches it.
const FILL_SLOWLY: &str =
    "for n in $(seq 10); do head -c 8000000 /dev/zero > fill-$n; sleep 0.2; done; sleep 100";

fn survived(excess: impl FnOnce(&Session) -> Reply) -> Reply {
    let session = Session::with(SMALL);
    let neighbour = session.neighbour();
    session.sh("echo kept > file").ok();
    neighbour.py("kept = 1").ok();
    let reply = excess(&session);
    assert_eq!(session.sh("cat file").quiet().ok(), "kept\n");
    assert_eq!(neighbour.py("kept").quiet().value(), Some("1"));
    reply
}

#[test]
fn a_memory_hog_is_ended() {
    survived(|session| session.code("python", HOG))
        .failed(&[])
        .noticed("out_of_memory", &["max-memory"]);
}

#[test]
fn a_cell_that_runs_out_of_memory_costs_only_itself() {
    let session = Session::with(SMALL);
    session.py("kept = list(range(10**5))").ok();
    for hog in [
        "b'x' * 10**9",
        "while True: hoard.append(b'x' * 10**6)",
        "while True: hoard.append({'n': len(hoard)})",
    ] {
        let reply = session.py(&format!("hoard = []\n{hog}"));
        assert_eq!(
            reply
                .failed(&["MemoryError"])
                .noticed("out_of_memory", &["max-memory"])
                .notices()
                .len(),
            1
        );
        session.assert_alive();
        assert_eq!(session.py("del hoard; len(kept)").quiet().value(), Some("100000"));
    }
    let threads = "import threading, time\nfor _ in range(40): threading.Thread(target=time.sleep, args=[1]).start()";
    session.py(threads).quiet().ok();
    let children = "import os; os.system('ulimit -d'); print(sh('ulimit -d'))";
    assert_eq!(session.py(children).ok().split_whitespace().collect::<Vec<_>>(), ["unlimited"; 2]);
}

#[test]
fn a_cell_that_lifts_its_own_limit_on_memory_is_still_ended() {
    survived(|session| {
        session.py(&format!(
            "import resource, signal; resource.setrlimit(resource.RLIMIT_DATA, (resource.RLIM_INFINITY,) * 2); signal.signal(signal.SIGURG, signal.SIG_IGN)\n{HOG}"
        ))
    })
    .noticed("out_of_memory", &["max-memory"])
    .noticed("state_lost", &[]);
}

#[test]
fn a_large_frame_outlives_a_merge_that_runs_out_of_memory() {
    let session = Session::with(ROOMY);
    let cell = "import numpy, pandas
frame = pandas.DataFrame({name: numpy.arange(5_500_000) for name in 'abcd'}); frame['key'] = frame.a % 1_000_000
try: big = frame.merge(frame, on='key')
finally: print(frame.memory_usage().sum() // 10**6)";
    let reply = session.call("execute_python", json!({"code": cell, "libraries": ["pandas"]}));
    assert_eq!(reply.failed(&["MemoryError"]).noticed("out_of_memory", &[])["stdout"], "220\n");
    assert_eq!(session.py("int(frame.d.iloc[-1])").value(), Some("5499999"));
}

#[test]
fn a_burst_of_processes_is_ended() {
    let burst = "import subprocess
children = []
try:
    for _ in range(200): children.append(subprocess.Popen(['sleep', '20']))
    children[0].wait()
finally:
    for child in children: child.kill(); child.wait()";
    survived(|session| session.code("python", burst))
        .failed(&[])
        .noticed("limit", &["max-processes"]);
}

#[test]
fn a_full_disk_can_be_cleared() {
    survived(|session| {
            let reply = session.sh(
                "mkdir -m 300 closed; for n in $(seq 12); do head -c 8000000 /dev/zero > closed/$n || exit; done; sleep 20",
            );
            session.sh("chmod 700 closed; rm -r closed").ok();
            reply
        })
        .failed(&[])
        .noticed("limit", &["max-disk"]);
}

#[test]
fn a_sandbox_that_can_no_longer_measure_ends_and_says_so() {
    let session = Session::with(SMALL);
    let blind_the_guest = "import os, resource, time
guest = int(open(f'/proc/{os.getppid()}/stat').read().rpartition(') ')[2].split()[1])
resource.prlimit(guest, resource.RLIMIT_NOFILE, (3, 3))
time.sleep(100)";
    let reply = session.code("python", blind_the_guest);
    assert_mentions(
        reply.noticed("state_lost", &[]).text("error"),
        &["limits can no longer be enforced"],
    );
    session.assert_alive();
}

#[test]
fn a_session_keeps_its_work_through_every_kind_of_failure() {
    let session = Session::with(SMALL);
    let daemon = Sleeper::default();
    session.upload("sales.csv", "item,price\npen,2.5\nink,40\n").ok();
    session.py("import csv; rows = list(csv.DictReader(open('files/sales.csv')))").ok();
    session.py("rows[5]").failed(&["IndexError"]).quiet();
    assert_eq!(session.sh("sleep 0.2; exit 3").quiet()["exitCode"], 3);

    let detaching = json!({"command": format!("setsid {daemon} & sleep 100"), "timeout": 1});
    session.call("execute_command", detaching).noticed("timeout", &[]);
    assert!(!daemon.is_running() || target().backend == Backend::Seatbelt);
    session.code("python", HOG).failed(&[]).noticed("out_of_memory", &["max-memory"]);
    session.sh("for n in $(seq 70); do sleep 60 & done; wait").noticed("limit", &["max-processes"]);
    session.sh(FILL_SLOWLY).noticed("limit", &["max-disk"]);
    session.sh("rm fill-*").ok();
    let canary = session.host.machine.write("work/canary", "");
    assert_eq!(session.sh(&format!("cat {canary}"))["success"], !target().is_confined());

    assert_eq!(
        session.py("sum(float(row['price']) for row in rows)").quiet().value(),
        Some("42.5")
    );
}

#[test]
fn what_fills_the_disk_is_stopped_and_no_other() {
    let fill = "import os, time
for n in range(100):
    with open(f'fill-{n}', 'wb') as file:
        os.posix_fallocate(file.fileno(), 0, 4_000_000) if hasattr(os, 'posix_fallocate') else file.write(bytes(4_000_000))
    time.sleep(0.2)";
    for (tool, arguments) in [
        ("execute_command", json!({"command": "python3 fill.py &"})),
        (
            "execute_python",
            json!({"code": "import subprocess; subprocess.Popen(['python3', 'fill.py'])"}),
        ),
    ] {
        let session = Session::with(SMALL);
        let bystander = Sleeper::default();
        session.py(&format!("kept = open('mine', 'wb').write(bytes(2_000_000)); open('fill.py', 'w').write({fill:?})")).ok();
        let job = session.launch(&format!("head -c 3000000 /dev/zero > its; {bystander}"));
        session.call(tool, arguments).ok();
        eventually("the limit is reported", || {
            session.sh("sleep 0.5").notices().contains(&"limit")
        });
        let count = || {
            session.sh("sleep 1; echo $(ls | grep -c fill-)").ok().trim().parse::<u32>().unwrap()
        };
        eventually("the filler has stopped", || count() == count());
        assert!(count() < 20 && bystander.is_running());
        session.sh("rm fill-*").ok();
        session.job(&job, json!({})).running();
        assert_eq!(session.py("kept").value(), Some("2000000"));
    }
}

#[test]
fn an_upload_that_would_pass_the_limit_on_disk_is_refused() {
    let session = Session::with(SMALL);
    let content = "x".repeat(999_999);
    session.py("kept = open('big', 'wb').write(bytes(31_000_000))").ok();
    session.upload("first", &content).ok();
    session.upload("first", &content).ok();
    session.upload("second", &content).ok();
    session.upload("third", &content).refused(&["third", "max-disk"]);
    assert_eq!(
        session.py("import os; kept, len(os.listdir('files'))").quiet().value(),
        Some("(31000000, 2)")
    );
}

#[test]
fn a_job_is_told_of_its_own_lack_of_memory() {
    let session = Session::with(SMALL);
    let hog = "import time\nhoard = []\nfor _ in range(100): hoard.append(b'x' * 10**7); time.sleep(0.03)";
    let job = session.launch(&format!("python3 -c \"{hog}\"; touch killed; {AWAIT_GO}"));
    session.sh("until [ -e killed ]; do sleep 0.1; done; touch go; false").failed(&[]);
    session.finish(&job).1.noticed("out_of_memory", &[]);
}
