//! `execute_python`.

use sandbridge_tests::{Reply, Session, assert_mentions};
use serde_json::json;

use crate::{AWAIT_GO, SMALL};

/// A session whose interpreter has started and holds `kept = 1`.
fn warm() -> Session {
    let session = Session::start();
    session.py("kept = 1").ok();
    session
}

fn for_a_second(session: &Session, code: &str) -> Reply {
    session.call("execute_python", json!({"code": code, "timeout": 1}))
}

#[test]
fn state_lasts_and_the_last_expression_is_the_value() {
    let session = Session::start();
    for (code, value) in [
        ("import math\ndef double(n): return 2 * n\ntotal = 20", None),
        ("double(total) + math.isqrt(4)", Some("42")),
        ("1\n'te' + 'xt'  # a comment\n\n", Some("'text'")),
        ("None", None),
        ("0", Some("0")),
        ("if total:\n    total", None),
        ("# nothing", None),
    ] {
        assert_eq!(session.py(code).quiet().value(), value, "{code}");
    }
    session.neighbour().py("total").failed(&["NameError"]);
}

#[test]
fn what_works_in_a_script_works_in_a_cell() {
    let session = Session::start();
    for (code, stdout) in [
        (
            "import math; side=lambda a: math.isqrt(a); print([side(v) for v in (49,81)])",
            "[7, 9]\n",
        ),
        ("if __name__ == '__main__': print('main')", "main\n"),
        (
            "import dataclasses, pickle\n@dataclasses.dataclass\nclass P: x: 'int'\nprint(pickle.loads(pickle.dumps(P(1))))",
            "P(x=1)\n",
        ),
        (
            "import inspect\ndef f(): return 1\nprint(inspect.getsource(f).strip())",
            "def f(): return 1\n",
        ),
        ("import asyncio\nasync def main(): return 2\nprint(asyncio.run(main()))", "2\n"),
        (
            "import multiprocessing as m\nwith m.get_context('fork').Pool(2) as pool: print(pool.map(abs, [-1, -2]))",
            "[1, 2]\n",
        ),
        (
            "import threading; t = threading.Thread(target=print, args=['é🦀']); t.start(); t.join()",
            "é🦀\n",
        ),
        ("import argparse; print(argparse.ArgumentParser().parse_args())", "Namespace()\n"),
        ("import sys; sys.stdout.buffer.write(b'raw\\xff'); print(end='')", "raw\u{fffd}"),
        (
            "from __future__ import annotations\ndef g(x: Later): pass\nprint(g.__annotations__)",
            "{'x': 'Later'}\n",
        ),
    ] {
        assert_eq!(session.py(code).ok(), stdout, "{code}");
    }
    session.py("input('city? ')").failed(&["EOFError"]).noticed("hint", &["stdin"]);
}

#[test]
fn objects_from_a_top_level_await_stay_usable() {
    let session = Session::start();
    session.py("import asyncio\nqueue = asyncio.Queue()\ntask = asyncio.create_task(queue.get())\nawait asyncio.sleep(0)").ok();
    assert_eq!(session.py("await queue.put(7)\nawait task").value(), Some("7"));
}

#[test]
fn a_traceback_shows_the_users_lines_and_none_of_ours() {
    let session = warm();
    session.py("def divide(n):\n    return n / 0").ok();
    for code in ["divide(kept)", "import asyncio; await asyncio.sleep(0); divide(kept)"] {
        let reply = session.py(code);
        let stderr =
            reply.failed(&["divide(kept)", "return n / 0", "ZeroDivisionError"]).text("stderr");
        assert_eq!(stderr.matches("  File ").count(), 2, "{stderr}");
    }
    let reply = session.py("kept = (");
    assert_eq!(
        reply.failed(&["SyntaxError", "kept = ("]).text("stderr").matches("  File ").count(),
        1
    );
    assert_eq!(session.py("kept").value(), Some("1"));
}

#[test]
fn reset_clears_variables_and_keeps_helpers_and_files() {
    let session = warm();
    session.py("open('file', 'w').write('[5]')").ok();
    let cell = json!({"code": "'kept' in dir(), json.loads(sh('cat file'))", "reset": true});
    assert_eq!(session.call("execute_python", cell).quiet().value(), Some("(False, [5])"));
}

