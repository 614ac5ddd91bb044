//! `read_file` and `edit_file`.

use base64::prelude::{BASE64_STANDARD, Engine};
use sandbridge_tests::{Session, target};
use serde_json::json;

use crate::SMALL;

fn put(session: &Session, name: &str, bytes: &[u8]) -> String {
    let file =
        json!({"name": name, "content": BASE64_STANDARD.encode(bytes), "encoding": "base64"});
    session.call("upload_files", json!({"files": [file]})).ok();
    format!("files/{name}")
}

#[test]
fn a_file_is_written_read_and_edited_with_no_quoting() {
    let session = Session::start();
    let path = "new/$(a b)/é.sh";
    let text = "echo '$x' \"`y`\" \\n\nEOF\n🦀";
    assert_eq!(session.write(path, text).quiet()["files"], json!([target().path(path)]));
    assert_eq!(session.read(&format!("/workspace/{path}")).quiet()["content"], text);
    session.edit(path, "EOF\n", "$&").quiet().ok();
    assert_eq!(session.sh("cat new/*/*.sh").ok(), text.replace("EOF\n", "$&"));
    session.write(path, "").ok();
    assert_eq!(session.read(path).quiet()["content"], "");
    assert_eq!(session.sh("ls -A").ok(), "new\n");
}

#[test]
fn an_edit_keeps_line_ends_encoding_and_mode() {
    let session = Session::start();
    let wide = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let cases: [(&[u8], &[u8]); 5] = [
        (b"a\r\nb\r\nc", b"a\r\nx\r\ny\r\nc"),
        (b"z\na\r\nb\r\nc\n", b"z\na\r\nx\r\ny\r\nc\n"),
        (b"\xef\xbb\xbfa\nb\n", b"\xef\xbb\xbfa\nx\ny\n"),
        (b"caf\xe9 a\nb\n", b"caf\xe9 a\nx\ny\n"),
        (&wide("\u{feff}é a\r\nb\r\n"), &wide("\u{feff}é a\r\nx\r\ny\r\n")),
    ];
    for (before, after) in cases {
        let path = put(&session, "file", before);
        session.sh("chmod 751 files/file; ln -sf files/file link").ok();
        session.edit("link", "a\nb", "a\nx\ny").ok();
        assert_eq!(session.export(&path).download(), after);
        assert!(session.sh("test -L link && ls -l files/file").ok().starts_with("-rwxr-x--x"));
    }
    assert_eq!(session.read("link").quiet()["content"], "é a\r\nx\r\ny\r\n");
    session.write("link", "whole\n").ok();
    assert_eq!(session.export("link").download(), wide("\u{feff}whole\r\n"));
    session.read(&put(&session, "old", b"caf\xe9")).noticed("hint", &["not UTF-8"]);
}

#[test]
fn an_edit_that_cannot_be_made_says_why_and_changes_nothing() {
    let session = Session::with(SMALL);
    let canary = session.host.machine.write("outside/canary", "one");
    session.sh(&format!(
        r"printf 'one\ntwo\naaa\ntwo\n' > text; printf 'one\0' > binary; printf 'one\351' > latin; echo one > locked; chmod 444 locked
        {{ echo one; head -c 2000000 /dev/zero | tr '\0' x; }} > huge
        mkdir directory; mkfifo pipe; ln -s {canary} link; ln -s $(dirname {canary}) away; ln -s {canary}.new dangling"
    )).ok();
    let state = || session.sh("ls -AF; cksum text binary latin locked huge").ok().to_owned();
    let before = state();
    session.edit("text", "three", "x").refused(&["not found"]);
    session.edit("text", "two", "x").refused(&["more than once", "2 and 4"]);
    session.edit("text", "aa", "x").refused(&["more than once"]);
    session.edit("text", "", "x").refused(&["old_text is empty"]);
    session.edit("latin", "one", "é").refused(&["not UTF-8"]);
    session.edit("locked", "one", "x").refused(&["read-only"]);
    session.edit("missing", "one", "x").refused(&["no such file"]);
    for half in [
        json!({}),
        json!({"old_text": "one"}),
        json!({"content": "x", "old_text": "one", "new_text": "y"}),
    ] {
        let mut arguments = half;
        arguments["file_path"] = "text".into();
        session.call("edit_file", arguments).refused(&["content", "old_text"]);
    }
    for (path, words) in [
        ("binary", &["binary"][..]),
        ("huge", &["too large"]),
        ("directory", &["directory"]),
        ("pipe", &["regular"]),
        (&canary, &["outside"]),
        ("../beside", &["outside"]),
        ("/workspace/../beside", &["outside"]),
        ("absent/../../beside", &[]),
        ("link", &[]),
        ("away/new", &[]),
        ("dangling", &["link"]),
    ] {
        println!("{path}");
        session.read(path).refused(words);
        session.edit(path, "one", "x").refused(words);
        session.write(path, "x").refused(words);
    }
    assert_eq!(state(), before);
    assert_eq!(session.host.machine.outside("cat ../outside/*").ok(), "one");
    session.edit("text", "one", "x").ok();
    assert_ne!(state(), before);
}

#[test]
fn a_long_file_is_read_in_whole_lines() {
    let session = Session::with(SMALL);
    session.sh("seq 1000 > lines; printf %03000d 0 > wide").ok();
    let part = |offset: i64, limit: u64| {
        session.call("read_file", json!({"file_path": "lines", "offset": offset, "limit": limit}))
    };
    assert_eq!(part(9, 3).quiet()["content"], "9\n10\n11\n");
    assert_eq!(part(1000, u64::MAX).quiet()["content"], "1000\n");
    assert_eq!(part(1001, 1).noticed("hint", &["1000 lines"])["content"], "");
    part(-1, 1).refused(&["offset"]);
    let first = session.read("lines");
    assert!(
        first
            .noticed("truncated", &["offset 278", "max-output"])
            .text("content")
            .ends_with("\n277\n")
    );
    assert_eq!(session.read("wide").noticed("truncated", &["Line 1 "]).text("content").len(), 1000);
}

#[test]
fn a_picture_is_an_image_block_whatever_its_name() {
    let session = Session::start();
    let png = [&b"\x89PNG\r\n\x1a\n"[..], &[0; 40]].concat();
    let reply = session.read(&put(&session, "chart.txt", &png));
    assert_eq!(reply.images, [("image/png".to_owned(), png.clone())], "{reply}");
    assert_eq!(session.read(&put(&session, "not.png", b"text"))["content"], "text");
    session.read(&put(&session, "large.png", &png.repeat(20_000))).refused(&["picture too large"]);
}

#[test]
fn edits_that_arrive_together_all_hold() {
    let session = Session::start();
    let lines =
        |letter: char| (0..20).map(|number| format!("{letter}{number};")).collect::<Vec<_>>();
    session.write("file", &lines('a').concat()).ok();
    let edit = |(old, new)| {
        session.begin("edit_file", json!({"file_path": "file", "old_text": old, "new_text": new}))
    };
    for pending in lines('a').into_iter().zip(lines('b')).map(edit).collect::<Vec<_>>() {
        pending.reply().ok();
    }
    assert_eq!(session.read("file")["content"], lines('b').concat());
}
