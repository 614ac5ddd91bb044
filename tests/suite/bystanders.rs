//! What earlier cells left running and the running cell do not end each other.

use sandbridge_tests::{Reply, Session, Sleeper, assert_mentions, eventually};
use serde_json::json;

use crate::AWAIT_GO;

#[track_caller]
fn timed_out(session: &Session, tool: &str, code: &str) -> Reply {
    let reply = session.call(tool, json!({"code": code, "timeout": 3}));
    assert_eq!(reply.notices(), ["timeout"], "{reply}");
    reply
}

#[track_caller]
fn assert_spared(spared: &[Sleeper], ended: &[Sleeper]) {
    eventually("the cell's own processes have ended", || !ended.iter().any(Sleeper::is_running));
    assert_eq!(
        spared.iter().map(Sleeper::is_running).collect::<Vec<_>>(),
        vec![true; spared.len()]
    );
}

#[test]
fn a_python_timeout_spares_what_earlier_threads_and_tasks_start() {
    let session = Session::start();
    let spared = <[Sleeper; 4]>::default();
    let ended = <[Sleeper; 3]>::default();
    let [first, second, third, fourth] = &spared;
    let [own, pooled, mapped] = &ended;
    let earlier = format!(
        "import asyncio, concurrent.futures, multiprocessing.pool, os, subprocess, threading, time
go, beats, pool = threading.Event(), 0, concurrent.futures.ThreadPoolExecutor(1)
pool.submit(int).result(); threads = multiprocessing.pool.ThreadPool(1)
for start in [lambda: sh('{first}'), lambda: os.system('{second}'), threading.Timer(0, sh, ['{third}']).start]:
    threading.Thread(target=lambda start=start: (go.wait(), start())).start()
async def work():
    global beats
    await asyncio.to_thread(go.wait)
    await asyncio.create_subprocess_shell('{fourth}')
    while True: time.sleep(0.05); beats += 1; await asyncio.sleep(0)
task = asyncio.create_task(work())"
    );
    session.py(&earlier).ok();
    let cell = format!(
        "go.set(); subprocess.Popen('{own}'.split()); pool.submit(sh, '{pooled}')
threads.apply_async(sh, ['{mapped}']); await asyncio.sleep(100)"
    );
    timed_out(&session, "execute_python", &cell);
    assert_spared(&spared, &ended);
    assert_eq!(session.py("task.done(), beats > 0").value(), Some("(False, True)"));
}

#[test]
fn a_javascript_timeout_spares_what_earlier_callbacks_start() {
    let session = Session::start();
    let spared = [Sleeper::default()];
    let ended = [Sleeper::default()];
    session
        .js(&format!(
            "const {{ exec }} = require('child_process'); exec('{AWAIT_GO}', () => exec('{}')); 0",
            spared[0]
        ))
        .ok();
    let cell =
        format!("exec('touch go', () => exec('{}')); await new Promise(() => {{}})", ended[0]);
    timed_out(&session, "execute_javascript", &cell);
    assert_spared(&spared, &ended);
}

#[test]
fn an_earlier_callback_that_exits_does_not_end_the_running_cell() {
    let session = Session::start();
    session.js(&format!("const {{ exec }} = require('child_process'); exec('{AWAIT_GO}', () => process.exit(7)); 0")).ok();
    let reply =
        session.js("await new Promise(done => exec('touch go; sleep 1', done)); 'finished'");
    assert_eq!(reply.value(), Some("'finished'"));
    assert_mentions(reply.text("stderr"), &["<cell 1>", "process.exit(7)"]);

    session.js("const cat = require('child_process').spawn('cat')").ok();
    for own in
        ["exec('true', () => process.exit(3))", "cat.on('exit', () => process.exit(3)).stdin.end()"]
    {
        assert_eq!(
            session.js(&format!("{own}; await new Promise(() => {{}})")).quiet()["exitCode"],
            3
        );
    }
}

#[test]
fn an_earlier_task_that_exits_does_not_end_the_running_cell() {
    let session = Session::start();
    let earlier = "import asyncio, sys
go = []
async def leave(code):
    while not go: await asyncio.sleep(0.01)
    sys.exit(code)
task = asyncio.create_task(leave(7))";
    session.py(earlier).ok();
    let reply = session.py("go.append(1); await asyncio.sleep(0.5); 'finished'");
    assert_eq!(reply.value(), Some("'finished'"));
    assert_mentions(reply.text("stderr"), &["<cell 1>", "sys.exit(7)"]);
    let own = "own = asyncio.create_task(leave(3)); await asyncio.sleep(100)";
    assert_eq!(session.py(own).quiet()["exitCode"], 3);
}
