//! `--allow-host` and `--secret`. Every name leads to a mock on loopback.

use base64::prelude::{BASE64_STANDARD, Engine};
use sandbridge_tests::{Api, Session, assert_mentions, eventually, target, unique};
use serde_json::{Value, json};

const KEY: &str = "real-key/5d1e+0b7a";

fn connected() -> Session {
    let hosts = ["api.test", "other.test", "*.wild.test", "ported.test:8443"]
        .map(|name| format!("{name}={}", Api::shared().plain));
    Session::with(&[
        ("allow-host", &hosts.join(",")),
        ("secret", "SANDBRIDGE_KEY@api.test"),
        ("secret-header", "X-Team-Key"),
        ("key", KEY),
    ])
}

fn seen(mark: &str) -> Vec<Value> {
    Api::shared().seen(mark)
}

#[test]
fn each_client_reaches_a_listed_host_over_https_as_it_is() {
    let session = connected();
    let reply = session.sh("curl -sS https://api.test/; curl -sS http://a.b.wild.test/; curl -sS https://ported.test:8443/");
    assert_eq!(reply.quiet().ok(), "hellohellohello");
    assert_eq!(reply["requests"], json!({"api.test": 1, "a.b.wild.test": 1, "ported.test": 1}));
    assert_mentions(
        session.sh("git ls-remote https://api.test/repository.git").ok(),
        &["refs/heads/main"],
    );

    let urllib = "import urllib.request; print(urllib.request.urlopen('https://api.test/').read())";
    assert_eq!(session.exec("python", urllib).quiet().ok(), "b'hello'\n");
    let cell = "import httpx, requests; httpx.get('https://api.test/').text, requests.get('https://api.test/').text";
    let reply =
        session.call("execute_python", json!({"code": cell, "libraries": ["httpx", "requests"]}));
    assert_eq!(reply.value(), Some("('hello', 'hello')"));

    let fetch = "for (const url of ['https://api.test/', 'http://api.test/']) console.log(await (await fetch(url)).text())";
    assert_eq!(session.js(fetch).quiet().ok(), "hello\nhello\n");
    assert_eq!(
        session.sh(&format!("node --input-type=module -e \"{fetch}\"")).quiet().ok(),
        "hello\nhello\n"
    );
    let go = r#"package main
import ("io"; "net/http"; "os")
func main() { reply, err := http.Get("https://api.test/"); if err != nil { panic(err) }; io.Copy(os.Stdout, reply.Body) }"#;
    assert_eq!(session.code("go", go).ok(), "hello");
}

#[test]
fn an_sdk_streams_with_a_key_that_the_sandbox_never_has() {
    let session = connected();
    let gate = unique();
    let cell = format!(
        "import openai, os, urllib.request
gate = {{'x-gate': '{gate}'}}
client = openai.OpenAI(api_key=os.environ['SANDBRIDGE_KEY'], base_url='https://api.test/v1', default_headers=gate, default_query=gate)
for part in client.chat.completions.create(model='m', messages=[], stream=True):
    print(part.choices[0].delta.content)
    urllib.request.urlopen(urllib.request.Request('https://api.test/go-on', headers=gate))"
    );
    let reply = session.call("execute_python", json!({"code": cell, "libraries": ["openai"]}));
    assert_eq!(reply.quiet().ok(), "first\nsecond\n");
    assert_eq!(seen(&gate)[0]["authorization"], format!("Bearer {KEY}"));

    let look = "env; curl -sSi -H \"x-api-key: $SANDBRIDGE_KEY\" https://api.test/reflect";
    let basic = session.sh("curl -sSi -u me:$SANDBRIDGE_KEY https://api.test/reflect");
    assert_mentions(basic.ok(), &["x-back: Basic bWU6sandbridge-placeholder"]);
    let shown = session.sh(look).ok().to_owned();
    assert!(shown.contains("x-back: sandbridge-placeholder") && !shown.contains(KEY), "{shown}");
}

#[test]
fn a_key_goes_only_in_headers_and_only_to_its_own_host() {
    let session = connected();
    let mark = unique();
    let send = |host: &str| {
        session.sh(&format!("curl -sS -u me:$SANDBRIDGE_KEY -H \"x-api-key: $SANDBRIDGE_KEY\" \"https://{host}/{mark}?$SANDBRIDGE_KEY\""))
    };
    send("api.test").quiet().ok();
    send("other.test").noticed("blocked", &["other.test", "SANDBRIDGE_KEY", "--secret"]).ok();
    let [own, other] = &seen(&mark)[..] else { panic!("not two requests") };
    let basic = format!("Basic {}", BASE64_STANDARD.encode(format!("me:{KEY}")));
    assert_eq!((&own["x-api-key"], &own["authorization"]), (&json!(KEY), &json!(basic)));
    assert!(other["x-api-key"] != KEY && other["authorization"] != basic && seen(KEY).is_empty());
}

