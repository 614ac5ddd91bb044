//! Two users and the operator on one bridge, with the same names for everything.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::thread;

use reqwest::Method;
use reqwest::blocking::RequestBuilder;
use sandbridge_tests::{
    Bridge, Machine, Server, Sleeper, assert_mentions, eventually, http, pause, unique, walk,
};
use serde_json::{Value, json};

use crate::mcp_stdio::legacy;

on_both_servers!(
    each_has_their_own_sessions_files_and_keys,
    nobody_can_cancel_or_end_anothers_work,
    only_the_operator_manages_tokens_and_sees_everybody,
    revoking_ends_a_users_sandboxes_and_links,
    a_name_that_is_given_out_again_is_a_new_user,
    rotating_keeps_the_data_and_ends_all_that_the_old_token_began,
    each_has_their_own_limits,
    forgotten_sandboxes_do_not_lock_a_user_out,
    tokens_are_hashed_and_outlast_a_restart_and_a_rotation,
);

/// A link that downloads `file` from the session `work`, and one that uploads to it.
fn links(bridge: &Bridge) -> [String; 2] {
    let export = tool(bridge, "export_file", &json!({"sessionId": "work", "file_path": "file"}));
    let upload = tool(bridge, "upload_files", &json!({"sessionId": "work"}));
    [export, upload].map(|result| result["url"].as_str().unwrap().to_owned())
}

fn limited(server: Server) -> &'static Bridge {
    Bridge::shared(
        server,
        &[("max-user-sandboxes", "3"), ("max-stored-size", "1MB"), ("keep-for", "600")],
    )
}

/// Revoking it at the end frees its sandboxes.
pub struct User {
    pub name: String,
    pub bridge: Bridge,
    operator: &'static Bridge,
}

impl User {
    pub fn of(operator: &'static Bridge) -> Self {
        let name = unique();
        Self { bridge: operator.user(&name), name, operator }
    }

    pub fn revoke(&self) -> sandbridge_tests::Finished {
        self.operator.client().sandbridge(&["tokens", "revoke", &self.name])
    }
}

impl Drop for User {
    fn drop(&mut self) {
        self.revoke();
    }
}

fn status(request: RequestBuilder) -> u16 {
    request.send().unwrap().status().as_u16()
}

#[track_caller]
fn tool(bridge: &Bridge, name: &str, arguments: &Value) -> Value {
    let (status, result) = bridge.tool(name, arguments);
    assert_eq!(status, 200, "{result}");
    result
}

#[track_caller]
fn sh(bridge: &Bridge, session: &str, command: &str) -> Value {
    tool(bridge, "execute_command", &json!({"command": command, "sessionId": session}))
}

fn listed(bridge: &Bridge) -> Vec<Value> {
    bridge.get("/v1/sessions").send().unwrap().json().unwrap()
}

