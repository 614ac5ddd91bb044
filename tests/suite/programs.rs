//! Ordinary tools work as they do outside, or the model is told what will.

use sandbridge_tests::{Package, Registries, Session, target, unique};
use serde_json::json;

use crate::mirrored;

#[test]
fn a_package_can_rewrite_its_own_files_and_only_in_its_own_session() {
    let name = unique();
    let counter = "import pathlib
count = pathlib.Path(__file__).resolve().with_name('count')
count.write_text(count.read_text() + '.')
print(count.read_text())";
    let package = Package::new(&name, "1.0.0")
        .with(&format!("{name}/inner/__init__.py"), counter)
        .with(&format!("{name}/inner/count"), "");
    Registries::shared().shelf.publish(package);
    let session = Session::with(&mirrored());
    let importing =
        json!({"language": "python", "code": format!("import {name}.inner"), "libraries": [name]});
    for (session, count) in [(&session, ".\n"), (&session, "..\n"), (&session.neighbour(), ".\n")] {
        assert_eq!(session.call("execute_code", importing.clone()).ok(), count);
    }
}

#[test]
fn tools_that_search_upward_find_nothing_of_the_users_and_none_complains_of_our_settings() {
    let session = Session::start();
    session.write("test_it.py", "def test_it(): pass").ok();
    session.write("it.js", "require('fs')").ok();
    let installing = json!({"language": "python", "code": "0", "libraries": ["pytest"]});
    session.call("execute_code", installing).ok();
    for command in ["node it.js", "npx -c true", "uv pip list -q", "cd $WORKSPACE && pytest -q"] {
        let reply = session.call("execute_command", json!({"command": command, "timeout": 120}));
        reply.quiet().ok();
        assert_eq!(reply.text("stderr"), "", "{command}");
    }
}

#[test]
fn what_cannot_work_gets_one_hint() {
    let session = Session::start();
    for (command, words) in [
        ("no-such-dot -V", ["lacks that program", "pip or npm"]),
        ("apt-get install --no-such-flag", ["System packages", "The user can"]),
    ] {
        let reply = session.sh(command);
        reply.failed(&[]);
        if target().is_confined() {
            assert_eq!(reply.noticed("hint", &words).notices().len(), 1);
        } else {
            reply.quiet();
        }
    }
    session.write("server", "cat > /dev/null").ok();
    let serve = |interactive: bool| {
        let arguments =
            json!({"command": "sh server --serve=8000", "wait": 5, "interactive": interactive});
        session.call("execute_command", arguments)
    };
    serve(false).noticed("hint", &["input ends", "`interactive`"]).ok();
    serve(true).running();
}

#[test]
fn a_cell_with_types_runs_or_gets_a_hint() {
    let session = Session::start();
    let can_strip =
        session.js("'stripTypeScriptTypes' in require('module')").value() == Some("true");
    let reply = session.js("interface Box { n: number }\nconst box: Box = {n: 3}; box.n as number");
    if can_strip {
        assert_eq!((reply.quiet().value(), reply.text("stderr")), (Some("3"), ""));
        session.js("const k: number = 1\nnull.k").failed(&["TypeError", ":2"]);
    } else {
        reply.failed(&["SyntaxError"]).noticed("hint", &["TypeScript"]);
    }
    session.js("enum Colour { Red }").failed(&["SyntaxError"]).noticed("hint", &["tsx"]);
    session.js("const broken = {a: 1,").failed(&["SyntaxError"]).quiet();
}
