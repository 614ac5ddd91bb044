//! `manage_session`: forks, restarts, ends and the list.

use sandbridge_tests::{Host, Session};
use serde_json::json;

use crate::{AWAIT_GO, HEARTBEAT, drowsy, is_beating};

#[test]
fn each_side_of_a_fork_changes_without_touching_the_other() {
    let original = Session::start();
    let cell = "import pandas
open('sales.csv', 'w').write('n\\n1\\n2\\n')
frame = pandas.read_csv('sales.csv')
def total(): return int(frame.n.sum())
numbers = iter(n for n in [1])";
    original.call("execute_python", json!({"code": cell, "libraries": ["pandas"]})).ok();
    original.js("let script = 1").ok();
    original.sh(&format!("{HEARTBEAT} &")).ok();
    let (fork, reply) = original.fork();
    reply.noticed("new_session", &[&fork.id, "numbers", "generator", "JavaScript"]);

    assert_eq!(
        fork.py("frame.n *= 10; total()").noticed("resumed", &["numbers"]).value(),
        Some("30")
    );
    fork.sh("echo 3 >> sales.csv").quiet().ok();
    fork.js("script").failed(&["ReferenceError"]);
    assert_eq!(original.py("total(), next(numbers)").quiet().value(), Some("(3, 1)"));
    assert_eq!(original.sh("cat sales.csv; rm sales.csv").ok(), "n\n1\n2\n");
    assert!(is_beating(&original) && !is_beating(&fork));

    original.manage("end").ok();
    assert_eq!(fork.py("len(pandas.read_csv('sales.csv').describe())").value(), Some("8"));
}

#[test]
fn a_forks_programs_are_its_own() {
    let original = Session::start();
    original.call("execute_python", json!({"code": "", "libraries": ["pyflakes"]})).ok();
    original.sh("mkdir d; ln -s \"$PWD/d\" absolute").ok();
    let (fork, _) = original.fork();
    original.manage("end").ok();
    let check = "echo 'import os' > absolute/a.py; pyflakes d/a.py; pip uninstall -qy pyflakes && echo gone";
    assert_eq!(fork.sh(check).ok(), "d/a.py:1:1: 'os' imported but unused\ngone\n");
}

#[test]
fn files_are_copied_as_they_are() {
    let original = Session::start();
    let make = "import os
os.makedirs('shared/empty'); os.chmod('shared', 0o2775)
open('one', 'w').write('text'); os.link('one', 'shared/two'); os.symlink('nowhere', 'link')
with open('sparse', 'wb') as file: file.seek(10**9); file.write(b'end')
os.utime('one', ns=(1, 1_700_000_000_123_456_789)); os.chmod('one', 0o444)
def look():
    found = [os.lstat(name) for name in ('one', 'shared', 'shared/two', 'shared/empty', 'link', 'sparse')]
    return [(it.st_mode, it.st_nlink, it.st_mtime_ns) for it in found], found[-1].st_size, found[-1].st_blocks < 999
look()";
    let before = original.py(make);
    assert_eq!(original.fork().0.py("look()").value(), before.value());
}

