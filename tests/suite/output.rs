//! Output is kept as written, stays text, streams, and is capped.

use sandbridge_tests::{Session, eventually};
use serde_json::json;

use crate::{AWAIT_GO, SMALL};

#[test]
fn output_is_kept_byte_for_byte_and_stays_text() {
    let session = Session::start();
    for (command, stdout, exit_code) in [
        (r"printf 'top\n\n\nk=7'; exit 3", "top\n\n\nk=7", 3),
        (r"printf ' a\r\n\tb \000'", " a\r\n\tb \0", 0),
        (r"printf 'a\377b'", "a\u{fffd}b", 0),
        (r"printf 'cut\360\237'", "cut\u{fffd}", 0),
        (r"printf '\n\ndata: {}\n\n'", "\n\ndata: {}\n\n", 0),
    ] {
        let reply = session.sh(command);
        assert_eq!((reply.text("stdout"), &reply["exitCode"]), (stdout, &json!(exit_code)));
    }
}

#[test]
fn a_progress_bar_is_kept_as_a_terminal_would_show_it() {
    let session = Session::with(SMALL);
    let code = r"
for step in range(3000):
    print(f'\r{step:4}/3000', end='')
    if step == 1500: print(' warning')";
    for reply in [session.py(code), session.code("python", code)] {
        assert_eq!(reply.quiet().ok(), "1500/3000 warning\n2999/3000");
    }
    let redraw = r"printf 'first'; sleep 0.2; printf '\rlater'";
    assert_eq!(session.sh(redraw).ok(), "later");
    assert_eq!(session.exec("shell", redraw).ok(), "first\rlater");

    let command = format!(r"printf '1%%\r50%%'; {AWAIT_GO}");
    let run = session.begin("execute_command", json!({"command": command})).showing("50%");
    session.sh("touch go").ok();
    assert_eq!(run.reply().ok(), "50%");
}

#[test]
fn output_of_children_and_c_code_is_in_order() {
    let session = Session::start();
    let code = r#"import os,ctypes; print("p1"); os.system("echo p2"); c=ctypes.CDLL(None); c.puts(b"p3"); c.fflush(None); print("p4")"#;
    for reply in [session.exec("python", code), session.code("python", code), session.py(code)] {
        assert_eq!(reply.ok(), "p1\np2\np3\np4\n");
    }
}

#[test]
fn output_streams_as_progress_in_whole_characters() {
    let session = Session::start();
    let command = format!(r"printf '\360\237'; sleep 0.3; printf '\246\200\n'; {AWAIT_GO}");
    let run = session.begin("execute_command", json!({"command": command}));
    eventually("the output has come", || run.progress().contains(['🦀', '\u{fffd}']));
    assert!(run.progress().ends_with("🦀\n"), "{:?}", run.progress());
    session.sh("touch go").ok();
    assert_eq!(run.reply().ok(), "🦀\n");
}

#[test]
fn a_flood_keeps_its_start_and_end_in_flat_memory() {
    let session = Session::start();
    session.assert_alive();
    let command = r"echo FIRST; head -c 500000000 /dev/zero | tr '\0' z; echo; echo LAST";
    let reply = session.host.in_flat_memory(|| {
        session.call("execute_command", json!({"command": command, "timeout": 240}))
    });
    let stdout = reply.noticed("truncated", &["max-output"]).ok();
    assert!(stdout.starts_with("FIRST\nzzz") && stdout.ends_with("zzz\nLAST\n"));
    assert!((28_000..30_000).contains(&stdout.len()), "kept {} bytes", stdout.len());
    let marker = stdout["FIRST\n".len()..stdout.len() - "\nLAST\n".len()].trim_matches('z');
    assert!(marker.contains("499") || marker.contains("500"), "no amount left out in {marker:?}");
    session.assert_alive();
}

