//! `POST /exec` answers as ClawQL's bridge does; `/files` and `/health` stand beside it.

use reqwest::Method;
use reqwest::blocking::RequestBuilder;
use sandbridge_tests::{Bridge, Server, assert_mentions, eventually};
use serde_json::{Value, json};

use crate::configured;

on_both_servers!(
    checks_come_in_clawqls_order_with_its_words,
    what_crashed_the_original_gets_a_clear_answer,
    a_snippet_that_ran_is_a_200_in_each_mode,
    old_clients_see_notices_in_stderr,
    files_are_stored_within_the_limit,
);

/// The status, content type and body of the answer.
fn answer(request: RequestBuilder) -> (u16, String, String) {
    let response = request.send().unwrap();
    let content_type = response.headers()["content-type"].to_str().unwrap().into();
    (response.status().as_u16(), content_type, response.text().unwrap())
}

fn error(status: u16, message: &str) -> (u16, String, String) {
    (status, "application/json".into(), json!({"error": message}).to_string())
}

fn checks_come_in_clawqls_order_with_its_words(server: Server) {
    let bridge = Bridge::shared(server, &[]);
    for (method, path, status, text) in [
        (Method::POST, "/", 404, "Not found"),
        (Method::POST, "/exec/", 404, "Not found"),
        (Method::GET, "/Exec", 404, "Not found"),
        (Method::GET, "/exec", 405, "Method not allowed"),
        (Method::OPTIONS, "/exec", 405, "Method not allowed"),
        (Method::PUT, "/exec?x=1", 405, "Method not allowed"),
    ] {
        let expected = (status, "text/plain;charset=UTF-8".into(), text.into());
        assert_eq!(answer(bridge.anonymous(method, path)), expected, "{path}");
    }

    let secret = &bridge.secret;
    let anonymous = |path| bridge.anonymous(Method::POST, path).body("{");
    for path in ["/exec", "/files?name=a", "/mcp", "/v1/calls"] {
        assert_eq!(answer(anonymous(path)), error(401, "Unauthorized"), "{path}");
    }
    for header in [
        "Bearer",
        secret,
        &format!("Bearer  {secret}"),
        &format!("Bearer {secret}x"),
        &format!("Bearer {}", &secret[1..]),
    ] {
        assert_eq!(
            answer(anonymous("/exec").header("authorization", header)),
            error(401, "Unauthorized")
        );
    }

    for (body, message) in [
        ("", "Invalid JSON"),
        ("{", "Invalid JSON"),
        ("{}", "Missing code"),
        ("[]", "Missing code"),
        (r#"{"code": "", "language": "ruby"}"#, "Missing code"),
        (r#"{"code": 7}"#, "Missing code"),
        (r#"{"code": "1", "language": "Python", "persistenceMode": "x"}"#, "Invalid language"),
        (r#"{"code": "1", "language": "go"}"#, "Invalid language"),
        (r#"{"code": "1", "language": 7}"#, "Invalid language"),
        (r#"{"code": "1", "persistenceMode": "Session"}"#, "Invalid persistenceMode"),
    ] {
        assert_eq!(answer(bridge.post("/exec?ignored").body(body)), error(400, message), "{body}");
    }
    let healthy = (200, "application/json".into(), r#"{"status":"ok"}"#.into());
    assert_eq!(answer(bridge.anonymous(Method::GET, "/health")), healthy);
}

fn what_crashed_the_original_gets_a_clear_answer(server: Server) {
    for (body, status, word) in [
        (Value::Null, 400, "code"),
        (json!({"code": "1", "sessionId": 7}), 400, "sessionId"),
        (json!({"code": "1", "sessionId": "x".repeat(257)}), 400, "sessionId"),
        (json!({"code": "1", "timeoutMs": "soon"}), 400, "timeoutMs"),
        (json!({"code": "#".repeat((1 << 20) + 1)}), 413, "max-code-size"),
    ] {
        let response = Bridge::shared(server, &[]).post("/exec").json(&body).send().unwrap();
        assert_eq!(response.status(), status, "{word}");
        assert_mentions(response.json::<Value>().unwrap()["error"].as_str().unwrap(), &[word]);
    }
}

fn a_snippet_that_ran_is_a_200_in_each_mode(server: Server) {
    let bridge = Bridge::shared(server, &[]);
    let lease = bridge.lease();
    let code = "import sys; print('out'); sys.exit('err')";
    for (mut body, sandbox) in [
        (
            json!({"language": null, "sessionId": null, "persistenceMode": null, "extra": 1}),
            "session-default",
        ),
        (json!({"sessionId": "  "}), "session-default"),
        (json!({"sessionId": format!(" {} ", lease.id), "timeoutMs": 1_u64 << 50}), &lease.sandbox),
        (json!({"sessionId": 7, "persistenceMode": "persistent"}), "clawql-persistent"),
    ] {
        body["code"] = json!(code);
        bridge.exec(&body); // Takes the notice, if another test has ended this shared sandbox.
        let result = bridge.exec(&body);
        let fields =
            ["stdout", "stderr", "exitCode", "success", "sandboxId"].map(|field| &result[field]);
        assert_eq!(json!(fields), json!(["out\n", "err\n", 1, false, sandbox]));
    }
    bridge.end("session-default");
    bridge.end("clawql-persistent");

    let result = bridge.exec(&json!({"code": " ", "persistenceMode": "ephemeral"}));
    let sandbox = result["sandboxId"].as_str().unwrap().to_owned();
    assert!(result["success"] == true && sandbox.starts_with("ephemeral-"), "{result}");
    eventually("it is destroyed", || !bridge.sandboxes().contains(&sandbox));
}

fn old_clients_see_notices_in_stderr(server: Server) {
    let bridge = Bridge::shared(server, &[]);
    let lease = bridge.lease();
    let mut body = lease.body("echo so far >&2; sleep 100");
    body["timeoutMs"] = json!(1000);
    let result = bridge.exec(&body);
    let stderr = result["stderr"].as_str().unwrap();
    let notice = &result["notices"][0];
    assert_eq!(json!([notice["kind"], result["exitCode"]]), json!(["timeout", -1]));
    assert!(
        stderr.starts_with("so far\n") && stderr.contains(notice["message"].as_str().unwrap()),
        "{result}"
    );
}

fn files_are_stored_within_the_limit(server: Server) {
    let bridge = configured(server);
    assert_ne!(bridge.store("same", vec![0; 1_000_000]), bridge.store("same", ""));
    for (path, size, status, word) in [
        ("/files", 1, 400, "name"),
        ("/files?name=..%2Fup", 1, 400, "name"),
        ("/files?name=big", 1_000_001, 413, "max-file-size"),
    ] {
        let (found, _, text) = answer(bridge.post(path).body(vec![0; size]));
        assert_eq!(found, status, "{path}");
        assert_mentions(&text, &[word]);
    }
}
