//! The settings for allowed hosts, and their meeting with the user's own network.

use sandbridge_tests::{
    Bridge, Host, Machine, Server, Session, assert_mentions, eventually, mock, requests,
};
use serde_json::json;
use wiremock::ResponseTemplate;

use crate::native;

on_both_servers!(the_audit_line_counts_requests_and_holds_no_key);

fn the_audit_line_counts_requests_and_holds_no_key(server: Server) {
    let api = mock(ResponseTemplate::new(200));
    let secret = format!("SANDBRIDGE_KEY@api.test={}", api.uri());
    let bridge = Bridge::private(server, &[("secret", &secret), ("key", "real-key")]);
    let twice =
        "for _ in 1 2; do curl -fsS -H \"x-api-key: $SANDBRIDGE_KEY\" https://api.test/; done";
    assert_eq!(bridge.lease().sh(twice)["success"], true);
    assert_eq!(requests(&api)[1].headers["x-api-key"], "real-key");
    eventually("it is logged", || {
        bridge.audit().iter().any(|line| line["requests"] == json!({"api.test": 2}))
    });
    assert!(!bridge.process().log().contains("real-key"));
}

#[test]
fn a_bad_setting_stops_the_start_and_repeats_no_key() {
    let machine = native().env("KEY", "real-key").env("BROKEN", "real\nkey");
    for (flags, words) in [
        (&["--allow-host", "https://api.test/v1"][..], ["--allow-host", "https://api.test/v1"]),
        (&["--allow-host", "localhost:3000"], ["--allow-host", "=http://localhost:3000"]),
        (&["--secret", "real-key@api.test"], ["--secret", "OPENAI_API_KEY@"]),
        (&["--secret", "UNSET@api.test"], ["--secret", "UNSET is not set"]),
        (&["--secret", "BROKEN@api.test"], ["--secret", "line break"]),
        (&["--secret", "KEY@api.test", "--env", "KEY"], ["--env", "real KEY"]),
    ] {
        let finished = machine.sandbridge(&[&["mcp"], flags].concat());
        finished.failed(&words);
        assert!(!finished.stderr.contains("real-key"));
    }
    let client = Bridge::shared(Server::Serve, &[]).client();
    client
        .sh(&["--allow-host", "api.test"], "true")
        .failed(&["bridge cannot honour", "--allow-host"]);
}

#[test]
fn tools_name_the_hosts_and_the_variables_and_previews_can_be_off() {
    let flags = ["--allow-host", "*.files.test", "--secret", "KEY@api.test", "--no-previews"];
    let host = Host::stdio(&native().env("KEY", "real-key"), &flags);
    let tools = host.instructions() + &json!(host.tools()).to_string();
    assert_mentions(&tools, &["*.files.test, api.test", "$KEY for api.test"]);
    assert!(!tools.contains("real-key") && !tools.contains("preview_port"));
}

#[test]
fn the_users_proxy_serves_listed_hosts_and_with_the_network_the_rest_too() {
    let proxy = mock(ResponseTemplate::new(200).set_body_string("proxied"));
    let machine = native().env("http_proxy", proxy.uri());
    let curl = |flags: &[&str], host: &str| machine.sh(flags, &format!("curl -fsS http://{host}/"));
    assert_eq!(curl(&["--allow-host", "listed.invalid"], "listed.invalid").ok(), "proxied");
    curl(&["--allow-host", "listed.invalid"], "other.invalid").failed(&["403"]);
    assert_eq!(
        curl(&["--allow-host", "listed.invalid", "--allow-network"], "other.invalid").ok(),
        "proxied"
    );
    assert_eq!(requests(&proxy).len(), 2);
}

#[test]
fn with_the_network_a_listed_name_still_gets_its_key_and_the_rest_go_direct() {
    let api = mock(ResponseTemplate::new(200));
    let other = mock(ResponseTemplate::new(200).set_body_string("direct"));
    let machine = Machine::on("bubblewrap").env("KEY", "real-key");
    let secret = format!("KEY@api.test={}", api.uri());
    let session = Session::on(Host::stdio(&machine, &["--allow-network", "--secret", &secret]));
    session.sh("curl -fsS -H \"x-api-key: $KEY\" https://api.test/").quiet().ok();
    assert_eq!(requests(&api)[0].headers["x-api-key"], "real-key");
    for tunnel in ["", "--proxytunnel"] {
        let reply = session.sh(&format!("curl -fsS --noproxy '' {tunnel} {}", other.uri()));
        assert_eq!(reply.quiet().ok(), "direct");
    }
}
