//! Tools, arguments, commands, flags, variables and routes.

use std::mem::discriminant;

use sandbridge_tests::{Bridge, Host, Server};
use serde_json::Value;

use super::of_each_release;
use crate::native;

/// The defaults and fields that have changed on purpose, as the changelog says.
const CHANGED: [&str; 2] =
    ["SANDBRIDGE_MAX_OUTPUT", "authorization_response_iss_parameter_supported"];

on_both_servers!(every_route_answers_as_it_did);

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Asserts that `now` takes all that `then` took.
#[track_caller]
fn assert_as_open(then: &Value, now: &Value, place: &str) {
    assert_eq!(now["type"], then["type"], "{place}");
    let is_within = |few: &Value, many: &Value| list(few).iter().all(|it| list(many).contains(it));
    assert!(is_within(&now["required"], &then["required"]), "{place} requires more: {now}");
    let is_as_wide = then["enum"].is_array() && is_within(&then["enum"], &now["enum"]);
    assert!(now["enum"].is_null() || is_as_wide, "{place} has lost a choice: {now}");
    assert!(now["minimum"].as_f64() <= then["minimum"].as_f64(), "{place} has a higher minimum");
    for (name, property) in then["properties"].as_object().into_iter().flatten() {
        assert_as_open(property, &now["properties"][name], &format!("{place}.{name}"));
    }
    if then["items"].is_object() {
        assert_as_open(&then["items"], &now["items"], place);
    }
}

#[test]
fn every_tool_takes_the_arguments_that_it_took() {
    let then = of_each_release("tools.json");
    let now = Host::stdio(&native(), &[]).tools();
    assert_eq!(then.each_ref().map(|tools| list(tools).len()), [7, 12]);
    for tool in then.iter().flat_map(list) {
        let name = tool["name"].as_str().unwrap();
        let same = now.iter().find(|it| it["name"] == name).unwrap_or_else(|| panic!("no {name}"));
        assert_as_open(&tool["inputSchema"], &same["inputSchema"], name);
    }
}

#[test]
fn every_command_takes_the_flags_that_it_took() {
    let machine = native();
    let releases = of_each_release("commands.json");
    for (command, flags) in releases.iter().flat_map(|it| it["commands"].as_object().unwrap()) {
        for flag in flags.as_str().unwrap().split(" | ") {
            // Flags are read in order, so an unknown one is refused before help is given.
            let line = format!("{command} {flag} --help").replace("-l 1", "-l go");
            let line = line.replace("--language 1", "--language go");
            machine.sandbridge(&line.split_whitespace().collect::<Vec<_>>()).ok();
        }
    }
    machine.sandbridge(&["run", "--no-such-flag", "--help"]).exited(2, &["no-such-flag"]);
}

#[test]
fn every_variable_is_read_and_has_the_default_that_it_had() {
    let help =
        ["mcp", "serve"].map(|command| native().sandbridge(&[command, "--help"]).ok().to_owned());
    let help = help.concat().split_whitespace().collect::<Vec<_>>().join(" ");
    let releases = of_each_release("commands.json");
    for (variable, default) in releases.iter().flat_map(|it| it["variables"].as_object().unwrap()) {
        let expected = match default.as_str().unwrap() {
            _ if CHANGED.contains(&variable.as_str()) => format!("[env: {variable}]"),
            "" => format!("[env: {variable}]"),
            default => format!("[default: {default}] [env: {variable}]"),
        };
        assert!(help.contains(&expected), "no {expected}");
    }
}

/// Asserts that `now` has every field of `then`, and the same values where those do not vary.
#[track_caller]
fn assert_as_full(then: &Value, now: &Value, place: &str) {
    const STEADY: [&str; 7] = ["stdout", "exitCode", "success", "value", "type", "ended", "files"];
    assert_eq!(discriminant(now), discriminant(then), "{place}: {now}, which was {then}");
    let fields = then.as_object().into_iter().flatten();
    for (name, field) in fields.filter(|(name, _)| !CHANGED.contains(&name.as_str())) {
        assert!(
            !STEADY.contains(&name.as_str()) || now[name] == *field,
            "{place}: {name} in {now}"
        );
        assert_as_full(field, &now[name], &format!("{place} {name}"));
    }
    if let Some(first) = list(then).first() {
        // Other tests have sandboxes on the same bridge.
        let same = list(now).iter().find(|it| it["sandboxId"] == first["sandboxId"]);
        assert_as_full(first, same.unwrap_or(&Value::Null), place);
    }
}

fn every_route_answers_as_it_did(server: Server) {
    let bridge = Bridge::shared(server, &[]);
    for exchange in of_each_release("routes.json").iter().flat_map(list) {
        let [method, path, body] = list(&exchange["request"]) else { panic!("{exchange}") };
        let method = method.as_str().unwrap().parse().unwrap();
        let request = bridge.anonymous(method, path.as_str().unwrap()).bearer_auth(&bridge.secret);
        let response = if body.is_null() { request } else { request.json(body) }.send().unwrap();
        assert_eq!(response.status().as_u16(), exchange["status"], "{path}");
        let text = response.text().unwrap();
        let answer = serde_json::from_str(text.rsplit("data: ").next().unwrap());
        assert_as_full(&exchange["answer"], &answer.unwrap_or_default(), &path.to_string());
    }
}