fn each_has_their_own_sessions_files_and_keys(server: Server) {
    let operator = limited(server);
    let ann = User::of(operator);
    let ben = User::of(operator);
    let lease = operator.lease();
    let everybody = [operator, &ann.bridge, &ben.bridge];
    let session = &*lease.id;
    for (index, bridge) in everybody.into_iter().enumerate() {
        let first = bridge
            .post("/exec")
            .header("idempotency-key", session)
            .json(&lease.body(&format!("ls; echo {index} > mine")));
        let first: Value = first.send().unwrap().json().unwrap();
        assert_eq!((&first["stdout"], &first["newSession"]), (&json!(""), &json!(true)), "{first}");
        let lasting = json!({"code": format!("echo {index} >> {session}; cat {session}"), "language": "shell", "persistenceMode": "persistent"});
        assert_eq!(bridge.exec(&lasting)["stdout"], format!("{index}\n"));
        bridge.end("clawql-persistent");
    }
    let id = ann.bridge.store("anns.txt", "hers");
    let upload = json!({"file_ids": [id], "sessionId": session});
    for other in [operator, &ben.bridge] {
        assert_eq!(other.tool("upload_files", &upload).0, 404);
        assert_eq!(
            status(
                other
                    .anonymous(Method::DELETE, &format!("/v1/files/{id}"))
                    .bearer_auth(&other.secret)
            ),
            200
        );
    }
    tool(&ann.bridge, "upload_files", &upload);
    let link = tool(&ann.bridge, "upload_files", &json!({"sessionId": session}))["url"].take();
    assert_eq!(status(http().put(format!("{}linked.txt", link.as_str().unwrap())).body("x")), 200);
    tool(
        &ann.bridge,
        "manage_session",
        &json!({"action": "fork", "sessionId": session, "to": "copy"}),
    );
    assert_eq!(sh(&ann.bridge, "copy", "cat mine")["stdout"], "1\n");

    for (index, bridge) in everybody.into_iter().enumerate() {
        let files = if index == 1 { "anns.txt\nlinked.txt\n" } else { "" };
        assert_eq!(
            sh(bridge, session, "cat mine; ls files")["stdout"],
            format!("{index}\n{files}")
        );
        let lasting = json!({"code": format!("cat {session}"), "language": "shell", "persistenceMode": "persistent"});
        assert_eq!(bridge.exec(&lasting)["stdout"], format!("{index}\n"));
        assert_eq!(
            status(
                bridge.post("/exec").header("idempotency-key", session).json(&lease.body("true"))
            ),
            409
        );
        let named =
            tool(bridge, "manage_session", &json!({"action": "list"}))["sessions"].to_string();
        assert_eq!(
            (named.matches(session).count(), named.contains("copy")),
            (1, index == 1),
            "{named}"
        );
    }
    let posing = format!("@{}/{}", ann.name, lease.sandbox);
    let call = json!({"id": "00000000-0000-4000-8000-000000000000", "sandbox": lease.sandbox, "user": ann.name,
        "action": {"readFile": {"path": "mine"}}});
    assert!(
        ben.bridge
            .post("/v1/calls")
            .json(&call)
            .send()
            .unwrap()
            .text()
            .unwrap()
            .contains(r#""content":"2\n""#)
    );
    assert_eq!(sh(&ben.bridge, &posing, "ls")["stdout"], "");
}

fn nobody_can_cancel_or_end_anothers_work(server: Server) {
    let operator = limited(server);
    let ann = User::of(operator);
    let ben = User::of(operator);
    let session = unique();
    let sandbox = format!("session-{session}");
    let id = "00000000-0000-4000-8000-000000000001";
    let jobs = [(); 2].map(|()| Sleeper::default());
    let mcp = |bridge: &Bridge, method| {
        bridge
            .anonymous(method, "/mcp")
            .bearer_auth(&bridge.secret)
            .header("mcp-session-id", &session)
    };
    let cancel_both = |bridge: &Bridge| {
        let signal = json!({"sandbox": sandbox, "signal": "cancel"});
        assert_eq!(status(bridge.post(&format!("/v1/calls/{id}/signal")).json(&signal)), 200);
        let cancelled = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": "an id"}});
        assert_eq!(status(mcp(bridge, Method::POST).json(&cancelled)), 202);
    };
    let run = json!({"mode": "script", "language": "shell", "code": jobs[0].to_string(), "timeoutMs": 200_000});
    let by_client = ann
        .bridge
        .post("/v1/calls")
        .json(&json!({"id": id, "sandbox": sandbox, "action": {"run": run}}));
    let arguments = json!({"command": jobs[1].to_string(), "timeout": 200});
    let by_host = mcp(&ann.bridge, Method::POST)
        .json(&legacy("tools/call", &json!({"name": "execute_command", "arguments": arguments})));
    let mut streams = [by_client, by_host].map(|request| request.send().unwrap());
    eventually("both have begun", || jobs.iter().all(Sleeper::is_running));

    for other in [&ben.bridge, operator] {
        cancel_both(other);
        assert_eq!(status(mcp(other, Method::DELETE)), 204);
        for name in [&session, &sandbox, &format!("@{}/{sandbox}", ann.name)] {
            let ended: Value = other
                .post("/v1/sessions/end")
                .json(&json!({"sandbox": name}))
                .send()
                .unwrap()
                .json()
                .unwrap();
            assert_eq!(ended["ended"], false);
        }
        assert_eq!(
            other.tool("manage_session", &json!({"action": "end", "sessionId": session})).0,
            404
        );
        assert_eq!(tool(other, "manage_job", &json!({"sessionId": session}))["jobs"], json!([]));
    }
    ben.bridge
        .client()
        .sandbridge(&["sessions", "end", "--user", &ann.name, &session])
        .failed(&["the bridge's secret"]);
    assert_eq!(listed(&ben.bridge), [] as [Value; 0]);
    assert_eq!(status(mcp(&ann.bridge, Method::POST).json(&legacy("ping", &json!({})))), 200);
    assert!(jobs.iter().all(Sleeper::is_running));

    cancel_both(&ann.bridge);
    for stream in &mut streams {
        let mut text = String::new();
        stream.read_to_string(&mut text).unwrap();
        assert_mentions(&text, &["cancelled"]);
    }
}

fn only_the_operator_manages_tokens_and_sees_everybody(server: Server) {
    let operator = limited(server);
    let ann = User::of(operator);
    let job = Sleeper::default();
    let hers = ann.bridge.client();
    let theirs = operator.client();
    for command in
        [&["tokens", "list"][..], &["tokens", "add", "eve"], &["tokens", "revoke", &ann.name]]
    {
        hers.sandbridge(command).failed(&["the bridge's secret"]);
    }
    theirs.sandbridge(&["tokens", "add", &ann.name.to_uppercase()]).failed(&["already"]);
    theirs.sandbridge(&["tokens", "add", "../x"]).failed(&["letters"]);
    theirs.sandbridge(&["tokens", "revoke", "nobody"]).failed(&["no token"]);
    let holders = theirs.sandbridge(&["tokens", "list"]);
    assert!(holders.ok().contains(&ann.name) && !holders.ok().contains("sbp_"));

    sh(&ann.bridge, "quiet", "true");
    tool(
        &ann.bridge,
        "execute_command",
        &json!({"command": job.to_string(), "wait": 0, "sessionId": "busy"}),
    );
    eventually("the job has begun", || job.is_running());
    let rows = |bridge| {
        let hers = listed(bridge)
            .into_iter()
            .filter(|row| row["owner"] == *ann.name && row["lastUsedAt"].is_u64());
        hers.map(|row| json!([row["sandboxId"], row["state"], row["runningJobs"]]))
            .collect::<Value>()
    };
    assert_eq!(rows(operator), json!([["session-quiet", "idle", 0], ["session-busy", "busy", 1]]));
    assert_eq!(rows(&ann.bridge), rows(operator));
    assert_mentions(
        theirs.sandbridge(&["sessions", "list"]).ok(),
        &[&format!("busy\towner {}\tlast used", ann.name), "1 running job"],
    );
    theirs.sandbridge(&["sessions", "end", "--user", &ann.name, "busy"]).ok();
    eventually("the job has ended", || !job.is_running());

    let audit = || -> Vec<_> {
        operator.audit().into_iter().filter(|line| line["user"] == *ann.name).collect()
    };
    eventually("all is logged", || audit().len() == 3);
    assert_eq!([&audit()[0]["event"], &audit()[1]["secret"]], ["token_added", "personal"]);
    assert!(!operator.process().log().contains(&ann.bridge.secret));
}

fn revoking_ends_a_users_sandboxes_and_links(server: Server) {
    let operator = limited(server);
    let ann = User::of(operator);
    let ben = User::of(operator);
    let job = Sleeper::default();
    sh(&ben.bridge, "work", "echo kept > file");
    sh(&ann.bridge, "work", "touch file");
    let [download, upload] = links(&ann.bridge);
    let standing = || {
        [
            ann.bridge.get("/v1/info"),
            http().get(&download),
            http().put(format!("{upload}a")).body("a"),
        ]
        .map(status)
    };
    assert_eq!(standing(), [200, 200, 200]);
    thread::scope(|scope| {
        let call = scope.spawn(|| {
            ann.bridge
                .tool("execute_command", &json!({"command": job.to_string(), "timeout": 200}))
                .1
        });
        eventually("the call has begun", || job.is_running());
        ann.revoke().exited(0, &["ended: 2"]);
        assert_eq!(call.join().unwrap()["success"], false);
    });
    eventually("its process has gone", || !job.is_running());
    assert_eq!(standing(), [401, 404, 404]);
    assert_eq!(sh(&ben.bridge, "work", "cat file")["stdout"], "kept\n");

    let forged = format!("sbp_{}", "0".repeat(64));
    let flood = |_| {
        operator
            .anonymous(Method::POST, "/exec")
            .bearer_auth(&forged)
            .json(&json!({"code": "1", "sessionId": ann.name}))
    };
    thread::scope(|scope| {
        (0..50).map(flood).for_each(|request| _ = scope.spawn(|| assert_eq!(status(request), 401)));
    });
    assert!(!json!(listed(operator)).to_string().contains(&ann.name));
}

/// A request whose body has yet to be sent.
struct SlowRequest(TcpStream, String);

impl SlowRequest {
    fn begin(bridge: &Bridge, path: &str, body: &Value) -> Self {
        let host = bridge.url.trim_start_matches("http://");
        let body = body.to_string();
        let mut socket = TcpStream::connect(host).unwrap();
        let head = format!(
            "POST {path} HTTP/1.1\r\nhost: {host}\r\nconnection: close\r\ncontent-length: {}",
            body.len() + 1
        );
        write!(socket, "{head}\r\nauthorization: Bearer {}\r\n\r\n ", bridge.secret).unwrap();
        // Long enough for its token to have been checked.
        pause(1);
        Self(socket, body)
    }

    fn finish(mut self) -> String {
        self.0.write_all(self.1.as_bytes()).unwrap();
        std::io::read_to_string(self.0).unwrap()
    }
}

/// What a user has begun with one token: a job, a file, a variable, two links and two slow requests.
struct Traces {
    job: Sleeper,
    links: [String; 2],
    file_id: String,
    slow: Vec<SlowRequest>,
}

impl Traces {
    fn leave(bridge: &Bridge) -> Self {
        let job = Sleeper::default();
        sh(bridge, "work", &format!("echo mine > file; {job} > /dev/null 2>&1 &"));
        tool(bridge, "execute_python", &json!({"sessionId": "work", "code": "kept = 42"}));
        bridge.exec(&json!({"code": "echo mine > file", "language": "shell", "persistenceMode": "persistent"}));
        let links = links(bridge);
        let file_id = bridge.store("stored", "mine");
        let slow = vec![
            SlowRequest::begin(
                bridge,
                "/v1/tools/execute_command",
                &json!({"sessionId": "work", "command": "touch late"}),
            ),
            SlowRequest::begin(bridge, "/v1/sessions/end", &json!({"sandbox": "work"})),
        ];
        let traces = Self { job, links, file_id, slow };
        assert!(traces.job.is_running() && traces.link_statuses() == [200, 200]);
        traces
    }

    fn link_statuses(&self) -> [u16; 2] {
        [http().get(&self.links[0]), http().put(format!("{}a", self.links[1])).body("a")]
            .map(status)
    }

    #[track_caller]
    fn assert_ended(&mut self) {
        for request in self.slow.drain(..) {
            assert_mentions(&request.finish(), &["revoked or replaced"]);
        }
        assert_eq!(self.link_statuses(), [404, 404]);
        eventually("its process has gone", || !self.job.is_running());
    }

    /// What `bridge`'s user finds of the session's file, the persistent one and the stored one.
    fn found_by(&self, bridge: &Bridge) -> (Value, Value, bool) {
        let persistent =
            json!({"code": "cat file", "language": "shell", "persistenceMode": "persistent"});
        let in_session = bridge
            .tool("execute_command", &json!({"sessionId": "work", "command": "cat file late"}))
            .1;
        let stored = bridge
            .tool("upload_files", &json!({"sessionId": "work", "file_ids": [self.file_id]}))
            .1;
        (
            in_session["stdout"].clone(),
            bridge.exec(&persistent)["stdout"].clone(),
            stored["success"] == true,
        )
    }
}

fn a_name_that_is_given_out_again_is_a_new_user(server: Server) {
    let operator = limited(server);
    let first = User::of(operator);
    let mut traces = Traces::leave(&first.bridge);
    first.revoke().ok();
    let second = operator.user(&first.name);
    traces.assert_ended();
    assert_eq!(listed(&second), [] as [Value; 0]);
    assert_eq!(traces.found_by(&second), (json!(""), json!(""), false));
}

fn rotating_keeps_the_data_and_ends_all_that_the_old_token_began(server: Server) {
    // Sessions sleep on the first, and on the second they do not.
    for operator in [limited(server), Bridge::shared(server, &[])] {
        let mut user = User::of(operator);
        let mut traces = Traces::leave(&user.bridge);
        let rotated = operator.client().sandbridge(&["tokens", "rotate", &user.name]);
        assert_eq!(status(user.bridge.get("/v1/info")), 401);
        traces.assert_ended();
        let list = operator.client().sandbridge(&["tokens", "list"]);
        assert!(
            list.ok().lines().any(|line| line.starts_with(&user.name) && line.contains("rotated"))
        );

        rotated.ok().trim_end().clone_into(&mut user.bridge.secret);
        assert_eq!(listed(&user.bridge)[0]["owner"], *user.name);
        assert_eq!(traces.found_by(&user.bridge), (json!("mine\n"), json!("mine\n"), true));
        assert_eq!(
            tool(&user.bridge, "execute_python", &json!({"sessionId": "work", "code": "kept"}))["value"],
            "42"
        );
        let link =
            tool(&user.bridge, "export_file", &json!({"sessionId": "work", "file_path": "file"}));
        assert_eq!(status(http().get(link["url"].as_str().unwrap())), 200);
        user.bridge
            .client()
            .sandbridge(&["tokens", "rotate", &user.name])
            .failed(&["bridge's secret"]);
    }
    limited(server).client().sandbridge(&["tokens", "rotate", "nobody"]).failed(&["has no token"]);
}

#[test]
fn once_revoke_returns_no_other_process_of_the_bridge_takes_the_token() {
    let machine = Machine::default();
    let [one, other] =
        [(); 2].map(|()| Bridge::private(Server::Serve, &[("data-dir", &machine.path("data"))]));
    let token = one.user("ann").secret;
    let elsewhere = || status(other.anonymous(Method::GET, "/v1/info").bearer_auth(&token));
    assert_eq!(elsewhere(), 200);
    one.client().sandbridge(&["tokens", "revoke", "ann"]).ok();
    assert_eq!(elsewhere(), 401);
}

fn forgotten_sandboxes_do_not_lock_a_user_out(server: Server) {
    let ann = User::of(limited(server));
    let unnamed = |command: &str| {
        let result = tool(&ann.bridge, "execute_command", &json!({"command": command}));
        result["sessionId"].as_str().unwrap().to_owned()
    };
    sh(&ann.bridge, "named", "echo named > file");
    let reused = unnamed("echo reused > file");
    sh(&ann.bridge, &reused, "true");
    let forgotten = unnamed("echo forgotten > file");
    for _ in 0..3 {
        unnamed("true");
    }
    // This bridge keeps sessions, so one that gave up its place only fell asleep.
    for (session, text) in
        [("named", "named\n"), (&reused, "reused\n"), (&forgotten, "forgotten\n")]
    {
        let result = tool(
            &ann.bridge,
            "execute_command",
            &json!({"command": "cat file", "sessionId": session}),
        );
        assert_eq!(result["stdout"], text);
        assert_eq!(result["notices"].is_array(), session == forgotten, "{result}");
    }
    assert_eq!(ann.bridge.tool("execute_command", &json!({"command": "true"})).0, 429);
}

fn each_has_their_own_limits(server: Server) {
    let operator = limited(server);
    let ann = User::of(operator);
    let ben = User::of(operator);
    for session in ["a", "b", "c"] {
        sh(&ann.bridge, session, "head -c 400000 /dev/zero > file");
    }
    let (refused, refusal) =
        ann.bridge.tool("execute_command", &json!({"command": "true", "sessionId": "d"}));
    assert_eq!(refused, 429);
    assert_mentions(&refusal.to_string(), &["--max-user-sandboxes"]);
    sh(&ben.bridge, "d", "true");

    let id = ann.bridge.store("one", vec![0; 400_000]);
    let export = json!({"file_path": "file", "sessionId": "a"});
    tool(&ann.bridge, "export_file", &export);
    assert_mentions(&ann.bridge.tool("export_file", &export).1.to_string(), &["--max-stored-size"]);
    assert_eq!(status(ann.bridge.post("/files?name=two").body(vec![0; 400_000])), 413);
    ben.bridge.store("one", vec![0; 400_000]);
    status(
        ann.bridge
            .anonymous(Method::DELETE, &format!("/v1/files/{id}"))
            .bearer_auth(&ann.bridge.secret),
    );
    tool(&ann.bridge, "export_file", &export);
}

fn tokens_are_hashed_and_outlast_a_restart_and_a_rotation(server: Server) {
    let machine = Machine::default();
    let state = machine.directory("state");
    let start = || match server {
        Server::Serve => Bridge::private(server, &[("data-dir", &state)]),
        Server::Worker => Bridge::worker_with(&[("STORAGE_DIRECTORY", &state)]),
    };
    let before = start();
    let [kept, revoked] = ["ann@example.org", "ben"].map(|name| before.user(name).secret);
    before.client().sandbridge(&["tokens", "revoke", "ben"]).ok();
    drop(before);

    let holds = |text: &str| {
        let mut files = walk(&state).into_iter().filter_map(|path| std::fs::read(path).ok());
        files.any(|bytes| bytes.windows(text.len()).any(|part| part == text.as_bytes()))
    };
    assert!(holds("ann@example.org") && !holds(&kept[4..]));
    let after = start();
    let info = |token| {
        after.anonymous(Method::GET, "/v1/info").header("authorization", format!("bearer {token}"))
    };
    assert_eq!(info(&kept).send().unwrap().json::<Value>().unwrap()["user"], "ann@example.org");
    assert_eq!(status(info(&revoked)), 401);
}

#[test]
fn a_server_that_shares_one_workspace_has_no_personal_tokens() {
    let bridge = Bridge::private(Server::Serve, &[("workspace", ".")]);
    bridge.client().sandbridge(&["tokens", "add", "ann"]).failed(&["--workspace", "same files"]);
}
