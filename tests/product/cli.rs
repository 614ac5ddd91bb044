//! The command line.

use std::io::{BufRead, BufReader, Write};

use rustix::process::Signal;
use sandbridge_tests::{
    Bridge, Finished, Host, Process, Registries, Server, Session, Sleeper, assert_mentions, binary,
    eventually, walk,
};
use serde_json::json;

use crate::mcp_stdio::legacy;
use crate::native;

#[test]
fn run_takes_code_from_an_argument_a_file_or_stdin() {
    let machine = native();
    machine.write("work/snippet.py", "print(42)");
    machine.write("work/SNIPPET.JS", "\u{feff}console.log(42)");
    machine.write("work/script", "#!/usr/bin/env bash\r\nwords=(41 42)\r\necho ${words[1]}\r\n");
    for (args, stdin) in [
        (&["run", "-c", "print(42)"][..], ""),
        (&["run", "snippet.py"], ""),
        (&["run", "SNIPPET.JS"], ""),
        (&["run", "script"], ""),
        (&["run", "-l", "javascript", "-"], "console.log(42)"),
    ] {
        let expected = Finished { code: Some(0), stdout: "42\n".into(), stderr: String::new() };
        assert_eq!(Finished::run(&mut machine.command(args), stdin), expected);
    }
    assert_eq!(machine.shim_directories(), [""; 0]);
}

#[test]
fn run_passes_on_both_streams_and_the_status() {
    let expected = Finished { code: Some(3), stdout: "out\n".into(), stderr: "err\n".into() };
    assert_eq!(native().sh(&[], "echo out; echo err >&2; exit 3"), expected);
}

#[test]
fn run_passes_its_input_on_as_it_comes() {
    for machine in [native(), Bridge::shared(Server::Serve, &[]).client()] {
        let input = "line\n".repeat(500_000);
        let counting =
            &mut machine.command(&["run", "-c", "import sys; print(len(sys.stdin.read()))"]);
        assert_eq!(Finished::run(counting, &input).ok(), "2500000\n");

        // The input is never closed, and the run must not wait for that.
        let (mut process, mut stdin, stdout) =
            Process::piped(&mut machine.command(&["run", "-c", "print(input())"]));
        stdin.write_all(b"first\n").unwrap();
        assert_eq!(std::io::read_to_string(stdout).unwrap(), "first\n");
        assert!(process.wait().success());
    }
}

#[test]
fn run_has_statuses_of_its_own() {
    let machine = native();
    machine.sh(&["--timeout", "1"], "sleep 100").exited(124, &["timeout"]);
    machine.sh(&["--max-code-size", "4"], "echo ran").exited(125, &["max-code-size"]);
    machine.sandbridge(&["run", "missing.py"]).failed(&["missing.py"]);
    for (args, word) in [
        (&["run"][..], "required"),
        (&["run", "-c", "1", "file.py"], "cannot be used"),
        (&["run", "-l", "ruby", "-c", "1"], "javascript"),
        (&["run", "-c", "1", "--backend", "dokcer"], "docker"),
        (&["run", "-c", "1", "--max-memory", "lots"], "max-memory"),
        (&["run", "-c", "1", "--max-memory", "512"], "512MiB"),
        (&["run", "-c", "1", "--token", "in-arguments"], "--token"),
        (&["mcp", "--tools", "execute_ruby"], "execute_python"),
    ] {
        machine.sandbridge(args).exited(2, &[word]);
    }
}

#[test]
fn run_can_print_the_result_object() {
    let machine = native();
    let finished = machine.sh(&["--json"], "echo out; exit 3");
    let result = finished.json();
    assert_eq!(
        (finished.code, &result["stdout"], &result["exitCode"]),
        (Some(3), &json!("out\n"), &json!(3))
    );
    assert!(result["sandboxId"].as_str().unwrap().starts_with("ephemeral-"));
    assert_eq!(
        machine.sh(&["--json", "--session", "mine"], "true").json()["sandboxId"],
        "session-mine"
    );
}

#[test]
fn run_streams_and_an_interrupt_ends_the_code() {
    let bridge = Bridge::shared(Server::Serve, &[]);
    for machine in [native(), bridge.client()] {
        let job = Sleeper::default();
        let code = format!("echo early; {job}");
        let (mut run, _stdin, stdout) =
            Process::piped(&mut machine.command(&["run", "-l", "shell", "-c", &code]));
        let mut lines = BufReader::new(stdout).lines();
        assert_eq!(lines.next().unwrap().unwrap(), "early");
        eventually("the job has begun", || job.is_running());
        run.signal(Signal::INT);
        assert!(!run.wait().success());
        eventually("the job has ended", || !job.is_running());
        assert_eq!(machine.shim_directories(), [""; 0]);
    }
}

