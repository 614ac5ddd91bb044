//! What programs get over HTTP and from the Rust client. `tests/python` tries the same calls in more depth.

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Method;
use sandbridge_client::{Errno, Error, Exit, Stream};
use sandbridge_tests::{Bridge, Server};
use serde_json::{Value, json};

use crate::client::in_session;

on_both_servers!(the_routes_take_and_give_bytes, the_client_takes_and_gives_bytes);

/// More than one piece of input, and of output.
fn noise() -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(1);
    std::iter::repeat_with(|| random.u8(..)).take(2_500_000).collect()
}

fn the_routes_take_and_give_bytes(server: Server) {
    let bridge = Bridge::shared(server, &[]);
    let session = bridge.lease();
    let file = |method, path| {
        let request = bridge.anonymous(method, "/v1/file").bearer_auth(&bridge.secret);
        request.query(&[("sessionId", &*session.id), ("path", path)])
    };
    let run = |body: Value| bridge.post("/v1/run").json(&body);
    let decoded = |text: &Value| BASE64_STANDARD.decode(text.as_str().unwrap()).unwrap();

    assert_eq!(file(Method::PUT, "/tmp/a b&c/in").body(noise()).send().unwrap().status(), 200);
    let copying = json!({
        "argv": ["sh", "-c", "cat in - | tee out; printf %s $WORD >&2; kill $$"],
        "cwd": "/tmp/a b&c", "env": {"WORD": "é"}, "stdin": "/wA=", "sessionId": session.id,
    });
    let result: Value = run(copying).send().unwrap().json().unwrap();
    let expected = [noise(), vec![0xff, 0]].concat();
    assert!(decoded(&result["stdout"]) == expected);
    assert_eq!((decoded(&result["stderr"]), &result["exitCode"]), ("é".into(), &json!(143)));
    assert!(result["usage"]["peakMemory"].as_u64() > Some(0));
    assert!(file(Method::GET, "/tmp/a b&c/out").send().unwrap().bytes().unwrap() == expected);

    for (request, status, errno) in [
        (file(Method::GET, "absent"), 404, json!("ENOENT")),
        (file(Method::PUT, "/tmp").body(noise()), 422, json!("EISDIR")),
        (run(json!({"argv": ["/etc/passwd"], "sessionId": session.id})), 422, json!("EACCES")),
        (run(json!({"argv": ["true"], "stdin": "not base64"})), 400, Value::Null),
        (run(json!({"argv": ["true"], "maxOutput": 20_000_000})), 400, Value::Null),
    ] {
        let response = request.send().unwrap();
        assert_eq!(response.status(), status);
        assert_eq!(response.json::<Value>().unwrap()["systemError"]["errno"], errno);
    }

    let flood = run(json!({"argv": ["yes"], "maxOutput": 4})).header("accept", "text/event-stream");
    let text = flood.send().unwrap().text().unwrap();
    let events =
        text.lines().filter_map(|line| serde_json::from_str(line.strip_prefix("data:")?).ok());
    let events: Vec<Value> = events.filter(|event: &Value| event["type"] != "accepted").collect();
    assert_eq!(decoded(&events[0]["data"]), b"y\ny\n");
    assert_eq!(events[1]["error"], "The output is not whole");

    let (_, cell) =
        bridge.tool("execute_python", &json!({"code": "{}['k']", "sessionId": session.id}));
    assert_eq!(
        cell["exception"],
        json!({"name": "KeyError", "message": "'k'", "traceback": cell["stderr"]})
    );
}

fn the_client_takes_and_gives_bytes(server: Server) {
    in_session(server, async |session| {
        session.write("/tmp/deep/in", noise()).await?;
        let copying =
            session.run(["sh", "-c", "cat in - | tee $NAME"]).cwd("/tmp/deep").env("NAME", "out");
        let done = copying.stdin(noise()).await?;
        assert!(done.exit.success() && done.stdout == noise().repeat(2) && done.peak_memory > 0);
        assert!(session.read("/tmp/deep/out").await? == done.stdout);

        let mut pieces = Vec::new();
        session
            .run(["echo", "$HOME"])
            .stream(|stream, bytes| pieces.push((stream, bytes.to_vec())))
            .await?;
        assert_eq!(pieces, [(Stream::Stdout, b"$HOME\n".into())]);

        let hog = session.run(["python3", "-c", "b'x' * 100_000_000"]).max_memory(50_000_000);
        assert_eq!(hog.await?.exit, Exit::Signal(9));
        assert!(matches!(session.run(["yes"]).max_output(10).await, Err(Error::OutputNotWhole(_))));
        assert_eq!(session.read("/tmp").await.unwrap_err().errno(), Some(Errno::EISDIR));
        assert_eq!(session.python("1 / 0").await?.exception.unwrap().name, "ZeroDivisionError");
        Ok(())
    });
}
