//! Input for runs: a text, or a terminal that later calls type into.

use sandbridge_tests::{Reply, Session, assert_mentions};
use serde_json::{Value, json};

/// Reads on from `page` until the output has `text`, however slow the machine is.
#[track_caller]
fn until(session: &Session, page: &Reply, text: &str) -> String {
    let mut shown = page.running().to_owned();
    for _ in 0..30 {
        // A program may set its terminal to end lines with `\r\n`, as newer Pythons' prompt does.
        if shown.replace("\r\n", "\n").contains(text) {
            return shown;
        }
        shown += session.job(page, json!({"wait": 2})).running();
    }
    panic!("no {text:?} in {shown:?}");
}

#[track_caller]
fn interactive(session: &Session, tool: &str, mut arguments: Value, prompt: &str) -> Reply {
    arguments["interactive"] = true.into();
    let job = session.call(tool, arguments);
    until(session, &job, prompt);
    job
}

#[track_caller]
fn answer(session: &Session, job: &Reply, input: &str, then: &str) -> String {
    until(session, &session.job(job, json!({"input": input})), then)
}

#[track_caller]
fn last_answer(session: &Session, job: &Reply, input: &str) -> (String, Reply) {
    session.finish(&session.job(job, json!({"input": input})))
}

#[test]
fn stdin_is_read_to_its_end_and_is_gone_for_the_next_run() {
    let session = Session::start();
    let stdin = "é\n".repeat(100_000);
    let node = "console.log(require('fs').readFileSync(0).length)";
    let python = "import sys; print(len(sys.stdin.read().encode()))";
    let stream = "let size = 0; for await (const chunk of process.stdin) size += chunk.length; console.log(size)";
    for (tool, mut arguments) in [
        ("execute_command", json!({"command": "echo $(wc -c)"})),
        ("execute_code", json!({"language": "python", "code": python})),
        ("execute_code", json!({"language": "javascript", "code": node})),
        ("execute_python", json!({"code": python})),
        ("execute_python", json!({"code": "print(sh('echo $(wc -c)'), end='')"})),
        ("execute_javascript", json!({"code": node})),
        ("execute_javascript", json!({"code": stream})),
    ] {
        let without = arguments.clone();
        arguments["stdin"] = stdin.as_str().into();
        assert_eq!(session.call(tool, arguments).ok(), "300000\n", "{without}");
        assert_eq!(session.call(tool, without.clone()).ok(), "0\n", "{without}");
    }
    assert_eq!(
        session.call("execute_python", json!({"code": "input()", "stdin": "a\nb\n"})).value(),
        Some("'a'")
    );
    session.py("input()").failed(&["EOFError"]);
    let both = json!({"command": "cat", "stdin": "a", "interactive": true});
    session.call("execute_command", both).refused(&["stdin", "interactive"]);
}

#[test]
fn a_cell_that_wants_input_and_has_none_gets_a_hint() {
    let session = Session::start();
    for code in
        ["input('name? ')", "import getpass; getpass.getpass()", "x = 1\nbreakpoint()\nx = 2"]
    {
        session.py(code).noticed("hint", &["interactive", "stdin"]);
    }
    session.py("import pickle; pickle.loads(b'')").failed(&["EOFError"]).quiet();
}

#[test]
fn a_command_has_a_real_terminal() {
    let session = Session::start();
    let command = r#"test -t 0 -a -t 1 -a -t 2 || exit; printf 'name? '; read -r name < /dev/tty
        stty -echo; printf 'password? '; read -r secret; echo "$name has ${#secret}"; trap 'echo caught; exit 5' INT
        echo sleeping; sleep 100"#;
    let job = interactive(&session, "execute_command", json!({"command": command}), "name? ");
    session.job(&job, json!({"input": "x".repeat(5000)})).refused(&["nothing was typed"]);
    session.job(&job, json!({"input": "Zo"})).noticed("hint", &["newline"]).running();
    assert_eq!(answer(&session, &job, "é\n", "password? "), "é\npassword? ");
    assert_eq!(answer(&session, &job, "hunter2\n", "sleeping\n"), "Zoé has 7\nsleeping\n");
    let (stdout, last) = last_answer(&session, &job, "\u{3}");
    assert!(stdout.contains("caught") && last["exitCode"] == 5, "{stdout} {last}");
    session.job(&job, json!({"input": "more\n"})).refused(&["ended"]);
}

#[test]
fn a_programs_own_prompt_can_be_driven() {
    let session = Session::start();
    let job = interactive(&session, "execute_command", json!({"command": "python3 -q"}), ">>> ");
    let slow = json!({"input": "import time; time.sleep(1); print(6 * 7)\n", "wait": 60});
    until(&session, &session.job(&job, slow), "42\n>>> ");
    last_answer(&session, &job, "\u{4}").1.ok();
}

#[test]
fn pdb_is_driven_to_a_variables_value() {
    let session = Session::start();
    let code = "def total(prices):\n    subtotal = sum(prices)\n    breakpoint()\n    return subtotal * 2\ntotal([20, 1])";
    let job = interactive(&session, "execute_python", json!({"code": code}), "(Pdb) ");
    assert_eq!(answer(&session, &job, "p subtotal\n", "(Pdb) "), "21\n(Pdb) ");
    assert_mentions(&answer(&session, &job, "list\n", "(Pdb) "), &["return subtotal * 2"]);
    // Stepping off the end of the cell ends it, rather than enter the interpreter's own code.
    let (stdout, last) = last_answer(&session, &job, &"next\n".repeat(8));
    assert!(
        last.quiet().value() == Some("42") && !stdout.contains("sandbridge_kernel"),
        "{stdout}"
    );

    let job = interactive(&session, "execute_python", json!({"code": "total([1])"}), "(Pdb) ");
    session.job(&job, json!({"stop": true})).failed(&[]);
    assert_eq!(session.py("total.__name__").quiet().value(), Some("'total'"));
}

#[test]
fn a_cell_asks_and_is_answered() {
    let session = Session::start();
    let readline =
        "const lines = require('readline/promises').createInterface(process.stdin, process.stdout)
        const who = await lines.question('who? '); lines.close(); who";
    for (tool, code) in
        [("execute_python", "who = input('who? '); who"), ("execute_javascript", readline)]
    {
        let job = interactive(&session, tool, json!({"code": code}), "who? ");
        assert_eq!(last_answer(&session, &job, "Zoé\n").1.value(), Some("'Zoé'"));
        let again = interactive(&session, tool, json!({"code": code}), "who? ");
        session.job(&again, json!({"input": "\u{3}", "wait": 60})).failed(&["Interrupt"]);
        assert_eq!(session.call(tool, json!({"code": "who"})).quiet().value(), Some("'Zoé'"));
    }
}
