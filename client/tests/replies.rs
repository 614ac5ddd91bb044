//! The client against every kind of reply that a bridge, or something in its place, can give.

use std::time::Duration;

use sandbridge_client::{
    Action, Backend, Call, Client, Error, Event, FailureKind, Language, Mode, Run, SandboxId,
    Stream,
};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use wiremock::matchers::{body_json, header, path, path_regex};
use wiremock::{Mock, MockServer, ResponseTemplate};

const TOKEN: &str = "hunter2-token";

fn call() -> Call {
    let run = Run::new(Mode::Exec, Language::Shell, "echo hi").timeout(Duration::from_secs(1));
    Call::new(SandboxId::session("s").unwrap(), run)
}

fn client(url: &str) -> Client {
    Client::builder(url, TOKEN).grace(Duration::from_secs(2)).max_reply(1000).build().unwrap()
}

/// `MockServer::start` reuses servers, and a reused one may get the cancellation of an earlier test's call.
async fn own_server() -> MockServer {
    MockServer::builder().start().await
}

async fn bridge(route: &str, reply: ResponseTemplate) -> MockServer {
    let server = own_server().await;
    let bearer = header("authorization", format!("Bearer {TOKEN}"));
    Mock::given(path(route)).and(bearer).respond_with(reply).expect(1).mount(&server).await;
    server
}

async fn error_for(route: &str, reply: ResponseTemplate) -> Error {
    client(&bridge(route, reply).await.uri()).call(call()).await.unwrap_err()
}

fn events(events: &[Value]) -> ResponseTemplate {
    let frames: Vec<_> =
        events.iter().map(|event| format!(": wait\n\ndata: {event}\n\n")).collect();
    ResponseTemplate::new(200).set_body_raw(frames.concat(), "text/event-stream")
}

#[tokio::test]
async fn output_is_streamed_and_newer_events_are_tolerated() {
    let reply = events(&[
        json!({"type": "output", "stream": "stdout", "text": "hi"}),
        json!({"type": "hologram", "size": 3}),
        json!({"type": "done", "stdout": "hi", "exitCode": 0, "success": true, "novel": 1}),
    ]);
    let server = bridge("/prefix/v1/calls", reply).await;
    let mut stream = client(&format!("{}/prefix/", server.uri())).stream(call()).await.unwrap();

    assert_eq!(
        stream.next().await.unwrap(),
        Some(Event::Output { stream: Stream::Stdout, text: "hi".into() })
    );
    assert_eq!(stream.next().await.unwrap(), Some(Event::Other));
    assert_eq!(stream.outcome().await.unwrap().stdout, "hi");
}

#[tokio::test]
async fn a_clawql_bridge_runs_snippets_and_nothing_else() {
    let server = own_server().await;
    let sent = json!({"code": "echo hi", "language": "shell", "persistenceMode": "session", "sessionId": "s", "timeoutMs": 1000});
    let reply = ResponseTemplate::new(200)
        .set_body_json(json!({"stdout": "hi\n", "exitCode": 3, "sandboxId": "session-s"}));
    Mock::given(path("/exec"))
        .and(body_json(sent))
        .respond_with(reply)
        .expect(1)
        .mount(&server)
        .await;
    let client = client(&server.uri());

    let outcome = client.call(call()).await.unwrap();
    assert_eq!((outcome.stdout.as_str(), outcome.exit_code, outcome.success), ("hi\n", 3, false));
    let export = client.call(Call::new(SandboxId::Persistent, Action::Export("a".into()))).await;
    assert!(matches!(export, Err(Error::Unsupported)), "{export:?}");
}

#[tokio::test]
async fn error_statuses_are_typed_on_both_kinds_of_bridge() {
    for route in ["/v1/calls", "/exec"] {
        let with = |status, body: Value| ResponseTemplate::new(status).set_body_json(body);

        let error = error_for(route, with(401, json!({"error": "Unauthorized"}))).await;
        assert!(matches!(error, Error::Unauthorized) && error.never_started());

        let error =
            error_for(route, with(429, json!({"error": "full"})).insert_header("retry-after", "7"))
                .await;
        assert!(
            matches!(&error, Error::Busy { message, retry_after } if message == "full" && retry_after.unwrap().as_secs() == 7)
        );

        let error =
            error_for(route, with(503, json!({"error": "no boot", "kind": "unavailable"}))).await;
        assert!(
            matches!(&error, Error::Failed(failure) if failure.kind == FailureKind::Unavailable)
                && error.never_started()
        );

        let error = error_for(route, with(500, json!({}))).await;
        assert_eq!((error.to_string().as_str(), error.never_started()), ("HTTP 500", false));
    }
}

#[tokio::test]
async fn a_page_in_place_of_a_reply_is_quoted_in_part() {
    for status in [200, 302, 502] {
        let page = ResponseTemplate::new(status)
            .insert_header("location", "/exec")
            .set_body_raw("é".repeat(100_000), "text/html");
        let error = error_for("/v1/calls", page).await;
        assert_eq!(error.to_string(), format!("Bridge returned non-JSON (HTTP {status})"));
        assert!(matches!(error, Error::NotJson { excerpt, .. } if excerpt == "é".repeat(4000)));
    }
}