#[test]
fn each_cap_is_a_setting_and_cuts_between_characters() {
    let session = Session::with(SMALL);
    let flood =
        |stream| format!("import sys; print('<' + '🦀' * 5000 + '>', end='', file=sys.{stream})");
    for (reply, field, setting, cap) in [
        (session.code("python", &flood("stdout")), "stdout", "max-output", 1000),
        (session.code("python", &flood("stderr")), "stderr", "max-output", 1000),
        (session.py(&flood("stdout")), "stdout", "max-output", 1000),
        (session.exec("python", &flood("stdout")), "stdout", "max-exec-output", 3000),
        (session.py("'<' + '🦀' * 5000 + '>'"), "value", "max-value", 500),
    ] {
        let kept = reply.noticed("truncated", &[setting]).text(field);
        assert!(
            kept.contains("<🦀") && kept.contains("🦀>") && !kept.contains('\u{fffd}'),
            "{reply}"
        );
        assert!(kept.len().abs_diff(cap) < 200, "{setting} kept {} bytes", kept.len());
    }
    assert_eq!(session.code("python", "print('x' * 999)").quiet().ok().len(), 1000);
}

#[test]
fn colours_and_other_sequences_are_left_out_except_for_a_program() {
    let session = Session::start();
    let command =
        r"printf '\033[31mFAILED\033[0m \033]8;;http://a.test/\033\\link\033]8;;\033\\\033(B\n'";
    assert_eq!(session.sh(command).ok(), "FAILED link\n");
    assert!(session.exec("shell", command).ok().starts_with("\u{1b}[31mFAILED"));
}

#[test]
fn a_full_screen_program_gives_its_rows() {
    let session = Session::start();
    let command = r"printf '\033[?1049h\033[2J\033[2;3Hsecond\nthird\033[1;1Hfirst\033[50;200H'; read key; printf '\033[?1049lbye\n'";
    let mut page =
        session.call("execute_command", json!({"command": command, "interactive": true}));
    eventually("it has drawn", || {
        if page.running().is_empty() {
            page = session.job(&page, json!({"wait": 1}));
        }
        !page.running().is_empty()
    });
    assert_eq!(page.running(), "first\n  second\nthird\n");
}

#[test]
fn a_result_fits_every_host_with_its_status_first_and_the_rest_can_be_read() {
    let session = Session::start();
    let cell = r#"import sys
for n in range(5000): print(f'"{n}"\tpassed'); print('\x01' * 9, file=sys.stderr)
raise ValueError('the cause')"#;
    let reply = session.py(cell);
    assert!(reply.raw.len() <= 32_000 && !reply.raw.contains('\n'), "{} bytes", reply.raw.len());
    assert!(reply.raw.starts_with(r#"{"success":false,"exitCode":1,"#), "{:.200}", reply.raw);
    reply.failed(&["ValueError: the cause"]).noticed("hint", &["manage_job"]);

    let mut page = session.job(&reply, json!({"cursor": "start"}));
    let mut stdout = page.text("stdout").to_owned();
    while page["more"] == true {
        page = session.job(&reply, json!({}));
        assert!(
            page.raw.len() <= 32_000 && !page.raw.contains("[...]"),
            "{} bytes",
            page.raw.len()
        );
        stdout += page.text("stdout");
    }
    assert!(stdout.lines().eq((0..5000).map(|number| format!("\"{number}\"\tpassed"))));

    let everything =
        session.py("print('a' * 40000); print('b' * 40000, file=sys.stderr); '\"' * 40000");
    session.sh("yes '\"\"' | head -c 90000 > quotes").ok();
    for reply in [everything, session.read("quotes")] {
        assert!(
            (25_000..=32_000).contains(&reply.raw.len()) && !reply.raw.contains("[...]"),
            "{reply}"
        );
    }
}

#[test]
fn output_that_is_left_on_the_other_screen_is_kept_and_cannot_stall_the_sandbox() {
    let session = Session::start();
    let reply = session
        .sh(r"printf '\033[?1049h'; for n in $(seq 500); do printf '\033[65535@'; done; seq 300");
    assert!(reply.ok().lines().eq((1..=300).map(|number| number.to_string())), "{reply}");
    assert_eq!(session.sh(r"printf 'a\n\033Mb\033[m\017\033ktitle\033\\\n'").ok(), "b\n");
}

#[test]
fn a_value_that_is_cut_to_fit_beside_the_output_can_be_read_whole() {
    let session = Session::start();
    let reply = session.py("print('a' * 13000); 'b' * 19000");
    assert!(reply.noticed("truncated", &["value"]).text("value").len() < 19_000);
    let (_, last) = session.finish(&reply);
    assert_eq!(last.quiet().value(), Some(&*format!("'{}'", "b".repeat(19_000))));
}
