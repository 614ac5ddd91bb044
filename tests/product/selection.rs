//! Choosing a backend, falling back, and `doctor`.

use sandbridge_tests::{
    Bridge, Host, Machine, NATIVE, Server, Session, assert_mentions, mock, requests,
};
use serde_json::json;
use wiremock::ResponseTemplate;

use crate::closed_port;

/// What bubblewrap says under Ubuntu 24.04's restriction on user namespaces.
const RESTRICTED: &str = "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1";

/// Makes these launchers fail on `machine`.
pub fn breaking(machine: Machine, launchers: &[&str]) -> Machine {
    for launcher in launchers {
        let body = if *launcher == "bwrap" { RESTRICTED } else { "echo 'no engine' >&2; exit 1" };
        machine.script(&format!("bin/{launcher}"), body);
    }
    machine
}

/// The backend on which `machine` runs a snippet.
#[track_caller]
pub fn chosen(machine: &Machine, flags: &[&str]) -> String {
    let finished = machine.sh(&[flags, &["--json"]].concat(), "true");
    finished.ok();
    finished.json()["backend"].as_str().unwrap().into()
}

#[test]
fn auto_tries_the_native_sandbox_then_engines_then_the_bridge() {
    let with_bridge = || Bridge::shared(Server::Serve, &[]).client();
    assert_eq!(chosen(&Machine::default(), &[]), json!(NATIVE));
    assert_eq!(chosen(&with_bridge(), &[]), "bridge", "a URL alone selects the bridge");
    for (broken, backend) in [
        (&[][..], "bubblewrap"),
        (&["bwrap"], "docker"),
        (&["bwrap", "docker"], "docker"), // Podman, which ClawQL's field calls so.
        (&["bwrap", "docker", "podman"], "bridge"),
    ] {
        assert_eq!(chosen(&breaking(with_bridge(), broken), &["--backend", "auto"]), backend);
    }
}

#[test]
fn when_nothing_works_one_error_has_every_fix_and_nothing_runs() {
    let machine = breaking(Machine::default(), &["bwrap", "docker", "podman"]);
    let finished = machine.sh(&[], &format!("touch {}", machine.path("ran")));
    finished.exited(125, &["bubblewrap", "AppArmor", "docker", "podman", "bridge-url"]);
    assert_eq!(machine.read("ran"), None);

    let session = Session::on(Host::stdio(&machine, &[]));
    session.sh("true").refused(&["bubblewrap", "docker"]);
    session.exec("shell", "true").not_run(&["No sandbox_exec backend available"]);
}

#[test]
fn a_backend_given_by_name_never_falls_back() {
    breaking(Machine::on("bubblewrap"), &["bwrap"]).sh(&[], "true").exited(125, &["AppArmor"]);
    Machine::on("seatbelt").sh(&[], "true").exited(125, &["requires macOS (darwin)"]);
    let (_held, address) = closed_port();
    let down =
        Machine::default().set(&[("bridge-url", &format!("http://{address}")), ("token", "t")]);
    down.sh(&[], "true").exited(125, &[&address]);
}

#[test]
fn with_the_bridge_down_a_session_begins_locally_and_stays() {
    let (held, address) = closed_port();
    let machine = Machine::on("bridge,docker")
        .set(&[("bridge-url", &format!("http://{address}")), ("token", "t")]);
    let session = Session::on(Host::stdio(&machine, &[]));
    assert_eq!(
        session.sh("touch mine").noticed("fallback", &["bridge", "docker"])["backend"],
        "docker"
    );

    let port = held.local_addr().unwrap().port();
    drop(held);
    let _back = Bridge::start(Server::Serve, &[], port, "t", "");
    assert_eq!(session.sh("ls").ok(), "mine\n");
    assert_eq!(session.neighbour().sh("true").quiet()["backend"], "bridge");
}

