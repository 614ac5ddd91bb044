//! Bad arguments get an answer that names the cause, and run nothing.

use sandbridge_tests::Session;
use serde_json::json;

use crate::SMALL;

#[test]
fn bad_arguments_are_refused_by_name() {
    let session = Session::without_wait(&[]);
    let code = "touch ran";
    for (tool, arguments, word) in [
        ("sandbox_exec", json!({"language": "shell"}), "code"),
        ("sandbox_exec", json!({"code": code}), "language"),
        ("sandbox_exec", json!({"code": 7, "language": "shell"}), "code"),
        ("sandbox_exec", json!({"code": null, "language": "shell"}), "code"),
        ("sandbox_exec", json!({"code": code, "language": "Shell"}), "shell"),
        ("sandbox_exec", json!({"code": code, "language": "go"}), "language"),
        (
            "sandbox_exec",
            json!({"code": code, "language": "shell", "persistenceMode": "forever"}),
            "persistenceMode",
        ),
        ("sandbox_exec", json!({"code": code, "language": "shell", "timeoutMs": 999}), "timeoutMs"),
        ("execute_code", json!({"code": "1", "language": "ruby"}), "javascript"),
        ("execute_code", json!({"code": "1", "language": "python", "libraries": [1]}), "libraries"),
        ("execute_command", json!({}), "command"),
        ("execute_command", json!({"command": ["touch", "ran"]}), "command"),
        ("execute_command", json!({"command": code, "timeout": 0}), "timeout"),
        ("execute_command", json!({"command": code, "timeout": -1}), "timeout"),
        ("execute_command", json!({"command": code, "timeout": "soon"}), "timeout"),
        ("execute_command", json!({"command": code, "timeout": 301}), "max-timeout"),
        ("execute_command", json!({"command": code, "timeout": 1e300}), "timeout"),
        ("execute_python", json!({"code": "1", "reset": "perhaps"}), "reset"),
        ("execute_javascript", json!({"code": {}}), "code"),
        ("upload_files", json!({"files": [{"name": "a"}]}), "content"),
        (
            "upload_files",
            json!({"files": [{"name": "a", "content": "", "encoding": "hex"}]}),
            "base64",
        ),
        (
            "upload_files",
            json!({"files": [{"name": "a", "content": "%", "encoding": "base64"}]}),
            "base64",
        ),
        ("export_file", json!({}), "file_path"),
    ] {
        println!("{tool} {arguments}");
        session.call(tool, arguments).refused(&[word]);
    }
    session
        .host
        .call("execute_command", json!({"command": code, "sessionId": {}}))
        .refused(&["sessionId"]);
    assert_eq!(session.sh("find . -type f").ok(), "");
}

#[test]
fn stringified_arguments_and_unknown_keys_are_accepted() {
    let session = Session::start();
    let arguments =
        json!({"code": "print(1)", "language": "python", "libraries": "[]", "timeout": "25"});
    assert_eq!(session.call("execute_code", arguments).ok(), "1\n");
    let arguments = json!({"code": "echo 1", "language": "shell", "colour": "red"});
    assert_eq!(session.call("sandbox_exec", arguments).ok(), "1\n");
}

#[test]
fn code_may_be_as_large_as_the_limit_and_no_larger() {
    for (session, limit) in [(Session::start(), 1 << 20), (Session::with(SMALL), 4096)] {
        // Control characters take six bytes each in JSON, which must not count against the code.
        let code = |size: usize| format!("echo ran #{}", "\u{1}".repeat(size - 10));
        assert_eq!(session.sh(&code(limit)).ok(), "ran\n");
        session.sh(&code(limit + 1)).refused(&["max-code-size"]);
        session.assert_alive();
    }
}

#[test]
fn a_misspelt_argument_is_pointed_out() {
    let arguments = json!({"command": "true", "session_id": "mine"});
    Session::start().call("execute_command", arguments).noticed("hint", &["session_id"]).ok();
}
