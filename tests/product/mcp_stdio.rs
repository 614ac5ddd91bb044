//! MCP on stdio, line by line, and the schemas that hosts must accept.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{ChildStdin, ChildStdout};

use sandbridge_tests::{Bridge, Host, Machine, Process, Server, assert_mentions, plugin_flags};
use serde_json::{Value, json};

use crate::native;

/// A request of revision 2026-07-28.
pub fn stateless(method: &str, mut params: Value) -> Value {
    params["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    legacy(method, &params)
}

/// A request of an older revision.
pub fn legacy(method: &str, params: &Value) -> Value {
    json!({"jsonrpc": "2.0", "id": "an id", "method": method, "params": params})
}

pub fn initialize(version: &str) -> Value {
    let client = json!({"name": "test", "version": "1"});
    legacy(
        "initialize",
        &json!({"protocolVersion": version, "capabilities": {}, "clientInfo": client}),
    )
}

struct Wire {
    stdin: ChildStdin,
    stdout: Lines<BufReader<ChildStdout>>,
    _shim: Process,
    _machine: Machine,
}

impl Wire {
    fn open(flags: &[&str]) -> Self {
        let machine = native();
        let (shim, stdin, stdout) = Process::piped(machine.command(&["mcp"]).args(flags));
        Self { stdin, stdout: BufReader::new(stdout).lines(), _shim: shim, _machine: machine }
    }

    /// Sends a line and reads the next, which must be JSON-RPC.
    fn ask(&mut self, line: impl std::fmt::Display) -> Value {
        writeln!(self.stdin, "{line}").unwrap();
        let answer: Value = serde_json::from_str(&self.stdout.next().unwrap().unwrap()).unwrap();
        assert_eq!(answer["jsonrpc"], "2.0");
        answer
    }
}

#[test]
fn a_legacy_host_gets_its_own_version_back() {
    for (asked, answered) in [
        ("2024-11-05", "2024-11-05"),
        ("2025-03-26", "2025-03-26"),
        ("2025-06-18", "2025-06-18"),
        ("2025-11-25", "2025-11-25"),
        ("1999-01-01", "2025-11-25"),
    ] {
        let mut wire = Wire::open(&[]);
        assert_eq!(wire.ask(initialize(asked))["result"]["protocolVersion"], answered);
        writeln!(wire.stdin, r#"{{"jsonrpc":"2.0","method":"notifications/initialized"}}"#)
            .unwrap();
        assert_eq!(
            wire.ask(legacy("ping", &json!({}))),
            json!({"jsonrpc": "2.0", "id": "an id", "result": {}})
        );
    }
}

#[test]
fn a_stateless_host_gets_the_fields_that_it_needs_and_may_still_initialize() {
    let mut wire = Wire::open(&[]);
    let [discovered, listed] = ["server/discover", "tools/list"]
        .map(|method| wire.ask(stateless(method, json!({})))["result"].take());
    assert!(discovered["supportedVersions"].as_array().unwrap().contains(&json!("2026-07-28")));
    assert_eq!(discovered["_meta"]["io.modelcontextprotocol/serverInfo"]["name"], "sandbridge");
    assert!(discovered["instructions"].as_str().unwrap_or_default().len() <= 2048);
    for result in [discovered, listed] {
        assert!(
            result["resultType"] == "complete"
                && result["ttlMs"].is_u64()
                && result["cacheScope"].is_string(),
            "{result}"
        );
    }
    let noisy = json!({"name": "execute_python", "arguments": {"code": "import os; os.system('echo noise')"}});
    assert_eq!(wire.ask(stateless("tools/call", noisy))["result"]["resultType"], "complete");
    assert_eq!(wire.ask(initialize("2025-11-25"))["result"]["protocolVersion"], "2025-11-25");
}

#[test]
fn a_bad_message_gets_its_error_and_the_server_goes_on() {
    let mut wire = Wire::open(&[]);
    let request = |method, params| stateless(method, params).to_string();
    for (line, code) in [
        ("{not json".into(), -32700),
        ("[".repeat(100_000), -32700),
        ("null".into(), -32600),
        (r#"{"jsonrpc":"2.0","id":1,"method":7}"#.into(), -32600),
        (request("no/such", json!({})), -32601),
        (request("tools/call", json!({"name": "no_such_tool"})), -32602),
        (request("tools/call", json!({})), -32602),
        (request("tools/list", json!({})).replace("2026-07-28", "2099-01-01"), -32022),
    ] {
        assert_eq!(wire.ask(&line)["error"]["code"], code, "{line:.80}");
    }
    assert!(wire.ask(request("tools/list", json!({})))["result"]["tools"].is_array());
}

/// Asserts that a schema has only the plain forms that every host takes.
fn assert_plain(schema: &Value) {
    for key in ["$ref", "$defs", "anyOf", "oneOf", "allOf", "format"] {
        assert_eq!(schema.get(key), None, "{schema}");
    }
    match schema["type"].as_str().unwrap_or_else(|| panic!("no single type in {schema}")) {
        "array" => assert_plain(&schema["items"]),
        "object" => schema["properties"].as_object().unwrap().values().for_each(assert_plain),
        _ => {}
    }
}

#[test]
fn every_tool_has_its_arguments_in_a_schema_that_hosts_accept() {
    let expected = json!({
        "sandbox_exec": "code! language! persistenceMode sessionId timeoutMs",
        "execute_code": "code! interactive language! libraries persistenceMode sessionId stdin timeout wait",
        "execute_command": "command! interactive persistenceMode sessionId stdin timeout wait",
        "execute_python": "code! interactive libraries persistenceMode reset sessionId stdin timeout wait",
        "execute_javascript": "code! interactive libraries persistenceMode reset sessionId stdin timeout wait",
        "upload_files": "file_ids files paths persistenceMode sessionId",
        "export_file": "exclude file_path! persistenceMode sessionId",
        "manage_job": "cursor input jobId sessionId stop wait",
        "read_file": "column file_path! limit offset sessionId",
        "edit_file": "content file_path! new_text old_text sessionId",
        "manage_session": "action! sessionId to",
        "preview_port": "port! sessionId",
    });
    let summary = |tool: &Value| {
        let schema = &tool["inputSchema"];
        assert_plain(schema);
        assert!(
            (1..=2048).contains(&tool["description"].as_str().unwrap().len())
                && tool.get("outputSchema").is_none()
        );
        let is_required = |name: &str| {
            schema["required"].as_array().is_some_and(|names| names.contains(&json!(name)))
        };
        let names = schema["properties"].as_object().unwrap().keys();
        let mut names: Vec<_> = names
            .map(|name| format!("{name}{}", if is_required(name) { "!" } else { "" }))
            .collect();
        names.sort();
        (tool["name"].as_str().unwrap().to_owned(), names.join(" "))
    };
    let host = Host::stdio(&Bridge::shared(Server::Serve, &[]).client(), &[]);
    assert_eq!(host.tools().iter().map(summary).collect::<Value>(), expected);
    let tools = Host::stdio(&native(), &[]).tools();
    for tool in &tools {
        assert_plain(&tool["inputSchema"]);
    }
    // Every conversation pays for it.
    let size = json!(tools).to_string().len();
    assert!(size < 12_000, "{size} bytes");
}

#[test]
fn a_subset_of_the_tools_can_be_offered() {
    let mut wire = Wire::open(&["--tools", "sandbox_exec,export_file"]);
    let listed = wire.ask(stateless("tools/list", json!({})));
    let names: Vec<_> =
        listed["result"]["tools"].as_array().unwrap().iter().map(|tool| &tool["name"]).collect();
    assert_eq!(names, ["sandbox_exec", "export_file"]);
    let hidden = json!({"name": "execute_command", "arguments": {"command": "true"}});
    assert_eq!(wire.ask(stateless("tools/call", hidden))["error"]["code"], -32602);
}

#[test]
fn annotations_follow_the_settings() {
    let hints = |host: &Host, name: &str| {
        let tool = host.tools().into_iter().find(|tool| tool["name"] == name).unwrap();
        assert!(tool["title"].is_string(), "{tool}");
        ["readOnlyHint", "destructiveHint", "openWorldHint"]
            .map(|hint| tool["annotations"][hint] == true)
    };
    for (flags, destroys, reaches_out) in [
        (&[][..], false, false),
        (&["--project"], true, false),
        (&["--allow-host", "api.test"], false, true),
        (&["--allow-network"], false, true),
        (&["--backend", "host"], true, true),
    ] {
        let host = Host::stdio(&native(), flags);
        assert_eq!(hints(&host, "execute_python"), [false, destroys, reaches_out], "{flags:?}");
        assert_eq!(hints(&host, "read_file"), [true, false, false]);
    }
}

#[test]
fn a_shim_describes_its_bridges_settings() {
    let settings = [
        ("idle-timeout", "77"),
        ("keep-for", "60"),
        ("allow-host", "api.test"),
        ("no-previews", "true"),
    ];
    let bridge = Bridge::private(Server::Serve, &settings);
    let host = Host::stdio(&bridge.client(), &[]);
    assert_mentions(&host.instructions(), &["sleeps after 77", "api.test"]);
    let tools = json!(host.tools()).to_string();
    assert!(
        tools.contains(r#""openWorldHint":true"#) && !tools.contains("preview_port"),
        "{tools}"
    );
}

#[test]
fn a_tool_that_is_not_offered_is_never_mentioned() {
    let host = Host::stdio(&native(), &plugin_flags());
    let told = host.instructions() + &json!(host.tools()).to_string();
    assert!(!told.contains("sandbox_exec") && !told.contains("execute_code"), "{told}");
}

#[test]
fn the_users_own_limit_on_output_wins() {
    let host = Host::stdio(&native(), &["--max-output", "100KB"]);
    assert_eq!(
        host.call("execute_python", json!({"code": "print('x' * 90000)"})).quiet().ok().len(),
        90_001
    );
}
