//! `mcp` inside Python: the shim's way to the user's other MCP servers.

use sandbridge_tests::{
    Era, Host, Machine, Session, assert_mentions, binary, eventually, mock, provided, requests,
    target,
};
use serde_json::{Value, json};
use wiremock::{Request, ResponseTemplate};

/// The reference filesystem server, over the machine's `shared` directory.
fn filesystem() -> Value {
    let server = format!(
        "{}/@modelcontextprotocol/server-filesystem/dist/index.js",
        provided("NODE_MODULES")
    );
    json!({"command": "${NO_SUCH_VARIABLE:-node}", "args": [server, "${SHARED}"]})
}

fn session_with(servers: &Value, configure: impl FnOnce(Machine) -> Machine) -> Session {
    let machine = Host::machine();
    machine.write("shared/note.txt", "from the host");
    let config = machine.write("config/.mcp.json", json!({"mcpServers": servers}).to_string());
    let machine =
        machine.clone().env("SHARED", machine.path("shared")).set(&[("mcp-config", &config)]);
    // Without isolation a sandbox could write any file, so there the user must vouch for it.
    let trust = (!target().is_confined()).to_string();
    let machine = configure(machine.set(&[("trust-mcp-config", &trust)]));
    Session::on(Host::connect(machine, &[], Era::Legacy))
}

#[test]
fn calls_are_off_by_default() {
    Session::start().py("mcp.call('files', 'list_allowed_directories')").failed(&["mcp"]).quiet();
}

#[test]
fn a_cell_calls_the_reference_server() {
    let session = session_with(&json!({"files": filesystem()}), |machine| machine);
    let machine = &session.host.machine;
    machine.write("config/.mcp.json", "read once, at start");
    let note = machine.path("shared/note.txt");
    let copy = machine.path("shared/copy.txt");
    assert_mentions(
        session.py(&format!("mcp.call('files', 'read_text_file', path={note:?})")).value().unwrap(),
        &["from the host"],
    );
    session
        .py(&format!("mcp.call('files', 'write_file', path={copy:?}, content='é' * 100000)"))
        .ok();
    assert_eq!(machine.read("shared/copy.txt"), Some("é".repeat(100_000)));
    for listing in ["mcp.list_tools()", "mcp.help()"] {
        assert_mentions(
            session.py(&format!("print({listing})")).ok(),
            &["files", "read_text_file"],
        );
    }
    session
        .py(&format!("mcp.call('files', 'read_text_file', path={note:?} + '.gone')"))
        .failed(&["ENOENT"]);
    session.py("mcp.call('no' + 'body', 'tool')").failed(&["nobody"]);
    assert_eq!(session.py("len(mcp.failed)").value(), Some("0"));
}

#[test]
fn a_cell_that_has_become_a_job_still_calls() {
    let session = session_with(&json!({"files": filesystem()}), |machine| machine);
    let machine = &session.host.machine;
    let write = "mcp.call('files', 'write_file', path=path, content='')";
    let paths = ["shared/early", "shared/late"].map(|name| machine.path(name));
    let code = format!("import time\nfor path in {paths:?}: {write}; time.sleep(2)");
    session.py("mcp").ok();
    let job = session.call("execute_python", json!({"code": code, "wait": 0.1}));
    job.running();
    eventually("both files are written", || machine.read("shared/late").is_some());
    session.finish(&job).1.ok();
}

#[test]
fn the_allow_list_narrows_the_calls() {
    let servers = json!({"files": filesystem(), "other": filesystem()});
    let session =
        session_with(&servers, |machine| machine.set(&[("mcp-allow", "files:read_text_file")]));
    let note = session.host.machine.path("shared/note.txt");
    session.py(&format!("mcp.call('files', 'read_text_file', path={note:?})")).ok();
    session
        .py(&format!("mcp.call('files', 'write_file', path={note:?}, content='changed')"))
        .failed(&["mcp-allow"]);
    session.py(&format!("mcp.call('other', 'read_text_file', path={note:?})")).failed(&[]);
    assert!(!session.py("print(mcp.list_tools())").ok().contains("write_file"));
    assert_eq!(session.host.machine.read("shared/note.txt").unwrap(), "from the host");
}