#[test]
fn sh_returns_stdout_or_raises_with_the_reason() {
    let session = Session::start();
    assert_eq!(
        session.py(r#"json.loads(sh("echo '{\"a\": 1}'; echo noise >&2"))"#).value(),
        Some("{'a': 1}")
    );
    session
        .py("sh('echo $((40 + 2))nd-thoughts >&2; exit $((70 + 3))')")
        .failed(&["73", "42nd-thoughts"]);
}

#[test]
fn a_timeout_interrupts_and_keeps_variables_and_output() {
    let session = warm();
    for (step, wait) in [
        "import threading; threading.Event().wait()",
        "while True: pass",
        "import asyncio; await asyncio.sleep(100)",
        "import asyncio; await asyncio.sleep(0)\nwhile True: pass",
        "sh('sleep 100')",
    ]
    .into_iter()
    .enumerate()
    {
        let reply = for_a_second(&session, &format!("step = {step}; print('at', step)\n{wait}"));
        assert_eq!(reply.failed(&[]).notices(), ["timeout"], "{wait}");
        assert_eq!(reply.text("stdout"), format!("at {step}\n"));
        assert_eq!(session.py("print(step)").quiet().ok(), format!("{step}\n"));
    }
}

#[test]
fn an_interpreter_that_is_stuck_or_dies_is_replaced_and_says_so() {
    let session = warm();
    for (code, notices) in [
        (
            "import time\nwhile True:\n    try: time.sleep(100)\n    except BaseException: pass",
            &["state_lost", "timeout"][..],
        ),
        ("import itertools; sum(itertools.repeat(1))", &["state_lost", "timeout"]),
        ("import ctypes; ctypes.string_at(0)", &["state_lost"]),
        ("import os; os._exit(0)", &["state_lost"]),
    ] {
        let timeout = if notices.contains(&"timeout") { 1 } else { 60 };
        let reply = session.call(
            "execute_python",
            json!({"code": format!("kept = 1; print('before')\n{code}"), "timeout": timeout}),
        );
        let mut found = reply.notices();
        found.sort_unstable();
        assert_eq!(
            (&found[..], reply.text("stdout"), &reply["success"]),
            (notices, "before\n", &json!(false)),
            "{code}"
        );
        assert_eq!(session.py("'kept' in dir()").quiet().value(), Some("False"));
    }
}

#[test]
fn a_death_between_calls_is_reported_by_the_next() {
    let session = warm();
    let dying = format!(
        "import os, threading
threading.Thread(target=lambda: (sh({AWAIT_GO:?}), print('bye', end=''), os._exit(3))).start()
os.getpid()"
    );
    let pid = session.py(&dying);
    session
        .sh(&format!(
            "touch go; while kill -0 {}; do sleep 0.1; done; sleep 0.3",
            pid.value().unwrap()
        ))
        .ok();
    let next = session.py("print('!'); 'kept' in dir()");
    assert_eq!((next.noticed("state_lost", &[]).ok(), next.value()), ("bye!\n", Some("False")));
}

#[test]
fn a_signal_handler_that_raises_between_cells_loses_nothing() {
    let session = warm();
    let arm = "import os, signal
def ring(*_): raise TimeoutError('rang')
signal.signal(signal.SIGALRM, ring); signal.signal(signal.SIGUSR1, lambda *_: exit(4))
assert signal.getsignal(signal.SIGALRM) is ring
os.getpid()";
    let pid = session.py(arm).value().unwrap().to_owned();
    // Then again with an event loop running between cells.
    for next in ["import asyncio; kept", "kept"] {
        session.sh(&format!("kill -ALRM {pid}; sleep 0.3; kill -USR1 {pid}; sleep 0.3")).ok();
        let reply = session.py(next);
        assert_eq!(reply.quiet().value(), Some("1"));
        assert_mentions(reply.text("stderr"), &["TimeoutError: rang", "in ring", "SystemExit: 4"]);
    }
    session.py("signal.setitimer(signal.ITIMER_REAL, 0.1); signal.pause()").failed(&["rang"]);
}

#[test]
fn a_large_value_is_short_and_costs_no_memory() {
    let session = Session::with(SMALL);
    session.py("import collections, dataclasses; x = b'\\0' * 130_000_000").ok();
    session.py("@dataclasses.dataclass\nclass Box: data: bytes; size: int").ok();
    for (code, start, end) in [
        ("x", r"b'\x00", r"\x00'"),
        ("[1, {'k': x}] * 1000", r"[1, {'k': b'\x00", r"\x00'}]"),
        ("Box(x, 2)", r"Box(data=b'\x00", r"\x00', size=2)"),
        ("collections.deque(range(10**6))", "deque([0, 1, ", ", 999999])"),
        ("collections.Counter({n: n for n in range(10**5)})", "Counter({99999: ", " 0: 0})"),
        ("loop = [x]; loop.append(loop); loop", r"[b'\x00", r"\x00', ...]"),
    ] {
        let reply = session.py(code);
        let value = reply.noticed("truncated", &["max-value"]).value().unwrap();
        assert!(value.starts_with(start) && value.ends_with(end) && value.len() <= 500, "{reply}");
    }
    for (code, value) in [
        ("collections.UserString('abc')", "'abc'"),
        ("class Drain(list): __iter__ = lambda self: iter(self.pop, 0)\nDrain([0, 1])", "[0, 1]"),
    ] {
        assert_eq!(session.py(code).value(), Some(value));
    }
    let awkward = r#"class Raw:
    def __repr__(self): return '"\\\n\0é\udc80'
Raw()"#;
    assert_eq!(session.py(awkward).value(), Some("\"\\\n\0é\\udc80"));
}

#[test]
fn the_last_exception_can_be_debugged() {
    let session = Session::start();
    session.py("def divide(n): return n / 0\ndivide(42)").failed(&["ZeroDivisionError"]);
    let first_frame =
        "import sys; sys.last_type.__name__, sys.last_traceback.tb_frame.f_code.co_filename";
    assert_eq!(session.py(first_frame).value(), Some("('ZeroDivisionError', '<cell 1>')"));
    let debug = "import io, pdb; sys.stdin = io.StringIO('p n + 1\\ncontinue\\n'); pdb.pm()";
    assert_mentions(session.py(debug).ok(), &["43"]);
}

#[test]
fn sys_exit_ends_only_the_cell() {
    let session = warm();
    assert_eq!(session.py("import sys; print('a'); sys.exit(); print('b')").quiet().ok(), "a\n");
    assert_eq!(session.py("sys.exit(3)").failed(&[]).quiet()["exitCode"], 3);
    assert_eq!(session.py("kept").value(), Some("1"));
}

#[test]
fn cancelling_interrupts_and_keeps_variables() {
    let session = warm();
    let cell =
        json!({"code": "import time; print('begun'); time.sleep(200); kept = 2", "timeout": 250});
    session.begin("execute_python", cell).showing("begun").cancel();
    assert_eq!(session.py("kept").quiet().value(), Some("1"));
}

#[test]
fn cells_wait_their_turn_while_other_work_goes_on() {
    let session = warm();
    let cell = |code: &str| session.begin("execute_python", json!({"code": code}));
    let first = cell(&format!("print('begun'); sh({AWAIT_GO:?}); kept = 2")).showing("begun");
    let second = cell("print(kept)");
    assert_eq!(session.neighbour().py("3").value(), Some("3"));
    session.sh("touch go").ok();
    assert_eq!(first.reply().ok(), "begun\n");
    assert_eq!(second.reply().ok(), "2\n");
}

#[test]
fn variables_lost_to_a_cancellation_are_reported_by_the_next_call() {
    let session = Session::start();
    let deaf = "import signal, time; signal.signal(signal.SIGINT, signal.SIG_IGN); print('deaf'); time.sleep(100)";
    session.begin("execute_python", json!({"code": deaf})).showing("deaf").cancel();
    session.py("1").noticed("state_lost", &[]);
}

#[test]
fn a_module_that_was_edited_is_named_until_it_is_reloaded() {
    let session = Session::start();
    session.write("calc.py", "VAT = 20\n").ok();
    assert_eq!(session.py("import calc; calc.VAT").quiet().value(), Some("20"));
    session.edit("calc.py", "20", "175").ok();
    assert_eq!(
        session.py("import calc; calc.VAT").noticed("hint", &["calc", "reload"]).value(),
        Some("20")
    );
    session.py("1").quiet();
    assert_eq!(
        session.py("import importlib; importlib.reload(calc).VAT").quiet().value(),
        Some("175")
    );
}

#[test]
fn a_library_that_leaves_its_own_event_loop_running_does_no_harm() {
    let session = Session::start();
    // Playwright's synchronous API does this, through greenlets.
    session
        .py("import asyncio; k = 7; asyncio._set_running_loop(theirs := asyncio.new_event_loop())")
        .ok();
    assert_eq!(session.py("k").quiet().value(), Some("7"));
    assert_eq!(session.py("await asyncio.sleep(0, k)").quiet().value(), Some("7"));
    assert_eq!(session.py("asyncio._get_running_loop() is theirs").value(), Some("True"));
}
