//! Well-formed messages with values of any shape in any place.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use sandbridge_protocol::Backend;

use super::*;

fn any_json() -> impl Strategy<Value = Value> {
    let words = select(
        &[
            "python",
            "shell",
            "ephemeral",
            "tools/call",
            "initialize",
            STATELESS,
            "[\"a\"]",
            "1e999",
        ][..],
    );
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        words.prop_map(Value::from),
        "(?s).{0,400}".prop_map(Value::from),
    ];
    leaf.prop_recursive(2, 8, 3, |inner| {
        let key = select(&["name", "content", "encoding", "progressToken", VERSION_KEY][..]);
        let object = prop::collection::vec((key, inner.clone()), 0..3).prop_map(Value::from_iter);
        prop_oneof![prop::collection::vec(inner, 0..3).prop_map(Value::from), object]
    })
}

fn server() -> Server {
    let settings = Settings::read(|_| Vec::new()).unwrap();
    let conditions = settings.conditions();
    Server::new(Rc::new(settings), Backend::Host.abilities(), conditions)
}

fn any_name() -> impl Strategy<Value = &'static str> {
    let mut arguments = Arguments::new(&Value::Null);
    for tool in Tool::ALL {
        tool.read(&mut arguments, &server(), &SessionId::shared_default());
    }
    select(arguments.names().collect::<Vec<_>>())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn every_request_gets_its_own_reply_or_a_call_within_the_limits(
        tool in select(Tool::ALL),
        odd_arguments in prop::collection::vec((any_name(), any_json()), 0..3),
        odd_part in prop::option::of((select(&["/method", "/params", "/params/_meta", "/params/arguments"][..]), any_json())),
    ) {
        let mut arguments = json!({"code": "1", "command": "true", "language": "python", "file_path": "a"});
        for (name, value) in odd_arguments {
            arguments[name] = value;
        }
        let params = json!({"name": tool.name(), "arguments": arguments, "_meta": {}});
        let mut message = json!({"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": params});
        if let Some((pointer, value)) = odd_part {
            *message.pointer_mut(pointer).unwrap() = value;
        }
        let server = server();
        match server.dispatch(&message, None) {
            Dispatch::Reply(reply) | Dispatch::Reject(reply) => prop_assert_eq!(&reply["id"], 7),
            Dispatch::Call(received, _) => match received.call.action {
                sandbridge_protocol::Action::Run(run) => {
                    let settings = &server.settings;
                    let cap = if run.asks_for_job() { settings.job_time() } else { settings.max_timeout };
                    prop_assert!(run.requested_timeout() <= cap);
                }
                action => prop_assert_eq!(action.tool(), tool.name()),
            },
            Dispatch::Nothing | Dispatch::Cancel(_) => prop_assert!(false, "the request was ignored"),
        }
    }
}