#[test]
fn run_installs_libraries() {
    let machine = native().set(&Registries::shared().settings());
    let args = [
        "run",
        "--library",
        "one",
        "--library",
        "two",
        "-c",
        "import one, two; print(one.NAME, two.NAME)",
    ];
    assert_eq!(machine.sandbridge(&args).ok(), "one two\n");
    assert_eq!(machine.sh(&[], "pip install -q one && python3 -c 'import one'").ok(), "");
}

#[test]
fn a_flag_wins_over_its_variable() {
    let machine = native().set(&[("max-code-size", "4")]);
    machine.sh(&[], "echo ran").exited(125, &["max-code-size"]);
    assert_eq!(machine.sh(&["--max-code-size", "1KiB"], "echo ran").ok(), "ran\n");
}

#[test]
fn help_shows_variables_and_hides_their_secrets() {
    let machine =
        native().set(&[("token", "hush-1"), ("pip-index", "http://me:hush-2@127.0.0.1/")]);
    let help = machine.sandbridge(&["mcp", "--help"]);
    assert_mentions(help.ok(), &["SANDBRIDGE_BACKEND", "SANDBRIDGE_IDLE_TIMEOUT"]);
    assert!(!help.ok().contains("hush"));
    assert_mentions(machine.sandbridge(&["completions", "bash"]).ok(), &["--bridge-url", "doctor"]);
}

#[test]
fn commands_for_a_bridge_say_that_they_need_one() {
    let machine = native();
    let file = machine.write("work/file", "text");
    machine.sandbridge(&["upload", &file]).failed(&["bridge-url"]);
    machine.sandbridge(&["sessions", "list", "--backend", "bridge"]).failed(&["bridge-url"]);
}

#[test]
fn the_next_start_sweeps_a_killed_shims_directory_and_no_other() {
    let machine = native();
    let [killed, living] = [(); 2].map(|()| Session::on(Host::stdio(&machine, &[])));
    for session in [&killed, &living] {
        session.sh("mkdir -p locked/in; chmod 0 locked").ok();
    }
    killed.host.shim().unwrap().signal(Signal::KILL);
    killed.host.shim().unwrap().wait();
    eventually("one directory is left", || {
        machine.sh(&[], "true").ok();
        machine.shim_directories().len() == 1
    });
    assert_eq!(living.sh("ls").quiet().ok(), "locked\n");
}

#[test]
fn the_persistent_workspace_outlives_the_shim() {
    let machine = native();
    let persist = |flags: &[&str], code: &str| {
        let arguments = json!({"language": "shell", "code": code, "persistenceMode": "persistent"});
        Host::stdio(&machine, flags).call("sandbox_exec", arguments)
    };
    persist(&[], "echo kept > file").ok();
    assert_eq!(persist(&[], "cat file").ok(), "kept\n");
    assert!(walk(machine.path("data/sandbridge")).iter().any(|path| path.ends_with("file")));
    assert_eq!(persist(&["--data-dir", &machine.path("elsewhere")], "ls -A").ok(), "");
}

#[test]
fn a_shim_keeps_no_more_sandboxes_than_its_limit() {
    let first = Session::on(Host::stdio(&native(), &["--max-sandboxes", "1"]));
    first.sh("touch kept").ok();
    first.neighbour().sh("true").refused(&["max-sandboxes"]);
    assert_eq!(first.sh("ls").quiet().ok(), "kept\n");
}

#[test]
fn a_shim_goes_on_after_its_file_is_replaced() {
    let machine = native();
    let installed = machine.path("bin/sandbridge");
    // Copied by another process: a descriptor of ours could leak into a fork, and keep it busy.
    Finished::run(machine.program("cp").arg(binary()).arg(&installed), "").ok();
    let mut command = machine.program(&installed);
    let (_shim, mut stdin, stdout) = Process::piped(command.args(["mcp", "--spares", "0"]));
    let mut replies = BufReader::new(stdout).lines();
    let mut ask = |method, params| {
        writeln!(stdin, "{}", legacy(method, &params)).unwrap();
        replies.next().unwrap().unwrap()
    };
    ask("ping", json!({}));
    std::fs::remove_file(&installed).unwrap();
    let call = json!({"name": "execute_command", "arguments": {"command": "echo $((6 * 7))!"}});
    assert_mentions(&ask("tools/call", call), &["42!"]);
}

#[test]
fn a_data_directory_of_a_newer_version_is_left_alone() {
    let machine = native();
    machine.write("data/sandbridge/persistent/sandbridge-format", "2");
    let arguments = json!({"language": "shell", "code": "true", "persistenceMode": "persistent"});
    Host::stdio(&machine, &[]).call("sandbox_exec", arguments).not_run(&["newer Sandbridge"]);
    assert_eq!(machine.read("data/sandbridge/persistent/sandbridge-format").unwrap(), "2");
}
