//! What is particular to a Mac, as far as Linux can stand in for one.

use sandbridge_tests::{Host, Machine, Package, Registries, Session, unique, walk};
use serde_json::json;

fn session(machine: &Machine, flags: &[&str]) -> Session {
    Session { host: Host::stdio(machine, flags), id: "work".into() }
}

#[test]
fn a_kept_session_lies_outside_the_home_until_it_ends() {
    let machine = Machine::like_a_mac();
    let shared = machine.path("mac/Users/Shared");
    let first = session(&machine, &[]);
    let reply = first
        .py("import os; open('note', 'w').write('.' * 100_000); kept = os.getcwd(); print(kept)");
    assert_eq!(reply["backend"], "macos-seatbelt");
    assert!(reply.ok().starts_with(&shared), "{reply}");
    drop(first);

    let second = session(&machine, &[]);
    second.doze();
    assert!(second.listed().unwrap()["sizeBytes"].as_u64() > Some(100_000));
    assert_eq!(
        second.py("kept == os.getcwd(), os.path.getsize('note')").value(),
        Some("(True, 100000)")
    );
    second.manage("end").ok();
    assert_eq!(walk(&shared).len(), 1, "only the user's own directory is left");
}

#[test]
fn a_place_that_others_could_read_is_not_used_and_commands_run_from_a_path_with_a_space() {
    let machine = Machine::like_a_mac().set(&Registries::shared().settings());
    machine.outside("mkdir -m 777 ../mac/Users/Shared/sandbridge-$(id -u)").ok();
    let name = unique();
    let command = Package::new(&name, "1.0.0")
        .with(&format!("{name}/main.py"), "import sys\ndef main(): print(sys.argv[1:])")
        .with("INFO/entry_points.txt", &format!("[console_scripts]\n{name} = {name}.main:main"));
    Registries::shared().shelf.publish(command);
    let session = session(&machine, &[]);
    session.call("execute_python", json!({"code": "0", "libraries": [name]})).ok();
    assert!(session.sh("pwd").ok().contains("two words/Library/Application Support"));
    assert_eq!(session.sh(&format!("{name} 'a b'")).ok(), "['a b']\n");
}

#[test]
fn an_editable_install_that_cannot_be_read_does_not_stop_libraries() {
    let machine = Machine::like_a_mac().set(&Registries::shared().settings());
    let elsewhere = machine.directory("elsewhere");
    let session = session(&machine, &[]);
    let add = format!(
        "import site; print({elsewhere:?}, file=open(site.getsitepackages()[0] + '/it.pth', 'w'))"
    );
    session.code("python", &add).ok();
    session
        .code("python", &format!("import os; os.listdir({elsewhere:?})"))
        .failed(&["PermissionError"]);
    session.call("execute_python", json!({"code": "import tiny", "libraries": ["tiny"]})).ok();
}

#[test]
fn apples_stubs_are_run_only_where_the_developer_tools_are() {
    let machine = Machine::like_a_mac();
    let log = machine.path("dialogs");
    for name in ["python3", "git"] {
        machine.script(&format!("mac/usr/bin/{name}"), &format!("echo {name} >> {log}; exit 1"));
    }
    let machine = machine.clone().first_on_path(&machine.path("mac/usr/bin"));
    machine.sh(&["--project"], "true").ok();
    assert_eq!(machine.read("dialogs"), None);
    machine.write("mac/Library/Developer/CommandLineTools/usr/bin/git", "");
    machine.sh(&["--project"], "true");
    assert!(machine.read("dialogs").unwrap().contains("python3"));
}

#[test]
fn each_sandbox_has_ports_of_its_own_and_is_told_of_them() {
    let one = session(&Machine::like_a_mac(), &[]);
    let other = session(&Machine::like_a_mac(), &[]);
    let listen = "import os, socket; server = socket.create_server(('127.0.0.1', int(os.environ['PORT']) + 3))";
    let port = one.py(&format!("{listen}; server.getsockname()[1]"));
    let connect = format!(
        "import socket; socket.create_connection(('127.0.0.1', {}))",
        port.value().unwrap()
    );
    one.code("python", &connect).ok();
    other.code("python", &connect).failed(&["PermissionError"]);
    other.py(listen).ok();
    other.sh("python3 -m http.server 8000").failed(&[]).noticed("hint", &["$PORT"]);
}
