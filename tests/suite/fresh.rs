//! Fresh processes: `sandbox_exec`, `execute_code` and `execute_command`.

use sandbridge_tests::{Session, assert_mentions, eventually, target, unique};
use serde_json::json;

use crate::AWAIT_GO;

#[test]
fn each_language_gives_the_whole_result_object() {
    let session = Session::start();
    let python = "import sys; print(6 * 7); print('note', file=sys.stderr)";
    let javascript = "console.log(6 * 7); console.error('note')";
    let shell = "echo $((6 * 7)); echo note >&2";
    let replies = [
        session.exec("python", python),
        session.exec("javascript", javascript),
        session.exec("shell", shell),
        session.code("python", python),
        session.code("javascript", javascript),
        session.sh(shell),
    ];
    for (earlier_calls, mut reply) in replies.into_iter().enumerate() {
        assert!(reply["durationMs"].is_u64(), "{reply}");
        reply.object.as_object_mut().unwrap().remove("durationMs");
        let mut expected = json!({
            "stdout": "42\n",
            "stderr": "note\n",
            "exitCode": 0,
            "success": true,
            "sandboxId": format!("session-{}", session.id),
            "backend": target().label(),
        });
        // Over HTTP no connection stands for the session, so the result names it.
        if !target().has_shim() {
            expected["sessionId"] = json!(session.id);
            if earlier_calls == 0 {
                expected["newSession"] = json!(true);
            }
        }
        assert_eq!(reply.object, expected);
    }
}

#[test]
fn code_that_fails_is_a_result_with_clawqls_error() {
    let session = Session::start();
    for (code, exit_code, local_error) in [
        ("echo ' oops ' >&2; exit 3", 3, "oops"),
        ("exit 4", 4, "exit 4"),
        ("exit 125", 125, "exit 125"),
        ("kill -KILL $$", -1, "exit -1"),
    ] {
        let reply = session.exec("shell", code);
        assert_eq!(reply.failed(&[]).quiet()["exitCode"], exit_code, "{code}");
        let error = (target().label() != "bridge").then_some(local_error);
        assert_eq!(reply["error"].as_str(), error, "{code}");
    }
    session.code("python", "1 / 0").failed(&["ZeroDivisionError", "1 / 0"]);
    session.code("javascript", "throw new RangeError('far')").failed(&["RangeError: far"]);
}

#[test]
fn notices_never_come_from_words_in_the_output() {
    let words = "MemoryError; Killed; timed out; No space left on device; Network is unreachable";
    Session::start().sh(&format!("echo '{words}' >&2; exit 137")).failed(&[]).quiet();
}

#[test]
fn stdin_is_at_its_end() {
    let session = Session::start();
    assert_eq!(session.sh("wc -l; echo after").ok().trim_start(), "0\nafter\n");
    session.code("python", "input('city? ')").failed(&["EOFError"]).quiet();
    let read = "console.log(require('fs').readFileSync(0).length)";
    assert_eq!(session.code("javascript", read).ok(), "0\n");
}

