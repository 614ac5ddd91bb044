//! Runs that outlast their calls.

use std::fmt::Write;

use sandbridge_tests::{Session, Sleeper, assert_mentions, eventually, pause, picture};
use serde_json::json;

use crate::{AWAIT_GO, PAST_BRIEF, SMALL, brief, mirrored};

fn numbers(count: usize) -> String {
    (1..=count)
        .fold(String::new(), |mut text, number| writeln!(text, "{number}").map(|()| text).unwrap())
}

#[test]
fn every_line_is_read_exactly_once_with_other_calls_between() {
    let session = Session::start();
    let job = session.launch("for n in $(seq 0 19); do seq $((n * 5000 + 1)) $((n * 5000 + 5000)); sleep 0.1; done; exit 3");
    let mut read = job.running().to_owned();
    let last = loop {
        session.assert_alive();
        let page = session.job(&job, json!({"wait": 0.1}));
        assert!(page.text("stdout").len() <= 50_000);
        read += page.text("stdout");
        if page["running"] == false && page["more"] != true {
            break page;
        }
        assert!(page["success"] == true && page.object.get("exitCode").is_none(), "{page}");
    };
    assert!(read == numbers(100_000), "{} bytes were read", read.len());
    assert_eq!((&last["exitCode"], &last["success"]), (&json!(3), &json!(false)));
}

#[test]
fn a_run_that_ends_within_its_wait_is_no_job_unless_its_output_was_cut() {
    let session = Session::with(SMALL);
    let quick = session.call("execute_command", json!({"command": "echo quick", "wait": 60}));
    assert!(quick.quiet().ok() == "quick\n" && quick.object.get("jobId").is_none());
    assert_eq!(session.call("manage_job", json!({}))["jobs"], json!([]));

    let cut = session.call("execute_command", json!({"command": "seq 1000", "wait": 60}));
    assert_mentions(
        cut.noticed("hint", &[cut.text("jobId")]).ok(),
        &["1\n2\n", "omitted", "1000\n"],
    );
    assert_eq!(session.finish(&session.job(&cut, json!({}))).0, numbers(1000));
}

#[test]
fn a_cursor_reads_a_page_again() {
    let session = Session::with(SMALL);
    let job = session.launch(&format!("{AWAIT_GO}; seq 1000; echo warning >&2"));
    session.sh("touch go").ok();
    let first = session.job(&job, json!({"wait": 60}));
    let second = session.job(&job, json!({}));
    assert_eq!(
        (&first["more"], first.text("stderr"), second.text("stderr")),
        (&json!(true), "warning\n", "")
    );
    for (cursor, page) in [(&second["cursor"], &second), (&json!("start"), &first)] {
        assert_eq!(session.job(&job, json!({"cursor": cursor}))["stdout"], page["stdout"]);
    }
    assert_eq!(session.job(&job, json!({}))["stdout"], second["stdout"]);
    assert!(session.job(&job, json!({"cursor": "end"})).ok().ends_with("\n999\n1000\n"));
}

#[test]
fn past_its_bound_a_log_keeps_its_start_and_its_end_and_counts_the_rest() {
    let session = Session::start();
    let job = session
        .launch(&format!("{AWAIT_GO}; echo first; yes 123456789 | head -c 12000000; echo last"));
    session.sh("touch go").ok();
    let mut kept = 0;
    let mut page = session.job(&job, json!({"wait": 60}));
    assert!(page.text("stdout").starts_with("first\n"));
    while page.notices().is_empty() {
        assert_eq!(page["more"], true);
        kept += page.text("stdout").len();
        page = session.job(&job, json!({}));
    }
    let gone = 12_000_011 - kept - (8 << 20);
    assert_mentions(page.noticed("truncated", &[&gone.to_string()]).text("stdout"), &["omitted"]);
    assert!(session.job(&job, json!({"cursor": "end"})).ok().ends_with("9\nlast\n"));
}

