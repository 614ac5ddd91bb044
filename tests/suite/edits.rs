//! `read_file` and `edit_file`.

use base64::prelude::{BASE64_STANDARD, Engine};
use sandbridge_tests::{Session, eventually, picture, size_of_picture, target};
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
    assert_eq!(session.export("link").download(), wide("\u{feff}whole\n"));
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
    assert!(first.noticed("truncated", &["offset 278"]).text("content").ends_with("\n277\n"));
    assert_eq!(
        session.read("wide").noticed("truncated", &["column 1001"]).text("content").len(),
        1000
    );
    let rest = session.call("read_file", json!({"file_path": "wide", "column": 2991}));
    assert_eq!(rest.quiet()["content"], "0".repeat(10));
}

#[test]
fn a_picture_is_an_image_block_whatever_its_name() {
    let session = Session::start();
    let png = picture("png", 8, 8);
    let reply = session.read(&put(&session, "chart.txt", &png));
    assert_eq!(reply.images, [("image/png".to_owned(), png.clone())], "{reply}");
    assert_eq!(session.read(&put(&session, "not.png", b"text"))["content"], "text");
}

#[test]
fn a_large_picture_is_scaled_and_a_damaged_one_is_refused() {
    let session = Session::start();
    for (kind, width, height) in [("png", 200, 9000), ("png", 800, 600), ("jpg", 3000, 600)] {
        let whole = picture(kind, width, height);
        let reply = session.read(&put(&session, "whole", &whole));
        let [(_, shown)] = &reply.images[..] else { panic!("{reply}") };
        let (shown_width, shown_height) = size_of_picture(shown);
        assert!(shown.len() <= 675_000 && shown_width.max(shown_height) <= 2000, "{reply}");
        assert!((shown_width * height / shown_height).abs_diff(width) <= width / 20, "{reply}");
        if shown_width != width {
            reply.noticed("hint", &[&format!("{width}×{height}")]);
        }
        session.read(&put(&session, "half", &whole[..whole.len() / 2])).refused(&["cut short"]);
    }
}

#[test]
fn a_document_is_refused_with_a_way_to_read_it() {
    let session = Session::start();
    session.read(&put(&session, "a.txt", b"%PDF-1.4\n1 0 obj\n")).refused(&["PDF", "pypdf"]);
    session.read(&put(&session, "a.xlsx", b"PK\x03\x04\x14")).refused(&["openpyxl"]);
}

#[test]
fn the_sandboxs_own_tmp_can_be_read_and_edited() {
    let session = Session::start();
    session.sh("echo note > /tmp/note; ln -s /etc/passwd /tmp/away").ok();
    session.edit("/tmp/note", "note", "edited").ok();
    assert_eq!(session.read("/tmp/note")["content"], "edited\n");
    assert_eq!(session.export("/tmp/note").download(), b"edited\n");
    session.read("/tmp/away").refused(&[]);
}

#[test]
fn an_edit_is_seen_by_a_watcher_and_through_a_hard_link() {
    let session = Session::start();
    session.sh("echo v0 > file; ln file twin").ok();
    session.js("const fs = require('fs'); let seen; fs.watch('file', () => { seen = fs.readFileSync('file', 'utf8') })").ok();
    for (old, new) in [("v0", "v1"), ("v1", "v2")] {
        session.edit("file", old, new).ok();
        eventually("it has seen the edit", || session.js("seen").text("value").contains(new));
    }
    assert_eq!(session.sh("cat twin").ok(), "v2\n");
}

#[test]
fn an_edit_never_damages_another_encoding() {
    let session = Session::start();
    // In Shift JIS the second byte of this character is that of a backslash.
    let path = put(&session, "sjis", b"\x95\x5c = 1\n");
    session.edit(&path, "\\ =", "/ =").refused(&["not UTF-8"]);
    session.edit(&path, "= 1", "= 2").ok();
    assert_eq!(session.export(&path).download(), b"\x95\x5c = 2\n");
}

#[test]
fn an_unknown_argument_refuses_an_edit_unless_the_host_added_it() {
    let session = Session::start();
    let with = |name: &str| json!({"file_path": "file", "content": name, name: true});
    session.call("edit_file", with("wait_for_previous")).quiet().ok();
    session.call("edit_file", with("append")).refused(&["append"]);
    assert_eq!(session.read("file")["content"], "wait_for_previous");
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