#[test]
fn a_key_goes_only_as_a_whole_credential_and_never_beside_the_codes_own() {
    let session = connected();
    let send = |flags: &str| {
        let mark = unique();
        let reply = session.sh(&format!("curl -sS {flags} https://api.test/{mark}"));
        (reply, seen(&mark).remove(0))
    };
    for (flags, words) in [
        (r#"-A "$SANDBRIDGE_KEY""#, ["user-agent", "--secret-header"]),
        (
            r#"-H "x-meta-note: $SANDBRIDGE_KEY" -H 'authorization: Bearer own'"#,
            ["x-meta-note", "--secret-header"],
        ),
        (
            r#"-H "authorization: Bearer own, $SANDBRIDGE_KEY""#,
            ["authorization", "whole credential"],
        ),
        (
            r#"-H "x-api-key: $SANDBRIDGE_KEY" -H 'authorization: Bearer own'"#,
            ["authorization", "beside"],
        ),
        (r#"-H "x-api-key: $SANDBRIDGE_KEY" -G -d access_token=own"#, ["access_token", "beside"]),
    ] {
        let (reply, headers) = send(flags);
        reply.noticed("blocked", &words).ok();
        assert!(!headers.to_string().contains(KEY), "{flags}: {headers}");
    }
    let (reply, headers) = send(r#"-H "x-team-key: $SANDBRIDGE_KEY" -b session=own"#);
    reply.quiet().ok();
    assert_eq!((&headers["x-team-key"], &headers["cookie"]), (&json!(KEY), &Value::Null));
}

#[test]
fn a_key_does_not_come_back_in_any_usual_spelling() {
    let session = connected();
    let fetch = |credential: &str, query: &str| {
        let code = format!(
            "import os, urllib.request as web, urllib.error
class Stay(web.HTTPRedirectHandler):
    redirect_request = lambda *_: None
request = web.Request('https://api.test/quote?{query}', headers={{'x-api-key': {credential}, 'accept-encoding': 'gzip, br, zstd'}})
try: web.build_opener(Stay).open(request)
except urllib.error.HTTPError as reply: print(reply.code, reply.headers['location'], reply.read1() if reply.code == 403 else reply.read())"
        );
        session.py(&code)
    };
    for spelling in ["plain", "percent", "json", "html", "base64", "hex"] {
        for delivery in ["whole", "bytes", "gzip"] {
            let query = format!("spelling={spelling}&delivery={delivery}");
            let masked = fetch("os.environ['SANDBRIDGE_KEY']", &query);
            let shown = masked.noticed("blocked", &["api.test", "asterisks"]).ok();
            let (head, body) = shown.split_once(" b'").unwrap();
            assert_eq!(head, "401 /again?key=sandbridge-placeholder-SANDBRIDGE_KEY-0", "{query}");
            assert_eq!(body.replace('*', ""), "no such key: <>'\n", "{query}");
        }
    }
    for coding in ["br", "deflate"] {
        let reply =
            fetch("os.environ['SANDBRIDGE_KEY']", &format!("spelling=plain&delivery={coding}"));
        // The Worker's runtime decodes br by itself.
        let shown = reply.noticed("blocked", &["--secret"]).ok();
        assert!(
            shown.starts_with("403") || shown.replace('*', "").contains("no such key: <>"),
            "{shown}"
        );
    }
    let control = fetch("'not-the-key'", "spelling=plain&delivery=gzip");
    assert_eq!(control.quiet().ok(), "401 /again?key=not-the-key b'no such key: <not-the-key>'\n");
}

#[test]
fn a_websocket_passes_under_the_same_rules_for_keys() {
    let session = connected();
    let mark = unique();
    let cell = format!(
        "import os, websocket
def greeted(host):
    socket = websocket.create_connection(f'wss://{{host}}/{mark}', header={{'x-api-key': os.environ['SANDBRIDGE_KEY']}})
    print(socket.recv())
    return socket
socket = greeted('api.test')
for message in ['naïve', os.urandom(900_000), '']:
    (socket.send if isinstance(message, str) else socket.send_binary)(message)
    assert socket.recv() == message
socket.send('bye')
socket.recv_data()"
    );
    let reply =
        session.call("execute_python", json!({"code": cell, "libraries": ["websocket-client"]}));
    assert_eq!(reply.value(), Some(r"(8, b'\x0f\xa0bye')"));
    assert_eq!(reply.noticed("blocked", &["asterisks"]).ok().trim_start_matches('*'), "\n");
    session.py("greeted('other.test')").noticed("blocked", &["other.test", "--secret"]).ok();
    let [own, other] = &seen(&mark)[..] else { panic!("not two requests") };
    assert!(own["x-api-key"] == KEY && other["x-api-key"] != KEY);
}

#[test]
fn bodies_pass_whole_in_both_directions() {
    let script = "set -e; head -c 20000000 /dev/urandom > up; sha256sum < up | cut -c-64
        curl -sS -T up https://api.test/hash; echo; cat up | curl -sS -T - http://api.test/hash; echo
        curl -sS https://api.test/large | wc -c; curl -sSI https://api.test/ | grep -c '200 OK'";
    let reply = connected().call("execute_command", json!({"command": script, "timeout": 120}));
    let lines: Vec<_> = reply.ok().lines().map(str::trim).collect();
    assert_eq!(lines[1..], [lines[0], lines[0], "30000000", "2"]);
}

#[test]
fn a_crowd_of_requests_waits_its_turn_and_abandoned_ones_free_theirs() {
    let session = connected();
    let crowd = "const get = (path, signal) => fetch(`http://api.test/${path}`, {signal}).then((it) => it.text());
        await Promise.allSettled(Array.from({length: 130}, () => get('never', AbortSignal.timeout(3000))));
        new Set(await Promise.all(Array.from({length: 600}, () => get(''))))";
    assert_eq!(session.js(crowd).value(), Some("Set(1) { 'hello' }"));
}

#[test]
fn a_background_process_of_any_tool_keeps_its_hosts_and_gains_no_mirror() {
    let session = connected();
    let mark = unique();
    session.exec("shell", &format!("test -z \"$PIP_INDEX_URL\" && (sleep 4; curl https://api.test/{mark}) >/dev/null 2>&1 &")).ok();
    eventually("its request arrives", || !seen(&mark).is_empty());
}

#[test]
fn a_closed_sandbox_refuses_what_is_not_listed_and_says_what_would_allow_it() {
    let session = connected();
    let mark = unique();
    let curl = |rest: &str| session.sh(&format!("curl -fsSL {rest}/{mark}"));
    for (rest, words) in [
        ("https://unlisted.test", "--allow-host unlisted.test"),
        ("https://xapi.test", "--allow-host xapi.test"),
        ("http://api.test.evil.test", "--allow-host api.test.evil.test"),
        ("https://wild.test", "--allow-host wild.test"),
        ("https://api.test:8443", "--allow-host api.test:8443"),
        ("https://ported.test", "--allow-host ported.test"),
        ("-H 'Host: other.test' https://api.test", "Host header"),
    ] {
        curl(rest).failed(&["403"]).noticed("blocked", &[words]);
    }
    curl(&format!("--noproxy '' {}", Api::shared().plain)).failed(&[]);
    assert_eq!(seen(&mark), [] as [Value; 0]);
    curl("https://api.test/redirect?to=https://away.test")
        .failed(&["403"])
        .noticed("blocked", &["away.test"]);
    assert_eq!(curl("https://api.test/redirect?to=https://other.test").quiet().ok(), "hello");
    if !target().has_own_filesystem() {
        // There the user's other programs can reach the proxy's port too.
        session.sh("curl -fsS -x \"${HTTPS_PROXY#*@}\" https://api.test/").failed(&["407"]);
    }
}

#[test]
fn a_closed_sandbox_with_no_host_listed_says_so_too() {
    let session = Session::start();
    session
        .sh("curl -fsS https://one.test/")
        .failed(&[])
        .noticed("blocked", &["--allow-host one.test"]);
    session
        .js("await (await fetch('https://two.test/')).text()")
        .failed(&[])
        .noticed("blocked", &["--allow-host two.test"]);
    let own = "const server = require('http').createServer((_, reply) => reply.end('own')).listen(process.env.PORT ?? 0, '127.0.0.1');
        await require('events').once(server, 'listening');
        await (await fetch(`http://localhost:${server.address().port}/`)).text()";
    assert_eq!(session.js(own).quiet().value(), Some("'own'"));
}
