//! Session ids and persistence modes decide who shares a workspace.

use sandbridge_protocol::Backend;
use sandbridge_tests::{Era, Host, Reply, Session, target, unique};
use serde_json::json;

use crate::AWAIT_GO;

fn exec_in(session: &Session, mode: &str, code: &str) -> Reply {
    session
        .call("sandbox_exec", json!({"language": "shell", "code": code, "persistenceMode": mode}))
}

#[test]
fn an_ephemeral_run_sees_nothing_and_leaves_nothing() {
    let session = Session::start();
    exec_in(&session, "session", "touch kept").ok();
    let runs = [(); 2].map(|()| exec_in(&session, "ephemeral", "ls -A; touch lost"));
    for run in &runs {
        assert_eq!(run.ok(), "");
        let uuid = run.text("sandboxId").strip_prefix("ephemeral-").unwrap();
        assert_eq!(uuid.split('-').map(str::len).collect::<Vec<_>>(), [8, 4, 4, 4, 12]);
    }
    assert_ne!(runs[0]["sandboxId"], runs[1]["sandboxId"]);
    assert_eq!(session.sh("ls -A").ok(), "kept\n");
}

#[test]
fn the_persistent_workspace_is_one_for_all_and_the_file_tools_reach_it() {
    let one = Session::start();
    let name = unique();
    let other = one.neighbour();
    let files = json!([{"name": name, "content": "uploaded "}]);
    one.call("upload_files", json!({"files": files, "persistenceMode": "persistent"})).ok();
    let reply = exec_in(&other, "persistent", &format!("printf changed >> files/{name}"));
    assert_eq!((reply.ok(), reply.text("sandboxId")), ("", "clawql-persistent"));
    let export = json!({"file_path": format!("files/{name}"), "persistenceMode": "persistent"});
    assert_eq!(one.call("export_file", export).download(), b"uploaded changed");
    assert_eq!(one.sh("ls -A").ok(), "");
}

#[test]
fn any_text_is_an_id_and_distinct_ids_never_share() {
    let host = Host::start(&[]);
    let base = unique();
    let ids = [
        base.clone(),
        base.to_uppercase(),
        format!("../x/../{base}"),
        format!("x/../{base}"),
        format!("-{base}:ro,a=$(id) 'é'\n%2F\"🦀-"),
        format!("{base:a<255}1"),
        format!("{base:a<255}2"),
    ];
    for id in &ids {
        let reply =
            host.call("execute_command", json!({"command": "ls -A; touch mine", "sessionId": id}));
        assert_eq!((reply.ok(), reply.text("sandboxId")), ("", &*format!("session-{id}")));
    }
    let padded = json!({"command": "ls -A", "sessionId": format!("  {base}\t")});
    assert_eq!(host.call("execute_command", padded).ok(), "mine\n");
    let long = json!({"command": "true", "sessionId": "é".repeat(129)});
    host.call("execute_command", long).refused(&["sessionId", "256"]);
}

#[test]
fn hosts_that_give_no_id_keep_their_own_sandbox_and_never_meet() {
    let hosts = [(); 2].map(|()| Host::connect(Host::machine(), &[], Era::Legacy));
    let sh = |host: &Host, command: &str| host.call("execute_command", json!({"command": command}));
    let first = sh(&hosts[0], "touch mine");
    assert_ne!(first.text("sandboxId"), "session-default");
    assert_eq!(sh(&hosts[1], "ls -A").ok(), "");
    assert_eq!(sh(&hosts[0], "ls -A").ok(), "mine\n");
    let blank = hosts[0].call("execute_command", json!({"command": "ls -A", "sessionId": " "}));
    assert_eq!(blank.ok(), "mine\n");
}

#[test]
fn a_stateless_http_call_without_an_id_is_given_one_to_reuse() {
    let host = Host::start(&[]);
    let first = host.call("execute_command", json!({"command": "touch mine"}));
    let id = first.text("sandboxId").strip_prefix("session-").unwrap();
    first.noticed("new_session", &["sessionId", id]);
    assert_eq!(host.call("execute_command", json!({"command": "ls -A"})).ok(), "");
    let again = host.call("execute_command", json!({"command": "ls -A", "sessionId": id}));
    assert_eq!(again.quiet().ok(), "mine\n");
}

#[test]
fn sessions_run_at_the_same_time() {
    let host = Host::start(&[]);
    let sessions = [(); 4].map(|()| Session::on(host.clone()));
    let begin = |(n, session)| {
        let code = format!("import os; print('waiting'); os.system({AWAIT_GO:?}); print({n})");
        Session::begin(session, "execute_python", json!({"code": code}))
    };
    let runs: Vec<_> = sessions.iter().enumerate().map(begin).collect();
    // None can end before all four have begun.
    let runs: Vec<_> = runs.into_iter().map(|run| run.showing("waiting")).collect();
    for (n, run) in runs.into_iter().enumerate() {
        sessions[n].sh("touch go").ok();
        assert_eq!(run.reply().ok(), format!("waiting\n{n}\n"));
    }
}

#[test]
fn a_new_sandbox_on_bubblewrap_is_a_fork_of_its_template() {
    let arguments =
        json!({"command": "test -d /sandbridge/sources", "persistenceMode": "ephemeral"});
    let reply = Session::start().call("execute_command", arguments);
    assert_eq!(reply["success"], target().backend == Backend::Bubblewrap, "{reply}");
}
