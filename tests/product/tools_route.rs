//! `POST /v1/tools/NAME`, its description, and what every result over HTTP says of its session.

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Method;
use reqwest::blocking::RequestBuilder;
use sandbridge_tests::{Bridge, Finished, Host, Server, assert_mentions, picture, unique};
use serde_json::{Value, json};

use crate::configured;
use crate::mcp_stdio::legacy;
use crate::team::User;

on_both_servers!(
    the_examples_run,
    a_result_or_a_refusal_has_its_status,
    the_document_has_the_tools_that_mcp_has,
    a_host_that_forgets_its_session_can_find_its_sandbox_again,
    a_batch_gets_each_of_its_replies,
    an_unknown_field_of_exec_is_pointed_out,
);

fn the_examples_run(server: Server) {
    let user = User::of(configured(server));
    for (program, file) in [("python3", "call.py"), ("node", "call.mts")] {
        let file = format!("{}/../examples/{file}", env!("CARGO_MANIFEST_DIR"));
        assert_eq!(
            Finished::run(user.bridge.client().program(program).arg(&file), "").ok(),
            "50.5\n"
        );
    }
}

fn a_result_or_a_refusal_has_its_status(server: Server) {
    let user = User::of(configured(server));
    let gif = BASE64_STANDARD.encode(picture("gif", 2, 2));
    let drawing =
        json!({"command": format!("echo {gif} | base64 -d > a.gif; exit 3"), "sessionId": "a"});
    for (tool, arguments, status, pointer, expected) in [
        ("execute_command", drawing, 200, "/exitCode", json!(3)),
        (
            "read_file",
            json!({"file_path": "a.gif", "sessionId": "a"}),
            200,
            "/images/0/mimeType",
            json!("image/gif"),
        ),
        ("read_file", json!({"file_path": "b", "sessionId": "a"}), 404, "/sessionId", json!("a")),
        ("read_file", json!({"file_path": "b", "sessionId": "b"}), 404, "/newSession", json!(true)),
        (
            "edit_file",
            json!({"file_path": "b", "content": vec![0; 200_000]}),
            400,
            "/kind",
            json!("invalid"),
        ),
        ("read_file", json!([]), 400, "/kind", json!("invalid")),
        ("manage_session", json!({"action": "list"}), 200, "/sessionId", Value::Null),
        ("no_such_tool", json!({}), 404, "/kind", json!("not_found")),
    ] {
        let (found, result) = user.bridge.tool(tool, &arguments);
        assert_eq!(
            (found, result.pointer(pointer).unwrap_or_default()),
            (status, &expected),
            "{result}"
        );
    }
}

fn the_document_has_the_tools_that_mcp_has(server: Server) {
    let bridge = Bridge::shared(server, &[]);
    let document: Value =
        bridge.anonymous(Method::GET, "/v1/openapi.json").send().unwrap().json().unwrap();
    let list = |request: RequestBuilder| -> Value {
        request.json(&legacy("tools/list", &json!({}))).send().unwrap().json().unwrap()
    };
    let required = &list(bridge.post("/mcp"))["result"]["tools"][3]["inputSchema"]["required"];
    assert_eq!(*required, json!(["code", "sessionId"]), "there is no default session");
    let listing = list(bridge.post("/mcp").header("mcp-session-id", "any"));
    let tools = listing["result"]["tools"].as_array().unwrap();
    assert_eq!(tools.len(), Host::through(bridge).tools().len());
    for tool in tools {
        let operation =
            &document["paths"][format!("/v1/tools/{}", tool["name"].as_str().unwrap())]["post"];
        assert_eq!(
            operation["requestBody"]["content"]["application/json"]["schema"],
            tool["inputSchema"]
        );
    }
    for (path, item) in document["paths"].as_object().unwrap() {
        for (method, operation) in
            item.as_object().unwrap().iter().filter(|(key, _)| *key != "parameters")
        {
            let request = bridge
                .anonymous(method.to_uppercase().parse().unwrap(), &path.replace(['{', '}'], ""));
            let response = request.header("mcp-session-id", "a").send().unwrap();
            assert!(response.headers().contains_key("x-request-id"), "{method} {path} is no route");
            assert_eq!(
                response.status() == 401,
                operation["security"].is_null(),
                "{method} {path}"
            );
        }
    }
}

