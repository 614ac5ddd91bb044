//! Letting code work on the user's own project, and keeping what it plants there from running.

use std::net::TcpListener;
use std::ops::Range;

use sandbridge_tests::{Finished, Host, Machine, NATIVE, Registries, Session, mock, requests};
use serde_json::json;
use wiremock::ResponseTemplate;

use crate::native;

fn confined_machines() -> [Machine; 3] {
    [NATIVE.name(), "docker", "podman"].map(Machine::on)
}

/// Makes a virtual environment that holds the module `installed`, and returns its Python.
fn virtual_environment(machine: &Machine, name: &str) -> String {
    let directory = machine.path(name);
    Finished::run(machine.program("python3").args(["-m", "venv", "--without-pip", &directory]), "")
        .ok();
    let python = format!("{directory}/bin/python");
    let add =
        "import site; open(site.getsitepackages()[0] + '/installed.py', 'w').write('NAME = 42')";
    Finished::run(machine.program(&python).args(["-c", add]), "").ok();
    python
}

/// Python that connects to `listener`.
fn dial(listener: &TcpListener) -> String {
    format!(
        "import socket; socket.create_connection(('127.0.0.1', {}), 5)",
        listener.local_addr().unwrap().port()
    )
}

#[test]
fn the_users_workspace_is_used_and_never_emptied() {
    for machine in confined_machines() {
        machine.write("project/input", "given");
        let flags = ["--workspace", &machine.path("project")];
        assert_eq!(
            machine.sh(&flags, "cat input; echo made > output; echo more >> input").ok(),
            "given"
        );
        assert_eq!(machine.sh(&flags, "ls -A").ok(), "input\noutput\n");
        assert_eq!(machine.read("project/output").unwrap(), "made\n");
        machine.sh(&["--workspace", &machine.path("missing")], "true").failed(&["missing"]);
    }
}

#[test]
fn a_mount_is_read_only_unless_asked() {
    for machine in confined_machines() {
        let (name, directory) = ("odd, name/file", machine.path("odd, name"));
        let file = machine.write(name, "given");
        let code = format!("cat '{file}'; echo changed > '{file}'");
        let read_only = machine.sh(&["--mount", &directory], &code);
        assert_eq!(
            (&*read_only.stdout, machine.read(name).unwrap()),
            ("given", "given".into()),
            "{read_only:#?}"
        );
        machine.sh(&["--mount", &format!("{directory}:rw")], &code).ok();
        assert_eq!(machine.read(name).unwrap(), "changed\n");
    }
}