#[test]
fn a_cell_gives_its_value_and_pictures_with_the_last_page() {
    let session = Session::without_wait(&[]);
    let code = "import os, time
class Dot:
    def _repr_png_(self): return bytes(PNG)
display(Dot()); print('drawn')
while not os.path.exists('go'): time.sleep(0.05)
answer = 42
answer"
        .replace("PNG", &format!("{:?}", picture("png", 2, 2)));
    let job = session.call("execute_python", json!({"code": code, "wait": 0}));
    let mut drawn = job.running().to_owned();
    eventually("it has drawn", || {
        let page = session.job(&job, json!({}));
        drawn += page.running();
        assert!(page.images.is_empty());
        drawn.contains("drawn")
    });
    let id = job.text("jobId");
    session
        .call("execute_python", json!({"code": "answer = 0", "timeout": 1}))
        .refused(&[id, "not run"]);
    let queued = session.call("execute_python", json!({"code": "answer + 1", "wait": 1}));
    queued.noticed("hint", &[id]).running();
    let behind = session.begin("execute_python", json!({"code": "answer + 2"})).showing(id);
    assert_eq!(session.js("'another interpreter'").value(), Some("'another interpreter'"));

    session.sh("touch go").ok();
    assert_eq!(behind.reply().value(), Some("44"));
    let last = session.finish(&job).1;
    assert_eq!((last.value(), last.images.len()), (Some("42"), 1));
    assert_eq!(session.finish(&queued).1.noticed("hint", &[id]).value(), Some("43"));
}

#[test]
fn stopping_ends_a_jobs_processes_and_keeps_a_cells_variables() {
    let session = Session::start();
    let child = Sleeper::default();
    let job =
        session.launch(&format!("trap 'echo tidied; exit' TERM; (trap '' TERM; {child}) & wait"));
    eventually("it has begun", || child.is_running());
    let stopped = session.job(&job, json!({"stop": true}));
    assert_eq!(stopped.failed(&[]).noticed("cancelled", &["stopped"])["running"], false);
    assert!(stopped["stdout"] == "tidied\n" && !child.is_running(), "{stopped}");

    for (tool, endless) in
        [("execute_python", "while True: pass"), ("execute_javascript", "for (;;);")]
    {
        session.call(tool, json!({"code": "kept = 1"})).ok();
        let cell = session.call(tool, json!({"code": endless, "wait": 0.5}));
        session.job(&cell, json!({"stop": true})).failed(&[]);
        assert_eq!(session.call(tool, json!({"code": "kept"})).quiet().value(), Some("1"));
    }
}

#[test]
fn a_job_that_ends_unread_is_mentioned_once_and_listed() {
    let session = Session::start();
    let job = session.launch(&format!("{AWAIT_GO}; echo late; exit 4"));
    let read = session.launch("sleep 0.2");
    session.finish(&read).1.quiet().ok();
    session.sh("true").quiet();
    session.sh("(sleep 1; touch go) &").ok();
    pause(2);
    eventually("it is mentioned", || {
        let reply = session.upload("any", "result");
        let is_mentioned = !reply.notices().is_empty();
        is_mentioned
            && reply.noticed("job_ended", &[job.text("jobId"), "exit code 4"]).notices().len() == 1
    });
    let list = session.call("manage_job", json!({}));
    let row = |index: usize, field: &str| &list.quiet()["jobs"][index][field];
    assert_eq!(
        [row(0, "jobId"), row(0, "exitCode"), row(0, "unread")],
        [&job["jobId"], &json!(4), &json!(true)]
    );
    assert_eq!(
        [row(1, "code"), row(1, "running"), row(1, "unread")],
        [&json!("sleep 0.2"), &json!(false), &json!(false)]
    );
    assert_eq!(session.finish(&job).0, "late\n");
}

