//! `execute_javascript`.

use std::time::Duration;

use sandbridge_tests::Session;
use serde_json::json;

use crate::SMALL;

/// A session whose interpreter has started and holds `kept = 1`.
fn warm() -> Session {
    let session = Session::start();
    session.js("let kept = 1").ok();
    session
}

#[test]
fn state_lasts_and_the_last_expression_is_the_value() {
    let session = Session::start();
    for (code, value) in [
        (
            "const { a, b: [c] } = { a: 20, b: [1] }; function double(n) { return 2 * n }; class Box { v = 2 }",
            None,
        ),
        ("double(a) + new Box().v * c", Some("42")),
        ("hoisted(); function hoisted() {}", None),
        ("[a, { c }] // a comment", Some("[ 20, { c: 1 } ]")),
        ("import path, { sep } from 'node:path'; import * as os from 'os'", None),
        (
            "[path.sep, sep, os.EOL, require('path').sep, (await import('path')).sep].join('').length",
            Some("5"),
        ),
        ("require('fs').readdirSync('.') instanceof Array", Some("true")),
        ("undefined", None),
    ] {
        assert_eq!(session.js(code).quiet().value(), value, "{code}");
    }
    let cell = json!({"code": "[typeof a, typeof require]", "reset": true});
    assert_eq!(
        session.call("execute_javascript", cell).value(),
        Some("[ 'undefined', 'function' ]")
    );
}

