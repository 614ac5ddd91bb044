//! The cap on sandboxes, `sandbridge sessions`, and requests that come twice.

use reqwest::Method;
use sandbridge_tests::{Bridge, Server, Sleeper, assert_mentions, eventually, unique};
use serde_json::{Value, json};

on_both_servers!(
    a_full_bridge_answers_429_until_a_sandbox_is_ended,
    a_repeated_idempotency_key_never_runs_again,
);

fn a_full_bridge_answers_429_until_a_sandbox_is_ended(server: Server) {
    let bridge = Bridge::private(server, &[("max-sandboxes", "2")]);
    let client = bridge.client();
    let [first, late] = [(); 2].map(|()| bridge.lease());
    bridge.anonymous(Method::POST, "/exec").json(&first.body("true")).send().unwrap();
    assert_eq!(bridge.sandboxes(), [""; 0], "a request without the secret starts nothing");

    let job = Sleeper::default();
    first.sh(&format!("touch kept; {job} &"));
    bridge.exec(&json!({"code": "1", "persistenceMode": "persistent"}));
    let mut listed = bridge.sandboxes();
    listed.sort();
    assert_eq!(listed, ["clawql-persistent", &first.sandbox]);
    assert_mentions(client.sandbridge(&["sessions", "list"]).ok(), &[&first.sandbox]);

    let refusal = bridge.post("/exec").json(&late.body("touch ran")).send().unwrap();
    assert_eq!(refusal.status(), 429);
    assert!(refusal.headers()["retry-after"].to_str().unwrap().parse::<u32>().unwrap() > 0);
    assert_mentions(
        refusal.json::<Value>().unwrap()["error"].as_str().unwrap(),
        &["max-sandboxes"],
    );
    assert_eq!(first.sh("ls")["stdout"], "kept\n", "a live session is still served");

    client.sandbridge(&["sessions", "end", "clawql-persistent"]).ok();
    assert_eq!(late.sh("ls")["stdout"], "");
    assert!(job.is_running());
    client.sandbridge(&["sessions", "end", &first.sandbox]).ok();
    eventually("its job has ended", || !job.is_running());
    assert_eq!(bridge.sandboxes(), [&*late.sandbox]);
    client.sandbridge(&["sessions", "end", "not an id"]).failed(&["session-not an id", "not live"]);
}

fn a_repeated_idempotency_key_never_runs_again(server: Server) {
    let bridge = Bridge::shared(server, &[]);
    let send = |key: &str, body: &Value| {
        let response =
            bridge.post("/exec").header("idempotency-key", key).json(body).send().unwrap();
        (response.status().as_u16(), response.text().unwrap())
    };
    let assert_conflict = |(status, text): (u16, String), state: &str| {
        assert_eq!(status, 409, "{text}");
        assert_mentions(&text, &[state]);
    };

    let lease = bridge.lease();
    let key = unique();
    let body = lease.body("echo ran >> runs; for i in $(seq 600); do [ -e go ] || sleep 0.1; done");
    std::thread::scope(|scope| {
        let first = scope.spawn(|| send(&key, &body));
        eventually("it has begun", || lease.sh("test -e runs")["success"] == true);
        assert_conflict(send(&key, &body), "running");
        lease.sh("touch go");
        assert_eq!(first.join().unwrap().0, 200);
    });
    assert_conflict(send(&key, &body), "finished");
    assert_eq!(lease.sh("cat runs")["stdout"], "ran\n");

    let key = unique();
    let body = json!({"code": "1", "persistenceMode": "ephemeral"});
    assert_eq!(send(&key, &body).0, 200);
    assert_conflict(send(&key, &body), "finished");
    assert_eq!(send(&unique(), &body).0, 200);
}
