//! What is particular to Docker and Podman.

use rustix::process::Signal;
use sandbridge_tests::{
    Finished, Host, Machine, Session, binary, eventually, mock, pause, provided, unique,
};
use serde_json::{Value, json};
use wiremock::ResponseTemplate;

/// The containers, running or not, of the shim whose directory is `owner`.
fn containers(machine: &Machine, engine: &str, owner: &str) -> Vec<String> {
    let filter = format!("label=sandbridge.owner={owner}");
    let list = Finished::run(
        machine.program(engine).args(["ps", "--all", "--quiet", "--filter", &filter]),
        "",
    );
    list.ok().lines().map(String::from).collect()
}

#[test]
fn a_container_is_locked_down_and_goes_with_a_killed_shim() {
    for engine in ["docker", "podman"] {
        let machine = Machine::on(engine).set(&[
            ("spares", "0"),
            ("max-memory", "300MiB"),
            ("max-cpus", "1"),
        ]);
        let session = Session::on(Host::stdio(&machine, &[]));
        assert_ne!(session.sh("id -u").ok(), "0\n");
        let owner = &machine.shim_directories()[0];
        let [id] = &containers(&machine, engine, owner)[..] else { panic!("not one container") };
        let inspected = Finished::run(machine.program(engine).args(["inspect", id]), "").json();
        let limits = ["NetworkMode", "ReadonlyRootfs", "Memory", "NanoCpus"]
            .map(|key| &inspected[0]["HostConfig"][key]);
        let expected: [Value; 4] =
            ["none".into(), true.into(), (300 << 20).into(), 1_000_000_000.into()];
        assert_eq!(limits, expected.each_ref(), "{engine}");

        // Even if code has stalled its guest, which here waits for ever to write to a pipe.
        session
            .sh("mkdir -p /sandbox/runtimes/python; mkfifo /sandbox/runtimes/python/kernel.py")
            .ok();
        let _stalled = session.begin("execute_code", json!({"language": "python", "code": "1"}));
        pause(1);
        session.host.shim().unwrap().signal(Signal::KILL);
        eventually("the container is gone", || containers(&machine, engine, owner).is_empty());
    }
}

#[test]
fn our_image_is_built_on_first_use_outside_the_snippets_time() {
    // A build argument that is new each time makes it a first use, on cached layers.
    let build_args = format!("{},FIRST_USE={}", provided("BUILD_ARGS"), unique());
    let machine = Machine::on("docker")
        .unset("image")
        .set(&[("image-build-arg", build_args.trim_start_matches(','))]);
    let log = machine.path("builds");
    let slow_build = format!(
        r#"if [ "$1" = build ]; then echo "$@" >> {log}; sleep 6; fi; PATH=${{PATH#*:}} exec docker "$@""#
    );
    machine.script("bin/docker", &slow_build);
    let [first, second] = [(); 2].map(|()| machine.sh(&["--timeout", "5"], "echo ran"));

    let builds = machine.read("builds").unwrap_or_else(|| panic!("nothing was built: {first:#?}"));
    let tag = builds.split_whitespace().skip_while(|word| !matches!(*word, "-t" | "--tag")).nth(1);
    Finished::run(machine.program("docker").args(["rmi", "--no-prune", tag.unwrap()]), "");
    first.exited(0, &["build"]);
    assert_eq!((first.ok(), second.ok(), &*second.stderr), ("ran\n", "ran\n", ""));
    assert_eq!(builds.lines().count(), 1);
}

#[test]
fn an_engines_failure_is_not_the_snippets() {
    let registry = mock(ResponseTemplate::new(404));
    let image = format!("{}/absent", registry.address());
    let session = Session::on(Host::stdio(&Machine::on("docker"), &["--image", &image]));
    session.sh("true").refused(&[&image]);
    assert_eq!(session.exec("shell", "true").not_run(&[&image])["sandboxId"], Value::Null);
}

#[test]
fn a_shim_that_is_not_root_owns_what_its_container_writes() {
    let machine = Machine::of_plain_user().set(&[("backend", "docker")]);
    let session = Session::on(Host::stdio(&machine, &[]));
    session.sh("mkdir -p o/p && echo made > o/p/q && chmod 700 o o/p").ok();
    assert_eq!(session.export("o/p/q").download(), b"made\n");
    drop(session);
    assert_eq!(machine.shim_directories(), [""; 0]);
}

#[test]
fn limits_hold_on_an_engine_that_has_no_controllers() {
    let machine = Machine::on("docker").set(&[("max-memory", "128MiB")]);
    let bare = r#"case "$*" in info*) echo 2; exit ;; *--memory* | *--cpus*) exit 1 ;; esac
        PATH=${PATH#*:} exec docker "$@""#;
    machine.script("bin/docker", bare);
    let hog = "import time; hoard = b'x' * 300_000_000; time.sleep(20)";
    machine.sandbridge(&["run", "-c", hog]).exited(137, &["max-memory"]);
    machine.sh(&["--max-cpus", "1"], "true").exited(125, &["max-cpus", "controller"]);
}

#[test]
fn podman_is_given_bases_that_it_can_resolve_and_the_users_own_win() {
    let machine = Machine::on("podman").unset("image").set(&[("image-build-arg", "GO_IMAGE=mine")]);
    machine.script("bin/podman", r#"case $1 in image) exit 1 ;; build) echo "$@"; exit 1 ;; esac"#);
    let said = machine.sh(&[], "true").stderr;
    let given = |name: &str| said.rsplit_once(&format!("={name}_IMAGE=")).unwrap().1;
    for (name, start) in [
        ("GUEST", "docker://rust:"),
        ("NODE", "docker://node:"),
        ("PYTHON", "docker://python:"),
        ("GO", "mine"),
    ] {
        assert!(given(name).starts_with(start), "{said}");
    }
}

#[test]
fn the_guest_provides_shared_memory_where_the_platform_does_not() {
    let machine = Machine::default();
    let run = |script: &str| {
        let flags = ["run", "--rm", "--ipc=none", "--network=none", "--entrypoint=sh"];
        Finished::run(
            machine.program("docker").args(flags).args([&provided("IMAGE"), "-c", script]),
            "",
        )
    };
    let lock = "python3 -c 'import multiprocessing; multiprocessing.Lock()'";
    run(lock).failed(&["FileNotFoundError"]);
    let once_it_is_there = format!(
        "for i in $(seq 100); do [ -k /dev/shm ] || sleep 0.1; done; {lock} && echo works; kill 1"
    );
    let guest = "SANDBRIDGE_GUEST_TOKEN=t exec sandbridge-guest --listen 127.0.0.1:8080";
    assert_eq!(run(&format!("({once_it_is_there}) & {guest}")).ok(), "works\n");
}

#[test]
fn in_an_ordinary_container_doctor_says_what_does_work() {
    let machine = Machine::default();
    let mount = format!("--volume={}:/sandbridge:ro", binary().display());
    let image = provided("IMAGE");
    let arguments =
        ["run", "--rm", "--network=none", &mount, "--entrypoint=/sandbridge", &image, "doctor"];
    let finished = Finished::run(machine.program("docker").args(arguments), "");
    assert!(
        finished.stdout.contains("--backend host")
            && !finished.stdout.contains("Install the bubblewrap"),
        "{}",
        finished.stdout
    );
}
