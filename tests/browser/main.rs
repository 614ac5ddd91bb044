//! Previews and the sign-in page, in a real browser.

mod apps;
mod hostile;

use sandbridge_tests::{
    Bridge, Finished, Host, Machine, NATIVE, Process, Server, Session, assert_mentions, eventually,
    mock, provided, requests, unique,
};
use serde_json::json;
use wiremock::ResponseTemplate;

/// The pages tell their server what they see, and it writes that to `reports`.
const CONFIG: &str = "import { appendFileSync } from 'fs';
const report = (request, reply) => { appendFileSync('reports', `${request.url}\\n`); reply.end() };
export default { plugins: [{ name: 'reports', configureServer: (server) => void server.middlewares.use('/report', report) }] }";

const PAGE: &str =
    "<!doctype html><title>App</title><h1></h1><script type=module src=/main.js></script>";

fn open(machine: &Machine, url: &str) -> Process {
    let profile = format!("--user-data-dir={}", machine.directory("profile"));
    let flags = "--headless --disable-gpu --disable-quic --disable-sync --no-first-run --disable-background-networking \
        --disable-component-update --remote-debugging-port=0";
    // It refuses to start as root otherwise.
    let as_root = rustix::process::geteuid().is_root().then_some("--no-sandbox");
    let no_names = "--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost, EXCLUDE *.localhost";
    Process::logged(
        machine
            .program("chromium")
            .args(flags.split_whitespace().chain(as_root))
            .args([&profile, no_names, url]),
    )
}

fn await_report(session: &Session, report: &str) {
    eventually(report, || session.sh("cat reports").text("stdout").contains(report));
}

/// The bridge's own link to the server on port 8000.
fn link_to(bridge: &Bridge, session: &Session) -> String {
    let preview = || bridge.tool("preview_port", &json!({"port": 8000, "sessionId": session.id})).1;
    eventually("it listens", || preview()["url"].is_string());
    preview()["url"].as_str().unwrap().to_owned()
}

fn a_vite_app_loads_and_reloads(session: &Session) {
    let elsewhere = mock(ResponseTemplate::new(200));
    let main = format!(
        "import {{ text }} from './text.js';
const show = (it) => fetch(`/report?${{document.querySelector('h1').textContent = it}},${{++window.shown}}`);
window.shown = 0; show(text);
import.meta.hot.accept('./text.js', (next) => show(next.text));
fetch('{}', {{ mode: 'no-cors' }}).catch(() => fetch('/report?held'));",
        elsewhere.uri()
    );
    let files = [
        ("vite.config.mjs", CONFIG),
        ("index.html", PAGE),
        ("main.js", &main),
        ("text.js", "export const text = 'one'"),
    ];
    for (name, content) in files {
        session.write(name, content).ok();
    }
    session
        .call(
            "execute_command",
            json!({"command": "echo {} > package.json; npm install vite@6", "timeout": 200}),
        )
        .ok();
    session.launch("npx vite --port 5173");
    let preview = || session.call("preview_port", json!({"port": 5173}));
    eventually("it listens", || !preview().is_error);

    let _browser = open(&session.host.machine, preview().text("url"));
    await_report(session, "one,1");
    await_report(session, "held");
    // The count goes on, so the page was not loaded again. An edit before its socket has opened is missed.
    eventually("it is updated", || {
        session.write("text.js", "export const text = 'two'").ok();
        session.sh("sleep 1; cat reports").ok().contains("two,2")
    });
    assert!(requests(&elsewhere).is_empty());
}

#[test]
fn vite_in_a_native_sandbox() {
    a_vite_app_loads_and_reloads(&Session::on(Host::stdio(&Machine::on(NATIVE.name()), &[])));
}

#[test]
fn vite_in_docker() {
    a_vite_app_loads_and_reloads(&Session::on(Host::stdio(&Machine::on("docker"), &[])));
}

#[test]
fn vite_on_the_worker() {
    a_vite_app_loads_and_reloads(&Session::on(Host::through(Bridge::shared(Server::Worker, &[]))));
}

#[test]
fn a_page_behind_a_bridges_link_works_and_is_not_the_bridge() {
    let bridge = Bridge::shared(Server::Worker, &[]);
    let session = Session::on(Host::through(bridge));
    session.write("index.html", "<script type=module src=main.js></script>").ok();
    let main = "const health = await fetch('/health', { mode: 'no-cors' }).then(() => 'reached', () => 'held');
        fetch(`report?${origin},${health}`)";
    session.write("main.js", main).ok();
    session.launch("python3 -m http.server 8000 2> reports");
    let _browser = open(&session.host.machine, &link_to(bridge, &session));
    await_report(&session, "null,held");
}

#[test]
fn the_typescript_sdk_signs_in_to_the_worker_and_refreshes() {
    let bridge = Bridge::shared(Server::Worker, &[]);
    let name = unique();
    let machine = Machine::default();
    let token = bridge.user(&name).secret;
    let mut browser = open(&machine, "about:blank");
    let devtools = browser.announced("DevTools listening on ");
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/browser/sign-in.cjs");
    let screenshot = concat!(env!("CARGO_TARGET_TMPDIR"), "/sign-in.png");
    let mut node = machine.program("node");
    node.args([script, &bridge.url, &token, &devtools, screenshot])
        .env("NODE_PATH", provided("NODE_MODULES"));
    let seen = Finished::run(&mut node, "").json();
    for (what, words) in [
        ("refusal", &["Unauthorized"][..]),
        ("page", &["Notes <b>& Co</b>", "/callback, a program on this computer"]),
        ("wrong", &["not a personal token"]),
        ("right", &["Back at the client"]),
        ("value", &["42"]),
    ] {
        assert_mentions(seen[what].as_str().unwrap(), words);
    }
    bridge.client().sandbridge(&["tokens", "revoke", &name]).exited(0, &["ended: 1"]);
}
