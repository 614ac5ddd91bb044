//! Callers and readers that stop halfway, or send what is costly to read.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Stdio;
use std::time::Duration;

use reqwest::Method;
use rustix::process::{Pid, Signal, kill_process};
use sandbridge_tests::{
    Bridge, Process, Server, Sleeper, assert_mentions, eventually, http, pause,
};
use serde_json::{Value, json};

use crate::mcp_stdio::legacy;
use crate::native;

on_both_servers!(a_costly_body_takes_memory_in_proportion);

const MB: u64 = 1_000_000;

/// A connection on which `text` has been sent.
fn sent(bridge: &Bridge, text: &str) -> TcpStream {
    let mut socket = TcpStream::connect(bridge.url.trim_start_matches("http://")).unwrap();
    socket.set_read_timeout(Some(Duration::from_mins(1))).unwrap();
    socket.write_all(text.as_bytes()).unwrap();
    socket
}

fn exec_head(bridge: &Bridge, length: usize) -> String {
    format!(
        "POST /exec HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {}\r\ncontent-length: {length}\r\n\r\n",
        bridge.secret
    )
}

fn until_closed(mut socket: TcpStream) -> String {
    let mut answer = String::new();
    socket.read_to_string(&mut answer).expect("the server closes it");
    answer
}

fn a_costly_body_takes_memory_in_proportion(server: Server) {
    let own = (server == Server::Serve).then(|| Bridge::private(server, &[]));
    let bridge = own.as_ref().unwrap_or_else(|| Bridge::shared(server, &[]));
    let lease = bridge.lease();
    let junk = format!("\"junk\":[{}0]", "{\"a\":0},".repeat(2_000_000));
    let arguments = json!({"command": "echo ran", "sessionId": lease.id});
    let call = legacy("tools/call", &json!({"name": "execute_command", "arguments": arguments}));
    for (path, body) in [
        ("/exec", lease.body("echo ran")),
        ("/v1/tools/execute_command", arguments),
        ("/mcp", call),
    ] {
        let body = format!("{{{junk},{}", &body.to_string()[1..]);
        assert_mentions(&bridge.post(path).body(body).send().unwrap().text().unwrap(), &["ran\\"]);
    }
    let peak = own.as_ref().and_then(|own| own.process().peak_memory());
    assert!(peak.is_none_or(|peak| peak < 150 * MB), "{peak:?}");
}

/// The Worker hears of it only when a write fails, and `/exec` writes nothing until its end.
#[test]
fn hanging_up_cancels_exec() {
    let bridge = Bridge::shared(Server::Serve, &[]);
    let lease = bridge.lease();
    let job = Sleeper::default();
    let body = lease.body(&job.to_string()).to_string();
    let socket = sent(bridge, &(exec_head(bridge, body.len()) + &body));
    eventually("it has begun", || job.is_running());
    drop(socket);
    eventually("it has ended", || !job.is_running());
}

#[test]
fn half_sent_requests_are_dropped_and_do_not_hold_up_a_stop() {
    let mut bridge = Bridge::private(Server::Serve, &[]);
    let stall = |bridge: &Bridge| {
        ["", "POST /ex", &(exec_head(bridge, 100) + "{")].map(|text| sent(bridge, text))
    };
    let [.., half_a_body] = stall(&bridge).map(until_closed);
    assert_mentions(&half_a_body, &["400", "stalled"]);

    let _held = stall(&bridge);
    bridge.get("/health").send().unwrap();
    let mut process = bridge.process.take().unwrap();
    process.signal(Signal::TERM);
    assert!(process.wait().success());
}

#[test]
fn idle_connections_make_way_for_a_call() {
    let machine = native().env("BRIDGE_SECRET", "secret");
    let script = format!(
        "ulimit -n 128; exec '{}' serve --listen 127.0.0.1:0",
        sandbridge_tests::binary().display()
    );
    let mut serve = Process::logged(machine.program("sh").args(["-c", &script]));
    let address = serve.announced("listening on http://");
    let mut idle: Vec<_> = (0..100).map(|_| TcpStream::connect(&address).unwrap()).collect();
    let exec = http()
        .post(format!("http://{address}/exec"))
        .bearer_auth("secret")
        .json(&json!({"code": "print(1)"}));
    assert_eq!(exec.send().unwrap().json::<Value>().unwrap()["stdout"], "1\n");
    assert_eq!(until_closed(idle.remove(0)), "");
    let mut newest = idle.pop().unwrap();
    newest.write_all(b"GET /health HTTP/1.0\r\n\r\n").unwrap();
    assert_mentions(&until_closed(newest), &["200"]);
}

#[test]
fn a_log_that_nobody_reads_holds_nothing_up_and_is_counted() {
    let machine = native().env("BRIDGE_SECRET", "secret");
    let mut serve = machine
        .command(&["serve", "--listen", "127.0.0.1:0"])
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut log = BufReader::new(serve.stderr.take().unwrap()).lines().map(Result::unwrap);
    let url = log.next().unwrap().replace("listening on ", "");
    let list =
        legacy("tools/call", &json!({"name": "manage_session", "arguments": {"action": "list"}}));
    let overflow = || {
        for _ in 0..60 {
            http()
                .post(format!("{url}/mcp"))
                .bearer_auth("secret")
                .json(&vec![&list; 100])
                .send()
                .unwrap()
                .text()
                .unwrap();
        }
    };
    overflow();
    assert!(log.by_ref().take(6000).any(|line| line.contains("droppedLines")));
    overflow();
    assert_eq!(http().request(Method::GET, format!("{url}/health")).send().unwrap().status(), 200);
    kill_process(Pid::from_child(&serve), Signal::TERM).unwrap();
    eventually("it has stopped", || serve.try_wait().unwrap().is_some());
    assert!(serve.wait().unwrap().success());
}

#[test]
fn replies_that_a_host_does_not_read_do_not_pile_up() {
    let machine = native();
    machine.write("work/long", "0123456789\n".repeat(4000));
    let (shim, mut stdin, stdout) =
        Process::piped(&mut machine.command(&["mcp", "--workspace", "."]));
    let read = legacy(
        "tools/call",
        &json!({"name": "read_file", "arguments": {"file_path": "long", "limit": 4000}}),
    );
    let _writer = std::thread::spawn(move || {
        (0..1500).for_each(|_| writeln!(stdin, "{read}").unwrap());
        writeln!(stdin, "{}", json!([legacy("ping", &json!({})), read])).unwrap();
        stdin
    });
    pause(5);
    let replies = BufReader::new(stdout).lines().take(1501).map(Result::unwrap);
    let batches: Vec<Vec<Value>> = replies
        .filter(|line| line.starts_with('['))
        .map(|line| serde_json::from_str(&line).unwrap())
        .collect();
    assert_eq!(batches.iter().map(Vec::len).collect::<Vec<_>>(), [2]);
    assert!(shim.peak_memory().is_none_or(|peak| peak < 100 * MB), "{:?}", shim.peak_memory());
}
