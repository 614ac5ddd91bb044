//! Rotating the secret without an outage, and the audit line that shows who still uses the old one.

use reqwest::Method;
use sandbridge_tests::{Bridge, Host, Machine, Server, Session, eventually, unique};
use serde_json::{Value, json};

use crate::configured;

on_both_servers!(
    a_rotation_refuses_no_valid_caller,
    each_call_has_one_audit_line_without_its_content
);

/// Which of the bridge's secrets `token` is, if any.
fn standing(bridge: &Bridge, token: &str) -> Value {
    let response = bridge.anonymous(Method::GET, "/v1/info").bearer_auth(token).send().unwrap();
    match response.status().as_u16() {
        401 => Value::Null,
        _ => response.json::<Value>().unwrap()["secret"].take(),
    }
}

fn a_rotation_refuses_no_valid_caller(server: Server) {
    let old = unique();
    let new = unique();
    let standings = |bridge: &Bridge| json!([&old, &new, ""].map(|token| standing(bridge, token)));
    let before = Bridge::start(server, &[], 0, &old, "");
    assert_eq!(standings(&before), json!(["current", null, null]));

    let machine = Machine::default();
    let file = machine.write("token", format!("{old}\n"));
    let session =
        Session::on(Host::stdio(&machine, &["--bridge-url", &before.url, "--token-file", &file]));
    session.assert_alive();
    let port = before.url.rsplit(':').next().unwrap().parse().unwrap();
    drop(before);

    let during = Bridge::start(server, &[], port, &new, &old);
    assert_eq!(standings(&during), json!(["previous", "current", null]));
    session.assert_alive();
    machine.write("token", &new);
    session.assert_alive();
    eventually("both calls are logged", || during.audit().len() == 2);
    assert_eq!(
        during.audit().iter().map(|line| &line["secret"]).collect::<Vec<_>>(),
        ["previous", "current"]
    );
    drop(during);

    let after = Bridge::start(server, &[], port, &new, "");
    assert_eq!(standings(&after), json!([null, "current", null]));
    session.assert_alive();
    machine.write("token", &old);
    assert!(!session.sh("true").refused(&["Unauthorized"]).to_string().contains(&old));
}

fn each_call_has_one_audit_line_without_its_content(server: Server) {
    let bridge = configured(server);
    let lease = bridge.lease();
    let private = unique();
    lease.sh(&format!("echo {private}"));
    let arguments =
        json!({"command": format!("echo {private} >&2; exit 1"), "sessionId": lease.id});
    Host::stdio(&bridge.client(), &[]).call("execute_command", arguments).failed(&[]);

    let ours = || -> Vec<_> {
        bridge.audit().into_iter().filter(|line| line["sandbox"] == *lease.sandbox).collect()
    };
    eventually("both calls are logged", || ours().len() >= 2);
    let [first, second] = &ours()[..] else { panic!("not two lines: {:?}", ours()) };
    let mut keys: Vec<_> = first.as_object().unwrap().keys().collect();
    keys.sort();
    assert_eq!(
        keys,
        ["backend", "durationMs", "outcome", "requestId", "sandbox", "secret", "time", "tool"]
    );
    assert_eq!(
        [&first["tool"], &second["tool"], &first["secret"]],
        ["sandbox_exec", "execute_command", "current"]
    );
    assert!(first["outcome"] != second["outcome"] && first["requestId"] != second["requestId"]);
    let log = bridge.process().log();
    assert!(!log.contains(&private) && !log.contains(&bridge.secret));
}

#[test]
fn a_worker_without_a_secret_lets_nobody_in() {
    let bridge = Bridge::start(Server::Worker, &[], 0, "", "");
    for token in ["", "undefined", "null"] {
        assert_eq!(standing(&bridge, token), Value::Null);
    }
}
