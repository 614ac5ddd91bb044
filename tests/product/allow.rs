//! `sandbridge allow`: a host for one directory, with no restart.

use sandbridge_tests::{Api, Host, Machine, NATIVE, Session, binary, plugin_flags, unique};

const GET: &str = "curl -fsS --noproxy '*' https://api.test/";

fn rule() -> String {
    format!("api.test={}", Api::shared().plain)
}

#[test]
fn a_host_is_allowed_at_once_and_for_one_directory() {
    for backend in [NATIVE.name(), "docker"] {
        let machine = Machine::of_plain_user().set(&[("backend", backend)]);
        let here = Session::on(Host::stdio(&machine, &plugin_flags()));
        let elsewhere = machine.clone().in_directory("elsewhere");
        let there = Session::on(Host::stdio(&elsewhere, &plugin_flags()));
        here.py("kept = 1").ok();
        here.sh(GET)
            .failed(&[])
            .noticed("blocked", &["sandbridge allow api.test", &machine.path("work")]);

        machine.sandbridge(&["allow", &rule()]).ok();
        assert_eq!(here.sh(GET).quiet().ok(), "hello");
        assert_eq!(here.py("kept").value(), Some("1"));
        there.sh(GET).failed(&[]).noticed("blocked", &["api.test"]);
        assert_eq!(machine.sandbridge(&["allow", "--list"]).ok().trim_end(), rule());
        assert_eq!(elsewhere.sandbridge(&["allow", "--list"]).ok(), "");

        machine.sandbridge(&["allow", "--remove", "api.test"]).ok();
        here.sh(GET).failed(&[]);
    }
}

#[test]
fn a_process_that_is_already_running_gains_the_host() {
    let machine = Machine::on(NATIVE.name());
    let session = Session::on(Host::stdio(&machine, &[]));
    let job = session.launch(&format!("until {GET} 2> /dev/null; do sleep 0.2; done"));
    machine.sandbridge(&["allow", &rule()]).ok();
    assert_eq!(session.finish(&job).0, "hello");
}

#[test]
fn bad_input_is_named_and_changes_nothing() {
    let machine = Machine::on(NATIVE.name());
    machine.sandbridge(&["allow", "one.test"]).ok();
    machine
        .sandbridge(&["allow", "two.test", "https://three.test/v1"])
        .failed(&["https://three.test/v1"]);
    machine
        .sandbridge(&["allow", "--remove", "one.test", "four.test"])
        .failed(&["four.test", "--list"]);
    assert_eq!(machine.sandbridge(&["allow", "--list"]).ok(), "one.test\n");
}

#[test]
fn code_cannot_allow_itself_a_host() {
    let machine = Machine::on(NATIVE.name());
    machine.sandbridge(&["allow", "one.test"]).ok();
    std::fs::copy(binary(), machine.path("work/sandbridge")).unwrap();
    let session = Session::on(Host::stdio(&machine, &plugin_flags()));
    let allow = format!("./sandbridge allow {}", rule());
    session.sh(&allow).failed(&["only the user"]);
    session.sh(&format!("LOGNAME=user {allow} --data-dir {}", machine.path("data")));

    let mark = unique();
    session.sh(&format!("{GET}{mark}")).failed(&[]).noticed("blocked", &["api.test"]);
    assert!(Api::shared().seen(&mark).is_empty());
    machine.outside(&allow).ok();
    assert_eq!(session.sh(GET).ok(), "hello");
}