/// The result objects in a stream of replies.
fn results(stream: &str) -> Vec<Value> {
    let messages = stream
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line.strip_prefix("data:")?).ok());
    messages
        .filter_map(|message| {
            serde_json::from_str(message["result"]["content"][0]["text"].as_str()?).ok()
        })
        .collect()
}

fn a_host_that_forgets_its_session_can_find_its_sandbox_again(server: Server) {
    let user = User::of(configured(server));
    let turn = |arguments: Value| {
        let call = legacy("tools/call", &json!({"name": "execute_python", "arguments": arguments}));
        results(
            &user
                .bridge
                .post("/mcp")
                .header("mcp-session-id", unique())
                .json(&call)
                .send()
                .unwrap()
                .text()
                .unwrap(),
        )
        .remove(0)
    };
    let first = turn(json!({"code": "x = 42"}));
    let id = first["sessionId"].as_str().unwrap();
    assert_eq!(
        (&first["newSession"], &first["notices"][0]["kind"]),
        (&json!(true), &json!("new_session"))
    );
    assert_mentions(&first["notices"][0].to_string(), &[id]);

    let second = turn(json!({"code": "x", "sessionId": id}));
    assert_eq!(
        json!([second["value"], second["sessionId"], second["newSession"], second["notices"]]),
        json!(["42", id, null, null])
    );
    assert_eq!(turn(json!({"code": "x"}))["success"], false);
    let mistaken = turn(json!({"code": "x", "sessionId": first["sandboxId"]}));
    assert_mentions(
        mistaken["notices"][0]["message"].as_str().unwrap(),
        &["sandboxId", &format!("\"sessionId\": \"{id}\"")],
    );
}

fn a_batch_gets_each_of_its_replies(server: Server) {
    let user = User::of(configured(server));
    let send = |version, batch: &Value| {
        user.bridge.post("/mcp").header("mcp-protocol-version", version).json(batch).send().unwrap()
    };
    let cell = |code| {
        legacy(
            "tools/call",
            &json!({"name": "execute_python", "arguments": {"code": code, "sessionId": "a"}}),
        )
    };
    let ping = legacy("ping", &json!({}));
    let notification = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
    let replies: Value = send("2025-03-26", &json!([ping, notification, 1])).json().unwrap();
    assert_eq!(
        json!([replies[0]["result"], replies[1]["error"]["code"], replies[2]]),
        json!([{}, -32600, null])
    );
    assert_eq!(send("2025-03-26", &json!([notification])).status(), 202);
    let stream = send("2025-03-26", &json!([cell("x = 41"), cell("x + 1")])).text().unwrap();
    assert_eq!(
        results(&stream).iter().filter(|result| result["value"] == "42").count(),
        1,
        "{stream}"
    );
    for (version, batch) in [("2025-06-18", json!([ping])), ("2025-03-26", json!([]))] {
        assert_eq!(send(version, &batch).status(), 400);
    }
}

fn an_unknown_field_of_exec_is_pointed_out(server: Server) {
    let lease = Bridge::shared(server, &[]).lease();
    let mut body = lease.body("echo ran");
    body["libraries"] = json!(["pandas"]);
    let result = Bridge::shared(server, &[]).exec(&body);
    assert_eq!(
        [&result["stdout"], &result["stderr"], &result["sessionId"]],
        ["ran\n", "", &lease.id]
    );
    assert_mentions(&result["notices"].to_string(), &["libraries", "/v1/tools/execute_code"]);
}
