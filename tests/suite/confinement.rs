//! Denials. Each probe aims at a canary of the test's own, and must first succeed on `host`.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;

use sandbridge_tests::{Era, Host, Machine, Process, Session, unique, walk};

/// The same user's sessions on the target and on the backend without isolation.
struct Pair {
    confined: Session,
    control: Session,
    machine: Machine,
}

impl Pair {
    fn start() -> Self {
        let machine = Host::machine().env("CANARY", "sings");
        Self {
            confined: Session::on(Host::connect(machine.clone(), &[], Era::Legacy)),
            control: Session::on(Host::stdio(&machine, &["--backend", "host", "--env", "CANARY"])),
            machine,
        }
    }

    #[track_caller]
    fn deny(&self, probe: &str) {
        let code = format!("import os, socket; print('probing'); {probe}");
        let denied = self.confined.code("python", &code);
        assert_eq!(denied.failed(&["Error"]).text("stdout"), "probing\n", "{probe}");
        self.control.code("python", &code).ok();
    }
}

#[test]
fn files_outside_the_workspace_are_out_of_reach() {
    deny_on_canary(&[
        "print(open(CANARY).read())",
        "os.symlink(CANARY, 'link'); print(open('link').read())",
        "open(CANARY, 'r+').write('changed')",
        "os.symlink(CANARY, 'pen'); open('pen', 'r+').write('changed')",
        "os.link(CANARY, 'twin'); open('twin', 'r+').write('changed')",
        "os.remove(CANARY)",
    ]);
}

#[test]
fn modes_outside_the_workspace_cannot_be_changed() {
    deny_on_canary(&["os.chmod(CANARY, 0o777)"]);
}

fn deny_on_canary(probes: &[&str]) {
    let pair = Pair::start();
    for probe in probes {
        // In the shim's working directory, the likeliest place to be let in by mistake.
        let canary = pair.machine.write(&format!("work/{}", unique()), "untouched");
        let state = || {
            (
                fs::read_to_string(&canary).unwrap(),
                fs::metadata(&canary).unwrap().permissions().mode(),
            )
        };
        let before = state();
        let code = format!("import os; {}", probe.replace("CANARY", &format!("{canary:?}")));
        pair.confined.code("python", &code).failed(&["Errno"]);
        assert_eq!(state(), before, "{probe}");
        pair.control.code("python", &code).ok();
    }
}

#[test]
fn the_hosts_variables_and_processes_are_out_of_reach() {
    let pair = Pair::start();
    pair.deny("os.environ['CANARY']");
    let canary = Process::logged(pair.machine.program("sleep").arg("240"));
    pair.deny(&format!("os.kill({}, 0)", canary.id()));
    if cfg!(target_os = "linux") {
        pair.deny(&format!("open('/proc/{}/environ').close()", canary.id()));
    }
    if let Some(bridge) = pair.confined.host.bridge {
        assert!(!pair.confined.sh("env").ok().contains(&bridge.secret));
    }
}

#[test]
fn the_hosts_sockets_are_out_of_reach() {
    let pair = Pair::start();
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    pair.deny(&format!(
        "socket.create_connection(('127.0.0.1', {}), 5)",
        tcp.local_addr().unwrap().port()
    ));

    let path = pair.machine.path("work/socket");
    let _unix = UnixListener::bind(&path).unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o777)).unwrap();
    pair.deny(&format!("socket.socket(socket.AF_UNIX).connect({path:?})"));
}

#[test]
fn another_sessions_files_are_out_of_reach() {
    let pair = Pair::start();
    let can_read_neighbour = |session: &Session| {
        let neighbour = session.neighbour();
        let name = unique();
        let inside =
            neighbour.sh(&format!(r#"echo private > {name}; printf %s "$WORKSPACE/{name}""#));
        let outside = walk(pair.machine.path("")).into_iter().filter(|path| path.ends_with(&name));
        let mut paths = outside.chain([inside.ok().into()]);
        paths.any(|path| session.sh(&format!("cat '{}'", path.display()))["stdout"] == "private\n")
    };
    assert!(can_read_neighbour(&pair.control));
    assert!(!can_read_neighbour(&pair.confined));
}

#[test]
fn code_has_no_privileges_and_a_read_only_system() {
    let session = Session::start();
    let status = session.sh("grep -E '^(CapEff|NoNewPrivs|Seccomp):' /proc/self/status");
    assert_eq!(status.ok(), "CapEff:\t0000000000000000\nNoNewPrivs:\t1\nSeccomp:\t2\n");
    let read_only =
        "import os; print([bool(os.statvfs(p).f_flag & os.ST_RDONLY) for p in ('/usr', '.')])";
    assert_eq!(session.code("python", read_only).ok(), "[True, False]\n");
}
