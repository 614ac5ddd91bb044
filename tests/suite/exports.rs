//! `export_file` and its links.

use std::process::Command;

use sandbridge_tests::{Finished, Reply, Session, http, target};
use serde_json::{Value, json};

use crate::SMALL;

#[test]
fn a_link_downloads_the_file_as_it_was() {
    let session = Session::start();
    session.sh("printf '<script>1</script>' > 'a page.html'").ok();
    let export = session.export("/workspace/a page.html");
    session.sh("printf changed > 'a page.html'").ok();
    let url = export.text("url");
    assert_eq!(export.text("link"), format!("[a page.html]({url})"));
    let copy = export["path"].as_str().map(|path| std::fs::read_to_string(path).unwrap());
    assert_eq!(copy.as_deref(), target().has_shim().then_some("<script>1</script>"));

    let response = http().get(url).send().unwrap();
    let header = |name: &str| response.headers()[name].to_str().unwrap();
    assert!(header("content-disposition").starts_with("attachment;"));
    assert!(!header("content-type").contains("html"));
    assert_eq!(header("x-content-type-options"), "nosniff");
    assert_eq!(response.text().unwrap(), "<script>1</script>");
    assert_eq!(session.export("a page.html").download(), b"changed");

    if let Some(bridge) = session.host.bridge {
        bridge.end(export.text("sandboxId"));
        assert_eq!(export.download(), b"<script>1</script>", "a link outlives its sandbox");
    }
}

#[test]
fn a_link_cannot_be_guessed_from_another() {
    let session = Session::start();
    session.sh("echo secret > file").ok();
    let [one, other] = [(); 2].map(|()| session.export("file").text("url").to_owned());
    let differing: Vec<_> =
        (0..one.len()).filter(|&at| one.as_bytes()[at] != other.as_bytes()[at]).collect();
    assert!(differing.len() >= 16, "{one} is too like {other}");
    let mut guess = one;
    let at = differing[8];
    guess.replace_range(at..=at, &other[at..=at]);
    assert_eq!(http().get(guess).send().unwrap().status(), 404);
}

/// Each file's text and each link's target, by name. Bytes that are not UTF-8 are read as code page 437.
fn entries(session: &Session, export: &Reply) -> Value {
    let archive = session.host.machine.write("out.zip", export.download());
    let list = "import json, stat, sys, zipfile
archive = zipfile.ZipFile(sys.argv[1])
files = [entry for entry in archive.infolist() if not entry.is_dir()]
arrow = lambda entry: '-> ' * stat.S_ISLNK(entry.external_attr >> 16)
print(json.dumps({entry.filename: arrow(entry) + archive.read(entry).decode() for entry in files}))";
    Finished::run(Command::new("python3").args(["-c", list, &archive]), "").json()
}

#[test]
fn a_directory_is_a_zip_of_its_own_files_and_links() {
    let session = Session::start();
    let canary = session.host.machine.write("outside/canary", "secret");
    session.sh(&format!(
        "printf 3 > beside && mkdir -p out/deep && cd out && printf 1 > 'é 🦀.txt' && printf 2 > deep/.hidden && mkfifo pipe &&
         ln -s {canary} file-link && ln -s $(dirname {canary}) directory-link && ln -s . loop && ln -s loop/.. sly &&
         ln -s ../deep/.hidden deep/inner && ln -s ../beside copied"
    )).ok();
    let export = session.export("out");
    assert!(
        export.noticed("truncated", &["4 entries"]).text("link").starts_with("[out.zip]("),
        "{export}"
    );
    assert_eq!(
        entries(&session, &export),
        json!({"é 🦀.txt": "1", "deep/.hidden": "2", "loop": "-> .", "deep/inner": "-> ../deep/.hidden", "copied": "3"})
    );
}

#[test]
fn names_that_are_not_text_stay_apart() {
    let session = Session::start();
    session.sh(r"printf 1 > $'caf\xe9'; printf 2 > $'caf\xe8'").ok();
    assert_eq!(entries(&session, &session.export(".")), json!({"cafΘ": "1", "cafΦ": "2"}));
}

#[test]
fn an_export_leaves_out_what_is_excluded() {
    let session = Session::with(SMALL);
    session.sh(
        "mkdir -p out/a/node_modules out/build out/a/build && cd out && head -c 2000000 /dev/urandom > a/node_modules/large &&
         touch code a/x.log a/wanted.log build/one a/build/two",
    ).ok();
    let export = |exclude: Value| {
        session.call("export_file", json!({"file_path": "out", "exclude": exclude}))
    };
    export(json!([])).refused(&["max-file-size"]);
    export(json!(["{a"])).refused(&["exclude", "{a"]);
    let narrowed = export(json!(["node_modules", "*.log", "!wanted.log", "./build"]));
    assert_eq!(
        entries(&session, &narrowed),
        json!({"code": "", "a/wanted.log": "", "a/build/two": ""})
    );
}

#[test]
fn nothing_outside_the_workspace_is_exported() {
    let session = Session::start();
    let canary = session.host.machine.write("outside/canary", "secret");
    session.sh(&format!(
        "echo inside > file; ln -s file inner; ln -s {canary} link; ln -s $(dirname {canary}) directory
         ln -s /dev/zero device; ln -s loop loop; mkfifo pipe"
    )).ok();
    assert_eq!(session.export("inner").download(), b"inside\n");
    let climb = format!("{}{canary}", "../".repeat(12));
    let rooted = format!("/workspace/{climb}");
    for path in [
        &canary,
        &climb,
        &rooted,
        "..",
        "link",
        "directory",
        "directory/canary",
        "device",
        "loop",
        "pipe",
        "a\0b",
    ] {
        println!("{path}");
        session.export(path).refused(&[]);
    }
    session.export("missing.txt").refused(&["missing.txt"]);
    session.assert_alive();
}

#[test]
fn an_export_may_be_as_large_as_the_limit_and_no_larger() {
    let session = Session::with(SMALL);
    session.sh("mkdir both; head -c 1000000 /dev/urandom > both/fits; head -c 1000001 /dev/urandom > both/over").ok();
    assert_eq!(session.export("both/fits").download().len(), 1_000_000);
    session.export("both/over").refused(&["max-file-size"]);
    session.export("both").refused(&["max-file-size"]);
    assert_eq!(session.sh("ls -A . both").ok(), ".:\nboth\n\nboth:\nfits\nover\n");
}