#[test]
fn a_name_can_be_declared_again() {
    let session = Session::start();
    session.js(r#"const rate = JSON.parse("{")"#).failed(&["SyntaxError"]);
    session.js("const rate = 2").ok();
    assert_eq!(session.js("const rate = 3; console.log(rate)").ok(), "3\n");
    assert_eq!(session.js("let rate = 4; class A {}; rate").value(), Some("4"));
    assert_eq!(session.js("class A { static n = 5 }; A.n").value(), Some("5"));
}

#[test]
fn promises_are_awaited() {
    let session = Session::start();
    session.js("const got = await new Promise(r => setTimeout(r, 50, 8))").ok();
    let later =
        "(async () => { await new Promise(r => setTimeout(r, 50)); console.log(got + 1) })()";
    assert_eq!(session.js(later).ok(), "9\n");
}

#[test]
fn output_of_children_is_in_order() {
    let code =
        "console.log('p1'); require('child_process').execSync('echo p2', { stdio: 'inherit' });
                process.stdout.write('p3\\n'); console.error('aside')";
    let reply = Session::start().js(code);
    assert_eq!((reply.ok(), reply.text("stderr")), ("p1\np2\np3\n", "aside\n"));
}

#[test]
fn errors_are_reported_and_lose_nothing() {
    let session = warm();
    let wait = "await new Promise(r => setTimeout(r, 200))";
    for code in [
        "throw new Error('bo' + 'om')".to_owned(),
        "await Promise.reject('bo' + 'om')".to_owned(),
        format!("setTimeout(() => {{ throw new Error('bo' + 'om') }}); {wait}"),
        format!("Promise.reject(new Error('bo' + 'om')); {wait}"),
    ] {
        let reply = session.js(&code);
        let stderr = reply.quiet().text("stderr");
        assert!(stderr.contains("boom") && !stderr.contains("kernel"), "{code}: {reply}");
        assert_eq!(session.js("kept").quiet().value(), Some("1"));
    }
    session.js("let = = 1").failed(&["SyntaxError"]).quiet();
}

#[test]
fn a_timeout_interrupts_and_keeps_state_and_output() {
    let session = warm();
    for (step, wait) in
        ["while (true) {}", "await new Promise(() => {})", "await null; while (true) {}"]
            .into_iter()
            .enumerate()
    {
        let code = format!("kept = {step}; console.log('at', kept); {wait}");
        let reply = session.call("execute_javascript", json!({"code": code, "timeout": 1}));
        assert_eq!(reply.failed(&[]).notices(), ["timeout"], "{wait}");
        assert_eq!(reply.text("stdout"), format!("at {step}\n"));
        assert_eq!(session.js("kept").quiet().value(), Some(&*step.to_string()));
    }
}

#[test]
fn cancelling_interrupts_and_keeps_state() {
    let session = warm();
    let cell = json!({"code": "console.log('begun'); while (true) {}", "timeout": 250});
    session.begin("execute_javascript", cell).showing("begun").cancel();
    assert_eq!(session.js("kept").quiet().value(), Some("1"));
}

#[test]
fn an_interpreter_that_dies_is_replaced_and_says_so() {
    let session = warm();
    session.js("process.kill(process.pid, 'SIGKILL')").failed(&[]).noticed("state_lost", &[]);
    assert_eq!(session.js("typeof kept == 'undefined'").quiet().value(), Some("true"));
}

#[test]
fn a_name_that_node_defines_is_a_variable_like_any_other() {
    let session = Session::start();
    for (code, value) in [
        (
            "function early() { return typeof crypto === 'string' && crypto }; early()",
            Some("false"),
        ),
        ("let performance = 0; function add(x) { performance += x }", None),
        ("add(5); performance", Some("5")),
        ("performance = 1; add(1); ({ performance })", Some("{ performance: 2 }")),
        ("const { crypto = 'mine' } = {}; early()", Some("'mine'")),
        ("[eval('performance'), typeof globalThis.performance.now]", Some("[ 2, 'function' ]")),
        ("((performance) => { { let crypto = 7; return performance + crypto } })(1)", Some("8")),
        (
            "class Event {}; const URL = () => {}; [new Event(), URL.name]",
            Some("[ Event {}, 'URL' ]"),
        ),
        ("require('url').pathToFileURL('/a').href", Some("'file:///a'")),
        ("var module = 1; function next() { return ++module }", None),
        ("next(); module", Some("2")),
        (
            "const ask = () => fetch(); globalThis.fetch = () => 9; [ask(), `${ask}`]",
            Some("[ 9, '() => fetch()' ]"),
        ),
        ("var File = 3; eval('File++'); [File, ((File) => eval('File'))(1)]", Some("[ 4, 1 ]")),
        ("(() => { { function atob() { return 1 } } return atob() })()", Some("1")),
        ("(() => { with ({ Blob: 7 }) return Blob })()", Some("7")),
        ("(() => { eval('var process = 1'); return process })()", Some("1")),
        ("[Promise.resolve(3)]", Some("[ Promise { 3 } ]")),
    ] {
        assert_eq!(session.js(code).quiet().value(), value, "{code}");
    }
    session.js("crypto = 1").failed(&["constant"]);
    let cell = json!({"code": "(() => [typeof performance.now, typeof module])()", "reset": true});
    assert_eq!(session.call("execute_javascript", cell).value(), Some("[ 'function', 'object' ]"));
}

#[test]
fn a_large_value_is_short_and_costs_no_memory() {
    let session = Session::with(SMALL);
    session.js("const text = `<${'\\0'.repeat(60_000_000)}>`").ok();
    for (code, start, end) in [
        ("text", r"'<\x00", r"\x00>'"),
        ("[text, 1]", "[\n  '<", "  1\n]"),
        (
            "Object.fromEntries(Array.from({ length: 1e5 }, (_, n) => [`k${n}`, n]))",
            "{\n  k0: 0,",
            "99999\n}",
        ),
    ] {
        let reply = session.js(code);
        let value = reply.noticed("truncated", &["max-value"]).value().unwrap();
        assert!(value.starts_with(start) && value.ends_with(end) && value.len() <= 500, "{reply}");
    }
}

#[test]
fn a_cancellation_never_reaches_the_next_cell() {
    let session = warm();
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..200 {
        let code = "await new Promise(resolve => setTimeout(resolve, 2))";
        let cell = session.begin("execute_javascript", json!({"code": code}));
        std::thread::sleep(Duration::from_micros(random.u64(..5000)));
        cell.cancel();
        let next = session.js(&format!("{code}; kept"));
        assert_eq!((next.quiet().value(), next.text("stderr")), (Some("1"), ""), "round {round}");
    }
}

#[test]
fn a_module_that_was_edited_is_named() {
    let session = Session::start();
    for (file, source, load) in [
        ("calc.cjs", "exports.vat = 20", "require('./calc.cjs').vat"),
        ("rate.mjs", "export const vat = 20", "(await import('./rate.mjs')).vat"),
    ] {
        session.write(file, source).ok();
        assert_eq!(session.js(load).quiet().value(), Some("20"));
        session.edit(file, "20", "21").ok();
        session.js(load).noticed("hint", &[file, "old code"]);
    }
}
