//! `preview_port` shows the user a server in a sandbox that has no network.

use std::io::{Read, Write};
use std::net::TcpStream;

use sandbridge_tests::{Session, assert_mentions, eventually, http, target};
use serde_json::{Value, json};

/// It describes each request, and after an upgrade echoes what it is sent.
const SERVER: &str = "const server = require('http').createServer(async (request, reply) => {
    let body = ''; for await (const chunk of request) body += chunk;
    const moved = request.url === '/old' && {location: `http://${request.headers.host}/new`};
    reply.writeHead(moved ? 302 : 200, {'set-cookie': 'own=1', 'report-to': 'elsewhere', ...moved});
    reply.end(JSON.stringify({url: request.url, body, cookie: request.headers.cookie}));
}).on('upgrade', (_, socket) => {
    socket.write('HTTP/1.1 101 OK\\r\\nconnection: upgrade\\r\\nupgrade: websocket\\r\\n\\r\\n');
    socket.on('error', () => {}).pipe(socket);
}).listen(process.env.PORT ?? 0, '127.0.0.1');
await require('events').once(server, 'listening'); server.address().port";

fn previewed() -> (Session, String) {
    let session = Session::start();
    let port: u16 = session.js(SERVER).value().unwrap().parse().unwrap();
    let reply = session.call("preview_port", json!({"port": port}));
    reply.ok();
    (session, reply.text("url").to_owned())
}

#[test]
fn a_preview_reaches_its_server_is_held_to_itself_and_ends_with_its_session() {
    let (session, url) = previewed();
    let response = http()
        .post(format!("{url}a/b?c"))
        .header("cookie", "users=secret")
        .body("sent")
        .send()
        .unwrap();
    let policy = response.headers()["content-security-policy"].to_str().unwrap().to_owned();
    assert_mentions(&policy, &["sandbox allow-scripts", "default-src", "form-action"]);
    assert_eq!(policy.contains("allow-same-origin"), target().has_shim());
    assert_eq!(response.headers().contains_key("set-cookie"), target().has_shim());
    assert!(!response.headers().contains_key("report-to"));
    assert_eq!(response.json::<Value>().unwrap(), json!({"url": "/a/b?c", "body": "sent"}));

    let moved = http().get(format!("{url}old")).send().unwrap();
    assert_eq!(
        moved.url().join(moved.headers()["location"].to_str().unwrap()).unwrap().as_str(),
        format!("{url}new")
    );

    session.manage("end").ok();
    session.js(SERVER).ok();
    eventually("it has ended", || {
        !http().get(&url).send().is_ok_and(|it| it.status().is_success())
    });
}

#[test]
fn a_shims_preview_has_websockets_and_its_own_cookies_and_admits_no_other_site() {
    let (_session, url) = previewed();
    let status =
        |name: &str, value: &str| http().get(&url).header(name, value).send().unwrap().status();
    assert_eq!(status("origin", url.trim_end_matches('/')), 200);
    let host = url.trim_start_matches("http://").trim_end_matches('/');
    let (name, port) = host.split_once(".localhost:").unwrap();
    assert_eq!(name.len(), 32);
    for (name, value) in [
        ("host", &*format!("127.0.0.1:{port}")),
        ("host", &format!("localhost:{port}")),
        ("host", &format!("other.localhost:{port}")),
        ("host", "rebound.test"),
        ("origin", "https://other.test"),
        ("sec-fetch-site", "cross-site"),
    ] {
        let refusal = http().get(&url).header(name, value).send().unwrap();
        assert_eq!(refusal.status(), 403, "{value}");
        let policy = refusal.headers()["content-security-policy"].to_str().unwrap();
        assert!(
            policy.contains("default-src") && (name != "host" || !policy.contains(host)),
            "{policy}"
        );
    }
    let seen: Value =
        http().get(&url).header("cookie", "users=secret; own=1").send().unwrap().json().unwrap();
    assert_eq!(seen["cookie"], "own=1");

    let mut socket = TcpStream::connect(format!("127.0.0.1:{port}")).unwrap();
    socket.set_read_timeout(Some(std::time::Duration::from_mins(1))).unwrap();
    write!(
        socket,
        "GET / HTTP/1.1\r\nhost: {host}\r\nconnection: upgrade\r\nupgrade: websocket\r\n\r\n"
    )
    .unwrap();
    let mut head = Vec::new();
    let mut byte = [0];
    while !head.ends_with(b"\r\n\r\n") {
        socket.read_exact(&mut byte).unwrap();
        head.extend(byte);
    }
    assert!(head.starts_with(b"HTTP/1.1 101"));
    for sent in [1, 2] {
        socket.write_all(&[sent]).and_then(|()| socket.read_exact(&mut byte)).unwrap();
        assert_eq!(byte, [sent]);
    }
}

#[test]
fn a_port_with_no_server_of_the_codes_is_refused() {
    let session = Session::start();
    let preview = |port: u64| session.call("preview_port", json!({"port": port}));
    preview(3000).refused(&["nothing is running"]);
    let own = session
        .py("import os, urllib.parse; urllib.parse.urlsplit(os.environ['PIP_INDEX_URL']).port");
    preview(own.value().unwrap().parse().unwrap()).refused(&["the sandbox's own"]);
    let free = session.py(
        "import socket; held = socket.socket(); held.bind(('127.0.0.1', int(os.environ.get('PORT', 0)))); held.getsockname()[1]",
    );
    preview(free.value().unwrap().parse().unwrap()).refused(&["nothing listens"]);
    preview(70_000).refused(&["port", "65535"]);
}