#[test]
fn a_wrong_request_gets_a_clear_answer_and_harms_nothing() {
    let session = Session::start();
    let job = session.launch(&format!("{AWAIT_GO}; echo whole"));
    let other = session.launch("sleep 100");
    let far = format!("{}999", job.text("cursor").trim_end_matches('0'));
    for (arguments, word) in [
        (json!({"cursor": "7", "stop": true}), "cursor"),
        (json!({"cursor": other["cursor"], "stop": true}), "cursor"),
        (json!({"cursor": far, "stop": true}), "past the end"),
        (json!({"input": "text\n"}), "interactive"),
        (json!({"wait": -1}), "wait"),
    ] {
        session.job(&job, arguments).refused(&[word]);
    }
    for (arguments, word) in [
        (json!({"jobId": "../runs"}), "jobId"),
        (json!({"jobId": "job-00000000"}), "no such job"),
        (json!({"stop": true}), "jobId"),
    ] {
        session.call("manage_job", arguments).refused(&[word]);
    }
    let neighbour = session.neighbour();
    neighbour.job(&job, json!({"stop": true})).refused(&["no such job"]);
    neighbour.assert_alive();
    neighbour.job(&job, json!({"stop": true})).refused(&["no such job"]);
    let once = json!({"command": "true", "wait": 1, "persistenceMode": "ephemeral"});
    session.call("execute_command", once).refused(&["ephemeral"]);

    session.sh("touch go").ok();
    assert_eq!(session.job(&job, json!({"wait": 60})).ok(), "whole\n");
}

#[test]
fn a_cancelled_wait_takes_no_output() {
    let session = Session::start();
    let job = session.launch(&format!("{AWAIT_GO}; echo whole"));
    let waiting = session.begin("manage_job", json!({"jobId": job["jobId"], "wait": 60}));
    eventually("it waits", || !waiting.notifications().is_empty());
    waiting.cancel();
    session.sh("sleep 1; touch go").ok();
    assert_eq!(session.job(&job, json!({"wait": 60})).ok(), "whole\n");
}

#[test]
fn the_number_of_jobs_has_a_limit() {
    let session = Session::with(SMALL);
    let [first, _second] = [(); 2].map(|()| session.launch("sleep 100"));
    session
        .call("execute_command", json!({"command": "touch ran", "wait": 0}))
        .refused(&["max-jobs"]);
    let late =
        session.call("execute_command", json!({"command": "echo begun; sleep 100", "wait": 1}));
    assert_eq!(late.failed(&[]).noticed("limit", &["max-jobs"])["stdout"], "begun\n");
    assert_eq!(session.call("execute_command", json!({"command": "ls", "wait": 60})).ok(), "");
    session.job(&first, json!({"stop": true}));
    session.launch("sleep 100");
}

#[test]
fn a_job_keeps_its_session_awake_for_as_long_as_a_job_may_run() {
    let session = Session::with(&brief());
    session
        .call("execute_command", json!({"command": "true", "wait": 1, "timeout": 16}))
        .refused(&["max-job-time"]);
    let job = session.launch("sleep 11; echo past max-timeout; sleep 100");
    pause(PAST_BRIEF);
    let (stdout, last) = session.finish(&job);
    assert_eq!(stdout, "past max-timeout\n");
    last.failed(&[]).noticed("timeout", &["15 s"]);
}

#[test]
fn a_job_installs_its_libraries_and_a_failure_to_is_its_end() {
    let session = Session::with(&mirrored());
    let start = |library: &str| {
        let program =
            json!({"language": "python", "code": "import tiny", "libraries": [library], "wait": 0});
        let job = session.call("execute_code", program);
        job.noticed("hint", &["Installing"]).running();
        job
    };
    session.job(&start("absent"), json!({"wait": 60})).refused(&["absent", "not run"]);
    session.finish(&start("tiny")).1.ok();
}

#[test]
fn a_silent_run_shows_progress_and_its_timeout_points_to_wait() {
    let session = Session::without_wait(&[]);
    session.assert_alive();
    let run = session.begin("execute_command", json!({"command": "sleep 100", "timeout": 8}));
    eventually("it has shown progress twice", || run.notifications().len() >= 2);
    run.reply().noticed("timeout", &["`wait`"]);
}
