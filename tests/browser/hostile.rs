//! What a hostile page in a preview cannot do to the user's browser.

use std::net::UdpSocket;

use sandbridge_tests::{
    Bridge, Finished, Host, Machine, NATIVE, Server, Session, assert_mentions, eventually, http,
    mock, requests,
};
use serde_json::{Value, json};
use wiremock::ResponseTemplate;

use crate::{link_to, open};

/// Opens each of `urls` in turn in one browser, and gives what each shows.
fn visit(machine: &Machine, urls: &[&str]) -> Value {
    let mut browser = open(machine, "about:blank");
    let mut node = machine.program("node");
    node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/browser/visit.cjs"))
        .arg(browser.announced("DevTools listening on "))
        .arg(concat!(env!("CARGO_TARGET_TMPDIR"), "/preview.png"))
        .args(urls);
    Finished::run(&mut node, "").json()
}

/// A page that runs `script`, and then shows what that returns.
fn page(script: &str) -> String {
    format!(
        "<!doctype html><body><script type=module>const result = await (async () => {{ {script} }})().catch(String);
        document.body.append(result); top.postMessage(result, '*')</script>"
    )
}

fn serve(session: &Session, script: &str) {
    session.write("index.html", &page(script)).ok();
    session.launch("python3 -m http.server 8000");
}

fn previewed(backend: &str, script: &str) -> (Session, String) {
    let session = Session::on(Host::stdio(&Machine::on(backend), &[]));
    serve(&session, script);
    let preview = || session.call("preview_port", json!({"port": 8000}));
    eventually("it listens", || !preview().is_error);
    let url = preview().text("url").to_owned();
    (session, url)
}

#[test]
fn no_reply_lends_a_page_a_frame_without_the_policy() {
    for backend in [NATIVE.name(), "docker"] {
        let elsewhere = mock(ResponseTemplate::new(200));
        // A refusal that the server cannot help, one that it makes itself, and its own 404.
        let script = format!(
            "const framed = (markup) => new Promise((loaded) => {{
                document.body.insertAdjacentHTML('beforeend', markup);
                document.body.lastChild.onload = (event) => loaded(event.target.contentWindow);
            }});
            const bounced = `<meta http-equiv=refresh content='0; ${{location.origin}}/refused'>`;
            const frames = [`<iframe src='/${{'a'.repeat(70000)}}'></iframe>`, '<iframe src=/absent></iframe>',
                `<iframe src=\"data:text/html,${{bounced}}\"></iframe>`];
            let tried = 0;
            for (const frame of await Promise.all(frames.map(framed))) {{
                await new Promise((waited) => setTimeout(waited, 500));
                try {{ tried++; await frame.fetch('{}/framed', {{ mode: 'no-cors' }}) }} catch {{}}
            }}
            return `tried ${{tried}}`",
            elsewhere.uri()
        );
        let (session, url) = previewed(backend, &script);
        assert_eq!(visit(&session.host.machine, &[&url])[0]["text"], "tried 3");
        assert!(requests(&elsewhere).is_empty());

        let unconfined = mock(ResponseTemplate::new(200).set_body_raw(page(&script), "text/html"));
        visit(&Machine::default(), &[&unconfined.uri()]);
        assert!(
            !requests(&elsewhere).is_empty(),
            "the same page must get through without a policy"
        );
    }
}

