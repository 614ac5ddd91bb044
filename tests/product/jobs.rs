//! Jobs through the client crate, and the settings that bear on long work.

use std::time::Duration;

use sandbridge_client::{
    Call, Client, Error, Event, Language, ManageJob, Mode, NoticeKind, Run, SandboxId,
};
use sandbridge_tests::{Bridge, Host, Machine, Server, Session, assert_mentions, block_on};
use serde_json::json;

use crate::native;

on_both_servers!(
    a_client_drives_a_job,
    a_clone_of_a_call_is_a_new_call_and_a_live_duplicate_is_refused
);

fn client(bridge: &Bridge) -> Client {
    Client::builder(&bridge.url, &*bridge.secret).build().unwrap()
}

fn shell(code: &str) -> Run {
    Run::new(Mode::Script, Language::Shell, code)
}

fn a_client_drives_a_job(server: Server) {
    let bridge = Bridge::shared(server, &[]);
    let client = client(bridge);
    let lease = bridge.lease();
    let sandbox = SandboxId::session(&lease.id).unwrap();
    block_on(async {
        let run = shell("read -r name; echo \"hello $name\"").interactive();
        let started = client.call(Call::new(sandbox.clone(), run)).await?;
        let job = started.job_id.clone().filter(|_| started.is_partial()).expect("a job");
        let listed = client.call(Call::new(sandbox.clone(), ManageJob::default())).await?.jobs;
        assert!(matches!(listed.as_deref(), Some([only]) if only.job_id == job && only.running));
        let answer = ManageJob::read(job).input("world\n").wait(Duration::from_mins(1));
        let last = client.call(Call::new(sandbox.clone(), answer)).await?;
        assert_eq!(
            (&*last.stdout, last.exit_code, last.is_partial()),
            ("world\nhello world\n", 0, false)
        );
        Ok::<_, Error>(())
    })
    .unwrap();
}

fn a_clone_of_a_call_is_a_new_call_and_a_live_duplicate_is_refused(server: Server) {
    let bridge = Bridge::shared(server, &[]);
    let ours = client(bridge);
    let another = client(bridge);
    let call = Call::new(SandboxId::ephemeral(), shell("echo begun; sleep 3"));
    block_on(async {
        let mut first = ours.stream(call.clone()).await?;
        while !matches!(first.next().await?, Some(Event::Output { .. })) {}
        assert_mentions(&another.call(call.clone()).await.unwrap_err().to_string(), &["under way"]);
        let clone = ours.stream(call.clone()).await?;
        first.cancel().await?;
        assert!(first.outcome().await?.has_notice(NoticeKind::Cancelled));
        assert!(clone.outcome().await?.success);
        assert!(ours.call(call).await?.success, "a cancelled call can be sent again");
        Ok::<_, Error>(())
    })
    .unwrap();
}

#[test]
fn a_usual_wait_makes_jobs_and_lifts_the_usual_timeout() {
    let flags = ["--wait", "0.5", "--max-timeout", "2"];
    let session = Session::on(Host::stdio(&native(), &flags));
    session.finish(&session.sh("sleep 3")).1.ok();
    let limited = session.call("execute_command", json!({"command": "sleep 100", "timeout": 1}));
    session.finish(&limited).1.noticed("timeout", &["of 1 s"]);
    assert_eq!(session.exec("shell", "sleep 1; echo whole").ok(), "whole\n");

    let no_room = Session::on(Host::stdio(&native(), &[&flags[..], &["--max-jobs", "0"]].concat()));
    assert_eq!(no_room.sh("sleep 1; echo whole").quiet().ok(), "whole\n");

    let without = [&flags[..], &["--tools", "execute_command"]].concat();
    let session = Session::on(Host::stdio(&native(), &without));
    assert_eq!(session.sh("sleep 1; echo whole").ok(), "whole\n");
    session
        .call("execute_command", json!({"command": "true", "wait": 1}))
        .refused(&["manage_job", "--tools"]);
    assert!(!session.host.tools()[0].to_string().contains("wait"));
}

#[test]
fn the_list_of_tools_is_small() {
    let list = json!(Host::stdio(&native(), &["--wait", "50"]).tools()).to_string();
    assert!(list.contains("manage_job") && list.len() < 13_000, "{} bytes", list.len());
}

#[test]
fn a_bridge_of_an_earlier_release_is_sent_no_call() {
    let abilities = sandbridge_client::Backend::Bridge.abilities();
    let info = json!({"version": "0.1.0", "secret": "current", "abilities": abilities});
    let older = sandbridge_tests::mock(wiremock::ResponseTemplate::new(200).set_body_json(info));
    let machine = Machine::default().set(&[("bridge-url", &older.uri()), ("token", "any")]);
    let session = Session::on(Host::stdio(&machine, &[]));
    session
        .call("execute_command", json!({"command": "cat", "stdin": "a"}))
        .refused(&["version 1", "Deploy this release"]);
    assert!(
        sandbridge_tests::requests(&older).iter().all(|request| request.url.path() == "/v1/info")
    );
}

#[test]
#[cfg(target_os = "linux")]
fn files_do_not_count_as_memory_where_tmpdir_is_in_memory() {
    let session = Session::on(Host::stdio(&native().env("TMPDIR", "/dev/shm"), &[]));
    let mut outside = session.host.machine.program("stat");
    let outside = sandbridge_tests::Finished::run(outside.args(["-f", "-c", "%T", "/dev/shm"]), "");
    assert_eq!(outside.ok(), "tmpfs\n");
    assert!(!session.sh("stat -f -c %T . /tmp \"$TMPDIR\"").ok().contains("tmpfs"));
}

#[test]
fn a_jobs_first_result_states_its_deadline() {
    let session = Session::on(Host::stdio(&native(), &["--wait", "0.1", "--max-job-time", "900"]));
    assert_eq!(session.sh("sleep 60")["timeoutSeconds"], 900);
    let given = session.call("execute_command", json!({"command": "sleep 60", "timeout": 50}));
    assert_eq!(given["timeoutSeconds"], 50);
}