#[tokio::test]
async fn replies_are_bounded() {
    let long = json!({"type": "done", "stdout": "x".repeat(2000)});
    assert!(matches!(
        error_for("/exec", ResponseTemplate::new(200).set_body_json(&long)).await,
        Error::ReplyTooLarge(1000)
    ));
    assert!(matches!(error_for("/v1/calls", events(&[long])).await, Error::ReplyTooLarge(1000)));
}

#[tokio::test]
async fn a_slow_bridge_meets_the_clients_own_deadline() {
    let slow = || ResponseTemplate::new(200).set_delay(Duration::from_secs(30));
    assert_eq!(error_for("/exec", slow()).await.to_string(), "Timed out after 1000ms");
    assert_eq!(error_for("/v1/calls", slow()).await.to_string(), "Timed out after 3000ms");
}

#[tokio::test]
async fn a_cut_reply_has_an_unknown_outcome() {
    let error = error_for("/v1/calls", events(&[json!({"type": "accepted"})])).await;
    assert!(matches!(error, Error::Interrupted(_)) && !error.never_started());

    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = client(&format!("http://{}", listener.local_addr().unwrap()));
    let cut_mid_body = async move {
        let no_info = "HTTP/1.1 404 Not Found\r\nconnection: close\r\ncontent-length: 0\r\n\r\n";
        let cut = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ncontent-length: 99\r\n\r\ndata: {";
        for reply in [no_info, cut] {
            let (mut socket, _) = listener.accept().await.unwrap();
            assert_ne!(socket.read(&mut [0; 4096]).await.unwrap(), 0);
            socket.write_all(reply.as_bytes()).await.unwrap();
        }
    };
    let (result, ()) = tokio::join!(client.call(call()), cut_mid_body);
    assert!(matches!(result, Err(Error::Interrupted(_))), "{result:?}");
    assert!(matches!(client.call(call()).await, Err(Error::Unreachable(_))));
}

#[tokio::test]
async fn dropping_a_stream_cancels_its_call() {
    let server = bridge("/v1/calls", events(&[json!({"type": "accepted"})])).await;
    let cancel = Mock::given(path_regex("/signal$"))
        .and(body_json(json!({"sandbox": "session-s", "signal": "cancel"})));
    let cancel =
        cancel.respond_with(ResponseTemplate::new(200)).expect(1).mount_as_scoped(&server).await;

    drop(client(&server.uri()).stream(call()).await.unwrap());

    tokio::time::timeout(Duration::from_secs(30), cancel.wait_until_satisfied()).await.unwrap();
}

#[test]
fn the_token_is_neither_shown_nor_sent_in_the_clear() {
    let builder = || Client::builder("http://bridge.invalid", TOKEN);
    assert!(matches!(builder().build(), Err(Error::PlainHttp)));
    let shown = format!("{:?} {:?}", builder(), builder().allow_http(true).build().unwrap());
    assert!(shown.contains("bridge.invalid") && !shown.contains(TOKEN), "{shown}");
}

#[tokio::test]
async fn one_404_does_not_make_a_bridge_clawqls_for_good() {
    let server =
        bridge("/exec", ResponseTemplate::new(200).set_body_json(json!({"stdout": "old"}))).await;
    let client = client(&server.uri());
    assert_eq!(client.call(call()).await.unwrap().stdout, "old");
    let reply = events(&[json!({"type": "done", "stdout": "new"})]);
    Mock::given(path("/v1/calls")).respond_with(reply).mount(&server).await;
    assert_eq!(client.call(call()).await.unwrap().stdout, "new");
}

#[tokio::test]
async fn a_bridge_of_another_version_is_sent_no_call() {
    for (protocol, fix) in
        [(json!(1), "Deploy this release"), (json!(99), "Upgrade Sandbridge here")]
    {
        let abilities = Backend::Bridge.abilities();
        let info = json!({"version": "9", "protocol": protocol, "secret": "current", "abilities": abilities});
        let server = bridge("/v1/info", ResponseTemplate::new(200).set_body_json(info)).await;
        let refusal = client(&server.uri()).call(call()).await.unwrap_err();
        assert!(refusal.never_started() && refusal.to_string().contains(fix), "{refusal}");
        assert_eq!(server.received_requests().await.unwrap().len(), 1);
    }
}

#[tokio::test]
async fn a_stream_of_events_ends_after_its_error() {
    let server = bridge("/v1/calls", events(&[json!({"type": "accepted"})])).await;
    let events = client(&server.uri()).stream(call()).await.unwrap().into_stream();
    let all: Vec<_> = tokio::spawn(futures::StreamExt::collect(events)).await.unwrap();
    assert!(matches!(all[..], [Ok(Event::Accepted), Err(Error::Interrupted(_))]), "{all:?}");
}