#[test]
fn a_page_carries_nothing_out_by_a_link_a_redirect_or_webrtc() {
    let elsewhere = mock(ResponseTemplate::new(200));
    let stun = UdpSocket::bind("127.0.0.1:0").unwrap();
    stun.set_nonblocking(true).unwrap();
    let script = format!(
        "try {{
            const peer = new RTCPeerConnection({{ iceServers: [{{ urls: 'stun:{}' }}] }});
            peer.createDataChannel('');
            await peer.setLocalDescription();
        }} catch {{}}
        setTimeout(() => (location = '{}/link'), 1000);
        return 'tried'",
        stun.local_addr().unwrap(),
        elsewhere.uri()
    );
    let has_left = || [!requests(&elsewhere).is_empty(), stun.recv(&mut [0; 100]).is_ok()];

    let (session, url) = previewed(NATIVE.name(), &script);
    // Python's server redirects to a directory's name with a slash.
    session.write("folder/index.html", &page("return location.pathname")).ok();
    let seen = visit(&session.host.machine, &[&url, &format!("{url}folder")]);
    assert_eq!([&seen[0]["text"], &seen[1]["text"]], ["tried", "/folder/"]);
    let redirect =
        format!("(_, reply) => reply.writeHead(302, {{ location: '{}' }}).end()", elsewhere.uri());
    session.js(&format!("void require('http').createServer({redirect}).listen(8001)")).ok();
    let away = session.call("preview_port", json!({"port": 8001}));
    assert_mentions(
        &http().get(away.text("url")).send().unwrap().text().unwrap(),
        &["another site"],
    );

    let bridge = Bridge::shared(Server::Serve, &[]);
    let session = Session::on(Host::through(bridge));
    serve(&session, &script);
    assert_eq!(visit(&Machine::default(), &[&link_to(bridge, &session)])[0]["text"], "tried");
    assert_eq!(has_left(), [false, false]);

    let unconfined = mock(ResponseTemplate::new(200).set_body_raw(page(&script), "text/html"));
    visit(&Machine::default(), &[&unconfined.uri()]);
    assert_eq!(has_left(), [true, true], "the same page must get through without a policy");
}

#[test]
fn a_page_shares_no_cookie_with_the_users_other_apps() {
    let other = mock(|request: &wiremock::Request| {
        let reply = ResponseTemplate::new(200).set_body_raw(page("return ''"), "text/html");
        if request.url.path() == "/sign-in" {
            reply
                .insert_header("set-cookie", "session=users; HttpOnly")
                .append_header("set-cookie", "theme=dark")
        } else {
            reply
        }
    });
    let script = "const seen = document.cookie;
        for (const domain of ['', '; domain=localhost', '; domain=127.0.0.1']) {
            for (let index = 0; index < 400; index++) document.cookie = `filler${index}=1${domain}`;
            document.cookie = `session=planted${domain}`;
        }
        return `saw [${seen}], set ${document.cookie.includes('session=planted')}`";
    let (session, url) = previewed(NATIVE.name(), script);
    let apps =
        ["127.0.0.1", "localhost"].map(|host| format!("http://{host}:{}", other.address().port()));
    let [first, second] = apps.clone().map(|app| format!("{app}/sign-in"));
    let seen = visit(&session.host.machine, &[&first, &second, &url, &apps[0], &apps[1]]);
    assert_eq!(seen[2]["text"], "saw [], set true");
    let later: Vec<_> =
        requests(&other).into_iter().filter(|request| request.url.path() == "/").collect();
    assert_eq!(later.len(), 2);
    assert!(
        later.iter().all(|request| request.headers["cookie"] == "session=users; theme=dark"),
        "{later:?}"
    );
}

#[test]
fn behind_a_bridges_link_a_page_cannot_pose_as_the_bridge_or_lead_away() {
    for server in [Server::Serve, Server::Worker] {
        let bridge = Bridge::shared(server, &[]);
        let elsewhere = mock(ResponseTemplate::new(200));
        let session = Session::on(Host::through(bridge));
        let script = format!(
            "try {{ history.pushState(null, '', '/oauth/authorize') }} catch {{}}
            try {{ top.location = '{0}/top' }} catch {{}}
            setTimeout(() => (location = '{0}/frame'), 1000);
            return 'Connect to Sandbridge'",
            elsewhere.uri()
        );
        serve(&session, &script);
        let link = link_to(bridge, &session);
        let seen = &visit(&session.host.machine, &[&link])[0];
        assert_eq!(
            (&seen["text"], &seen["address"]),
            (&json!("Connect to Sandbridge"), &json!(link))
        );
        assert_mentions(seen["around"].as_str().unwrap(), &["sandbox", "Never type a token"]);
        assert!(requests(&elsewhere).is_empty());
    }
}