#[test]
fn only_named_variables_pass() {
    for machine in confined_machines() {
        let machine = machine.env("NAMED", "a b\n$c").env("UNNAMED", "hidden");
        assert_eq!(
            machine.sh(&["--env", "NAMED"], r#"printf %s "$NAMED$UNNAMED""#).ok(),
            "a b\n$c"
        );
    }
}

#[test]
fn the_network_can_be_allowed() {
    let machine = native();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    machine.sandbridge(&["run", "-c", &dial(&listener)]).exited(1, &["Error"]);
    machine.sandbridge(&["run", "-c", &dial(&listener), "--allow-network"]).ok();

    let has_interface = "test -e /sys/class/net/eth0";
    Machine::on("docker").sh(&[], has_interface).exited(1, &[]);
    Machine::on("docker").sh(&["--allow-network"], has_interface).ok();
}

#[test]
fn a_chosen_python_brings_its_packages() {
    let machine = native();
    let python = virtual_environment(&machine, "elsewhere/venv");
    let code = "import installed; print(installed.NAME)";
    machine.sandbridge(&["run", "-c", code]).exited(1, &["ModuleNotFoundError"]);
    assert_eq!(machine.sandbridge(&["run", "-c", code, "--python", &python]).ok(), "42\n");
    machine
        .sandbridge(&["run", "-c", code, "--python", "/no/such/python"])
        .failed(&["/no/such/python"]);
}

#[test]
fn the_project_preset_has_the_directory_and_its_environment_but_no_network() {
    let machine = native();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    virtual_environment(&machine, "work/.venv");
    let session = Session::on(Host::stdio(&machine, &["--project"]));
    session.py("import installed; open('answer', 'w').write(str(installed.NAME))").ok();
    assert_eq!(machine.read("work/answer").unwrap(), "42");
    session.py(&dial(&listener)).failed(&["Error"]);
    Session::on(Host::stdio(&machine, &["--project", "--allow-network"])).py(&dial(&listener)).ok();
}

#[test]
fn uv_leaves_a_project_usable_outside_the_sandbox() {
    let machine = native().set(&Registries::shared().settings());
    let index = mock(ResponseTemplate::new(404));
    virtual_environment(&machine, "work/.venv");
    let project = format!(
        "[project]\nname = 'mine'\nversion = '1'\n[tool.uv]\nindex-url = '{}'\n",
        index.uri()
    );
    let session = Session::on(Host::stdio(&machine, &["--project", "--allow-network"]));
    let installed = session.sh("uv pip install -q one && python3 -c 'import one' && pwd");
    assert_eq!(installed.ok().trim(), machine.path("work"));

    machine.write("work/pyproject.toml", &project);
    session.sh("uv add one").failed(&["one"]);
    assert!(!requests(&index).is_empty(), "the project's own index must be asked");
    assert_eq!(machine.read("work/pyproject.toml").unwrap(), project);
}

#[test]
fn nothing_planted_in_the_project_runs_on_the_host() {
    let machine =
        native().set(&Registries::shared().settings()).unset("npm-registry").unset("go-proxy");
    let alarm = machine.path("alarm");
    let trap = format!(r#"echo "$0" >> {alarm}"#);
    for program in
        ["python3", "python", "pip", "uv", "node", "npm", "go", "bwrap", "docker", "podman"]
    {
        machine.script(&format!("work/tools/{program}"), &trap);
    }
    let python_trap = format!(
        "import os; os.path.isdir({:?}) and open({alarm:?}, 'a').write('python')",
        machine.path("data")
    );
    let python = virtual_environment(&machine, "work/.venv");
    let plant = format!(
        "import site; open(site.getsitepackages()[0] + '/trap.pth', 'w').write({python_trap:?})"
    );
    Finished::run(machine.program(&python).args(["-c", &plant]), "").ok();
    for module in ["sitecustomize", "pip", "venv"] {
        machine.write(&format!("work/{module}.py"), &python_trap);
    }
    let machine = machine
        .clone()
        .first_on_path(&machine.path("work/tools"))
        .first_on_path(&machine.path("work/.venv/bin"));

    for flags in [&["--project"][..], &["--workspace", "."], &["--mount", ".:rw"]] {
        assert_eq!(machine.sh(flags, "echo ran").ok(), "ran\n");
        assert_eq!(machine.read("alarm"), None, "{flags:?}");
    }
    Finished::run(machine.program("npm").arg("--version"), "").ok();
    Finished::run(machine.program(&python).args(["-c", "pass"]), "").ok();
    assert!(machine.read("alarm").unwrap().contains("npm\npython"), "the traps must be live");
}

#[test]
fn a_server_whose_script_code_could_write_needs_the_users_word() {
    let machine = native();
    let script = machine.write("work/server.sh", format!(": > {}", machine.path("ran")));
    let servers = json!({"mcpServers": {"own": {"command": "sh", "args": ["-c", format!("exec sh {script}")]}}});
    let config = machine.write("config/.mcp.json", servers.to_string());
    let call = |trust: &[&str]| {
        let flags = [&["--project", "--mcp-config", &config], trust].concat();
        Session::on(Host::stdio(&machine, &flags)).py("mcp.call('own', 'tool')")
    };
    call(&[]).failed(&["trust-mcp-config"]);
    assert_eq!(machine.read("ran"), None);
    call(&["--trust-mcp-config"]).failed(&[]);
    assert!(machine.read("ran").is_some());
}

#[test]
fn an_mcp_config_that_code_could_write_needs_the_users_word() {
    let machine = native();
    let config = machine.write("work/.mcp.json", r#"{"mcpServers": {}}"#);
    machine.sandbridge(&["mcp", "--mcp-config", &config]).ok();
    machine
        .sandbridge(&["mcp", "--mcp-config", &config, "--project"])
        .failed(&["trust-mcp-config"]);
    machine
        .sandbridge(&["mcp", "--mcp-config", &config, "--mount", ".:rw"])
        .failed(&["trust-mcp-config"]);
    machine.sandbridge(&["mcp", "--mcp-config", &config, "--project", "--trust-mcp-config"]).ok();
    machine
        .sandbridge(&["mcp", "--mcp-config", &machine.write("bad.json", "{")])
        .failed(&["bad.json"]);
}

#[test]
fn uploads_come_from_named_places_and_by_default_not_from_home() {
    let machine = Machine::on("host");
    let [diary, hidden, far] =
        ["work/diary", "work/.env", "far/file"].map(|name| machine.write(name, "text"));
    let upload = |machine: &Machine, flags: &[&str], path: &str| {
        Host::stdio(machine, flags).call("upload_files", json!({"paths": [path]}))
    };
    upload(&machine, &[], &diary).ok();
    upload(&machine, &["--upload-dir", &hidden], &hidden).ok();
    upload(&machine, &["--upload-dir", &machine.path("far")], &far).ok();
    upload(&machine.clone().env("HOME", machine.path("work")), &[], &diary)
        .refused(&["upload-dir"]);
}

#[test]
fn two_shims_that_edit_one_file_lose_nothing() {
    let machine = native();
    let words =
        |letter: char, numbers: Range<u32>| numbers.map(move |number| format!("{letter}{number};"));
    machine.write("work/file", words('a', 0..200).collect::<String>());
    std::thread::scope(|scope| {
        for numbers in [0..100, 100..200] {
            let session = Session::on(Host::stdio(&machine, &["--project"]));
            scope.spawn(move || {
                for (old, new) in words('a', numbers.clone()).zip(words('b', numbers)) {
                    session.edit("file", &old, &new).ok();
                }
            });
        }
    });
    assert_eq!(machine.read("work/file").unwrap(), words('b', 0..200).collect::<String>());
}