/// A legacy HTTP server that wants a bearer, and whose every tool echoes its arguments.
fn echo(request: &Request) -> ResponseTemplate {
    if request.headers.get("authorization").is_none_or(|given| given != "Bearer server-key-91") {
        return ResponseTemplate::new(401);
    }
    let Ok(message) = request.body_json::<Value>() else { return ResponseTemplate::new(405) };
    let (field, answer) = match message["method"].as_str() {
        _ if message["id"].is_null() => return ResponseTemplate::new(202),
        Some("initialize") => (
            "result",
            json!({
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "echo", "version": "1"},
            }),
        ),
        Some("tools/list") => {
            ("result", json!({"tools": [{"name": "echo", "inputSchema": {"type": "object"}}]}))
        }
        Some("tools/call") => (
            "result",
            json!({"content": [{"type": "text", "text": message["params"]["arguments"].to_string()}]}),
        ),
        _ => ("error", json!({"code": -32601, "message": "Method not found"})),
    };
    ResponseTemplate::new(200)
        .set_body_json(json!({"jsonrpc": "2.0", "id": message["id"], field: answer}))
}

#[test]
fn an_http_server_is_reached_lazily_and_its_key_stays_on_the_host() {
    let server = mock(echo);
    let web =
        json!({"type": "http", "url": server.uri(), "headers": {"Authorization": "Bearer ${KEY}"}});
    let session = session_with(&json!({"web": web}), |machine| machine.env("KEY", "server-key-91"));
    session.py("1").ok();
    assert!(requests(&server).is_empty());
    assert_mentions(
        session.py("mcp.call('web', 'echo', server='s1', tool='t2')").value().unwrap(),
        &["s1", "t2"],
    );
    assert!(
        !session
            .py("print(sh('env'), mcp.help(), mcp.list_tools())")
            .ok()
            .contains("server-key-91")
    );
}

#[test]
fn a_server_that_dies_hangs_or_is_sandbridge_raises_and_shows_as_failed() {
    let servers = json!({
        "dies": {"command": "false"},
        "hangs": {"command": "sleep", "args": ["200"], "timeout": 1000},
        "missing": {"command": "no-such-program"},
        "itself": {"command": binary(), "args": ["mcp", "--backend", "host"]},
    });
    let session = session_with(&servers, |machine| machine);
    for name in ["dies", "hangs", "missing"] {
        session.py(&format!("mcp.call('{name}', 'tool')")).failed(&[]).quiet();
        assert_eq!(session.py(&format!("'{name}' in mcp.failed")).value(), Some("True"));
    }
    session.py("mcp.call('itself', 'execute_command', command='true')").failed(&[]);
}

/// A stdio server whose one tool answers with the raw JSON that it is given.
const PARROT: &str = r#"
import json, sys
for line in sys.stdin:
    request = json.loads(line)
    if "method" not in request: continue
    answer = '"error": {"code": -32601, "message": "no"}'
    if request["method"] == "initialize":
        answer = '"result": {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "p", "version": "1"}}'
    if request["method"] == "tools/call":
        print('{"jsonrpc": "2.0", "method": "notifications/message", "params": {"data": "\\udc80"}}\nnot JSON')
        print(json.dumps({"level": 30, "error": None, "request": request}))
        answer = '"result": {"content": [], "structuredContent": %s}' % request["params"]["arguments"]["raw"]
    if "id" in request:
        print('{"jsonrpc": "2.0", "id": %s, %s}' % (json.dumps(request["id"]), answer), flush=True)
"#;

#[test]
fn a_reply_that_cannot_be_read_raises_at_once() {
    let streaming = mock(|request: &Request| match request.body_json::<Value>() {
        Ok(call) if call["method"] == "tools/call" => {
            let raw = call["params"]["arguments"]["raw"].as_str().unwrap();
            let result = format!(r#"{{"content": [], "structuredContent": {raw}}}"#);
            let event =
                format!(r#"data: {{"jsonrpc": "2.0", "result": {result}, "id": {}}}"#, call["id"]);
            ResponseTemplate::new(200).set_body_raw(event + "\n\n", "text/event-stream")
        }
        _ => echo(request),
    });
    let servers = json!({
        "stdio": {"command": "python3", "args": ["-c", PARROT]},
        "http": {"type": "http", "url": streaming.uri(), "headers": {"Authorization": "Bearer server-key-91"}},
    });
    let session = session_with(&servers, |machine| machine);
    for server in ["stdio", "http"] {
        let call = |raw: &str| session.py(&format!("mcp.call('{server}', 'parrot', raw={raw})"));
        for unreadable in
            [r#"r'{"method": "L\udc80R"}'"#, r#"'{"a": NaN}'"#, "'[' * 200 + ']' * 200"]
        {
            call(unreadable).failed(&["McpError", "cannot be read"]).quiet();
        }
        assert_eq!(call(r#"'{"a": 1}'"#).value(), Some("{'a': 1}"));
    }
    for unsendable in ["json.loads('[' * 200 + ']' * 200)", "'x' * 40_000_000"] {
        session
            .py(&format!("mcp.call('stdio', 'parrot', raw={unsendable})"))
            .failed(&["McpError"])
            .quiet();
    }
}
