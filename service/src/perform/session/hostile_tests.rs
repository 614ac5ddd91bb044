//! A session against a fake guest that lies, floods and stalls. Time is simulated.

use std::time::Duration;

use bytes::Bytes;
use futures::{FutureExt, StreamExt, stream};
use http::Response;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sandbridge_protocol::guest::{FILE_NAME, FILE_SIZE, FILES_SKIPPED};
use sandbridge_protocol::{Action, Call, Event, Language, Mode, sse};
use serde_json::{Value, json};

use super::*;
use crate::fake::{Behaviour, Fake, body, exit, saying, simulate};
use crate::{Body, check};

/// What a call to the fake guest returned, emitted and left behind.
struct Aftermath {
    result: Result<Outcome, Failure>,
    events: Vec<Event>,
    elapsed: Duration,
    fake: Rc<Fake>,
}

fn endure(
    action: impl Into<Action>,
    behaviour: impl Fn() -> Response<Body> + 'static,
) -> Aftermath {
    simulate(async {
        let fake = Fake::new(behaviour);
        let services = fake.services();
        let mut call = Call::new(SandboxId::ephemeral(), action);
        check(&mut call, &services.settings).unwrap();
        let call = call.into();
        let (caller, events) = services.callers.admit(&call).unwrap();
        let result = Session::new(services, Rc::new(fake.clone()), None).call(call, caller).await;
        let events =
            events.take_until(tokio::time::sleep(Duration::from_millis(1))).collect().await;
        assert_eq!(fake.requests.get(), 1, "the call must be sent once");
        Aftermath { result, events, elapsed: fake.epoch.elapsed(), fake }
    })
}

fn cell() -> Run {
    Run::new(Mode::Cell { reset: false }, Language::Python, "1").timeout(Duration::from_secs(10))
}

fn repeating(chunk: impl Into<Bytes>) -> impl Fn() -> Response<Body> {
    let chunk = chunk.into();
    move || body(stream::repeat(chunk.clone()))
}

fn output(text: &str) -> Value {
    json!({"Output": {"stream": "stdout", "text": text}})
}

#[track_caller]
fn assert_given_up(aftermath: &Aftermath) {
    let outcome = aftermath.result.as_ref().unwrap();
    assert!(!outcome.success && outcome.error.as_ref().unwrap().contains("unknown"), "{outcome:?}");
    assert!(aftermath.fake.is_destroyed.get());
    assert!(outcome.stdout.len() < 51_000 && aftermath.events.len() < 4000);
    assert!(aftermath.elapsed < Duration::from_secs(30));
}

#[test]
fn an_honest_guest_is_kept() {
    let aftermath = endure(cell(), saying(vec![output("out"), exit("1")]));
    let outcome = aftermath.result.unwrap();
    assert_eq!(
        (outcome.success, &*outcome.stdout, outcome.value.as_deref()),
        (true, "out", Some("1"))
    );
    assert!(!aftermath.fake.is_destroyed.get());
}

#[test]
fn a_flood_of_any_kind_ends_the_sandbox() {
    let picture = json!({"Image": {"mimeType": "image/png", "data": "iVBORw0KGgo="}});
    let ask = json!({"Ask": {"id": 1, "ask": {"Mcp": "{}"}}});
    for event in [output(&"x".repeat(1000)), output(""), picture, ask] {
        assert_given_up(&endure(cell(), repeating(sse::encode(&event))));
    }
    assert_given_up(&endure(cell(), repeating(vec![b'x'; 1 << 16])));
}

#[test]
fn a_stall_ends_the_sandbox_and_keeps_the_output() {
    let first = || stream::iter([sse::encode(&output("early")).into()]);
    let aftermath = endure(cell(), move || body(first().chain(stream::pending())));
    assert_given_up(&aftermath);
    assert_eq!(aftermath.result.unwrap().stdout, "early");

    let drip = |()| {
        tokio::time::sleep(Duration::from_secs(1)).map(|()| Bytes::from_static(sse::KEEP_ALIVE))
    };
    assert_given_up(&endure(cell(), move || body(stream::repeat(()).then(drip))));
}

#[test]
fn an_impossible_answer_ends_the_sandbox() {
    let package = json!({"Ask": {"id": 1, "ask": {"Package": {"method": "GET", "base": "", "path": "/pip/a/"}}}});
    let exec = Run::new(Mode::Exec, Language::Shell, "true");
    assert_given_up(&endure(exec, saying(vec![package, exit("")])));
    for events in [vec![], vec![json!("nonsense")], vec![exit(&"v".repeat(30_000))]] {
        assert_given_up(&endure(cell(), saying(events)));
    }
}

#[test]
fn a_guest_is_not_believed_that_nothing_ran() {
    let claim = json!({"Failed": {"error": "try elsewhere", "kind": "unavailable"}});
    assert!(!endure(cell(), saying(vec![claim])).result.unwrap_err().kind.never_started());
}

#[test]
fn a_picture_that_is_none_is_dropped() {
    let pictures = |kind: &str, data: &str| {
        let events = endure(
            cell(),
            saying(vec![json!({"Image": {"mimeType": kind, "data": data}}), exit("")]),
        )
        .events;
        events.iter().filter(|event| matches!(event, Event::Image(_))).count()
    };
    assert_eq!(pictures("image/png", "iVBORw0KGgo="), 1);
    assert_eq!(pictures("image/png", "PHN2Zz4=") + pictures("text/html", "iVBORw0KGgo="), 0);
}

#[test]
fn an_export_is_stored_only_if_it_is_what_the_guest_said() {
    let export = |size: u64, content: Behaviour| {
        let aftermath = endure(Action::Export("file".into()), move || {
            let head =
                Response::builder().header(FILE_NAME, "..%2F..%2Fx").header(FILES_SKIPPED, 0);
            head.header(FILE_SIZE, size).body(content().into_body()).unwrap()
        });
        assert_eq!(aftermath.fake.is_destroyed.get(), aftermath.elapsed > Duration::from_mins(1));
        (aftermath.result.is_ok(), aftermath.fake.stored.take())
    };
    let four = || Rc::new(|| body(stream::iter(["four".into()])));
    assert_eq!(export(4, four()), (true, vec![".._.._x".to_owned()]));
    assert_eq!(export(3, four()), (false, vec![]));
    assert_eq!(export(5, four()), (false, vec![]));
    assert_eq!(export(u64::MAX, Rc::new(repeating(vec![0; 1 << 20]))), (false, vec![]));
    assert_eq!(export(4, Rc::new(|| body(stream::pending()))), (false, vec![]));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_damaged_stream_gives_a_result_or_ends_the_sandbox(damage in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..4)) {
        let mut bytes = [sse::encode(&output("é")), sse::encode(&exit("1"))].concat();
        for (place, byte) in damage {
            *place.get_mut(&mut bytes) = byte;
        }
        let aftermath = endure(cell(), move || Response::new(Body::Whole(bytes.clone().into())));
        prop_assert_eq!(aftermath.result.unwrap().error.is_some(), aftermath.fake.is_destroyed.get());
    }
}

#[test]
fn a_wait_buys_time_only_once() {
    let wait = |()| {
        let event = sse::encode(&json!({"Waiting": "Cell"}));
        let events = [event, sse::encode(&json!("Started"))].concat();
        tokio::time::sleep(Duration::from_secs(1)).map(|()| Bytes::from(events))
    };
    assert_given_up(&endure(cell(), move || body(stream::repeat(()).then(wait))));
}