#[test]
fn each_command_gets_a_new_bash() {
    let session = Session::start();
    assert_eq!(
        session.sh("set -euo pipefail; test -d /no/such; echo reached").failed(&[])["exitCode"],
        1
    );
    assert_eq!(session.sh("export NOT_SET=1; cd /; exit 17").failed(&[])["exitCode"], 17);
    assert_eq!(session.sh(r#"echo "ok$NOT_SET""#).ok(), "ok\n");
    assert_eq!(session.sh("[[ $PWD == $WORKSPACE ]] && echo {a,b}").ok(), "a b\n");
}

#[test]
fn javascript_takes_require_import_and_await() {
    let session = Session::start();
    session.sh("echo 'exports.a = 1' > a.cjs; echo 'export const b = 2' > b.mjs").ok();
    let code = "import path from 'node:path';
                import { b } from './b.mjs';
                const { a } = require('./a.cjs');
                console.log(path.basename('x/y'), a, b, await Promise.resolve(3));";
    assert_eq!(session.exec("javascript", code).ok(), "y 1 2 3\n");
    assert_eq!(session.code("javascript", code).ok(), "y 1 2 3\n");
}

#[test]
fn python_imports_modules_from_the_workspace() {
    let session = Session::start();
    session.sh("echo 'ANSWER = 42' > helper.py").ok();
    let code = "import helper; print(helper.ANSWER, __name__)";
    for reply in [session.exec("python", code), session.code("python", code), session.py(code)] {
        assert_eq!(reply.ok(), "42 __main__\n");
    }
}

#[test]
fn large_source_runs() {
    let session = Session::start();
    let text = "x".repeat(200_000);
    for reply in [
        session.code("python", &format!("print(len('{text}'))")),
        session.code("javascript", &format!("console.log('{text}'.length)")),
        session.sh(&format!("text={text}; echo ${{#text}}")),
        session.py(&format!("print(len('{text}'))")),
        session.js(&format!("console.log('{text}'.length)")),
    ] {
        assert_eq!(reply.ok(), "200000\n");
    }
}

#[test]
fn runs_at_once_keep_their_own_source_and_leave_no_file() {
    let session = Session::start();
    let begin = |n| {
        session.begin("sandbox_exec", json!({"language": "python", "code": format!("print({n})")}))
    };
    let runs: Vec<_> = (0..8).map(begin).collect();
    for (n, run) in runs.into_iter().enumerate() {
        assert_eq!(run.reply().ok(), format!("{n}\n"));
    }
    session.code("javascript", "1").ok();
    session.py("1").ok();
    session.js("1").ok();
    assert_eq!(session.sh("ls -A").ok(), "");
}

#[test]
fn the_workspace_is_home_and_working_directory() {
    let session = Session::start();
    let reply = session.sh(r#"echo "$WORKSPACE"; echo "$HOME"; pwd -P"#);
    let workspace = reply.ok().lines().next().unwrap();
    assert_eq!(reply.ok(), format!("{workspace}\n").repeat(3));
    assert_eq!(workspace == "/workspace", target().has_own_filesystem());
}

#[test]
fn the_model_is_told_where_there_is_no_real_workspace() {
    let session = Session::start();
    let reply = session.sh("cat /workspace/no-such-file");
    if target().has_own_filesystem() {
        reply.failed(&[]).quiet();
    } else {
        reply.failed(&[]).noticed("hint", &["$WORKSPACE"]);
        session.sh("cat no-such-file").failed(&[]).quiet();
        assert_mentions(&session.host.instructions(), &["relative"]);
    }
}

#[test]
fn each_run_has_a_temporary_directory_that_goes_with_it() {
    let session = Session::start();
    let command = format!(r#"touch "$TMPDIR/mine"; echo "$TMPDIR" > where; echo made; {AWAIT_GO}"#);
    let first = session.begin("execute_command", json!({"command": command})).showing("made");
    assert_eq!(session.sh(r#"ls -A "$TMPDIR"; touch go"#).ok(), "");
    first.reply().ok();
    eventually("it is gone", || session.sh(r#"test ! -e "$(cat where)""#)["success"] == true);
}

#[test]
fn tmp_is_emptied_only_when_no_run_is_going_if_it_must_be_fresh() {
    let session = Session::with(crate::SMALL);
    let file = format!("/tmp/{}", unique());
    let command = format!("echo kept > {file}; echo made; {AWAIT_GO}; cat {file}");
    let first = session.begin("execute_command", json!({"command": command})).showing("made");
    session.assert_alive();
    session.sh("touch go").ok();
    assert_eq!(first.reply().ok(), "made\nkept\n");
    eventually("it is gone", || session.sh(&format!("test ! -e {file}"))["success"] == true);
}

#[test]
fn the_next_program_starts_with_all_that_the_last_one_changed() {
    let session = Session::start();
    // Python reads a `.pth` file, and what that imports, only as it starts, which a spare has done already.
    let code = r#"
import builtins, site, time
print(getattr(builtins, "last", None), input())
time.sleep(0.01)
with open(site.getsitepackages()[0] + "/FILE", "w") as file:
    file.write(f"import builtins; builtins.last = {NUMBER}")"#;
    let mut last = "None".to_owned();
    // A file with the first name is taken for an installer's, which leaves spares in use.
    for file in ["__editable__.last.pth", "last.py"] {
        for number in (10..22).map(|number| number.to_string()) {
            let code = code.replace("NUMBER", &number).replace("FILE", file);
            let arguments = json!({"language": "python", "code": code, "stdin": number});
            assert_eq!(session.call("execute_code", arguments).ok(), format!("{last} {number}\n"));
            last = number;
        }
        let site = r#"cd "$VIRTUAL_ENV"/lib/*/site-packages"#;
        session
            .sh(&format!("{site}; mv __editable__.last.pth last.py; echo import last > last.pth"))
            .ok();
    }
}

#[test]
fn the_shell_that_was_started_early_is_like_a_fresh_one() {
    let session = Session::start();
    let command = r#"cat; test -f /dev/stdin && echo " from a file"; echo "$((SECONDS / 2)) $# $- $LINENO"
        compgen -v | grep -v '^_$' | cksum; (: <&3) 2>/dev/null || echo closed"#;
    for stdin in [json!(null), json!("text")] {
        let run = || session.call("execute_command", json!({"command": command, "stdin": stdin}));
        // A spare is of the last command's kind, so only this one starts afresh.
        let fresh = run().ok().to_owned();
        for pause in [2100, 0, 0, 0] {
            std::thread::sleep(std::time::Duration::from_millis(pause));
            assert_eq!(run().ok(), fresh);
        }
    }
}

#[test]
fn go_runs_and_reports_its_failures() {
    let session = Session::start();
    let program = |body: &str| format!("package main\nimport \"os\"\nfunc main() {{ {body} }}");
    let reply = session.code("go", &program(r#"os.Stdout.WriteString("out"); os.Exit(5)"#));
    assert_eq!((&reply["stdout"], &reply["exitCode"]), (&json!("out"), &json!(5)), "{reply}");
    session.code("go", &program("os.Exit(missing)")).failed(&["undefined: missing"]);
    assert_eq!(session.sh("ls -A").ok(), "");
}

#[test]
fn an_image_has_gos_standard_library_compiled() {
    let compiled =
        "set -eo pipefail; go list -deps -f '{{if .Stale}}{{.ImportPath}}{{end}}' net/http";
    assert_eq!(Session::start().sh(compiled).ok(), "");
}

#[test]
fn an_image_has_the_usual_tools_and_data_packages() {
    let session = Session::start();
    let tools = r"set -e; for tool in git curl make patch unzip ps jq rg; do command -v $tool > /dev/null; done
        echo 'int main() { return 0; }' | tee a.c > b.cpp; make -s a b; ./a; ./b; TZ=Asia/Kolkata date +%z";
    assert_eq!(session.sh(tools).ok(), "+0530\n");
    let cell = "import matplotlib, numpy, pandas, requests
pandas.DataFrame({'a': numpy.arange(3)}).to_excel('t.xlsx'); int(pandas.read_excel('t.xlsx').a.sum())";
    assert_eq!(session.py(cell).quiet().value(), Some("3"));
}