#[test]
fn a_run_that_may_have_started_is_not_run_again_elsewhere() {
    let cut = ResponseTemplate::new(200).set_body_raw(": started\n\n", "text/event-stream");
    for answer in
        [cut, ResponseTemplate::new(502).set_body_raw("<html>Bad gateway</html>", "text/html")]
    {
        let bridge = mock(answer);
        let machine =
            Machine::on("bridge,host").set(&[("bridge-url", &bridge.uri()), ("token", "t")]);
        machine.sh(&[], &format!("touch {}", machine.path("ran"))).exited(125, &[]);
        assert_eq!(machine.read("ran"), None);
        assert_eq!(
            requests(&bridge).iter().filter(|request| request.url.path() == "/v1/calls").count(),
            1
        );
    }
}

#[test]
fn a_backend_that_cannot_honour_a_setting_refuses() {
    let machine = Bridge::shared(Server::Serve, &[]).client();
    for flag in ["--workspace", "--mount"] {
        machine.sh(&[flag, &machine.path("work")], "true").failed(&[flag]);
    }
}

#[test]
fn doctor_starts_each_backend_and_gives_the_fix_for_the_rest() {
    let machine = Bridge::shared(Server::Serve, &[]).client().set(&[("backend", "auto")]);
    let working = |machine: &Machine| {
        let report = machine.sandbridge(&["doctor", "--json"]).json();
        let rows = report.as_array().unwrap_or_else(|| panic!("not a list: {report}"));
        let rows = rows.iter().filter(|row| row["works"] == true);
        let mut names: Vec<_> =
            rows.map(|row| row["backend"].as_str().unwrap().to_owned()).collect();
        names.sort();
        names
    };
    assert_eq!(working(&machine), ["bridge", "bubblewrap", "docker", "host", "podman"]);
    let machine = breaking(machine, &["docker"]);
    assert_eq!(working(&machine.clone().set(&[("backend", "docker,bubblewrap")])), ["bubblewrap"]);
    machine.sandbridge(&["doctor", "--backend", "docker"]).failed(&[]);

    let machine = breaking(machine, &["bwrap", "podman"]).set(&[("token", "wrong-token")]);
    assert_eq!(working(&machine), ["host"]);
    let report = machine.sandbridge(&["doctor"]);
    report.failed(&[]);
    assert_mentions(&report.stdout, &["AppArmor", "no engine", "macOS", "token"]);
    assert!(!report.stdout.contains("wrong-token"));
}

#[test]
fn the_full_doctor_finds_a_sandbox_that_leaks() {
    let machine = Machine::on("bubblewrap").set(&[("no-packages", "true")]);
    // A sandbox has a `/tmp` of its own, which would hide the leak.
    let temporary = tempfile::TempDir::new_in("/var/tmp").unwrap();
    let machine = machine.env("TMPDIR", temporary.path());
    machine.outside("chmod 755 $TMPDIR").ok();
    // A template shows the directory of the canaries. Any other sandbox shares the machine's loopback and routes.
    let leaky = format!(
        r#"case "$*" in *CAP_SYS_ADMIN*) exec /usr/bin/bwrap --dir /var/tmp --ro-bind {0} {0} "$@"; esac
        for word; do shift; [ "$word" = --unshare-net ] || set -- "$@" "$word"; done
        exec /usr/bin/bwrap "$@""#,
        temporary.path().display()
    );
    machine.script("bin/bwrap", &leaky);
    let report = machine.sandbridge(&["doctor", "--full"]);
    report.exited(1, &[]);
    let failed = report.stdout.lines().filter(|row| row.contains("FAILED"));
    let failed: Vec<_> = failed.filter_map(|row| row.split('|').nth(1)).map(str::trim).collect();
    let exposed = ["your files", "your sockets", "your loopback", "the internet"];
    assert!(failed == exposed || failed == exposed[..3], "{}", report.stdout);
    assert_mentions(&report.stdout, &["packages are turned off", "failed, 3 untried"]);

    let report = breaking(machine, &["bwrap"]).sandbridge(&["doctor", "--full"]);
    report.exited(125, &["no backend starts", "AppArmor"]);
}