#[test]
fn what_cells_define_comes_along_and_stays_shared() {
    let original = Session::start();
    let cell = "import dataclasses, enum, functools, os, sys, xml.dom.minidom
from collections import Counter
print('ran')
os.mkdir('lib'); open('lib/helper.py', 'w').write('class Thing: pass'); sys.path.append(os.path.abspath('lib'))
import helper
class Colour(enum.Enum): RED = 1
@dataclasses.dataclass
class Point:
    x: int
    colour: Colour = Colour.RED
    def scaled(self): return self.x * factor
class Far(Point):
    def scaled(self): return super().scaled() + 1
def counter():
    count = 0
    def step():
        nonlocal count
        count += 1
        return count
    return step
@functools.lru_cache
def broken(): return sh('echo hi') + 1
@dataclasses.dataclass(frozen=True)
class Key: n: int
Key.names = {Key(1): 'one'}
class Early:
    def __setstate__(self, state): self.seen = later['n']
class Refusal(SystemExit): pass
early, refusal, later = Early(), Refusal(7), {'n': 4}; early.seen = 0
factor, step, thing = 2, counter(), helper.Thing()
shared = [Far(3)]; holder = {'it': shared}; shared.append(holder); step(); os.chdir('lib')";
    original.py(cell).ok();
    let fork = original.fork().0;
    let reply = fork.py("factor = 10
(holder['it'] is shared, shared[1] is holder, isinstance(shared[0], Point), shared[0].colour is Colour.RED,
 shared[0].scaled(), step(), type(thing) is helper.Thing, Counter('aa')['a'], xml.dom.minidom.__name__, os.listdir().count('helper.py'))");
    let expected = "(True, True, True, True, 31, 2, True, 2, 'xml.dom.minidom', 1)";
    assert_eq!((reply.value(), reply.ok()), (Some(expected), ""));
    assert_eq!(
        fork.py("Key.names[Key(1)], early.seen, refusal.code").value(),
        Some("('one', 0, 7)")
    );
    fork.py("broken()").failed(&["def broken(): return sh('echo hi') + 1", "TypeError"]);
}

#[test]
fn a_variable_that_fails_hangs_or_crashes_costs_only_itself() {
    let original = Session::with(&drowsy());
    let cell = "import os, threading, time
# A class's own way of pickling is used only if its fields cannot be copied, as a lock cannot.
class Saved:
    def __init__(self, act): self.act, self.lock = act, lock
    def __reduce__(self): self.act()
class Loaded:
    def __init__(self, *call): self.call, self.lock = call, lock
    def __reduce__(self): return self.call
first, lock, huge = [1], threading.Lock(), bytes(6_000_000)
half_way = [first, [2], lock]; inner = half_way[1]
crashes, hangs = Saved(lambda: os._exit(1)), Saved(lambda: time.sleep(99))
raises = [[3], Loaded(int, ('x',))]; part_of_it = raises[0]
dies, stalls = Loaded(os._exit, (1,)), Loaded(time.sleep, (99,))
last = [first]";
    original.py(cell).ok();
    let (fork, reply) = original.fork();
    let unsaved = [
        "lock, half_way (TypeError",
        "huge (no room",
        "crashes",
        "Python crashed",
        "hangs",
        "too slow",
    ];
    reply.noticed("new_session", &unsaved);
    let reply = fork.py(
        "sorted(k for k, v in globals().items() if type(v) in (list, Loaded)), last[0] is first",
    );
    assert_eq!(reply.value(), Some("(['first', 'inner', 'last'], True)"));
    reply
        .noticed("resumed", &unsaved)
        .noticed("resumed", &["raises (ValueError", "part_of_it (shares", "dies", "stalls"]);
}

#[test]
fn a_cancelled_fork_costs_the_original_nothing() {
    let original = Session::start();
    let cell = "import time
class Slow:
    def __reduce__(self): open('saving', 'w'); time.sleep(3); return Slow, ()
slow = Slow(); slow.part = (it for it in [])
globals().update({f'unnamed{n}': (it for it in []) for n in range(20_000)})";
    original.py(cell).ok();
    let fork = json!({"action": "fork", "to": original.neighbour().id});
    let forking = original.begin("manage_session", fork);
    original.sh("until [ -e saving ]; do sleep 0.05; done").ok();
    forking.cancel();
    let cell =
        original.call("execute_python", json!({"code": "type(slow).__name__", "timeout": 0.5}));
    assert_eq!(cell.value(), Some("'Slow'"));
    let (fork, reply) = original.fork();
    reply.noticed("new_session", &["and 19500 more"]);
    assert_eq!(
        fork.py("type(slow).__name__")
            .noticed("resumed", &["slow (a Slow in it has lost part"])
            .value(),
        Some("'Slow'")
    );
}

#[test]
fn a_fork_never_overwrites_and_says_why_it_cannot_be_made() {
    let one = Session::start();
    let fork_to = |to: &str| json!({"action": "fork", "to": to});
    let other = one.neighbour();
    one.call("manage_session", fork_to(&other.id)).refused(&["nothing to fork"]);
    one.sh("touch one").ok();
    other.sh("touch other").ok();
    for taken in [&one.id, &other.id] {
        one.call("manage_session", fork_to(taken)).refused(&["exists already"]);
    }
    assert_eq!(other.sh("ls").quiet().ok(), "other\n");
    one.manage("fork").refused(&["`to`"]);
    one.call("manage_session", json!({"action": "end", "to": other.id}))
        .refused(&["only for fork"]);
    one.manage("delete").refused(&["action", "\"end\""]);

    one.call("execute_python", json!({"code": format!("sh({AWAIT_GO:?})"), "wait": 0})).running();
    one.call("manage_session", fork_to(&one.neighbour().id)).refused(&["cell is running"]);
}

#[test]
fn a_restart_clears_the_interpreters_and_nothing_else() {
    let session = Session::start();
    session.py("kept = open('file', 'w').write('x')").ok();
    session.js("let kept = 1").ok();
    let job = session.launch(&format!("{AWAIT_GO}; echo done"));
    let cell = session.call("execute_python", json!({"code": "while True: pass", "wait": 1}));
    session.manage("restart").ok();
    assert_eq!(session.job(&cell, json!({}))["running"], false);
    session.py("kept").failed(&["NameError"]);
    session.js("kept").failed(&["ReferenceError"]);
    assert_eq!(session.sh("cat file; touch go").ok(), "x");
    assert_eq!(session.finish(&job).0, "done\n");
}

#[test]
fn the_list_has_named_sessions_until_they_end_and_never_a_made_up_one() {
    let session = Session::on(Host::start(&[]));
    let unnamed = session.host.call("execute_command", json!({"command": "true"}));
    assert_eq!(session.listed(), None);
    session.sh("touch file").ok();
    assert_eq!(session.listed(), Some(json!({"sessionId": session.id, "asleep": false})));
    let made_up = unnamed.text("sandboxId").strip_prefix("session-").unwrap();
    assert!(!session.manage("list").quiet().object.to_string().contains(made_up));

    session.manage("end").ok();
    assert_eq!(session.listed(), None);
    session.manage("end").refused(&["no session"]);
    assert_eq!(session.sh("ls").noticed("session_expired", &["on request"]).ok(), "");
}

#[test]
fn thousands_of_small_files_arrive_as_they_were() {
    let original = Session::start();
    let fill = r#"
import os, random
random.seed(1)
for n in range(3000):
    os.makedirs(str(n // 300), exist_ok=True)
    path, size = f"{n // 300}/{n}", random.choice([0, 1, 900, 900, 900, 5000] * 9 + [65536, 65537])
    with open(path, "wb") as file:
        file.write(random.randbytes(size) if n % 7 else bytes(size))
    os.chmod(path, random.choice([0o644, 0o444, 0o755]))
    os.utime(path, (n, n))
    if n % 200 == 0:
        os.link(path, path + "-again")
        os.symlink(str(n), path + "-link")"#;
    let survey = r#"
import hashlib, pathlib
digest = hashlib.sha256()
for path in sorted(pathlib.Path().rglob("*")):
    found = path.lstat()
    digest.update(repr((path, found.st_mode, found.st_nlink, found.st_mtime_ns)).encode())
    digest.update(path.read_bytes() if path.is_file() else b"")
print(digest.hexdigest())"#;
    original.code("python", fill).ok();
    let (fork, _) = original.fork();
    assert_eq!(fork.code("python", survey).ok(), original.code("python", survey).ok());
}
