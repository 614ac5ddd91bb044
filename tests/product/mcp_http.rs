//! `POST /mcp`: its HTTP rules, and clients that we did not write.

use std::io::{BufRead, BufReader};
use std::process::Command;

use reqwest::Method;
use reqwest::blocking::{RequestBuilder, Response};
use sandbridge_tests::{Bridge, Finished, Server, Sleeper, eventually, provided};
use serde_json::{Value, json};

use crate::configured;
use crate::mcp_stdio::{initialize, legacy, stateless};

on_both_servers!(
    each_broken_rule_has_its_status,
    only_allowed_origins_get_in,
    a_slow_call_streams_at_once_and_ends_with_its_connection,
    a_legacy_call_outlives_its_connection,
    the_typescript_sdk_can_call_a_tool,
    the_conformance_scenarios_pass,
);

const CLIENTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/product/mcp_clients");
const VERSION: (&str, &str) = ("mcp-protocol-version", "2026-07-28");
const LIST: (&str, &str) = ("mcp-method", "tools/list");
const CALL: (&str, &str) = ("mcp-method", "tools/call");

fn post(bridge: &Bridge, headers: &[(&str, &str)], body: &Value) -> RequestBuilder {
    let request = bridge.post("/mcp").header("accept", "application/json, text/event-stream");
    headers.iter().fold(request.json(body), |request, (name, value)| request.header(*name, *value))
}

fn each_broken_rule_has_its_status(server: Server) {
    let bridge = Bridge::shared(server, &[]);
    let list = stateless("tools/list", json!({}));
    let call = stateless("tools/call", json!({"name": "export_file", "arguments": {}}));
    let future =
        serde_json::from_str(&list.to_string().replace("2026-07-28", "2099-01-01")).unwrap();
    let encoded = ("mcp-name", "=?base64?ZXhwb3J0X2ZpbGU=?=");
    for (headers, body, status, code) in [
        (&[VERSION, LIST][..], &list, 200, None),
        (&[VERSION, CALL, encoded], &call, 200, None),
        (&[], &json!({"jsonrpc": "2.0", "method": "notifications/initialized"}), 202, None),
        (&[LIST], &list, 400, Some(-32020)),
        (&[VERSION], &list, 400, Some(-32020)),
        (&[VERSION, CALL], &list, 400, Some(-32020)),
        (&[VERSION, CALL, ("mcp-name", "other")], &call, 400, Some(-32020)),
        (&[(VERSION.0, "2099-01-01"), LIST], &future, 400, Some(-32022)),
        (&[VERSION, LIST], &legacy("tools/list", &json!({})), 400, Some(-32602)),
        (
            &[VERSION, ("mcp-method", "no/such")],
            &stateless("no/such", json!({})),
            404,
            Some(-32601),
        ),
        (&[], &Value::Null, 400, Some(-32600)),
    ] {
        let response = post(bridge, headers, body).send().unwrap();
        let found = response.status().as_u16();
        let error = response.json::<Value>().unwrap_or_default()["error"]["code"].as_i64();
        assert_eq!((found, error), (status, code), "{headers:?} {body}");
    }
    for method in [Method::GET, Method::DELETE] {
        assert_eq!(bridge.anonymous(method, "/mcp").send().unwrap().status(), 405);
    }
}

fn only_allowed_origins_get_in(server: Server) {
    for (origin, status) in
        [("https://app.example", 200), ("https://app.example.test", 403), ("null", 403)]
    {
        let request = post(configured(server), &[("origin", origin)], &initialize("2025-11-25"));
        assert_eq!(request.send().unwrap().status(), status, "{origin}");
    }
}

fn command(session: &str, command: &str) -> Value {
    json!({"name": "execute_command", "arguments": {"command": command, "sessionId": session, "timeout": 200}})
}

fn streaming(request: RequestBuilder) -> Response {
    let response = request.send().unwrap();
    assert_eq!(response.headers()["content-type"], "text/event-stream");
    response
}

fn a_slow_call_streams_at_once_and_ends_with_its_connection(server: Server) {
    let bridge = Bridge::shared(server, &[]);
    let lease = bridge.lease();
    let job = Sleeper::default();
    let call = stateless("tools/call", command(&lease.id, &job.to_string()));
    let stream = streaming(post(bridge, &[VERSION, CALL, ("mcp-name", "execute_command")], &call));
    let mut comments =
        BufReader::new(stream).lines().map(Result::unwrap).filter(|line| line.starts_with(':'));
    assert!(comments.nth(1).is_some(), "a silent call must keep its stream alive");
    eventually("the job has begun", || job.is_running());
    drop(comments);
    eventually("the job has ended", || !job.is_running());
}

fn a_legacy_call_outlives_its_connection(server: Server) {
    let bridge = Bridge::shared(server, &[]);
    let lease = bridge.lease();
    let call = legacy("tools/call", &command(&lease.id, "touch begun; sleep 8; touch ended"));
    let stream = streaming(post(bridge, &[(VERSION.0, "2025-11-25")], &call));
    eventually("it has begun", || lease.sh("test -e begun")["success"] == true);
    drop(stream);
    eventually("it has ended", || lease.sh("test -e ended")["success"] == true);
}

fn node(bridge: &Bridge, script: &str, args: &[&str]) -> Finished {
    let mut node = Command::new("node");
    node.arg(format!("{CLIENTS}/{script}")).args(args);
    node.env("BRIDGE_URL", &bridge.url).env("BRIDGE_SECRET", &bridge.secret);
    Finished::run(node.env("NODE_PATH", provided("NODE_MODULES")), "")
}

fn the_typescript_sdk_can_call_a_tool(server: Server) {
    let bridge = Bridge::shared(server, &[]);
    let result = node(bridge, "sdk.cjs", &["execute_python", r#"{"code": "6 * 7"}"#]).json();
    bridge.end(result["sandboxId"].as_str().unwrap());
    assert_eq!(result["value"], "42");
}

fn the_conformance_scenarios_pass(server: Server) {
    let either = ["tools-list", "dns-rebinding-protection", "server-sse-multiple-streams"];
    let excused = format!("{CLIENTS}/not-applicable.yml");
    for (version, scenarios) in [
        ("2025-11-25", ["server-initialize", "server-session-lifecycle", "ping"]),
        ("2026-07-28", ["server-stateless", "http-header-validation", "caching"]),
    ] {
        for scenario in scenarios.into_iter().chain(either) {
            let args = [
                "--spec-version",
                version,
                "--scenario",
                scenario,
                "--expected-failures",
                &excused,
            ];
            let report = node(Bridge::shared(server, &[]), "conformance.mjs", &args);
            assert!(
                report.code == Some(0) && report.stdout.contains("SUCCESS"),
                "{scenario}: {}{}",
                report.stdout,
                report.stderr
            );
        }
    }
}
